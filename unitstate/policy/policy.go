// Package policy decides what the host firewall does with a packet. It is pure:
// it reads no file, clock or network.
//
// A [Policy] is the operator's rules, every one kept as it was written. An
// [Input] adds what else bears on a verdict. [Input.Explain] answers for one
// packet, while [Compile] and [CompileUnits] give the same answers as sets that
// a kernel can enforce. No result depends on the order of the rules.
package policy

import (
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
)

// Policy is the operator's firewall policy. The zero value has no opinion on any packet.
type Policy struct {
	// DenyIn and DenyOut close whatever nothing allows ("default: deny").
	DenyIn, DenyOut bool
	// Trusted sources may reach the host, and be forwarded by it, unless a rule
	// denies them. Here the zero value means nobody.
	Trusted Hosts
	// Ports are open to every source, unless a rule denies it.
	Ports []Service
	Rules []Rule
	// ZonePolicies are handed to firewalld. No other backend can enforce them.
	ZonePolicies []ZonePolicy
}

// Action is what a rule does with a packet that it matches.
type Action string

// Deny drops silently and Reject answers with an error. Deny beats Reject, and both beat Allow.
const (
	Allow  Action = "allow"
	Deny   Action = "deny"
	Reject Action = "reject"
)

// Direction is the way that a packet travels.
type Direction string

// Packets go to the host, from it, or through it.
const (
	In      Direction = "in"
	Out     Direction = "out"
	Forward Direction = "forward"
)

// Rule is an action and the packets that it applies to. A zero match means any.
type Rule struct {
	Name      string // optional; any text, so quote it wherever it is written
	Origin    Origin
	Action    Action
	Direction Direction

	Source, Destination Hosts
	// Except is taken out of the remote side: see [Rule.Sides].
	Except []netip.Prefix
	// Ingress and Egress name interfaces, where a final "*" stands for any ending. On
	// firewalld, those of a Forward rule name zones. An In rule has no Egress, and an Out rule no Ingress.
	Ingress, Egress string
	// With Ports, AnyProtocol means TCP and UDP.
	Protocol  Protocol
	Ports     []PortRange // destination ports
	ICMPTypes []ICMPType  // only with a Protocol of ICMP, ICMPv4 or ICMPv6
}

// Sides returns the rule's remote and local addresses. The remote side is the
// destination of an outbound rule and the source of any other.
func (r *Rule) Sides() (remote, local Hosts) {
	if r.Direction == Out {
		return r.Destination, r.Source
	}
	return r.Source, r.Destination
}

// Covers reports whether the rule's remote side holds all of a prefix, and its
// exceptions do not. DNS names count for nothing here.
func (r *Rule) Covers(prefix netip.Prefix) bool {
	remote, local := r.Sides()
	return (remote.IsZero() || remote.holds(prefix)) && local.mayHold(FamilyOf(prefix.Addr())) && !Hosts{Prefixes: r.Except}.holds(prefix)
}

// kind is a protocol and, for ICMP, one of its types or "" for all of them.
type kind struct {
	protocol Protocol
	icmpType ICMPType
}

// kinds returns the kinds of packet that the rule matches in a family.
func (r *Rule) kinds(family Family) []kind {
	protocol := r.Protocol.In(family)
	switch {
	case protocol == AnyProtocol && len(r.Ports) > 0:
		return []kind{{protocol: TCP}, {protocol: UDP}}
	case protocol == ICMPv4 || protocol == ICMPv6: // it is the other family's
		return nil
	case len(r.ICMPTypes) == 0:
		return []kind{{protocol: protocol}}
	}
	var kinds []kind
	for _, icmpType := range r.ICMPTypes {
		if icmpType = icmpType.In(family); icmpType != "" {
			kinds = append(kinds, kind{ICMP, icmpType})
		}
	}
	return kinds
}

// holds reports whether a packet of this protocol is of the kind. An ICMP packet is an echo request.
func (k kind) holds(protocol Protocol) bool {
	return k.protocol == AnyProtocol || k.protocol == protocol && (k.icmpType == "" || k.icmpType == EchoRequest)
}

// MatchInterface reports whether an interface is among those that a rule's Ingress or Egress stands for.
func MatchInterface(pattern, name string) bool {
	start, wild := strings.CutSuffix(pattern, "*")
	return pattern == "" || pattern == name || wild && strings.HasPrefix(name, start)
}

