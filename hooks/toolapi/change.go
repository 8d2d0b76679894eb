package toolapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/ports"
	"portcullis/unitstate/secret"
)

// maxSettings bounds each key-value store, as Juju bounds a unit's state.
const maxSettings = 2 << 20

// Change is one request of a tool. Exactly one field is set.
type Change struct {
	Open     *Port         `json:"open,omitempty"`
	Close    *Port         `json:"close,omitempty"`
	Expose   *Exposure     `json:"expose,omitempty"`
	Unexpose *Exposure     `json:"unexpose,omitempty"`
	Status   *Status       `json:"status,omitempty"`
	Relation *RelationData `json:"relation,omitempty"`
	Version  *string       `json:"version,omitempty"`
	Settings *Settings     `json:"settings,omitempty"`

	Action  *ActionUpdate     `json:"action,omitempty"`
	Secret  *secret.Change    `json:"secret,omitempty"`
	Storage StorageCounts     `json:"storage,omitempty"`
	Reboot  *unitstate.Reboot `json:"reboot,omitempty"`
}

// Port is a range on some endpoints, or on all if there are none.
type Port struct {
	Range     ports.Range `json:"range"`
	Endpoints []string    `json:"endpoints,omitempty"`
}

// Exposure is the arguments of expose or unexpose.
type Exposure struct {
	Application string   `json:"application"`
	Endpoints   []string `json:"endpoints,omitempty"`
	Spaces      []string `json:"spaces,omitempty"`
	CIDRs       []string `json:"cidrs,omitempty"`
}

// Status is the unit's status, or its application's.
type Status struct {
	unitstate.Status
	Application bool `json:"application,omitempty"`
}

// Scope names a key-value store by the tool that writes it.
type Scope string

// The key-value stores.
const (
	TemplateValues Scope = "render-set"
	CharmState     Scope = "state-set"
	LeaderSettings Scope = "leader-set"
)

// Settings changes keys in one store.
type Settings struct {
	Scope Scope             `json:"scope"`
	Set   map[string]string `json:"set,omitempty"`
	// Typed is more of Set, for TemplateValues: values of any type, as JSON.
	Typed  unitstate.Config `json:"typed,omitempty"`
	Delete []string         `json:"delete,omitempty"`
}

// String names the change for history. It holds no value that may be a secret.
func (c Change) String() string {
	switch {
	case c.Open != nil:
		return "open-port " + c.Open.Range.String()
	case c.Close != nil:
		return "close-port " + c.Close.Range.String()
	case c.Expose != nil:
		return "expose " + c.Expose.Application
	case c.Unexpose != nil:
		return "unexpose " + c.Unexpose.Application
	case c.Status != nil:
		return "status-set"
	case c.Relation != nil:
		return "relation-set"
	case c.Secret != nil:
		return c.Secret.String()
	case c.Storage != nil:
		return "storage-add"
	case c.Reboot != nil:
		return "juju-reboot"
	case c.Settings != nil:
		return string(c.Settings.Scope)
	}
	return "application-version-set"
}

// Apply makes the change for the named unit, which exposure does not need. On
// error the state is as it was.
func (c Change) Apply(s *unitstate.State, name string) (warnings []string, err error) {
	switch {
	case c.Action != nil:
		return nil, ErrNoAction // an action's own session takes these
	case c.Open != nil:
		return nil, s.OpenPort(name, c.Open.Range, c.Open.Endpoints)
	case c.Close != nil:
		return nil, s.ClosePort(name, c.Close.Range, c.Close.Endpoints)
	case c.Relation != nil:
		return nil, c.Relation.apply(s, name)
	case c.Expose != nil:
		return s.Expose(c.Expose.Application, c.Expose.Endpoints, c.Expose.Spaces, c.Expose.CIDRs)
	case c.Unexpose != nil:
		return s.Unexpose(c.Unexpose.Application, c.Unexpose.Endpoints)
	}
	unit, app, err := s.Unit(name)
	if err != nil {
		return nil, err
	}
	switch leads := s.IsLeader(name); {
	case c.Secret != nil:
		err = c.Secret.Apply(s, name)
	case c.Storage != nil:
		err = c.Storage.apply(s, name)
	case c.Reboot != nil:
		unit.Reboot = *c.Reboot
	case c.Version != nil:
		app.Version = *c.Version
	case c.Status != nil && !c.Status.Application:
		unit.Status = c.Status.Status
	case c.Status != nil && !leads:
		err = ErrNotLeader
	case c.Status != nil:
		app.Status = c.Status.Status
	case c.Settings == nil:
		err = errUnknownRequest
	case c.Settings.Scope == TemplateValues:
		err = c.Settings.changeValues(&unit.Values)
	case c.Settings.Scope == CharmState:
		err = c.Settings.change(&unit.CharmState)
	case !leads:
		err = errors.New("cannot write leadership settings: cannot write settings: not the leader")
	default:
		err = c.Settings.change(&app.LeaderSettings)
	}
	return nil, err
}

var errUnknownRequest = errors.New("the tool asked for something that this release does not know; let the hook end, then run it again")

// ErrNotLeader refuses the application's status to its other units.
var ErrNotLeader = errors.New("this unit is not the leader")

func (s *Settings) change(store *unitstate.Settings) error { return changeKeys(s, store, s.Set) }

// changeValues is change for the templates' values, which have types.
func (s *Settings) changeValues(store *unitstate.Lazy[unitstate.Config]) (err error) {
	set := unitstate.Config{}
	maps.Copy(set, s.Typed)
	for key, text := range s.Set {
		if set[key], err = json.Marshal(text); err != nil {
			return err
		}
	}
	return changeKeys(s, store, set)
}

func changeKeys[M ~map[string]V, V ~string | ~[]byte](s *Settings, store *unitstate.Lazy[M], set M) error {
	next, err := store.Load()
	if err != nil {
		return err
	}
	if next == nil {
		next = M{}
	}
	maps.Copy(next, set)
	for _, key := range s.Delete {
		delete(next, key)
	}
	size := 0
	for key, value := range next {
		size += len(key) + len(value)
	}
	if size > maxSettings {
		return fmt.Errorf("%s would hold over %s; keep large values in a file in the charm's folder", s.Scope, diag.Size(maxSettings))
	}
	*store = unitstate.NewLazy(next)
	return nil
}
