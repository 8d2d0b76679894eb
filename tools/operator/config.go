package operator

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"portcullis/hooks/charm"
	"portcullis/hooks/lifecycle"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/textfile"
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
config-changed, and its files follow the new values once that hook has succeeded.
KEY=@FILE sets an option to the text of FILE.`,
		Examples: []string{"portcullis config dashboard", "portcullis config dashboard port=8080", "portcullis config dashboard --reset port"},
		Flags: hookFlags(
			cmdline.Flag{Name: "reset", Value: "KEYS", Usage: "Return options to their defaults, separated by commas"},
			cmdline.Flag{Name: "file", Value: "FILE", Usage: "Set the options in a YAML file"},
			cmdline.FormatFlagOf(cmdline.YAML, cmdline.JSON, cmdline.Tabular), cmdline.OutputFlag(), modelFlag(),
		),
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			rest := c.Args[1:]
			if !c.IsSet("reset") && !c.IsSet("file") && (len(rest) == 0 || len(rest) == 1 && !strings.Contains(rest[0], "=")) {
				return showConfig(c, h)
			}
			typed, err := typedConfig(c, rest)
			if err != nil {
				return err
			}
			revision := lifecycle.Revision{Application: c.Args[0], Config: map[string]string{}, Reset: c.Lists("reset")}
			for _, key := range revision.Reset {
				if _, both := typed[key]; both {
					return cmdline.Usagef("cannot set and reset key %q simultaneously", key)
				}
			}
			if c.IsSet("file") {
				app, err := viewApplication(h, c.Args[0])
				if err == nil {
					err = readConfigFile(c.String("file"), app.Charm, &revision)
				}
				if err != nil {
					return err
				}
			}
			maps.Copy(revision.Config, typed)
			return h.Lifecycle.Revise(c.Context, c.Command.Name, &revision)
		}),
	}
}

// maxValueFile is Juju's limit on a value that is read from a file.
const maxValueFile = 5 << 20

// typedConfig reads KEY=VALUE arguments. As in Juju, KEY=@FILE is that file's text.
func typedConfig(c *cmdline.Call, args []string) (map[string]string, error) {
	pairs, err := cmdline.KeyValues(args)
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		path, ok := strings.CutPrefix(pairs[key], "@")
		if !ok || path == "" {
			continue
		}
		if strings.HasPrefix(path, "~/") { // no shell expands it after the "@"
			path = c.Env.Get("HOME") + path[1:]
		}
		text, err := textfile.ReadFile(path, maxValueFile)
		if err != nil {
			return nil, diag.Hinted(fmt.Errorf("cannot read the value of %q: %w", key, err),
				`KEY=@FILE reads a file; give a value that itself starts with "@" in a YAML file`)
		}
		pairs[key] = string(text)
	}
	return pairs, nil
}

func readConfigFile(path string, declared unitstate.Charm, revision *lifecycle.Revision) error {
	options, err := declared.Options.Load()
	if err != nil {
		return err
	}
	set, reset, err := charm.ReadSettings(path, revision.Application, options)
	maps.Copy(revision.Config, set)
	revision.Reset = append(revision.Reset, reset...)
	return err
}

func showConfig(c *cmdline.Call, h *host.Host) error {
	app, err := viewApplication(h, c.Args[0])
	if err != nil {
		return err
	}
	options, set, err := app.LoadConfig()
	if err != nil {
		return err
	}
	values := options.WithDefaults(set)
	if len(c.Args) == 2 {
		if _, err := options.Check(c.Args[1]); err != nil {
			return err
		}
		value := values[c.Args[1]]
		if c.IsSet("format") {
			return cmdline.Print(c, cmdline.Scalar(value), nil)
		}
		return c.Output([]byte(unitstate.ConfigText(value) + "\n"))
	}
	report := configReport{Application: c.Args[0], Charm: app.Charm.Name, Settings: map[string]setting{}}
	for name, option := range options {
		s := setting{Default: cmdline.Scalar(option.Default), Source: "unset", Type: option.Type, Value: cmdline.Scalar(values[name])}
		if _, ok := set[name]; ok {
			s.Source = "user"
		} else if option.Default != nil {
			s.Source = "default"
		}
		report.Settings[name] = s
	}
	return cmdline.Print(c, report, func(p *cmdline.Page) {
		p.Table("Option", "Type", "Source", "Value")
		for _, name := range slices.Sorted(maps.Keys(report.Settings)) {
			p.Row(name, string(report.Settings[name].Type), report.Settings[name].Source, unitstate.ConfigText(values[name]))
		}
	})
}
