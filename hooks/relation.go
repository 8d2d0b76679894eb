package hooks

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/relation"
)

// InRelation is the relation that the user wants a hook or command to run in. The zero value is none.
type InRelation struct {
	// Relation is "ENDPOINT:N", "N", or an endpoint that has one relation.
	Relation string
	// RemoteUnit, if left out, is the only one for a command, and the first for a hook.
	RemoteUnit string
	// Force takes RemoteUnit as it is given, in the relation or not.
	Force bool
}

// event returns the event of that kind in the relation. The kind is empty for a command.
func (in InRelation) event(state *unitstate.State, unit string, kind unitstate.EventKind) (unitstate.Event, error) {
	if _, _, valid := unitstate.SplitUnit(in.RemoteUnit); in.RemoteUnit != "" && !valid {
		return unitstate.Event{}, fmt.Errorf("invalid remote unit: %s", in.RemoteUnit)
	}
	if in.Relation == "" {
		if in.RemoteUnit != "" {
			return unitstate.Event{}, diag.Hinted(fmt.Errorf("remote unit provided without a relation: %s", in.RemoteUnit), "pass --relation too")
		}
		return unitstate.Event{Kind: kind}, nil
	}
	p, err := in.place(state, unit)
	if err != nil {
		return unitstate.Event{}, err
	}
	units := p.Units()
	switch aboutUnit := kind != unitstate.RelationCreated && kind != unitstate.RelationBroken; {
	case in.Force, slices.Contains(units, in.RemoteUnit):
		return p.Event(kind, in.RemoteUnit), nil
	case in.RemoteUnit != "":
		return unitstate.Event{}, fmt.Errorf("unknown remote unit %s; possibilities are %v", in.RemoteUnit, units)
	case aboutUnit && len(units) > 1 && kind == "":
		return unitstate.Event{}, diag.Hinted(fmt.Errorf("ambiguous remote unit; possibilities are %v", units),
			"name one with --remote-unit, or pass --force-remote-unit for none")
	case aboutUnit && len(units) > 0:
		return p.Event(kind, units[0]), nil
	}
	return p.Event(kind, ""), nil
}

func (in InRelation) place(state *unitstate.State, unit string) (relation.Place, error) {
	id, notID := relation.ParseID(in.Relation)
	var found []relation.Place
	var known []string
	for _, p := range relation.Of(state, unit) {
		if known = append(known, p.Event("", "").RelationID()); notID == nil && p.ID == id || p.Own.Endpoint == in.Relation {
			found = append(found, p)
		}
	}
	switch has := unit + " has: " + cmp.Or(strings.Join(known, ", "), "none"); {
	case len(found) == 0:
		return relation.Place{}, diag.Hinted(fmt.Errorf("unknown relation id: %s", in.Relation), has)
	case len(found) > 1:
		return relation.Place{}, diag.Hinted(fmt.Errorf("endpoint %q has several relations; choose one with --relation", in.Relation), has)
	}
	return found[0], nil
}

// hookEvent returns the event that a hook's name means. With no relation given, a
// relation hook is the unit's failed or next one of that name, or else runs in its
// endpoint's first relation. If the endpoint has none, so has the hook. A storage
// hook is for the first instance.
func (in InRelation) hookEvent(state *unitstate.State, unit, name string) (unitstate.Event, error) {
	if in == (InRelation{}) {
		if failure := state.Units[unit].Failure; failure != nil && failure.Event.Hook() == name {
			return failure.Event, nil
		}
		if due := relation.Due(state, unit); len(due) > 0 && due[0].Hook() == name {
			return due[0], nil
		}
	}
	for _, s := range state.Units[unit].Storage {
		for _, event := range []unitstate.Event{s.Event(unitstate.StorageAttached), s.Event(unitstate.StorageDetaching)} {
			if in == (InRelation{}) && event.Hook() == name {
				return event, nil
			}
		}
	}
	kinds := []unitstate.EventKind{unitstate.RelationCreated, unitstate.RelationJoined, unitstate.RelationChanged, unitstate.RelationDeparted, unitstate.RelationBroken}
	for _, kind := range kinds {
		endpoint, ok := strings.CutSuffix(name, "-"+string(kind))
		if !ok {
			continue
		}
		if in.Relation == "" {
			places := relation.Of(state, unit)
			first := slices.IndexFunc(places, func(p relation.Place) bool { return p.Own.Endpoint == endpoint })
			if first < 0 {
				break
			}
			in.Relation = strconv.Itoa(places[first].ID)
		}
		event, err := in.event(state, unit, kind)
		if err == nil && event.Endpoint != endpoint {
			err = fmt.Errorf("hook %q is not for relation %s; did you mean %q?", name, event.RelationID(), event.Hook())
		}
		return event, err
	}
	if in.Relation != "" {
		return unitstate.Event{}, fmt.Errorf("%q is not a relation hook; leave out --relation", name)
	}
	return in.event(state, unit, unitstate.EventKind(name))
}
