package relation

import (
	"slices"

	"portcullis/unitstate"
)

// Update gives every local unit that is not leaving its place in each relation of its application.
// It follows any change to units or relations. address returns this machine's,
// and is called only if there is a relation.
func Update(s *unitstate.State, address func() string) {
	if len(s.Relations) == 0 {
		return
	}
	current := address()
	for _, r := range s.Relations {
		if r.Removing {
			continue
		}
		moved := r.Address != current
		r.Address = current
		for _, side := range r.Sides {
			if side.Remote {
				continue
			}
			for _, unit := range s.UnitsOf(side.Application) {
				if member := side.Members[unit]; member == nil && !Leaving(s, unit) {
					addMember(s, r, side, unit)
				} else if member != nil && moved && member.Left == 0 {
					member.Changed = advance(r)
				}
			}
		}
	}
}

func addMember(s *unitstate.State, r *unitstate.Relation, side *unitstate.Side, unit string) {
	member := &unitstate.Member{}
	if r.Scope == unitstate.ContainerScope && !r.IsPeer() && s.Applications[side.Application].Charm.Subordinate {
		// A subordinate takes no part in its application's relations to other principals.
		_, other := r.SidesOf(side.Application)
		member.Principal = s.Units[unit].Principal
		if member.Principal == "" || !s.Applications[other.Application].Charm.Subordinate && unitstate.ApplicationOf(member.Principal) != other.Application {
			return
		}
	}
	if side.Members == nil {
		side.Members = map[string]*unitstate.Member{}
	}
	side.Members[unit] = member
}

// AddPeers gives the application a relation for each peer endpoint of its charm that has none. Update follows.
func AddPeers(s *unitstate.State, app string) {
	for _, e := range s.Applications[app].Charm.Endpoints {
		if e.Role == unitstate.Peer && len(on(s, app, e.Name)) == 0 {
			insert(s, newRelation(end{app, e}))
		}
	}
}

// on returns the relations on one endpoint of a local application.
func on(s *unitstate.State, app, endpoint string) []*unitstate.Relation {
	return slices.DeleteFunc(slices.Clone(s.Relations), func(r *unitstate.Relation) bool {
		own, _ := r.SidesOf(app)
		return own == nil || own.Endpoint != endpoint
	})
}

// Remove starts to remove a relation. It goes once every unit in it has run relation-broken.
func Remove(s *unitstate.State, r *unitstate.Relation) {
	r.Removing = true
	advance(r)
	for _, side := range r.Sides {
		for _, member := range side.Members {
			if member.Joined == 0 {
				finish(member) // it was never told of the relation
			}
		}
	}
	dropFinished(s)
	forgetFailures(s)
}

// ToOthers returns the relations between a local application and another.
func ToOthers(s *unitstate.State, app string) []*unitstate.Relation {
	return slices.DeleteFunc(slices.Clone(s.Relations), func(r *unitstate.Relation) bool {
		own, _ := r.SidesOf(app)
		return own == nil || r.IsPeer()
	})
}

// RemoveAll is Remove for each relation of ToOthers.
func RemoveAll(s *unitstate.State, app string) {
	for _, r := range ToOthers(s, app) {
		Remove(s, r)
	}
}

// Leave takes a unit out of its relations, for good. It has relation-departed
// and relation-broken to run, and the units that knew it have relation-departed.
func Leave(s *unitstate.State, unit string) {
	for _, p := range Of(s, unit) {
		if p.Member.Left == 0 {
			p.Member.Left = advance(p.Relation)
		}
		if p.Member.Joined == 0 {
			finish(p.Member)
		}
	}
	forgetFailures(s)
}

// Leaving reports whether the unit's removal has begun, and taken it out of some relation.
func Leaving(s *unitstate.State, unit string) bool {
	return slices.ContainsFunc(s.Relations, func(r *unitstate.Relation) bool {
		own, _ := r.SidesOf(unitstate.ApplicationOf(unit))
		if own == nil || own.Members[unit] == nil {
			return false
		}
		// A finished member of a relation that is going may be an earlier unit of the same name.
		return own.Members[unit].Left > 0 && (!r.Removing || !own.Members[unit].Finished)
	})
}

// DeleteUnit is Leave for a unit that will run no more hooks.
func DeleteUnit(s *unitstate.State, unit string) {
	Leave(s, unit)
	for _, p := range Of(s, unit) {
		finish(p.Member)
	}
	// The others are woken again, in case the command that made the unit leave was cut short.
	for _, r := range s.Relations {
		if own, _ := r.SidesOf(unitstate.ApplicationOf(unit)); own != nil {
			advance(r)
		}
	}
	dropFinished(s)
}

// DeleteApplication ends the relations of an application whose units are gone.
func DeleteApplication(s *unitstate.State, app string) {
	RemoveAll(s, app)
	s.Relations = slices.DeleteFunc(s.Relations, func(r *unitstate.Relation) bool { return r.IsPeer() && r.Sides[0].Application == app })
}

func finish(member *unitstate.Member) { member.Finished, member.Seen, member.SeenOf = true, 0, nil }

// dropFinished deletes the relations that are being removed and have no hooks left to run.
func dropFinished(s *unitstate.State) {
	s.Relations = slices.DeleteFunc(s.Relations, func(r *unitstate.Relation) bool {
		for _, side := range r.Sides {
			for _, member := range side.Members {
				if !member.Finished {
					return false
				}
			}
		}
		return r.Removing
	})
}

// UnitsLeaving returns the units that have yet to run relation-broken in the relation with that ID.
func UnitsLeaving(s *unitstate.State, id int) []string {
	return slices.DeleteFunc(s.UnitNames(), func(unit string) bool {
		p, err := Find(s, unit, id)
		return err != nil || !p.Leaving()
	})
}

// Delete drops the relation with that ID at once, with the hooks that are due in it.
func Delete(s *unitstate.State, id int) error {
	s.Relations = slices.DeleteFunc(s.Relations, func(r *unitstate.Relation) bool { return r.ID == id })
	forgetFailures(s)
	return snapshotAll(s, s.UnitNames())
}
