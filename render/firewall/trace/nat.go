package trace

import (
	"bytes"
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"

	"portcullis/render/firewall/kernel"
)

// target is the destination that a NAT rule has chosen.
type target struct {
	to       netip.AddrPort
	redirect bool // it is the host's own
}

// bounds is the least and the greatest value that a NAT rule may choose. The zero value keeps what the packet has.
type bounds struct {
	given           bool
	least, greatest []byte // nil if not known
}

func (b bounds) isOneValue() bool { return b.least != nil && bytes.Equal(b.least, b.greatest) }

// choose sets the packet's target, unless the kernel has a choice.
func (p *packet) choose(address, port bounds, redirect bool) outcome {
	if address.given && !address.isOneValue() || port.given && !port.isOneValue() {
		return diverted
	}
	addr, number := p.destination(), p.port(true)
	if address.given {
		addr, _ = netip.AddrFromSlice(address.least)
	} else if own, found := p.ingress.address(addr); redirect && found {
		addr = own
	}
	if port.given {
		number = binary.BigEndian.Uint16(port.least)
	}
	p.target = target{netip.AddrPortFrom(addr, number), redirect}
	return translated
}

// nat evaluates nft's "dnat", "snat" and "redirect".
func (e *evaluation) nat(name string, attrs kernel.Attrs) outcome {
	registers := func(least, greatest uint16, length int) bounds {
		if attrs.Get(greatest) == nil {
			greatest = least
		}
		return bounds{attrs.Get(least) != nil, e.fetch(attrs.Number(least), length), e.fetch(attrs.Number(greatest), length)}
	}
	family := kernel.Family(attrs.Number(unix.NFTA_NAT_FAMILY))
	switch {
	case name == "redir":
		return e.packet.choose(bounds{}, registers(unix.NFTA_REDIR_REG_PROTO_MIN, unix.NFTA_REDIR_REG_PROTO_MAX, 2), true)
	case family != e.packet.family && family != kernel.Inet:
		return continued
	case attrs.Number(unix.NFTA_NAT_TYPE) == unix.NFT_NAT_SNAT:
		return accepted
	case attrs.Number(unix.NFTA_NAT_FLAGS)&unix.NF_NAT_RANGE_NETMAP != 0:
		return diverted
	}
	return e.packet.choose(registers(unix.NFTA_NAT_REG_ADDR_MIN, unix.NFTA_NAT_REG_ADDR_MAX, e.packet.addressLength()),
		registers(unix.NFTA_NAT_REG_PROTO_MIN, unix.NFTA_NAT_REG_PROTO_MAX, 2), false)
}

// natTarget evaluates iptables' DNAT and REDIRECT. Their data is a struct nf_nat_range
// or, in the first revision for IPv4, a count and then a struct with shorter addresses.
func (p *packet) natTarget(i info, revision uint64, redirect bool) outcome {
	flags, room := 0, 16
	if revision == 0 && p.family == kernel.IPv4 {
		flags, room = 4, 4
	}
	field := func(flag uint32, offset, room, length int) bounds {
		return bounds{i.u32(flags)&flag != 0, i.at(offset, length)[:length], i.at(offset+room, length)[:length]}
	}
	addresses := flags + 4
	return p.choose(field(unix.NF_NAT_RANGE_MAP_IPS, addresses, room, p.addressLength()),
		field(unix.NF_NAT_RANGE_PROTO_SPECIFIED, addresses+2*room, 2, 2), redirect)
}
