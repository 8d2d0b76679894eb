package cmdline

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// A line is a command line sorted into its parts. In Juju's grammar flags may
// come anywhere and short ones may be joined, but urfave/cli stops reading flags
// at the first argument, and takes -abc for one flag.
type line struct {
	// names are the program's, and then the words that choose a command.
	names []string
	// flags are each written --name=value.
	flags, arguments []string
	// typed is all that followed the command's name.
	typed []string
	// fault is why a word could not be sorted. The parts end before that word.
	fault error
}

// words returns the line in the order that urfave/cli reads.
func (l *line) words() []string {
	if len(l.flags)+len(l.arguments) == 0 {
		return l.names
	}
	return slices.Concat(l.names, l.flags, []string{"--"}, l.arguments)
}

// reorder sorts a command line. A flag that comes before the command's name is
// the command's too, but of those only --root may have its value in the next word.
func reorder(command *Command, args []string) line {
	l := line{names: []string{command.Name}}
	var early []string
	for command.Run == nil && len(args) > 0 {
		word := args[0]
		args = args[1:]
		switch sub := command.Find(word); {
		case sub != nil:
			command, l.names = sub, append(l.names, word)
		case word == "help", word == "-h", word == "--help":
			early = append(early, "--help")
		case !strings.HasPrefix(word, "-"):
			l.names = append(l.names, word)
			return l
		case len(args) == 0 && !strings.HasPrefix(word, "--root="):
			l.fault = fmt.Errorf("option %s comes with no command", word)
		case word == "--root":
			early, args = append(early, word, args[0]), args[1:]
		default:
			early = append(early, word)
		}
	}
	if command.Run != nil {
		l.typed, l.fault = args, l.sort(command, append(early, args...))
	}
	return l
}

// sort divides a command's own words into flags and arguments.
func (l *line) sort(command *Command, words []string) error {
	for ; len(words) > 0; words = words[1:] {
		word := words[0]
		if word == "--" {
			l.arguments = append(l.arguments, words[1:]...)
			break
		}
		if len(word) < 2 || word[0] != '-' {
			l.arguments = append(l.arguments, word)
			continue
		}
		dashes := "-"
		if word[1] == '-' {
			dashes = "--"
		}
		for rest := word[len(dashes):]; rest != ""; {
			name, after := cutName(dashes, rest)
			f, known := command.flag(name)
			value, joined := strings.CutPrefix(after, "=")
			rest = ""
			switch {
			case !known:
				return command.unknownFlag(dashes+name, word)
			case f.Value == "" && !joined:
				value, rest = "true", after
			case f.Bare != "" && after == "":
				value = f.Bare
			case after == "" && len(words) == 1:
				return fmt.Errorf("option needs an argument: %s", dashes+name)
			case after == "":
				value, words = words[1], words[1:]
			}
			l.flags = append(l.flags, "--"+cliName(name)+"="+value)
		}
	}
	return nil
}

// cutName cuts text after its first flag's name: one letter after one dash, and up to any "=" after two.
func cutName(dashes, text string) (name, after string) {
	if dashes == "--" {
		name, _, _ = strings.Cut(text, "=")
		return name, text[len(name):]
	}
	_, size := utf8.DecodeRuneInString(text)
	return text[:size], text[size:]
}

// unknownFlag reports a flag as Juju does, but takes its hint from the whole
// word, since "-format" is more likely a typing mistake than six short flags.
func (c *Command) unknownFlag(typed, word string) error {
	var names []string
	for _, f := range c.VisibleFlags() {
		names = append(names, f.names()...)
	}
	names = slices.DeleteFunc(append(names, "help"), func(name string) bool { return len(name) == 1 })
	name, _, _ := strings.Cut(strings.TrimLeft(word, "-"), "=")
	return c.suggest(fmt.Errorf("option provided but not defined: %s", typed), "--", name, names)
}
