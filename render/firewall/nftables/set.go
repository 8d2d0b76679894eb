package nftables

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"portcullis/render/firewall/kernel"
	"portcullis/unitstate/policy"
)

// set is a named set of disjoint ranges: of addresses, of ports, or of boxes of both.
type set struct {
	name   string
	family policy.Family // of its addresses; 0 if it has none
	ports  bool

	size int
	// at returns a range, in ascending order. The half that the set lacks is zero.
	at func(int) policy.Box
}

func addressSet(name string, family policy.Family, ranges []netipx.IPRange) set {
	return set{name: name, family: family, size: len(ranges), at: func(i int) policy.Box { return policy.Box{Addresses: ranges[i]} }}
}

func portSet(name string, ranges []policy.PortRange) set {
	return set{name: name, ports: true, size: len(ranges), at: func(i int) policy.Box { return policy.Box{Ports: ranges[i]} }}
}

func boxSet(name string, family policy.Family, boxes []policy.Box) set {
	return set{name: name, family: family, ports: true, size: len(boxes), at: func(i int) policy.Box { return boxes[i] }}
}

// A set has one of these in its name if that also has a hash of its content.
const addressesSet, boxesSet, portsSet, sourcesSet = "addresses_", "boxes_", "ports_", "_from_"

// isHashed reports whether a set is named by its content, which therefore never changes.
func isHashed(name string) bool {
	return slices.ContainsFunc([]string{addressesSet, boxesSet, portsSet, sourcesSet}, func(part string) bool { return strings.Contains(name, part) })
}

func (s set) holdsBoxes() bool { return s.ports && s.family != 0 }

func (s set) all(yield func(policy.Box) bool) {
	for i := range s.size {
		if !yield(s.at(i)) {
			return
		}
	}
}

// describe returns the set's type in the nft language, and for the kernel.
func (s set) describe() (string, kernel.Set) {
	var key []dataType
	if s.family != 0 {
		key = append(key, addressType(s.family))
	}
	if s.ports {
		key = append(key, portType())
	}
	text, described := describeKey(s.name, key)
	if described.Flags = unix.NFT_SET_INTERVAL; s.holdsBoxes() {
		described.Flags |= kernel.SetConcatenated
	}
	return text, described
}

// appendText appends a range in the nft language.
func (s set) appendText(text []byte, box policy.Box) []byte {
	if r := box.Addresses; s.family != 0 {
		if r.From() == r.To() {
			text = r.From().AppendTo(text)
		} else if prefix, ok := r.Prefix(); ok {
			text = prefix.AppendTo(text)
		} else {
			text = r.AppendTo(text)
		}
	}
	if s.holdsBoxes() {
		text = append(text, " . "...)
	}
	if s.ports {
		text = strconv.AppendUint(text, uint64(box.Ports.From), 10)
		if box.Ports.To != box.Ports.From {
			text = strconv.AppendUint(append(text, '-'), uint64(box.Ports.To), 10)
		}
	}
	return text
}

// appendKey appends one corner of a box as the kernel keys it.
func (s set) appendKey(key []byte, addr netip.Addr, port uint16) []byte {
	if full := addr.As16(); s.family == policy.IPv4 {
		key = append(key, full[12:]...)
	} else if s.family == policy.IPv6 {
		key = append(key, full[:]...)
	}
	if s.ports {
		key = binary.BigEndian.AppendUint16(key, port)
	}
	if s.holdsBoxes() {
		key = append(key, 0, 0)
	}
	return key
}

// corner is the inverse of appendKey.
func (s set) corner(key []byte) (addr netip.Addr, port uint16) {
	if s.holdsBoxes() {
		key = key[:len(key)-2]
	}
	if s.ports {
		key, port = key[:len(key)-2], binary.BigEndian.Uint16(key[len(key)-2:])
	}
	addr, _ = netip.AddrFromSlice(key) // zero in a set of ports
	return addr, port
}

// elements encodes ranges. A box is one element. A plain range is one where it
// starts and, unless it runs to the last value there is, one just past its end.
func (s set) elements(boxes iter.Seq[policy.Box]) iter.Seq[kernel.Element] {
	return func(yield func(kernel.Element) bool) {
		var first, last []byte
		for box := range boxes {
			first = s.appendKey(first[:0], box.Addresses.From(), box.Ports.From)
			last = s.appendKey(last[:0], box.Addresses.To(), box.Ports.To)
			if s.holdsBoxes() {
				if !yield(kernel.Element{Key: first, KeyEnd: last}) {
					return
				}
			} else if !yield(kernel.Element{Key: first}) || step(last, +1) && !yield(kernel.Element{Key: last, Stop: true}) {
				return
			}
		}
	}
}

// step adds 1 or -1 to a big-endian number in place, and reports false if it wraps around.
func step(number []byte, by int) bool {
	for i, digit := range slices.Backward(number) {
		sum := int(digit) + by
		if number[i] = byte(sum); sum == int(number[i]) {
			return true
		}
	}
	return false
}

// decode is the inverse of elements, for those of a whole set in any order.
func (s set) decode(elements []kernel.Element) []policy.Box {
	if !s.holdsBoxes() {
		stopsFirst := func(e kernel.Element) int {
			if e.Stop {
				return 0
			}
			return 1
		}
		slices.SortFunc(elements, func(a, b kernel.Element) int {
			return cmp.Or(bytes.Compare(a.Key, b.Key), stopsFirst(a)-stopsFirst(b))
		})
	}
	boxes := make([]policy.Box, 0, s.size+1) // most often they differ by one at most
	var before []byte
	for i, element := range elements {
		last := element.KeyEnd
		switch {
		case element.Stop:
			continue
		case s.holdsBoxes() && last == nil:
			last = element.Key
		case s.holdsBoxes():
		case i+1 < len(elements):
			before = append(before[:0], elements[i+1].Key...)
			step(before, -1)
			last = before
		default:
			last = bytes.Repeat([]byte{0xff}, len(element.Key))
		}
		fromAddr, fromPort := s.corner(element.Key)
		toAddr, toPort := s.corner(last)
		boxes = append(boxes, policy.Box{Addresses: netipx.IPRangeFrom(fromAddr, toAddr), Ports: policy.PortRange{From: fromPort, To: toPort}})
	}
	return boxes
}

// difference returns the ranges that have lacks, and those that it holds in excess.
func (s set) difference(have []policy.Box) (missing, excess []policy.Box) {
	order := func(a, b policy.Box) int {
		if by := a.Ports.Compare(b.Ports); by != 0 {
			return by
		}
		return cmp.Or(a.Addresses.From().Compare(b.Addresses.From()), a.Addresses.To().Compare(b.Addresses.To()))
	}
	slices.SortFunc(have, order)
	for box := range s.all {
		for len(have) > 0 && have[0] != box && order(have[0], box) < 0 {
			excess, have = append(excess, have[0]), have[1:]
		}
		if len(have) > 0 && have[0] == box {
			have = have[1:]
		} else {
			missing = append(missing, box)
		}
	}
	return missing, append(excess, have...)
}
