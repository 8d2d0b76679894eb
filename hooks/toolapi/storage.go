package toolapi

import (
	"maps"
	"slices"

	"portcullis/unitstate"
)

// StorageCounts says how many instances of each storage to add.
type StorageCounts map[string]int

func (counts StorageCounts) apply(state *unitstate.State, unit string) error {
	// It is tried on a copy first, so that one bad name adds none of the others.
	for _, s := range []*unitstate.State{state.Clone(), state} {
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			if err := unitstate.AddStorage(s, unit, name, make([]string, counts[name])...); err != nil {
				return err
			}
		}
	}
	return nil
}

// attachedStorage returns the unit's instances that have a folder.
func attachedStorage(unit *unitstate.Unit) []unitstate.Storage {
	return slices.DeleteFunc(slices.Clone(unit.Storage), func(s unitstate.Storage) bool { return s.Dir == "" })
}
