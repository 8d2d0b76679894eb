package hooks

import (
	"context"
	"errors"
	"os"
	"slices"

	"portcullis/hooks/unitdir"
	"portcullis/unitstate"
	"portcullis/unitstate/environ"
	"portcullis/unitstate/relation"
	"portcullis/unitstate/secret"
	"portcullis/unitstate/store"
)

// UpdateStatus runs the hooks that only time calls for: those of secrets that are
// due, those that waited for a reboot, and then update-status on each unit that is
// idle. It does nothing while another command runs hooks.
func UpdateStatus(ctx context.Context, r *Runner) error {
	request := Request{Command: store.TimerCommand}
	if err := r.OutsideHook(request.Command); err != nil {
		return err
	}
	if holder := r.Store.Locks.Holder(unitdir.HookLock); holder.PID != 0 {
		r.Console.Note("skipped update-status, as hooks are being run by %s", holder)
		return nil
	}
	if state, err := r.Store.Load(); err != nil || len(runnableUnits(state)) == 0 {
		return err
	}
	return r.Do(ctx, request, func(op *Operation) error {
		failed := runOverdue(ctx, op)
		for _, unit := range runnableUnits(op.settling.start) {
			state, err := r.Store.Load()
			if err != nil || op.interrupted {
				return errors.Join(failed, err)
			}
			if hasRun(r, unit) && isIdle(state, unit) {
				failed = errors.Join(failed, op.RunEvent(ctx, unit, unitstate.Event{Kind: unitstate.UpdateStatus}))
			}
		}
		return failed
	})
}

func runnableUnits(state *unitstate.State) []string {
	return slices.DeleteFunc(state.UnitNames(), func(unit string) bool {
		_, err := Runnable(state, unit)
		return err != nil
	})
}

// hasRun reports whether the unit has a folder. One that was deployed with --no-hooks
// has none, and its charm may never have been meant to run.
func hasRun(r *Runner, unit string) bool {
	_, err := os.Stat(r.Dirs.CharmDir(unit))
	return err == nil
}

// isIdle reports whether a unit is not being removed, has no hook to run, and none that has failed
// other than update-status itself: that one is tried again, so a passing fault clears itself.
func isIdle(state *unitstate.State, name string) bool {
	unit := state.Units[name]
	return unit != nil && !relation.Dying(state, name) && len(relation.Due(state, name)) == 0 && (unit.Failure == nil || unit.Failure.Event.Kind == unitstate.UpdateStatus)
}

// runOverdue runs the hooks of secrets that are due, those that were waiting for the
// reboot that has now happened, and those that a kill or an upgrade left to a unit that is not held.
func runOverdue(ctx context.Context, op *Operation) error {
	present, err := environ.BootID()
	if err != nil {
		return err
	}
	var overdue []string
	err = op.Commit(ctx, "update-status", func(state *unitstate.State) error {
		overdue = nil
		for _, name := range runnableUnits(state) {
			if unit := state.Units[name]; unit.Reboot.Now && unit.Reboot.Boot != present {
				unit.Reboot, overdue = unitstate.Reboot{}, append(overdue, name)
			} else if hasRun(op.runner, name) && !unit.Reboot.Now && !held(state, state, name) {
				overdue = append(overdue, name)
			}
		}
		return secret.QueueDue(state, secret.Now())
	})
	if err != nil {
		return err
	}
	return op.RunPending(ctx, overdue...)
}
