package policy

import (
	"cmp"
	"slices"
)

// NamedRule stands for all the rules that share a name, a direction and an action.
type NamedRule struct {
	Name      string
	Direction Direction
	Action    Action
}

func (r *Rule) named() NamedRule { return NamedRule{r.Name, r.Direction, r.Action} }

// MostCounted is how many named rules have their packets counted. A packet that gets
// a verdict is tested against each of them in turn, and each is a series for Prometheus.
const MostCounted = 256

// NamedRules returns the named rules whose packets are counted, and how many more
// there are. They are sorted by name, with the allows last. "trusted" and "ports" are among them.
func (p *Policy) NamedRules() (counted []NamedRule, uncounted int) {
	for rule := range p.allRules {
		if rule.Name != "" {
			counted = append(counted, rule.named())
		}
	}
	rank := func(n NamedRule) int {
		if n.Action == Allow {
			return 1
		}
		return 0
	}
	slices.SortFunc(counted, func(a, b NamedRule) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Direction, b.Direction), cmp.Compare(a.Action, b.Action))
	})
	counted = slices.Compact(counted)
	kept := min(len(counted), MostCounted)
	return counted[:kept], len(counted) - kept
}
