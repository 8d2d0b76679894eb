package hooks

import (
	"context"

	"portcullis/hooks/storage"
	"portcullis/unitstate"
)

// attachStorage gives a folder to each of the unit's storage instances that has none
// yet, and notes that in state as well as in the store. Then it mounts those that
// should be mounted. The caller holds the hook lock.
func attachStorage(r *Runner, state *unitstate.State, name string) error {
	unit, app, err := state.Unit(name)
	if err != nil || r.Store.DryRun() {
		return err
	}
	folders, attached := storage.Folders{Root: r.Root, Store: r.Store, Console: r.Console}, false
	for i, s := range unit.Storage {
		if s.Dir == "" {
			if err := folders.Attach(state, app.Charm.Storage[s.Name()], &unit.Storage[i]); err != nil {
				return err
			}
			attached = true
		}
	}
	if attached {
		err = recordStorage(r, name, unit.Storage)
	}
	if err != nil {
		return err
	}
	// This comes last, so that no mount is made that the state does not know of.
	for _, s := range unit.Storage {
		storage.Mount(s)
	}
	return nil
}

func recordStorage(r *Runner, name string, attached []unitstate.Storage) error {
	// The folders exist by now, so an interrupt must not keep them from being recorded.
	_, err := r.Committer.Commit(context.Background(), unitstate.Change{Kind: unitstate.Note, Reason: "attach storage to " + name, Edit: func(newest *unitstate.State) error {
		stored, _, err := newest.Unit(name)
		if err == nil {
			copy(stored.Storage, attached) // meanwhile, instances can only have been added
		}
		return err
	}})
	return err
}
