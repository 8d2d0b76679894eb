package hooks

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"portcullis/unitstate"
)

// The reasons under which history records the two ends of a pending change.
const (
	confirmReason = "firewall confirm"
	undoReason    = "undo of an unconfirmed change"
)

// Safety is what the operator said about a change that might shut them out.
type Safety struct {
	// Force lets a change through the lock-out guards.
	Force bool
	// ConfirmWithin, if not zero, has the change undone unless Confirm follows in time.
	ConfirmWithin time.Duration

	id    string // the name to give the pending change; random if empty
	armed bool   // this command has made its change pending
}

// guard runs under the commit lock, after an edit and before it is stored. It
// refuses a change that would shut the operator out, and arms the undo, which
// therefore runs before anything is enforced.
func (m *Machine) guard(ctx context.Context, reason string, before, after *unitstate.State) error {
	after.TrimPending()
	changed := after.SettingsChanged(before)
	if waiting := after.Firewall.Pending; waiting != nil && changed && m.Safety.ConfirmWithin == 0 {
		return fmt.Errorf("an earlier change is waiting: %s; keep it with \"portcullis firewall confirm\", "+
			"undo it with \"portcullis rollback\", or add this change to it with --confirm-within", waiting)
	}
	if !m.Safety.Force && (changed || len(after.Units) < len(before.Units)) {
		if err := m.checkLockout(ctx, before, after); err != nil {
			return err
		}
	}
	// A command that commits several times arms once, unless its time ran out meanwhile.
	if m.Safety.ConfirmWithin == 0 || (m.Safety.armed && (after.Firewall.Pending != nil || !changed)) {
		return nil
	}
	return m.arm(reason, before, after)
}

func (m *Machine) arm(reason string, before, after *unitstate.State) error {
	within := m.Safety.ConfirmWithin
	if m.DryRun {
		m.Note("the change would be undone in %s unless confirmed", within)
		return nil
	}
	start, err := moment()
	if err != nil {
		return err
	}
	if m.Safety.id == "" {
		m.Safety.id = rand.Text()
	}
	if err := m.startTimer(m.Safety.id); err != nil {
		return fmt.Errorf("cannot start the timer that would undo the change, so nothing was changed: %w; fix the cause and try again", err)
	}
	m.Safety.armed = true
	after.AwaitConfirmation(before, m.Safety.id, reason, start.Add(within))
	what := "the change"
	if waiting := before.Firewall.Pending; waiting != nil {
		what = fmt.Sprintf("the change, with the unconfirmed %q before it,", waiting.Reason)
	}
	m.Note("%s is undone in %s, or at a reboot; to keep it, log in again and run: portcullis firewall confirm", what, within)
	return nil
}

// expire takes back, in state, a pending change whose time is up.
func (m *Machine) expire(state *unitstate.State) {
	if pending := state.Firewall.Pending; pending != nil && timeLeft(pending) == 0 {
		m.Warn("%q was not confirmed in time, and is being undone", state.UndoPending())
	}
}

// settlePending returns the state to enforce, having undone an overdue change.
// If the undo cannot be stored, the state returned has it all the same, beside
// the error: a full disk must not keep the operator locked out.
func (m *Machine) settlePending(ctx context.Context, state *unitstate.State, pass Pass) (*unitstate.State, error) {
	pending := state.Firewall.Pending
	if pending == nil {
		return state, nil
	}
	if timeLeft(pending) > 0 {
		if pass.Sync && !m.DryRun && !m.timerRuns() {
			return state, m.startTimer(pending.ID)
		}
		return state, nil
	}
	stored, err := m.Store.Update(ctx, undoReason, func(newest *unitstate.State) error {
		m.expire(newest)
		return nil
	})
	if err != nil {
		state.UndoPending()
		return state, fmt.Errorf("cannot store the undo of %q: %w", pending.Reason, err)
	}
	return stored, nil
}

// undoNow takes back the pending change named id, if it still waits.
func (m *Machine) undoNow(ctx context.Context, id string) error {
	_, err := m.Store.Update(ctx, undoReason, func(state *unitstate.State) error {
		if pending := state.Firewall.Pending; pending != nil && pending.ID == id {
			state.UndoPending()
		}
		return nil
	})
	return errors.Join(err, m.enforce(ctx, Pass{}))
}

// Confirm keeps the pending change, and returns its reason. With an id, it
// keeps only the change of that name, and may be repeated. It fails once the
// time is up, so success always means that the change stays. After a
// *ConvergeError the change is confirmed.
func (m *Machine) Confirm(ctx context.Context, id string) (string, error) {
	defer m.holdSignals()()
	var kept, late *unitstate.Pending
	_, err := m.Store.Update(ctx, confirmReason, func(state *unitstate.State) error {
		switch pending := state.Firewall.Pending; {
		case pending == nil:
		case id != "" && id != pending.ID:
			return fmt.Errorf("another change has joined this one: %s; see to both on the host", pending)
		case timeLeft(pending) == 0:
			late = pending
		default:
			kept, state.Firewall.Pending = pending, nil
		}
		return nil
	})
	switch {
	case err != nil:
		return "", err
	case kept != nil:
		return kept.Reason, m.enforce(ctx, Pass{}) // only now may the change outlast a reboot
	case late != nil:
		if err := m.enforce(ctx, Pass{}); err != nil {
			m.Warn("%v", err)
		}
	}
	return m.lastPending(id)
}

// lastPending answers a Confirm that found nothing waiting, from the history.
func (m *Machine) lastPending(id string) (string, error) {
	history := m.Store.History()
	for i, state := range slices.Backward(history[:max(len(history)-1, 0)]) {
		pending, end := state.Firewall.Pending, history[i+1].Commit
		if pending == nil || (id != "" && id != pending.ID) {
			continue
		}
		when := end.Time.Local().Format(time.DateTime)
		switch {
		case end.Reason != confirmReason:
			return "", fmt.Errorf("no change is waiting to be confirmed: %q was undone at %s; make it again if you want it", pending.Reason, when)
		case id == "":
			return "", fmt.Errorf("no change is waiting to be confirmed: %q was confirmed at %s", pending.Reason, when)
		}
		return pending.Reason, nil
	}
	return "", errors.New("no change is waiting to be confirmed; only one made with --confirm-within needs it")
}
