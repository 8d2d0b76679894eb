package hooks

import (
	"context"
	"slices"

	"portcullis/hooks/storage"
	"portcullis/unitstate"
)

// attachStorage gives a folder to each of the unit's storage instances that has none
// yet, and notes that in state as well as in the store. The caller holds the hook lock.
func attachStorage(r *Runner, state *unitstate.State, name string) error {
	unit, app, err := state.Unit(name)
	if err != nil || r.Store.DryRun() || !slices.ContainsFunc(unit.Storage, func(s unitstate.Storage) bool { return s.Dir == "" }) {
		return err
	}
	folders := storage.Folders{Root: r.Root, Store: r.Store, Console: r.Console}
	for i, s := range unit.Storage {
		if s.Dir == "" {
			if err := folders.Attach(state, app.Charm.Storage[s.Name()], &unit.Storage[i]); err != nil {
				return err
			}
		}
	}
	// The folders exist by now, so an interrupt must not keep them from being recorded.
	_, err = r.Committer.Commit(context.Background(), unitstate.Change{Kind: unitstate.Note, Reason: "attach storage to " + name, Edit: func(newest *unitstate.State) error {
		stored, _, err := newest.Unit(name)
		if err == nil {
			copy(stored.Storage, unit.Storage) // meanwhile, instances can only have been added
		}
		return err
	}})
	return err
}

// storageEnv returns the variables that tell a storage hook which instance it is for.
func storageEnv(unit *unitstate.Unit, event unitstate.Event) []string {
	for _, s := range unit.Storage {
		if s.ID == event.Storage {
			return []string{"JUJU_STORAGE_ID=" + s.ID, "JUJU_STORAGE_LOCATION=" + s.Dir, "JUJU_STORAGE_KIND=filesystem"}
		}
	}
	return nil
}
