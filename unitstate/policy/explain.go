package policy

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"slices"
)

// Input is everything that decides a verdict.
type Input struct {
	Policy   *Policy // nil means an empty one
	Bindings Bindings
	Units    Units
	// Model, if one is followed, names sources. Its rules are already in Policy.
	Model *Model
}

// Packet is a packet from the side that began its connection. Replies always pass.
type Packet struct {
	Direction Direction
	// Remote is the destination of an outbound packet and the source of any
	// other. Local is its other address, or zero if that is not known.
	Remote, Local netip.Addr
	// Protocol is never AnyProtocol. ICMP stands for an echo request.
	Protocol Protocol
	Port     uint16 // the destination port; 0 for a protocol with none
	// Ingress and Egress are the packet's interfaces, or empty if they are not known.
	Ingress, Egress string
}

// Verdict is what the firewall does with a packet.
type Verdict string

const (
	// Denied packets are dropped or rejected by a rule, even on a connection already made.
	Denied Verdict = "deny"
	// Allowed packets are let through.
	Allowed Verdict = "allow"
	// Closed packets cannot begin a connection, since nothing allows them.
	Closed Verdict = "closed"
	// Unmanaged packets are left to the host's own firewall.
	Unmanaged Verdict = "unmanaged"
)

// Passes reports whether our firewall lets a new connection through.
func (v Verdict) Passes() bool { return v == Allowed || v == Unmanaged }

// Explanation is a verdict and its cause.
type Explanation struct {
	Verdict Verdict
	// Rule is the label of the most specific rule that gives the verdict, or a
	// unit, or one of "trusted", "ports", "default", "default-out" and
	// "loopback". It is empty for Unmanaged.
	Rule   string
	Origin Origin // where that rule was written, if it was
	// Reason gives the cause in words.
	Reason string
	// Relation names the relation that lets the packet in, if one does.
	Relation string
	// Rejected is set if a Denied packet is answered with an error rather than dropped.
	Rejected bool
	// Undecided labels the rules, sorted, that would change the verdict if they
	// matched the parts of the packet that are not known. They were left out.
	Undecided []string
}

// Loopback explains a packet that never leaves the host.
func Loopback() Explanation {
	return Explanation{Verdict: Allowed, Rule: loopbackName, Reason: "loopback traffic always passes"}
}

// Explain returns the verdict on a packet. It does not compile the policy, and
// takes time in proportion to the number of rules rather than the size of list files.
func (in Input) Explain(packet Packet) Explanation {
	return in.Model.describe(packet, in.decide(packet))
}

func (in Input) decide(packet Packet) Explanation {
	packet.Remote, packet.Local = packet.Remote.Unmap().WithZone(""), packet.Local.Unmap().WithZone("")
	packet.Protocol = packet.Protocol.In(FamilyOf(packet.Remote))
	if packet.Remote.IsLoopback() && packet.Direction != Forward {
		return Loopback()
	}
	if in.Policy == nil {
		in.Policy = &Policy{}
	}

	var denies, allows, undecided []candidate
	for rule := range in.Policy.allRules {
		found, matches := in.Bindings.match(rule, packet)
		switch {
		case !matches:
		case found.undecided:
			undecided = append(undecided, found)
		case rule.Action == Allow:
			allows = append(allows, found)
		default:
			denies = append(denies, found)
		}
	}
	if len(denies) > 0 {
		explanation := slices.MinFunc(denies, candidate.compare).explain(Denied)
		explanation.Rejected = !slices.ContainsFunc(denies, func(c candidate) bool { return c.rule.Action == Deny })
		return explanation
	}

	var explanation Explanation
	if allows = append(allows, in.exposures(packet)...); len(allows) > 0 {
		explanation = slices.MinFunc(allows, candidate.compare).explain(Allowed)
	} else {
		explanation = in.unmatched(packet)
	}
	for _, c := range undecided {
		if c.rule.Action != Allow || explanation.Verdict != Allowed {
			explanation.Undecided = append(explanation.Undecided, c.rule.Label())
		}
	}
	slices.Sort(explanation.Undecided)
	return explanation
}

