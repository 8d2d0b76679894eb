package sockets

import (
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Caller returns the SSH connections that this process's operator depends on:
// none at a console, in a service or over loopback, and usually one otherwise.
//
// The connection is found among the sockets of the process's ancestors, since
// sudo removes SSH_CONNECTION. Where that fails, as it does without privilege
// or under mosh, an SSH_CONNECTION of the process or an ancestor is used. A
// terminal multiplexer cuts its shells off from whoever is attached, so inside
// one every SSH session of the host counts.
func Caller() ([]Connection, error) {
	ancestry := process(os.Getpid()).ancestry()
	servers := slices.DeleteFunc(slices.Clone(ancestry), func(p process) bool { return !p.isSSHServer() })
	multiplexed := len(servers) == 0 && slices.ContainsFunc(ancestry, process.isMultiplexer)
	if multiplexed {
		servers = slices.DeleteFunc(processes(), func(p process) bool { return !p.isSSHServer() })
	}
	found, err := sessionsOf(servers)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		found = declaredSession(ancestry)
	}
	return slices.DeleteFunc(found, Connection.overLoopback), nil
}

func (p process) isMultiplexer() bool {
	name := strings.ToLower(p.name())
	return strings.HasPrefix(name, "tmux") || name == "screen" || name == "zellij"
}

// sessionsOf returns the client connection of each SSH server process that has
// one. It is the process's first TCP socket: later ones are forwarded ports.
func sessionsOf(servers []process) ([]Connection, error) {
	if len(servers) == 0 {
		return nil, nil
	}
	established, err := list(unix.IPPROTO_TCP, stateEstablished)
	if err != nil {
		return nil, err
	}
	byInode := make(map[uint64]Connection, len(established))
	for _, s := range established {
		byInode[s.inode] = s.Connection
	}
	var found []Connection
	for _, p := range servers {
		for _, inode := range p.sockets() {
			if c, ok := byInode[inode]; ok {
				if !slices.Contains(found, c) {
					found = append(found, c)
				}
				break
			}
		}
	}
	return found, nil
}

// declaredSession returns the nearest SSH_CONNECTION in ancestry, unless it
// describes a connection to another host or network namespace.
func declaredSession(ancestry []process) []Connection {
	for _, p := range ancestry {
		if c, ok := parseSSHConnection(p.getenv("SSH_CONNECTION")); ok {
			if localAddresses()(c.Local.Addr()) {
				return []Connection{c}
			}
			break
		}
	}
	return nil
}

// parseSSHConnection reads "CLIENT PORT SERVER PORT".
func parseSSHConnection(text string) (Connection, bool) {
	f := strings.Fields(text)
	if len(f) != 4 {
		return Connection{}, false
	}
	var ends [2]netip.AddrPort
	for i := range ends {
		address, errAddress := netip.ParseAddr(f[2*i])
		port, errPort := strconv.ParseUint(f[2*i+1], 10, 16)
		if errAddress != nil || errPort != nil {
			return Connection{}, false
		}
		ends[i] = netip.AddrPortFrom(address.WithZone("").Unmap(), uint16(port))
	}
	return Connection{Remote: ends[0], Local: ends[1]}, true
}
