package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"portcullis/hooks"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/relation"
)

// RemoveUnits detaches each unit's storage, takes it out of its relations, runs stop
// and remove, and removes it with its subordinates.
// A unit whose hook fails stays, unless Force is set.
func (m *Manager) RemoveUnits(ctx context.Context, units []string) error {
	var warnings []string
	check := func(state *unitstate.State) error {
		warnings = subordinateWarnings(state, units)
		for _, unit := range units {
			if _, _, err := state.Unit(unit); err != nil {
				return err
			}
		}
		return nil
	}
	return m.Runner.Do(ctx, hooks.Request{Command: "remove-unit", Subject: strings.Join(units, " "), Check: check}, func(op *hooks.Operation) error {
		diag.WarnAll(m.Runner.Console, warnings)
		return errors.Join(m.removeUnits(ctx, op, units), m.Runner.Committer.Collect())
	})
}

// RemoveApplications removes each application's units as RemoveUnits does, its
// leader last, and then the application.
func (m *Manager) RemoveApplications(ctx context.Context, apps []string) error {
	check := func(state *unitstate.State) error {
		for _, app := range apps {
			if _, err := state.Application(app); err != nil {
				return err
			}
		}
		return nil
	}
	return m.Runner.Do(ctx, hooks.Request{Command: "remove-application", Subject: strings.Join(apps, " "), Check: check}, func(op *hooks.Operation) error {
		var awaited []string
		var err error
		for _, app := range apps {
			var related bool
			if related, err = m.removeApplication(ctx, op, app); err != nil {
				break
			} else if related {
				awaited = append(awaited, app)
			}
		}
		othersErr := op.RunPending(ctx)
		for _, app := range awaited {
			err = errors.Join(err, discardApplication(ctx, op, app))
		}
		if err == nil {
			err = errors.Join(m.removeDetached(ctx, op), m.Runner.Committer.Collect())
		}
		return errors.Join(err, othersErr)
	})
}

// removeApplication removes the application's units, and then the application unless it is still
// related: then others have relation-broken to run first, in which they may read its secrets.
func (m *Manager) removeApplication(ctx context.Context, op *hooks.Operation, app string) (related bool, err error) {
	state, err := m.Runner.Store.Load()
	if err != nil {
		return false, err
	}
	units := state.UnitsOf(app)
	slices.Reverse(units)
	if err = m.removeTogether(ctx, op, "remove-application "+app, units, app); err == nil {
		state, err = m.Runner.Store.Load()
	}
	if err != nil {
		return false, err
	}
	if len(relation.ToOthers(state, app)) > 0 {
		return true, nil
	}
	return false, discardApplication(ctx, op, app)
}

func discardApplication(ctx context.Context, op *hooks.Operation, app string) error {
	return op.Commit(ctx, "remove-application "+app, func(state *unitstate.State) error {
		deleteApplication(state, app)
		return nil
	})
}

// removeUnits removes the units one after another, and stops at the first that fails.
func (m *Manager) removeUnits(ctx context.Context, op *hooks.Operation, units []string) error {
	for _, unit := range units {
		if err := m.removeTogether(ctx, op, "remove-unit "+unit, []string{unit}, ""); err != nil {
			return err
		}
	}
	return nil
}

