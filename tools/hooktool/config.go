package hooktool

import (
	"portcullis/hooks/toolapi"
	"portcullis/tools/cmdline"
)

func configGet(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "config-get", Args: "[<key>]", MaxArgs: 1,
		Summary:  "Print the application's config",
		Details:  "With no key it prints every option that has a value. An unknown key prints nothing.",
		Examples: []string{"config-get port", "config-get --all --format json"},
		Flags:    outputFlags(cmdline.Flag{Name: "all", Aliases: []string{"a"}, Usage: "Include the options that have no value"}),
		Run: unit.reading(toolapi.ConfigPart, func(c *cmdline.Call, v toolapi.UnitView) error {
			if keyAt(c, 0) != "" {
				if c.Bool("all") {
					return cmdline.Usagef("cannot use argument --all together with key %q", c.Args[0])
				}
				value := cmdline.Scalar(v.Config[c.Args[0]])
				return printText(c, value, value.Smart())
			}
			values := map[string]cmdline.Scalar{}
			for _, name := range v.Options {
				if value, ok := v.Config[name]; ok || c.Bool("all") {
					values[name] = cmdline.Scalar(value)
				}
			}
			return cmdline.Print(c, values, nil)
		}),
	}
}

func resourceGet(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "resource-get", Args: "<resource name>", MinArgs: 1, MaxArgs: 1, Missing: "missing required resource name",
		Summary:  "Print the path of the unit's copy of a resource",
		Details:  "It fails if no file is attached. As in Juju, no newline follows the path.",
		Examples: []string{`unzip -l "$(resource-get policyd-override)"`},
		Run: unit.inSession(func(c *cmdline.Call, session toolapi.Session) error {
			path, err := session.Resource(c.Args[0])
			if err == nil {
				err = c.Output([]byte(path))
			}
			return err
		}),
	}
}
