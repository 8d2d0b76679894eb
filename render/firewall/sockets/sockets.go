// Package sockets reads the sockets of the caller's network namespace: who
// listens, who is connected, which ports belong to the SSH server, and which
// connection the caller came in on. The firewall's lock-out guards and its
// status report are built on these answers.
package sockets

import (
	"cmp"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
)

// A Listener is a TCP socket that accepts connections, or a UDP socket that is
// bound and has no fixed peer.
type Listener struct {
	Protocol string         // "tcp" or "udp"
	Address  netip.AddrPort // an unspecified address stands for every local one
	Process  string         // the holder's name; empty if the caller may not see it
	PID      int            // zero when Process is empty
}

// Public reports whether another host could reach l, were there no firewall.
func (l Listener) Public() bool { return !l.Address.Addr().IsLoopback() }

// A Connection is an established TCP connection. IPv4 addresses are never in
// their IPv6-mapped form.
type Connection struct {
	Local  netip.AddrPort
	Remote netip.AddrPort
}

// Listeners returns the TCP and UDP listeners, sorted by port, protocol and
// address. It reads every process's descriptors to name the holders, so it is
// meant for reports and not for hot paths.
func Listeners() ([]Listener, error) {
	tcp, err := list(unix.IPPROTO_TCP, stateListen)
	if err != nil {
		return nil, err
	}
	udp, err := list(unix.IPPROTO_UDP, stateUnconnected)
	if err != nil {
		return nil, err
	}
	holders := socketHolders(processes())
	var found []Listener
	for protocol, socks := range map[string][]socket{"tcp": tcp, "udp": udp} {
		for _, s := range socks {
			l := Listener{Protocol: protocol, Address: s.Local}
			if p, ok := holders[s.inode]; ok {
				l.Process, l.PID = p.name(), int(p)
			}
			found = append(found, l)
		}
	}
	slices.SortFunc(found, func(a, b Listener) int {
		return cmp.Or(cmp.Compare(a.Address.Port(), b.Address.Port()), cmp.Compare(a.Protocol, b.Protocol),
			a.Address.Compare(b.Address), cmp.Compare(a.PID, b.PID))
	})
	// SO_REUSEPORT gives one service many sockets on the same address.
	return slices.CompactFunc(found, func(a, b Listener) bool {
		return a.Protocol == b.Protocol && a.Address == b.Address
	}), nil
}

// UDPPorts returns the ports of the public UDP listeners, in order, or none if they cannot be listed.
func UDPPorts() []uint16 {
	udp, _ := list(unix.IPPROTO_UDP, stateUnconnected)
	var ports []uint16
	for _, s := range udp {
		if !s.Local.Addr().IsLoopback() {
			ports = append(ports, s.Local.Port())
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

func (c Connection) overLoopback() bool {
	return c.Remote.Addr().IsLoopback() || c.Remote.Addr() == c.Local.Addr()
}
