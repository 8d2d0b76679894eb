package firewall

import (
	"testing"

	"portcullis/unitstate"
)

func TestMarkIsPickedOnlyOnce(t *testing.T) {
	const usedByOthers = 0x1020
	for name, tc := range map[string]struct {
		stored              unitstate.Firewall
		asked, store, inUse uint32
	}{
		"a first enable":          {store: 0x2000, inUse: 0x2000},
		"from another backend":    {stored: unitstate.Firewall{Backend: "nftables"}, store: 0x2000, inUse: 0x2000},
		"asked for":               {stored: unitstate.Firewall{Mark: 0x40}, asked: 0x20, store: 0x20, inUse: 0x20},
		"stored, while off":       {stored: unitstate.Firewall{Mark: 0x20}, inUse: 0x20},
		"on, with no stored mark": {stored: unitstate.Firewall{Backend: "ufw"}, inUse: 0x1000},
	} {
		if store, inUse := chooseMark(&unitstate.State{Firewall: tc.stored}, tc.asked, usedByOthers); store != tc.store || inUse != tc.inUse {
			t.Errorf("%s: stores %#x and uses %#x", name, store, inUse)
		}
	}
}
