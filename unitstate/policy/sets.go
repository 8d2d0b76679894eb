package policy

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash"
	"maps"
	"net/netip"
	"slices"

	"go4.org/netipx"
)

// Sets is the policy's half of what a firewall enforces; [UnitSets] is the other.
// The first of these steps that applies to a packet decides:
//
//  1. Loopback, IPv6 neighbour discovery and replies pass.
//  2. The chain's Deny matches drop, then its Reject matches reject.
//  3. Its Allow matches allow, and so do the units' exposed ranges, inbound.
//  4. These are left to the host's own firewall: all but new connections, ICMP
//     other than echo requests, IGMP, UDP to [DHCPPort], inbound TCP to the SSH ports,
//     and what is [Spared].
//  5. The units' guarded ranges are closed, inbound; so is all else if the chain is Closed.
//  6. The rest is left to the host's own firewall.
//
// Values share memory and must not be changed.
type Sets struct {
	In, Out, Forward Chain
	// Named holds the matches of each of [Policy.NamedRules] alone, to count its packets by.
	Named map[NamedRule][]Match
}

// AddressSets returns every set of addresses that the matches have, some more than once.
func (s *Sets) AddressSets() []*AddressSet {
	var all []*AddressSet
	add := func(matches []Match) {
		for _, m := range matches {
			all = append(all, m.Remote, m.Local)
		}
	}
	for _, chain := range []Chain{s.In, s.Out, s.Forward} {
		add(slices.Concat(chain.Deny, chain.Reject, chain.Allow))
	}
	for _, matches := range s.Named {
		add(matches)
	}
	return slices.DeleteFunc(all, func(set *AddressSet) bool { return set == nil })
}

// Chain holds the matches for one direction. Their order within a field is
// repeatable and has no bearing on a verdict.
type Chain struct {
	Deny, Reject, Allow []Match
	Closed              bool // never for Forward
}

// Match is one kernel rule: it matches a packet that meets every field.
// A zero field, other than Family, matches any packet.
type Match struct {
	Family          Family
	Ingress, Egress string // as in Rule
	// Protocol is one with ports, and not AnyProtocol, wherever there are Ports or Boxes.
	Protocol Protocol
	ICMPType ICMPType // only with ICMP
	// Remote holds the destination of an outbound packet and the source of any
	// other. Local holds the packet's other address.
	Remote, Local *AddressSet
	Ports         []PortRange // destination ports, sorted and disjoint
	// Boxes holds pairs of remote address and destination port. With it, Remote and Ports are zero.
	Boxes *BoxSet
}

// AddressSet is a set of addresses of one family, never empty.
type AddressSet struct {
	// ID is a hash of the content, in hexadecimal: matches with equal IDs can share a kernel set.
	ID     string
	Ranges []netipx.IPRange // sorted; no two overlap or touch
}

// BoxSet is a set of disjoint boxes of one family, never empty.
type BoxSet struct {
	ID    string // as in AddressSet
	Boxes []Box  // sorted by port, then address
}

// Span returns a range that holds every port of the set. Testing it first spares most packets the lookup.
func (s *BoxSet) Span() PortRange {
	return PortRange{s.Boxes[0].Ports.From, s.Boxes[len(s.Boxes)-1].Ports.To}
}

// Box is every pair of an address and a port from two ranges.
type Box struct {
	Addresses netipx.IPRange
	Ports     PortRange
}

// DHCPPort returns the UDP destination port of a DHCP client's traffic, which is never closed.
func DHCPPort(direction Direction, family Family) uint16 {
	const server4, client4, server6, client6 = 67, 68, 547, 546
	switch {
	case direction == Out && family == IPv4:
		return server4
	case direction == Out:
		return server6
	case family == IPv4:
		return client4
	default:
		return client6
	}
}

// compilerVersion is raised whenever Compile would give other sets for the same input.
const compilerVersion = "2"

// SetsID identifies what [Compile] gives for the policy with this digest,
// without reading the policy. Equal IDs mean equal sets.
func SetsID(policyDigest string, bindings Bindings) string {
	sum := newDigest()
	sum.text(compilerVersion)
	sum.text(policyDigest)
	for _, space := range slices.Sorted(maps.Keys(bindings.Spaces)) {
		sum.text("space " + space)
		for _, prefix := range bindings.Spaces[space] {
			sum.text(prefix.String())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(bindings.Names)) {
		sum.text("name " + name)
		for _, addr := range bindings.Names[name] {
			sum.text(addr.String())
		}
	}
	return sum.id()
}

func newAddressSet(ranges []netipx.IPRange) *AddressSet {
	sum := newDigest()
	sum.text("addresses")
	for _, r := range ranges {
		sum.addresses(r)
	}
	return &AddressSet{ID: sum.id(), Ranges: ranges}
}

func newBoxSet(boxes []Box) *BoxSet {
	sum := newDigest()
	sum.text("boxes")
	for _, box := range boxes {
		sum.addresses(box.Addresses)
		sum.pending = binary.BigEndian.AppendUint16(sum.pending, box.Ports.From)
		sum.pending = binary.BigEndian.AppendUint16(sum.pending, box.Ports.To)
	}
	return &BoxSet{ID: sum.id(), Boxes: boxes}
}

// digest hashes many small values, in batches.
type digest struct {
	hash    hash.Hash
	pending []byte
}

func newDigest() *digest { return &digest{hash: sha256.New()} }

func (d *digest) text(text string) {
	d.pending = append(binary.AppendUvarint(d.pending, uint64(len(text))), text...)
}

func (d *digest) addresses(r netipx.IPRange) {
	const batch = 4096
	d.pending = appendAddr(appendAddr(append(d.pending, byte(FamilyOf(r.From()))), r.From()), r.To())
	if len(d.pending) >= batch {
		d.hash.Write(d.pending)
		d.pending = d.pending[:0]
	}
}

// id returns 96 bits of the hash: short enough for a kernel name, and too long
// for whoever publishes a blocklist to find two lists with one ID.
func (d *digest) id() string {
	const length = 12
	d.hash.Write(d.pending)
	return hex.EncodeToString(d.hash.Sum(nil)[:length])
}

// appendAddr appends the 4 or 16 bytes of addr.
func appendAddr(to []byte, addr netip.Addr) []byte {
	if addr.Is4() {
		bytes := addr.As4()
		return append(to, bytes[:]...)
	}
	bytes := addr.As16()
	return append(to, bytes[:]...)
}
