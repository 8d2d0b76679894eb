package lab

import (
	"net/netip"

	"golang.org/x/sys/unix"
)

// Flood sends a UDP port of the machine one datagram from each of many IPv4
// addresses, counting up from 100.64.0.0. They come from the client, and go no further.
func (m *Machine) Flood(port uint16, sources int) {
	m.t.Helper()
	const header = 20
	from, to := netip.MustParseAddr("100.64.0.0"), netip.MustParseAddr(m.IPv4).As4()
	// The kernel fills in the IP header's length and checksum, and UDP needs no checksum.
	packet := [header + 8]byte{0: 0x45, 8: 64, 9: unix.IPPROTO_UDP, header: 0xc0, header + 5: 8}
	copy(packet[16:], to[:])
	packet[header+2], packet[header+3] = byte(port>>8), byte(port)
	check(m.t, m.Client.Net().Do(func() error {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.IPPROTO_RAW)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		for i := 0; i < sources && err == nil; i++ {
			copy(packet[12:], from.AsSlice())
			from = from.Next()
			err = unix.Sendto(fd, packet[:], 0, &unix.SockaddrInet4{Addr: to})
		}
		return err
	}))
}
