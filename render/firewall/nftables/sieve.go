package nftables

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"

	"go4.org/netipx"

	"portcullis/unitstate/policy"
)

// A sieve spares most packets the search of a long deny list, which takes a step
// for each doubling of its length. It is a hash set of the networks, all of one
// size, in which the list has anything: a packet from any other is not on the list.
type sieve struct {
	family policy.Family
	bits   int
	// networks holds the leading bits of each, in ascending order.
	networks []uint64
}

// leastSieved is the length of list below which a search costs little more than a sieve.
const leastSieved = 4096

// newSieve returns the finest sieve for some sorted ranges that is at most twice
// their number and passes at most half of all addresses, or else the zero sieve.
func newSieve(family policy.Family, ranges []netipx.IPRange) sieve {
	if len(ranges) < leastSieved {
		return sieve{}
	}
	finest := 24
	if family == policy.IPv6 {
		finest = 48
	}
	for bits := finest; bits >= finest*2/3; bits -= 2 {
		s := sieve{family: family, bits: bits}
		if s.fill(ranges, uint64(min(2*len(ranges), 1<<(bits-1)))) {
			return s
		}
	}
	return sieve{}
}

// fill reports whether the ranges lie in no more than most networks.
func (s *sieve) fill(ranges []netipx.IPRange, most uint64) bool {
	s.networks = make([]uint64, 0, len(ranges))
	var next uint64
	for _, r := range ranges {
		from, to := max(next, s.networkOf(r.From())), s.networkOf(r.To())
		if next = to + 1; uint64(len(s.networks))+next-from > most {
			return false
		}
		for network := from; network <= to; network++ {
			s.networks = append(s.networks, network)
		}
	}
	return true
}

func (s sieve) networkOf(addr netip.Addr) uint64 {
	full := addr.As16()
	if s.family == policy.IPv4 {
		return uint64(binary.BigEndian.Uint32(full[12:])) >> (32 - s.bits)
	}
	return binary.BigEndian.Uint64(full[:]) >> (64 - s.bits)
}

func (s sieve) addressOf(network uint64) netip.Addr {
	var full [16]byte
	binary.BigEndian.PutUint64(full[:], network<<(64-s.bits))
	if s.family == policy.IPv4 {
		return netip.AddrFrom4([4]byte(full[:4]))
	}
	return netip.AddrFrom16(full)
}

// set returns the networks as a set, named for the list that has this ID.
func (s sieve) set(id string) set {
	return set{name: fmt.Sprintf("sieve%d_%s", s.bits, id), family: s.family, points: true, size: len(s.networks), at: func(i int) policy.Box {
		addr := s.addressOf(s.networks[i])
		return policy.Box{Addresses: netipx.IPRangeFrom(addr, addr)}
	}}
}

// passes matches an address that is in one of the networks, given their set.
func (s sieve) passes(f field, set string) term {
	mask := net.CIDRMask(s.bits, 8*int(f.length))
	spelt, _ := netip.AddrFromSlice(mask)
	return join(f.load(register), newTerm("& "+spelt.String(), bitwise(mask, make([]byte, f.length))), lookup(set))
}
