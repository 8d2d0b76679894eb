package nftables

import (
	"cmp"
	"slices"
	"strings"

	"portcullis/render/firewall/kernel"
	"portcullis/unitstate/policy"
)

// setChange is how a set's elements differ from the wanted ones.
type setChange struct {
	set
	missing, excess []policy.Box
}

func (c setChange) addTo(batch *kernel.Batch) {
	batch.DeleteElements(c.name, c.elements(slices.Values(c.excess)))
	batch.AddElements(c.name, c.elements(slices.Values(c.missing)))
}

// effect is what a setChange does to what is exposed. Changes are made in this order.
type effect int

const (
	widens effect = iota
	widensAndNarrows
	neither
	narrows
)

func (c setChange) effect() effect {
	switch {
	case !strings.HasPrefix(c.name, exposedSetPrefix) && !isOfGroups(c.name):
		return neither
	case len(c.excess) == 0:
		return widens
	case len(c.missing) == 0:
		return narrows
	}
	return widensAndNarrows
}

// changeSets adds the changes to the sets' elements, once all else is known.
//
// A port that stays open may move between groups and boxes. The kernel changes a transaction's
// rules and each of its sets a moment apart, so that could shut the port. It therefore arrives
// before commit. A structural change stays whole, as a port may need a deny that comes with it.
func (e *edit) changeSets() {
	slices.SortStableFunc(e.changed, func(a, b setChange) int { return cmp.Compare(a.effect(), b.effect()) })
	has := func(effects ...effect) bool {
		return slices.ContainsFunc(e.changed, func(c setChange) bool { return slices.Contains(effects, c.effect()) })
	}
	if newGroups := e.stage.Size() > 0; newGroups && !e.structural && has(widensAndNarrows, narrows) {
		for _, c := range e.regrouped {
			addRules(&e.stage, c) // after the old ones, until commit rewrites the chain
		}
	}
	changesGroups := slices.ContainsFunc(e.changed, func(c setChange) bool { return isOfGroups(c.name) })
	widenFirst := !e.structural && (e.dropsGroups || changesGroups && has(narrows))
	for _, c := range e.changed {
		if widenFirst && c.effect() < neither {
			c.addTo(&e.handover)
		} else {
			c.addTo(&e.commit)
		}
	}
}
