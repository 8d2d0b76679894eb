// Package lifecycle deploys, configures and removes applications. Each change is
// an edit of the state that queues events, whose hooks then run.
package lifecycle

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"maps"
	"strings"

	"portcullis/hooks"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/relation"
)

// Manager makes the changes of one command.
type Manager struct {
	Runner *hooks.Runner
	// Force removes a unit even if its last hooks fail.
	Force bool
	// DestroyStorage deletes the data of the units that are removed.
	DestroyStorage bool
	// Attached, if set, is told of each resource that the command attaches, and its path as typed.
	Attached func(blob unitstate.Digest, path string)

	// resolved has the failed hook that the command has just run or skipped, by unit. A removal goes on after it.
	resolved map[string]unitstate.Event
}

// addApplication adds an application with no units.
func addApplication(s *unitstate.State, name string, charm unitstate.Charm) (*unitstate.Application, error) {
	if !unitstate.ValidApplication(name) {
		return nil, diag.Hinted(fmt.Errorf("invalid application name %q", name), unitstate.NameRule)
	}
	if _, ok := s.Applications[name]; ok {
		return nil, diag.Hinted(fmt.Errorf("cannot add application %q: application already exists", name),
			fmt.Sprintf("give the new one another name, or change its charm with: portcullis refresh %s --path CHARM", name))
	}
	if s.ModelUUID == "" {
		s.ModelUUID = newUUID()
	}
	s.Applications[name] = &unitstate.Application{Charm: charm}
	return s.Applications[name], nil
}

func newUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // it never fails
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	h := hex.EncodeToString(b[:])
	return strings.Join([]string{h[:8], h[8:12], h[12:16], h[16:20], h[20:]}, "-")
}

// addUnits adds units to an application, each with its first events pending.
func addUnits(s *unitstate.State, app string, count int) {
	for range count {
		name, unit := fmt.Sprintf("%s/%d", app, s.Applications[app].NextUnit), &unitstate.Unit{}
		s.Applications[app].NextUnit++
		s.Units[name] = unit
		unit.Queue(unitstate.Install, unitstate.ConfigChanged, unitstate.Start)
		if s.IsLeader(name) {
			unit.Queue(unitstate.LeaderElected)
		} else if !s.Applications[app].LeaderSettings.IsZero() {
			unit.Queue(unitstate.LeaderSettingsChanged)
		}
	}
}

// queue gives every unit of the application the events.
func queue(s *unitstate.State, app string, kinds ...unitstate.EventKind) {
	for _, name := range s.UnitsOf(app) {
		s.Units[name].Queue(kinds...)
	}
}

// deleteUnit removes a unit with its ports and guards. If it led its
// application, leader-elected is queued for the next unit.
func deleteUnit(s *unitstate.State, name string) {
	app, led := unitstate.ApplicationOf(name), s.IsLeader(name)
	relation.DeleteUnit(s, name)
	delete(s.Units, name)
	if next := s.Leader(app); led && next != "" && !s.Applications[app].Adopted {
		s.Units[next].Queue(unitstate.LeaderElected)
	}
}

// deleteApplication removes an application and its units.
func deleteApplication(s *unitstate.State, app string) {
	maps.DeleteFunc(s.Units, func(name string, _ *unitstate.Unit) bool { return unitstate.ApplicationOf(name) == app })
	relation.DeleteApplication(s, app)
	delete(s.Applications, app)
}
