package hooks

import (
	"context"
	"errors"
	"slices"
	"strings"

	"portcullis/unitstate"
	"portcullis/unitstate/diag"
)

// RemoveUnits runs stop and remove for each unit, and removes it. A unit whose
// hook fails stays, unless Safety.Force is set.
func (m *Machine) RemoveUnits(ctx context.Context, units []string) error {
	check := func(state *unitstate.State) error {
		for _, unit := range units {
			if _, _, err := state.Unit(unit); err != nil {
				return err
			}
		}
		return nil
	}
	return m.takeTurn(ctx, "remove-unit", strings.Join(units, " "), check, func(t *turn) error {
		var apps []string
		for _, unit := range units {
			apps = append(apps, unitstate.ApplicationOf(unit))
		}
		slices.Sort(apps)
		err := t.removeUnits(ctx, units)
		return errors.Join(err, t.electLeaders(ctx, slices.Compact(apps)), t.Store.Collect())
	})
}

// electLeaders runs leader-elected for those who took over. A unit that is held
// up by a failed hook is left for the operator.
func (t *turn) electLeaders(ctx context.Context, apps []string) error {
	state, err := t.Store.Load()
	if err != nil {
		return err
	}
	for _, app := range apps {
		if leader := state.Leader(app); leader != "" && !t.interrupted && slices.Equal(state.Units[leader].Pending, []string{unitstate.LeaderElected}) {
			err = errors.Join(err, t.runPending(ctx, leader, t.Stderr))
		}
	}
	return err
}

// RemoveApplications removes each application's units as RemoveUnits does, its
// leader last, and then the application.
func (m *Machine) RemoveApplications(ctx context.Context, apps []string) error {
	check := func(state *unitstate.State) error {
		for _, app := range apps {
			if _, err := state.Application(app); err != nil {
				return err
			}
		}
		return nil
	}
	return m.takeTurn(ctx, "remove-application", strings.Join(apps, " "), check, func(t *turn) error {
		state, err := t.Store.Load()
		if err != nil {
			return err
		}
		for _, app := range apps {
			units := state.UnitsOf(app)
			slices.Reverse(units)
			if err := t.removeUnits(ctx, units); err != nil {
				return err
			}
			err := t.commit(ctx, "remove-application "+app, func(state *unitstate.State) error {
				state.RemoveApplication(app)
				return nil
			})
			if err != nil {
				return err
			}
		}
		return t.Store.Collect()
	})
}

func (t *turn) removeUnits(ctx context.Context, units []string) error {
	for _, unit := range units {
		if err := t.removeUnit(ctx, unit); err != nil {
			return err
		}
	}
	return nil
}

func (t *turn) removeUnit(ctx context.Context, unit string) error {
	state, err := t.Store.Load()
	if err != nil {
		return err
	}
	u, ok := state.Units[unit]
	if !ok {
		return nil // named twice, or removed while we waited
	}
	if _, err := runnable(state, unit); err == nil && !slices.Contains(u.Pending, unitstate.Install) {
		for _, hook := range []string{unitstate.Stop, unitstate.Remove} {
			if err := t.lastHook(ctx, unit, hook); err != nil {
				return err
			}
		}
	}
	var released []string
	last := len(state.Units) == 1
	err = t.commit(ctx, "remove-unit "+unit, func(state *unitstate.State) error {
		for _, r := range state.Units[unit].Guarded {
			if state.Firewall.Enabled() {
				released = append(released, r.String())
			}
		}
		state.RemoveUnit(unit)
		return nil
	})
	if err != nil {
		return err
	}
	if len(released) > 0 {
		t.Note("%s no longer guards %s; see who can reach what still listens with: portcullis firewall status", unit, strings.Join(released, ", "))
	}
	if last {
		err = t.unlinkJujud()
	}
	return errors.Join(err, t.removeUnitDirs())
}

func (t *turn) lastHook(ctx context.Context, unit, hook string) error {
	err := t.runHook(ctx, unit, []string{hook}, t.Stderr)
	if failed, ok := errors.AsType[*HookError](err); ok {
		err = errors.New(failed.summary())
	}
	switch {
	case err == nil:
		return nil
	case t.Safety.Force && !t.interrupted:
		t.Warn("%v", err)
		return nil
	}
	return diag.Hinted(err, unit+" is not removed; fix the cause and try again, or pass --force")
}
