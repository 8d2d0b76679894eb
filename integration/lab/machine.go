package lab

import (
	"bufio"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"portcullis/integration/wire"
)

const setupPath = "/usr/local/lib/lab-setup"

//go:embed setup.sh
var setupScript string

// A Machine is a client, a host, or a guest behind a host.
type Machine struct {
	Name string
	// IPv4 and IPv6 are the addresses of eth0.
	IPv4, IPv6 string
	// Client is the client of the machine's network.
	Client *Machine

	t       testing.TB
	network *Network
	number  int
	net     atomic.Pointer[wire.Namespace]

	// shell is the PID of the process that holds the machine's files. Commands
	// run beside it, or beside systemd if the machine has booted.
	shell  int
	cgroup string
	booted atomic.Pointer[system]
	// unprivileged is set if systemd runs in a user namespace.
	unprivileged bool
	// servers are started again in each boot's new network namespace.
	servers []func()
}

func (n *Network) machine(name, ipv4, ipv6 string, disk bool) *Machine {
	t := n.t
	t.Helper()
	m := &Machine{Name: name, IPv4: ipv4, IPv6: ipv6, Client: n.Client, t: t, network: n}
	if m.Client == nil {
		m.Client = m
	}
	m.newNamespace()

	base, err := image()
	check(t, err)
	storage := "memory"
	if disk {
		storage = "disk"
	}
	var stderr strings.Builder
	cmd := exec.Command(Checkout(t, "integration/lab/machine.sh"), base, name, storage)
	cmd.Stderr = &stderr
	// In a session of its own, the script outlives a killed test for long enough to clean up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	lifeline, err := cmd.StdinPipe()
	check(t, err)
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	check(t, m.Net().Do(cmd.Start))
	t.Cleanup(func() {
		if err := errors.Join(lifeline.Close(), cmd.Wait()); err != nil {
			t.Errorf("machine %s: %v\n%s", name, err, &stderr)
		}
	})
	_, err = fmt.Fscan(bufio.NewReader(stdout), &m.shell, &m.cgroup)
	check(t, err)

	m.WriteFile(setupPath, setupScript, 0o755)
	return m
}

func (m *Machine) newNamespace() {
	m.t.Helper()
	ns, err := wire.NewNamespace()
	check(m.t, err)
	m.useNamespace(ns)
}

func (m *Machine) useNamespace(ns *wire.Namespace) {
	m.t.Helper()
	m.t.Cleanup(func() { check(m.t, ns.Close()) })
	check(m.t, ns.Sysctl(map[string]string{
		"ipv4/ping_group_range":        "0 2147483647",
		"ipv6/conf/default/accept_dad": "0",
		// With a rate limit, a reject can look like a drop.
		"ipv4/icmp_ratemask":  "0",
		"ipv6/icmp/ratelimit": "0",
		// A new namespace inherits these from the real machine.
		"ipv4/ip_forward":             "0",
		"ipv4/conf/all/rp_filter":     "0",
		"ipv4/conf/default/rp_filter": "0",
	}))
	m.net.Store(ns)
}

// Net returns the machine's network namespace, for sockets of a test's own and
// for calling netlink code in the test's process. A Reboot replaces it.
func (m *Machine) Net() *wire.Namespace { return m.net.Load() }

// PID returns the real machine's number for this machine's first process.
// /proc/PID/root shows its files, though absolute links there lead out of it.
func (m *Machine) PID() int {
	if s := m.booted.Load(); s != nil {
		return s.pid
	}
	return m.shell
}

// Install puts the program under test in /usr/local/bin, with the lean one if that lies beside it.
func (m *Machine) Install() {
	m.t.Helper()
	m.Put(Binary(m.t), "/usr/local/bin/portcullis")
	if _, err := os.Stat(Binary(m.t) + "-tool"); err == nil {
		m.Put(Binary(m.t)+"-tool", "/usr/local/bin/portcullis-tool")
	}
}

// WriteFile makes a file that belongs to root, and any folders above it.
func (m *Machine) WriteFile(path, content string, mode os.FileMode) {
	m.t.Helper()
	m.Feed(content, "install", "-D", "-m", strconv.FormatUint(uint64(mode), 8), "/dev/stdin", path)
}

// ReadFile returns a file's content.
func (m *Machine) ReadFile(path string) string {
	m.t.Helper()
	return m.Run("cat", path)
}

// Exists reports whether there is anything at path, a dangling link included.
func (m *Machine) Exists(path string) bool { return m.Try("stat", path).Code == 0 }

// Put copies a file or a folder from the real machine to path. Root owns the copy.
func (m *Machine) Put(source, path string) {
	m.t.Helper()
	info, err := os.Stat(source)
	check(m.t, err)
	if !info.IsDir() {
		content, err := os.ReadFile(source)
		check(m.t, err)
		m.WriteFile(path, string(content), info.Mode().Perm())
		return
	}
	archive, err := exec.Command("tar", "-C", filepath.Clean(source), "-c", ".").Output()
	check(m.t, err)
	m.Feed(string(archive), "sh", "-ec", `mkdir -p "$0"; tar -C "$0" --no-same-owner -x`, path)
}