// exposures returns the units' exposed ranges that let the packet in.
func (in Input) exposures(packet Packet) []candidate {
	var found []candidate
	for _, exposed := range in.Units.Exposed {
		if len(exposed.Sources) > 0 && exposed.covers(packet) {
			rule := exposed.Service.rule(exposed.Unit)
			rule.Source.Prefixes = exposed.Sources
			if c, matches := in.Bindings.match(&rule, packet); matches {
				c.reason = fmt.Sprintf("unit %s has %s open and exposed to this source", exposed.Unit, exposed.Service)
				if c.relation = exposed.Relation; c.relation != "" {
					c.reason = fmt.Sprintf("unit %s has %s open, and this source is a remote unit in relation %q", exposed.Unit, exposed.Service, exposed.Relation)
				}
				found = append(found, c)
			}
		}
	}
	return found
}

func (r UnitRange) covers(packet Packet) bool {
	return packet.Direction == In && r.Service.Protocol == packet.Protocol &&
		(packet.Protocol == ICMP || r.Service.Ports.Contains(packet.Port))
}

// unmatched explains a packet that nothing denies or allows.
func (in Input) unmatched(packet Packet) Explanation {
	for _, zone := range in.Policy.ZonePolicies {
		if verdict := zone.verdict(packet); verdict != Unmanaged {
			return Explanation{Verdict: verdict, Rule: zone.Name, Origin: zone.Origin, Reason: "firewalld policy with " + zone.String()}
		}
	}
	closed := in.closure(packet)
	switch {
	case closed.Verdict != Closed:
		return Explanation{Verdict: Unmanaged, Reason: "nothing matches, so the host's own firewall decides"}
	case packet.Direction == In && packet.Protocol == TCP &&
		(packet.Port == sshPort || slices.Contains(in.Units.SSHPorts, packet.Port)):
		return Explanation{Verdict: Unmanaged, Reason: "only a deny rule shuts an SSH port, so the host's own firewall decides"}
	case packet.Protocol == IGMP && packet.Remote.Is4():
		return Explanation{Verdict: Unmanaged, Reason: "only a deny rule shuts IGMP, so the host's own firewall decides"}
	case packet.Protocol == UDP && packet.Port == DHCPPort(packet.Direction, FamilyOf(packet.Remote)):
		return Explanation{Verdict: Unmanaged, Reason: "only a deny rule shuts DHCP, so the host's own firewall decides"}
	}
	for _, spared := range in.Units.Spared {
		if spared.covers(packet) {
			return Explanation{Verdict: Unmanaged, Reason: "only a deny rule shuts " + spared.What + ", so the host's own firewall decides"}
		}
	}
	return closed
}

// verdict returns what firewalld does with a forwarded packet on account of the policy.
func (z ZonePolicy) verdict(packet Packet) Verdict {
	inZone := func(zone, link string) bool { return zone == "ANY" || zone == link }
	opens := func(s Service) bool { return s.Protocol == packet.Protocol && s.Ports.Contains(packet.Port) }
	switch {
	case packet.Direction != Forward || !inZone(z.Ingress, packet.Ingress) || !inZone(z.Egress, packet.Egress):
		return Unmanaged
	case z.Target == "ACCEPT" || slices.ContainsFunc(z.Ports, opens):
		return Allowed
	case z.Target == "CONTINUE":
		return Unmanaged
	default:
		return Closed
	}
}

// closure returns what would close the packet's port, or the zero value. Of the
// units that guard it, the one that has it open now comes first.
func (in Input) closure(packet Packet) Explanation {
	covers := func(r UnitRange) bool { return r.covers(packet) }
	open, guard := slices.IndexFunc(in.Units.Exposed, covers), slices.IndexFunc(in.Units.Guarded, covers)
	switch {
	case guard >= 0 && open >= 0:
		r := in.Units.Exposed[open]
		return Explanation{Verdict: Closed, Rule: r.Unit,
			Reason: fmt.Sprintf("unit %s has %s open, but not exposed to this source", r.Unit, r.Service)}
	case guard >= 0:
		r := in.Units.Guarded[guard]
		return Explanation{Verdict: Closed, Rule: r.Unit,
			Reason: fmt.Sprintf("unit %s had this port open, and it stays shut until it is released", r.Unit)}
	case packet.Direction == In && in.Policy.DenyIn:
		return Explanation{Verdict: Closed, Rule: defaultName, Reason: `nothing allows it, and the policy has "default: deny"`}
	case packet.Direction == Out && in.Policy.DenyOut:
		return Explanation{Verdict: Closed, Rule: defaultOutName, Reason: `nothing allows it, and the policy has "default-out: deny"`}
	}
	return Explanation{}
}

