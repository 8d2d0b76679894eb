package policy_test

import (
	"net/netip"
	"reflect"
	"slices"
	"testing"

	"go4.org/netipx"
	"pgregory.net/rapid"

	"portcullis/unitstate/policy"
)

func TestSetsAndExplainAgreeWithANaiveEvaluator(t *testing.T) {
	t.Parallel()
	seen := map[outcome]int{}
	rapid.Check(t, func(t *rapid.T) {
		in := drawInput(t)
		sets, units := policy.Compile(in.Policy, in.Bindings), policy.CompileUnits(in.Units)
		for _, packet := range drawPackets(t) {
			want := naive(in, packet)
			seen[want]++
			if fromSets, fromExplain := enforced(sets, units, packet), explained(in, packet); fromSets != want || fromExplain != want {
				t.Fatalf("%+v: the sets give %s and Explain %s, want %s", packet, fromSets, fromExplain, want)
			}
		}
	})
	if len(seen) != 5 {
		t.Errorf("the generators did not reach every verdict: %v", seen)
	}
}

func TestEveryOrderOfRulesGivesTheSameSetsAndExplanations(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		in := drawInput(t)
		shuffled, other := *in.Policy, in
		shuffled.Rules = rapid.Permutation(in.Policy.Rules).Draw(t, "order")
		other.Policy = &shuffled
		if !reflect.DeepEqual(policy.Compile(in.Policy, in.Bindings), policy.Compile(&shuffled, in.Bindings)) {
			t.Fatal("the sets differ")
		}
		if difference := policy.Diff(in.Policy, &shuffled); len(difference.Added)+len(difference.Removed)+len(difference.Lists) > 0 {
			t.Fatalf("the order counts as a difference:\n%s", difference)
		}
		for _, packet := range drawPackets(t) {
			if a, b := in.Explain(packet), other.Explain(packet); !reflect.DeepEqual(a, b) {
				t.Fatalf("%+v: explained as %+v, then as %+v", packet, a, b)
			}
		}
	})
}

func TestNoLaterAllowBeatsADeny(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		in := drawInput(t)
		wider := *in.Policy
		wider.Rules = slices.Clone(wider.Rules)
		for _, direction := range []policy.Direction{policy.In, policy.Out, policy.Forward} {
			wider.Rules = append(wider.Rules, policy.Rule{Action: policy.Allow, Direction: direction})
		}
		sets, units := policy.Compile(&wider, in.Bindings), policy.CompileUnits(in.Units)
		for _, packet := range drawPackets(t) {
			want := naive(in, packet)
			if want != "deny" && want != rejected {
				want = "allow"
			}
			if got := enforced(sets, units, packet); got != want {
				t.Fatalf("%+v: got %s, want %s", packet, got, want)
			}
		}
	})
}

// The kernel refuses, or silently mishandles, a set whose elements overlap.
func TestEverySetIsDisjointAndNamedByItsContent(t *testing.T) {
	t.Parallel()
	addressSets, boxSets := map[string][]netipx.IPRange{}, map[string][]policy.Box{}
	rapid.Check(t, func(t *rapid.T) {
		in := drawInput(t)
		for _, match := range allMatches(policy.Compile(in.Policy, in.Bindings)) {
			hasPorts := slices.Contains([]policy.Protocol{policy.TCP, policy.UDP, policy.SCTP}, match.Protocol)
			if !hasPorts && (match.Ports != nil || match.Boxes != nil) || match.Boxes != nil && (match.Remote != nil || match.Ports != nil) {
				t.Fatalf("the match cannot be spelt: %+v", match)
			}
			checkPorts(t, match.Ports)
			for _, set := range []*policy.AddressSet{match.Remote, match.Local} {
				if set != nil {
					checkRanges(t, match.Family, set.Ranges)
					checkID(t, addressSets, set.ID, set.Ranges)
				}
			}
			if match.Boxes != nil {
				checkBoxes(t, match.Boxes.Boxes)
				checkID(t, boxSets, match.Boxes.ID, match.Boxes.Boxes)
			}
		}
		units := policy.CompileUnits(in.Units)
		for family, exposed := range map[policy.Family]policy.Exposed{policy.IPv4: units.IPv4, policy.IPv6: units.IPv6} {
			checkBoxes(t, exposed.TCP)
			checkBoxes(t, exposed.UDP)
			checkRanges(t, family, exposed.Echo)
		}
		for _, group := range units.Groups {
			checkRanges(t, group.Family, group.Sources.Ranges)
			checkID(t, addressSets, group.Sources.ID, group.Sources.Ranges)
			checkPorts(t, group.Ports)
		}
		checkPorts(t, units.GuardedTCP)
		checkPorts(t, units.GuardedUDP)
		checkPorts(t, units.SSH)
	})
	if len(addressSets) == 0 || len(boxSets) == 0 {
		t.Errorf("the generators made %d sets of addresses and %d of boxes", len(addressSets), len(boxSets))
	}
}

