package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Output is how a command ended.
type Output struct {
	Args           []string
	Stdout, Stderr string
	// Code is the exit status, or -1 after a signal or if the command never ran.
	Code int
}

// String describes the whole outcome, for a failure message.
func (o Output) String() string {
	return fmt.Sprintf("%q: exit %d\nstdout: %s\nstderr: %s", o.Args, o.Code, o.Stdout, o.Stderr)
}

// Err returns nil if the command succeeded.
func (o Output) Err() error {
	if o.Code != 0 {
		return fmt.Errorf("%v", o)
	}
	return nil
}

// Run runs a command as root in /root, and returns its stdout. It must succeed.
func (m *Machine) Run(args ...string) string {
	m.t.Helper()
	return m.Feed("", args...)
}

// Feed is Run with something on stdin.
func (m *Machine) Feed(stdin string, args ...string) string {
	m.t.Helper()
	out := m.try(stdin, args)
	if out.Code != 0 {
		m.t.Fatalf("on %s, %v", m.Name, out)
	}
	return out.Stdout
}

// Sh is Run for a bash script, which stops at the first command that fails.
func (m *Machine) Sh(script string) string {
	m.t.Helper()
	return m.Run(bash(script)...)
}

// Try runs a command that may fail. It is killed when Patience runs out.
func (m *Machine) Try(args ...string) Output { return m.try("", args) }

// TrySh is Try for a bash script.
func (m *Machine) TrySh(script string) Output { return m.Try(bash(script)...) }

func bash(script string) []string { return []string{"bash", "-euo", "pipefail", "-c", script} }

func (m *Machine) try(stdin string, args []string) Output {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := m.Command(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	start := time.Now()
	if err := cmd.Run(); cmd.ProcessState.ExitCode() < 0 {
		fmt.Fprintf(&stderr, "\n(%v)", err)
	}
	if took := time.Since(start); took > 5*time.Second {
		m.t.Logf("on %s, %.100q took %v", m.Name, strings.Join(args, " "), took.Round(time.Second))
	}
	return Output{args, stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Command returns a command that will run on the machine, for a test that needs
// its pipes. Add variables with env(1): the environment is the machine's own.
func (m *Machine) Command(ctx context.Context, args ...string) *exec.Cmd {
	enter := []string{
		"--target", strconv.Itoa(m.PID()), "--mount", "--uts", "--ipc", "--net", "--pid", "--cgroup",
		// The fork is left to timeout, with no limit: nsenter would stop whenever
		// its child did, and so hold up a shutdown for ever.
		"--no-fork", "/usr/bin/timeout", "--foreground", "0",
		"/usr/bin/env", "-i", "-C", "/root", "HOME=/root", "USER=root", "LANG=C.UTF-8",
		"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/snap/bin",
	}
	if m.unprivileged && m.booted.Load() != nil {
		enter = append([]string{"--user"}, enter...)
	}
	cmd := exec.CommandContext(ctx, "nsenter", append(enter, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if s := m.booted.Load(); s != nil {
		cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(s.cgroup.Fd())
	}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	// A daemon that the command leaves behind may hold its output open.
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// A Process is a command that runs while its test goes on.
type Process struct {
	// PID is the machine's own number for it.
	PID int

	m              *Machine
	args           []string
	stdout, stderr buffer
	done           chan struct{}
	code           int
}

// Start starts a command. If nothing ends it sooner, it dies with the machine.
func (m *Machine) Start(args ...string) *Process {
	m.t.Helper()
	p := &Process{m: m, args: args, done: make(chan struct{})}
	reader, writer, err := os.Pipe()
	check(m.t, err)
	defer reader.Close()
	cmd := m.Command(context.Background(), append([]string{"sh", "-c", `echo $$ >&3; exec "$@" 3>&-`, "sh"}, args...)...)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = &p.stdout, &p.stderr, []*os.File{writer}
	check(m.t, cmd.Start())
	go func() {
		_ = cmd.Wait() // The exit status says it all.
		p.code = cmd.ProcessState.ExitCode()
		close(p.done)
	}()
	check(m.t, writer.Close())
	_, err = fmt.Fscan(reader, &p.PID)
	check(m.t, err)
	return p
}

// Signal sends a signal to the process alone, and reports whether it was still there.
func (p *Process) Signal(signal syscall.Signal) bool {
	return p.m.Try("kill", "-"+strconv.Itoa(int(signal)), strconv.Itoa(p.PID)).Code == 0
}

// Stdout returns what the process has printed so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what the process has complained of so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for the process to end.
func (p *Process) Wait() Output {
	p.m.t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.m.t.Fatalf("on %s, %q still runs after %v\n%s%s", p.m.Name, p.args, Patience, p.Stdout(), p.Stderr())
	}
	return Output{p.args, p.Stdout(), p.Stderr(), p.code}
}

// A buffer can be read while it is written.
type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
