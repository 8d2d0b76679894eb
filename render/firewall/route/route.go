// Package route asks the kernel about its interfaces, and which way it would send a
// packet, in the caller's network namespace. It sends nothing.
package route

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"portcullis/unitstate/policy"
)

// Route is the first hop towards an address.
type Route struct {
	Interface string
	Gateway   netip.Addr // zero if the address is on the interface's own link
	// Delivered is set if the host itself takes packets for the address: it is the host's own, or a broadcast or multicast one.
	Delivered bool
}

// To returns the route to an address, as policy routing picks it for one of the
// host's own addresses. With a zero from, the kernel chooses the source.
func To(to, from netip.Addr) (Route, error) {
	routes, err := netlink.RouteGetWithOptions(to.AsSlice(), &netlink.RouteGetOptions{SrcAddr: from.AsSlice()})
	if err != nil {
		return Route{}, fmt.Errorf("cannot find the route to %s: %w", to, err)
	}
	link, err := net.InterfaceByIndex(routes[0].LinkIndex)
	if err != nil {
		return Route{}, err
	}
	gateway, _ := netip.AddrFromSlice(routes[0].Gw)
	return Route{Interface: link.Name, Gateway: gateway, Delivered: routes[0].Type != unix.RTN_UNICAST}, nil
}

// WithInterface gives an inbound or outbound packet that names no interface the one that leads
// to its remote address: a peer's packets are taken to come in the way that ours go out to it.
func WithInterface(packet policy.Packet) policy.Packet {
	if packet.Direction == policy.Forward || packet.Ingress+packet.Egress != "" {
		return packet
	}
	way, err := To(packet.Remote, packet.Local)
	if err != nil { // the local address may not be one that the host has
		way, _ = To(packet.Remote, netip.Addr{})
	}
	if packet.Direction == policy.In {
		packet.Ingress = way.Interface
	} else {
		packet.Egress = way.Interface
	}
	return packet
}

// DefaultInterface returns the interface of the cheapest IPv4 default route, or "" if none can be read.
func DefaultInterface() string {
	table, _ := os.ReadFile("/proc/net/route")
	return defaultInterface(string(table))
}

func defaultInterface(table string) string {
	const name, destination, metric, mask = 0, 1, 6, 7
	best, lowest := "", 0
	for line := range strings.Lines(table) {
		if f := strings.Fields(line); len(f) > mask && f[destination] == "00000000" && f[mask] == "00000000" {
			if cost, err := strconv.Atoi(f[metric]); err == nil && (best == "" || cost < lowest) {
				best, lowest = f[name], cost
			}
		}
	}
	return best
}
