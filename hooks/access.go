package hooks

import (
	"context"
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
