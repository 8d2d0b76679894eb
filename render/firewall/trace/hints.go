package trace

import (
	"cmp"
	"encoding/binary"
	"maps"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"portcullis/render/firewall/kernel"
)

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
