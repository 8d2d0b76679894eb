package cmdline

import (
	"context"
	"strings"
	"time"
	"unicode/utf8"

	"portcullis/unitstate/output"

	"github.com/urfave/cli/v2"
)

// Call is one run of a command: its arguments, its flags and its surroundings.
// Asking for a flag that the command does not have gives the zero value.
type Call struct {
	Process
	*Console
	// Stdout and Stderr are the process's, behind queues, so that writing to them
	// never waits. Main flushes them.
	Stdout, Stderr *output.Queue
	Context        context.Context // a Call lasts exactly as long as its context
	// Top is the program's tree of commands, and Command the one that runs.
	Top, Command *Command
	// Name is the command's full name: "portcullis firewall load".
	Name string
	// Args is the arguments less the flags; Typed is all that followed the command's name.
	Args, Typed []string

	parsed *cli.Context
}

// Bool returns a switch.
func (c *Call) Bool(name string) bool { return c.parsed.Bool(name) }

// IsSet reports whether the flag was given.
func (c *Call) IsSet(name string) bool { return len(c.Strings(name)) > 0 }

// Strings returns the value of every use of a flag, in order.
func (c *Call) Strings(name string) []string {
	if value, ok := c.parsed.Generic(name).(*flagValue); ok {
		return *value.given
	}
	return nil
}

// String returns the value of a flag's last use, or its default.
func (c *Call) String(name string) string { return c.parsed.String(name) }

// List returns the comma-separated items of String, trimmed, less the empty ones.
func (c *Call) List(name string) []string { return SplitList(c.String(name)) }

// Lists is List for a flag that may be repeated: the items of all its values.
func (c *Call) Lists(name string) []string { return SplitList(strings.Join(c.Strings(name), ",")) }

// SplitList cuts text as List does.
func SplitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// KeyValues reads "key=value" arguments, with Juju's errors.
func KeyValues(args []string) (map[string]string, error) {
	pairs := make(map[string]string, len(args))
	for _, arg := range args {
		key, value, ok := strings.Cut(arg, "=")
		key = strings.TrimSpace(key)
		if !ok || key == "" {
			return nil, Usagef(`expected "key=value", got %q`, arg)
		}
		if _, twice := pairs[key]; twice {
			return nil, Usagef("key %q specified more than once", key)
		}
		if !utf8.ValidString(arg) {
			return nil, Usagef("the value of %q is not UTF-8 text; encode it, as with base64", key)
		}
		pairs[key] = value
	}
	return pairs, nil
}

// Duration returns a DurationFlag, or 0 if it was not given and has no default.
func (c *Call) Duration(name string) time.Duration {
	d, _ := time.ParseDuration(c.String(name)) // the flag's Check passed it
	return d
}
