// Package relation has the rules of relations: which endpoints may be joined, who
// may read and write which data, and which hooks each unit has yet to run. Those
// hooks are derived from the state and never queued, so a crash cannot lose one.
// The functions here are pure; on error the state is as it was.
package relation

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"portcullis/unitstate"
)

// Place is one local unit's position in one relation.
type Place struct {
	*unitstate.Relation
	Unit   string
	Member *unitstate.Member
	// Own is the unit's side, and Other the side that it sees. Among peers they are the same.
	Own, Other *unitstate.Side
}

// ErrNotFound is a relation that does not exist, or that the unit is not in. Charm libraries look for its text.
var ErrNotFound = errors.New("relation not found")

// Of returns the unit's places, by the relations' IDs. It leaves out those that the unit has finished with.
func Of(s *unitstate.State, unit string) []Place {
	var places []Place
	for _, r := range s.Relations {
		if own, other := r.SidesOf(unitstate.ApplicationOf(unit)); own != nil {
			if member := own.Members[unit]; member != nil && !member.Finished {
				places = append(places, Place{Relation: r, Unit: unit, Member: member, Own: own, Other: other})
			}
		}
	}
	return places
}

// Find returns the unit's place in the relation with that ID, or ErrNotFound.
func Find(s *unitstate.State, unit string, id int) (Place, error) {
	for _, p := range Of(s, unit) {
		if p.ID == id {
			return p, nil
		}
	}
	return Place{}, ErrNotFound
}

// ParseID reads "ENDPOINT:N" or "N". As in Juju, only the number counts.
func ParseID(text string) (int, error) {
	id, err := strconv.Atoi(text[strings.LastIndex(text, ":")+1:])
	if err != nil {
		return 0, errors.New("invalid relation id")
	}
	return id, nil
}

// Event returns an event of this relation. remote is empty unless it is about one unit.
func (p Place) Event(kind unitstate.EventKind, remote string) unitstate.Event {
	return unitstate.Event{Kind: kind, Endpoint: p.Own.Endpoint, Relation: p.ID, RemoteUnit: remote}
}

// Leaving reports whether the unit is on its way out of the relation.
func (p Place) Leaving() bool { return p.Removing || p.Member.Left > 0 }

// Broken reports whether the relation has ended for the unit, but for its relation-broken hook.
func (p Place) Broken() bool {
	return p.Leaving() && !p.IsPeer() && len(p.Units()) == 0 && !slices.Contains(slices.Collect(maps.Values(p.Member.SeenOf)), departing)
}

// Visible returns the units of the other side that this one can see, present or not, by number.
func (p Place) Visible() []string {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(p.Other.Members)), func(name string) bool { return name == p.Unit || !p.sees(name, p.Other.Members[name]) })
	slices.SortFunc(names, unitstate.CompareUnits)
	return names
}

// sees reports whether the relation's scope holds both this unit and the named member.
func (p Place) sees(name string, member *unitstate.Member) bool {
	// A container is a principal and its subordinates, and goes by the principal's name.
	return p.Scope != unitstate.ContainerScope || cmp.Or(member.Principal, name) == cmp.Or(p.Member.Principal, p.Unit)
}

// Units returns the remote units for which this one has run relation-joined and
// not relation-departed, by number.
func (p Place) Units() []string {
	return slices.DeleteFunc(p.Visible(), func(name string) bool { return !p.knows(name) })
}

// seen returns the version up to which the unit has dealt with a remote unit or application.
func (p Place) seen(remote string) int {
	if version, ok := p.Member.SeenOf[remote]; ok {
		return version
	}
	return p.Member.Seen
}

func (p Place) setSeen(remote string, version int) {
	if p.Member.SeenOf == nil {
		p.Member.SeenOf = map[string]int{}
	}
	p.Member.SeenOf[remote] = version
}

// knows reports whether, as far as this unit has seen, the remote unit is in the relation.
func (p Place) knows(remote string) bool {
	member, seen := p.Other.Members[remote], p.seen(remote)
	return member.Joined > 0 && member.Joined <= seen && (member.Left == 0 || member.Left > seen)
}

// advance returns the relation's next version, which wakes the units that the change concerns.
func advance(r *unitstate.Relation) int {
	r.Version++
	return r.Version
}

// join makes a member visible to the others. Its data counts as changed just
// after, which is what has relation-changed follow every relation-joined.
func join(r *unitstate.Relation, member *unitstate.Member) {
	member.Joined = advance(r)
	member.Changed = advance(r)
}

// Status returns Juju's word for how far the relation has got.
func Status(r *unitstate.Relation) string {
	switch {
	case r.Removing:
		return "broken"
	case r.Version == 0:
		return "joining"
	}
	return "joined"
}

// ModelUUID returns that of the model which holds the side's application. The
// output of show-unit does not have a remote one's, so that is made from its name.
func ModelUUID(s *unitstate.State, side *unitstate.Side) string {
	if !side.Remote {
		return s.ModelUUID
	}
	h := string(unitstate.DigestOf([]byte(s.ModelUUID + side.Application)))
	return strings.Join([]string{h[:8], h[8:12], "4" + h[13:16], "8" + h[17:20], h[20:32]}, "-")
}
