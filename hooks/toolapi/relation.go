package toolapi

import (
	"cmp"
	"time"

	"portcullis/unitstate"
	"portcullis/unitstate/relation"
)

// RelationQuery asks about one relation of the unit.
type RelationQuery struct {
	ID int `json:"id"`
	// DataOf is the unit or application whose data is wanted, if any.
	DataOf string `json:"data-of,omitempty"`
}

// RelationView is what a unit may see of one of its relations.
type RelationView struct {
	Application string `json:"application,omitempty"`
	// ModelUUID is that of the other application's model.
	ModelUUID string `json:"model-uuid,omitempty"`
	// Units is left out when Data is asked for.
	Units []string      `json:"units,omitempty"`
	Data  relation.Data `json:"data,omitempty"`
}

// RelationOf answers the unit's query from state. The view is nil if the unit is in no such relation.
func RelationOf(state *unitstate.State, unit string, query RelationQuery) (*RelationView, error) {
	places, err := placesOf(state, unit)
	for _, p := range places {
		if p.ID != query.ID {
			continue
		}
		view := &RelationView{Application: p.Other.Application, ModelUUID: relation.ModelUUID(state, p.Other)}
		if query.DataOf == "" {
			view.Units = p.Units()
		} else {
			view.Data, err = relation.Read(state, p, query.DataOf)
		}
		return view, err
	}
	return nil, err
}

// placesOf returns the relations that the unit's tools can see. As in Juju, it has none until it is installed.
func placesOf(state *unitstate.State, name string) ([]relation.Place, error) {
	unit, _, err := state.Unit(name)
	if err != nil || unit.Awaits(unitstate.Install) {
		return nil, err
	}
	return relation.Of(state, name), nil
}

// relationIDs returns the IDs of the unit's relations that are not broken, by endpoint.
func relationIDs(state *unitstate.State, unit string) (map[string][]string, error) {
	places, err := placesOf(state, unit)
	ids := map[string][]string{}
	for _, p := range places {
		if !p.Broken() {
			ids[p.Own.Endpoint] = append(ids[p.Own.Endpoint], p.Event("", "").RelationID())
		}
	}
	return ids, err
}

// RelationData changes the data of the unit, or of its application, in one relation.
type RelationData struct {
	ID          int  `json:"id"`
	Application bool `json:"application,omitempty"`
	// Set has an empty value for each key to delete.
	Set relation.Data `json:"set,omitempty"`
}

func (d *RelationData) apply(state *unitstate.State, unit string) error {
	p, err := relation.Find(state, unit, d.ID)
	if err != nil {
		return err
	}
	return relation.Write(state, p, d.Application, d.Set)
}

// GoalState is the units that a unit can expect to have as peers, and on each endpoint.
type GoalState struct {
	Units     Goals            `json:"units" yaml:"units"`
	Relations map[string]Goals `json:"relations" yaml:"relations"`
}

// Goals maps units and applications to their status.
type Goals map[string]Goal

// Goal is the status of a unit, or of the relation to an application.
type Goal struct {
	Status string `json:"status" yaml:"status"`
	// Since is the time of the last commit, as that of each status is not stored.
	Since string `json:"since" yaml:"since"`
}

func goalState(state *unitstate.State, unit string) *GoalState {
	since := state.Commit.Time.Format(time.DateTime + "Z")
	goals := &GoalState{Units: Goals{}, Relations: map[string]Goals{}}
	for _, peer := range state.UnitsOf(unitstate.ApplicationOf(unit)) {
		if principal := state.Units[peer].Principal; principal == state.Units[unit].Principal {
			goals.Units[peer] = Goal{goalStatus(state, peer), since}
		}
	}
	for _, p := range relation.Of(state, unit) {
		if p.IsPeer() {
			continue
		}
		related := goals.Relations[p.Own.Endpoint]
		if related == nil {
			related = Goals{}
			goals.Relations[p.Own.Endpoint] = related
		}
		related[p.Other.Application] = Goal{relation.Status(p.Relation), since}
		for _, name := range p.Visible() {
			if p.Other.Remote && p.Other.Members[name].Left == 0 {
				related[name] = Goal{"active", since}
			} else if !p.Other.Remote && state.Units[name] != nil {
				related[name] = Goal{goalStatus(state, name), since}
			}
		}
	}
	return goals
}

func goalStatus(state *unitstate.State, name string) string {
	switch unit := state.Units[name]; {
	case relation.Dying(state, name):
		return "dying"
	case unit.Failure != nil:
		return "error"
	case unit.Awaits(unitstate.Install):
		return "waiting"
	default:
		return cmp.Or(unit.Status.Code, "unknown")
	}
}
