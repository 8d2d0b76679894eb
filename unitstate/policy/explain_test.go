package policy_test

import (
	"net/netip"
	"slices"
	"testing"

	"portcullis/unitstate/policy"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func hosts(texts ...string) policy.Hosts {
	var h policy.Hosts
	for _, text := range texts {
		h.Prefixes = append(h.Prefixes, must(policy.ParsePrefix(text)))
	}
	return h
}

func ports(text string) []policy.PortRange {
	return []policy.PortRange{must(policy.ParsePortRange(text))}
}

func packet(direction policy.Direction, remote, service string) policy.Packet {
	s := must(policy.ParseService(service))
	return policy.Packet{Direction: direction, Remote: netip.MustParseAddr(remote), Protocol: s.Protocol, Port: s.Ports.From}
}

func unitRange(unit, service string, sources ...string) policy.UnitRange {
	return policy.UnitRange{Unit: unit, Service: must(policy.ParseService(service)), Sources: hosts(sources...).Prefixes}
}

func TestExplainNamesTheCause(t *testing.T) {
	t.Parallel()
	const in, out = policy.In, policy.Out
	input := policy.Input{
		Policy: &policy.Policy{
			DenyIn: true, DenyOut: true,
			Trusted: hosts("10.1.0.0/16", "172.16.0.0/24"),
			Ports:   []policy.Service{must(policy.ParseService("6443/tcp"))},
			Rules: []policy.Rule{
				{Name: "wide", Action: policy.Deny, Direction: in, Source: hosts("10.0.0.0/8"), Except: hosts("10.9.1.1").Prefixes},
				{Name: "narrow", Action: policy.Deny, Direction: in, Source: hosts("10.1.1.1")},
				{Name: "web", Action: policy.Deny, Direction: in, Source: hosts("10.0.0.0/8"), Ports: ports("80-90")},
				{Name: "http", Action: policy.Deny, Direction: in, Source: hosts("10.0.0.0/8"), Ports: ports("80")},
				{Name: "listed", Action: policy.Deny, Direction: in, Source: policy.Hosts{Lists: []*policy.List{{Prefixes: hosts("10.2.0.0/16").Prefixes}}}},
				{Action: policy.Reject, Direction: in, Source: hosts("192.0.2.0/24"), Protocol: policy.UDP},
				{Name: "mirror", Action: policy.Allow, Direction: out, Destination: policy.Hosts{Names: []string{"mirror.test"}}},
			},
		},
		Bindings: policy.Bindings{Names: map[string][]netip.Addr{"mirror.test": {netip.MustParseAddr("192.0.2.7")}}},
		Units: policy.Units{
			Exposed:  []policy.UnitRange{unitRange("now/0", "443/tcp", "192.0.2.0/24")},
			Guarded:  []policy.UnitRange{unitRange("earlier/0", "1-3000/tcp"), unitRange("now/0", "443/tcp")},
			SSHPorts: []uint16{2222},
		},
	}
	for _, c := range []struct {
		packet  policy.Packet
		verdict policy.Verdict
		rule    string
	}{
		{packet(in, "10.0.0.1", "22/tcp"), policy.Denied, "wide"},
		{packet(in, "::ffff:10.0.0.1", "22/tcp"), policy.Denied, "wide"},
		{packet(in, "10.1.0.1", "icmp"), policy.Denied, "wide"},
		{packet(in, "10.1.1.1", "80/tcp"), policy.Denied, "narrow"},
		{packet(in, "10.0.0.1", "81/udp"), policy.Denied, "web"},
		{packet(in, "10.0.0.1", "80/tcp"), policy.Denied, "http"},
		{packet(in, "10.2.3.4", "80/tcp"), policy.Denied, "listed"},
		{packet(in, "192.0.2.1", "53/udp"), policy.Denied, "reject in from 192.0.2.0/24 protocol udp"},
		{packet(in, "172.16.0.1", "1/sctp"), policy.Allowed, "trusted"},
		{packet(in, "10.9.1.1", "6443/tcp"), policy.Allowed, "ports"},
		{packet(in, "192.0.2.1", "443/tcp"), policy.Allowed, "now/0"},
		{packet(in, "::1", "443/tcp"), policy.Allowed, "loopback"},
		{packet(in, "fd00::1", "443/tcp"), policy.Closed, "now/0"},
		{packet(in, "fd00::1", "444/tcp"), policy.Closed, "earlier/0"},
		{packet(in, "fd00::1", "4444/tcp"), policy.Closed, "default"},
		{packet(in, "fd00::1", "22/tcp"), policy.Unmanaged, ""},
		{packet(in, "fd00::1", "2222/tcp"), policy.Unmanaged, ""},
		{packet(in, "fe80::1", "546/udp"), policy.Unmanaged, ""},
		{packet(out, "192.0.2.7", "443/tcp"), policy.Allowed, "mirror"},
		{packet(out, "172.16.0.1", "22/tcp"), policy.Closed, "default-out"},
		{packet(policy.Forward, "172.16.0.1", "22/tcp"), policy.Allowed, "trusted"},
		{packet(policy.Forward, "192.0.2.1", "443/tcp"), policy.Unmanaged, ""},
	} {
		if got := input.Explain(c.packet); got.Verdict != c.verdict || got.Rule != c.rule || got.Reason == "" {
			t.Errorf("%+v: got %+v, want %s by %q", c.packet, got, c.verdict, c.rule)
		}
	}
}

func TestRemovingAWideDenyLeavesTheNarrowOne(t *testing.T) {
	t.Parallel()
	stored := must(policy.Decode(policy.Encode(&policy.Policy{Rules: []policy.Rule{
		{Action: policy.Deny, Direction: policy.In, Source: hosts("10.0.0.0/8")},
		{Action: policy.Deny, Direction: policy.In, Source: hosts("10.1.1.1")},
		{Action: policy.Allow, Direction: policy.In},
	}})))
	stored.Rules = stored.Rules[1:]
	sets := policy.Compile(stored, policy.Bindings{})
	for source, want := range map[string]outcome{"10.1.1.1": "deny", "10.1.1.2": "allow"} {
		if got := enforced(sets, policy.UnitSets{}, packet(policy.In, source, "80/tcp")); got != want {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
}

func TestExplainListsRulesThatItCannotDecide(t *testing.T) {
	t.Parallel()
	input := policy.Input{Policy: &policy.Policy{Rules: []policy.Rule{
		{Name: "one address", Action: policy.Deny, Direction: policy.In, Destination: hosts("10.0.0.5")},
		{Name: "other family", Action: policy.Deny, Direction: policy.In, Destination: hosts("fd00::5")},
		{Name: "no change", Action: policy.Allow, Direction: policy.In, Destination: hosts("10.0.0.6")},
		{Name: "every address", Action: policy.Allow, Direction: policy.In, Destination: hosts("0.0.0.0/0")},
	}}}
	got := input.Explain(packet(policy.In, "192.0.2.1", "80/tcp"))
	if got.Rule != "every address" || !slices.Equal(got.Undecided, []string{"one address"}) {
		t.Errorf("got %+v", got)
	}
}

func TestExplainFollowsAFirewalldPolicysTarget(t *testing.T) {
	t.Parallel()
	for target, want := range map[string]policy.Verdict{"ACCEPT": policy.Allowed, "CONTINUE": policy.Unmanaged, "DROP": policy.Closed} {
		input := policy.Input{Policy: &policy.Policy{ZonePolicies: []policy.ZonePolicy{
			{Name: "p", Target: target, Ingress: "public", Egress: "ANY", Ports: []policy.Service{must(policy.ParseService("80/tcp"))}},
		}}}
		verdict := func(ingress, service string) policy.Verdict {
			p := packet(policy.Forward, "192.0.2.1", service)
			p.Ingress, p.Egress = ingress, "trusted"
			return input.Explain(p).Verdict
		}
		got := []policy.Verdict{verdict("public", "80/tcp"), verdict("public", "81/tcp"), verdict("dmz", "80/tcp")}
		if !slices.Equal(got, []policy.Verdict{policy.Allowed, want, policy.Unmanaged}) {
			t.Errorf("%s: got %v", target, got)
		}
	}
}