func allMatches(sets *policy.Sets) []policy.Match {
	var all []policy.Match
	for _, chain := range []policy.Chain{sets.In, sets.Out, sets.Forward} {
		all = slices.Concat(all, chain.Deny, chain.Reject, chain.Allow)
	}
	return all
}

func checkID[T comparable](t *rapid.T, seen map[string][]T, id string, content []T) {
	if earlier, known := seen[id]; len(content) == 0 || known && !slices.Equal(earlier, content) {
		t.Fatalf("set %s holds %v, and earlier held %v", id, content, earlier)
	}
	seen[id] = content
}

func checkPorts(t *rapid.T, ports []policy.PortRange) {
	for i, r := range ports {
		if r.From > r.To || i > 0 && ports[i-1].To >= r.From {
			t.Fatalf("ports overlap or are out of order: %v", ports)
		}
	}
}

func checkRanges(t *rapid.T, family policy.Family, ranges []netipx.IPRange) {
	for i, r := range ranges {
		if !r.IsValid() || policy.FamilyOf(r.From()) != family || i > 0 && !ranges[i-1].To().Less(r.From().Prev()) {
			t.Fatalf("ranges touch, are out of order or are not all of IPv%d: %v", family, ranges)
		}
	}
}

func checkBoxes(t *rapid.T, boxes []policy.Box) {
	for i := 1; i < len(boxes); i++ {
		a, b := boxes[i-1], boxes[i]
		if a.Ports.To >= b.Ports.From && (a.Ports != b.Ports || !a.Addresses.To().Less(b.Addresses.From())) {
			t.Fatalf("boxes overlap or are out of order: %v and %v", a, b)
		}
	}
}

func TestOpeningAPortOnlyAddsElements(t *testing.T) {
	t.Parallel()
	open := func(ports ...uint16) policy.UnitSets {
		var units policy.Units
		for _, port := range ports {
			units.Exposed = append(units.Exposed, policy.UnitRange{
				Service: policy.Service{Protocol: policy.TCP, Ports: policy.PortRange{From: port, To: port}},
				Sources: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")},
			})
		}
		units.Guarded = units.Exposed
		return policy.CompileUnits(units)
	}
	before, after := open(80), open(80, 81)
	if len(after.IPv4.TCP) != 2 || after.IPv4.TCP[0] != before.IPv4.TCP[0] || after.GuardedTCP[0] != before.GuardedTCP[0] {
		t.Errorf("opening port 81 changed the elements of port 80: %+v", after)
	}
}

func TestManySourcesAreHeldOnceForAllTheirPorts(t *testing.T) {
	t.Parallel()
	var units policy.Units
	for port := range uint16(100) {
		units.Exposed = append(units.Exposed, policy.UnitRange{
			Service: policy.Service{Protocol: policy.TCP, Ports: policy.PortRange{From: port + 1, To: port + 1}},
			Sources: scattered(0, 200+int(port%2)),
		})
	}
	sets := policy.CompileUnits(units)
	if len(sets.IPv4.TCP) > 0 || len(sets.Groups) != 2 || len(sets.Groups[0].Ports) != 50 {
		t.Errorf("two sets of sources became %d boxes and %d groups", len(sets.IPv4.TCP), len(sets.Groups))
	}
}

func TestManyPortsAreNotBoxed(t *testing.T) {
	t.Parallel()
	var units policy.Units
	for port := range uint16(1000) {
		units.Exposed = append(units.Exposed, policy.UnitRange{
			Service: policy.Service{Protocol: policy.TCP, Ports: policy.PortRange{From: port + 1, To: port + 1}},
			Sources: []netip.Prefix{policy.IPv4.Everything()},
		})
	}
	sets := policy.CompileUnits(units)
	if len(sets.IPv4.TCP)+len(sets.IPv6.TCP) > 0 || len(sets.Groups) != 1 || sets.Groups[0].Family != policy.IPv4 || len(sets.Groups[0].Ports) != 1000 {
		t.Errorf("they became %d boxes and %d groups", len(sets.IPv4.TCP)+len(sets.IPv6.TCP), len(sets.Groups))
	}
}

func TestAPolicySurvivesBeingStored(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		p := drawInput(t).Policy
		if p.Rules = slices.DeleteFunc(p.Rules, func(r policy.Rule) bool { return r.Check() != nil }); len(p.Rules) == 0 {
			p.Rules = nil
		}
		got, err := policy.Decode(policy.Encode(p))
		if err != nil || !reflect.DeepEqual(got, p) {
			t.Fatalf("got %+v, %v; want %+v", got, err, p)
		}
	})
}
