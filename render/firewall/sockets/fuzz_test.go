package sockets

import (
	"encoding/binary"
	"net/netip"
	"testing"

	"golang.org/x/sys/unix"

	"portcullis/render/firewall/kernel"
)

// A tracked connection comes back from the kernel's message, with both of its sides under NAT.
func FuzzTrackedFlowComesBack(f *testing.F) {
	f.Add([]byte{10, 0, 0, 1}, []byte{10, 0, 0, 2}, uint16(50000), uint16(80), byte(unix.IPPROTO_TCP), byte(3), uint32(0x22))
	f.Add(netip.MustParseAddr("fd00::1").AsSlice(), netip.IPv6Loopback().AsSlice(), uint16(1), uint16(53), byte(unix.IPPROTO_UDP), byte(0), uint32(0))
	f.Fuzz(func(t *testing.T, rawPeer, rawOwn []byte, peerPort, ownPort uint16, protocol, tcpState byte, status uint32) {
		peerAddress, _ := netip.AddrFromSlice(rawPeer)
		ownAddress, _ := netip.AddrFromSlice(rawOwn)
		if !peerAddress.IsValid() || len(rawPeer) != len(rawOwn) || peerAddress.Is4In6() || ownAddress.Is4In6() {
			return
		}
		peer, own, inner := netip.AddrPortFrom(peerAddress, peerPort), netip.AddrPortFrom(ownAddress, ownPort), netip.AddrPortFrom(ownAddress, ^ownPort)
		var none kernel.Attrs
		tuple := func(from, to netip.AddrPort) kernel.Attrs {
			var source, destination uint16 = sourceV6, destinationV6
			if from.Addr().Is4() {
				source, destination = sourceV4, destinationV4
			}
			return none.WithNested(tupleAddresses, none.With(source, from.Addr().AsSlice()).With(destination, to.Addr().AsSlice())).
				WithNested(tupleProtocol, none.With(protocolNumber, []byte{protocol}).
					With(sourcePort, binary.BigEndian.AppendUint16(nil, from.Port())).With(destinationPort, binary.BigEndian.AppendUint16(nil, to.Port())))
		}
		message := none.WithNested(attrOriginal, tuple(peer, own)).WithNested(attrReply, tuple(inner, peer)).WithNumber(attrStatus, status).
			WithNested(attrProtocolInfo, none.WithNested(infoTCP, none.With(infoTCPState, []byte{tcpState})))

		want := flow{
			protocol: protocol, arrived: Connection{Remote: peer, Local: own}, delivered: Connection{Remote: peer, Local: inner},
			translated: status&0x20 != 0, answered: status&0x2 != 0,
		}
		if got, live := parseFlow(message); got != want || live != (protocol == unix.IPPROTO_UDP || protocol == unix.IPPROTO_TCP && tcpState == 3) {
			t.Errorf("got %+v, live %t; want %+v", got, live, want)
		}
	})
}
