package service

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
	"unicode"

	"portcullis/unitstate/disk"
)

const (
	keptBytes = 4096
	keptLines = 12
)

// Check runs the service's check command, if it has one. A check that fails,
// hangs or cannot start gives an *UnhealthyError.
func (*Systemd) Check(ctx context.Context, s Service) error {
	if len(s.Check) == 0 {
		return nil
	}
	output, err := run(ctx, s.timeout(), s.Check...)
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	cause := fmt.Sprintf("failed its check %q (%v)", strings.Join(s.Check, " "), err)
	return &UnhealthyError{Service: s.Name, Cause: cause, Output: output}
}

// journal returns what a unit has logged since a moment, or "" if that cannot be read.
func journal(ctx context.Context, unit string, since time.Time) string {
	// The last lines may not be in the journal until it is synced, which only root may ask for.
	_, _ = run(ctx, 2*time.Second, "journalctl", "--sync")
	output, err := run(ctx, 3*time.Second, "journalctl", "--quiet", "--no-pager", "--output=cat",
		"--unit="+unit, fmt.Sprintf("--since=@%d.%06d", since.Unix(), since.Nanosecond()/1000))
	if err != nil {
		return ""
	}
	return output
}

// run returns the end of a command's output. At the time-out its whole process group is killed.
func run(ctx context.Context, timeout time.Duration, argv ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var output tail
	cmd := exec.CommandContext(ctx, locate(argv[0]), argv[1:]...)
	cmd.Dir = "/"
	cmd.Env = withSystemPath(cmd.Environ())
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	err := cmd.Run()
	switch {
	case errors.Is(err, exec.ErrWaitDelay): // It succeeded, and left a child holding its output.
		err = nil
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		err = fmt.Errorf("no result in %v", timeout)
	}
	return output.String(), err
}

// locate searches the system's PATH after the caller's, which under cron or su lacks the sbin folders.
func locate(program string) string {
	if _, err := exec.LookPath(program); err == nil || strings.Contains(program, "/") {
		return program
	}
	for _, folder := range filepath.SplitList(disk.SystemPath) {
		if found, err := exec.LookPath(filepath.Join(folder, program)); err == nil {
			return found
		}
	}
	return program
}

func withSystemPath(env []string) []string {
	for i, entry := range env {
		if strings.HasPrefix(entry, "PATH=") && entry != "PATH=" {
			env[i] += ":" + disk.SystemPath
			return env
		}
	}
	return append(env, "PATH="+disk.SystemPath)
}

// tail keeps the end of what is written to it.
type tail struct{ kept []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(0, len(t.kept)-keptBytes):]
	return len(p), nil
}

// String returns the last lines, without control characters.
func (t *tail) String() string {
	text := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, string(t.kept))
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-keptLines):], "\n")
}
