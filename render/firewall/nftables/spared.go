package nftables

import (
	"fmt"

	"portcullis/unitstate/policy"
)

// sparedSet names the set of remote addresses and TCP ports that Juju needs, which are never closed.
func sparedSet(direction policy.Direction, family policy.Family) string {
	return fmt.Sprintf("spared_%s%d", direction, family)
}

func (t *table) addSparedSets(units policy.UnitSets) {
	for _, direction := range []policy.Direction{policy.In, policy.Out} {
		for _, family := range families() {
			t.sets = append(t.sets, boxSet(sparedSet(direction, family), family, units.SparedBoxes(direction, family)))
		}
	}
}
