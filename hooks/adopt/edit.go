package adopt

import (
	"fmt"
	"slices"

	"portcullis/unitstate"
	"portcullis/unitstate/ports"
)

// record stores a unit that a real Juju runs, with the ports that Juju lists
// for it. Juju is believed over what is stored of any adopted unit. It returns
// warnings as SetCharm does; on error the caller discards the state.
func record(s *unitstate.State, name string, charm unitstate.Charm, listed ports.Opened) ([]string, error) {
	appName, _, ok := unitstate.SplitUnit(name)
	if !ok {
		return nil, fmt.Errorf("JUJU_UNIT_NAME is %q, which is no unit's name; run this through Juju: juju exec -a APP -- portcullis adopt", name)
	}
	app, ok := s.Applications[appName]
	if !ok {
		app = &unitstate.Application{Adopted: true}
		s.Applications[appName] = app
	}
	if !app.Adopted {
		return nil, fmt.Errorf("cannot adopt %s: an application %q was deployed here without Juju; remove it with: portcullis remove-application %s", name, appName, appName)
	}
	unit, ok := s.Units[name]
	if !ok {
		unit = &unitstate.Unit{}
		s.Units[name] = unit
	}
	endpoints := charm.Endpoints
	for _, open := range listed {
		if err := closeOverlapping(s, name, open.Range); err != nil {
			return nil, err
		}
		unit.Guarded = unit.Guarded.With(open.Range)
		if !open.OnAll() {
			for _, endpoint := range open.Endpoints { // such as juju-info, in Juju 4
				endpoints = endpoints.With(unitstate.Endpoint{Name: endpoint})
			}
		}
	}
	unit.Ports = listed
	return s.SetCharm(appName, unitstate.Charm{Name: charm.Name, Source: charm.Source, Subordinate: charm.Subordinate, Endpoints: endpoints})
}

// mirrorOpen is OpenPort for a range that Juju has just let an adopted unit open.
func mirrorOpen(s *unitstate.State, name string, r ports.Range, endpoints []string) error {
	if err := closeOverlapping(s, name, r); err != nil {
		return err
	}
	unit := s.Units[name]
	unit.Ports = slices.DeleteFunc(unit.Ports, func(open ports.Entry) bool { return open.Range != r && open.Range.Overlaps(r) })
	return s.OpenPort(name, r, endpoints)
}

// closeOverlapping closes what other adopted units have open in r, which Juju has since
// given to this one. A unit that Juju does not know of keeps its range.
func closeOverlapping(s *unitstate.State, name string, r ports.Range) error {
	for _, other := range s.UnitNames() {
		unit := s.Units[other]
		with, overlaps := unit.Ports.Overlapping(r)
		if other == name || !overlaps {
			continue
		}
		if !s.Applications[unitstate.ApplicationOf(other)].Adopted {
			return &unitstate.ConflictError{Range: r, With: with, Unit: name, Owner: other}
		}
		unit.Ports = slices.DeleteFunc(unit.Ports, func(open ports.Entry) bool { return open.Range.Overlaps(r) })
	}
	return nil
}

// mirrorClose is ClosePort for an adopted unit. Conflicts are Juju's to find.
func mirrorClose(s *unitstate.State, name string, r ports.Range, endpoints []string) error {
	unit, app, err := s.Unit(name)
	if err == nil {
		err = app.Charm.CheckEndpoints(endpoints)
	}
	if err == nil {
		unit.Ports.Close(r, endpoints, app.Charm.Endpoints.Names())
	}
	return err
}
