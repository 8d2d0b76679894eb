package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"portcullis/integration/wire"
)

// A system is one boot of a machine.
type system struct {
	pid    int
	cgroup *os.File
	ended  chan struct{}
}

// Reboot shuts a systemd host down in good order and boots it again. Its files
// stay; /run and the network namespace, with every rule in it, are new.
func (m *Machine) Reboot() {
	m.t.Helper()
	const startRebootTarget = syscall.Signal(39) // SIGRTMIN+5
	m.restart(startRebootTarget)
}

// Crash is Reboot with no shutdown: every process dies at once.
func (m *Machine) Crash() {
	m.t.Helper()
	m.restart(syscall.SIGKILL)
}

func (m *Machine) restart(signal syscall.Signal) {
	m.t.Helper()
	s := m.booted.Swap(nil)
	if s == nil {
		m.t.Fatalf("%s cannot reboot; set Options.Systemd", m.Name)
		return
	}
	check(m.t, syscall.Kill(s.pid, signal))
	select {
	case <-s.ended:
	case <-time.After(Patience):
		m.t.Fatalf("%s is still shutting down after %v", m.Name, Patience)
	}
	check(m.t, m.Client.Net().Disconnect(m.cable()))
	check(m.t, m.Client.Net().ForgetNeighbours("eth0"))
	if !m.unprivileged {
		m.newNamespace()
		m.reconnect()
	}
	m.boot()
}

func (m *Machine) reconnect() {
	m.t.Helper()
	m.plugIn()
	for _, start := range m.servers {
		start()
	}
}

// everyBoot starts a server now, and again before each later boot.
func (m *Machine) everyBoot(start func()) {
	m.t.Helper()
	m.servers = append(m.servers, start)
	start()
}

// boot starts systemd in the machine's present network namespace, and waits
// until it has started its units, whether or not they all worked.
func (m *Machine) boot() {
	m.t.Helper()
	cgroup, err := os.Open(m.cgroup)
	check(m.t, err)
	defer cgroup.Close()

	var console buffer
	step := "boot"
	if m.unprivileged {
		step = "boot_unprivileged"
	}
	cmd := exec.Command("nsenter", "--target", strconv.Itoa(m.shell), "--mount", "--uts", "--ipc", "--pid", "--cgroup",
		setupPath, step)
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin"}
	cmd.Stdout, cmd.Stderr = &console, &console
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, UseCgroupFD: true, CgroupFD: int(cgroup.Fd())}
	check(m.t, m.Net().Do(cmd.Start))
	s := &system{ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // It fails however the boot ends.
		close(s.ended)
	}()
	await := func(try func() error) {
		m.t.Helper()
		Eventually(m.t, func() error {
			select {
			case <-s.ended:
				m.t.Fatalf("%s did not boot:\n%s", m.Name, &console)
			default:
			}
			return try()
		})
	}

	scope := filepath.Join(m.cgroup, "payload/init.scope")
	await(func() (err error) {
		s.pid, err = systemdIn(scope)
		return err
	})
	s.cgroup, err = os.Open(scope)
	check(m.t, err)
	m.t.Cleanup(func() { check(m.t, s.cgroup.Close()) })
	m.booted.Store(s)
	await(func() error {
		state := strings.TrimSpace(m.Try("systemctl", "is-system-running", "--wait").Stdout)
		if state != "running" && state != "degraded" {
			return fmt.Errorf("%s is %q:\n%s", m.Name, state, &console)
		}
		return nil
	})
	if m.unprivileged {
		ns, err := wire.NamespaceOf(s.pid)
		check(m.t, err)
		m.useNamespace(ns)
		m.reconnect()
	}
	if m.Try("systemctl", "is-active", "firewalld").Code == 0 {
		m.AwaitFirewalld()
	}
}

// systemdIn finds the process in a cgroup that is PID 1 of its own namespace.
func systemdIn(cgroup string) (int, error) {
	pids, err := os.ReadFile(filepath.Join(cgroup, "cgroup.procs"))
	if err != nil {
		return 0, err
	}
	for pid := range strings.FieldsSeq(string(pids)) {
		status, _ := os.ReadFile("/proc/" + pid + "/status") // Others come and go.
		for line := range strings.Lines(string(status)) {
			if strings.HasPrefix(line, "NSpid:") && strings.HasSuffix(line, "\t1\n") {
				return strconv.Atoi(pid)
			}
		}
	}
	return 0, fmt.Errorf("systemd is not in %s", cgroup)
}
