// Package fleet pushes firewall policies to many hosts over the system's ssh.
//
// Each host makes its change with an undo armed, and keeps it only when the
// push has reached it again over a new connection. A host that a policy cuts
// off therefore undoes the change by itself.
package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"portcullis/render/firewall/inventory"
	"portcullis/unitstate/policy"
)

// Status is how a push ended for one host.
type Status string

// Only after Changed and Unchanged is the host's policy in force.
const (
	Changed     Status = "changed"     // in a dry run, would be
	Unchanged   Status = "unchanged"   // the policy was in force already
	Skipped     Status = "skipped"     // no firewall runs there, so nothing was touched
	Unreachable Status = "unreachable" // ssh could not log in
	Refused     Status = "refused"     // the host would not take the policy, and is as it was
	Unconfirmed Status = "unconfirmed" // contact was lost, and the host undoes the change
	Failed      Status = "failed"      // anything else; the error says what
	NotTried    Status = "not-tried"   // the push stopped first
)

// Result is what became of one host.
type Result struct {
	Host    string `json:"host" yaml:"host"`
	Status  Status `json:"status" yaml:"status"`
	Backend string `json:"backend,omitempty" yaml:"backend,omitempty"`
	// Installed is set if the binary was shipped, or in a dry run would be.
	Installed bool     `json:"installed" yaml:"installed"`
	Changes   []string `json:"changes,omitempty" yaml:"changes,omitempty"`
	Warnings  []string `json:"warnings,omitempty" yaml:"warnings,omitempty"`
	Error     string   `json:"error,omitempty" yaml:"error,omitempty"`
}

// OK reports whether the host has its policy, or in a dry run would take it.
func (r Result) OK() bool { return r.Status == Changed || r.Status == Unchanged }

// Push is one run over a fleet.
type Push struct {
	Inventory *inventory.Inventory
	// Binaries are the builds that may be shipped. A host gets the first that fits it.
	Binaries []Binary
	// SSHConfig is a file for ssh to read in place of the user's, or empty.
	SSHConfig string
	// Backend is for hosts whose firewall is off and on which none is detected.
	Backend string
	// ConfirmWithin is how long a host waits to be reached again.
	ConfirmWithin time.Duration
	// Parallel is the most hosts worked on at once.
	Parallel int
	// Force overrides the hosts' lock-out guards, though never their undo.
	Force  bool
	DryRun bool
	// Progress, if set, hears of each step, one call at a time.
	Progress func(host, step string)
}

// Run returns a result for each of hosts, which come from Hosts, in their order.
//
// Hosts are tried singly until one has taken its policy, and the rest then in
// parallel. If the first host to try its policy refuses it or fails, the push stops.
// A host that was skipped or could not be reached does not count as that first one.
// Cancelling ctx leaves unconfirmed hosts to undo their change.
func (p Push) Run(ctx context.Context, hosts []inventory.Host) []Result {
	var reporting sync.Mutex
	progress := p.Progress
	p.Progress = func(host, step string) {
		if progress != nil {
			reporting.Lock()
			defer reporting.Unlock()
			progress(host, step)
		}
	}

	results := make([]Result, len(hosts))
	next, stopped := 0, ""
	for succeeded := p.DryRun; !succeeded && stopped == "" && next < len(hosts); next++ {
		var tried bool
		results[next], tried = p.pushTo(ctx, hosts[next])
		if succeeded = results[next].OK(); tried && !succeeded {
			stopped = fmt.Sprintf("the push stopped at %s, the first host to try its policy", hosts[next].Name)
		}
	}

	var workers sync.WaitGroup
	slots := make(chan struct{}, max(p.Parallel, 1))
	for i := next; i < len(hosts); i++ {
		if stopped != "" {
			results[i] = Result{Host: hosts[i].Name, Status: NotTried, Error: stopped}
			continue
		}
		slots <- struct{}{}
		workers.Go(func() {
			defer func() { <-slots }()
			results[i], _ = p.pushTo(ctx, hosts[i])
		})
	}
	workers.Wait()
	return results
}

