package operator

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"portcullis/hooks/bundle"
	"portcullis/hooks/charm"
	"portcullis/hooks/lifecycle"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate"
)

const noApplication = "no application name specified"

// revisionFlags are what deploy and refresh share.
func revisionFlags(own ...cmdline.Flag) []cmdline.Flag {
	return guardedFlags(append(own,
		cmdline.Flag{Name: "config", Value: "KEY=VALUE", Usage: "Set an option, or those in a YAML file; may be repeated"},
		cmdline.Flag{Name: "resource", Value: "NAME=FILE", Usage: "Attach a file as a resource; may be repeated"},
		cmdline.Flag{Name: "no-hooks", Usage: "Run no hook; files are still rendered"},
		timeoutFlag(),
	)...)
}

func unitCountFlag() cmdline.Flag {
	return cmdline.Flag{Name: "num-units", Aliases: []string{"n"}, Value: "N", Default: "1", Usage: "How many units to add",
		Check: func(value string) error {
			if n, err := strconv.Atoi(value); err != nil || n < 1 || n > unitstate.MaxUnits {
				return fmt.Errorf("write a whole number from 1 to %d", unitstate.MaxUnits)
			}
			return nil
		}}
}

func unitCount(c *cmdline.Call) int {
	n, _ := strconv.Atoi(c.String("num-units")) // the flag's Check passed it
	return n
}

// reviseFromFlags gives the application the charm at path, with what revisionFlags say.
func reviseFromFlags(c *cmdline.Call, h *host.Host, path string, revision lifecycle.Revision) (err error) {
	if revision.Resources, err = cmdline.KeyValues(c.Strings("resource")); err != nil {
		return err
	}
	if revision.Storage, err = givenStorage(c); err != nil {
		return err
	}
	if revision.Charm, err = charm.Open(path); err != nil {
		return err
	}
	defer revision.Charm.Close()
	revision.Application = cmp.Or(revision.Application, revision.Charm.Name)
	revision.NoHooks, revision.Config = c.Bool("no-hooks"), map[string]string{}
	var pairs []string
	for _, value := range c.Strings("config") {
		if strings.Contains(value, "=") {
			pairs = append(pairs, value)
		} else if err := readConfigFile(value, revision.Charm.Charm, &revision); err != nil {
			return err
		}
	}
	typed, err := typedConfig(c, pairs)
	if err != nil {
		return err
	}
	maps.Copy(revision.Config, typed)
	return h.Lifecycle.Revise(c.Context, c.Command.Name, &revision)
}

func deployCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "deploy", Args: "CHARM [APP] | BUNDLE", MinArgs: 1, MaxArgs: 2, Missing: "no charm or bundle specified",
		Summary: "Deploy a charm or a bundle on this machine",
		Details: `CHARM is a folder or a .charm file; store charms are never fetched. The
application is named after the charm unless APP is given. Each unit gets its
own copy of the charm, and runs install, leader-elected (the first unit only),
config-changed and start, and the hooks of its peer relations.
What hooks print goes to standard error.

BUNDLE is a .yaml file, or a folder with a bundle.yaml. For an application that
is already here, a bundle sets options, exposure and relations, and never
unexposes or removes a relation.`,
		Examples: []string{
			"portcullis deploy docs/examples/dashboard --config use-policyd-override=true --resource policyd-override=policy.zip",
			"portcullis deploy ./haproxy.charm proxy -n 2",
			"portcullis deploy ./bundle.yaml --overlay site.yaml --dry-run",
		},
		Flags: revisionFlags(unitCountFlag(), storageFlag(), modelFlag(),
			cmdline.Flag{Name: "charms", Value: "DIR", Usage: "Take a bundle's store charms from this folder, by name"},
			cmdline.Flag{Name: "overlay", Value: "FILE", Usage: "Merge an overlay into the bundle; may be repeated"}),
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			if bundle.Is(c.Args[0]) {
				return deployBundle(c, h)
			}
			for _, flag := range []string{"overlay", "charms"} {
				if c.IsSet(flag) {
					return cmdline.Usagef("options provided but not supported when deploying a charm: --%s", flag)
				}
			}
			return reviseFromFlags(c, h, c.Args[0], lifecycle.Revision{New: true, Application: strings.Join(c.Args[1:], ""), Units: unitCount(c)})
		}),
	}
}

func refreshCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "refresh", Aliases: []string{"upgrade-charm"}, Args: "APP", MinArgs: 1, MaxArgs: 1, Missing: "no application specified",
		Summary: "Give an application another version of its charm",
		Details: `Each unit runs upgrade-charm and config-changed, and keeps the files that it
made in its charm folder. A range that is open on all endpoints covers new ones;
a list of endpoints does not grow. An endpoint that the charm no longer has
loses its ranges and its exposure, with a warning.`,
		Examples: []string{"portcullis refresh dashboard --path ./dashboard.charm"},
		Flags:    revisionFlags(cmdline.Flag{Name: "path", Value: "CHARM", Usage: "The new charm's folder or .charm file"}, modelFlag()),
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			if c.String("path") == "" {
				return cmdline.Usagef("no charm specified, and store charms are never fetched; pass --path CHARM")
			}
			return reviseFromFlags(c, h, c.String("path"), lifecycle.Revision{Application: c.Args[0]})
		}),
	}
}

func attachResourceCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "attach-resource", Args: "APP NAME=FILE...", MinArgs: 2, MaxArgs: cmdline.Many,
		Summary:  "Attach a file to an application as a resource",
		Details:  "The file is copied. Each unit then runs upgrade-charm and config-changed.",
		Examples: []string{"portcullis attach-resource dashboard policyd-override=policy.zip"},
		Flags:    hookFlags(modelFlag()),
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			files, err := cmdline.KeyValues(c.Args[1:])
			if err != nil {
				return err
			}
			return h.Lifecycle.Revise(c.Context, c.Command.Name, &lifecycle.Revision{Application: c.Args[0], Resources: files})
		}),
	}
}

func addUnitCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "add-unit", Args: "APP", MinArgs: 1, MaxArgs: 1, Missing: "no application specified",
		Summary:  "Add units to an application",
		Examples: []string{"portcullis add-unit worker -n 2"},
		Flags:    hookFlags(unitCountFlag(), storageFlag(), modelFlag()),
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			storage, err := givenStorage(c)
			if err != nil {
				return err
			}
			return h.Lifecycle.Revise(c.Context, c.Command.Name, &lifecycle.Revision{Application: c.Args[0], Units: unitCount(c), Storage: storage})
		}),
	}
}
