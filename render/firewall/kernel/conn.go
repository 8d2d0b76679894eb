// Package kernel reads and changes the nftables ruleset of the caller's network
// namespace, over netlink.
//
// The connection of google/nftables is not used, for it can report a failure after
// the kernel has committed, silently loses elements from a long list, and cannot
// list a rule that it only partly knows.
package kernel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"
)

// Conn is a netlink socket. The kernel answers within the call that asks, so no
// method waits for a peer. A Conn is not safe for concurrent use.
type Conn struct {
	fd int
	// spare is where the next reply is read to, and stays for as long as it is used.
	spare     []byte
	committed bool
}

// Open returns a connection to nftables.
func Open() (*Conn, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_NETFILTER)
	if err != nil {
		return nil, fmt.Errorf("cannot reach nftables: %w; the firewall needs Linux 5.11 or later with nf_tables", err)
	}
	// This keeps an error from quoting the whole of its message. Nothing depends on it.
	_ = unix.SetsockoptInt(fd, unix.SOL_NETLINK, unix.NETLINK_CAP_ACK, 1)
	return &Conn{fd: fd}, nil
}

// Close releases the socket. Whoever releases one waits until the kernel has freed
// what was last deleted, which takes an RCU grace period: as long as all the rest of
// close-port. The change is in force by then, so the wait is left to the kernel. It
// releases in the background a socket that is stranded in a Unix socket's own queue.
func (c *Conn) Close() error {
	if c.committed {
		if pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0); err == nil {
			sender, receiver := pair[0], pair[1]
			defer unix.Close(sender) // last, since releasing it starts the kernel's search
			defer unix.Close(receiver)
			_ = unix.Sendmsg(sender, nil, unix.UnixRights(c.fd, receiver), nil, 0) // at worst we wait
		}
	}
	return unix.Close(c.fd)
}

const (
	nfHeader     = 4 // struct nfgenmsg
	messageStart = unix.SizeofNlMsghdr + nfHeader
)

// header is what precedes a message's attributes.
type header struct {
	kind, flags uint16
	sequence    uint32
	family      Family
	resource    uint16
}

func request(message, flags uint16, family Family) header {
	return header{kind: unix.NFNL_SUBSYS_NFTABLES<<8 | message, flags: flags, family: family}
}

func appendMessage(to []byte, h header, attrs Attrs) []byte {
	to = binary.NativeEndian.AppendUint32(to, uint32(messageStart+len(attrs)))
	to = binary.NativeEndian.AppendUint16(to, h.kind)
	to = binary.NativeEndian.AppendUint16(to, h.flags|unix.NLM_F_REQUEST)
	to = binary.NativeEndian.AppendUint32(to, h.sequence)
	to = append(to, 0, 0, 0, 0, byte(h.family), unix.NFNETLINK_V0)
	return append(binary.BigEndian.AppendUint16(to, h.resource), attrs...)
}

// reply is one object that the kernel described.
type reply struct {
	family Family
	Attrs
}

// errInterrupted means that the ruleset changed while it was being listed.
var errInterrupted = errors.New("the ruleset keeps changing; try again when the program that changes it has finished")

// ask sends a request and returns the objects in the answer.
func (c *Conn) ask(h header, attrs Attrs) ([]reply, error) {
	const attempts = 20
	for range attempts {
		if err := c.send(appendMessage(nil, h, attrs)); err != nil {
			return nil, err
		}
		if replies, err := c.drain(); !errors.Is(err, errInterrupted) {
			return replies, err
		}
	}
	return nil, errInterrupted
}

func (c *Conn) send(parts ...[]byte) error {
	_, err := unix.SendmsgBuffers(c.fd, parts, nil, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}, 0)
	return err
}

// drain reads until the socket is empty. Of several errors it returns the first.
func (c *Conn) drain() (replies []reply, first error) {
	const longestReply = 36 << 10
	for {
		if len(c.spare) < longestReply {
			c.spare = make([]byte, 4*longestReply)
		}
		n, err := unix.Read(c.fd, c.spare)
		switch {
		case errors.Is(err, unix.EAGAIN):
			return replies, first
		case errors.Is(err, unix.ENOBUFS): // only errors can overflow, and the earliest are kept
			continue
		case err != nil:
			return nil, err
		}
		messages, err := syscall.ParseNetlinkMessage(c.spare[:n])
		if err != nil {
			return nil, err
		}
		c.spare = c.spare[align(n):]
		for _, message := range messages {
			if err := failure(message); err != nil && first == nil {
				first = err
			} else if message.Header.Type >= unix.NLMSG_MIN_TYPE && len(message.Data) >= nfHeader {
				replies = append(replies, reply{Family(message.Data[0]), message.Data[nfHeader:]})
			}
		}
	}
}

// refusal is the kernel's objection to the message with a sequence number.
type refusal struct {
	syscall.Errno
	sequence uint32
}

func (r refusal) Unwrap() error { return r.Errno }

func failure(message syscall.NetlinkMessage) error {
	h := message.Header
	if (h.Type == unix.NLMSG_ERROR || h.Type == unix.NLMSG_DONE) && len(message.Data) >= 4 {
		if code := int32(binary.NativeEndian.Uint32(message.Data)); code < 0 {
			return refusal{syscall.Errno(-code), h.Seq}
		}
	}
	if h.Flags&unix.NLM_F_DUMP_INTR != 0 {
		return errInterrupted
	}
	return nil
}

// growBuffer tries to make the socket take size bytes at once, and returns how many it
// takes. Without privilege over the whole machine, that is a few hundred kilobytes.
func (c *Conn) growBuffer(size int) int {
	const reserved, usual = 1024, 64 << 10
	if size <= usual {
		return usual
	}
	if unix.SetsockoptInt(c.fd, unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, size) != nil {
		_ = unix.SetsockoptInt(c.fd, unix.SOL_SOCKET, unix.SO_SNDBUF, size) // the outcome is read back
	}
	granted, err := unix.GetsockoptInt(c.fd, unix.SOL_SOCKET, unix.SO_SNDBUF)
	if err != nil {
		return usual
	}
	return granted - reserved
}

// explain adds what was being done, and advice, to an error from the kernel.
func explain(doing string, err error) error {
	var advice string
	switch {
	case err == nil:
		return nil
	case errors.Is(err, unix.EPERM):
		advice = "; run as root"
	case errors.Is(err, unix.EOPNOTSUPP):
		advice = "; the firewall needs Linux 5.11 or later with nf_tables"
	case errors.Is(err, unix.EMSGSIZE):
		advice = "; outside a user namespace, or with a higher net.core.wmem_max, a transaction can be larger"
	}
	return fmt.Errorf("cannot %s: %w%s", doing, err, advice)
}

// BufferIsLimited reports whether the caller lacks the privilege to enlarge a
// socket's buffer at will, as root does in a user namespace.
func BufferIsLimited() bool {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(fd) }()
	return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, 0) != nil
}