// Label returns the rule's name or, if it has none, its description.
func (r *Rule) Label() string {
	if r.Name != "" {
		return r.Name
	}
	return r.String()
}

// String describes the rule on one line, without its name. Long lists are cut short.
func (r *Rule) String() string { return r.describe(shownItems) }

// Fields is String with nothing cut short.
func (r *Rule) Fields() string { return r.describe(math.MaxInt) }

func (r *Rule) describe(limit int) string {
	var text strings.Builder
	add := func(word, value string) {
		if value != "" {
			text.WriteString(" " + word + " " + value)
		}
	}
	text.WriteString(string(r.Action) + " " + string(r.Direction))
	add("ingress", r.Ingress)
	add("egress", r.Egress)
	add("from", r.Source.describe(limit))
	if r.Direction != Out {
		add("except", Hosts{Prefixes: r.Except}.describe(limit))
	}
	add("to", r.Destination.describe(limit))
	if r.Direction == Out {
		add("except", Hosts{Prefixes: r.Except}.describe(limit))
	}
	add("protocol", string(r.Protocol))
	ports := slices.Compact(slices.SortedFunc(slices.Values(r.Ports), PortRange.Compare))
	add("port", sample(texts(head(ports, limit)), len(ports)))
	add("type", sample(texts(head(r.ICMPTypes, limit)), len(r.ICMPTypes)))
	return text.String()
}

// Origin is where something was written.
type Origin struct {
	File string
	Line int
}

// String returns FILE:LINE, or "" for the zero value.
func (o Origin) String() string {
	if o.Line == 0 {
		return o.File
	}
	return fmt.Sprintf("%s:%d", o.File, o.Line)
}

// ZonePolicy is a firewalld policy from a Cargoship inventory's legacy policy map.
type ZonePolicy struct {
	Name            string
	Origin          Origin
	Target          string // ACCEPT, CONTINUE, DROP or REJECT
	Ingress, Egress string // zones
	Ports           []Service
}

// String describes the policy on one line, without its name.
func (z ZonePolicy) String() string {
	text := fmt.Sprintf("ingress %s egress %s target %s", z.Ingress, z.Egress, z.Target)
	if len(z.Ports) > 0 {
		text += " port " + strings.Join(texts(z.Ports), ",")
	}
	return text
}

// Names returns the DNS names that the policy uses, sorted.
func (p *Policy) Names() []string {
	return p.collect(func(h Hosts) []string { return h.Names })
}

// Spaces returns the spaces that the policy uses, sorted.
func (p *Policy) Spaces() []string {
	return p.collect(func(h Hosts) []string { return h.Spaces })
}

// Lists returns the policy's lists, once each, in the order of their first use.
func (p *Policy) Lists() []*List {
	var lists []*List
	seen := map[*List]bool{}
	for hosts := range p.allHosts {
		for _, list := range hosts.Lists {
			if !seen[list] {
				seen[list], lists = true, append(lists, list)
			}
		}
	}
	return lists
}

func (p *Policy) collect(from func(Hosts) []string) []string {
	var all []string
	for hosts := range p.allHosts {
		all = append(all, from(hosts)...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// allHosts yields every set of hosts in the policy.
func (p *Policy) allHosts(yield func(Hosts) bool) {
	if !yield(p.Trusted) {
		return
	}
	for i := range p.Rules {
		if !yield(p.Rules[i].Source) || !yield(p.Rules[i].Destination) {
			return
		}
	}
}

// The names that explanations give to what is not a rule of the operator's.
const (
	trustedName    = "trusted"
	portsName      = "ports"
	defaultName    = "default"
	defaultOutName = "default-out"
	loopbackName   = "loopback"
)

// allRules yields the policy's rules, and its trusted sources and ports as the
// allow rules that they amount to.
func (p *Policy) allRules(yield func(*Rule) bool) {
	var implied []Rule
	if !p.Trusted.IsZero() {
		implied = append(implied,
			Rule{Name: trustedName, Action: Allow, Direction: In, Source: p.Trusted},
			Rule{Name: trustedName, Action: Allow, Direction: Forward, Source: p.Trusted})
	}
	for _, service := range p.Ports {
		implied = append(implied, service.rule(portsName))
	}
	for _, rules := range [][]Rule{p.Rules, implied} {
		for i := range rules {
			if !yield(&rules[i]) {
				return
			}
		}
	}
}
