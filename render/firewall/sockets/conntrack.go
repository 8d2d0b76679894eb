package sockets

import (
	"fmt"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"portcullis/render/firewall/kernel"
)

// What x/sys/unix lacks of linux/netfilter/nfnetlink_conntrack.h and its neighbours.
const (
	getConnections = unix.NFNL_SUBSYS_CTNETLINK<<8 | 1

	attrOriginal, attrReply, attrStatus, attrProtocolInfo = 1, 2, 3, 4

	tupleAddresses, tupleProtocol                    = 1, 2
	sourceV4, destinationV4, sourceV6, destinationV6 = 1, 2, 3, 4
	protocolNumber, sourcePort, destinationPort      = 1, 2, 3
	infoTCP, infoTCPState                            = 1, 1

	statusSeenReply, statusDNAT = 1 << 1, 1 << 5
	trackedEstablished          = 3
)

// flow is an entry of the connection-tracking table.
type flow struct {
	protocol uint8
	// arrived and delivered have the side that began it as Remote. They differ under NAT.
	arrived, delivered Connection
	translated         bool // DNAT changed its destination
	answered           bool
}

// eachFlow calls visit for every UDP flow and established TCP connection that the
// kernel tracks. It finds none without privilege, or on a host that tracks nothing.
func eachFlow(visit func(flow)) {
	const header = 4 // struct nfgenmsg, whose zero value asks for both families
	_ = kernel.Dump(unix.NETLINK_NETFILTER, getConnections, make([]byte, header), func(body []byte) {
		if f, ok := parseFlow(body[min(header, len(body)):]); ok {
			visit(f)
		}
	})
}

func parseFlow(attrs kernel.Attrs) (flow, bool) {
	status := attrs.Number(attrStatus)
	f := flow{
		protocol:   uint8(attrs.Get(attrOriginal).Get(tupleProtocol).Number(protocolNumber)),
		translated: status&statusDNAT != 0, answered: status&statusSeenReply != 0,
	}
	f.arrived.Remote, f.arrived.Local = parseTuple(attrs.Get(attrOriginal))
	f.delivered.Local, f.delivered.Remote = parseTuple(attrs.Get(attrReply))
	established := attrs.Get(attrProtocolInfo).Get(infoTCP).Number(infoTCPState) == trackedEstablished
	return f, f.protocol == unix.IPPROTO_UDP || f.protocol == unix.IPPROTO_TCP && established
}

func parseTuple(tuple kernel.Attrs) (from, to netip.AddrPort) {
	addresses, ports := tuple.Get(tupleAddresses), tuple.Get(tupleProtocol)
	source, destination := addresses.Get(sourceV4), addresses.Get(destinationV4)
	if source == nil {
		source, destination = addresses.Get(sourceV6), addresses.Get(destinationV6)
	}
	return endpoint(source, uint16(ports.Number(sourcePort))), endpoint(destination, uint16(ports.Number(destinationPort)))
}

// Tracking is how full the connection-tracking table is.
type Tracking struct{ Entries, Limit int }

// ReadTracking returns the zero value on a host that tracks nothing.
func ReadTracking() Tracking {
	read := func(name string) (number int) {
		text, _ := os.ReadFile("/proc/sys/net/netfilter/nf_conntrack_" + name)
		_, _ = fmt.Sscan(string(text), &number)
		return number
	}
	return Tracking{Entries: read("count"), Limit: read("max")}
}

// NearlyFull reports whether four fifths of the table are in use. A limit of 0 is none.
func (t Tracking) NearlyFull() bool { return t.Limit > 0 && t.Entries >= t.Limit-t.Limit/5 }
