package unitstate

import (
	"fmt"
	"net/netip"
	"slices"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/expose"
	"portcullis/unitstate/ports"
)

// ConflictError is a range that overlaps one which is already open.
type ConflictError struct {
	Closing     bool
	Range, With ports.Range
	Unit, Owner string
	// Earlier is set when the running hook itself opened With.
	Earlier bool
}

func (e *ConflictError) Error() string {
	verb, when := "open", ""
	if e.Closing {
		verb = "close"
	}
	if e.Earlier {
		when = " requested earlier"
	}
	return fmt.Sprintf("cannot %s %s (unit %q): port range conflicts with %s (unit %q)%s", verb, e.Range, e.Unit, e.With, e.Owner, when)
}

// OpenPort opens r for the unit on the endpoints, or on all when none is given.
// On error nothing has changed.
func (s *State) OpenPort(name string, r ports.Range, endpoints []string) error {
	unit, _, err := checkRange(s, name, r, endpoints, false)
	if err != nil {
		return err
	}
	unit.Ports.Open(r, endpoints)
	unit.Guarded = unit.Guarded.With(r)
	return nil
}

// ClosePort closes r for the unit on the endpoints, or on all when none is
// given. The range stays guarded. On error nothing has changed.
func (s *State) ClosePort(name string, r ports.Range, endpoints []string) error {
	unit, app, err := checkRange(s, name, r, endpoints, true)
	if err != nil {
		return err
	}
	unit.Ports.Close(r, endpoints, app.Charm.Endpoints.Names())
	return nil
}

// checkRange allows only a range that is free, or that the unit itself has
// open with the same bounds.
func checkRange(s *State, name string, r ports.Range, endpoints []string, closing bool) (*Unit, *Application, error) {
	unit, app, err := s.Unit(name)
	if err != nil {
		return nil, nil, err
	}
	if err := app.Charm.CheckEndpoints(endpoints); err != nil {
		return nil, nil, err
	}
	for _, owner := range s.UnitNames() {
		if with, ok := s.Units[owner].Ports.Overlapping(r); ok && (owner != name || with != r) {
			return nil, nil, &ConflictError{Closing: closing, Range: r, With: with, Unit: name, Owner: owner}
		}
	}
	return unit, app, nil
}

// Ingress is an open range, and who may reach it.
type Ingress struct {
	Unit string
	ports.Entry
	// Sources are CIDRs as typed, sorted as text; none if the range is not exposed.
	Sources []string
	// Remote is who else may reach it, through a relation.
	Remote []RemoteAccess
}

// Networks returns the sources, parsed and with their host bits cleared.
func (i Ingress) Networks() []netip.Prefix { return expose.Networks(i.Sources) }

// AllSources returns Sources with those of Remote, sorted as text. It is never nil.
func (i Ingress) AllSources() []string {
	all := append([]string{}, i.Sources...)
	for _, access := range i.Remote {
		all = append(all, access.Sources...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Ingress returns every open range, exposed or not, by unit and then by range.
// It is derived afresh, so it follows every change to ports, exposure, spaces and relations.
// Ranges may share their Sources.
func (s *State) Ingress() []Ingress {
	var all []Ingress
	for _, name := range s.UnitNames() {
		exposure, ranges := s.Applications[ApplicationOf(name)].Exposure, s.Units[name].Ports
		all = slices.Grow(all, len(ranges))
		var sources []string
		var remote []RemoteAccess
		for i, open := range ranges {
			if i == 0 || !slices.Equal(open.Endpoints, ranges[i-1].Endpoints) {
				sources = slices.Clip(exposure.Sources(open, s.Spaces))
				remote = slices.DeleteFunc(RemoteAccessTo(s, ApplicationOf(name)), func(access RemoteAccess) bool {
					return !open.OnAll() && !slices.Contains(open.Endpoints, access.Endpoint)
				})
			}
			all = append(all, Ingress{Unit: name, Entry: open, Sources: sources, Remote: remote})
		}
	}
	return all
}

// Guard is ports that a unit has opened, now or earlier. The firewall shuts
// them to everyone whom no rule lets in.
type Guard struct {
	Unit  string
	Range ports.Range
}

// Guards returns every unit's guarded ports. They cover all open ranges, and
// those of two units may overlap: Ingress says who holds a port now.
func (s *State) Guards() []Guard {
	var all []Guard
	for _, name := range s.UnitNames() {
		all = slices.Grow(all, len(s.Units[name].Guarded))
		for _, r := range s.Units[name].Guarded {
			all = append(all, Guard{Unit: name, Range: r})
		}
	}
	return all
}

// Release stops guarding the ports of r, and reports whether any was guarded.
// It refuses a range that a unit still has open.
func (s *State) Release(r ports.Range) (bool, error) {
	for _, name := range s.UnitNames() {
		if open, ok := s.Units[name].Ports.Overlapping(r); ok {
			return false, diag.Problem{
				Cause: fmt.Sprintf("cannot release %s: unit %q has %s open", r, name, open),
				Fix:   fmt.Sprintf("close it first with: portcullis run --unit %s 'close-port %s'", name, open),
			}
		}
	}
	released := false
	for _, unit := range s.Units {
		if unit.Guarded.Overlaps(r) {
			unit.Guarded, released = unit.Guarded.Without(r), true
		}
	}
	return released, nil
}
