package hooks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"portcullis/hooks/fleet"
	"portcullis/render/firewall/backend"
	"portcullis/unitstate"
	"portcullis/unitstate/policy"
)

// Receive carries out one request of a push, on the machine under rootDir. All
// that it has to say is in the reply.
func Receive(ctx context.Context, rootDir string, env Environ, request fleet.Request) fleet.Reply {
	var reply fleet.Reply
	console := new(replyConsole)
	m, err := Open(rootDir, Options{
		Console: console, Stdout: io.Discard, Stderr: io.Discard, Env: env, DryRun: request.DryRun,
		Safety: Safety{Force: request.Force, ConfirmWithin: request.ConfirmWithin, id: request.ID},
	})
	if err != nil {
		return fleet.Reply{Status: fleet.Failed, Error: err.Error()}
	}
	defer func() { _ = m.Close() }()

	if request.Confirm {
		reply.Status, err = m.receiveConfirm(ctx, request.ID)
	} else {
		reply.Status, err = m.receivePolicy(ctx, request, &reply)
	}
	if reply.Warnings = console.warnings; err != nil {
		reply.Error = err.Error()
	}
	return reply
}

func (m *Machine) receiveConfirm(ctx context.Context, id string) (fleet.Status, error) {
	reason, err := m.Confirm(ctx, id)
	switch {
	case err == nil:
		return fleet.Changed, nil
	case reason == "":
		return fleet.Unconfirmed, err
	}
	return fleet.Failed, fmt.Errorf("the change is confirmed, but may not outlast a reboot: %w", err)
}

// receivePolicy stores the policy and turns the firewall on, in one pending
// commit. It fills in the reply's backend and changes.
func (m *Machine) receivePolicy(ctx context.Context, request fleet.Request, reply *fleet.Reply) (fleet.Status, error) {
	p, err := policy.Decode(request.Policy)
	if err != nil {
		return fleet.Failed, err
	}
	if request.ID == "" || request.ConfirmWithin <= 0 {
		return fleet.Failed, errors.New("the request would leave no way to undo it; use \"firewall push\"")
	}
	state, err := m.Store.Load()
	if err != nil {
		return fleet.Failed, err
	}
	m.expire(state)
	if err := refuseWaiting(state); err != nil {
		return fleet.Refused, err
	}

	b, err := m.chooseBackend(ctx, state, "")
	if _, none := errors.AsType[*backend.NotRunningError](err); none && request.Backend != "" {
		b, err = m.chooseBackend(ctx, state, request.Backend)
	}
	if none, ok := errors.AsType[*backend.NotRunningError](err); ok {
		if none.Instead != "" {
			return fleet.Skipped, none
		}
		cause, _, _ := strings.Cut(none.Error(), ";")
		return fleet.Skipped, fmt.Errorf("%s; start a firewall there with SSH allowed, or push with --backend nftables", cause)
	} else if err != nil {
		return fleet.Failed, err
	}
	reply.Backend = b.Name()
	if state.Firewall.Enabled() && state.Firewall.Policy.Digest == unitstate.DigestOf(request.Policy) {
		return m.fixForPush(ctx, state, request, reply)
	}

	stored := unitstate.StoredPolicy{Spaces: p.Spaces()}
	if stored.Digest, err = m.Store.PutBlob(request.Policy); err != nil {
		return fleet.Failed, err
	}
	answers := m.lookUp(ctx, p.Names())
	edit := func(state *unitstate.State) error {
		stored.Names = answers.over(state.Firewall.Policy.Names)
		state.Firewall.Policy, state.Firewall.Backend = stored, b.Name()
		return refuseWaiting(state)
	}
	wanted := state.Clone()
	if err = edit(wanted); err == nil {
		_, err = m.prepareEnable(ctx, wanted, FirewallSettings{})
	}
	if err == nil {
		err = m.commitThen(ctx, "firewall push", edit, m.enforceThoroughly)
	}
	if err != nil && Stands(err) {
		return fleet.Failed, errors.Join(fmt.Errorf("the change could not be enforced, and is undone: %w", err), m.undoNow(ctx, request.ID))
	} else if err != nil {
		return fleet.Refused, err
	}

	m.warnOfFailures(answers, stored.Names)
	if !state.Firewall.Enabled() {
		reply.Changes = []string{"+ firewall on"}
	}
	for line := range strings.Lines(m.differenceFrom(state.Firewall.Policy.Digest, p).String()) {
		reply.Changes = append(reply.Changes, strings.TrimSuffix(line, "\n"))
	}
	return fleet.Changed, nil
}

// refuseWaiting keeps a push from confirming somebody else's change along with its own.
func refuseWaiting(state *unitstate.State) error {
	if pending := state.Firewall.Pending; pending != nil {
		return fmt.Errorf("another change is waiting: %s; push again after that", pending)
	}
	return nil
}

// fixForPush sees that a policy which is stored already is in force. Drift is
// fixed with no undo, since there are no earlier settings to go back to.
func (m *Machine) fixForPush(ctx context.Context, state *unitstate.State, request fleet.Request, reply *fleet.Reply) (fleet.Status, error) {
	if _, err := m.Store.PutBlob(request.Policy); err != nil {
		return fleet.Failed, err
	}
	drift, err := m.firewallChanges(ctx, state)
	if err == nil {
		defer m.holdSignals()()
		err = m.enforceThoroughly(ctx, Pass{})
	}
	if err != nil {
		return fleet.Failed, err
	}
	for _, change := range drift {
		reply.Changes = append(reply.Changes, "~ "+change.String())
	}
	return fleet.Unchanged, nil
}

// replyConsole keeps warnings for a reply. Notes are for whoever sits at the host, and go.
type replyConsole struct {
	mu       sync.Mutex
	warnings []string
}

func (c *replyConsole) Warn(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

func (*replyConsole) Note(string, ...any)    {}
func (*replyConsole) Progress(string) func() { return func() {} }
