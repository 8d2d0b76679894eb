package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"portcullis/unitstate/diag"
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
	// Usage is one line, with a capital and no full stop.
	Usage string
	// Check, if set, refuses a bad value before the command runs.
	Check func(value string) error
	// Choices, if set, are what completion offers.
	Choices []string
	Hidden  bool
}

// DryRunFlag is --dry-run. Call.Machine honours it.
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
	return append(slices.Clone(c.Flags),
		Flag{Name: "root", Value: "DIR", Hidden: c.Terse, Usage: "Keep every file under DIR and leave services alone (or set PORTCULLIS_ROOT)",
			Check: func(dir string) error {
				if dir == "" {
					return errors.New("name a folder, or leave the option out to act on this machine")
				}
				return nil
			}},
		Flag{Name: "help", Aliases: []string{"h"}, Hidden: true},
	)
}

// VisibleFlags returns the flags that help lists.
func (c *Command) VisibleFlags() []Flag {
	return slices.DeleteFunc(c.AllFlags(), func(f Flag) bool { return f.Hidden })
}

// Spellings returns each way to write the flag, short ones first.
func (f Flag) Spellings() []string {
	var all []string
	for _, name := range append([]string{f.Name}, f.Aliases...) {
		if len(name) == 1 {
			all = slices.Insert(all, 0, "-"+name)
		} else {
			all = append(all, "--"+name)
		}
	}
	return all
}

// values collects every use of a flag, as typed. urfave's own lists would cut
// values at commas.
type values []string

func (v *values) Set(value string) error { *v = append(*v, value); return nil }
func (v *values) String() string         { return strings.Join(*v, " ") }

func (f Flag) forCLI() cli.Flag {
	if f.Value == "" {
		return &cli.BoolFlag{Name: f.Name}
	}
	return &cli.GenericFlag{Name: f.Name, Value: &values{}}
}

// normaliser rewrites a command line in Juju's grammar, where flags may follow
// arguments and short ones may be joined, as "--name=value... -- arguments":
// the one form that urfave/cli reads the same way.
type normaliser struct {
	command          *Command
	known            []Flag
	word             string // the one being read
	rest             []string
	flags, arguments []string
}

func normalise(command *Command, args []string) ([]string, error) {
	n := normaliser{command: command, known: command.AllFlags(), rest: args}
	for len(n.rest) > 0 {
		word := n.rest[0]
		n.word, n.rest = word, n.rest[1:]
		var err error
		switch {
		case word == "--":
			n.arguments, n.rest = append(n.arguments, n.rest...), nil
		case strings.HasPrefix(word, "--"):
			name, value, joined := strings.Cut(word[2:], "=")
			err = n.take("--"+name, name, value, joined)
		case len(word) > 1 && word[0] == '-':
			err = n.takeShort(word[1:])
		default:
			n.arguments = append(n.arguments, word)
		}
		if err != nil {
			return nil, &UsageError{Err: err}
		}
	}
	return slices.Concat(n.flags, []string{"--"}, n.arguments), nil
}

func (n *normaliser) find(name string) (Flag, bool) {
	for _, f := range n.known {
		if f.Name == name || slices.Contains(f.Aliases, name) {
			return f, true
		}
	}
	return Flag{}, false
}

func (n *normaliser) takeShort(letters string) error {
	for letters != "" {
		_, size := utf8.DecodeRuneInString(letters)
		name, after := letters[:size], letters[size:]
		if f, _ := n.find(name); f.Value != "" || strings.HasPrefix(after, "=") {
			return n.take("-"+name, name, strings.TrimPrefix(after, "="), after != "")
		}
		if err := n.take("-"+name, name, "", false); err != nil {
			return err
		}
		letters = after
	}
	return nil
}

func (n *normaliser) take(typed, name, value string, joined bool) error {
	f, ok := n.find(name)
	check := f.Check
	switch {
	case !ok:
		return n.unknown(typed)
	case f.Value == "":
		if !joined {
			value = "true"
		}
		check = n.checkSwitch
	case joined:
	case len(n.rest) == 0:
		return fmt.Errorf("option needs an argument: %s", typed)
	default:
		value, n.rest = n.rest[0], n.rest[1:]
	}
	if check != nil {
		if err := check(value); err != nil {
			return n.suggest(fmt.Errorf("invalid value %q for option %s: %w", value, typed, err), "", value, f.Choices)
		}
	}
	if f.Name == "help" {
		f.Name = helpFlag
	}
	n.flags = append(n.flags, "--"+f.Name+"="+value)
	return nil
}

func (n *normaliser) checkSwitch(value string) error {
	_, err := strconv.ParseBool(value)
	if err != nil && !n.command.Terse {
		return errors.New("it takes no value but true or false")
	}
	return err
}

// unknown reports a flag as Juju does, but takes its hint from the whole word,
// since "-format" is more likely a slip than six short flags.
func (n *normaliser) unknown(typed string) error {
	var names []string
	for _, f := range n.command.VisibleFlags() {
		names = append(append(names, f.Name), f.Aliases...)
	}
	names = slices.DeleteFunc(append(names, "help"), func(name string) bool { return len(name) == 1 })
	name, _, _ := strings.Cut(strings.TrimLeft(n.word, "-"), "=")
	return n.suggest(fmt.Errorf("option provided but not defined: %s", typed), "--", name, names)
}

// suggest adds the nearest of the known words to err, if one is near.
func (n *normaliser) suggest(err error, dashes, word string, known []string) error {
	if near := diag.Nearest(word, known); near != "" && len(word) > 1 && !n.command.Terse {
		return diag.Hinted(err, "did you mean "+dashes+near+"?")
	}
	return err
}

// helpFlag is --help under a name that urfave/cli does not act on by itself.
const helpFlag = "show-help"

// run parses the command's own arguments and runs it.
func (c *Call) run(args []string) error {
	args, err := normalise(c.Command, args)
	if err != nil {
		return err
	}
	app := &cli.App{
		Name: c.Name, HideHelp: true, HideVersion: true, Writer: c.Stderr, ErrWriter: c.Stderr,
		ExitErrHandler: func(*cli.Context, error) {},
		Action: func(parsed *cli.Context) error {
			c.parsed, c.Args = parsed, parsed.Args().Slice()
			return c.act()
		},
	}
	for _, f := range c.Command.AllFlags() {
		if f.Name == "help" {
			f.Name = helpFlag
		}
		app.Flags = append(app.Flags, f.forCLI())
	}
	return app.RunContext(c.Context, append([]string{c.Name}, args...))
}

func (c *Call) act() error {
	switch command := c.Command; {
	case c.Bool(helpFlag):
		return command.writeHelp(c.Stdout, c.Name)
	case len(c.Args) < command.MinArgs:
		return Usagef("%s", cmp.Or(command.Missing, fmt.Sprintf("too few arguments; expected %s", command.Args)))
	case command.MaxArgs != Many && len(c.Args) > command.MaxArgs:
		return Usagef("unrecognized args: %q", c.Args[command.MaxArgs:])
	default:
		return command.Run(c)
	}
}
