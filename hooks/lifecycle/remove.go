package lifecycle

import (
	"context"
	"errors"
	"slices"
	"strings"

	"portcullis/hooks"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/relation"
)

// RemoveUnits takes each unit out of its relations, runs stop and remove, and
// removes it with its subordinates. A unit whose hook fails stays, unless Force is set.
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
		for _, app := range apps {
			state, err := m.Runner.Store.Load()
			if err != nil {
				return err
			}
			units := state.UnitsOf(app)
			slices.Reverse(units)
			if err := m.leaveRelations(ctx, op, "remove-application "+app, units, app); err != nil {
				return err
			}
			if err := m.removeUnits(ctx, op, units); err != nil {
				return err
			}
			err = op.Commit(ctx, "remove-application "+app, func(state *unitstate.State) error {
				deleteApplication(state, app)
				return nil
			})
			if err != nil {
				return err
			}
		}
		return errors.Join(m.removeDetached(ctx, op), m.Runner.Committer.Collect())
	})
}

func (m *Manager) removeUnits(ctx context.Context, op *hooks.Operation, units []string) error {
	for _, unit := range units {
		if err := m.removeUnit(ctx, op, unit); err != nil {
			return err
		}
	}
	return nil
}

// leaveRelations takes the units out of their relations, and runs their hooks for
// that. If app is not empty, its relations to other applications are removed too.
func (m *Manager) leaveRelations(ctx context.Context, op *hooks.Operation, reason string, units []string, app string) error {
	events := map[string][]unitstate.Event{}
	err := op.Commit(ctx, reason, func(state *unitstate.State) error {
		relation.RemoveAll(state, app)
		for _, unit := range units {
			relation.Leave(state, unit)
			events[unit] = relation.Events(state, unit)
		}
		return nil
	})
	for _, unit := range units {
		for _, event := range events[unit] {
			if err == nil {
				err = m.lastHook(ctx, op, unit, event)
			}
		}
	}
	return err
}

func (m *Manager) removeUnit(ctx context.Context, op *hooks.Operation, unit string) error {
	state, err := m.Runner.Store.Load()
	if err != nil {
		return err
	}
	u, ok := state.Units[unit]
	if !ok {
		return nil // named twice, or removed while we waited
	}
	if err := m.removeUnits(ctx, op, relation.Subordinates(state, unit)); err != nil {
		return err
	}
	if len(relation.Of(state, unit)) > 0 {
		if err := m.leaveRelations(ctx, op, "remove-unit "+unit, []string{unit}, ""); err != nil {
			return err
		}
	}
	if app, err := hooks.Runnable(state, unit); err == nil && !u.Awaits(unitstate.Install) {
		for _, event := range lastEvents(u, app.Charm) {
			if err := m.lastHook(ctx, op, unit, event); err != nil {
				return err
			}
		}
	}
	var released []string
	var last bool
	var storage []unitstate.Storage
	err = op.Commit(ctx, "remove-unit "+unit, func(state *unitstate.State) error {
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

func (m *Manager) lastHook(ctx context.Context, op *hooks.Operation, unit string, event unitstate.Event) error {
	err := op.RunEvent(ctx, unit, event)
	if failed, ok := errors.AsType[*hooks.HookError](err); ok {
		err = errors.New(failed.Summary())
	}
	switch {
	case err == nil:
		return nil
	case m.Force && !op.Interrupted():
		m.Runner.Console.Warn("%v", err)
		if event.InRelation() {
			return op.Skip(ctx, "remove-unit "+unit+" --force", unit, event)
		}
		return nil
	}
	return diag.Hinted(err, unit+" is not removed; fix the cause and try again, or pass --force")
}
