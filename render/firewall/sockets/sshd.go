package sockets

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"portcullis/unitstate/disk"
)

const (
	standardSSHPort = 22

	// cacheThreshold is the number of processes below which searching them all
	// is cheap enough not to leave a file behind.
	cacheThreshold = 64
)

// SSHServer finds the ports of the host's SSH server.
type SSHServer struct {
	// Root is where configuration is read from.
	Root disk.Root
	// Cache, if set, is the real path of a cache file in a private folder. Ports
	// records there which listeners are an SSH server's, so that later calls need not
	// search the processes again. Commands that promise to write nothing leave it empty.
	Cache string
}

// Ports returns, sorted, the TCP ports that must stay reachable for SSH: 22,
// those that a running sshd or dropbear listens on, and those that sshd's
// configuration or its systemd socket unit name. The files keep the answer
// right at boot and while sshd restarts; one that cannot be read adds nothing.
//
// Only a server run by root or by the caller counts, so that no other user can
// hold a port open by naming a program sshd.
func (s SSHServer) Ports() ([]uint16, error) {
	ports := append(s.configuredPorts(), standardSSHPort)
	listening, err := list(unix.IPPROTO_TCP, stateListen)
	if err != nil {
		return nil, err
	}
	caller := int64(os.Geteuid())
	candidates := slices.DeleteFunc(listening, func(l socket) bool {
		trusted := l.uid == 0 || int64(l.uid) == caller
		return !trusted || l.Local.Addr().IsLoopback() || slices.Contains(ports, l.Local.Port())
	})
	if len(candidates) > 0 {
		isSSH := s.identify(candidates)
		for _, l := range candidates {
			if isSSH[l.inode] {
				ports = append(ports, l.Local.Port())
			}
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports), nil
}

// identify reports, by inode, whether each listener is an SSH server's. The
// kernel cannot name a socket's holder, so finding out means visiting every
// process. With a few thousand of them that takes several times as long as the
// rest of a port call. The answer never changes for one socket, so it is cached.
func (s SSHServer) identify(listeners []socket) map[uint64]bool {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	cache, _ := os.ReadFile(s.Cache)
	known := parseCache(string(cache), string(boot))
	if !slices.ContainsFunc(listeners, func(l socket) bool { _, ok := known[l.inode]; return !ok }) {
		return known
	}

	procs := processes()
	worthCaching := s.Cache != "" && len(procs) >= cacheThreshold && os.Geteuid() == 0
	holders := socketHolders(slices.DeleteFunc(procs, func(p process) bool { return !p.isSSHListener() }))
	isSSH := make(map[uint64]bool, len(listeners))
	for _, l := range listeners {
		isSSH[l.inode] = holders[l.inode] != 0
	}
	if worthCaching {
		// Nothing is lost if this fails or is cut short: the next call searches again.
		s.writeCache(formatCache(isSSH, string(boot)))
	}
	return isSSH
}

// writeCache neither syncs nor renames. Its callers hold the firewall lock, and
// a file that is cut short has fewer answers but no wrong one.
func (s SSHServer) writeCache(text string) {
	if file, err := os.OpenFile(s.Cache, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|unix.O_NOFOLLOW, 0o600); err == nil {
		_, _ = file.WriteString(text)
		_ = file.Close()
	}
}

func formatCache(isSSH map[uint64]bool, boot string) string {
	var b strings.Builder
	b.WriteString(boot)
	for _, inode := range slices.Sorted(maps.Keys(isSSH)) {
		fmt.Fprintf(&b, "%d %t\n", inode, isSSH[inode])
	}
	return b.String()
}

// parseCache ignores a cache from another boot, whose inodes meant other sockets.
func parseCache(text, boot string) map[uint64]bool {
	text, sameBoot := strings.CutPrefix(text, boot)
	if !sameBoot || boot == "" {
		return nil
	}
	isSSH := map[uint64]bool{}
	for line := range strings.Lines(text) {
		number, answer, _ := strings.Cut(line, " ")
		inode, err := strconv.ParseUint(number, 10, 64)
		if err != nil || (answer != "true\n" && answer != "false\n") {
			return nil
		}
		isSSH[inode] = answer == "true\n"
	}
	return isSSH
}

// read returns nothing for a file that is missing or unreadable.
func (s SSHServer) read(path string) string {
	data, _ := s.Root.ReadFile(path)
	return string(data)
}

// glob returns the paths that match pattern, in order, as seen from inside the root.
func (s SSHServer) glob(pattern string) []string {
	if !strings.ContainsAny(pattern, "*?[") {
		return []string{pattern}
	}
	var paths []string
	for _, dir := range s.glob(filepath.Dir(pattern)) {
		resolved, err := s.Root.Resolve(dir)
		if err != nil {
			continue
		}
		entries, _ := os.ReadDir(resolved)
		for _, entry := range entries {
			if ok, _ := filepath.Match(filepath.Base(pattern), entry.Name()); ok {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths
}
