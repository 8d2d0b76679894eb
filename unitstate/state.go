// Package unitstate is what should be true of this machine, and the locked,
// versioned store that keeps it. The model's methods are pure; only Store
// touches the disk.
package unitstate

import (
	"encoding/json"
	"maps"
	"time"

	"portcullis/unitstate/expose"
	"portcullis/unitstate/ports"
)

// State is everything that is committed. The JSON names here are the stored
// format: see docs/reference/state.md before changing one.
type State struct {
	// Commit describes the commit that made this state. Store.Update fills it in.
	Commit Commit `json:"commit"`
	// ModelUUID is what hooks see as JUJU_MODEL_UUID; the first deploy makes it.
	ModelUUID    string                  `json:"model-uuid,omitempty"`
	Applications map[string]*Application `json:"applications,omitempty"`
	Units        map[string]*Unit        `json:"units,omitempty"`
	Spaces       expose.Spaces           `json:"spaces,omitempty"`
	Firewall     Firewall                `json:"firewall,omitzero"`
	Overrides    Overrides               `json:"overrides,omitzero"`
	// Undo is what Rollback can take back, oldest first.
	Undo []Undo `json:"undo,omitempty"`
}

// Commit says when and why a state was stored.
type Commit struct {
	// Generation counts commits from 1. It is 0 when nothing is stored yet.
	Generation uint64    `json:"generation" yaml:"generation"`
	Time       time.Time `json:"time" yaml:"time"`
	// Reason names the command or hook. It never holds a config value.
	Reason string `json:"reason" yaml:"reason"`
}

// NamesReason is the reason for a commit that only follows DNS. Answers may rotate
// every minute, so a run of these is one generation and crowds nothing out of the history.
const NamesReason = "sync: DNS names changed"

// next returns the commit that follows c.
func (c Commit) next(reason string) Commit {
	if reason != NamesReason || c.Reason != NamesReason {
		c.Generation++
	}
	return Commit{Generation: c.Generation, Time: time.Now().UTC().Truncate(time.Second), Reason: reason}
}

// Application is a deployed charm, with the settings that its units share.
type Application struct {
	Charm Charm `json:"charm"`
	// Adopted marks an application that a real Juju runs. It has no charm
	// folder here, and its hooks are not ours to run.
	Adopted bool `json:"adopted,omitempty"`
	// Config holds the options that were set; the rest have their defaults.
	Config Config `json:"config,omitempty"`
	// Resources maps each attached resource to its blob.
	Resources map[string]Digest `json:"resources,omitempty"`
	// ResourceSources maps each to the absolute path that it was attached from.
	ResourceSources map[string]string `json:"resource-sources,omitempty"`
	Exposure        expose.Settings   `json:"exposure,omitempty"`
	LeaderSettings  map[string]string `json:"leader-settings,omitempty"`
	Status          Status            `json:"status,omitzero"`
	// Version is the workload's, as the charm reported it.
	Version string `json:"version,omitempty"`
	// NextUnit is the number that the next unit gets.
	NextUnit int `json:"next-unit,omitempty"`
}

// Charm is what is known of a charm without opening its folder.
type Charm struct {
	Name string `json:"name"`
	// Source is the absolute path that it was deployed from.
	Source string `json:"source,omitempty"`
	// Digest names its unpacked copy: see Store.CharmDir.
	Digest      Digest `json:"digest,omitempty"`
	Subordinate bool   `json:"subordinate,omitempty"`
	// Endpoints is sorted.
	Endpoints []string          `json:"endpoints,omitempty"`
	Options   map[string]Option `json:"options,omitempty"`
	// Resources maps each resource that it declares to the file's name.
	Resources map[string]string `json:"resources,omitempty"`
}

// Config maps option names to JSON strings, numbers or booleans.
type Config map[string]json.RawMessage

// Unit is one unit of an application.
type Unit struct {
	Ports ports.Opened `json:"ports,omitempty"`
	// Guarded is every port that the unit has opened and nobody has released.
	Guarded ports.Set `json:"guarded,omitempty"`
	Status  Status    `json:"status,omitzero"`
	// Values is what render-set stored for templates.
	Values map[string]string `json:"values,omitempty"`
	// CharmState is what state-set stored.
	CharmState map[string]string `json:"charm-state,omitempty"`
	// Pending is the hooks that the unit is owed, next first. They are stored
	// with the change that calls for them, so that a crash cannot lose one.
	Pending []string `json:"pending,omitempty"`
	// Failure is the hook that failed and has not succeeded since, if any.
	Failure *Failure `json:"failure,omitempty"`
	// JujuContext is the real Juju hook in which an adopted unit's ports were
	// last listed. Later calls in that hook build on what is stored, since
	// Juju 2.9 does not list a hook's own changes.
	JujuContext string `json:"juju-context,omitempty"`
	// Settled is what the unit's files are rendered from. It follows the
	// application only when a pending hook succeeds, so a change that the charm
	// fails on never reaches the machine. It is nil until the first one does.
	Settled *Inputs `json:"settled,omitempty"`
}

// Inputs are the parts of an application that rendering depends on.
type Inputs struct {
	Charm Digest `json:"charm"`
	// Config includes defaults. An option with no value is absent.
	Config    Config            `json:"config,omitempty"`
	Resources map[string]Digest `json:"resources,omitempty"`
}

// Failure is a hook that did not succeed.
type Failure struct {
	Hook  string `json:"hook"`
	Cause string `json:"cause"`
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
func (a *Application) Inputs() *Inputs {
	return &Inputs{Charm: a.Charm.Digest, Config: a.EffectiveConfig(), Resources: maps.Clone(a.Resources)}
}
