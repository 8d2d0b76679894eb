package sockets

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"portcullis/render/firewall/kernel"
)

// state is one of the kernel's TCP states, which it also uses for UDP.
type state uint8

const (
	stateEstablished state = 1
	stateUnconnected state = 7
	stateListen      state = 10
)

// The sizes of struct inet_diag_req_v2 and struct inet_diag_msg.
const (
	diagRequestSize = 56
	diagMessageSize = 72
)

// socket is one row of the kernel's socket table.
type socket struct {
	Connection
	uid   uint32
	inode uint64
}

// list returns the IPv4 and IPv6 sockets of one protocol in one state.
//
// It asks sock_diag, which finds listeners without walking the connections.
// A kernel that lacks that module is read through /proc instead.
func list(protocol uint8, st state) ([]socket, error) {
	found, diagErr := listFromDiag(protocol, st)
	if diagErr == nil {
		return found, nil
	}
	found, err := listFromProc(protocol, st)
	if err != nil {
		return nil, fmt.Errorf("cannot list sockets: %w (sock_diag: %w); mount /proc", err, diagErr)
	}
	return found, nil
}

func listFromDiag(protocol uint8, st state) ([]socket, error) {
	var found []socket
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
		request := make([]byte, diagRequestSize)
		request[0], request[1] = family, protocol
		binary.NativeEndian.PutUint32(request[4:], 1<<st)
		if err := kernel.Dump(unix.NETLINK_SOCK_DIAG, unix.SOCK_DIAG_BY_FAMILY, request, func(body []byte) {
			if len(body) >= diagMessageSize {
				found = append(found, parseDiagMessage(body))
			}
		}); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func parseDiagMessage(body []byte) socket {
	width := 16
	if body[0] == unix.AF_INET {
		width = 4
	}
	return socket{
		Connection: Connection{
			Local:  endpoint(body[8:8+width], binary.BigEndian.Uint16(body[4:])),
			Remote: endpoint(body[24:24+width], binary.BigEndian.Uint16(body[6:])),
		},
		uid:   binary.NativeEndian.Uint32(body[64:]),
		inode: uint64(binary.NativeEndian.Uint32(body[68:])),
	}
}

func endpoint(address []byte, port uint16) netip.AddrPort {
	a, _ := netip.AddrFromSlice(address)
	return netip.AddrPortFrom(a.Unmap(), port)
}

func listFromProc(protocol uint8, st state) ([]socket, error) {
	path := "/proc/thread-self/net/tcp"
	if protocol == unix.IPPROTO_UDP {
		path = "/proc/thread-self/net/udp"
	}
	v4, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	v6, err := os.ReadFile(path + "6")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return parseProcTable(string(v4)+string(v6), st), nil
}

// parseProcTable reads the rows of /proc/net/tcp and its like that are in state st.
func parseProcTable(text string, st state) []socket {
	var found []socket
	wanted := fmt.Sprintf("%02X", uint8(st))
	for line := range strings.Lines(text) {
		f := strings.Fields(line)
		if len(f) < 10 || f[3] != wanted {
			continue
		}
		local, okLocal := parseProcEndpoint(f[1])
		remote, okRemote := parseProcEndpoint(f[2])
		uid, errUID := strconv.ParseUint(f[7], 10, 32)
		inode, errInode := strconv.ParseUint(f[9], 10, 64)
		if okLocal && okRemote && errUID == nil && errInode == nil {
			found = append(found, socket{Connection{local, remote}, uint32(uid), inode})
		}
	}
	return found
}

// parseProcEndpoint reads "0100007F:0016", whose address is 32-bit words in the host's byte order.
func parseProcEndpoint(text string) (netip.AddrPort, bool) {
	address, portText, _ := strings.Cut(text, ":")
	raw, errAddress := hex.DecodeString(address)
	port, errPort := strconv.ParseUint(portText, 16, 16)
	if errAddress != nil || errPort != nil || (len(raw) != 4 && len(raw) != 16) {
		return netip.AddrPort{}, false
	}
	for i := 0; i < len(raw); i += 4 {
		binary.NativeEndian.PutUint32(raw[i:], binary.BigEndian.Uint32(raw[i:]))
	}
	return endpoint(raw, uint16(port)), true
}
