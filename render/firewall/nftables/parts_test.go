package nftables

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"testing"

	"go4.org/netipx"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/kernel"
	"portcullis/unitstate/policy"
)

func TestPartsHoldAllOfATableAndStaySmall(t *testing.T) {
	spaced := func(first string, count int) (ranges []netipx.IPRange) {
		for addr := netip.MustParseAddr(first); len(ranges) < count; addr = addr.Next().Next() {
			ranges = append(ranges, netipx.IPRangeFrom(addr, addr))
		}
		return ranges
	}
	var boxes []policy.Box
	for _, r := range spaced("fd00::", 3000) {
		boxes = append(boxes, policy.Box{Addresses: r, Ports: policy.PortRange{From: 80, To: 81}})
	}
	whole := table{sets: []set{addressSet("long", policy.IPv4, spaced("10.0.0.0", 9000)), boxSet("boxes", policy.IPv6, boxes)}}
	var rules []term
	for i := range 700 {
		name := fmt.Sprint("short", i)
		whole.sets = append(whole.sets, addressSet(name, policy.IPv6, spaced("fd00::", i%4)))
		rules = append(rules, join(source(policy.IPv6).in(name), drop()))
	}
	whole.addChain(policyChain, note("id"))
	whole.addChain("many", rules...)

	contents := func(tables ...table) map[string][]string {
		found := map[string][]string{}
		for _, part := range tables {
			for _, s := range part.sets {
				found[s.name] = append(found[s.name], nil...)
				for box := range s.all {
					found[s.name] = append(found[s.name], fmt.Sprint(box))
				}
			}
			for _, c := range part.chains {
				for _, rule := range c.rules {
					found[c.name] = append(found[c.name], rule.text)
				}
			}
		}
		return found
	}
	parts := policyParts(whole)
	if !maps.EqualFunc(contents(parts...), contents(whole), slices.Equal) {
		t.Error("the parts do not add up to the table")
	}
	if early := contents(parts[:len(parts)-1]...)[policyChain]; early != nil {
		t.Errorf("the policy is named before its last part: %q", early)
	}
	for i, part := range parts {
		if size := sizeOf(part); size > partSize || i == 0 && size > firstPolicyRoom {
			t.Errorf("part %d takes %d bytes", i, size)
		}
	}
}

func TestFirstPartsLeaveRoomForTheAdminsRuleset(t *testing.T) {
	var units policy.Units
	for i := range 400 {
		exposed := policy.UnitRange{Service: policy.Service{Protocol: policy.TCP, Ports: policy.PortRange{From: uint16(1000 + 2*i), To: uint16(1000 + 2*i)}}}
		for j := range 4 + i%2*4 { // every other range has a group of its own
			exposed.Sources = append(exposed.Sources, netip.MustParsePrefix(fmt.Sprintf("fd00:%x::%d/128", i, 2*j)))
		}
		units.Exposed = append(units.Exposed, exposed)
	}
	first := frameParts(frame("owner", backend.Plan{Mark: 1, Units: policy.CompileUnits(units)}).with(policyChains()))[0]
	const socketBuffer, forTheAdmin = 212992, 40 << 10
	if size := sizeOf(first); size+firstPolicyRoom+forTheAdmin > socketBuffer {
		t.Errorf("the frame's first part takes %d bytes", size)
	}
	if !slices.ContainsFunc(first.sets, func(s set) bool { return s.name == sshSet && s.size > 0 }) {
		t.Error("the SSH ports are not in the first part")
	}
}

// sizeOf returns the bytes of netlink messages that make a table's sets and chains.
func sizeOf(part table) int {
	batch := kernel.Batch{Table: tableID()}
	for _, s := range part.sets {
		addSet(&batch, s)
	}
	for _, c := range part.chains {
		batch.AddChain(c.name, c.hook)
		addRules(&batch, c)
	}
	return batch.Size()
}
