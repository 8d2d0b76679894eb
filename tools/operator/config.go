package operator

import (
	"maps"
	"slices"
	"strings"

	"portcullis/hooks"
	"portcullis/hooks/charm"
	"portcullis/tools/cmdline"
	"portcullis/unitstate"
)

// configReport is an application's config, in the form of Juju's.
type configReport struct {
	Application string             `json:"application" yaml:"application"`
	Charm       string             `json:"charm" yaml:"charm"`
	Settings    map[string]setting `json:"settings" yaml:"settings"`
}

type setting struct {
	Default cmdline.Scalar       `json:"default,omitempty" yaml:"default,omitempty"`
	Source  string               `json:"source" yaml:"source"`
	Type    unitstate.OptionType `json:"type" yaml:"type"`
	Value   cmdline.Scalar       `json:"value,omitempty" yaml:"value,omitempty"`
}

func configCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "config", Args: "APP [KEY | KEY=VALUE...]", MinArgs: 1, MaxArgs: cmdline.Many, Missing: noApplication,
		Summary: "Show or set an application's options",
		Details: `Values must have the type that the charm declares. After a change each unit runs
config-changed, and its files follow the new values once that hook has succeeded.`,
		Examples: []string{"portcullis config dashboard", "portcullis config dashboard port=8080", "portcullis config dashboard --reset port"},
		Flags: hookFlags(
			cmdline.Flag{Name: "reset", Value: "KEYS", Usage: "Return options to their defaults, separated by commas"},
			cmdline.Flag{Name: "file", Value: "FILE", Usage: "Set the options in a YAML file"},
			cmdline.FormatFlagOf(cmdline.YAML, cmdline.JSON, cmdline.Tabular), cmdline.OutputFlag(), modelFlag(),
		),
		Run: cmdline.OnMachine(func(c *cmdline.Call, m *hooks.Machine) error {
			rest := c.Args[1:]
			if !c.IsSet("reset") && !c.IsSet("file") && (len(rest) == 0 || len(rest) == 1 && !strings.Contains(rest[0], "=")) {
				return showConfig(c, m)
			}
			typed, err := cmdline.KeyValues(rest)
			if err != nil {
				return err
			}
			revision := hooks.Revision{Application: c.Args[0], Config: map[string]string{}, Reset: cmdline.SplitList(strings.Join(c.Strings("reset"), ","))}
			for _, key := range revision.Reset {
				if _, both := typed[key]; both {
					return cmdline.Usagef("cannot set and reset key %q simultaneously", key)
				}
			}
			if c.IsSet("file") {
				if err := readConfigFile(c.String("file"), &revision); err != nil {
					return err
				}
			}
			maps.Copy(revision.Config, typed)
			return m.Revise(c.Context, c.Command.Name, &revision)
		}),
	}
}

func readConfigFile(path string, revision *hooks.Revision) error {
	set, reset, err := charm.ReadSettings(path, revision.Application)
	maps.Copy(revision.Config, set)
	revision.Reset = append(revision.Reset, reset...)
	return err
}

func showConfig(c *cmdline.Call, m *hooks.Machine) error {
	state, err := m.View()
	if err != nil {
		return err
	}
	app, err := state.Application(c.Args[0])
	if err != nil {
		return err
	}
	values := app.EffectiveConfig()
	if len(c.Args) == 2 {
		if _, err := app.Charm.CheckOption(c.Args[1]); err != nil {
			return err
		}
		value := values[c.Args[1]]
		if c.IsSet("format") {
			return cmdline.Print(c, cmdline.Scalar(value), nil)
		}
		return c.Output([]byte(unitstate.Text(value) + "\n"))
	}
	report := configReport{Application: c.Args[0], Charm: app.Charm.Name, Settings: map[string]setting{}}
	for name, option := range app.Charm.Options {
		s := setting{Default: cmdline.Scalar(option.Default), Source: "unset", Type: option.Type, Value: cmdline.Scalar(values[name])}
		if _, ok := app.Config[name]; ok {
			s.Source = "user"
		} else if option.Default != nil {
			s.Source = "default"
		}
		report.Settings[name] = s
	}
	return cmdline.Print(c, report, func(p *cmdline.Page) {
		p.Table("Option", "Type", "Source", "Value")
		for _, name := range slices.Sorted(maps.Keys(report.Settings)) {
			p.Row(name, string(report.Settings[name].Type), report.Settings[name].Source, unitstate.Text(values[name]))
		}
	})
}
