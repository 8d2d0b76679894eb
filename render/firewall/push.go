package firewall

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/policycheck"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/policy"
)

// Pushed is what became of a policy that was pushed to this host.
type Pushed struct {
	// Backend is empty if none was chosen.
	Backend string
	// Changed is set if the policy was stored, and now waits to be confirmed.
	Changed bool
	// Refused is set beside an error that a check gave, with nothing changed.
	Refused bool
	// Changes says what came and went, or what drift was repaired.
	Changes []string
}

// Push stores an encoded policy and turns the firewall on, in one commit. The
// LockoutGuard must be set to make that an unconfirmed change named id. fallback
// names the backend for a host that runs none; without one, the error for such a
// host is a *backend.NotRunningError.
func (a *Admin) Push(ctx context.Context, encoded []byte, fallback, id string) (Pushed, error) {
	e := a.Enforcer
	p, err := policy.Decode(encoded)
	if err != nil {
		return Pushed{}, err
	}
	state, err := e.Store.Load()
	if err != nil {
		return Pushed{}, err
	}
	e.Expire(unitstate.SetBackend, state)
	if err := refuseWaiting(state); err != nil {
		return Pushed{Refused: true}, err
	}
	chosen, err := e.Choose(ctx, state, "")
	if _, none := errors.AsType[*backend.NotRunningError](err); none && fallback != "" {
		chosen, err = e.Choose(ctx, state, fallback)
	}
	if err != nil {
		return Pushed{}, err
	}
	if state.Firewall.Audit {
		e.Console.Warn(isAuditing)
	}
	pushed := Pushed{Backend: chosen.Name()}
	digest, err := e.Store.Blobs.Put(encoded)
	if err != nil {
		return pushed, err
	}
	if state.Firewall.Enabled() && state.Firewall.Policy.Digest == digest {
		pushed.Changes, err = a.repair(ctx, state)
		return pushed, err
	}

	diag.WarnAll(e.Console, policycheck.Warnings(p, policycheck.ReadHost(e.Root)))
	answers, settings := a.lookUp(ctx, p.Names()), withMark(ctx, e, state, Settings{Backend: chosen.Name()})
	change := unitstate.Change{Kind: unitstate.SetBackend, Reason: "firewall push", Edit: func(state *unitstate.State) error {
		setPolicy(state, p, digest, answers)
		return errors.Join(settings.apply(state), refuseWaiting(state))
	}}
	var result unitstate.Result
	if err = change.Edit(state); err == nil {
		_, err = checkSettings(ctx, e, state, Settings{})
	}
	if err == nil {
		result, err = a.Committer.Commit(ctx, change)
	}
	if pushed.Refused = err != nil; pushed.Refused {
		return pushed, err
	}
	if err := result.Outcome.Err(); err != nil {
		return pushed, errors.Join(fmt.Errorf("the change could not be enforced, and is undone: %w", err), a.undo(ctx, id))
	}

	answers.warnOfFailures(e.Console, result.After.Firewall.Policy.Names)
	if pushed.Changed = true; !result.Before.Firewall.Enabled() {
		pushed.Changes = []string{"+ firewall on"}
		warnOfBootGap(ctx, e)
	}
	for line := range strings.Lines(differenceFrom(e, result.Before, p).String()) {
		pushed.Changes = append(pushed.Changes, strings.TrimSuffix(line, "\n"))
	}
	return pushed, nil
}

// refuseWaiting keeps a push from confirming somebody else's change along with its own.
func refuseWaiting(state *unitstate.State) error {
	if waiting := state.Firewall.Unconfirmed; waiting != nil {
		return fmt.Errorf("another change is waiting: %s; push again after that", waiting)
	}
	return nil
}

// repair sees that a policy which is stored already is in force. It has no undo,
// since there are no earlier settings to go back to.
func (a *Admin) repair(ctx context.Context, state *unitstate.State) (changes []string, err error) {
	drift, err := a.Enforcer.Drift(ctx, state)
	if err == nil {
		err = a.Committer.Converge(ctx, unitstate.SetBackend).Err()
	}
	if err != nil {
		return nil, err
	}
	for _, change := range drift {
		changes = append(changes, "~ "+change.String())
	}
	return changes, nil
}
