package manual

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"portcullis/tools/cmdline"
	"portcullis/unitstate/environ"
)

// Kind says how a shell is to complete a word.
type Kind string

// The kinds of completion. Only Words and Stems come with offers.
const (
	// Words are whole: a space follows.
	Words Kind = "words"
	// Stems may go on, as "port=" does.
	Stems   Kind = "stems"
	Files   Kind = "files"
	Folders Kind = "folders"
)

// Offer is one way to finish a word.
type Offer struct{ Text, Description string }

// Completion is how the last word of a line may go on.
type Completion struct {
	Kind Kind
	// The word is Kept, such as "--endpoints=db,", and then Typed, with which
	// every offer begins.
	Kept, Typed string
	Offers      []Offer
}

// String returns what the scripts read: Kind, Kept and Typed on a line each,
// then a line for each offer, with a tab before any description.
func (c Completion) String() string {
	if strings.Contains(c.Kept+c.Typed, "\n") {
		return string(Words) + "\n\n\n"
	}
	lines := []string{string(c.Kind), c.Kept, c.Typed}
	for _, offer := range c.Offers {
		lines = append(lines, strings.TrimSuffix(offer.Text+"\t"+offer.Description, "\t"))
	}
	return strings.Join(lines, "\n") + "\n"
}

// keepThrough moves Typed, up to its last separator, to Kept, and returns what
// came before the separator.
func (c *Completion) keepThrough(separator string) (before string, found bool) {
	i := strings.LastIndex(c.Typed, separator)
	if i < 0 {
		return "", false
	}
	before = c.Typed[:i]
	c.Kept, c.Typed = c.Kept+before+separator, c.Typed[i+len(separator):]
	return before, true
}

// offer adds text if it fits what was typed. Names come from charms, and bash
// inserts them unquoted, so one that a shell would act on is left out.
func (c *Completion) offer(text, description string) {
	special := func(r rune) bool { return r <= ' ' || r == 0x7f || strings.ContainsRune("\"'`\\$&|;<>(){}[]*?!#~", r) }
	offer := Offer{text, description}
	if strings.HasPrefix(text, c.Typed) && !strings.ContainsFunc(text, special) && !slices.Contains(c.Offers, offer) {
		c.Offers = append(c.Offers, offer)
	}
}

// Complete says how a command line, cut at the cursor, may go on. It reads the
// state without a lock and creates nothing; what it cannot read, it does not offer.
func Complete(top *cmdline.Command, text string, env environ.Vars) Completion {
	words := splitLine(text)
	l := line{command: top, env: env, root: env.Get("PORTCULLIS_ROOT")}
	l.read(words[:len(words)-1])
	c := Completion{Kind: Words, Typed: words[len(words)-1]}
	name, value, joined := strings.Cut(c.Typed, "=")
	switch isFlag := strings.HasPrefix(c.Typed, "-") && !l.flagsEnded; {
	case l.lost:
	case l.awaited.Value != "":
		l.flagValue(&c)
	case isFlag && joined:
		c.Kept, c.Typed, l.awaited = name+"=", value, l.flag(name)
		l.flagValue(&c)
	case isFlag:
		l.flags(&c)
	case l.command.Run == nil:
		l.commands(&c)
	case l.help:
	case l.command.MaxArgs != cmdline.Many && len(l.args) >= l.command.MaxArgs:
		l.flags(&c)
	default:
		l.value(&c, l.argument())
	}
	return c
}

// line is what the finished words of a command line say.
type line struct {
	env     environ.Vars
	root    string
	command *cmdline.Command
	args    []string
	// awaited is the flag whose value comes next, if any.
	awaited cmdline.Flag
	// lost is set by a command that does not exist.
	help, flagsEnded, lost bool
}

func (l *line) read(words []string) {
	for len(words) > 0 && strings.Contains(words[0], "=") {
		if root, ok := strings.CutPrefix(words[0], "PORTCULLIS_ROOT="); ok {
			l.root = l.expand(root)
		}
		words = words[1:]
	}
	if len(words) == 0 {
		l.lost = true
		return
	}
	if tool := l.command.Find(filepath.Base(words[0])); tool != nil {
		l.command = tool
	}
	for _, word := range words[1:] {
		l.take(word)
	}
}

func (l *line) take(word string) {
	name, value, joined := strings.Cut(word, "=")
	switch {
	case l.awaited.Value != "":
		if l.awaited.Name == "root" {
			l.root = l.expand(word)
		}
		l.awaited = cmdline.Flag{}
	case word == "--" && !l.flagsEnded:
		l.flagsEnded = true
	case len(word) > 1 && word[0] == '-' && !l.flagsEnded:
		if l.awaited = l.flag(name); joined && l.awaited.Value != "" {
			l.take(value)
		}
	case l.command.Run != nil:
		l.args = append(l.args, word)
	case word == "help":
		l.help = true
	case l.command.Find(word) != nil:
		l.command = l.command.Find(word)
	default:
		l.lost = true
	}
}

// expand does for a path what the shell will do, short of running anything.
func (l *line) expand(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		path = "${HOME}" + path[1:]
	}
	return os.Expand(path, l.env.Get)
}

// flag returns the flag with that spelling, or the zero Flag.
func (l *line) flag(spelling string) cmdline.Flag {
	for _, f := range l.command.AllFlags() {
		if slices.Contains(f.Spellings(), spelling) {
			return f
		}
	}
	return cmdline.Flag{}
}

func (l *line) flags(c *Completion) {
	for _, f := range l.command.VisibleFlags() {
		spellings := f.Spellings()
		if len(c.Typed) <= len("--") || strings.HasPrefix("--"+f.Name, c.Typed) {
			// An alias would only keep the name from being completed.
			spellings = cmdline.Flag{Name: f.Name}.Spellings()
		}
		for _, spelling := range spellings {
			c.offer(spelling, f.Usage)
		}
	}
	c.offer("--help", "Explain the command")
}

func (l *line) commands(c *Completion) {
	for _, sub := range l.command.Visible() {
		c.offer(sub.Name, sub.Summary)
	}
	if !l.help {
		c.offer("help", "Explain a command")
	}
	if len(c.Offers) > 0 {
		return
	}
	for _, sub := range l.command.Visible() {
		for _, alias := range sub.Aliases {
			c.offer(alias, sub.Summary)
		}
	}
}

func (l *line) flagValue(c *Completion) {
	f := l.awaited
	for _, choice := range f.Choices {
		c.offer(choice, "")
	}
	if len(f.Choices) > 0 || f.Value == "" {
		return
	}
	if f.Value == "UNIT" || f.Value == "APP" {
		l.list(c, f.Value)
		return
	}
	l.value(c, f.Value)
}

// argument returns the placeholder for the next argument. Where the usage's own
// word is Juju's or says too little, it returns one that says more.
func (l *line) argument() string {
	word := placeholder(l.command.Args, len(l.args))
	switch name := l.command.Name; {
	case name == "hook" && word == "NAME":
		return "HOOK"
	case name == "deploy" && word == "APP", name == "render-set":
		return "NAME"
	case name == "config-get":
		return "OPTION"
	case name == "resource-get":
		return "RESOURCE"
	case name == "network-get", name == "relation-ids":
		return "ENDPOINT"
	}
	return word
}
