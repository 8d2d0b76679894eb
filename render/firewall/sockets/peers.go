package sockets

import (
	"cmp"
	"net"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
)

// A Peer is another host that has a connection to this one, or is sending it datagrams.
type Peer struct {
	Protocol string // "tcp" or "udp"
	// Connection has the address that the peer dialled as Local.
	Connection
	// Delivered is where DNAT sends it instead, or zero.
	Delivered netip.AddrPort
	// Forwarded is set if that is not on this host, as for a container's published port.
	Forwarded bool
}

// Peers returns the inbound connections, sorted by local port and then by peer.
// TCP connections that end here come from the socket table. UDP flows and clients
// of published ports come from connection tracking, and so are missing while
// that is off. Connections that the host made to itself are left out.
func Peers() ([]Peer, error) {
	tcp, errTCP := list(unix.IPPROTO_TCP, stateListen)
	udp, errUDP := list(unix.IPPROTO_UDP, stateUnconnected)
	established, errEstablished := list(unix.IPPROTO_TCP, stateEstablished)
	if err := cmp.Or(errTCP, errUDP, errEstablished); err != nil {
		return nil, err
	}
	finder := peerFinder{isLocal: localAddresses(), udp: boundAddresses(udp), direct: inbound(boundAddresses(tcp), established)}
	eachFlow(finder.addFlow)
	return finder.sorted(), nil
}

// bound holds the addresses that sockets listen on.
type bound map[netip.AddrPort]bool

func boundAddresses(listening []socket) bound {
	b := make(bound, len(listening))
	for _, l := range listening {
		b[l.Local] = true
	}
	return b
}

func (b bound) takes(to netip.AddrPort) bool {
	return b[to] || b[netip.AddrPortFrom(netip.IPv4Unspecified(), to.Port())] || b[netip.AddrPortFrom(netip.IPv6Unspecified(), to.Port())]
}

// inbound returns the connections that a listener accepted from another host.
func inbound(listening bound, established []socket) map[Connection]bool {
	made := make(map[Connection]bool, len(established))
	for _, s := range established {
		made[s.Connection] = true
	}
	found := map[Connection]bool{}
	for c := range made {
		bothEndsHere := made[Connection{Local: c.Remote, Remote: c.Local}]
		if listening.takes(c.Local) && !bothEndsHere && !c.overLoopback() {
			found[c] = true
		}
	}
	return found
}

// peerFinder joins what the socket table and connection tracking know.
type peerFinder struct {
	isLocal func(netip.Addr) bool
	udp     bound
	direct  map[Connection]bool // TCP connections that are not known to be translated
	tracked []Peer
}

func (p *peerFinder) addFlow(f flow) {
	peer := Peer{Protocol: "udp", Connection: f.arrived}
	if f.translated {
		peer.Delivered, peer.Forwarded = f.delivered.Local, !p.isLocal(f.delivered.Local.Addr())
	}
	if !p.isLocal(f.arrived.Local.Addr()) || p.isLocal(f.arrived.Remote.Addr()) {
		return
	}
	if f.protocol == unix.IPPROTO_TCP {
		if !f.translated {
			return
		}
		peer.Protocol = "tcp"
		delete(p.direct, f.delivered) // its socket shows the port after the redirect
	} else if !f.answered && !peer.Forwarded && !p.udp.takes(f.delivered.Local) {
		return // nothing listens, so this is a stray packet
	}
	p.tracked = append(p.tracked, peer)
}

func (p *peerFinder) sorted() []Peer {
	peers := p.tracked
	for c := range p.direct {
		peers = append(peers, Peer{Protocol: "tcp", Connection: c})
	}
	slices.SortFunc(peers, func(a, b Peer) int {
		return cmp.Or(cmp.Compare(a.Local.Port(), b.Local.Port()), cmp.Compare(a.Protocol, b.Protocol), a.Remote.Compare(b.Remote), a.Local.Compare(b.Local))
	})
	return peers
}

// localAddresses returns a test for the host's own addresses. If they cannot be
// listed it passes any, so that the caller's SSH session is still guarded.
func localAddresses() func(netip.Addr) bool {
	own := map[netip.Addr]bool{}
	assigned, err := net.InterfaceAddrs()
	for _, a := range assigned {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil {
			own[prefix.Addr()] = true
		}
	}
	return func(address netip.Addr) bool { return err != nil || own[address] || address.IsLoopback() }
}
