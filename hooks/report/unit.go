package report

import (
	"errors"
	"slices"

	"portcullis/hooks/network"
	"portcullis/unitstate"
	"portcullis/unitstate/relation"
)

// Unit has the shape of Juju's show-unit.
type Unit struct {
	Version     string         `json:"workload-version,omitempty" yaml:"workload-version,omitempty"`
	Machine     string         `json:"machine" yaml:"machine"`
	OpenedPorts []string       `json:"opened-ports" yaml:"opened-ports"`
	Address     string         `json:"public-address,omitempty" yaml:"public-address,omitempty"`
	Charm       string         `json:"charm" yaml:"charm"`
	Leader      bool           `json:"leader" yaml:"leader"`
	Life        string         `json:"life" yaml:"life"`
	Relations   []UnitRelation `json:"relation-info,omitempty" yaml:"relation-info,omitempty"`
}

// UnitRelation is a relation as one unit sees it.
type UnitRelation struct {
	ID              int    `json:"relation-id" yaml:"relation-id"`
	Endpoint        string `json:"endpoint" yaml:"endpoint"`
	CrossModel      bool   `json:"cross-model,omitempty" yaml:"cross-model,omitempty"`
	RelatedEndpoint string `json:"related-endpoint" yaml:"related-endpoint"`
	// ApplicationData is that of the other side.
	ApplicationData relation.Data             `json:"application-data" yaml:"application-data"`
	Local           *RelationMember           `json:"local-unit,omitempty" yaml:"local-unit,omitempty"`
	Related         map[string]RelationMember `json:"related-units,omitempty" yaml:"related-units,omitempty"`
}

// RelationMember is one unit's data in a relation.
type RelationMember struct {
	InScope bool          `json:"in-scope" yaml:"in-scope"`
	Data    relation.Data `json:"data" yaml:"data"`
}

// UnitFilter narrows the relation data in a Unit. The zero value shows all of it.
type UnitFilter struct {
	Endpoint, RelatedUnit string
	ApplicationOnly       bool
}

// ShowUnit describes the named unit.
func ShowUnit(state *unitstate.State, name string, filter UnitFilter) (Unit, error) {
	unit, app, err := state.Unit(name)
	if err != nil {
		return Unit{}, err
	}
	shown := Unit{
		Version: app.Version, Machine: "0", OpenedPorts: []string{}, Address: network.PrimaryAddress(),
		Charm: app.Charm.Name, Leader: !app.Adopted && state.IsLeader(name), Life: "alive",
	}
	if relation.Dying(state, name) {
		shown.Life = "dying"
	}
	for _, open := range unit.Ports {
		shown.OpenedPorts = append(shown.OpenedPorts, open.Range.String())
	}
	for _, p := range relation.Of(state, name) {
		if filter.Endpoint == "" || filter.Endpoint == p.Own.Endpoint {
			one, failed := filter.show(p)
			shown.Relations, err = append(shown.Relations, one), errors.Join(err, failed)
		}
	}
	return shown, err
}

func (f UnitFilter) show(p relation.Place) (UnitRelation, error) {
	shown := UnitRelation{ID: p.ID, Endpoint: p.Own.Endpoint, CrossModel: p.Other.Remote, RelatedEndpoint: p.Other.Endpoint, Related: map[string]RelationMember{}}
	var err error
	if shown.ApplicationData, err = relation.ApplicationData(p.Other); err != nil || f.ApplicationOnly {
		return shown, err
	}
	member := func(side *unitstate.Side, name string) RelationMember {
		data, failed := relation.UnitData(p.Relation, side, name)
		err = errors.Join(err, failed)
		return RelationMember{InScope: side.Members[name].Joined > 0 && side.Members[name].Left == 0, Data: data}
	}
	if f.RelatedUnit == "" || f.RelatedUnit == p.Unit {
		shown.Local = new(member(p.Own, p.Unit))
	}
	for _, name := range slices.DeleteFunc(p.Visible(), func(name string) bool { return p.Other.Members[name].Left > 0 }) {
		if f.RelatedUnit == "" || f.RelatedUnit == name {
			shown.Related[name] = member(p.Other, name)
		}
	}
	return shown, err
}
