package unitstate

import (
	"slices"
)

// RemoteAccess is the addresses of a remote application, which may reach the ports
// that are open on the endpoint that it is related to.
type RemoteAccess struct {
	Relation string   `json:"relation" yaml:"relation"`
	Endpoint string   `json:"endpoint" yaml:"endpoint"`
	Sources  []string `json:"sources" yaml:"sources"`
}

// RemoteAccessTo returns what the relations of a local application let in.
func RemoteAccessTo(s *State, app string) []RemoteAccess {
	var all []RemoteAccess
	for _, r := range s.Relations {
		if own, other := r.SidesOf(app); own != nil && !r.Removing && len(other.Sources) > 0 {
			all = append(all, RemoteAccess{Relation: r.String(), Endpoint: own.Endpoint, Sources: other.Sources})
		}
	}
	return all
}

// LostRemoteAccess reports whether an address that a relation let in before is no longer let in by it.
func LostRemoteAccess(before, after *State) bool {
	sources := func(r *Relation) []string {
		if r.Removing {
			return nil
		}
		return slices.Concat(r.Sides[0].Sources, r.Sides[len(r.Sides)-1].Sources)
	}
	for _, r := range before.Relations {
		var kept []string
		if i := slices.IndexFunc(after.Relations, func(now *Relation) bool { return now.ID == r.ID }); i >= 0 {
			kept = sources(after.Relations[i])
		}
		if slices.ContainsFunc(sources(r), func(source string) bool { return !slices.Contains(kept, source) }) {
			return true
		}
	}
	return false
}
