package lockout

import (
	"net"
	"net/netip"
	"slices"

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

// Matches reports whether the rule applies to an inbound TCP connection that comes in by an interface.
func (r Rule) Matches(c sockets.Connection, link string) bool {
	holds := func(network netip.Prefix, ports []policy.PortRange, end netip.AddrPort) bool {
		return (!network.IsValid() || network.Contains(end.Addr())) && holdsPort(ports, end.Port())
	}
	return r.Direction == policy.In && (r.Ingress == "" || r.Ingress == link) && (r.Protocol == policy.AnyProtocol || r.Protocol == policy.TCP) &&
		holds(r.Source, r.SourcePorts, c.Remote) && holds(r.Destination, r.Ports, c.Local)
}

// holdsPort takes no ranges to mean every port.
func holdsPort(ranges []policy.PortRange, port uint16) bool {
	return len(ranges) == 0 || slices.ContainsFunc(ranges, func(r policy.PortRange) bool { return r.Contains(port) })
}

// interfaceOf names the interface that has a local address, or returns "".
func interfaceOf(address netip.Addr) string {
	links, _ := net.Interfaces()
	for _, link := range links {
		assigned, _ := link.Addrs()
		for _, a := range assigned {
			if network, ok := a.(*net.IPNet); ok && network.IP.Equal(address.AsSlice()) {
				return link.Name
			}
		}
	}
	return ""
}
