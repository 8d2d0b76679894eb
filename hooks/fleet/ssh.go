package fleet

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"
	"unicode"
)

const (
	// sshFailure is ssh's exit status for its own errors.
	sshFailure = 255
	// maxOutput is how much of the end of a host's output is kept.
	maxOutput = 16 << 20
)

// connectionError is a failure of the connection rather than of the command
// run over it, which may or may not have run.
type connectionError struct{ cause string }

func (e connectionError) Error() string { return e.cause }

// run runs a command over a connection of its own, and returns its output.
func (r *remote) run(ctx context.Context, timeout time.Duration, command string, stdin []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var stdout, stderr tail
	cmd := exec.CommandContext(ctx, "ssh", append(slices.Clip(r.ssh), command)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(stdin), &stdout, &stderr
	cmd.WaitDelay = time.Second // a ProxyCommand may outlive ssh and hold its output open
	err := cmd.Run()

	message := strings.TrimPrefix(oneLine(string(stderr)), "ERROR ")
	var exit *exec.ExitError
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return stdout, nil
	case errors.Is(ctx.Err(), context.Canceled):
		return nil, connectionError{"the push was interrupted"}
	case ctx.Err() != nil:
		return nil, connectionError{"no answer within " + timeout.String()}
	case !errors.As(err, &exit):
		return nil, fmt.Errorf("cannot run ssh: %w; install the OpenSSH client", err)
	case exit.ExitCode() == sshFailure || !exit.Exited():
		return nil, connectionError{cmp.Or(message, "the connection was lost") + sshFix(message)}
	}
	return nil, errors.New(cmp.Or(message, "the remote command ended with "+exit.String()) + sshFix(message))
}

func sshFix(message string) string {
	switch {
	case strings.Contains(message, "Host key verification failed"):
		return "; log in once by hand to check the host's key"
	case strings.Contains(message, "Permission denied ("):
		return "; give the host a key, or load one into ssh-agent, as push never asks for a password"
	case strings.Contains(message, "sudo:"):
		return "; log in as root, or as a user who may use sudo without a password"
	}
	return ""
}

// oneLine joins the last few lines of text, and drops what could drive a terminal.
func oneLine(text string) string {
	const keep = 3
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	return strings.TrimSuffix(withoutControls(strings.Join(lines[max(len(lines)-keep, 0):], " ")), ".")
}

func withoutControls(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' {
			return ' '
		}
		return r
	}, text)
}

// tail keeps at least the last maxOutput bytes written to it, in bounded memory.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	if *t = append(*t, p...); len(*t) > 2*maxOutput {
		*t = append((*t)[:0], (*t)[len(*t)-maxOutput:]...)
	}
	return len(p), nil
}
