// Package toolapi is the calls between a hook tool and whatever runs its hook:
// what a tool may see, what it may ask to change, and the socket between them.
package toolapi

import (
	"encoding/json"
	"maps"
	"slices"

	"portcullis/unitstate"
	"portcullis/unitstate/ports"
	"portcullis/unitstate/secret"
)

// Session is what a tool can ask, inside a hook or outside one.
type Session interface {
	// View returns a part of what the unit sees, with the session's own changes.
	View(Part) (UnitView, error)
	// Relation is View for one relation. It returns nil if the unit is in no such relation.
	Relation(RelationQuery) (*RelationView, error)
	// Secret returns the content that the unit sees, once a change has tracked the query.
	Secret(secret.Query) (unitstate.SecretContent, error)
	Apply(Change) (warnings []string, err error)
	// Changes returns those that were applied and are not yet committed, in order.
	Changes() ([]Change, error)
	Log(level, message string) error
	// Resource returns the path of the unit's copy of a resource.
	Resource(name string) (string, error)
}

// Part picks some fields of a UnitView, so that a tool pays only for what it prints.
type Part string

// The parts of a UnitView.
const (
	ActionPart         Part = "action"
	BasicsPart         Part = "basics"
	PortsPart          Part = "ports"
	StatusPart         Part = "status"
	ConfigPart         Part = "config"
	CharmStatePart     Part = "charm-state"
	LeaderSettingsPart Part = "leader-settings"
	RelationIDsPart    Part = "relation-ids"
	SecretsPart        Part = "secrets"
	StoragePart        Part = "storage"
	GoalStatePart      Part = "goal-state"
)

// UnitView is what one unit may see. Of other applications it holds only what its relations show.
type UnitView struct {
	// Leader and Endpoints come with every part.
	Leader    bool     `json:"leader,omitempty"`
	Endpoints []string `json:"endpoints,omitempty"`

	Ports  ports.Opened     `json:"ports,omitempty"`
	Status unitstate.Status `json:"status,omitzero"`
	// Application comes with Status, and only to the leader.
	Application *ApplicationStatus `json:"application,omitempty"`
	// Params is the running action's parameters, as a JSON object.
	Params json.RawMessage `json:"params,omitempty"`
	// Config has every option that has a value, and Options the name of every option.
	Config  unitstate.Config `json:"config,omitempty"`
	Options []string         `json:"options,omitempty"`
	// Settings is the charm's state or the leader's settings, whichever was asked for.
	Settings map[string]string `json:"settings,omitempty"`
	// Secrets describes those that the unit may change, by ID.
	Secrets map[string]secret.Info `json:"secrets,omitempty"`
	Storage []unitstate.Storage    `json:"storage,omitempty"`
	// RelationIDs has those of each endpoint.
	RelationIDs map[string][]string `json:"relation-ids,omitempty"`
	GoalState   *GoalState          `json:"goal-state,omitempty"`
}

// ApplicationStatus is the status of an application, and of each of its units.
type ApplicationStatus struct {
	Status unitstate.Status            `json:"status"`
	Units  map[string]unitstate.Status `json:"units"`
}

// ViewOf returns a part of what the named unit may see of state.
func ViewOf(state *unitstate.State, name string, part Part) (UnitView, error) {
	unit, app, err := state.Unit(name)
	if err != nil {
		return UnitView{}, err
	}
	view := UnitView{Leader: state.IsLeader(name), Endpoints: app.Charm.Endpoints.Names()}
	switch part {
	case ActionPart:
		err = ErrNoAction // an action's own session answers this
	case BasicsPart:
	case PortsPart:
		view.Ports = slices.Clone(unit.Ports)
	case StatusPart:
		if view.Status = unit.Status; view.Leader {
			view.Application = &ApplicationStatus{Status: app.Status, Units: map[string]unitstate.Status{}}
			for _, peer := range state.UnitsOf(unitstate.ApplicationOf(name)) {
				view.Application.Units[peer] = state.Units[peer].Status
			}
		}
	case ConfigPart:
		options, set, err := app.LoadConfig()
		view.Config, view.Options = options.WithDefaults(set), slices.Sorted(maps.Keys(options))
		return view, err
	case CharmStatePart:
		view.Settings, err = unit.CharmState.Load()
	case LeaderSettingsPart:
		view.Settings, err = app.LeaderSettings.Load()
	case RelationIDsPart:
		view.RelationIDs, err = relationIDs(state, name)
	case SecretsPart:
		view.Secrets, err = secret.Managed(state, name)
	case StoragePart:
		view.Storage = attachedStorage(unit)
	case GoalStatePart:
		view.GoalState = goalState(state, name)
	default:
		err = errUnknownRequest
	}
	return view, err
}
