package report

import (
	"cmp"

	"portcullis/unitstate"
	"portcullis/unitstate/relation"
)

// Relation is one relation in a Status. Among peers, Provider and Requirer are the same.
type Relation struct {
	ID        int    `json:"id" yaml:"id"`
	Provider  string `json:"provider" yaml:"provider"`
	Requirer  string `json:"requirer" yaml:"requirer"`
	Interface string `json:"interface" yaml:"interface"`
	// Type is "regular", "peer", "subordinate" or "remote".
	Type   string `json:"type" yaml:"type"`
	Status string `json:"status" yaml:"status"`
}

func relationsOf(state *unitstate.State) []Relation {
	var all []Relation
	for _, r := range state.Relations {
		requirer, provider, kind := r.Sides[0], r.Sides[len(r.Sides)-1], "regular"
		switch {
		case r.IsPeer():
			kind = "peer"
		case r.Scope == unitstate.ContainerScope:
			kind = "subordinate"
		case r.IsRemote():
			kind = "remote"
		}
		all = append(all, Relation{ID: r.ID, Provider: provider.String(), Requirer: requirer.String(), Interface: r.Interface, Type: kind, Status: relation.Status(r)})
	}
	return all
}

// Related is an application on the other side of an endpoint, as Juju's status lists it.
type Related struct {
	Application string `json:"related-application" yaml:"related-application"`
	Interface   string `json:"interface" yaml:"interface"`
	Scope       string `json:"scope" yaml:"scope"`
}

func relatedTo(state *unitstate.State, app string) map[string][]Related {
	related := map[string][]Related{}
	for _, r := range state.Relations {
		if own, other := r.SidesOf(app); own != nil {
			related[own.Endpoint] = append(related[own.Endpoint], Related{other.Application, r.Interface, cmp.Or(string(r.Scope), "global")})
		}
	}
	return related
}
