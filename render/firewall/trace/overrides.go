package trace

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"go4.org/netipx"

	"portcullis/render/firewall/backend"
	"portcullis/unitstate/policy"
)

// Override is an allow of ours that somebody else's rule defeats, for some packets at least.
type Override struct {
	// Rule is our rule's label, or the unit, as "firewall explain" gives it.
	Rule string `json:"rule" yaml:"rule"`
	// Packet is an example, such as "80/tcp from 10.1.1.1".
	Packet string `json:"packet" yaml:"packet"`
	By     Place  `json:"by" yaml:"by"`
}

// maxPackets bounds the work on a large policy beside a large ruleset.
const maxPackets = 20_000

// Overrides tries each allow with a packet of its own, and with the addresses and
// ports that others' rules mention. Forward allows are tried only if forward is set.
func (r *Ruleset) Overrides(in policy.Input, mark uint32, forward bool) []Override {
	hints, tried, reported := r.hints(), map[policy.Packet]bool{}, map[string]bool{}
	var overrides []Override
	allows := allowsOf(in, forward)
	for _, h := range hints {
		for _, a := range allows {
			for _, p := range a.samples(h) {
				if tried[p] || len(tried) >= maxPackets {
					continue
				}
				tried[p] = true
				place := r.Stop(p, mark)
				if place == nil {
					continue
				}
				if _, local := r.toward(p.Remote); !p.Local.IsValid() {
					p.Local = local
				}
				ours := in.Explain(p)
				if key := fmt.Sprint(ours.Rule, *place, a.protocol, a.ports); ours.Verdict == policy.Allowed && !reported[key] {
					reported[key] = true
					overrides = append(overrides, Override{ours.Rule, Describe(p), *place})
				}
			}
		}
	}
	slices.SortStableFunc(overrides, func(a, b Override) int { return cmp.Compare(a.Rule, b.Rule) })
	return overrides
}

// Describe returns a packet in a few words, such as "80/tcp from 10.1.1.1".
func Describe(p policy.Packet) string {
	service := policy.Service{Protocol: p.Protocol, Ports: policy.PortRange{From: p.Port, To: p.Port}}
	switch p.Direction {
	case policy.Out:
		return fmt.Sprintf("%s to %s", service, p.Remote)
	case policy.Forward:
		return fmt.Sprintf("%s from %s to %s", service, p.Remote, p.Local)
	default:
		return fmt.Sprintf("%s from %s", service, p.Remote)
	}
}

// allow is some packets that we allow, unless a deny covers them.
type allow struct {
	template policy.Packet
	protocol policy.Protocol
	remote   []netipx.IPRange // sorted
	ports    policy.PortRange
}

func allowsOf(in policy.Input, forward bool) []allow {
	var allows []allow
	units := policy.CompileUnits(in.Units)
	inbound := policy.Packet{Direction: policy.In}
	for _, exposed := range []policy.Exposed{units.IPv4, units.IPv6} {
		allows = appendBoxes(allows, inbound, policy.TCP, exposed.TCP)
		allows = appendBoxes(allows, inbound, policy.UDP, exposed.UDP)
		if len(exposed.Echo) > 0 {
			allows = append(allows, allow{template: inbound, protocol: policy.ICMP, remote: exposed.Echo})
		}
	}
	for _, group := range units.Groups {
		allows = appendMatch(allows, policy.In, policy.Match{Family: group.Family, Protocol: group.Protocol, Remote: group.Sources, Ports: group.Ports})
	}
	sets := policy.Compile(backend.Allows(in.Policy), in.Bindings)
	for _, direction := range []policy.Direction{policy.In, policy.Out, policy.Forward} {
		for _, m := range sets.Chain(direction).Allow {
			// Trust names no interface, and most hosts rightly forward nothing.
			if direction != policy.Forward || forward && m.Ingress != "" && m.Egress != "" {
				allows = appendMatch(allows, direction, m)
			}
		}
	}
	return allows
}

func appendBoxes(allows []allow, template policy.Packet, protocol policy.Protocol, boxes []policy.Box) []allow {
	for _, box := range boxes {
		allows = append(allows, allow{template, protocol, []netipx.IPRange{box.Addresses}, box.Ports})
	}
	return allows
}

func appendMatch(allows []allow, direction policy.Direction, m policy.Match) []allow {
	if m.ICMPType != "" && m.ICMPType != policy.EchoRequest {
		return allows // the only ICMP that is traced is a ping
	}
	template := policy.Packet{Direction: direction, Ingress: m.Ingress, Egress: m.Egress}
	if m.Local != nil {
		template.Local = typical(m.Local.Ranges)
	} else if direction == policy.Forward {
		template.Local = Stranger(m.Family).Next()
	}
	if m.Boxes != nil {
		return appendBoxes(allows, template, m.Protocol, m.Boxes.Boxes)
	}
	remote := []netipx.IPRange{netipx.RangeOfPrefix(m.Family.Everything())}
	if m.Remote != nil {
		remote = m.Remote.Ranges
	}
	protocols, ports := []policy.Protocol{m.Protocol}, m.Ports
	if m.Protocol == policy.AnyProtocol {
		protocols = []policy.Protocol{policy.TCP, policy.UDP}
	}
	if len(ports) == 0 {
		ports = []policy.PortRange{{From: 1, To: 0xffff}}
	}
	for _, protocol := range protocols {
		for _, r := range ports {
			allows = append(allows, allow{template, protocol, remote, r})
		}
	}
	return allows
}

func holds(ranges []netipx.IPRange, addr netip.Addr) bool {
	i, _ := slices.BinarySearchFunc(ranges, addr, func(r netipx.IPRange, addr netip.Addr) int { return r.To().Compare(addr) })
	return i < len(ranges) && ranges[i].Contains(addr)
}

// typical returns an address among some that a host could have.
func typical(ranges []netipx.IPRange) netip.Addr {
	first := ranges[0].From()
	for _, addr := range []netip.Addr{Stranger(policy.FamilyOf(first)), first.Next().Next(), first.Next()} {
		if holds(ranges, addr) {
			return addr
		}
	}
	return first
}

// samples returns packets of the allow's that a rule with this hint might match.
func (a allow) samples(h hint) []policy.Packet {
	addresses := few(h.addresses, func(addr netip.Addr) bool { return holds(a.remote, addr) })
	ports := few(h.ports, a.ports.Contains)
	if len(addresses)+len(ports) == 0 && len(h.addresses)+len(h.ports) > 0 {
		return nil // the empty hint gives the same packet
	}
	if len(addresses) == 0 {
		addresses = append(addresses, typical(a.remote))
	}
	if !a.protocol.HasPorts() {
		ports = []uint16{0}
	} else if len(ports) == 0 {
		ports = append(ports, a.ports.From)
	}
	var packets []policy.Packet
	for _, addr := range addresses {
		for _, port := range ports {
			p := a.template
			p.Remote, p.Protocol, p.Port = addr, a.protocol, port
			packets = append(packets, p)
		}
	}
	return packets
}

// few returns the first items that are wanted.
func few[T any](items []T, wanted func(T) bool) []T {
	const most = 3
	var found []T
	for _, item := range items {
		if len(found) < most && wanted(item) {
			found = append(found, item)
		}
	}
	return found
}
