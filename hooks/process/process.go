// Package process runs a hook's program: in a session of its own, under a
// time-out, with output that a daemon it leaves behind cannot hold open.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// grace is how long a process group has between being asked to end and being killed.
const grace = 2 * time.Second

// Program is something to run. Its standard input is empty.
type Program struct {
	Path string
	Args []string
	Dir  string
	Env  []string
	// Stdout and Stderr must not keep a Write waiting: see output.Queue.
	Stdout, Stderr io.Writer
	Timeout        time.Duration
}

// CutShortError is a program that did not get to exit by itself.
type CutShortError struct {
	// Signal is what killed it, or interrupted us. It is 0 after a time-out.
	Signal syscall.Signal
	// Interrupted is set when the signal came to us, so no more should be run.
	Interrupted bool
	Timeout     time.Duration
}

func (e *CutShortError) Error() string {
	switch {
	case e.Interrupted:
		return "interrupted by " + unix.SignalName(e.Signal)
	case e.Signal != 0:
		return "killed by " + unix.SignalName(e.Signal)
	}
	return fmt.Sprintf("timed out after %s", e.Timeout)
}

// Catch is signal.Notify for those signals that the caller has not told us to
// ignore, as nohup does.
func Catch(c chan<- os.Signal, signals ...os.Signal) {
	for _, sig := range signals {
		if !signal.Ignored(sig) {
			signal.Notify(c, sig)
		}
	}
}

// Run runs the program and returns its exit status. A time-out, or a signal to
// us, ends its whole process group and gives a *CutShortError. What it leaves
// running after exiting by itself is left alone.
func Run(ctx context.Context, p Program) (int, error) {
	signals := make(chan os.Signal, 1)
	Catch(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(signals)

	out, err := newOutput(p.Stdout, p.Stderr)
	if err != nil {
		return 0, err
	}
	defer out.finish()
	cmd := &exec.Cmd{
		Path: p.Path, Args: append([]string{p.Path}, p.Args...), Dir: p.Dir, Env: p.Env, Stdout: out.stdout(), Stderr: out.stderr(),
		// Our locks die with us, so the program must too, or two hooks could run at once.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL},
	}
	// The kernel sends Pdeathsig when the thread that started the program ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := start(cmd); err != nil {
		return 0, err
	}
	cut := supervise(ctx, cmd.Process.Pid, p.Timeout, signals)
	waitErr := cmd.Wait()
	if cut != nil {
		return 0, cut
	}
	if cmd.ProcessState == nil {
		return 0, waitErr
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 0, &CutShortError{Signal: status.Signal()}
	}
	return cmd.ProcessState.ExitCode(), nil
}

// start starts the program as a service manager would, with a umask of 022 and
// none of the caller's open files. Under a hardened sudo a charm would otherwise
// write files that its workload cannot read, and a daemon would hold the lock or
// pipe of a script that wraps us.
func start(cmd *exec.Cmd) error {
	open, _ := os.ReadDir("/proc/self/fd") // with no /proc they are passed on
	for _, file := range open {
		if fd, err := strconv.Atoi(file.Name()); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	defer syscall.Umask(syscall.Umask(0o022))
	return cmd.Start()
}

// supervise returns when the process has ended. It leaves it unreaped, so that
// until then its number cannot name another's process group.
func supervise(ctx context.Context, pid int, timeout time.Duration, signals <-chan os.Signal) *CutShortError {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
			err = unix.Waitid(unix.P_PID, pid, nil, unix.WEXITED|unix.WNOWAIT, nil)
		}
	}()
	cut, ask := &CutShortError{Timeout: timeout}, syscall.SIGTERM
	select {
	case <-ended:
		return nil
	case <-time.After(timeout):
	case <-ctx.Done():
		cut.Signal, cut.Interrupted = ask, true
	case sig := <-signals:
		ask, _ = sig.(syscall.Signal)
		cut.Signal, cut.Interrupted = ask, true
	}
	_ = syscall.Kill(-pid, ask)
	select {
	case <-ended:
	case <-signals:
	case <-time.After(grace):
	}
	_ = syscall.Kill(-pid, syscall.SIGKILL)
	<-ended
	return cut
}
