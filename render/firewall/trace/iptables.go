package trace

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"
	"strings"

	"portcullis/unitstate/policy"

	"portcullis/render/firewall/kernel"
)

// info is the C structure that configures one of iptables' own matches or
// targets, which iptables-nft passes on as it is. Past its end it reads as zero.
type info []byte

func (i info) at(offset, length int) []byte {
	return append(bytes.Clone(i[min(offset, len(i)):min(offset+length, len(i))]), make([]byte, length)...)
}

func (i info) u8(offset int) uint8   { return i.at(offset, 1)[0] }
func (i info) u16(offset int) uint16 { return binary.NativeEndian.Uint16(i.at(offset, 2)) }
func (i info) u32(offset int) uint32 { return binary.NativeEndian.Uint32(i.at(offset, 4)) }

// match evaluates the matches that ufw and hand-written rules mostly use. The
// offsets are those of the kernel's include/uapi/linux/netfilter/xt_*.h.
func (e *evaluation) match(name string, revision uint64, data []byte) bool {
	i, p := info(data), e.packet
	switch name {
	case "comment":
		text, _, _ := bytes.Cut(data, []byte{0})
		e.comment = string(text)
		return true
	case "tcp":
		const option, flagMask, flagsWanted, inverted = 8, 9, 10, 11
		e.selective, e.unsure = true, e.unsure || i.u8(option) != 0
		return p.inPorts(i, i.u8(inverted)) && (p.transport[13]&i.u8(flagMask) == i.u8(flagsWanted)) != (i.u8(inverted)&4 != 0)
	case "udp":
		const inverted = 8
		e.selective = true
		return p.inPorts(i, i.u8(inverted))
	case "multiport":
		const which, inverted, source, destination = 0, 47, 0, 1
		listed := i.u8(which) != destination && i.lists(p.port(false)) || i.u8(which) != source && i.lists(p.port(true))
		e.selective = true
		return listed != (i.u8(inverted) != 0)
	case "icmp", "icmp6":
		const kind, firstCode, inverted, anyKind = 0, 1, 3, 0xff
		return (i.u8(kind) == anyKind && name == "icmp" || i.u8(kind) == p.transport[0] && i.u8(firstCode) == 0) != (i.u8(inverted) != 0)
	case "mark":
		const value, mask, inverted = 0, 4, 8
		return (p.mark&i.u32(mask) == i.u32(value)) != (i.u8(inverted) != 0)
	case "state":
		return i.u32(0)&kernel.StateNew != 0
	case "conntrack":
		const flags, inverted, states, byState, stateAlias, destinationNAT = 146, 148, 150, 1, 1 << 13, 1 << 7
		mask := i.u16(states)
		if revision < 2 {
			mask = uint16(i.u8(states))
		}
		e.unsure = e.unsure || i.u16(flags)&^stateAlias != byState
		state := uint32(kernel.StateNew)
		if p.path.Translation != nil {
			state |= destinationNAT
		}
		return i.u16(flags)&byState == 0 || (uint32(mask)&state != 0) != (i.u16(inverted)&byState != 0)
	case "addrtype":
		const source, destination, flags, invertSource, invertDestination = 0, 2, 4, 1, 2
		e.unsure = e.unsure || revision == 0
		is := func(types uint16, ofDestination bool, invert uint32) bool {
			return types == 0 || (types&(1<<p.addressType(ofDestination)) != 0) != (i.u32(flags)&invert != 0)
		}
		return is(i.u16(source), false, invertSource) && is(i.u16(destination), true, invertDestination)
	case "rt": // the packet has no routing header
		return false
	}
	return e.assumeMatch()
}

// inPorts evaluates the source and destination ranges with which xt_tcp and xt_udp begin.
func (p *packet) inPorts(i info, inverted uint8) bool {
	within := func(offset int, port uint16) bool { return i.u16(offset) <= port && port <= i.u16(offset+2) }
	return within(0, p.port(false)) != (inverted&1 != 0) && within(4, p.port(true)) != (inverted&2 != 0)
}

// multiport yields the ranges of an xt_multiport_v1.
func (i info) multiport(yield func(from, to uint16) bool) {
	const count, ports, startsRange = 1, 2, 32
	for n := 0; n < int(i.u8(count)); n++ {
		from := i.u16(ports + 2*n)
		if i.u8(startsRange+n) != 0 {
			n++
		}
		if !yield(from, i.u16(ports+2*n)) {
			return
		}
	}
}

func (i info) lists(port uint16) bool {
	for from, to := range i.multiport {
		if from <= port && port <= to {
			return true
		}
	}
	return false
}

// hit evaluates a target.
func (e *evaluation) hit(name string, revision uint64, data []byte) outcome {
	switch name {
	case "REJECT":
		return dropped
	case "DNAT", "REDIRECT":
		return e.packet.natTarget(data, revision, name == "REDIRECT")
	case "NETMAP", "TPROXY", "NFQUEUE", "SYNPROXY":
		return diverted
	case "MARK":
		const value, mask = 0, 4
		if !e.unsure {
			e.packet.mark = e.packet.mark&^info(data).u32(mask) ^ info(data).u32(value)
		}
	}
	return continued
}

// LegacyTables names the tables of iptables-legacy for a family, which cannot be read.
func LegacyTables(family policy.Family) []string {
	file := "/proc/net/ip_tables_names"
	if family == policy.IPv6 {
		file = "/proc/net/ip6_tables_names"
	}
	names, _ := os.ReadFile(file) // it is missing if they were never loaded
	return slices.Sorted(strings.FieldsSeq(string(names)))
}
