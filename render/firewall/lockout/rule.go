package lockout

import (
	"cmp"
	"net"
	"net/netip"
	"slices"

	"portcullis/render/firewall/route"
	"portcullis/render/firewall/sockets"
	"portcullis/unitstate/policy"
)

// Rule is a rule of a front end's own. A zero match means any.
type Rule struct {
	// Text is the rule as the front end's users would recognise it.
	Text   string
	Allows bool

	Direction           policy.Direction
	Source, Destination netip.Prefix
	Ingress, Egress     string
	// With ports, AnyProtocol means TCP and UDP.
	Protocol           policy.Protocol
	Ports, SourcePorts []policy.PortRange
}

// Matches reports whether the rule applies to a peer that comes in by an interface.
func (r Rule) Matches(peer sockets.Peer, link string) bool {
	holds := func(network netip.Prefix, ports []policy.PortRange, end netip.AddrPort) bool {
		return (!network.IsValid() || network.Contains(end.Addr())) && holdsPort(ports, end.Port())
	}
	return r.Direction == policy.In && (r.Ingress == "" || r.Ingress == link) && (r.Protocol == policy.AnyProtocol || string(r.Protocol) == peer.Protocol) &&
		holds(r.Source, r.SourcePorts, peer.Remote) && holds(r.Destination, r.Ports, peer.Local)
}

// holdsPort takes no ranges to mean every port.
func holdsPort(ranges []policy.PortRange, port uint16) bool {
	return len(ranges) == 0 || slices.ContainsFunc(ranges, func(r policy.PortRange) bool { return r.Contains(port) })
}

// interfaceNames names the interface that has each of the host's addresses.
func interfaceNames() map[netip.Addr]string {
	names := map[netip.Addr]string{}
	links, _ := net.Interfaces() // a rule that names an interface then matches nothing
	for _, link := range links {
		for _, prefix := range route.Addresses(link) {
			names[prefix.Addr()] = cmp.Or(names[prefix.Addr()], link.Name)
		}
	}
	return names
}
