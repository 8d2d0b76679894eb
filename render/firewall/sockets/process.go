package sockets

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

// process is a process id. A process can end or be closed to the caller at any
// moment, so its methods answer with nothing rather than with an error.
type process int

// processes returns every visible process, lowest id first.
func processes() []process {
	var all []process
	for _, pid := range numberedEntries("/proc") {
		all = append(all, process(pid))
	}
	return all
}

func numberedEntries(dir string) []int {
	f, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	names, _ := f.Readdirnames(-1)
	var numbers []int
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers
}

func (p process) path(name string) string { return "/proc/" + strconv.Itoa(int(p)) + "/" + name }

func (p process) read(name string) string {
	data, _ := os.ReadFile(p.path(name))
	return string(data)
}

func (p process) name() string { return strings.TrimSuffix(p.read("comm"), "\n") }

// parent returns zero for a process that has none.
func (p process) parent() process {
	// The name, in brackets, may itself hold spaces and brackets.
	stat := p.read("stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) < 2 {
		return 0
	}
	pid, _ := strconv.Atoi(fields[1])
	return process(pid)
}

// ancestry returns p and its ancestors, nearest first.
func (p process) ancestry() []process {
	var line []process
	for ; p > 0 && !slices.Contains(line, p); p = p.parent() {
		line = append(line, p)
	}
	return line
}

// getenv returns a variable of the environment that p was started with.
func (p process) getenv(key string) string {
	for entry := range strings.SplitSeq(p.read("environ"), "\x00") {
		if value, ok := strings.CutPrefix(entry, key+"="); ok {
			return value
		}
	}
	return ""
}

// sockets returns the inodes of p's sockets, in the order of their descriptors.
func (p process) sockets() []uint64 {
	var inodes []uint64
	for _, fd := range numberedEntries(p.path("fd")) {
		target, _ := os.Readlink(p.path("fd/" + strconv.Itoa(fd)))
		if number, ok := strings.CutPrefix(target, "socket:["); ok {
			if inode, err := strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 64); err == nil {
				inodes = append(inodes, inode)
			}
		}
	}
	return inodes
}

// isSSHServer reports whether p is any process of an SSH server.
func (p process) isSSHServer() bool {
	switch p.name() {
	case "sshd", "sshd-session", "dropbear":
		return true
	}
	return false
}

// isSSHListener tells the daemon from its sessions, whose listeners are users'
// forwarded ports. OpenSSH titles a session "sshd: USER", and the daemon
// "sshd: COMMAND [listener] ..." or, before 8.2, not at all.
func (p process) isSSHListener() bool {
	if !p.isSSHServer() {
		return false
	}
	title := p.read("cmdline")
	retitled := strings.HasPrefix(title, "sshd: ") || strings.HasPrefix(title, "sshd-session: ")
	return !retitled || strings.Contains(title, "[listener]")
}

// socketHolders maps each socket to the first of procs that holds it. A service
// is preferred to init, which keeps a copy of every socket that it activates.
func socketHolders(procs []process) map[uint64]process {
	holders := map[uint64]process{}
	for _, p := range procs {
		for _, inode := range p.sockets() {
			if holders[inode] <= 1 {
				holders[inode] = p
			}
		}
	}
	return holders
}
