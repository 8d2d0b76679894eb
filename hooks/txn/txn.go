// Package txn is the one way to change a machine's state: lock, edit, guards,
// store, converge. It knows no firewall and no charm; its guards and convergers
// are passed in.
package txn

import (
	"context"
	"fmt"
	"io"

	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/store"
	"portcullis/unitstate/undo"
)

// Guard sees every change after its edit, under the commit lock.
type Guard interface {
	// Check refuses the change with an error. It may also add to after.
	Check(ctx context.Context, change unitstate.Change, before, after *unitstate.State) error
}

// Committer commits changes to one store. If that is a dry run's, it prints what
// each change would do.
type Committer struct {
	Store   *store.Store
	Console diag.Console
	// Out takes the difference that a dry run would make.
	Out io.Writer

	// Expire, if set, runs before each edit, and takes back what has run out of time.
	Expire func(next unitstate.Kind, state *unitstate.State)
	Guards []Guard
	// Prefetch, if set, runs before each change that will converge, so that the machine
	// can be read while the state is stored. It must not wait, as the commit lock may be held.
	Prefetch func(unitstate.Kind)
	// Convergers are applied in order, and finished in reverse order.
	Convergers []Converger
	// InUse lists the blobs that the convergers' own records refer to.
	InUse func(*store.Store) ([]unitstate.Digest, error)
}

// Commit stores the change and converges the machine. An error means that
// nothing was stored. Otherwise the result says what, if anything, is not in force.
// Blobs that the change refers to must be put first.
func (c *Committer) Commit(ctx context.Context, change unitstate.Change) (unitstate.Result, error) {
	defer func() { _ = c.Store.Blobs.Unpin() }() // it fails only for a lock that is already gone

	// Bad input must not so much as create the state folder.
	if !c.Store.Exists() && !c.Store.DryRun() {
		if err := change.Edit(unitstate.New()); err != nil {
			return unitstate.Result{}, err
		}
	}

	var result unitstate.Result
	var signals signalHold
	defer signals.release()
	guarded := change
	guarded.Edit = func(state *unitstate.State) (err error) {
		signals.hold(c.Console) // only now, so that waiting for the lock can be interrupted
		c.prefetch(change.Kind)
		result.After = state
		result.Before, err = c.edit(ctx, change, state)
		return err
	}
	var err error
	if result.Stored, err = c.Store.Update(ctx, guarded); err != nil {
		return unitstate.Result{}, err
	}
	edited := result.Stored
	if c.Store.DryRun() {
		for _, line := range unitstate.Difference(result.Before, result.After) {
			edited = true
			fmt.Fprintln(c.Out, line)
		}
	}
	if change.Kind != unitstate.Note {
		result.Outcome = c.converge(context.WithoutCancel(ctx), change.Kind)
	}
	result.Changed = result.Changed || edited
	if result.Stored && addsBlobs(result.After) {
		_ = c.Collect() // sync reports any trouble with it
	}
	return result, nil
}

// edit makes the change to state, and returns the state as it was before.
func (c *Committer) edit(ctx context.Context, change unitstate.Change, state *unitstate.State) (*unitstate.State, error) {
	if c.Expire != nil {
		c.Expire(change.Kind, state)
	}
	before := state.Clone()
	if err := change.Edit(state); err != nil {
		return nil, err
	}
	undo.Remember(state, before, change)
	for _, guard := range c.Guards {
		if err := guard.Check(ctx, change, before, state); err != nil {
			return nil, err
		}
	}
	return before, nil
}

// addsBlobs reports whether committing state put any of its values in new blobs.
func addsBlobs(state *unitstate.State) bool {
	for _, content := range unitstate.Contents(state) {
		if content.Unsaved() != nil {
			return true
		}
	}
	return false
}

// Collect removes the blobs and charms that nothing refers to any more, and what
// killed commits left behind. Every blob that the caller put must be committed by now.
func (c *Committer) Collect() error { return c.Store.Collect(c.InUse) }
