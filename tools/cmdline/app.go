package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/urfave/cli/v2"

	"portcullis/unitstate/diag"
)

// dispatch has urfave/cli find the command that args name, read its flags and run it.
func (c *Call) dispatch(args []string) error {
	line := reorder(c.Top, args)
	c.Typed = line.typed
	top := c.forCLI(c.Top, c.Top.Name, line.names[1:], line.fault)
	app := &cli.App{
		Name: top.Name, Commands: top.Subcommands, Flags: top.Flags, SkipFlagParsing: top.SkipFlagParsing,
		Action: top.Action, OnUsageError: top.OnUsageError, HideHelp: true,
		// Main chooses the exit code. The library's own handler would exit at once.
		ExitErrHandler: func(*cli.Context, error) {},
	}
	return app.RunContext(c.Context, line.words())
}

// forCLI returns a command as urfave/cli's, with only those below it that the words of
// path choose, since every run pays for this. name is its full name, and fault the line's.
func (c *Call) forCLI(command *Command, name string, path []string, fault error) *cli.Command {
	// The library passes on only the text of a flag's error, so the error itself is kept here.
	var refused error
	made := &cli.Command{
		Name: command.Name, Aliases: command.Aliases, HideHelp: true,
		SkipFlagParsing: command.Run == nil,
		OnUsageError: func(_ *cli.Context, err error, _ bool) error {
			c.Command, c.Name = command, name
			return &UsageError{Err: cmp.Or(refused, err)}
		},
		Action: func(parsed *cli.Context) error {
			c.Command, c.Name, c.parsed, c.Args = command, name, parsed, parsed.Args().Slice()
			if fault != nil { // Any flag that the library would refuse came before it.
				return &UsageError{Err: fault}
			}
			return c.act()
		},
	}
	if len(path) > 0 {
		if sub := command.Find(path[0]); sub != nil {
			made.Subcommands = []*cli.Command{c.forCLI(sub, name+" "+sub.Name, path[1:], fault)}
		}
	}
	if command.Run == nil {
		return made
	}
	for _, f := range command.AllFlags() {
		// The library's aliases may not be mixed on one line, so each name is a
		// flag of its own, and they share their values.
		shared := new([]string)
		for _, alias := range f.names() {
			value := &flagValue{given: shared, fallback: f.Default, check: func(text string) error {
				refused = command.checkFlag(&f, alias, text)
				return refused
			}}
			made.Flags = append(made.Flags, &cli.GenericFlag{Name: cliName(alias), Value: value})
		}
	}
	return made
}

// cliName renames the two flags for which urfave/cli would print help in its own layout.
func cliName(flag string) string {
	if flag == "help" || flag == "h" {
		return "show-" + flag
	}
	return flag
}

// flagValue is a cli.Generic that keeps every use of a flag as it was typed. The
// library's own lists trim their values, and give a meaning to one prefix.
type flagValue struct {
	given    *[]string
	fallback string
	check    func(string) error
}

func (v *flagValue) Set(text string) error {
	*v.given = append(*v.given, text)
	return v.check(text)
}

// String returns the value of the last use, or the default.
func (v *flagValue) String() string {
	if given := *v.given; len(given) > 0 {
		return given[len(given)-1]
	}
	return v.fallback
}

// checkFlag refuses a bad value for the flag, given under that name, in Juju's words.
func (c *Command) checkFlag(f *Flag, name, value string) error {
	var err error
	if f.Value == "" {
		if _, err = strconv.ParseBool(value); err != nil && !c.Terse {
			err = errors.New("it takes no value but true or false")
		}
	} else if f.Check != nil {
		err = f.Check(value)
	}
	if err == nil {
		return nil
	}
	return c.suggest(fmt.Errorf("invalid value %q for option %s: %w", value, spelling(name), err), "", value, f.Choices)
}

// suggest adds the nearest of the known words to err, if one is near.
func (c *Command) suggest(err error, dashes, word string, known []string) error {
	if near := diag.Nearest(word, known); near != "" && len(word) > 1 && !c.Terse {
		return diag.Hinted(err, "did you mean "+dashes+near+"?")
	}
	return err
}

// act is the action of every command. The library runs a group's only when none of its commands is named.
func (c *Call) act() error {
	switch command := c.Command; {
	case command.Run == nil && len(c.Args) > 0:
		return command.unknownCommand(c.Args[0])
	case command.Run == nil, c.Bool(cliName("help")):
		return c.Output(command.help(c.Name, c.Env))
	case len(c.Args) < command.MinArgs:
		return Usagef("%s", cmp.Or(command.Missing, "too few arguments; expected "+command.Args))
	case command.MaxArgs != Many && len(c.Args) > command.MaxArgs:
		return Usagef("unrecognized args: %q", c.Args[command.MaxArgs:])
	default:
		return command.Run(c)
	}
}

func (c *Command) unknownCommand(word string) error {
	var names []string
	for _, sub := range c.Visible() {
		names = append(append(names, sub.Name), sub.Aliases...)
	}
	near := diag.Nearest(word, names)
	for _, group := range c.Visible() {
		if near == "" && group.Find(word) != nil {
			near = group.Name + " " + word
		}
	}
	if near == "" {
		return Usagef("unknown command %q", word)
	}
	return Usagef("unknown command %q; did you mean %q?", word, near)
}
