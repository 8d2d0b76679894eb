package review

import (
	"bytes"
	"maps"
	"slices"

	"portcullis/overrides/horizon"
	"portcullis/overrides/oslo"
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

// Options say whom a diff tries, and against what.
type Options struct {
	// Domain is the ID of the users' domain.
	Domain string
	// Implied gives each role those that a stock Keystone implies.
	Implied bool
	// ForService is for a service's own policy, not Horizon's: the verdict of a rule
	// that is not defined is then unknown, where Horizon would allow.
	ForService bool
}

// Diff lists the rules of services that differ between two policy folders, by
// service and name. It includes those whose text stays the same but that refer,
// at any remove, to one that changes. The list is never nil.
func Diff(before, after horizon.Policies, services []horizon.Service, opts Options) ([]Change, error) {
	changes := []Change{}
	if maps.EqualFunc(before.Files, after.Files, bytes.Equal) {
		return changes, nil
	}
	for _, service := range services {
		old, err := before.Rules(service, nil)
		if err != nil {
			return nil, err
		}
		next, err := after.Rules(service, nil)
		if err != nil {
			return nil, err
		}
		changes = append(changes, newComparison(old.Set, next.Set, opts).changes(service.Name)...)
	}
	return changes, nil
}

func (c *comparison) changes(service string) []Change {
	names := slices.Concat(c.old.Names(), c.next.Names())
	slices.Sort(names)
	names = slices.Compact(names)
	affected := c.affected(names)
	var changes []Change
	for _, name := range names {
		if !affected[name] {
			continue
		}
		old, next := c.old.Lookup(name), c.next.Lookup(name)
		change := Change{Service: service, Rule: name, Old: textOf(old), New: textOf(next), Through: []string{}}
		if next != nil {
			change.DeprecatedName = next.Via
			for _, target := range c.targets(next) {
				if affected[target] && !slices.Contains(change.Through, target) {
					change.Through = append(change.Through, target)
				}
			}
		}
		change.Gains, change.Loses, change.Unknown = c.affectedUsers(name)
		changes = append(changes, change)
	}
	return changes
}

// affected finds the names whose text changes, and those that lead to one.
func (c *comparison) affected(names []string) map[string]bool {
	var queue []string
	users := map[string][]string{}
	for _, name := range names {
		old, next := c.old.Lookup(name), c.next.Lookup(name)
		if old == nil || next == nil || old.Text != next.Text {
			queue = append(queue, name)
			continue
		}
		for _, target := range c.targets(next) {
			users[target] = append(users[target], name)
		}
	}
	affected := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if name := queue[0]; !affected[name] {
			affected[name], queue = true, append(queue, users[name]...)
		}
	}
	return affected
}

// targets lists the rules that def refers to, with "default" for a name that
// neither side defines.
func (c *comparison) targets(def *oslo.Definition) []string {
	names := slices.Clone(def.References())
	for i, name := range names {
		if c.old.Lookup(name) == nil && c.next.Lookup(name) == nil {
			names[i] = "default"
		}
	}
	return names
}

func textOf(def *oslo.Definition) *string {
	if def == nil {
		return nil
	}
	return &def.Text
}
