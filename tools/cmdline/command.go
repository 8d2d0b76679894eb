// Package cmdline is what every Portcullis command line shares: commands and
// flags as data, Juju's flag grammar and error texts, help, output formats and
// exit codes. The tree that urfave/cli runs, help, man pages and completions are
// all made from the same data.
package cmdline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/environ"
)

// Exit codes, other than 0 and those that hooks pass through.
const (
	ExitFailure = 1
	ExitUsage   = 2
)

// Many is a MaxArgs with no limit.
const Many = -1

// Process is the surroundings of one run of the program.
type Process struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Env            environ.Vars
	// Tools are the names that the program answers to, other than its own.
	Tools []string
}

// Command is a command, or a group of them.
type Command struct {
	Name    string
	Aliases []string
	// Args is the arguments as the usage line shows them: "APP [KEY=VALUE...]".
	// Completion goes by their words: APP, UNIT and SPACE complete from the state.
	Args string
	// Summary is one line, with a capital and no full stop.
	Summary string
	// Details is plain paragraphs, wrapped at 78 columns.
	Details string
	// Examples are whole command lines. Every command has at least one.
	Examples []string
	Flags    []Flag
	// MinArgs and MaxArgs bound the number of arguments.
	MinArgs, MaxArgs int
	// Missing is the message for too few arguments, where Juju has one.
	Missing string
	// Section is the heading under which help lists the command.
	Section string
	Hidden  bool
	// Terse keeps usage errors to Juju's words alone, as charms may parse them.
	Terse bool
	// Remote is for a command that acts on other machines, and so has no --root.
	Remote bool

	// A command has Run or Subcommands.
	Run         func(*Call) error
	Subcommands []*Command
}

// Find returns the subcommand with that name or alias, or nil.
func (c *Command) Find(name string) *Command {
	for _, sub := range c.Subcommands {
		if sub.Name == name || slices.Contains(sub.Aliases, name) {
			return sub
		}
	}
	return nil
}

// Visible returns the subcommands that help lists.
func (c *Command) Visible() []*Command {
	return slices.DeleteFunc(slices.Clone(c.Subcommands), func(sub *Command) bool { return sub.Hidden })
}

// Walk calls visit on every visible command below c, with its full name.
func (c *Command) Walk(name string, visit func(name string, command *Command)) {
	for _, sub := range c.Visible() {
		visit(name+" "+sub.Name, sub)
		sub.Walk(name+" "+sub.Name, visit)
	}
}

// UsageError is a fault in the command line. It exits with 2.
type UsageError struct{ Err error }

func (e *UsageError) Error() string { return e.Err.Error() }
func (e *UsageError) Unwrap() error { return e.Err }

// Usagef returns a *UsageError.
func Usagef(format string, args ...any) error {
	return &UsageError{Err: fmt.Errorf(format, args...)}
}

// ExitError ends the program with a chosen code. With no Err, it prints nothing.
type ExitError struct {
	Code int
	Err  error
}

func (e *ExitError) Error() string {
	if e.Err == nil {
		return "exit status " + strconv.Itoa(e.Code)
	}
	return e.Err.Error()
}

func (e *ExitError) Unwrap() error { return e.Err }

// PassStatus returns the error that makes another program's exit status ours.
// err, which is printed, exits with 1 unless there is such a status.
func PassStatus(status int, err error) error {
	if status == 0 {
		return err
	}
	return &ExitError{Code: status, Err: err}
}

// Main runs the command that args select under top, and returns the exit code.
func Main(ctx context.Context, top *Command, args []string, process Process) int {
	call := &Call{Process: process, Console: NewConsole(process), Context: ctx, Top: top, Command: top, Name: top.Name}
	call.Stdout, call.Stderr = call.stdout, call.stderr
	defer call.Flush()
	err := call.dispatch(args)
	if err == nil {
		return 0
	}
	if exit, ok := errors.AsType[*ExitError](err); ok {
		if exit.Err != nil {
			call.Error(err)
		}
		return exit.Code
	}
	if _, ok := errors.AsType[*UsageError](err); !ok {
		call.Error(err)
		return ExitFailure
	}
	if !call.Command.Terse && !strings.Contains(err.Error(), "\n") {
		err = diag.Hinted(err, fmt.Sprintf("see: %s --help", call.Name))
	}
	call.Error(err)
	return ExitUsage
}
