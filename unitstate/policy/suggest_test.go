package policy_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"portcullis/unitstate/policy"
)

func TestSuggestAllowsWhatWasLoggedAndNothingElse(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		packets := slices.DeleteFunc(drawPackets(t), func(p policy.Packet) bool {
			return p.Direction == policy.Forward || p.Protocol.HasPorts() && p.Port == 0
		})
		logged := packets[:len(packets)/2]
		in := policy.Input{Policy: &policy.Policy{Rules: policy.Suggest(logged)}}
		for _, p := range packets {
			want := slices.ContainsFunc(logged, func(l policy.Packet) bool {
				return l.Direction == p.Direction && l.Remote == p.Remote && l.Protocol == p.Protocol && l.Port == p.Port
			})
			if got := in.Explain(p).Verdict; (got == policy.Allowed) != want {
				t.Fatalf("%+v is %s; logged: %v", p, got, want)
			}
		}
	})
}

func TestSuggestJoinsNeighbours(t *testing.T) {
	var logged []policy.Packet
	for _, from := range []string{"10.0.0.4", "10.0.0.5", "fd00::1"} {
		for _, service := range []string{"80/tcp", "81/tcp", "90/tcp"} {
			logged = append(logged, packet(policy.In, from, service))
		}
	}
	const want = "allow in from 10.0.0.4/31,fd00::1 protocol tcp port 80-81,90"
	if rules := policy.Suggest(logged); len(rules) != 1 || rules[0].Fields() != want {
		t.Errorf("got %v, want %s", rules, want)
	}
}

func TestSuggestGivesValidRulesForAScanOfEveryProtocol(t *testing.T) {
	for _, from := range []string{"10.0.0.4", "fd00::1"} {
		var logged []policy.Packet
		for number := range 256 {
			p := packet(policy.In, from, "80/tcp")
			p.Protocol = policy.ProtocolOf(uint8(number)).In(policy.FamilyOf(p.Remote))
			logged = append(logged, p)
		}
		rules := policy.Suggest(logged)
		for _, rule := range rules {
			if err := rule.Check(); err != nil {
				t.Errorf("%s: %v", rule.Fields(), err)
			}
		}
		if len(rules) != 254 {
			t.Errorf("from %s: %d rules, want one for all but two protocols", from, len(rules))
		}
	}
}

func TestCauseFindsADenyOfICMPOtherThanPings(t *testing.T) {
	in := policy.Input{Policy: &policy.Policy{Rules: []policy.Rule{
		{Name: "no-clock", Action: policy.Deny, Direction: policy.In, Protocol: policy.ICMP, ICMPTypes: []policy.ICMPType{"timestamp-request"}},
	}}}
	for service, want := range map[string]string{"icmp": "no-clock", "80/tcp": ""} {
		if got := in.Cause(packet(policy.In, "10.0.0.4", service), policy.Denied); got != want {
			t.Errorf("%s: got %q, want %q", service, got, want)
		}
	}
}

func TestCauseAndNamedMatchesAgreeWithExplain(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		in := drawInput(t)
		packets := drawPackets(t)
		for _, p := range packets {
			if e := in.Explain(p); !e.Verdict.Passes() && in.Cause(p, e.Verdict) != e.Rule {
				t.Fatalf("%+v: the cause is %q, and Explain says %+v", p, in.Cause(p, e.Verdict), e)
			}
		}
		for named, matches := range policy.Compile(in.Policy, in.Bindings).Named {
			if named.Name == "trusted" || named.Name == "ports" {
				continue
			}
			alone := policy.Input{Bindings: in.Bindings, Policy: &policy.Policy{Rules: slices.DeleteFunc(slices.Clone(in.Policy.Rules), func(r policy.Rule) bool {
				return named != policy.NamedRule{Name: r.Name, Direction: r.Direction, Action: r.Action}
			})}}
			var sets policy.Sets
			sets.Chain(named.Direction).Allow = matches
			for _, p := range packets {
				if counted := enforced(&sets, policy.UnitSets{}, p) == "allow"; counted != (naive(alone, p) != "unmanaged") {
					t.Fatalf("%+v is counted for %v: %v", p, named, counted)
				}
			}
		}
	})
}
