// Package remote gives tests a lab host that an operator reaches only over SSH.
package remote

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"portcullis/integration/lab"
)

// The operator sits at the lab's client, 10.0.0.2 and fd00::2.
const (
	DenyOperator = "rules: [{name: no-operator, action: deny, source: [10.0.0.2, 'fd00::2']}]\n"
	DenyGuest    = "rules: [{name: no-guest, action: deny, source: 192.0.2.7}]\n"
)

// NewHost runs sshd, serves port 80, and has the policies above in /srv.
func NewHost(t *testing.T, options lab.Options) *lab.Machine {
	t.Helper()
	options.SSH = true
	host := lab.NewHost(t, options)
	host.Serve("80/tcp")
	host.WriteFile("/srv/operator.yaml", DenyOperator, 0o644)
	host.WriteFile("/srv/guest.yaml", DenyGuest, 0o644)
	return host
}

// Sudo is the command line with which the operator runs a command under sudo.
func Sudo(address, command string, options ...string) []string {
	return append(append([]string{"ssh"}, options...), "ops@"+address, "sudo "+command)
}

// Await waits until the operator gets that result at port 80.
func Await(t *testing.T, host *lab.Machine, want lab.Result) {
	t.Helper()
	lab.Eventually(t, func() error {
		if got := host.Inbound("10.0.0.2", "80/tcp"); got != want {
			return fmt.Errorf("the operator gets %v, want %v", got, want)
		}
		return nil
	})
}

// UndoTimers returns the process ids of the host's undo timers.
func UndoTimers(host *lab.Machine) []string {
	return strings.Fields(host.Try("pgrep", "-f", "^portcullis firewall undo-timer").Stdout)
}

// AwaitNoTimer waits until no undo timer runs.
func AwaitNoTimer(t *testing.T, host *lab.Machine) {
	t.Helper()
	lab.Eventually(t, func() error {
		if len(UndoTimers(host)) > 0 {
			return errors.New("an undo timer still runs")
		}
		return nil
	})
}