func (r PortRange) width() int { return int(r.To) - int(r.From) }

// candidate is a rule that matches a packet, and how closely.
type candidate struct {
	rule                  *Rule
	remoteBits, localBits int // the longest matching prefix; -1 for any address
	portWidth             int
	undecided             bool   // it depends on a part of the packet that is not known
	reason                string // empty for the rule's own description
	relation              string // as in Explanation
}

// compare puts the more specific candidate first: by remote address, then port,
// protocol and local address. The rest only makes the choice repeatable.
func (c candidate) compare(other candidate) int {
	isSet := func(text string) int { return min(len(text), 1) }
	if order := cmp.Or(
		cmp.Compare(other.remoteBits, c.remoteBits),
		cmp.Compare(c.portWidth, other.portWidth),
		cmp.Compare(isSet(string(other.rule.Protocol)), isSet(string(c.rule.Protocol))),
		cmp.Compare(other.localBits, c.localBits),
		cmp.Compare(isSet(other.rule.Name), isSet(c.rule.Name)),
		cmp.Compare(c.rule.Action, other.rule.Action),
		cmp.Compare(c.rule.Name, other.rule.Name),
	); order != 0 {
		return order
	}
	return cmp.Compare(c.rule.String(), other.rule.String())
}

func (c candidate) explain(verdict Verdict) Explanation {
	reason := c.reason
	switch {
	case reason != "":
	case c.rule.Name == "":
		reason = "matches the rule: " + c.rule.String()
	default:
		reason = "matches " + Printable(c.rule.Name) + ": " + c.rule.String()
	}
	return Explanation{Verdict: verdict, Rule: c.rule.Label(), Origin: c.rule.Origin, Reason: reason, Relation: c.relation}
}

// match reports whether the rule matches the packet, or may.
func (b Bindings) match(rule *Rule, packet Packet) (candidate, bool) {
	c := candidate{rule: rule, portWidth: math.MaxInt}
	family := FamilyOf(packet.Remote)
	if rule.Direction != packet.Direction || !slices.ContainsFunc(rule.kinds(family), func(k kind) bool { return k.holds(packet.Protocol) }) {
		return c, false
	}
	for _, ports := range rule.Ports {
		if ports.Contains(packet.Port) {
			c.portWidth = min(c.portWidth, ports.width())
		}
	}
	if len(rule.Ports) > 0 && c.portWidth == math.MaxInt {
		return c, false
	}
	for _, link := range [][2]string{{rule.Ingress, packet.Ingress}, {rule.Egress, packet.Egress}} {
		switch wanted, got := link[0], link[1]; {
		case MatchInterface(wanted, got):
		case got == "":
			c.undecided = true
		default:
			return c, false
		}
	}

	remote, local := rule.Sides()
	var found bool
	if c.remoteBits, found = b.longest(remote, packet.Remote); !found || longest(rule.Except, packet.Remote) >= 0 {
		return c, false
	}
	if packet.Local.IsValid() {
		c.localBits, found = b.longest(local, packet.Local)
		return c, found
	}
	c.localBits = -1
	c.undecided = c.undecided || !local.IsZero() && !slices.Contains(local.Prefixes, family.Everything())
	return c, local.mayHold(family)
}

// longest returns the length of the longest prefix in hosts that holds addr, which is -1 for any host.
func (b Bindings) longest(hosts Hosts, addr netip.Addr) (bits int, found bool) {
	bits = longest(b.unlisted(hosts), addr)
	for _, list := range hosts.Lists {
		bits = max(bits, list.longest(netip.PrefixFrom(addr, addr.BitLen())))
	}
	return bits, bits >= 0 || hosts.IsZero()
}

// longest returns the length of the longest of prefixes that holds addr, or -1.
func longest(prefixes []netip.Prefix, addr netip.Addr) int {
	bits := -1
	for _, prefix := range prefixes {
		if prefix.Contains(addr) {
			bits = max(bits, prefix.Bits())
		}
	}
	return bits
}
