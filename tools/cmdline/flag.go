package cmdline

import (
	"errors"
	"slices"
	"time"
)

// Flag is an option of a command.
type Flag struct {
	Name string
	// Aliases are other names for it; one of a single letter takes a single dash.
	Aliases []string
	// Value is the word for its value in help, such as FILE. A flag with none is
	// a switch. Completion goes by the word, as for Command.Args.
	Value   string
	Default string
	// DefaultVar, if set, is the environment variable from which the command takes its default.
	// While that has a value, help gives it in Juju's form: "-s  (= data/0)".
	DefaultVar string
	// Bare, if set, is its value when it has no "=VALUE". It then never takes the next word.
	Bare string
	// Usage is one line, with a capital and no full stop.
	Usage string
	// Check, if set, refuses a bad value before the command runs.
	Check func(value string) error
	// Choices, if set, are what completion offers.
	Choices []string
	Hidden  bool
}

// DryRunFlag is --dry-run. host.OptionsOf reads it.
func DryRunFlag() Flag {
	return Flag{Name: "dry-run", Usage: "Print the difference that this would make, and change nothing"}
}

// DurationFlag is a flag for Call.Duration.
func DurationFlag(name, usage string) Flag {
	return Flag{Name: name, Value: "DURATION", Usage: usage, Check: func(value string) error {
		if d, err := time.ParseDuration(value); err != nil || d <= 0 {
			return errors.New("write a time above zero with its unit, such as 90s or 5m")
		}
		return nil
	}}
}

// AllFlags returns the command's own flags and those that every command takes.
func (c *Command) AllFlags() []Flag {
	flags := slices.Clone(c.Flags)
	if !c.Remote {
		flags = append(flags, Flag{Name: "root", Value: "DIR", Hidden: c.Terse, Usage: "Keep every file under DIR and leave services alone (or set PORTCULLIS_ROOT)",
			Check: func(dir string) error {
				if dir == "" {
					return errors.New("name a folder, or leave the option out to act on this machine")
				}
				return nil
			}})
	}
	return append(flags, Flag{Name: "help", Aliases: []string{"h"}, Hidden: true})
}

// VisibleFlags returns the flags that help lists.
func (c *Command) VisibleFlags() []Flag {
	return slices.DeleteFunc(c.AllFlags(), func(f Flag) bool { return f.Hidden })
}

// flag returns the command's flag with that name or alias.
func (c *Command) flag(name string) (Flag, bool) {
	for _, f := range c.AllFlags() {
		if slices.Contains(f.names(), name) {
			return f, true
		}
	}
	return Flag{}, false
}

func (f Flag) names() []string { return append([]string{f.Name}, f.Aliases...) }

// Spellings returns each way to write the flag, short ones first.
func (f Flag) Spellings() []string {
	var all []string
	for _, name := range f.names() {
		if len(name) == 1 {
			all = slices.Insert(all, 0, spelling(name))
		} else {
			all = append(all, spelling(name))
		}
	}
	return all
}

func spelling(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}
