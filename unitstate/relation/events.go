package relation

import (
	"slices"

	"portcullis/unitstate"
)

// Due returns every event that the unit has yet to run, in Juju's order: those
// that are stored with it, and those that its relations imply. relation-created
// comes as soon as the charm is installed, and the other relation events come last.
func Due(s *unitstate.State, unit string) []unitstate.Event {
	pending := s.Units[unit].Pending
	created, others := implied(s, unit)
	installed := 0
	for i, event := range pending {
		if event.Kind == unitstate.Install || event.Kind == unitstate.UpgradeCharm {
			installed = i + 1
		}
	}
	return slices.Concat(pending[:installed], created, pending[installed:], others)
}

// Events returns those of Due that the unit's relations imply.
func Events(s *unitstate.State, unit string) []unitstate.Event {
	return slices.Concat(implied(s, unit))
}

// implied puts peer relations last, so that the hooks of the others can rely on
// them while a unit is removed.
func implied(s *unitstate.State, unit string) (created, others []unitstate.Event) {
	var peers []unitstate.Event
	for _, p := range Of(s, unit) {
		events := p.due()
		if p.Member.Joined == 0 && len(events) > 0 {
			created, events = append(created, events[0]), events[1:]
		}
		if p.IsPeer() {
			peers = append(peers, events...)
		} else {
			others = append(others, events...)
		}
	}
	return created, append(others, peers...)
}

// due returns the unit's events in this relation, in order, as they would run if nothing else changed.
func (p Place) due() []unitstate.Event {
	if p.Member.Joined > 0 && p.Member.Seen == p.Version && !p.Leaving() {
		return nil
	}
	var first, departed, joined, changed []unitstate.Event
	if p.Member.Joined == 0 {
		first = append(first, p.Event(unitstate.RelationCreated, ""))
	}
	for _, name := range p.Visible() {
		member, known := p.Other.Members[name], p.knows(name)
		justJoined := known && p.seen(name) == member.Joined
		if justJoined {
			first = append(first, p.Event(unitstate.RelationChanged, name))
		}
		switch present := member.Joined > 0 && member.Left == 0 && !p.Leaving(); {
		case known && !present:
			departed = append(departed, p.Event(unitstate.RelationDeparted, name))
		case present && !known:
			joined = append(joined, p.Event(unitstate.RelationJoined, name), p.Event(unitstate.RelationChanged, name))
		case known && !justJoined && member.Changed > p.seen(name):
			changed = append(changed, p.Event(unitstate.RelationChanged, name))
		}
	}
	events := slices.Concat(first, departed)
	switch {
	case p.Leaving() && !p.IsPeer(): // Juju never breaks a peer relation
		events = append(events, p.Event(unitstate.RelationBroken, ""))
	case !p.Leaving() && p.Other.Changed > p.seen(p.Other.Application):
		events = append(events, p.Event(unitstate.RelationChanged, ""))
	}
	return slices.Concat(events, joined, changed)
}

// departing stands in SeenOf for the unit whose relation-departed hook is running. It is never stored.
const departing = -1

// Begin changes a state that is only for a hook's tools to look at, so that a unit
// that is joining is in the relation and one that is departing is not.
func Begin(s *unitstate.State, unit string, event unitstate.Event) {
	switch p, err := Find(s, unit, event.Relation); {
	case err != nil || !event.InRelation():
	case event.Kind == unitstate.RelationJoined:
		p.done(event, p.Version)
	case event.Kind == unitstate.RelationDeparted:
		p.setSeen(event.RemoteUnit, departing)
	}
}

// Done records that the unit's hooks for the events succeeded or were skipped.
// start is the state when the last of them began: what has changed since is still
// due. An event that is not due, or is run too early, counts for nothing.
func Done(s, start *unitstate.State, unit string, events ...unitstate.Event) {
	for _, event := range events {
		if !event.InRelation() {
			continue
		}
		p, err := Find(s, unit, event.Relation)
		if earlier, errEarlier := Find(start, unit, event.Relation); err == nil && errEarlier == nil {
			p.done(event, earlier.Version)
		}
	}
	dropFinished(s)
}

func (p Place) done(event unitstate.Event, version int) {
	due, remote := p.due(), event.RemoteUnit
	if !slices.Contains(due, event) || p.Member.Joined == 0 && event.Kind != unitstate.RelationCreated {
		return
	}
	switch kind := event.Kind; {
	case kind == unitstate.RelationCreated:
		join(p.Relation, p.Member)
	case kind == unitstate.RelationJoined:
		p.setSeen(remote, p.Other.Members[remote].Joined)
	case kind == unitstate.RelationChanged && remote == "":
		p.setSeen(p.Other.Application, version)
	case kind == unitstate.RelationChanged && p.knows(remote):
		if left := p.Other.Members[remote].Left; left > 0 {
			version = min(version, left-1) // its relation-departed is still to come
		}
		p.setSeen(remote, version)
	case kind == unitstate.RelationDeparted:
		p.setSeen(remote, 0)
	case kind == unitstate.RelationBroken && len(due) == 1:
		finish(p.Member)
	}
	if !p.Leaving() && len(p.due()) == 0 {
		p.Member.Seen, p.Member.SeenOf = p.Version, nil
	}
}

// Skip counts all the relation events of the units as done, with those that they then cause each other.
func Skip(s *unitstate.State, units []string) error {
	for again := true; again; {
		again = false
		for _, unit := range units {
			events := Events(s, unit)
			Done(s, s, unit, events...)
			again = again || len(events) > 0
		}
	}
	forgetFailures(s)
	return snapshotAll(s, units)
}

// HasHook reports whether a charm is told of the event. It is not on the juju-info
// endpoint that it provides without declaring it.
func HasHook(charm unitstate.Charm, event unitstate.Event) bool {
	return !event.InRelation() || charm.Endpoints.Has(event.Endpoint)
}

// DueHooks names the hooks that the unit has yet to run, each once.
func DueHooks(s *unitstate.State, unit string) []string {
	var names []string
	for _, event := range Due(s, unit) {
		if HasHook(s.Applications[unitstate.ApplicationOf(unit)].Charm, event) && !slices.Contains(names, event.Hook()) {
			names = append(names, event.Hook())
		}
	}
	return names
}

// Blocked reports whether a failed hook holds up the unit's other events.
func Blocked(s *unitstate.State, unit string) bool {
	failure := s.Units[unit].Failure
	return failure != nil && slices.Contains(Due(s, unit), failure.Event)
}

// forgetFailures clears those of relation hooks that are no longer called for,
// such as relation-joined for a unit that has since left.
func forgetFailures(s *unitstate.State) {
	for name, unit := range s.Units {
		if unit.Failure != nil && unit.Failure.Event.InRelation() && !Blocked(s, name) {
			unit.Failure = nil
		}
	}
}
