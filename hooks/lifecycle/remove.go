package lifecycle

import (
	"context"
	"errors"
	"slices"
	"strings"

	"portcullis/hooks"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
)

// RemoveUnits runs stop and remove for each unit, and removes it. A unit whose
// hook fails stays, unless Force is set.
func (m *Manager) RemoveUnits(ctx context.Context, units []string) error {
	check := func(state *unitstate.State) error {
		for _, unit := range units {
			if _, _, err := state.Unit(unit); err != nil {
				return err
			}
		}
		return nil
	}
	return m.Runner.Do(ctx, hooks.Request{Command: "remove-unit", Subject: strings.Join(units, " "), Check: check}, func(op *hooks.Operation) error {
		var apps []string
		for _, unit := range units {
			apps = append(apps, unitstate.ApplicationOf(unit))
		}
		slices.Sort(apps)
		err := m.removeUnits(ctx, op, units)
		return errors.Join(err, m.electLeaders(ctx, op, slices.Compact(apps)), m.Runner.Committer.Collect())
	})
}

// electLeaders runs leader-elected for those who took over. A unit that is held
// up by a failed hook is left for the operator.
func (m *Manager) electLeaders(ctx context.Context, op *hooks.Operation, apps []string) error {
	state, err := m.Runner.Store.Load()
	if err != nil {
		return err
	}
	for _, app := range apps {
		if leader := state.Leader(app); leader != "" && slices.Equal(state.Units[leader].Pending, []unitstate.Event{{Kind: unitstate.LeaderElected}}) {
			err = errors.Join(err, op.RunPending(ctx, leader))
		}
	}
	return err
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
		state, err := m.Runner.Store.Load()
		if err != nil {
			return err
		}
		for _, app := range apps {
			units := state.UnitsOf(app)
			slices.Reverse(units)
			if err := m.removeUnits(ctx, op, units); err != nil {
				return err
			}
			err := op.Commit(ctx, "remove-application "+app, func(state *unitstate.State) error {
				deleteApplication(state, app)
				return nil
			})
			if err != nil {
				return err
			}
		}
		return m.Runner.Committer.Collect()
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

func (m *Manager) removeUnit(ctx context.Context, op *hooks.Operation, unit string) error {
	state, err := m.Runner.Store.Load()
	if err != nil {
		return err
	}
	u, ok := state.Units[unit]
	if !ok {
		return nil // named twice, or removed while we waited
	}
	if _, err := hooks.Runnable(state, unit); err == nil && !u.Awaits(unitstate.Install) {
		for _, kind := range []unitstate.EventKind{unitstate.Stop, unitstate.Remove} {
			if err := m.lastHook(ctx, op, unit, kind); err != nil {
				return err
			}
		}
	}
	var released []string
	last := len(state.Units) == 1
	err = op.Commit(ctx, "remove-unit "+unit, func(state *unitstate.State) error {
		for _, r := range state.Units[unit].Guarded {
			if state.Firewall.Enabled() {
				released = append(released, r.String())
			}
		}
		deleteUnit(state, unit)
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
	return errors.Join(err, op.Tidy())
}

func (m *Manager) lastHook(ctx context.Context, op *hooks.Operation, unit string, kind unitstate.EventKind) error {
	err := op.RunEvent(ctx, unit, unitstate.Event{Kind: kind})
	if failed, ok := errors.AsType[*hooks.HookError](err); ok {
		err = errors.New(failed.Summary())
	}
	switch {
	case err == nil:
		return nil
	case m.Force && !op.Interrupted():
		m.Runner.Console.Warn("%v", err)
		return nil
	}
	return diag.Hinted(err, unit+" is not removed; fix the cause and try again, or pass --force")
}
