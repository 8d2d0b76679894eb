package unitstate

import (
	"errors"
	"maps"
	"slices"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/expose"
)

// maxUndo is how many changes in a row Rollback can take back.
const maxUndo = 10

// Undo is what one change to exposure, spaces or the firewall policy replaced.
// A part that the change left alone is nil.
type Undo struct {
	Reason   string                     `json:"reason"`
	Exposure map[string]expose.Settings `json:"exposure,omitempty"`
	Spaces   *expose.Spaces             `json:"spaces,omitempty"`
	Policy   *StoredPolicy              `json:"policy,omitempty"`
}

// Remember notes how exposure, spaces and policy differ from before, so that
// Rollback can take the change back. Entries that went with their application
// or endpoint are no such change, and are forgotten for good: one of the same
// name that comes later must not inherit them.
func (s *State) Remember(before *State, reason string) {
	if len(s.Undo) < len(before.Undo) || (before.Firewall.Pending != nil && s.Firewall.Pending == nil) {
		return // this change is itself a rollback
	}
	undo := Undo{Reason: reason, Exposure: map[string]expose.Settings{}}
	for name := range s.Applications {
		undo.Exposure[name] = nil
		if old, ok := before.Applications[name]; ok {
			undo.Exposure[name] = maps.Clone(old.Exposure)
		}
	}
	s.forgetGone(undo)
	maps.DeleteFunc(undo.Exposure, func(name string, old expose.Settings) bool {
		return maps.EqualFunc(old, s.Applications[name].Exposure, expose.Entry.Equal)
	})
	if !maps.EqualFunc(before.Spaces, s.Spaces, slices.Equal) {
		undo.Spaces = &before.Spaces
	}
	if before.Firewall.Policy.Digest != s.Firewall.Policy.Digest {
		undo.Policy = &before.Firewall.Policy
	}
	s.Undo = slices.DeleteFunc(append(s.Undo, undo), func(u Undo) bool {
		s.forgetGone(u)
		return len(u.Exposure) == 0 && u.Spaces == nil && u.Policy == nil
	})
	s.Undo = s.Undo[max(0, len(s.Undo)-maxUndo):]
}

func (s *State) forgetGone(undo Undo) {
	for name, settings := range undo.Exposure {
		app, ok := s.Applications[name]
		if !ok {
			delete(undo.Exposure, name)
			continue
		}
		maps.DeleteFunc(settings, func(endpoint string, _ expose.Entry) bool {
			return endpoint != expose.AllEndpoints && !slices.Contains(app.Charm.Endpoints, endpoint)
		})
	}
}

// Rollback takes back the last remembered change, and returns its reason.
// Called again, it takes back the one before. A change that waits to be
// confirmed is taken back whole.
func (s *State) Rollback() (string, error) {
	if s.Firewall.Pending != nil {
		return s.UndoPending(), nil
	}
	if len(s.Undo) == 0 {
		return "", diag.Hinted(errors.New("nothing to roll back"),
			"only changes to exposure, spaces and the firewall policy can be undone; see: portcullis history")
	}
	undo := s.Undo[len(s.Undo)-1]
	s.Undo = s.Undo[:len(s.Undo)-1]
	for name, settings := range undo.Exposure {
		if app, ok := s.Applications[name]; ok {
			app.Exposure = settings
		}
	}
	if undo.Spaces != nil {
		s.Spaces = *undo.Spaces
	}
	if undo.Policy != nil {
		s.Firewall.Policy = *undo.Policy
	}
	return undo.Reason, nil
}
