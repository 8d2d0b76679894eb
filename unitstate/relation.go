package unitstate

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The events of a relation, and of the settings that a leader shares.
const (
	RelationCreated       EventKind = "relation-created"
	RelationJoined        EventKind = "relation-joined"
	RelationChanged       EventKind = "relation-changed"
	RelationDeparted      EventKind = "relation-departed"
	RelationBroken        EventKind = "relation-broken"
	LeaderSettingsChanged EventKind = "leader-settings-changed"
)

// Relation joins endpoints of two applications, or the units of one as peers.
// Package relation has the rules for changing one, and derives its events.
type Relation struct {
	ID        int    `json:"id"`
	Interface string `json:"interface,omitempty"`
	Scope     Scope  `json:"scope,omitempty"`
	// Sides is the requirer and then the provider, or the one side of a peer relation.
	Sides []*Side `json:"sides"`
	// Address is this machine's, which every local unit's data starts with.
	Address string `json:"address,omitempty"`
	// Version counts the changes that units must be told of. The other versions
	// in a relation are values that this one has had, and 0 means never.
	Version int `json:"version,omitempty"`
	// Removing is set from remove-relation until the last unit has run relation-broken.
	Removing bool `json:"removing,omitempty"`
}

// Side is one application's part in a relation.
type Side struct {
	Application string `json:"application"`
	Endpoint    string `json:"endpoint"`
	Role        Role   `json:"role"`
	// Remote marks an application that runs elsewhere, and is known only from a file.
	Remote bool `json:"remote,omitempty"`
	// Sources are the networks that a remote application's units connect from.
	Sources []string `json:"sources,omitempty"`
	// Data is the application's data, and Changed the version of its last change.
	Data    Settings `json:"data,omitzero"`
	Changed int      `json:"changed,omitempty"`
	// Members has the units that have left too, as their data stays readable.
	Members map[string]*Member `json:"members,omitempty"`
}

// Member is one unit's part in a relation.
type Member struct {
	// Data is what the unit has written. An empty value hides a key that its data started with.
	Data Settings `json:"data,omitzero"`
	// Principal is the unit that a subordinate is attached to, in a relation of ContainerScope.
	Principal string `json:"principal,omitempty"`
	// These are the versions at which the unit joined, last changed its data, and left.
	Joined  int `json:"joined,omitempty"`
	Changed int `json:"changed,omitempty"`
	Left    int `json:"left,omitempty"`
	// Finished is set if the unit has no more hooks to run here: it is remote or
	// gone, or has run relation-broken.
	Finished bool `json:"finished,omitempty"`
	// Seen is the version up to which the unit has run every hook. While it
	// catches up, SeenOf has the version for each remote unit or application that
	// it has dealt with since. So a settled relation stores nothing for each pair of units.
	Seen   int            `json:"seen,omitempty"`
	SeenOf map[string]int `json:"seen-of,omitempty"`
}

// Related is the other side of one relation, as a unit's templates see it.
type Related struct {
	Endpoint    string `json:"endpoint"`
	ID          int    `json:"id"`
	Application string `json:"application"`
	// Data is the application's, and Units has that of each unit.
	Data  map[string]string            `json:"data,omitempty"`
	Units map[string]map[string]string `json:"units,omitempty"`
}

// IsPeer reports whether the relation is among the units of one application.
func (r *Relation) IsPeer() bool { return len(r.Sides) == 1 }

// IsRemote reports whether one of its applications runs elsewhere.
func (r *Relation) IsRemote() bool {
	return slices.ContainsFunc(r.Sides, func(s *Side) bool { return s.Remote })
}

// SidesOf returns the side of a local application and the side that it sees,
// which are the same among peers. Both are nil if it is not in the relation.
func (r *Relation) SidesOf(app string) (own, other *Side) {
	for i, side := range r.Sides {
		if side.Application == app && !side.Remote {
			return side, r.Sides[len(r.Sides)-1-i]
		}
	}
	return nil, nil
}

// String gives the relation's key, as Juju writes it: "app:store db:db".
func (r *Relation) String() string {
	var names []string
	for _, side := range r.Sides {
		names = append(names, side.String())
	}
	return strings.Join(names, " ")
}

func (s *Side) String() string { return s.Application + ":" + s.Endpoint }

// InRelation reports whether the event has a relation, whose ID may be 0.
func (e Event) InRelation() bool { return e.Endpoint != "" && e.Storage == "" }

// RelationID returns the event's relation as hooks name it: "db:3".
func (e Event) RelationID() string { return fmt.Sprintf("%s:%d", e.Endpoint, e.Relation) }

func cloneRelation(r *Relation) *Relation {
	c := *r
	c.Sides = cloneSlice(r.Sides, func(s *Side) *Side { return clonePointer(s, Side.clone) })
	return &c
}

func (s Side) clone() Side {
	s.Sources = slices.Clone(s.Sources)
	s.Members = cloneMap(s.Members, func(m *Member) *Member {
		c := *m
		c.SeenOf = maps.Clone(m.SeenOf)
		return &c
	})
	return s
}

// eachRelationData calls yield as Contents does, and reports whether to go on.
func eachRelationData(s *State, yield func(string, *Content) bool) bool {
	for _, r := range s.Relations {
		for _, side := range r.Sides {
			if !yield(side.Application, &side.Data.Content) {
				return false
			}
			for name, member := range side.Members {
				if !yield(name, &member.Data.Content) {
					return false
				}
			}
		}
	}
	return true
}

func (r *Relation) addFacts(fs *facts) {
	if r.Removing {
		return
	}
	fs.add("relation "+r.String(), "")
	for _, side := range r.Sides {
		in := fmt.Sprintf(" relation %s:%d", side.Endpoint, r.ID)
		addSecrets(fs, side.Application+in+" key", side.Data)
		for _, name := range slices.SortedFunc(maps.Keys(side.Members), CompareUnits) {
			if member := side.Members[name]; member.Left == 0 {
				if side.Remote {
					fs.add("remote unit "+name+" in"+in, "")
				}
				addSecrets(fs, name+in+" key", member.Data)
			}
		}
	}
}
