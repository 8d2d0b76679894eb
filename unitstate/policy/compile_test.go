package policy_test

import (
	"fmt"
	"net/netip"
	"testing"

	"portcullis/unitstate/policy"
)

// shapes returns policies of so many rules and addresses that are costly to cut into disjoint pieces.
func shapes(rules, addresses int) map[string]*policy.Policy {
	list := &policy.List{File: "list", Prefixes: scattered(0, addresses)}
	each := addresses / rules
	build := func(fill func(i int, rule *policy.Rule)) *policy.Policy {
		p := &policy.Policy{Rules: make([]policy.Rule, rules)}
		for i := range p.Rules {
			port := uint16(2*i + 1)
			p.Rules[i] = policy.Rule{
				Action: policy.Deny, Direction: policy.In, Protocol: policy.TCP,
				Source: policy.Hosts{Prefixes: list.Prefixes[i*each : (i+1)*each]},
				Ports:  []policy.PortRange{{From: port, To: port}},
			}
			fill(i, &p.Rules[i])
		}
		return p
	}
	return map[string]*policy.Policy{
		"a port each":    build(func(int, *policy.Rule) {}),
		"no ports":       build(func(_ int, r *policy.Rule) { r.Ports = nil }),
		"one list":       build(func(_ int, r *policy.Rule) { r.Source = policy.Hosts{Lists: []*policy.List{list}} }),
		"nested ranges":  build(func(i int, r *policy.Rule) { r.Ports[0].To = 65535 - uint16(i) }),
		"crossing boxes": build(func(i int, r *policy.Rule) { cross(i, r) }),
	}
}

// cross makes every other rule span all ports, and the rest span nearly all addresses.
func cross(i int, rule *policy.Rule) {
	if i%2 == 0 {
		rule.Ports[0] = policy.PortRange{From: 1, To: 65535}
	} else {
		rule.Source.Prefixes = []netip.Prefix{netip.MustParsePrefix("0.0.0.0/1")}
	}
}

func TestTheSetsAreNoLargerThanThePolicy(t *testing.T) {
	t.Parallel()
	const rules, addresses = 1000, 50_000
	mostMatches := map[string]int{"a port each": 13, "no ports": 1, "one list": 1, "nested ranges": rules, "crossing boxes": 2}
	for name, p := range shapes(rules, addresses) {
		sets := policy.Compile(p, policy.Bindings{})
		matches := allMatches(sets)
		elements := 0
		for _, match := range matches {
			if match.Boxes != nil {
				elements += len(match.Boxes.Boxes)
			} else {
				elements += len(match.Remote.Ranges) + len(match.Ports)
			}
		}
		for _, i := range []int{0, 4095, 4096, addresses - 1} {
			rule := p.Rules[i/(addresses/rules)]
			probe := policy.Packet{Direction: policy.In, Remote: scattered(i, 1)[0].Addr(), Protocol: policy.TCP, Port: 1}
			if rule.Ports != nil {
				probe.Port = rule.Ports[0].From
			}
			if got := enforced(sets, policy.UnitSets{}, probe); got != "deny" {
				t.Errorf("%s: %+v is %s", name, probe, got)
			}
		}
		if elements > addresses+rules || len(matches) > mostMatches[name] {
			t.Errorf("%s: %d elements in %d matches", name, elements, len(matches))
		}
	}
}

func TestAListKeepsItsSetWhenOtherRulesChange(t *testing.T) {
	t.Parallel()
	blocklist := policy.Rule{Action: policy.Deny, Direction: policy.In, Source: policy.Hosts{Lists: []*policy.List{{Prefixes: scattered(0, 1000)}}}}
	other := policy.Rule{Action: policy.Deny, Direction: policy.In, Source: hosts("192.0.2.1")}
	before := policy.Compile(&policy.Policy{Rules: []policy.Rule{blocklist}}, policy.Bindings{}).In.Deny
	after := policy.Compile(&policy.Policy{Rules: []policy.Rule{other, blocklist}}, policy.Bindings{}).In.Deny
	if len(before) != 1 || len(after) != 2 || after[0].Remote.ID != before[0].Remote.ID {
		t.Errorf("got %+v, then %+v", before, after)
	}
}

func TestSetsIDFollowsThePolicyAndItsBindings(t *testing.T) {
	t.Parallel()
	space := map[string][]netip.Prefix{"a": hosts("10.0.0.0/8").Prefixes}
	ids := map[string]bool{}
	for _, id := range []string{
		policy.SetsID("", policy.Bindings{}),
		policy.SetsID("digest", policy.Bindings{}),
		policy.SetsID("digest", policy.Bindings{Spaces: space}),
		policy.SetsID("digest", policy.Bindings{Spaces: map[string][]netip.Prefix{"a": nil}}),
		policy.SetsID("digest", policy.Bindings{Names: map[string][]netip.Addr{"a": nil}}),
		policy.SetsID("digest", policy.Bindings{Names: map[string][]netip.Addr{"a": {netip.MustParseAddr("10.0.0.1")}}}),
	} {
		if ids[id] {
			t.Errorf("two inputs have the ID %s", id)
		}
		ids[id] = true
	}
	if !ids[policy.SetsID("digest", policy.Bindings{Spaces: space})] {
		t.Error("one input has two IDs")
	}
}

func BenchmarkCompile(b *testing.B) {
	for _, rules := range []int{1000, 10_000} {
		for name, p := range shapes(rules, 100*rules) {
			b.Run(fmt.Sprintf("%s/%d rules", name, rules), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					policy.Compile(p, policy.Bindings{})
				}
			})
		}
	}
}
