package lifecycle

import (
	"errors"
	"maps"
	"slices"

	"portcullis/hooks/storage"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
)

// addStorage gives each unit that the revision has just added the instances that it
// names, and every unit of the application the rest of what its charm requires.
func (r *Revision) addStorage(state *unitstate.State) error {
	var problems diag.Problems
	units := state.UnitsOf(r.Application)
	for _, unit := range units[len(units)-r.Units:] {
		for _, name := range slices.Sorted(maps.Keys(r.Storage)) {
			problems.Add(unitstate.AddStorage(state, unit, name, r.Storage[name]...))
		}
	}
	unitstate.AddRequiredStorage(state, r.Application)
	return problems.Err()
}

// detachingEvents returns storage-detaching for each instance that the unit's charm was told of.
func detachingEvents(state *unitstate.State, name string) (events []unitstate.Event) {
	unit, app, err := state.Unit(name)
	if err != nil || !isInstalled(state, name) {
		return nil
	}
	for _, s := range unit.Storage {
		if _, declared := app.Charm.Storage[s.Name()]; declared && !slices.Contains(unit.Pending, s.Event(unitstate.StorageAttached)) {
			events = append(events, s.Event(unitstate.StorageDetaching))
		}
	}
	return events
}

// releaseStorage comes after the commit that removes the unit, so that no data
// goes while the removal could still be refused.
func releaseStorage(m *Manager, instances []unitstate.Storage) error {
	state, err := m.Runner.Store.Load()
	if err != nil {
		return err
	}
	folders := storage.Folders{Root: m.Runner.Root, Store: m.Runner.Store, Console: m.Runner.Console}
	for _, s := range instances {
		err = errors.Join(err, folders.Release(state, s, m.DestroyStorage))
	}
	return err
}
