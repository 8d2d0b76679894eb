// Package undotimer starts the process that undoes a change unless it is
// confirmed in time, and cuts that process loose from the session that started it.
package undotimer

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"

	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/environ"
	"portcullis/unitstate/store"
)

// Command is the hidden "firewall" subcommand that a timer runs.
const Command = "undo-timer"

const (
	// timerLock is held by a running timer, so that sync can replace a dead one.
	timerLock = "undo-timer"
	// readyWord starts the line with which a timer says that it is running.
	// Anything after it is a warning.
	readyWord = "ready"
	// scopeTimeout bounds the wait for systemd, and so for a timer to start.
	scopeTimeout = 5 * time.Second
)

// Now returns the present moment.
func Now() (unitstate.Moment, error) {
	var uptime unix.Timespec
	boot, err := environ.BootID()
	if err == nil {
		err = unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime)
	}
	if err != nil {
		return unitstate.Moment{}, fmt.Errorf("cannot tell the time since boot: %w", err)
	}
	return unitstate.Moment{Boot: boot, Uptime: time.Duration(uptime.Nano()), Wall: time.Now()}, nil
}

// Left returns how long a change may still be confirmed. It is zero when the
// time cannot be told, since undoing is the safe side.
func Left(waiting *unitstate.Unconfirmed) time.Duration {
	now, _ := Now()
	return now.Until(waiting.Deadline)
}

// Timer is the timer of one store.
type Timer struct {
	Root    disk.Root
	Locks   *store.Locks
	Console diag.Console
	Env     environ.Vars
}

// Running reports whether a timer's process is alive.
func (t Timer) Running() bool {
	unlock := t.Locks.TryLock(timerLock)
	if unlock != nil {
		unlock()
	}
	return unlock == nil
}

// Start starts the process that undoes the change named id, and returns once
// that process no longer depends on the caller's session.
func (t Timer) Start(id string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	answers, out, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = answers.Close() }()
	cmd := &exec.Cmd{
		Path: self, Args: []string{"portcullis", "firewall", Command, id},
		// It belongs to no hook, and PORTCULLIS_ROOT may be a relative path.
		Env: t.Env.Without("JUJU_", "PORTCULLIS_"), Dir: "/", Stdout: out, Stderr: out,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if t.Root.Scratch() {
		cmd.Args = append(cmd.Args, "--root", t.Root.Dir())
	}
	if err := errors.Join(cmd.Start(), out.Close()); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()

	_ = answers.SetReadDeadline(time.Now().Add(3 * scopeTimeout))
	line, err := bufio.NewReader(answers).ReadString('\n')
	rest, ready := strings.CutPrefix(line, readyWord)
	if rest = strings.TrimSpace(rest); !ready {
		_ = cmd.Process.Kill()
		return cmp.Or(err, fmt.Errorf("it said %q", rest))
	}
	if rest != "" {
		t.Console.Warn("%s", rest)
	}
	return nil
}

// Detach is the first step of a timer's process. It makes the process outlive its
// session, and then says so on ready. terminated receives a request to end, as
// at shutdown. The caller calls release when the timer's work is done.
func (t Timer) Detach(ctx context.Context, ready io.Writer) (terminated <-chan os.Signal, release func()) {
	// Caught rather than ignored, so that the programs it runs get the defaults.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("-1000"), 0)

	unlock := t.Locks.TryLock(timerLock)
	warning := ""
	if err := t.leaveSession(ctx); err != nil {
		warning = fmt.Sprintf(" the undo timer could not leave this session (%v); if the session is killed, the undo waits for the next sync", err)
	}
	fmt.Fprintln(ready, readyWord+warning)
	if unlock != nil {
		return signals, unlock
	}

	// An earlier change's timer has the lock. Take it over when that one ends.
	ctx, release = context.WithCancel(ctx)
	go func() {
		if unlock, err := t.Locks.Lock(ctx, timerLock); err == nil {
			<-ctx.Done()
			unlock()
		}
	}()
	return signals, release
}

// leaveSession moves this process into a systemd scope of its own, since
// systemd kills whatever a login session or a service leaves behind. Unlike a
// transient service, a scope keeps the caller's namespaces. Under a scratch
// root, systemd is asked only for a process that is in a login session.
func (t Timer) leaveSession(ctx context.Context) error {
	if _, err := os.Stat("/run/systemd/system"); err != nil || os.Geteuid() != 0 {
		return nil // without systemd, a session of its own is enough
	}
	if cgroups, _ := os.ReadFile("/proc/self/cgroup"); t.Root.Scratch() && !strings.Contains(string(cgroups), "/user.slice/") {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, scopeTimeout)
	defer cancel()
	conn, err := systemd.NewWithContext(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	result := make(chan string, 1)
	_, err = conn.StartTransientUnitContext(ctx, fmt.Sprintf("portcullis-undo-%d.scope", os.Getpid()), "fail", []systemd.Property{
		systemd.PropDescription("Portcullis: undo an unconfirmed firewall change"),
		systemd.PropPids(0), // the sender, whichever PID namespace it is in
		{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
	}, result)
	if err != nil {
		return err
	}
	select {
	case outcome := <-result:
		if outcome != "done" {
			return fmt.Errorf("systemd answered %q", outcome)
		}
		return nil
	case <-ctx.Done():
		return fmt.Errorf("systemd did not answer within %s", scopeTimeout)
	}
}
