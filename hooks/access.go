package hooks

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"portcullis/unitstate"
)

// ChangeSpaces commits an edit to the spaces, and warns of each exposure that
// it leaves letting nobody in.
func (m *Machine) ChangeSpaces(ctx context.Context, reason string, edit Edit) error {
	var warnings []string
	err := m.commitPure(ctx, reason, func(state *unitstate.State) error {
		before := state.EmptySpaceWarnings()
		if err := edit(state); err != nil {
			return err
		}
		warnings = slices.DeleteFunc(state.EmptySpaceWarnings(), func(w string) bool { return slices.Contains(before, w) })
		return nil
	})
	m.warnAll(warnings)
	return err
}

// Rollback undoes the last change to exposure, spaces or the firewall policy.
// It returns that change's reason and what undoing it changed, even beside a *ConvergeError.
func (m *Machine) Rollback(ctx context.Context) (reason string, changes []string, err error) {
	err = m.commitPure(ctx, "rollback", func(state *unitstate.State) (err error) {
		before := state.Clone()
		reason, err = state.Rollback()
		changes = unitstate.Difference(before, state)
		return err
	})
	if !Stands(err) {
		return "", nil, err
	}
	return reason, changes, err
}

// Restore brings back the state and the records that are damaged, and converges
// on them. Large things are stored only once, so it names those that the
// operator must give again.
func (m *Machine) Restore(ctx context.Context) (unitstate.Restored, error) {
	done, err := m.restoreStore(ctx)
	if err != nil {
		return done, err
	}
	state, err := m.Store.Load()
	if err != nil {
		return done, err
	}
	if done.Any() && !m.DryRun {
		err = m.Sync(ctx, false)
	}
	var copies examination
	m.examineCopies(&copies, state)
	for _, lost := range copies.findings {
		err = errors.Join(err, fmt.Errorf("%s, and has no second; give it again with: %s", lost.Text, lost.Mend))
	}
	return done, err
}

func (m *Machine) restoreStore(ctx context.Context) (unitstate.Restored, error) {
	for _, name := range []string{filesLock, firewallLock} {
		unlock, err := m.Store.Lock(ctx, name)
		if err != nil {
			return unitstate.Restored{}, err
		}
		defer unlock()
	}
	return m.Store.Restore(ctx)
}
