package relation

import (
	"errors"

	"portcullis/unitstate"
)

// Snapshot copies what the unit sees of its relations to where its templates read
// it, if the charm has any. It does nothing while the unit has relation hooks to
// run, so data that the charm fails on never reaches the machine.
func Snapshot(s *unitstate.State, name string) error {
	unit, app, err := s.Unit(name)
	if err != nil || !app.Charm.Renders && unit.Related.IsZero() || len(Events(s, name)) > 0 {
		return err
	}
	var all []unitstate.Related
	for _, p := range Of(s, name) {
		if p.Leaving() || !app.Charm.Renders {
			continue
		}
		related := unitstate.Related{Endpoint: p.Own.Endpoint, ID: p.ID, Application: p.Other.Application, Units: map[string]Data{}}
		if related.Data, err = ApplicationData(p.Other); err != nil {
			return err
		}
		for _, remote := range p.Units() {
			if related.Units[remote], err = UnitData(p.Relation, p.Other, remote); err != nil {
				return err
			}
		}
		all = append(all, related)
	}
	if next := unitstate.NewLazy(all); !next.Equal(unit.Related.Content) {
		unit.Related = next
	}
	return nil
}

// snapshotAll is Snapshot for units that have caught up without running a hook.
func snapshotAll(s *unitstate.State, units []string) (err error) {
	for _, unit := range units {
		err = errors.Join(err, Snapshot(s, unit))
	}
	return err
}
