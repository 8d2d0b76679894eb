package trace

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/kernel"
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

// hint is what look like addresses and ports among one rule's constants. A wrong
// guess only costs a packet that tells nothing.
type hint struct {
	addresses []netip.Addr
	ports     []uint16
}

// hints returns an empty hint, and one for each rule that has any.
func (r *Ruleset) hints() []hint {
	hints := []hint{{}}
	for _, chain := range slices.SortedFunc(maps.Keys(r.rules), func(a, b name) int {
		return cmp.Or(cmp.Compare(a.table.String(), b.table.String()), cmp.Compare(a.name, b.name))
	}) {
		for _, rule := range r.rules[chain] {
			if h := r.hintOf(chain.table, rule); len(h.addresses)+len(h.ports) > 0 {
				hints = append(hints, h)
			}
		}
	}
	return hints
}

func (r *Ruleset) hintOf(table kernel.Table, rule kernel.Rule) hint {
	var h hint
	var load kernel.Attrs // the payload that is being tested
	for kind, attrs := range rule.Expressions {
		switch kind {
		case "payload":
			if attrs.Number(unix.NFTA_PAYLOAD_DREG) == unix.NFT_REG_1 {
				load = attrs
			}
		case "meta", "ct", "fib":
			load = nil
		case "cmp":
			h.add(load, attrs.Data(unix.NFTA_CMP_DATA))
		case "range":
			h.add(load, attrs.Data(unix.NFTA_RANGE_FROM_DATA))
		case "lookup":
			for _, element := range r.someElements(name{table, attrs.Text(unix.NFTA_LOOKUP_SET)}) {
				if !element.Stop {
					h.add(load, element.Key)
				}
			}
		case "match":
			switch i := info(attrs.Get(unix.NFTA_MATCH_INFO)); attrs.Text(unix.NFTA_MATCH_NAME) {
			case "tcp", "udp":
				h.ports = append(h.ports, i.u16(4))
			case "multiport":
				for from := range i.multiport {
					h.ports = append(h.ports, from)
				}
			}
		}
	}
	return h
}

// someElements returns a set's elements, unless there may be too many to read quickly.
func (r *Ruleset) someElements(set name) []kernel.Element {
	const most = 5000
	if s := r.sets[set]; s.Count > most || s.Count < 0 && s.Flags&unix.NFT_SET_ANONYMOUS == 0 {
		return nil
	}
	elements, _ := r.conn.Elements(set.table, set.name) // a set that cannot be read gives no hint
	return elements
}

// add notes a constant that a payload is tested against. It may be only the
// start of an address, or go on to a port.
func (h *hint) add(load kernel.Attrs, constant []byte) {
	offset, length := load.Number(unix.NFTA_PAYLOAD_OFFSET), int(load.Number(unix.NFTA_PAYLOAD_LEN))
	switch base := load.Number(unix.NFTA_PAYLOAD_BASE); {
	case base == unix.NFT_PAYLOAD_TRANSPORT_HEADER && offset == 2 && len(constant) >= 2:
		h.ports = append(h.ports, binary.BigEndian.Uint16(constant))
		return
	case base != unix.NFT_PAYLOAD_NETWORK_HEADER:
		return
	case offset == 12 || offset == 16:
		h.addAddress(netip.AddrFrom4([4]byte(info(constant).at(0, 4))))
	case offset == 8 && length > 1 || offset == 24:
		h.addAddress(netip.AddrFrom16([16]byte(info(constant).at(0, 16))))
	}
	if len(constant) >= length+2 {
		h.ports = append(h.ports, binary.BigEndian.Uint16(constant[length:]))
	}
}

// addAddress leaves out what no real peer has, which firewalls drop as a matter
// of course: loopback, multicast, and IPv4 addresses inside IPv6 ones.
func (h *hint) addAddress(addr netip.Addr) {
	const embedded, sixToFour = 0x0000, 0x2002
	start := binary.BigEndian.Uint16(addr.AsSlice())
	if addr.IsGlobalUnicast() && start != embedded && (addr.Is4() || start != sixToFour) {
		h.addresses = append(h.addresses, addr)
	}
}
