package firewall

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"portcullis/render/firewall/undotimer"
	"portcullis/unitstate"
	"portcullis/unitstate/store"
	"portcullis/unitstate/undo"
)

const (
	// timerPoll is how soon a timer notices that it is no longer needed.
	timerPoll = 250 * time.Millisecond
	// undoPatience is how long a timer goes on trying an undo that fails.
	undoPatience = time.Hour
)

// Expire takes back, in state, an unconfirmed change whose time is up. It comes
// before every change but a confirmation, which would then pass for having kept it.
func (e *Enforcer) Expire(next unitstate.Kind, state *unitstate.State) {
	if waiting := state.Firewall.Unconfirmed; waiting != nil && next != unitstate.Confirm && undotimer.Left(waiting) == 0 {
		e.Console.Warn("%q was not confirmed in time, and is being undone", undo.Revert(state))
	}
}

// undo takes back the unconfirmed change named id, and any that is overdue. It
// converges even if that cannot be stored.
func (a *Admin) undo(ctx context.Context, id string) error {
	result, err := a.Committer.Commit(ctx, unitstate.Change{
		Kind: unitstate.Expire, Reason: "undo of an unconfirmed change",
		Edit: func(state *unitstate.State) error {
			if waiting := state.Firewall.Unconfirmed; waiting != nil && waiting.ID == id {
				undo.Revert(state)
			}
			return nil
		},
	})
	if err != nil {
		return errors.Join(fmt.Errorf("cannot store the undo of an unconfirmed change: %w", err), a.Committer.Converge(ctx, unitstate.Expire).Err())
	}
	return result.Err()
}

// WatchUnconfirmed stands in for a timer that has died: it undoes the change that
// waits in state if it is overdue, and otherwise starts another timer.
func (a *Admin) WatchUnconfirmed(ctx context.Context, state *unitstate.State) error {
	switch waiting := state.Firewall.Unconfirmed; {
	case waiting == nil || a.Enforcer.Store.DryRun():
	case undotimer.Left(waiting) == 0:
		return a.undo(ctx, "")
	case !a.Timer.Running():
		return a.Timer.Start(waiting.ID)
	}
	return nil
}

// The reasons for which a confirmation has nothing to keep.
var (
	errNoneWaiting = errors.New("no change is waiting")
	errOverdue     = errors.New("the change is overdue")
)

// Confirm keeps the unconfirmed change, and returns its reason. With an id, it
// keeps only the change of that name, and may be repeated. It fails once the
// time is up, so a reason that is not empty always means that the change stays.
func (a *Admin) Confirm(ctx context.Context, id string) (reason string, err error) {
	result, err := a.Committer.Commit(ctx, unitstate.Change{
		Kind: unitstate.Confirm, Reason: "firewall confirm",
		Edit: func(state *unitstate.State) error {
			switch waiting := state.Firewall.Unconfirmed; {
			case waiting == nil:
				return errNoneWaiting
			case id != "" && id != waiting.ID:
				return fmt.Errorf("another change has joined this one: %s; see to both on the host", waiting)
			case undotimer.Left(waiting) == 0:
				return errOverdue
			}
			state.Firewall.Unconfirmed = nil
			return nil
		},
	})
	switch {
	case err == nil: // converging has now made the change outlast a reboot
		return result.Before.Firewall.Unconfirmed.Reason, result.Err()
	case errors.Is(err, errOverdue):
		if err := a.undo(ctx, ""); err != nil {
			a.Enforcer.Console.Warn("%v", err)
		}
	case !errors.Is(err, errNoneWaiting):
		return "", err
	}
	return lastUnconfirmed(a.Enforcer.Store.History(), id)
}

// lastUnconfirmed answers a Confirm that found nothing waiting, from the history.
func lastUnconfirmed(history []*unitstate.State, id string) (string, error) {
	for i, state := range slices.Backward(history[:max(len(history)-1, 0)]) {
		waited, end := state.Firewall.Unconfirmed, history[i+1].Commit
		if waited == nil || (id != "" && id != waited.ID) {
			continue
		}
		when := end.Time.Local().Format(time.DateTime)
		switch {
		case end.Kind != unitstate.Confirm:
			return "", fmt.Errorf("no change is waiting to be confirmed: %q was undone at %s; make it again if you want it", waited.Reason, when)
		case id == "":
			return "", fmt.Errorf("no change is waiting to be confirmed: %q was confirmed at %s", waited.Reason, when)
		}
		return waited.Reason, nil
	}
	return "", errors.New("no change is waiting to be confirmed; only one made with --confirm-within needs it")
}

// RunTimer is the timer's process. It waits until the change named id is
// confirmed, replaced or overdue, and in the last case undoes it. It tells its
// starter on ready when it is safe from the end of the session. Told to
// terminate, as at shutdown, it undoes the change at once rather than leave it unwatched.
func (a *Admin) RunTimer(ctx context.Context, id string, ready io.Writer) error {
	terminated, release := a.Timer.Detach(ctx, ready)
	defer release()

	// The starter holds the commit lock until the change is stored or given up.
	if unlock, err := a.Enforcer.Store.Locks.Lock(ctx, store.CommitLock); err == nil {
		unlock()
	}
	for due := false; !due; {
		wait := timerPoll
		state, err := a.Enforcer.Store.Load()
		switch {
		case err != nil: // restoring the state may bring the change back
		case state.Commit.Generation == 0:
			return nil
		case state.Firewall.Unconfirmed == nil && state.Commit.Kind != unitstate.Confirm:
			// Whoever undid the change may have been cut off before enforcing that.
			return a.Committer.Converge(ctx, unitstate.Expire).Err()
		case state.Firewall.Unconfirmed == nil, state.Firewall.Unconfirmed.ID != id:
			return nil
		default:
			wait = min(wait, undotimer.Left(state.Firewall.Unconfirmed))
		}
		select {
		case <-time.After(wait):
			due = wait == 0
		case <-terminated:
			if a.undo(ctx, id) == nil {
				return nil
			}
			// systemd signals all that it finds in our scope, which may include a program that the undo had just started.
			return a.undo(ctx, id)
		}
	}
	return a.undoUntilDone(ctx, terminated)
}

// undoUntilDone keeps trying, since nobody may be able to log in and try again.
func (a *Admin) undoUntilDone(ctx context.Context, terminated <-chan os.Signal) error {
	giveUp := time.After(undoPatience)
	for pause := time.Second; ; pause = min(2*pause, time.Minute) {
		err := a.undo(ctx, "")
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
