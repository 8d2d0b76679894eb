package toolapi

import (
	"errors"
	"fmt"

	"portcullis/unitstate"
)

// Draft is the state as one hook sees it: what is committed, with the hook's
// own changes on top. It is not safe for concurrent use.
type Draft struct {
	store   *unitstate.Store
	unit    string
	changes []Change

	stamp unitstate.Stamp
	base  *unitstate.State // as committed
	view  *unitstate.State // base with the changes
}

// New returns an empty draft for the unit.
func New(store *unitstate.Store, unit string) *Draft { return &Draft{store: store, unit: unit} }

// State returns the draft's view, which the caller must not change. It follows
// what others commit meanwhile, unless that clashes with the draft: then the
// view stays, and the commit will report the clash.
func (d *Draft) State() (*unitstate.State, error) {
	stamp := d.store.Stamp()
	if d.view != nil && stamp == d.stamp {
		return d.view, nil
	}
	base, err := d.store.Load()
	if err != nil {
		return nil, err
	}
	d.stamp = stamp
	if view := base.Clone(); d.Replay(view) == nil {
		d.base, d.view = base, view
	}
	return d.view, nil
}

// Apply adds a change to the draft, unless the view refuses it.
func (d *Draft) Apply(change Change) ([]string, error) {
	view, err := d.State()
	if err != nil {
		return nil, err
	}
	warnings, err := change.Apply(view, d.unit)
	if err == nil {
		d.changes = append(d.changes, change)
	}
	if clash, ok := errors.AsType[*unitstate.ConflictError](err); ok && !clash.Closing && clash.Owner == d.unit {
		committed, _ := d.base.Units[d.unit].Ports.Overlapping(clash.With)
		clash.Earlier = committed != clash.With
	}
	return warnings, err
}

// Replay makes the draft's changes, in order, to a state that may be newer than
// the one they were asked of. On error the caller discards that state.
func (d *Draft) Replay(state *unitstate.State) error {
	for _, change := range d.changes {
		if _, err := change.Apply(state, d.unit); err != nil {
			return fmt.Errorf("cannot apply changes: %w", err)
		}
	}
	return nil
}

// Session is what a tool can ask, inside a hook or outside one.
type Session interface {
	// Unit names the unit that the tool acts for.
	Unit() string
	// State returns the state with the session's own changes.
	State() (*unitstate.State, error)
	Apply(Change) (warnings []string, err error)
	Log(level, message string) error
	// Resource returns the path of the unit's copy of a resource.
	Resource(name string) (string, error)
}
