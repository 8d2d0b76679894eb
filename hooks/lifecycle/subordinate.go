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
// that is related to it. Units that were deployed alone are used first, and only
// they replace one that the operator has removed.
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
				if hadSubordinate(r, subordinate, host) {
					continue
				}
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

// hadSubordinate reports whether a unit of app has been attached to principal in the relation.
func hadSubordinate(r *unitstate.Relation, app, principal string) bool {
	own, _ := r.SidesOf(app)
	for _, member := range own.Members {
		if member.Principal == principal {
			return true
		}
	}
	return false
}

// subordinateWarnings names those of the removed units that leave a principal behind.
func subordinateWarnings(s *unitstate.State, removed []string) (warnings []string) {
	for _, name := range removed {
		if unit := s.Units[name]; unit != nil && unit.Principal != "" && !slices.Contains(removed, unit.Principal) && !relation.Dying(s, name) {
			warnings = append(warnings, fmt.Sprintf("%s is a subordinate of %s, which Juju removes only with remove-relation; give %[2]s another with: portcullis add-unit %s",
				name, unit.Principal, unitstate.ApplicationOf(name)))
		}
	}
	return warnings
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
	state, err := m.Runner.Store.Load()
	if err != nil {
		return err
	}
	if failed := state.Units[unit]; failed != nil && failed.Failure != nil {
		m.resolved = map[string]unitstate.Event{unit: failed.Failure.Event}
	}
	if err := m.Runner.Resolve(ctx, unit, retry); err != nil {
		return err
	}
	if state, err = m.Runner.Store.Load(); err != nil || len(relation.Detached(state)) == 0 {
		return err
	}
	return m.Runner.Do(ctx, hooks.Request{Command: "resolved", Subject: unit}, func(op *hooks.Operation) error { return m.removeDetached(ctx, op) })
}
