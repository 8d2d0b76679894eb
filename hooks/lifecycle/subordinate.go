package lifecycle

import (
	"context"
	"fmt"
	"slices"

	"portcullis/hooks"
	"portcullis/unitstate"
	"portcullis/unitstate/relation"
)

// attachSubordinates gives each unit of a principal one unit of every subordinate
// that is related to it. Units that were deployed alone are used first.
func attachSubordinates(s *unitstate.State) {
	for _, r := range s.Relations {
		principal, subordinate := relation.Attachment(s, r)
		if subordinate == "" {
			continue
		}
		for _, host := range s.UnitsOf(principal) {
			if relation.Leaving(s, host) || attachedTo(s, subordinate, host) != "" {
				continue
			}
			if attachedTo(s, subordinate, "") == "" {
				addUnits(s, subordinate, 1)
				unitstate.AddRequiredStorage(s, subordinate)
			}
			s.Units[attachedTo(s, subordinate, "")].Principal = host
		}
	}
}

// attachedTo returns the application's first unit that has that principal and is not being removed, or "".
func attachedTo(s *unitstate.State, app, principal string) string {
	for _, unit := range s.UnitsOf(app) {
		if s.Units[unit].Principal == principal && !relation.Leaving(s, unit) {
			return unit
		}
	}
	return ""
}

// checkRemovable refuses to part a subordinate from a principal that stays.
func checkRemovable(s *unitstate.State, unit string, removed []string) error {
	principal := s.Units[unit].Principal
	if principal == "" || slices.Contains(removed, principal) || slices.Contains(relation.Detached(s), unit) {
		return nil
	}
	return fmt.Errorf("unit %q is a subordinate, to remove use remove-relation. Note: this will remove all units of %s that the relation attached; or remove its principal, %s",
		unit, unitstate.ApplicationOf(unit), principal)
}

// removeDetached removes the subordinates that have lost their principal, or their
// relation to it. One whose hook has just failed stays, unless Force is set.
func (m *Manager) removeDetached(ctx context.Context, op *hooks.Operation) error {
	state, err := m.Runner.Store.Load()
	if err != nil || op.Interrupted() {
		return err
	}
	units := slices.DeleteFunc(relation.Detached(state), func(unit string) bool { return op.Failed(unit) && !m.Force })
	slices.Reverse(units) // the leader goes last
	return m.removeUnits(ctx, op, units)
}

// Resolve is hooks.Runner.Resolve. It then removes the subordinates that were waiting for the failed hook.
func (m *Manager) Resolve(ctx context.Context, unit string, retry bool) error {
	if err := m.Runner.Resolve(ctx, unit, retry); err != nil {
		return err
	}
	state, err := m.Runner.Store.Load()
	if err != nil || len(relation.Detached(state)) == 0 {
		return err
	}
	return m.Runner.Do(ctx, hooks.Request{Command: "resolved", Subject: unit}, func(op *hooks.Operation) error { return m.removeDetached(ctx, op) })
}
