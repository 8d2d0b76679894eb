package review

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/oslo"
	"portcullis/overrides/validate"
)

// Change is one rule that would be written, or would decide, differently.
type Change struct {
	Service string `json:"service" yaml:"service"`
	Rule    string `json:"rule" yaml:"rule"`
	// Old and New are the rule's text, and nil where there is no such rule.
	Old *string `json:"old" yaml:"old"`
	New *string `json:"new" yaml:"new"`
	// DeprecatedName is the old name under which an override sets the rule.
	DeprecatedName string `json:"deprecated-name,omitempty" yaml:"deprecated-name,omitempty"`
	// Helper says that the rule comes or goes, and is there only for others to
	// refer to. Nobody gains or loses by it alone.
	Helper bool `json:"helper,omitempty" yaml:"helper,omitempty"`
	// Through lists the changed rules that this one refers to.
	Through []string `json:"through" yaml:"through"`

	Gains []AffectedUser `json:"gains" yaml:"gains"`
	Loses []AffectedUser `json:"loses" yaml:"loses"`
	// Unknown is for those whose old or new verdict cannot be worked out here.
	Unknown []AffectedUser `json:"unknown" yaml:"unknown"`
}

// Rewritten reports whether the rule's own text changes.
func (c Change) Rewritten() bool {
	return c.Old == nil || c.New == nil || *c.Old != *c.New
}

// Diff lists the rules that differ between two sets of policy files, by service
// and name. It includes those whose text stays the same but that refer, at any
// remove, to one that changes. The users tried are like user, but for their roles
// and projects; with no Scope, each that a rule asks about is tried. The list is never nil.
func Diff(before, after enforcer.Policies, user enforcer.User) ([]Change, error) {
	changes := []Change{}
	if maps.EqualFunc(before.Files, after.Files, bytes.Equal) {
		return changes, nil
	}
	for _, service := range after.Services {
		c, err := compare(before, after, service, user)
		if err != nil {
			return nil, err
		}
		referred := map[string]bool{}
		for _, name := range c.changedNames() {
			for _, def := range []*oslo.Definition{c.old.Lookup(name), c.next.Lookup(name)} {
				for _, target := range c.references(def) {
					referred[target] = true
				}
			}
		}
		for _, name := range c.changedNames() {
			change := c.describe(name, name)
			if change.Helper = referred[name] && c.onlyHelps(name); !change.Helper {
				c.addAffectedUsers(&change, name)
			}
			changes = append(changes, change)
		}
	}
	return changes, nil
}

// comparison holds one service's rules before and after.
type comparison struct {
	old, next *enforcer.Rules
	user      enforcer.User
	// changed holds the names whose text changes, and those that lead to one.
	changed map[string]bool
}

func compare(before, after enforcer.Policies, service enforcer.Service, user enforcer.User) (*comparison, error) {
	old, oldErr := before.Rules(service, nil)
	next, nextErr := after.Rules(service, nil)
	// A service's own broken file is the same on both sides, and checking the overrides warns of it.
	if err := cmp.Or(oldErr, nextErr); err != nil && !after.Behavior.API {
		return nil, err
	}
	return newComparison(old, next, user), nil
}

func newComparison(old, next *enforcer.Rules, user enforcer.User) *comparison {
	c := &comparison{old: old, next: next, user: user}
	c.changed = c.leadingTo(func(old, next *oslo.Definition) bool { return old == nil || next == nil || old.Text != next.Text })
	return c
}

func (c *comparison) changedNames() []string { return slices.Sorted(maps.Keys(c.changed)) }

// leadingTo finds the names whose definitions before and after are picked, and
// those that refer to one at any remove.
func (c *comparison) leadingTo(picked func(old, next *oslo.Definition) bool) map[string]bool {
	var queue []string
	referrers := map[string][]string{}
	for _, name := range sortedSet(c.old.Names(), c.next.Names()) {
		old, next := c.old.Lookup(name), c.next.Lookup(name)
		if picked(old, next) {
			queue = append(queue, name)
			continue
		}
		for _, target := range slices.Concat(c.references(old), c.references(next)) {
			referrers[target] = append(referrers[target], name)
		}
	}
	found := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if name := queue[0]; !found[name] {
			found[name], queue = true, append(queue, referrers[name]...)
		}
	}
	return found
}

// references lists the rules that def, which may be nil, refers to or rests on.
// The default rule stands for a name that neither side defines.
func (c *comparison) references(def *oslo.Definition) []string {
	if def == nil {
		return nil
	}
	names := slices.Clone(def.References())
	if c.old.RestsOnAdminRule(def) || c.next.RestsOnAdminRule(def) {
		names = append(names, enforcer.AdminRule)
	}
	for i, name := range names {
		if fallback := cmp.Or(c.next.Resolve(name), c.old.Resolve(name)); fallback != nil && c.old.Lookup(name) == nil {
			names[i] = fallback.Name
		}
	}
	return names
}

// onlyHelps reports whether a name is defined on one side alone, by a file, and
// is none that Horizon or the service is known to ask for.
func (c *comparison) onlyHelps(name string) bool {
	return (c.old.Lookup(name) == nil || c.next.Lookup(name) == nil) && c.old.Default(name) == nil && c.next.Default(name) == nil &&
		!validate.IsProtected(name) && len(c.next.Successors(name)) == 0
}

// describe returns the change from the rule oldName to the rule name, with nobody affected yet.
func (c *comparison) describe(oldName, name string) Change {
	next := c.next.Lookup(name)
	change := Change{
		Service: c.next.Service.Name, Rule: name, Old: textOf(c.old.Lookup(oldName)), New: textOf(next),
		Through: []string{}, Gains: []AffectedUser{}, Loses: []AffectedUser{}, Unknown: []AffectedUser{},
	}
	if next != nil {
		change.DeprecatedName = next.Via
	}
	listed := map[string]bool{}
	for _, target := range c.references(next) {
		if c.changed[target] && !listed[target] {
			listed[target], change.Through = true, append(change.Through, target)
		}
	}
	return change
}

func textOf(def *oslo.Definition) *string {
	if def == nil {
		return nil
	}
	return &def.Text
}
