package unitstate

import (
	"encoding/json"
	"slices"
)

// EventKind is what has happened to a unit, by Juju's name for it.
type EventKind string

// The events of a unit's life.
const (
	Install       EventKind = "install"
	UpgradeCharm  EventKind = "upgrade-charm"
	LeaderElected EventKind = "leader-elected"
	ConfigChanged EventKind = "config-changed"
	Start         EventKind = "start"
	UpdateStatus  EventKind = "update-status"
	Stop          EventKind = "stop"
	Remove        EventKind = "remove"
)

// Event is a hook to run, with what it is about. Fields that do not apply are zero.
type Event struct {
	Kind EventKind `json:"kind"`
	// Endpoint, Relation and RemoteUnit place the event in a relation.
	Endpoint   string `json:"endpoint,omitempty"`
	Relation   int    `json:"relation,omitempty"`
	RemoteUnit string `json:"remote-unit,omitempty"`
	// Secret is a secret's URI, and Storage a storage instance's ID.
	Secret  string `json:"secret,omitempty"`
	Storage string `json:"storage,omitempty"`
	// Revision is that of the secret, for the events that are about one.
	Revision int `json:"revision,omitempty"`
}

// Hook returns the name of the hook that handles the event.
func (e Event) Hook() string {
	if e.Endpoint != "" && e.Kind != "" {
		return e.Endpoint + "-" + string(e.Kind)
	}
	return string(e.Kind)
}

// UnmarshalJSON also reads a hook's bare name, as format 1 stored it.
func (e *Event) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &e.Kind)
	}
	type fields Event
	return json.Unmarshal(data, (*fields)(e))
}

// Failure is an event whose hook did not succeed.
type Failure struct {
	Event Event  `json:"hook"`
	Cause string `json:"cause"`
}

// lifeOrder is the order of the events that Queue takes.
func lifeOrder() []EventKind {
	return []EventKind{Install, UpgradeCharm, LeaderElected, LeaderSettingsChanged, ConfigChanged, Start}
}

// Queue adds events to the unit's pending ones. Each is pending once, and they run
// in the order of a unit's life, ahead of any others but storage-attached, which only upgrade-charm
// precedes. A unit that is not yet installed needs no upgrade, and a leader is not told of the leader's settings.
func (u *Unit) Queue(kinds ...EventKind) {
	wanted := func(kind EventKind) bool { return slices.Contains(kinds, kind) || u.Awaits(kind) }
	var pending []Event
	for _, kind := range lifeOrder() {
		if wanted(kind) && (kind != UpgradeCharm || !wanted(Install)) && (kind != LeaderSettingsChanged || !wanted(LeaderElected)) {
			pending = append(pending, Event{Kind: kind})
		}
	}
	others := slices.DeleteFunc(slices.Clone(u.Pending), func(e Event) bool { return slices.Contains(lifeOrder(), e.Kind) })
	attached := slices.DeleteFunc(slices.Clone(others), func(e Event) bool { return e.Kind != StorageAttached })
	others = slices.DeleteFunc(others, func(e Event) bool { return e.Kind == StorageAttached })
	upgrade := 1 + slices.Index(pending, Event{Kind: UpgradeCharm})
	u.Pending = slices.Concat(pending[:upgrade], attached, pending[upgrade:], others)
}

// Awaits reports whether an event of that kind is pending.
func (u *Unit) Awaits(kind EventKind) bool {
	return slices.ContainsFunc(u.Pending, func(e Event) bool { return e.Kind == kind })
}

// Done records that the events' hooks succeeded or were skipped. If the unit's next
// pending event or its failed one is among them, none of them is pending any more. If
// one was for a change to app, its application, the unit's files follow app from now on.
func (u *Unit) Done(app *Application, events ...Event) (err error) {
	inOrder := len(u.Pending) > 0 && slices.Contains(events, u.Pending[0])
	if u.Failure != nil && slices.Contains(events, u.Failure.Event) {
		inOrder = inOrder || slices.Contains(u.Pending, u.Failure.Event)
		u.Failure = nil
	}
	if !inOrder {
		return nil
	}
	u.Pending = slices.DeleteFunc(slices.Clone(u.Pending), func(e Event) bool { return slices.Contains(events, e) })
	if slices.ContainsFunc(events, func(e Event) bool { return e.Kind != LeaderSettingsChanged && slices.Contains(lifeOrder(), e.Kind) }) {
		u.Applied, err = app.Inputs()
	}
	return err
}

// Fail records that the hook of the last event failed, and that the charm has none
// for the events before it. due is all that the unit has yet to run: a failure that
// holds those up is not replaced by one that does not.
func (u *Unit) Fail(events, due []Event, cause string) {
	failed := events[len(events)-1]
	u.Pending = slices.DeleteFunc(slices.Clone(u.Pending), func(e Event) bool { return e != failed && slices.Contains(events, e) })
	if u.Failure == nil || slices.Contains(due, failed) || !slices.Contains(due, u.Failure.Event) {
		u.Failure = &Failure{Event: failed, Cause: cause}
	}
}
