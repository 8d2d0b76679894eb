// Package unitstate is the model: what should be true of this machine, and the
// rules for changing it. It touches no disk; package store keeps it.
package unitstate

import (
	"fmt"
	"maps"

	"portcullis/unitstate/expose"
	"portcullis/unitstate/ports"
)

// State is everything that is committed. The JSON names here are the stored
// format: see docs/reference/state.md before changing one.
type State struct {
	// Commit describes the commit that made this state. The store fills it in.
	Commit Commit `json:"commit"`
	// Outdated is set while the state on disk still has an earlier release's format.
	Outdated bool `json:"-"`
	// ModelUUID is what hooks see as JUJU_MODEL_UUID; the first deploy makes it.
	ModelUUID    string                  `json:"model-uuid,omitempty"`
	Applications map[string]*Application `json:"applications,omitempty"`
	Units        map[string]*Unit        `json:"units,omitempty"`
	Spaces       expose.Spaces           `json:"spaces,omitempty"`
	Firewall     Firewall                `json:"firewall,omitzero"`
	Overrides    Overrides               `json:"overrides,omitempty"`
	// Relations are sorted by ID, and NextRelation is the ID that the next one gets.
	Relations    []*Relation `json:"relations,omitempty"`
	NextRelation int         `json:"next-relation,omitempty"`
	// Secrets has no values: SecretValues reaches those.
	Secrets      Lazy[Secrets] `json:"secrets,omitzero"`
	SecretValues SecretValues  `json:"-"`
	// UpdateStatusInterval is as it was typed for ParseUpdateStatusInterval. Empty is the default.
	UpdateStatusInterval string `json:"update-status-interval,omitempty"`
	// NextStorage is the number that the next storage instance gets.
	NextStorage int `json:"next-storage,omitempty"`
	// Undo is what rollback can take back, oldest first.
	Undo []Undo `json:"undo,omitempty"`
}

// Application is a deployed charm, with the settings that its units share.
type Application struct {
	Charm Charm `json:"charm"`
	// Adopted marks an application that a real Juju runs. It has no charm
	// folder here, and its hooks are not ours to run.
	Adopted bool `json:"adopted,omitempty"`
	// Config holds the options that were set; the rest have their defaults.
	Config Lazy[Config] `json:"config,omitzero"`
	// Resources maps each attached resource to its blob.
	Resources map[string]Digest `json:"resources,omitempty"`
	// ResourceSources maps each to the absolute path that it was attached from.
	ResourceSources map[string]string `json:"resource-sources,omitempty"`
	Exposure        expose.Settings   `json:"exposure,omitempty"`
	LeaderSettings  Settings          `json:"leader-settings,omitzero"`
	Status          Status            `json:"status,omitzero"`
	// Version is the workload's, as the charm reported it.
	Version string `json:"version,omitempty"`
	// NextUnit is the number that the next unit gets.
	NextUnit int `json:"next-unit,omitempty"`
}

// Unit is one unit of an application.
type Unit struct {
	Ports ports.Opened `json:"ports,omitempty"`
	// Guarded is every port that the unit has opened and nobody has released.
	Guarded ports.Set `json:"guarded,omitempty"`
	Status  Status    `json:"status,omitzero"`
	// Values is what render-set stored for templates.
	Values Lazy[Config] `json:"values,omitzero"`
	// Related is what templates see of the unit's relations.
	Related Lazy[[]Related] `json:"related,omitzero"`
	// CharmState is what state-set stored.
	CharmState Settings `json:"charm-state,omitzero"`
	// Pending is the events whose hooks have yet to run, next first. They are
	// stored with the change that calls for them, so that a crash cannot lose one.
	// Those of relations are not among them: relation.Due has both.
	Pending []Event `json:"pending,omitempty"`
	// Principal is the unit that a subordinate is attached to, if any.
	Principal string `json:"principal,omitempty"`
	// Failure is the hook that failed and has not succeeded since, if any.
	Failure *Failure  `json:"failure,omitempty"`
	Storage []Storage `json:"storage,omitempty"`
	// Reboot is the last that the unit asked for, which may have happened since.
	Reboot Reboot `json:"reboot,omitzero"`
	// JujuContext is the real Juju hook in which an adopted unit's ports were
	// last listed. Later calls in that hook build on what is stored, since
	// Juju 2.9 does not list a hook's own changes.
	JujuContext string `json:"juju-context,omitempty"`
	// Applied is what the unit's files are rendered from. It follows the
	// application only when a pending hook succeeds, so a change that the charm
	// fails on never reaches the machine. It is nil until the first one does.
	Applied *Inputs `json:"settled,omitempty"`
}

// Settings is a store of keys and values that hooks write.
type Settings = Lazy[map[string]string]

// Inputs are the parts of an application that rendering depends on.
type Inputs struct {
	Charm Digest `json:"charm"`
	// Config includes defaults. An option with no value is absent.
	Config    Lazy[Config]      `json:"config,omitzero"`
	Resources map[string]Digest `json:"resources,omitempty"`
}

// Equal reports whether both would render the same files. Either may be nil.
func (in *Inputs) Equal(other *Inputs) bool {
	if in == nil || other == nil {
		return in == other
	}
	return in.Charm == other.Charm && in.Config.Equal(other.Config.Content) && maps.Equal(in.Resources, other.Resources)
}

// Status is what a charm says of its workload. An empty Code reads as "unknown".
type Status struct {
	Code    string `json:"code"`
	Message string `json:"message,omitempty"`
}

// New returns the state of a machine on which nothing has been done.
func New() *State {
	return &State{Applications: map[string]*Application{}, Units: map[string]*Unit{}, Spaces: expose.Spaces{}}
}

// Inputs returns the application's charm, config and resources as they are now.
func (a *Application) Inputs() (*Inputs, error) {
	options, config, err := a.LoadConfig()
	return &Inputs{Charm: a.Charm.Digest, Config: NewLazy(options.WithDefaults(config)), Resources: maps.Clone(a.Resources)}, err
}

// NotAdopted returns an error if a real Juju runs the application.
func NotAdopted(name string, app *Application) error {
	if app.Adopted {
		return fmt.Errorf("application %q is run by Juju, and only adopted here; use the juju command for this", name)
	}
	return nil
}
