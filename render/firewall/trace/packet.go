package trace

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"portcullis/render/firewall/kernel"
	"portcullis/render/firewall/nftables"
	"portcullis/render/firewall/route"
	"portcullis/unitstate/policy"
)

// packet is the first of a connection, as a rule would see it.
type packet struct {
	family             kernel.Family
	protocol           uint8
	network, transport []byte
	ingress, egress    link
	mark               uint32
	fromHost, toHost   bool

	target target
	path   Path // so far
	// guess is the first rule that passed it by a condition that could not be
	// evaluated. With skipsGuesses, such rules are taken not to match.
	guess        *Place
	skipsGuesses bool
}

// link is one of the host's interfaces, or none.
type link struct {
	name      string
	index     int
	addresses []netip.Prefix
}

// address returns the interface's first address in the family of another.
func (l link) address(like netip.Addr) (netip.Addr, bool) {
	for _, prefix := range l.addresses {
		if prefix.Addr().Is4() == like.Is4() {
			return prefix.Addr(), true
		}
	}
	return netip.Addr{}, false
}

// readLinks returns the interfaces that are up, the default route's first. With
// none to be had, packets are traced as if they came in on no interface.
func readLinks() []link {
	routed := route.DefaultInterface()
	interfaces, _ := net.Interfaces()
	var links []link
	for _, i := range interfaces {
		if i.Flags&net.FlagUp == 0 || i.Flags&net.FlagLoopback != 0 {
			continue
		}
		global := slices.DeleteFunc(route.Addresses(i), func(p netip.Prefix) bool { return !p.Addr().IsGlobalUnicast() })
		if l := (link{i.Name, i.Index, global}); i.Name == routed {
			links = slices.Insert(links, 0, l)
		} else {
			links = append(links, l)
		}
	}
	return links
}

// toward returns the interface that most likely leads to an address, and the host's own address there.
func (r *Ruleset) toward(remote netip.Addr) (link, netip.Addr) {
	for _, onLink := range []bool{true, false} {
		for _, l := range r.links {
			for _, prefix := range l.addresses {
				if prefix.Contains(remote) || !onLink && prefix.Addr().Is4() == remote.Is4() {
					return l, prefix.Addr()
				}
			}
		}
	}
	return link{}, Stranger(policy.FamilyOf(remote)).Next()
}

// named returns the first interface that a rule's ingress or egress stands for.
func (r *Ruleset) named(name string) link {
	if i := slices.IndexFunc(r.links, func(l link) bool { return name != "" && policy.MatchInterface(name, l.name) }); i >= 0 {
		return r.links[i]
	}
	return link{name: name}
}

// Stranger returns an address that stands for anyone: one set aside for documentation.
func Stranger(family policy.Family) netip.Addr {
	if family == policy.IPv4 {
		return netip.AddrFrom4([4]byte{198, 51, 100, 77})
	}
	return netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, 0x77, 15: 0x77})
}

func (r *Ruleset) build(p policy.Packet) *packet {
	const hopLimit, sourcePort, syn = 64, 49321, 0x02
	family := policy.FamilyOf(p.Remote)
	built := &packet{protocol: p.Protocol.Number(family), transport: make([]byte, 20)}
	built.fromHost, built.toHost = p.Direction == policy.Out, p.Direction == policy.In
	via, local := r.toward(p.Remote)
	if name := p.Ingress + p.Egress; name != "" && p.Direction != policy.Forward {
		via = r.named(name)
	}
	if p.Local.IsValid() {
		local = p.Local
	}
	from, to := p.Remote, local
	switch built.ingress = via; p.Direction {
	case policy.Out:
		from, to, built.ingress, built.egress = local, p.Remote, link{}, via
	case policy.Forward:
		built.ingress, built.egress = r.named(p.Ingress), r.named(p.Egress)
	case policy.In:
	}

	if family == policy.IPv4 {
		built.family, built.network = kernel.IPv4, []byte{0x45, 0, 0, 40, 0, 0, 0x40, 0, hopLimit, built.protocol, 0, 0}
	} else {
		built.family, built.network = kernel.IPv6, []byte{0x60, 0, 0, 0, 0, 20, built.protocol, hopLimit}
	}
	built.network = slices.Concat(built.network, from.AsSlice(), to.AsSlice())
	if p.Protocol == policy.ICMP {
		built.transport[0] = nftables.EchoRequest(family)
		return built
	}
	binary.BigEndian.PutUint16(built.transport, sourcePort)
	binary.BigEndian.PutUint16(built.transport[2:], p.Port)
	if built.protocol == unix.IPPROTO_TCP {
		built.transport[12], built.transport[13] = 5<<4, syn
	}
	return built
}

func (p *packet) addressLength() int {
	if p.family == kernel.IPv4 {
		return net.IPv4len
	}
	return net.IPv6len
}

// destination is the last field of the network header.
func (p *packet) destination() netip.Addr {
	addr, _ := netip.AddrFromSlice(p.network[len(p.network)-p.addressLength():])
	return addr
}

func (p *packet) setDestination(to netip.AddrPort) {
	copy(p.network[len(p.network)-p.addressLength():], to.Addr().AsSlice())
	binary.BigEndian.PutUint16(p.transport[2:], to.Port())
}

// addressType returns the type of route to the packet's destination, or to its source.
func (p *packet) addressType(destination bool) uint32 {
	switch {
	case destination && p.destination().IsMulticast():
		return unix.RTN_MULTICAST
	case destination && p.toHost, !destination && p.fromHost:
		return unix.RTN_LOCAL
	}
	return unix.RTN_UNICAST
}

func (p *packet) port(destination bool) uint16 {
	if destination {
		return binary.BigEndian.Uint16(p.transport[2:])
	}
	return binary.BigEndian.Uint16(p.transport)
}
