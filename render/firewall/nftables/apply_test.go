package nftables

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/kernel"
	"portcullis/unitstate/policy"
)

// holding returns a table as it would be read back from the kernel.
func holding(t table) *live {
	l := &live{
		exists: true, allRules: true, chains: map[string]kernel.Hook{}, sets: map[string]kernel.Set{},
		rules: map[string][]kernel.Rule{}, elements: map[string][]kernel.Element{},
	}
	for _, s := range t.sets {
		_, l.sets[s.name] = s.describe()
		l.elements[s.name] = nil
		for e := range s.elements(s.all) {
			l.elements[s.name] = append(l.elements[s.name], kernel.Element{Key: slices.Clone(e.Key), KeyEnd: slices.Clone(e.KeyEnd), Stop: e.Stop})
		}
	}
	for _, s := range t.expiring {
		_, l.sets[s.name] = s.describe()
	}
	for _, c := range t.chains {
		l.chains[c.name] = c.hook
		for _, rule := range c.rules {
			l.rules[c.name] = append(l.rules[c.name], kernel.Rule{Code: encode(rule.code), Comment: rule.comment})
		}
	}
	return l
}

// exposure opens TCP ports to some scattered networks of 10.NETWORK/16.
func exposure(network byte, sources int, ports ...uint16) (ranges []policy.UnitRange) {
	var prefixes []netip.Prefix
	for i := range sources {
		prefixes = append(prefixes, netip.PrefixFrom(netip.AddrFrom4([4]byte{10, network, byte(2 * i), 0}), 24))
	}
	for _, port := range ports {
		ranges = append(ranges, policy.UnitRange{Service: policy.Service{Protocol: policy.TCP, Ports: policy.PortRange{From: port, To: port}}, Sources: prefixes})
	}
	return ranges
}

func frameOf(exposures ...[]policy.UnitRange) table {
	exposed := slices.Concat(exposures...)
	return frame("owner", backend.Plan{Units: policy.CompileUnits(policy.Units{Exposed: exposed, Guarded: exposed})})
}

// In a user namespace, a reload by hand leaves the sets of a long policy empty.
func TestListsAreRefilledInAsManyTransactionsAsTheyNeed(t *testing.T) {
	list := addressSet(addressesSet+"id", policy.IPv4, addresses("10.0.0.1/32", "10.0.0.3/32"))
	e, err := holding(table{sets: []set{list.slice(0, 0)}}).update(table{sets: []set{list}}, true)
	if err != nil || e.stage.Size() == 0 || e.commit.Size() > 0 {
		t.Errorf("%d bytes can be sent in parts, and %d cannot: %v", e.stage.Size(), e.commit.Size(), err)
	}
}

func TestOnlyPortsThatMoveToASetInUseTakeAHandover(t *testing.T) {
	withDeny := frameOf(exposure(1, 4, 80))
	withDeny.addChain(in+denyRules, drop())
	udp := exposure(1, 1, 53)
	udp[0].Service.Protocol = policy.UDP
	for name, c := range map[string]struct {
		from, to table
		want     bool
	}{
		"opening":           {frameOf(exposure(1, 1, 80)), frameOf(exposure(1, 1, 80, 81)), false},
		"closing":           {frameOf(exposure(1, 1, 80, 81)), frameOf(exposure(1, 1, 80)), false},
		"UDP for TCP":       {frameOf(exposure(1, 1, 80)), frameOf(udp), false},
		"opening, grouped":  {frameOf(exposure(1, 5, 80)), frameOf(exposure(1, 5, 80, 81)), false},
		"closing, grouped":  {frameOf(exposure(1, 5, 80, 81)), frameOf(exposure(1, 5, 80)), false},
		"closing a group":   {frameOf(exposure(1, 5, 80), exposure(2, 1, 80), exposure(3, 5, 81)), frameOf(exposure(3, 5, 81)), false},
		"to other boxes":    {frameOf(exposure(1, 1, 80)), frameOf(exposure(2, 1, 80)), false},
		"to a new group":    {frameOf(exposure(1, 4, 80)), frameOf(exposure(1, 5, 80)), false},
		"from a last group": {frameOf(exposure(1, 5, 80)), frameOf(exposure(1, 4, 80)), true},
		"to a group in use": {frameOf(exposure(1, 4, 80), exposure(1, 5, 81)), frameOf(exposure(1, 5, 80, 81)), true},
		"with a new deny":   {frameOf(exposure(1, 5, 80)), withDeny, false},
	} {
		if e, err := holding(c.from).update(c.to, true); err != nil || e.handover.Size() > 0 != c.want {
			t.Errorf("%s: a handover of %d bytes: %v", name, e.handover.Size(), err)
		}
	}
}

// A packet can meet the rules from one side of a change with the elements from the other.
func TestAGroupNeverJoinsASetThatIsInUse(t *testing.T) {
	shared := frameOf(exposure(1, 5, 80), exposure(2, 5, 80))
	for _, apart := range []table{frameOf(exposure(1, 5, 80, 81), exposure(2, 5, 80)), frameOf(exposure(1, 5, 80), exposure(2, 5, 80, 81))} {
		for _, s := range shared.sets {
			if _, inUse := holding(apart).sets[s.name]; inUse && strings.Contains(s.name, "_to_") {
				t.Errorf("both groups take set %s, which only one had", s.name)
			}
		}
	}
}
