package hooktool

import (
	"fmt"
	"maps"
	"strings"

	"portcullis/hooks/toolapi"
	"portcullis/tools/cmdline"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/textfile"
	"portcullis/unitstate/yamlnode"
)

// maxSettingsFile bounds what --file reads; the store's own limit is lower.
const maxSettingsFile = 16 << 20

// settingsChange reads KEY=VALUE arguments. An empty value deletes its key.
func settingsChange(c *cmdline.Call, scope toolapi.Scope) (toolapi.Change, error) {
	pairs, err := cmdline.KeyValues(c.Args)
	settings := &toolapi.Settings{Scope: scope, Set: pairs}
	for key, value := range pairs {
		if value == "" {
			settings.Delete = append(settings.Delete, key)
		}
	}
	return toolapi.Change{Settings: settings}, err
}

// keyAt returns the argument at that index, or "". As in Juju, a key that is empty counts as left out.
func keyAt(c *cmdline.Call, index int) string {
	if index >= len(c.Args) {
		return ""
	}
	return c.Args[index]
}

// wantsAll reports whether the arguments name no one key of a store.
func wantsAll(c *cmdline.Call) bool { return keyAt(c, 0) == "" || c.Args[0] == "-" }

// printSettings prints all of a store, or the key that the arguments name.
func printSettings(c *cmdline.Call, settings map[string]string, missing *string) error {
	if wantsAll(c) {
		all := map[string]string{}
		maps.Copy(all, settings)
		return cmdline.Print(c, all, nil)
	}
	value, ok := settings[c.Args[0]]
	if !ok {
		return printText(c, missing, "")
	}
	return printText(c, value, value)
}

func leaderGet(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "leader-get", Args: "[<key>]", MaxArgs: 1,
		Summary:  "Print the settings that the leader has stored",
		Details:  `With no key, or "-", it prints them all.`,
		Examples: []string{"leader-get secret"},
		Flags:    outputFlags(),
		Run: unit.reading(toolapi.LeaderSettingsPart, func(c *cmdline.Call, v toolapi.UnitView) error {
			if strings.Contains(keyAt(c, 0), "=") {
				return cmdline.Usagef("invalid key %q", c.Args[0])
			}
			return printSettings(c, v.Settings, nil)
		}),
	}
}

func leaderSet(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "leader-set", Args: "<key>=<value> [...]", MaxArgs: cmdline.Many,
		Summary:  "Store settings for all units of the application",
		Details:  "Only the leader may. An empty value removes its key.",
		Examples: []string{"leader-set secret=hunter2"},
		Run:      unit.changing(func(c *cmdline.Call) (toolapi.Change, error) { return settingsChange(c, toolapi.LeaderSettings) }),
	}
}

func stateGet(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "state-get", Args: "[<key>]", MaxArgs: 1,
		Summary:  "Print what the unit has stored with state-set",
		Details:  `With no key, or "-", it prints everything.`,
		Examples: []string{"state-get port"},
		Flags:    outputFlags(cmdline.Flag{Name: "strict", Usage: "Fail if the key is not there"}),
		Run: unit.reading(toolapi.CharmStatePart, func(c *cmdline.Call, v toolapi.UnitView) error {
			if c.Bool("strict") && !wantsAll(c) {
				if _, ok := v.Settings[c.Args[0]]; !ok {
					return fmt.Errorf("%q not found", c.Args[0])
				}
			}
			return printSettings(c, v.Settings, new(""))
		}),
	}
}

func stateSet(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "state-set", Args: "<key>=<value> [...]", MaxArgs: cmdline.Many,
		Summary:  "Store values for the unit's later hooks",
		Details:  "Arguments win over the file.",
		Examples: []string{"state-set port=80", "state-set --file - <state.yaml"},
		Flags:    []cmdline.Flag{settingsFileFlag()},
		Run: unit.changing(func(c *cmdline.Call) (toolapi.Change, error) {
			set, err := givenSettings(c)
			return toolapi.Change{Settings: &toolapi.Settings{Scope: toolapi.CharmState, Set: set}}, err
		}),
	}
}

func settingsFileFlag() cmdline.Flag {
	return cmdline.Flag{Name: "file", Value: "FILE", Usage: `Read keys and values from a YAML file, or from standard input for "-"`}
}

// givenSettings returns the keys and values of --file, with those of the arguments on top.
func givenSettings(c *cmdline.Call) (map[string]string, error) {
	pairs, err := cmdline.KeyValues(c.Args)
	if err != nil {
		return nil, err
	}
	if c.String("file") == "" {
		return pairs, nil
	}
	file, text, err := textfile.ReadArgument(c.String("file"), c.Stdin, maxSettingsFile)
	if err != nil {
		return nil, err
	}
	var problems diag.Problems
	set := map[string]string{}
	for _, pair := range yamlnode.Document(file, text, &problems).Pairs() {
		set[pair.Name] = pair.Value.Text()
	}
	maps.Copy(set, pairs)
	return set, problems.Err()
}

func stateDelete(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "state-delete", Args: "<key>", MaxArgs: 1,
		Summary:  "Remove a key that state-set stored",
		Examples: []string{"state-delete port"},
		Run: unit.changing(func(c *cmdline.Call) (toolapi.Change, error) {
			return toolapi.Change{Settings: &toolapi.Settings{Scope: toolapi.CharmState, Delete: c.Args}}, nil
		}),
	}
}
