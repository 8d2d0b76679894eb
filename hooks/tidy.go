package hooks

import (
	"errors"
	"slices"

	"portcullis/hooks/unitdir"
	"portcullis/unitstate/disk"
)

// Tidy is Operation.Tidy for sync, which does not wait for a hook.
func (r *Runner) Tidy() error {
	if stale, err := r.stale(); err != nil || len(stale) == 0 {
		return err
	}
	unlock := r.Store.Locks.TryLock(unitdir.HookLock)
	if unlock == nil {
		return nil
	}
	defer unlock()
	return (&Operation{runner: r}).Tidy()
}

// Tidy removes the folders of units that are gone, and what killed writes left
// in the others, among the tools and beside the record of tasks.
func (op *Operation) Tidy() error {
	if op.runner.Store.DryRun() {
		return nil
	}
	stale, err := op.runner.stale()
	for _, path := range stale {
		err = errors.Join(err, disk.RemoveAll(path))
	}
	return err
}

func (r *Runner) stale() ([]string, error) {
	stale, err := r.Dirs.Stale()
	return slices.Concat(stale, r.Links.Leftovers(), lastTask(r.Store).Leftovers()), err
}
