package manual

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"portcullis/hooks/charm"
	"portcullis/tools/host"
	"portcullis/unitstate"
	"portcullis/unitstate/store"
)

// value completes what a placeholder stands for. One that it does not know is a file.
func (l *line) value(c *Completion, word string) {
	switch word {
	case "APP", "UNIT", "SPACE", "ENDPOINT", "OPTION", "RESOURCE", "HOOK", "SHELL":
		for _, name := range l.names(word) {
			if !slices.Contains(l.args, name) || word != placeholder(l.command.Args, 0) {
				c.offer(name, "")
			}
		}
	case "APP[:ENDPOINT":
		l.value(c, "APP")
	case "SPACES", "ENDPOINTS":
		l.list(c, strings.TrimSuffix(word, "S"))
	case "KEYS":
		l.list(c, "OPTION")
	case "KEY", "KEY=VALUE":
		l.setting(c, word)
	case "NAME=FILE":
		if _, named := c.keepThrough("="); named {
			c.Kind = Files
		} else {
			l.stems(c, "RESOURCE", "=")
		}
	case "DIR":
		c.Kind = Folders
	case "ADDRESS", "BIT", "CIDR", "CIDRS", "DURATION", "FORMAT", "ID", "INTERFACE", "MODEL", "N", "NAME",
		"PORT[/PROTOCOL", "RANGE", "ROLE", "RULE", "SERVICE":
	default:
		if !strings.HasPrefix(word, "<") { // Juju's placeholders, of which none is a file
			c.Kind = Files
		}
	}
}

// list completes the last item of a list with commas.
func (l *line) list(c *Completion, word string) {
	before, _ := c.keepThrough(",")
	for _, name := range l.names(word) {
		if !slices.Contains(strings.Split(before, ","), name) {
			c.offer(name, "")
		}
	}
}

func (l *line) stems(c *Completion, word, ending string) {
	c.Kind = Stems
	for _, name := range l.names(word) {
		c.offer(name+ending, "")
	}
}

// setting completes an option and its value. Where the key alone would read the
// option it adds no "=", since that and a hasty Enter would empty it.
func (l *line) setting(c *Completion, word string) {
	if key, named := c.keepThrough("="); named {
		for _, ch := range l.charms() {
			if options, _ := ch.Options.Load(); options[key].Type == unitstate.Boolean {
				c.offer("false", "")
				c.offer("true", "")
			}
		}
		return
	}
	if word == "KEY" {
		l.stems(c, "OPTION", "")
	} else if l.stems(c, "OPTION", "="); len(c.Offers) == 0 && l.awaited.Name == "config" {
		c.Kind = Files
	}
}

// names returns all that a placeholder can stand for, sorted.
func (l *line) names(word string) []string {
	var names []string
	switch word {
	case "SHELL":
		names = Shells()
	case "APP":
		names = l.state().ApplicationNames()
	case "UNIT":
		names = l.state().UnitNames()
	case "SPACE":
		names = l.state().Spaces.Names()
	default:
		for _, ch := range l.charms() {
			names = append(names, l.declared(ch, word)...)
		}
	}
	slices.Sort(names)
	return names
}

func (l *line) declared(ch unitstate.Charm, word string) []string {
	switch word {
	case "ENDPOINT":
		return ch.Endpoints.Names()
	case "OPTION":
		options, _ := ch.Options.Load() // completion offers what it can
		return slices.Collect(maps.Keys(options))
	case "RESOURCE":
		return slices.Collect(maps.Keys(ch.Resources))
	}
	// A charm with a dispatch script has no file for each hook.
	var names []string
	for _, kind := range []unitstate.EventKind{
		unitstate.Install, unitstate.UpgradeCharm, unitstate.LeaderElected, unitstate.ConfigChanged,
		unitstate.Start, unitstate.Stop, unitstate.Remove, unitstate.UpdateStatus,
	} {
		names = append(names, string(kind))
	}
	if s := l.store(); s != nil && ch.Digest != "" {
		entries, _ := os.ReadDir(filepath.Join(s.Charms.Dir(ch.Digest), "hooks"))
		for _, entry := range entries {
			if !entry.IsDir() && !strings.ContainsAny(entry.Name(), "._") {
				names = append(names, entry.Name())
			}
		}
	}
	return names
}

// charms returns the charm that the line is about, or every one while it names none.
func (l *line) charms() []unitstate.Charm {
	subject := ""
	if len(l.args) > 0 {
		subject = l.args[0]
	}
	switch first := placeholder(l.command.Args, 0); {
	case first == "CHARM":
		if ch, err := charm.Describe(l.expand(subject)); err == nil && subject != "" {
			return []unitstate.Charm{ch}
		}
		return nil
	case l.command.Terse:
		subject = l.env.Get("JUJU_UNIT_NAME")
	case first != "APP" && first != "UNIT":
		return nil
	}
	app, _, _ := strings.Cut(subject, "/")
	var all []unitstate.Charm
	for name, application := range l.state().Applications {
		if app == "" || app == name {
			all = append(all, application.Charm)
		}
	}
	return all
}

// store returns nil if there is none to read. One that is only read needs no closing.
func (l *line) store() *store.Store {
	h, err := host.Open(host.Options{Root: l.root, Env: l.env})
	if err != nil {
		return nil
	}
	return h.Store
}

func (l *line) state() *unitstate.State {
	if s := l.store(); s != nil {
		if state, err := s.Load(); err == nil {
			return state
		}
	}
	return unitstate.New()
}
