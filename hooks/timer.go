package hooks

import (
	"context"
	"os"
	"time"

	"portcullis/render/firewall/boot"
	"portcullis/unitstate"
)

// timerLock guards the units of the update-status timer.
const timerLock = "timer"

// KeepTimer makes the update-status timer follow the state: it runs while root has
// units of its own. thorough also starts one that was stopped. It reports whether it
// changed a file. A failure is only a warning, as the units work without the timer.
func KeepTimer(ctx context.Context, r *Runner, thorough bool) bool {
	if r.Root.Scratch() || r.Store.DryRun() || os.Geteuid() != 0 {
		return false
	}
	changed, err := keepTimer(ctx, r, thorough)
	if err != nil {
		r.Console.Warn("cannot set the update-status timer: %v; try again with: portcullis sync", err)
	}
	return changed
}

func keepTimer(ctx context.Context, r *Runner, thorough bool) (changed bool, err error) {
	unlock, err := r.Store.Locks.Lock(ctx, timerLock)
	if err != nil {
		return false, err
	}
	defer unlock()
	state, err := r.Store.Load()
	if err != nil {
		return false, err
	}
	var interval time.Duration
	if len(runnableUnits(state)) > 0 {
		if interval, err = unitstate.ParseUpdateStatusInterval(state.UpdateStatusInterval); err != nil {
			return false, err
		}
	}
	return boot.ScheduleUpdateStatus(ctx, r.Root, interval, thorough)
}