// removeTogether removes the units' subordinates, and then takes all the units out of their
// relations before it stops the first. If app is not empty, its relations to others end too.
func (m *Manager) removeTogether(ctx context.Context, op *hooks.Operation, reason string, units []string, app string) error {
	state, err := m.Runner.Store.Load()
	if err != nil {
		return err
	}
	// A unit may have been named twice, or have gone with its principal.
	units = slices.DeleteFunc(units, func(unit string) bool { return state.Units[unit] == nil })
	for _, unit := range units {
		if err := m.removeUnits(ctx, op, relation.Subordinates(state, unit)); err != nil {
			return err
		}
	}
	leaving := map[string][]unitstate.Event{}
	err = op.Commit(ctx, reason, func(state *unitstate.State) error {
		relation.RemoveAll(state, app)
		for _, unit := range units {
			detaching := leave(state, unit)
			leaving[unit] = append(detaching, relation.Events(state, unit)...)
		}
		return nil
	})
	ending := map[string][]unitstate.Event{}
	for _, unit := range units {
		if isInstalled(state, unit) {
			ending[unit] = []unitstate.Event{{Kind: unitstate.Stop}, {Kind: unitstate.Remove}}
		}
		if i := slices.Index(ending[unit], m.resolved[unit]); i >= 0 {
			ending[unit] = ending[unit][i+1:]
		}
		if err == nil {
			err = m.runLastHooks(ctx, op, unit, leaving[unit]...)
		}
	}
	for _, unit := range units {
		if err == nil {
			err = m.runLastHooks(ctx, op, unit, ending[unit]...)
		}
		if err == nil {
			err = m.discardUnit(ctx, op, unit)
		}
	}
	return err
}

// leave takes a unit out of its relations, and returns the storage-detaching events to run
// before their hooks: as in Juju, charms leave their cluster in that one, and need their peers for it.
// The events are pending too, so whichever command goes on from a failure runs them first, and once.
func leave(state *unitstate.State, name string) []unitstate.Event {
	unit, events, begun := state.Units[name], detachingEvents(state, name), relation.Leaving(state, name)
	relation.Leave(state, name)
	switch pending := func(event unitstate.Event) bool { return slices.Contains(unit.Pending, event) }; {
	case begun:
		return slices.DeleteFunc(events, func(event unitstate.Event) bool { return !pending(event) })
	case relation.Leaving(state, name):
		unit.Pending = append(slices.DeleteFunc(slices.Clone(events), pending), unit.Pending...)
	}
	return events
}

// isInstalled reports whether we have run the unit's install hook, and so must run those of its removal.
func isInstalled(state *unitstate.State, unit string) bool {
	_, err := hooks.Runnable(state, unit)
	return err == nil && !state.Units[unit].Awaits(unitstate.Install)
}

// discardUnit deletes a unit that has no more hooks to run, and lets go of what it held.
func (m *Manager) discardUnit(ctx context.Context, op *hooks.Operation, unit string) error {
	var released []string
	var last bool
	var storage []unitstate.Storage
	err := op.Commit(ctx, "remove-unit "+unit, func(state *unitstate.State) error {
		for _, r := range state.Units[unit].Guarded {
			if state.Firewall.Enforces() {
				released = append(released, r.String())
			}
		}
		storage = state.Units[unit].Storage
		deleteUnit(state, unit)
		last = len(state.Units) == 0
		return nil
	})
	if err != nil {
		return err
	}
	if len(released) > 0 {
		m.Runner.Console.Note("%s no longer guards %s; see who can reach what still listens with: portcullis firewall status", unit, strings.Join(released, ", "))
	}
	if last {
		err = m.Runner.Links.UnlinkJujud()
	}
	return errors.Join(err, releaseStorage(m, storage), op.Tidy())
}

// runLastHooks runs hooks of a unit that is being removed. It stops at a failure, unless Force is set.
func (m *Manager) runLastHooks(ctx context.Context, op *hooks.Operation, unit string, events ...unitstate.Event) error {
	for _, event := range events {
		err := op.RunEvent(ctx, unit, event)
		if err == nil && op.Failed(unit) && !m.Force { // only juju-reboot --now stops a hook with no error
			return diag.Hinted(fmt.Errorf("%s is not removed, as its hook %q waits for a reboot", unit, event.Hook()), "try again after one, or pass --force")
		}
		if err == nil {
			continue
		}
		err = hooks.WithoutAdvice(err)
		if !m.Force || op.Interrupted() {
			return diag.Hinted(err, unit+" is not removed; fix the cause and try again, or pass --force")
		}
		m.Runner.Console.Warn("%v", err)
		if event.InRelation() {
			if err := op.Skip(ctx, "remove-unit "+unit+" --force", unit, event); err != nil {
				return err
			}
		}
	}
	return nil
}
