package kernel

import (
	"encoding/binary"
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// Dump asks any netlink protocol to list its objects, and calls each with the
// body of every message in the answer. The body is only valid during the call,
// so a table of any length takes little memory.
func Dump(protocol int, kind uint16, request []byte, each func(body []byte)) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	message, _ := binary.Append(nil, binary.NativeEndian, unix.NlMsghdr{ // it has a fixed size
		Len: uint32(unix.SizeofNlMsghdr + len(request)), Type: kind, Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP,
	})
	if err := unix.Sendto(fd, append(message, request...), 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return err
	}
	buffer := make([]byte, 32<<10) // the most that the kernel puts in one datagram
	for {
		n, err := unix.Read(fd, buffer)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return err
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:n])
		if err != nil {
			return err
		}
		for _, m := range messages {
			if m.Header.Type == unix.NLMSG_DONE || m.Header.Type == unix.NLMSG_ERROR {
				if err := failure(m); !errors.Is(err, errInterrupted) {
					return err
				}
				return nil
			}
			each(m.Data)
		}
	}
}
