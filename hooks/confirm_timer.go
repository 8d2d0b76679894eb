package hooks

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
	"slices"
	"strings"
	"syscall"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
	"golang.org/x/sys/unix"

	"portcullis/unitstate"
)

// TimerCommand is the hidden "firewall" subcommand that calls RunTimer.
const TimerCommand = "undo-timer"

const (
	// timerLock is held by a running timer, so that sync can replace a dead one.
	timerLock = "undo-timer"
	// timerReady is the timer's first word. Anything after it is a warning.
	timerReady = "ready"
	// timerPoll is how soon a timer notices that it is no longer needed.
	timerPoll = 250 * time.Millisecond
	// scopeTimeout bounds the wait for systemd, and so for a timer to start.
	scopeTimeout = 5 * time.Second
	// undoPatience is how long a timer goes on trying an undo that fails.
	undoPatience = time.Hour
)

func moment() (unitstate.Moment, error) {
	var uptime unix.Timespec
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err == nil {
		err = unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime)
	}
	if err != nil {
		return unitstate.Moment{}, fmt.Errorf("cannot tell the time since boot: %w; mount /proc", err)
	}
	return unitstate.Moment{Boot: strings.TrimSpace(string(boot)), Uptime: time.Duration(uptime.Nano()), Wall: time.Now()}, nil
}

// timeLeft is zero when the time cannot be told, since undoing is the safe side.
func timeLeft(pending *unitstate.Pending) time.Duration {
	now, _ := moment()
	return now.Until(pending.Deadline)
}

func (m *Machine) timerRuns() bool {
	unlock := m.Store.TryLock(timerLock)
	if unlock != nil {
		unlock()
	}
	return unlock == nil
}

// startTimer starts the process that undoes the change named id, and returns
// once that process no longer depends on the caller's session.
func (m *Machine) startTimer(id string) error {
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
		Path: self, Args: []string{"portcullis", "firewall", TimerCommand, id},
		Env: withoutContext(m.Env), Dir: "/", Stdout: out, Stderr: out,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if m.Root.Scratch() {
		cmd.Args = append(cmd.Args, "--root", m.Root.Dir())
	}
	if err := errors.Join(cmd.Start(), out.Close()); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()

	_ = answers.SetReadDeadline(time.Now().Add(3 * scopeTimeout))
	line, err := bufio.NewReader(answers).ReadString('\n')
	warning, ready := strings.CutPrefix(strings.TrimSpace(line), timerReady)
	if !ready {
		_ = cmd.Process.Kill()
		return cmp.Or(err, errors.New(strings.TrimPrefix(warning, "ERROR ")))
	}
	if warning != "" {
		m.Warn("%s", strings.TrimSpace(warning))
	}
	return nil
}

// RunTimer waits until the change named id is confirmed, replaced or overdue,
// and in the last case undoes it. It tells its starter on ready when it is safe
// from the end of the session. Told to terminate, as at shutdown, it undoes the
// change at once rather than leave it unwatched.
func (m *Machine) RunTimer(ctx context.Context, id string, ready io.Writer) error {
	// Caught rather than ignored, so that the programs it runs get the defaults.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGPIPE)
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("-1000"), 0)

	m.Store.Waiting = nil // the first line written must be the one that says ready
	defer m.holdTimerLock(ctx)()

	warning := ""
	if err := m.leaveSession(ctx); err != nil {
		warning = fmt.Sprintf(" the undo timer could not leave this session (%v); if the session is killed, the undo waits for the next sync", err)
	}
	_, _ = fmt.Fprintln(ready, timerReady+warning)

	// The starter holds the commit lock until the change is stored or given up.
	_, _ = m.Store.Update(ctx, undoReason, func(*unitstate.State) error { return nil })

	for due := false; !due; {
		wait := timerPoll
		state, err := m.Store.Load()
		switch {
		case err != nil: // restoring the state may bring the change back
		case state.Commit.Generation == 0:
			return nil
		case state.Firewall.Pending == nil && state.Commit.Reason != confirmReason:
			// Whoever undid the change may have been cut off before enforcing that.
			return m.enforce(ctx, Pass{})
		case state.Firewall.Pending == nil, state.Firewall.Pending.ID != id:
			return nil
		default:
			wait = min(wait, timeLeft(state.Firewall.Pending))
		}
		select {
		case <-time.After(wait):
			due = wait == 0
		case <-terminated:
			return m.undoNow(ctx, id)
		}
	}
	return m.undoOverdue(ctx, terminated)
}

// holdTimerLock takes the lock now or, without waiting for that, as soon as an
// earlier change's timer lets it go.
func (m *Machine) holdTimerLock(ctx context.Context) (release func()) {
	if unlock := m.Store.TryLock(timerLock); unlock != nil {
		return unlock
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		if unlock, err := m.Store.Lock(ctx, timerLock); err == nil {
			<-ctx.Done()
			unlock()
		}
	}()
	return cancel
}

// undoOverdue converges until that works: nobody may be able to log in and try again.
func (m *Machine) undoOverdue(ctx context.Context, terminated <-chan os.Signal) error {
	giveUp := time.After(undoPatience)
	for pause := time.Second; ; pause = min(2*pause, time.Minute) {
		err := m.enforce(ctx, Pass{})
		if err == nil {
			return nil
		}
		select {
		case <-time.After(pause):
		case <-terminated:
			return err
		case <-giveUp:
			return err
		}
	}
}

// leaveSession moves this process into a systemd scope of its own, since
// systemd kills whatever a login session or a service leaves behind. Unlike a
// transient service, a scope keeps the caller's namespaces. Under a scratch
// root, systemd is asked only for a process that is in a login session.
func (m *Machine) leaveSession(ctx context.Context) error {
	if _, err := os.Stat("/run/systemd/system"); err != nil || os.Geteuid() != 0 {
		return nil // without systemd, a session of its own is enough
	}
	if cgroups, _ := os.ReadFile("/proc/self/cgroup"); m.Root.Scratch() && !strings.Contains(string(cgroups), "/user.slice/") {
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

// withoutContext returns env less what ties a process to a hook or to a relative root.
func withoutContext(env Environ) []string {
	return slices.DeleteFunc(append([]string{}, env...), func(pair string) bool {
		return strings.HasPrefix(pair, "JUJU_") || strings.HasPrefix(pair, "PORTCULLIS_")
	})
}
