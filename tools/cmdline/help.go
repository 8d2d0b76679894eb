package cmdline

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"portcullis/unitstate/environ"
)

// Usage returns the command's usage line, for the full name given.
func (c *Command) Usage(name string) string {
	if c.Run == nil {
		return name + " COMMAND [options]"
	}
	if len(c.VisibleFlags()) > 0 {
		name += " [options]"
	}
	return strings.TrimSpace(name + " " + c.Args)
}

// Synopsis returns the flag as help shows it: "-o, --output FILE".
func (f Flag) Synopsis() string {
	return strings.TrimSpace(strings.Join(f.Spellings(), ", ") + " " + f.Value)
}

// Description returns the flag's usage with its choices and default.
func (f Flag) Description() string {
	text := f.Usage
	if len(f.Choices) > 0 {
		text += ": " + strings.Join(f.Choices, ", ")
	}
	if f.Default != "" {
		text += " (default " + f.Default + ")"
	}
	return text
}

// help returns the command's help, in the sections of Juju's.
func (c *Command) help(name string, env environ.Vars) []byte {
	var b bytes.Buffer
	fmt.Fprintf(&b, "Usage: %s\n\nSummary:\n%s.\n", c.Usage(name), c.Summary)
	if c.Run == nil {
		c.writeCommands(&b)
	} else if flags := c.VisibleFlags(); len(flags) > 0 {
		b.WriteString("\nOptions:\n")
		for _, f := range flags {
			synopsis := f.Synopsis()
			if f.DefaultVar != "" && env.Get(f.DefaultVar) != "" {
				synopsis = fmt.Sprintf("%s  (= %s)", strings.Join(f.Spellings(), ", "), env.Get(f.DefaultVar))
			}
			fmt.Fprintf(&b, "%s\n    %s\n", synopsis, f.Description())
		}
	}
	if c.Details != "" {
		fmt.Fprintf(&b, "\nDetails:\n%s\n", strings.TrimSpace(c.Details))
	}
	if len(c.Examples) > 0 {
		fmt.Fprintf(&b, "\nExamples:\n    %s\n", strings.Join(c.Examples, "\n    "))
	}
	if len(c.Aliases) > 0 {
		fmt.Fprintf(&b, "\nAliases: %s\n", strings.Join(c.Aliases, ", "))
	}
	return b.Bytes()
}

func (c *Command) writeCommands(b *bytes.Buffer) {
	width, section := 0, ""
	for _, sub := range c.Visible() {
		width = max(width, len(sub.Name))
	}
	for _, sub := range c.Visible() {
		if heading := cmp.Or(sub.Section, "Commands"); heading != section {
			section = heading
			fmt.Fprintf(b, "\n%s:\n", section)
		}
		fmt.Fprintf(b, "    %-*s  %s\n", width, sub.Name, sub.Summary)
	}
}
