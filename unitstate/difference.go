package unitstate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// fact is one thing that a state says: a subject, and its value in words.
type fact struct {
	subject, value string
	// secret keeps the value out of sight.
	secret bool
}

// Difference lists what changed between two states, a line each: "+" for what
// came, "-" for what went and "~" for what changed. Values that may be secrets
// are named but not shown.
func Difference(before, after *State) []string {
	was, now := factsOf(before), factsOf(after)
	old := make(map[string]fact, len(was))
	for _, f := range was {
		old[f.subject] = f
	}
	var came, went []string
	for _, f := range now {
		if prior, ok := old[f.subject]; !ok {
			came = append(came, "+ "+f.String())
		} else if prior.value != f.value && f.secret {
			came = append(came, "~ "+f.subject)
		} else if prior.value != f.value {
			came = append(came, fmt.Sprintf("~ %s (was %s)", f, prior.value))
		}
		delete(old, f.subject)
	}
	for _, f := range was {
		if _, gone := old[f.subject]; gone {
			went = append(went, "- "+f.String())
		}
	}
	return append(went, came...)
}

func (f fact) String() string {
	if f.secret || f.value == "" {
		return f.subject
	}
	return f.subject + ": " + f.value
}

type facts []fact

func (fs *facts) add(subject, value string) { *fs = append(*fs, fact{subject: subject, value: value}) }

func (fs *facts) addIfSet(subject, value string) {
	if value != "" {
		fs.add(subject, value)
	}
}

func addSecrets[M ~map[string]V, V ~string | ~[]byte](fs *facts, prefix string, lazy Lazy[M]) {
	values, err := lazy.Load()
	if err != nil {
		fs.add(prefix+"s", "cannot be read")
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		*fs = append(*fs, fact{subject: prefix + " " + key, value: string(values[key]), secret: true})
	}
}

func factsOf(s *State) facts {
	var fs facts
	for _, name := range slices.Sorted(maps.Keys(s.Spaces)) {
		fs.add("space "+name, "")
		for _, subnet := range s.Spaces[name] {
			fs.add("subnet "+subnet.String(), "in space "+name)
		}
	}
	for _, name := range s.ApplicationNames() {
		s.Applications[name].addFacts(&fs, name)
	}
	for _, name := range s.UnitNames() {
		s.Units[name].addFacts(&fs, name)
	}
	for _, relation := range s.Relations {
		relation.addFacts(&fs)
	}
	for _, rule := range s.Ingress() {
		fs.addIfSet(fmt.Sprintf("%s ingress %s", rule.Unit, rule.Range), strings.Join(rule.AllSources(), ","))
	}
	addSecretFacts(&fs, s)
	fs.addIfSet("update-status-hook-interval", s.UpdateStatusInterval)
	s.Overrides.addFacts(&fs)
	fs.addIfSet("firewall backend", s.Firewall.Backend)
	if s.Firewall.Audit {
		fs.add("firewall mode", "audit")
	}
	fs.addIfSet("firewall policy", s.Firewall.Policy.Digest.Short())
	s.Firewall.Policy.addFacts(&fs)
	s.Firewall.Model.addFacts(&fs)
	return fs
}

func (a *Application) addFacts(fs *facts, name string) {
	fs.add("application "+name, strings.TrimSpace("charm "+a.Charm.Name+" "+a.Charm.Digest.Short()))
	addSecrets(fs, name+" option", a.Config)
	addSecrets(fs, name+" leader setting", a.LeaderSettings)
	for _, resource := range slices.Sorted(maps.Keys(a.Resources)) {
		fs.add(name+" resource "+resource, a.Resources[resource].Short())
	}
	for _, endpoint := range slices.Sorted(maps.Keys(a.Exposure)) {
		fs.add(fmt.Sprintf("%s exposure of %s", name, cmp.Or(endpoint, "all endpoints")), a.Exposure[endpoint].String())
	}
	fs.addIfSet(name+" status", a.Status.String())
	fs.addIfSet(name+" version", a.Version)
}

func (u *Unit) addFacts(fs *facts, name string) {
	fs.add("unit "+name, "")
	fs.addIfSet(name+" principal", u.Principal)
	for _, open := range u.Ports {
		fs.add(fmt.Sprintf("%s port %s", name, open.Range), "open on "+strings.Join(open.Endpoints, ", "))
	}
	shut := u.Guarded
	for _, open := range u.Ports {
		shut = shut.Without(open.Range)
	}
	for _, r := range shut {
		fs.add(fmt.Sprintf("%s port %s", name, r), "closed")
	}
	for _, storage := range u.Storage {
		fs.add(name+" storage "+storage.ID, storage.Given)
	}
	addSecrets(fs, name+" template value", u.Values)
	addSecrets(fs, name+" state", u.CharmState)
	fs.addIfSet(name+" status", u.Status.String())
	if u.Failure != nil {
		fs.add(name+" failed hook", u.Failure.Event.Hook())
	}
}

// String gives "active (ready)", or "" when no status was set.
func (s Status) String() string {
	if s.Message == "" {
		return s.Code
	}
	return fmt.Sprintf("%s (%s)", s.Code, s.Message)
}
