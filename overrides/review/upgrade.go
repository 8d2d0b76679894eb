package review

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/oslo"
	"portcullis/overrides/validate"
)

// FindingKind is a way in which a new release bears on an override.
type FindingKind string

// The kinds of Finding.
const (
	// Renamed is an override whose name has become the deprecated name of other rules.
	Renamed FindingKind = "renamed"
	// Removed is an override of a rule that has gone, or of a deprecated name that is no longer honoured.
	Removed FindingKind = "removed"
	// Deprecated is an override of a rule, or of a default text, that will go in a later release.
	Deprecated FindingKind = "deprecated"
	// EqualsDefault is an override that says what the new default says.
	EqualsDefault FindingKind = "equals-default"
	// DefaultChanged is an override that hides a change of the default.
	DefaultChanged FindingKind = "default-changed"
)

// Finding is what a new release does to one override.
type Finding struct {
	Kind    FindingKind `json:"kind" yaml:"kind"`
	Service string      `json:"service" yaml:"service"`
	Rule    string      `json:"rule" yaml:"rule"`
	File    string      `json:"file" yaml:"file"`
	Line    int         `json:"line" yaml:"line"`
	// NewNames are the rules that a Renamed override now sets, or that a Removed one no longer does.
	NewNames []string `json:"new-names,omitempty" yaml:"new-names,omitempty"`
	// Detail says what happened and what to do, for people.
	Detail string `json:"detail" yaml:"detail"`
}

// Upgrade says what moving from one release's defaults to another's does to the
// overrides in sources, which passed against from. The changes are those in which
// someone gains or loses a rule that an override has a part in. Neither list is nil.
func Upgrade(from, to enforcer.Policies, sources []validate.Source, user enforcer.User) ([]Finding, []Change, error) {
	findings, changes := []Finding{}, []Change{}
	for _, service := range from.Services {
		own := slices.DeleteFunc(slices.Clone(sources), func(s validate.Source) bool { return s.Service != service.Name })
		if len(own) == 0 {
			continue
		}
		u, err := newUpgrade(from, to, service, own, user)
		if err != nil {
			return nil, nil, err
		}
		for _, source := range own {
			for _, rule := range source.File.Rules {
				for _, f := range u.findings(rule) {
					f.Service, f.Rule, f.File, f.Line = service.Name, rule.Name, source.Entry, rule.Line
					findings = append(findings, f)
				}
			}
		}
		changes = append(changes, u.changes()...)
	}
	return findings, changes, nil
}

// upgrade compares one service's rules, with the same overrides, in two releases.
type upgrade struct {
	*comparison
	// oldStock and nextStock are without the overrides.
	oldStock, nextStock *enforcer.Rules
	ours                map[*oslo.File]bool
}

func newUpgrade(from, to enforcer.Policies, service enforcer.Service, sources []validate.Source, user enforcer.User) (upgrade, error) {
	u, files := upgrade{ours: map[*oslo.File]bool{}}, map[string]*oslo.File{}
	for _, source := range sources {
		u.ours[source.File], files[path.Join(service.Dir, path.Base(source.Staged))] = true, source.File
	}
	old, err := from.Rules(service, files)
	if err != nil {
		return u, err
	}
	if moved, ok := to.Service(service.Name); ok {
		service = moved // Its files may have other names there.
	}
	next, err := to.Rules(service, files)
	isOurs := func(file *oslo.File) bool { return u.ours[file] }
	u.comparison, u.oldStock, u.nextStock = newComparison(old, next, user), old.Without(isOurs), next.Without(isOurs)
	return u, err
}

func (u upgrade) findings(rule oslo.Rule) []Finding {
	var findings []Finding
	add := func(kind FindingKind, names []string, format string, args ...any) {
		findings = append(findings, Finding{Kind: kind, NewNames: names, Detail: fmt.Sprintf(format, args...)})
	}
	old, next := u.oldStock.Lookup(rule.Name), u.nextStock.Lookup(rule.Name)
	setBefore, setAfter := u.old.Successors(rule.Name), u.next.Successors(rule.Name)
	if added := without(setAfter, setBefore); len(added) > 0 {
		add(Renamed, added, "it is now the deprecated name of %s; override the new names instead", quoteAll(added))
	}
	if lost := without(setBefore, setAfter); len(lost) > 0 {
		add(Removed, lost, "this deprecated name no longer sets %s; override the new names instead", quoteAll(lost))
	} else if old != nil && next == nil && len(setAfter) == 0 {
		add(Removed, nil, "the new release has no such rule; remove the override, or move it to the rule that took its place")
	}
	if next == nil {
		return findings
	}
	oldDefault, nextDefault := defaultOf(u.oldStock, rule.Name), defaultOf(u.nextStock, rule.Name)
	if nextDefault.ForRemoval && !oldDefault.ForRemoval {
		add(Deprecated, nil, "the rule is deprecated, and a later release will remove it")
	}
	textChanged := old != nil && !u.next.Equivalent(oldDefault.Text, nextDefault.Text)
	switch {
	case (old == nil || !u.old.Equivalent(rule.Text, old.Text)) && u.next.Equivalent(rule.Text, next.Text):
		add(EqualsDefault, nil, "it now means the same as the default; remove it")
	case (old == nil || textChanged) && u.next.Equivalent(rule.Text, nextDefault.Text) && !u.next.Equivalent(rule.Text, next.Text):
		add(EqualsDefault, nil, "it now means the same as the default, but also shuts out the deprecated %q; remove it once enforce_new_defaults is on", nextDefault.Old.Text)
	case textChanged && nextDefault.Old.Name == rule.Name && nextDefault.Old.Text != oldDefault.Old.Text:
		add(Deprecated, nil, "its default %q is deprecated in favour of %q; see whether the override should follow", nextDefault.Old.Text, nextDefault.Text)
	case textChanged:
		add(DefaultChanged, nil, "its default changes from %q to %q; see whether the override should follow", oldDefault.Text, nextDefault.Text)
	}
	return findings
}

// defaultOf returns a stock rule as it was declared, without its deprecated text
// joined to it. It is the zero Default if there is none.
func defaultOf(stock *enforcer.Rules, name string) oslo.Default {
	if d := stock.Default(name); d != nil {
		return *d
	}
	if def := stock.Lookup(name); def != nil {
		return oslo.Default{Rule: *def.Rule}
	}
	return oslo.Default{}
}

func (u upgrade) changes() []Change {
	overridden := func(def *oslo.Definition) bool { return def != nil && u.ours[def.File] }
	touched := u.leadingTo(func(old, next *oslo.Definition) bool { return overridden(old) || overridden(next) })
	var changes []Change
	for _, name := range slices.Sorted(maps.Keys(touched)) {
		// A renamed rule is compared with the one that guarded the same call before.
		oldName := name
		if u.old.Lookup(name) == nil {
			oldName = defaultOf(u.nextStock, name).Old.Name
		}
		if u.old.Lookup(oldName) == nil || u.next.Lookup(name) == nil {
			continue
		}
		change := u.describe(oldName, name)
		if u.addAffectedUsers(&change, oldName); len(change.Gains)+len(change.Loses) > 0 {
			changes = append(changes, change)
		}
	}
	return changes
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return strings.Join(quoted, ", ")
}
