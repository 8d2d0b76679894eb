package policy_test

import (
	"net/netip"
	"path"
	"slices"

	"go4.org/netipx"

	"portcullis/unitstate/policy"
)

// outcome is a verdict, with a reject told from a drop.
type outcome string

const rejected outcome = "reject"

func explained(in policy.Input, packet policy.Packet) outcome {
	explanation := in.Explain(packet)
	if explanation.Rejected {
		return rejected
	}
	return outcome(explanation.Verdict)
}

// naive follows the manual's table of verdicts word for word, rule by rule.
func naive(in policy.Input, packet policy.Packet) outcome {
	within := func(prefixes []netip.Prefix, addr netip.Addr) bool {
		return slices.ContainsFunc(prefixes, func(p netip.Prefix) bool { return p.Contains(addr) })
	}
	among := func(h policy.Hosts, addr netip.Addr) bool {
		return within(h.Prefixes, addr) ||
			slices.ContainsFunc(h.Lists, func(l *policy.List) bool { return within(l.Prefixes, addr) }) ||
			slices.ContainsFunc(h.Spaces, func(s string) bool { return within(in.Bindings.Spaces[s], addr) }) ||
			slices.ContainsFunc(h.Names, func(n string) bool { return slices.Contains(in.Bindings.Names[n], addr) })
	}
	source, destination := packet.Remote, packet.Local
	if packet.Direction == policy.Out {
		source, destination = destination, source
	}
	tcpOrUDP := packet.Protocol == policy.TCP || packet.Protocol == policy.UDP
	anyRule := func(action policy.Action) bool {
		return slices.ContainsFunc(in.Policy.Rules, func(r policy.Rule) bool {
			return r.Action == action && r.Direction == packet.Direction &&
				(r.Source.IsZero() || among(r.Source, source)) &&
				(r.Destination.IsZero() || among(r.Destination, destination)) &&
				!within(r.Except, packet.Remote) &&
				onLink(r.Ingress, packet.Ingress) && onLink(r.Egress, packet.Egress) &&
				(r.ICMPTypes == nil || slices.Contains(r.ICMPTypes, policy.EchoRequest)) &&
				(r.Protocol == packet.Protocol || r.Protocol == policy.ICMPv6 && packet.Protocol == policy.ICMP && source.Is6() ||
					r.Protocol == "" && (r.Ports == nil || tcpOrUDP)) &&
				(r.Ports == nil || inPorts(r.Ports, packet.Port))
		})
	}
	inbound := packet.Direction == policy.In
	serves := func(s policy.Service) bool {
		return inbound && (s.Protocol == packet.Protocol || s.Protocol == "" && tcpOrUDP) && s.Ports.From <= packet.Port && packet.Port <= s.Ports.To
	}
	dhcp := map[[2]bool]uint16{{true, true}: 68, {true, false}: 546, {false, true}: 67, {false, false}: 547}[[2]bool{inbound, source.Is4()}]

	switch {
	case anyRule(policy.Deny):
		return "deny"
	case anyRule(policy.Reject):
		return rejected
	case anyRule(policy.Allow),
		packet.Direction != policy.Out && among(in.Policy.Trusted, source),
		slices.ContainsFunc(in.Policy.Ports, serves),
		slices.ContainsFunc(in.Units.Exposed, func(r policy.UnitRange) bool { return serves(r.Service) && within(r.Sources, source) }):
		return "allow"
	case inbound && packet.Protocol == policy.TCP && (packet.Port == 22 || slices.Contains(in.Units.SSHPorts, packet.Port)),
		packet.Protocol == policy.UDP && packet.Port == dhcp:
		return "unmanaged"
	case slices.ContainsFunc(in.Units.Guarded, func(r policy.UnitRange) bool { return serves(r.Service) }),
		inbound && in.Policy.DenyIn,
		packet.Direction == policy.Out && in.Policy.DenyOut:
		return "closed"
	}
	return "unmanaged"
}

// enforced does with the sets what their contract asks of a kernel.
func enforced(sets *policy.Sets, units policy.UnitSets, packet policy.Packet) outcome {
	family := policy.FamilyOf(packet.Remote)
	anyMatch := func(matches []policy.Match) bool {
		return slices.ContainsFunc(matches, func(m policy.Match) bool {
			return m.Family == family && (m.Protocol == "" || m.Protocol == packet.Protocol) &&
				onLink(m.Ingress, packet.Ingress) && onLink(m.Egress, packet.Egress) &&
				(m.ICMPType == "" || m.ICMPType == policy.EchoRequest) &&
				(m.Remote == nil || inRanges(m.Remote.Ranges, packet.Remote)) &&
				(m.Local == nil || inRanges(m.Local.Ranges, packet.Local)) &&
				(m.Ports == nil || inPorts(m.Ports, packet.Port)) &&
				(m.Boxes == nil || m.Boxes.Span().Contains(packet.Port) && inBoxes(m.Boxes.Boxes, packet))
		})
	}
	exposed := map[policy.Family]policy.Exposed{policy.IPv4: units.IPv4, policy.IPv6: units.IPv6}[family]
	inbound := func(protocol policy.Protocol) bool {
		return packet.Direction == policy.In && packet.Protocol == protocol
	}

	switch chain := sets.Chain(packet.Direction); {
	case anyMatch(chain.Deny):
		return "deny"
	case anyMatch(chain.Reject):
		return rejected
	case anyMatch(chain.Allow),
		slices.ContainsFunc(units.Groups, func(g policy.SourceGroup) bool {
			return inbound(g.Protocol) && g.Family == family && inRanges(g.Sources.Ranges, packet.Remote) && inPorts(g.Ports, packet.Port)
		}),
		inbound(policy.TCP) && inBoxes(exposed.TCP, packet),
		inbound(policy.UDP) && inBoxes(exposed.UDP, packet),
		inbound(policy.ICMP) && inRanges(exposed.Echo, packet.Remote):
		return "allow"
	case inbound(policy.TCP) && inPorts(units.SSH, packet.Port),
		packet.Protocol == policy.UDP && packet.Port == policy.DHCPPort(packet.Direction, family):
		return "unmanaged"
	case chain.Closed,
		inbound(policy.TCP) && inPorts(units.GuardedTCP, packet.Port),
		inbound(policy.UDP) && inPorts(units.GuardedUDP, packet.Port),
		inbound(policy.ICMP) && units.GuardedEcho:
		return "closed"
	}
	return "unmanaged"
}

func onLink(pattern, name string) bool {
	matches, _ := path.Match(pattern, name)
	return pattern == "" || matches
}

func inPorts(ranges []policy.PortRange, port uint16) bool {
	return slices.ContainsFunc(ranges, func(r policy.PortRange) bool { return r.From <= port && port <= r.To })
}

func inRanges(ranges []netipx.IPRange, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(r netipx.IPRange) bool { return r.Contains(addr) })
}

func inBoxes(boxes []policy.Box, packet policy.Packet) bool {
	return slices.ContainsFunc(boxes, func(b policy.Box) bool { return b.Addresses.Contains(packet.Remote) && b.Ports.Contains(packet.Port) })
}
