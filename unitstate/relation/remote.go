package relation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"portcullis/unitstate"
	"portcullis/unitstate/diag"
)

// Remote is an application that runs elsewhere, as it stands in one relation.
type Remote struct {
	// Application may be empty if there are no units to name it, and Endpoint if it was not given.
	Application, Endpoint string
	Data                  Data
	Units                 map[string]RemoteUnit
}

// RemoteUnit is a unit of a Remote.
type RemoteUnit struct {
	Data Data
	// Sources are the CIDRs that it connects from.
	Sources []string
}

// CheckRemote returns an error unless "APP:ENDPOINT" can be related to an application elsewhere.
func CheckRemote(s *unitstate.State, name string) error {
	_, err := localEnd(s, name)
	return err
}

func localEnd(s *unitstate.State, name string) (end, error) {
	found, err := ends(s, name)
	if err != nil {
		return end{}, err
	}
	if found[0].Scope == unitstate.ContainerScope {
		return end{}, diag.Hinted(fmt.Errorf("cannot add relation %q: local endpoint must be globally scoped for remote relations", name),
			`it has "scope: container", so relate it to an application on this machine`)
	}
	return found[0], nil
}

// unnamed is what a remote application is called until a unit or the user names it.
const unnamed = "remote"

// SetRemote relates "APP:ENDPOINT" to remote applications, or brings those relations up
// to date, so that the units have hooks to run for what differs. It returns the endpoint's
// other remote relations. Update follows, and on error the caller discards the state.
func SetRemote(s *unitstate.State, name string, remotes ...Remote) (others []*unitstate.Relation, err error) {
	local, err := localEnd(s, name)
	if err != nil {
		return nil, err
	}
	others = slices.DeleteFunc(on(s, local.app, local.Name), func(r *unitstate.Relation) bool { return !r.IsRemote() || r.Removing })
	for _, remote := range remotes {
		r, err := remoteRelation(s, local, remote, remotes, others)
		if err != nil {
			return nil, err
		}
		others = slices.DeleteFunc(others, func(other *unitstate.Relation) bool { return other == r })
		updateRemote(r, local.app, remote)
	}
	forgetFailures(s)
	return others, nil
}

// remoteRelation returns the relation to a remote application, from those that exist or else a new one.
// A file names an application only by its units. So one that has none is in the relation that the
// rest of all does not name, and a relation that began with none takes the name of its first.
func remoteRelation(s *unitstate.State, local end, remote Remote, all []Remote, existing []*unitstate.Relation) (*unitstate.Relation, error) {
	if remote.Application == local.app {
		return nil, fmt.Errorf("the remote application is called %q, like the one here; rename its units in the file", local.app)
	}
	given := func(app string) bool {
		return slices.ContainsFunc(all, func(one Remote) bool { return one.Application == app })
	}
	name := cmp.Or(remote.Application, unnamed)
	var found []*unitstate.Relation
	for _, r := range existing {
		switch _, side := r.SidesOf(local.app); {
		case side.Application == name:
			return r, nil
		case given(side.Application):
		case remote.Application == "", side.Application == unnamed && len(side.Members) == 0 && !given(""):
			found = append(found, r)
		}
	}
	switch {
	case len(found) == 1:
		_, side := found[0].SidesOf(local.app)
		side.Application = cmp.Or(remote.Application, side.Application)
		return found[0], nil
	case len(found) > 1:
		return nil, fmt.Errorf(`%s:%s has several remote relations, and no unit says which is meant; name it with "related-application: APP"`, local.app, local.Name)
	}
	other := end{name, unitstate.Endpoint{Name: cmp.Or(remote.Endpoint, local.Name), Role: unitstate.Provider}}
	if local.Role == unitstate.Provider {
		other.Role = unitstate.Requirer
	}
	r := newRelation(local, other)
	_, side := r.SidesOf(local.app)
	side.Remote = true
	if err := checkNew(s, r, local); err != nil {
		return nil, err
	}
	insert(s, r)
	return r, nil
}

// updateRemote gives the remote side of the relation the units and data of remote. app is the local application.
func updateRemote(r *unitstate.Relation, app string, remote Remote) {
	own, side := r.SidesOf(app)
	if data := unitstate.NewLazy(remote.Data); !data.Equal(side.Data.Content) {
		side.Data, side.Changed = data, advance(r)
	}
	for _, unit := range slices.SortedFunc(maps.Keys(side.Members), unitstate.CompareUnits) {
		if _, stays := remote.Units[unit]; !stays && side.Members[unit].Left == 0 {
			side.Members[unit].Left = advance(r)
		}
	}
	var sources []string
	for _, unit := range slices.SortedFunc(maps.Keys(remote.Units), unitstate.CompareUnits) {
		sources = append(sources, remote.Units[unit].Sources...)
		setRemoteUnit(r, own, side, unit, unitstate.NewLazy(remote.Units[unit].Data))
	}
	side.Sources = slices.Compact(slices.Sorted(slices.Values(sources)))
}

func setRemoteUnit(r *unitstate.Relation, own, side *unitstate.Side, unit string, data unitstate.Settings) {
	earlier := side.Members[unit]
	if earlier != nil && earlier.Left == 0 {
		if !data.Equal(earlier.Data.Content) {
			earlier.Data, earlier.Changed = data, advance(r)
		}
		return
	}
	member := &unitstate.Member{Data: data, Finished: true}
	join(r, member)
	// To a local unit that has yet to see this one depart, it never left: only its data has changed.
	for name, local := range own.Members {
		switch p := (Place{Relation: r, Unit: name, Member: local, Own: own, Other: side}); {
		case earlier == nil || !p.knows(unit):
		case p.seen(unit) == earlier.Joined:
			p.setSeen(unit, member.Joined)
		default:
			p.setSeen(unit, member.Joined+1)
			member.Changed = advance(r)
		}
	}
	if side.Members == nil {
		side.Members = map[string]*unitstate.Member{}
	}
	side.Members[unit] = member
}
