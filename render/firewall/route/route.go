// Package route asks the kernel which way it would send a packet, in the caller's
// network namespace. It sends nothing.
package route

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"portcullis/unitstate/policy"

	"golang.org/x/sys/unix"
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
	kind, attrs, err := ask(request(to.Unmap(), from.Unmap()))
	if err != nil {
		return Route{}, fmt.Errorf("cannot find the route to %s: %w", to, err)
	}
	found := Route{Delivered: kind != unix.RTN_UNICAST}
	for _, attr := range attrs {
		switch attr.Attr.Type {
		case unix.RTA_GATEWAY:
			found.Gateway, _ = netip.AddrFromSlice(attr.Value)
		case unix.RTA_OIF:
			link, err := net.InterfaceByIndex(int(binary.NativeEndian.Uint32(attr.Value)))
			if err != nil {
				return Route{}, err
			}
			found.Interface = link.Name
		}
	}
	return found, nil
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

func request(to, from netip.Addr) []byte {
	body := make([]byte, unix.SizeofRtMsg) // its family, then the lengths of its destination and source
	if body[0] = unix.AF_INET6; to.Is4() {
		body[0] = unix.AF_INET
	}
	body[1], body[2] = byte(to.BitLen()), byte(from.BitLen())
	add := func(kind uint16, addr netip.Addr) {
		body = binary.NativeEndian.AppendUint16(body, uint16(unix.SizeofRtAttr+addr.BitLen()/8))
		body = append(binary.NativeEndian.AppendUint16(body, kind), addr.AsSlice()...)
	}
	if add(unix.RTA_DST, to); from.IsValid() {
		add(unix.RTA_SRC, from)
	}
	header := make([]byte, unix.SizeofNlMsghdr)
	binary.NativeEndian.PutUint32(header, uint32(len(header)+len(body)))
	binary.NativeEndian.PutUint16(header[4:], unix.RTM_GETROUTE)
	binary.NativeEndian.PutUint16(header[6:], unix.NLM_F_REQUEST)
	return slices.Concat(header, body)
}

// ask returns the type and attributes of the one route that the kernel answers with.
func ask(request []byte) (uint8, []syscall.NetlinkRouteAttr, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_ROUTE)
	if err != nil {
		return 0, nil, err
	}
	defer unix.Close(fd)
	if err := unix.Sendto(fd, request, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return 0, nil, err
	}
	reply := make([]byte, 4096)
	n, err := unix.Read(fd, reply)
	if err != nil {
		return 0, nil, err
	}
	messages, err := syscall.ParseNetlinkMessage(reply[:n])
	if err != nil {
		return 0, nil, err
	}
	if messages[0].Header.Type == unix.NLMSG_ERROR {
		return 0, nil, unix.Errno(-int32(binary.NativeEndian.Uint32(messages[0].Data)))
	}
	const typeOffset = 7 // in struct rtmsg
	attrs, err := syscall.ParseNetlinkRouteAttr(&messages[0])
	return messages[0].Data[typeOffset], attrs, err
}
