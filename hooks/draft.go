package hooks

import (
	"errors"
	"fmt"
	"slices"

	"portcullis/hooks/toolapi"
	"portcullis/unitstate"
	"portcullis/unitstate/relation"
	"portcullis/unitstate/store"
)

// draft is the state as one hook sees it: what is committed, with the hook's own
// changes on top. It lives in the memory of the process that runs the hook, so it
// leaves nothing behind when that process dies. It is not safe for concurrent use.
type draft struct {
	store   *store.Store
	unit    string
	changes []toolapi.Change
	// begin makes the view what the hook should see as it starts. It is never committed.
	begin unitstate.Edit
	// end ends the hook. rebootNow is the change that called for that, and the only one to commit.
	end       func()
	rebootNow *toolapi.Change
	// loggedError is the last message that the hook logged as an error.
	loggedError string

	stamp store.Stamp
	base  *unitstate.State // as committed
	view  *unitstate.State // base with the changes
}

// state returns the draft's view. It follows what others commit meanwhile, unless
// that clashes with the draft: then the view stays, and the commit will report the clash.
func (d *draft) state() (*unitstate.State, error) {
	stamp := d.store.Stamp()
	if d.view != nil && stamp == d.stamp {
		return d.view, nil
	}
	base, err := d.store.Load()
	if err != nil {
		return nil, err
	}
	view := base.Clone()
	if err := d.begin(view); err != nil {
		return nil, err
	}
	d.stamp = stamp
	if d.replay(view) == nil {
		d.base, d.view = base, view
	}
	return d.view, nil
}

// Apply implements toolapi.Session. It adds a change to the draft, unless the view refuses it.
func (d *draft) Apply(change toolapi.Change) ([]string, error) {
	view, err := d.state()
	if err != nil {
		return nil, err
	}
	warnings, err := change.Apply(view, d.unit)
	if err == nil {
		d.changes = append(d.changes, change)
	}
	if err == nil && change.Reboot != nil && change.Reboot.Now {
		d.rebootNow = &change
		d.end()
	}
	if clash, ok := errors.AsType[*unitstate.ConflictError](err); ok && !clash.Closing && clash.Owner == d.unit {
		committed, _ := d.base.Units[d.unit].Ports.Overlapping(clash.With)
		clash.Earlier = committed != clash.With
	}
	return warnings, err
}

// Changes implements toolapi.Session.
func (d *draft) Changes() ([]toolapi.Change, error) { return slices.Clone(d.changes), nil }

// replay makes the draft's changes, in order, to a state that may be newer than
// the one they were asked of. On error the caller discards that state.
func (d *draft) replay(state *unitstate.State) error {
	defer relation.Watch(state, d.unit)()
	for _, change := range d.changes {
		if _, err := change.Apply(state, d.unit); err != nil {
			return fmt.Errorf("cannot apply changes: %w", err)
		}
	}
	return nil
}
