package fleet

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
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

// Login says how ssh reaches a host. What is zero is left to ssh's configuration.
type Login struct {
	Address string // a name, an address or an alias from ssh's configuration
	Port    uint16
	User    string
	KeyPath string
}

// Check refuses what ssh, or a ProxyCommand that it hands a name to, could
// take for anything but a name.
func (l Login) Check() error {
	plain := func(text, symbols string) bool {
		return !strings.HasPrefix(text, "-") && !strings.ContainsFunc(text, func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(symbols, r)
		})
	}
	switch {
	case l.Address == "" || !plain(l.Address, "._-:%"):
		return fmt.Errorf("ssh address %q is not a host name or an IP address; give the user and port under their own keys", l.Address)
	case !plain(l.User, "._-@"):
		return fmt.Errorf("ssh user %q is not a user name; use letters, digits and . _ - @, or set it in ssh's configuration", l.User)
	case strings.Contains(l.KeyPath, "${") || strings.ContainsFunc(l.KeyPath, unicode.IsControl):
		return fmt.Errorf("ssh key path %q holds a variable or a control character; write the path out", l.KeyPath)
	}
	return nil
}

// sshArgs returns ssh's arguments, up to and including the destination.
func (l Login) sshArgs(config string) []string {
	args := []string{"-T"}
	for _, option := range []string{
		// A shared connection is one that the old rules let in: it would prove nothing.
		"ControlMaster=no", "ControlPath=none",
		"BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=3", "ServerAliveCountMax=3",
		"ClearAllForwardings=yes", "RemoteCommand=none", "LogLevel=ERROR",
	} {
		args = append(args, "-o", option)
	}
	if config != "" {
		args = append(args, "-F", config)
	}
	if l.Port != 0 {
		args = append(args, "-p", strconv.Itoa(int(l.Port)))
	}
	if l.User != "" {
		args = append(args, "-l", l.User)
	}
	if l.KeyPath != "" {
		// Unlike -i, this form has a way to say a percent sign.
		escaped := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(l.KeyPath)
		args = append(args, "-o", `IdentityFile="`+escaped+`"`)
	}
	return append(args, "--", l.Address)
}

// connectionError is a failure of the connection rather than of the command
// run over it, which may or may not have run.
type connectionError struct{ cause string }

func (e connectionError) Error() string { return e.cause }

// run runs a command over a connection of its own, and returns its output.
func (r *remote) run(ctx context.Context, timeout time.Duration, command string, stdin []byte) ([]byte, error) {
	if err := r.login.Check(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var stdout, stderr tail
	cmd := exec.CommandContext(ctx, "ssh", append(r.login.sshArgs(r.config), command)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(stdin), &stdout, &stderr
	cmd.WaitDelay = time.Second // a ProxyCommand may outlive ssh and hold its output open
	err := cmd.Run()

	said := strings.TrimPrefix(oneLine(string(stderr)), "ERROR ")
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
		return nil, connectionError{cmp.Or(said, "the connection was lost") + sshMend(said)}
	}
	return nil, errors.New(cmp.Or(said, "the remote command ended with "+exit.String()) + sshMend(said))
}

func sshMend(said string) string {
	switch {
	case strings.Contains(said, "Host key verification failed"):
		return "; log in once by hand to check the host's key"
	case strings.Contains(said, "Permission denied ("):
		return "; give the host a key, or load one into ssh-agent, as push never asks for a password"
	case strings.Contains(said, "sudo:"):
		return "; log in as root, or as a user who may use sudo without a password"
	}
	return ""
}

// oneLine joins the last few lines of text, and drops what could drive a terminal.
func oneLine(text string) string {
	const keep = 3
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	return strings.TrimSuffix(printable(strings.Join(lines[max(len(lines)-keep, 0):], " ")), ".")
}

func printable(text string) string {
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
