package unitstate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"portcullis/unitstate/diag"
)

// The events of a storage instance. Their hooks are named after the storage.
const (
	StorageAttached  EventKind = "storage-attached"
	StorageDetaching EventKind = "storage-detaching"
)

// MaxStorage is how many instances of one storage a unit may have.
const MaxStorage = 100

// StorageSpec is filesystem storage that a charm declares.
type StorageSpec struct {
	// Min and Max bound the instances of each unit.
	Min int `json:"min"`
	Max int `json:"max"`
	// Location is where the charm expects it, or is empty if the charm asks.
	Location string `json:"location,omitempty"`
}

// Storage is one instance of a unit's storage: a folder.
type Storage struct {
	// ID is "NAME/N". No N is used twice on a machine.
	ID string `json:"id"`
	// Given is the folder that the operator chose, if any.
	Given string `json:"given,omitempty"`
	// Dir is the folder in use. It is empty until the unit next runs something.
	Dir string `json:"dir,omitempty"`
	// Link is a link to Dir that we made at the charm's location.
	Link string `json:"link,omitempty"`
	// Made says that we made Dir, and WasEmpty that all in it has come since it was attached.
	Made     bool `json:"made,omitempty"`
	WasEmpty bool `json:"was-empty,omitempty"`
	// Bind says that we mount Dir on itself, as it was no mount point when it was attached.
	Bind bool `json:"bind,omitempty"`
}

// Name returns the name under which the charm declares it.
func (s Storage) Name() string {
	name, _, _ := strings.Cut(s.ID, "/")
	return name
}

// Event returns the instance's event of that kind.
func (s Storage) Event(kind EventKind) Event {
	return Event{Kind: kind, Endpoint: s.Name(), Storage: s.ID}
}

// AddStorage gives a unit one instance of the named storage for each of dirs, and
// queues their hooks. An empty one leaves the folder to us. On error nothing changes.
func AddStorage(s *State, unitName, name string, dirs ...string) error {
	unit, app, err := s.Unit(unitName)
	if err != nil {
		return err
	}
	spec, ok := app.Charm.Storage[name]
	if !ok {
		return diag.Problem{Cause: fmt.Sprintf("charm storage %q not found", name), Fix: diag.Suggest(name, slices.Collect(maps.Keys(app.Charm.Storage)))}
	}
	if total := countStorage(unit, name) + len(dirs); total > spec.Max {
		return fmt.Errorf("charm %q store %q: at most %d instances supported, %d specified", app.Charm.Name, name, spec.Max, total)
	}
	for i, dir := range dirs {
		if dir != "" && (StorageIn(s, dir) != "" || slices.Contains(dirs[:i], dir)) {
			return diag.Problem{File: dir, Cause: "the folder is already storage", Fix: "give each instance a folder of its own"}
		}
	}
	for _, dir := range dirs {
		addInstance(s, unit, name, dir)
	}
	return nil
}

// AddRequiredStorage gives each unit of the application the instances that its charm requires and it lacks.
func AddRequiredStorage(s *State, app string) {
	specs := s.Applications[app].Charm.Storage
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		for _, unit := range s.UnitsOf(app) {
			for range specs[name].Min - countStorage(s.Units[unit], name) {
				addInstance(s, s.Units[unit], name, "")
			}
		}
	}
}

func addInstance(s *State, unit *Unit, name, given string) {
	added := Storage{ID: fmt.Sprintf("%s/%d", name, s.NextStorage), Given: given}
	s.NextStorage++
	unit.Storage, unit.Pending = append(unit.Storage, added), append(unit.Pending, added.Event(StorageAttached))
	unit.Queue() // which puts the events in order
}

func countStorage(unit *Unit, name string) (count int) {
	for _, storage := range unit.Storage {
		if storage.Name() == name {
			count++
		}
	}
	return count
}

// StorageIn returns the ID of an instance that has that folder, or "".
func StorageIn(s *State, dir string) string {
	for _, unit := range s.Units {
		for _, storage := range unit.Storage {
			if slices.Contains([]string{storage.Given, storage.Dir, storage.Link}, dir) {
				return storage.ID
			}
		}
	}
	return ""
}
