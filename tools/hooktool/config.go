package hooktool

import (
	"fmt"

	"portcullis/tools/cmdline"
)

func configGet() *cmdline.Command {
	return &cmdline.Command{
		Name: "config-get", Args: "[<key>]", MaxArgs: 1,
		Summary:  "Print the application's config",
		Details:  "With no key it prints every option that has a value. An unknown key prints nothing.",
		Examples: []string{"config-get port", "config-get --all --format json"},
		Flags:    outputFlags(cmdline.Flag{Name: "all", Aliases: []string{"a"}, Usage: "Include the options that have no value"}),
		Run: reading(func(c *cmdline.Call, v view) error {
			config := v.app.EffectiveConfig()
			if len(c.Args) == 1 {
				if c.Bool("all") {
					return cmdline.Usagef("cannot use argument --all together with key %q", c.Args[0])
				}
				value := cmdline.Scalar(config[c.Args[0]])
				return printText(c, value, value.Smart())
			}
			values := map[string]cmdline.Scalar{}
			for name := range v.app.Charm.Options {
				if value, ok := config[name]; ok || c.Bool("all") {
					values[name] = cmdline.Scalar(value)
				}
			}
			return cmdline.Print(c, values, nil)
		}),
	}
}

func resourceGet() *cmdline.Command {
	return &cmdline.Command{
		Name: "resource-get", Args: "<resource name>", MinArgs: 1, MaxArgs: 1, Missing: "missing required resource name",
		Summary:  "Print the path of the unit's copy of a resource",
		Details:  "It fails if no file is attached. As in Juju, no newline follows the path.",
		Examples: []string{`unzip -l "$(resource-get policyd-override)"`},
		Run: forUnit(func(c call) error {
			path, err := c.session.Resource(c.Args[0])
			if err == nil {
				_, err = fmt.Fprint(c.Stdout, path)
			}
			return err
		}),
	}
}