// pushTo pushes to one host, and reports whether it got as far as trying its policy.
func (p Push) pushTo(ctx context.Context, host inventory.Host) (result Result, tried bool) {
	result = Result{Host: host.Name}
	if ctx.Err() != nil {
		result.Status, result.Error = NotTried, "the push was interrupted"
		return result, false
	}
	defer func() { p.Progress(host.Name, string(result.Status)) }()

	if host.Local {
		result.Status = Skipped
		result.Error = fmt.Sprintf("it is this machine, with no SSH login; run: portcullis firewall load %q --host %q", p.Inventory.File, host.Name)
		return result, false
	}
	p.Progress(host.Name, "connecting")
	r := new(remote)
	scratch, err := os.MkdirTemp("", "portcullis-push-")
	if err == nil {
		defer func() { _ = os.RemoveAll(scratch) }()
		r.ssh, err = sshArgs(loginOf(host), p.SSHConfig, scratch)
	}
	if err == nil {
		result.Installed, err = p.prepare(ctx, host.Name, r)
	}
	if err != nil {
		result.Status, result.Error = Failed, err.Error()
		if errors.As(err, new(connectionError)) {
			result.Status = Unreachable
		}
		return result, false
	}
	if r.program == "" { // a dry run, with nothing there to ask
		result.Status, result.Changes = Changed, []string{"+ the policy, unchecked: the host has no portcullis to try it with"}
		return result, false
	}

	reply := p.apply(ctx, host, r)
	result.Status, result.Backend, result.Error = reply.Status, reply.Backend, reply.Error
	result.Changes, result.Warnings = reply.Changes, reply.Warnings
	return result, reply.Status != Skipped
}

// prepare finds the host's portcullis and reports whether it had to be shipped.
func (p Push) prepare(ctx context.Context, name string, r *remote) (bool, error) {
	if err := r.inspect(ctx); err != nil {
		return false, err
	}
	binary, err := r.binaryToShip(p.Binaries)
	if err != nil || binary == nil {
		return false, err
	}
	if p.DryRun {
		return true, nil
	}
	p.Progress(name, "installing "+InstallPath)
	err = r.install(ctx, binary)
	return err == nil, err
}

// apply makes the change and then confirms it.
func (p Push) apply(ctx context.Context, host inventory.Host, r *remote) Reply {
	request := Request{
		ID: rand.Text(), Policy: policy.Encode(p.Inventory.Policy(host)), Backend: p.Backend,
		ConfirmWithin: p.ConfirmWithin, Force: p.Force, DryRun: p.DryRun,
	}
	p.Progress(host.Name, "sending the policy")
	reply, err := r.ask(ctx, request, transferTimeout)
	switch {
	case errors.As(err, new(connectionError)) && !p.DryRun:
		return p.unconfirmed(Reply{}, "contact was lost during the change", err)
	case err != nil:
		return Reply{Status: Failed, Error: err.Error()}
	case reply.Status != Changed || p.DryRun:
		return reply
	}

	p.Progress(host.Name, "confirming over a new connection")
	confirmation, err := p.confirm(ctx, r, request.ID)
	switch {
	case err != nil:
		return p.unconfirmed(reply, "it could not be reached again", err)
	case confirmation.Status != Changed:
		reply.Status, reply.Error = confirmation.Status, confirmation.Error
	}
	reply.Warnings = append(reply.Warnings, confirmation.Warnings...)
	return reply
}

// confirm tries a few times, since one lost connection need not be the policy's doing.
func (p Push) confirm(ctx context.Context, r *remote, id string) (Reply, error) {
	const attempts = 3
	ctx, cancel := context.WithTimeout(ctx, p.ConfirmWithin)
	defer cancel()
	for attempt := 1; ; attempt++ {
		reply, err := r.ask(ctx, Request{ID: id, Confirm: true}, p.ConfirmWithin)
		if attempt == attempts || !errors.As(err, new(connectionError)) {
			return reply, err
		}
		select {
		case <-ctx.Done():
			return reply, err
		case <-time.After(time.Second):
		}
	}
}

func (p Push) unconfirmed(reply Reply, what string, err error) Reply {
	reply.Status = Unconfirmed
	reply.Error = fmt.Sprintf("%s (%v); the host undoes an unconfirmed change by itself within %s", what, err, p.ConfirmWithin)
	return reply
}
