package wire

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A Protocol is one that can be probed.
type Protocol string

// The protocols. ICMP means an echo request, in either family.
const (
	TCP  Protocol = "tcp"
	UDP  Protocol = "udp"
	ICMP Protocol = "icmp"
)

// A Service is what a probe asks for. ICMP has no port.
type Service struct {
	Protocol Protocol
	Port     uint16
}

// ParseService reads "80/tcp", "53/udp" or "icmp".
func ParseService(text string) (Service, error) {
	if Protocol(text) == ICMP {
		return Service{Protocol: ICMP}, nil
	}
	number, name, _ := strings.Cut(text, "/")
	port, err := strconv.ParseUint(number, 10, 16)
	if protocol := Protocol(name); err == nil && (protocol == TCP || protocol == UDP) {
		return Service{protocol, uint16(port)}, nil
	}
	return Service{}, fmt.Errorf("cannot probe %q; write PORT/tcp, PORT/udp or icmp", text)
}

// A Probe is the first packet of a new flow.
type Probe struct {
	From     netip.Addr // The zero address lets the kernel choose.
	FromPort uint16     // Zero takes one that no recent probe had.
	To       netip.Addr
	Service
}

// A Result is what came of a probe. A probe that could not be sent has the
// reason as its result, which equals none of the constants.
type Result string

const (
	// Open is a completed handshake, or an echo.
	Open Result = "open"
	// Drop is silence, or a packet that the sender's own firewall would not let out.
	Drop Result = "drop"
	// Reject is an ICMP error that says prohibited or unreachable.
	Reject Result = "reject"
	// Refused is a TCP reset or an ICMP "port unreachable". It means that nothing
	// listens, or that a firewall answers as if so.
	Refused Result = "refused"
)

// Blocked reports whether the probe was sent and did not get through.
func (r Result) Blocked() bool { return r == Drop || r == Reject || r == Refused }

// Silence is a number of waits and not a deadline, so that a busy machine that
// stalls this process cannot turn an answer into a drop. It ends well before TCP
// sends again, so one lost packet shows.
const (
	waits        = 12
	millisecEach = 25
)

// Probe sends a probe from the namespace. A drop takes 0.3 s; probes may run in parallel.
func (ns *Namespace) Probe(p Probe) Result {
	var fd int
	if err := ns.Do(func() (err error) { fd, err = socket(p); return err }); err != nil {
		return result(err)
	}
	defer unix.Close(fd)
	if err := ns.bind(fd, p); err != nil {
		return Result("error: bind: " + err.Error())
	}
	sent := send(fd, p)
	// A sender's own firewall fails the send whether it drops or rejects.
	if sent != nil && !errors.Is(sent, unix.EPERM) {
		return result(sent)
	}
	answer := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	if p.Protocol == TCP {
		answer[0].Events = unix.POLLOUT
	}
	for wait := 0; wait < waits; {
		ready, err := unix.Poll(answer, millisecEach)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		// An ICMP error that arrives during connect wakes nobody, but shows here.
		if errno, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ERROR); errno != 0 {
			return result(unix.Errno(errno))
		}
		if ready > 0 || err != nil {
			return result(err)
		}
		wait++
	}
	return Drop
}

func result(err error) Result {
	switch {
	case err == nil:
		return Open
	case errors.Is(err, unix.ECONNREFUSED):
		return Refused
	case errors.Is(err, unix.EHOSTUNREACH), errors.Is(err, unix.EACCES):
		return Reject
	}
	return Result("error: " + err.Error())
}

func socket(p Probe) (int, error) {
	family, icmp, level, errorsOption := unix.AF_INET, unix.IPPROTO_ICMP, unix.SOL_IP, unix.IP_RECVERR
	if p.To.Is6() {
		family, icmp, level, errorsOption = unix.AF_INET6, unix.IPPROTO_ICMPV6, unix.SOL_IPV6, unix.IPV6_RECVERR
	}
	kind, protocol := unix.SOCK_DGRAM, 0
	switch p.Protocol {
	case TCP:
		kind = unix.SOCK_STREAM
	case ICMP:
		protocol = icmp
	case UDP:
	}
	fd, err := unix.Socket(family, kind|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return -1, fmt.Errorf("socket: %v", err) //nolint:errorlint // Its EACCES is no reject.
	}
	// Closing with a reset leaves nothing in TIME_WAIT.
	err = errors.Join(unix.SetsockoptInt(fd, level, errorsOption, 1),
		unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}))
	if err != nil {
		return -1, errors.Join(err, unix.Close(fd))
	}
	return fd, nil
}

// bind takes source ports in turn: connection tracking would take a probe from a
// recent port for part of the earlier flow.
func (ns *Namespace) bind(fd int, p Probe) error {
	from := p.From
	if !from.IsValid() {
		from = netip.PrefixFrom(p.To, 0).Masked().Addr()
	}
	if p.FromPort != 0 {
		return unix.Bind(fd, sockaddr(from, p.FromPort))
	}
	for {
		const first, count = 33000, 32000
		err := unix.Bind(fd, sockaddr(from, uint16(first+ns.flows.Add(1)%count)))
		if !errors.Is(err, unix.EADDRINUSE) {
			return err
		}
	}
}

func send(fd int, p Probe) error {
	err := unix.Connect(fd, sockaddr(p.To, p.Port))
	if errors.Is(err, unix.EINPROGRESS) {
		return nil
	}
	if err != nil || p.Protocol == TCP {
		return err
	}
	// An echo request, whose identifier and checksum the kernel fills in. For UDP any bytes do.
	message := [8]byte{8}
	if p.To.Is6() {
		message[0] = 128
	}
	_, err = unix.Write(fd, message[:])
	return err
}

func sockaddr(address netip.Addr, port uint16) unix.Sockaddr {
	if address.Is4() {
		return &unix.SockaddrInet4{Addr: address.As4(), Port: int(port)}
	}
	return &unix.SockaddrInet6{Addr: address.As16(), Port: int(port)}
}
