// Package undo takes back changes to who may reach the machine: on request, or
// when they are not confirmed in time. Its functions are edits of the state.
package undo

import (
	"errors"
	"maps"
	"slices"

	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/expose"
)

// maxUndo is how many changes in a row Rollback can take back.
const maxUndo = 10

// Remember notes how exposure, spaces and policy differ from before, so that
// Rollback can take the change back. Entries that went with their application
// or endpoint are no such change, and are forgotten for good: one of the same
// name that comes later must not inherit them.
//
// Of the changes that only refresh the policy's lists, the last alone is kept,
// or an hourly one would soon push out all others.
func Remember(s, before *unitstate.State, change unitstate.Change) {
	if change.Kind == unitstate.Rollback || change.Kind == unitstate.Expire {
		return
	}
	trim(s)
	undo := replaced(s, before)
	if undo.Reason = change.Reason; undo.ListsOnly {
		s.Undo = slices.DeleteFunc(s.Undo, func(u unitstate.Undo) bool { return u.ListsOnly })
	}
	s.Undo = slices.DeleteFunc(append(s.Undo, undo), func(u unitstate.Undo) bool {
		forgetGone(s, u)
		return isEmpty(u)
	})
	s.Undo = s.Undo[max(0, len(s.Undo)-maxUndo):]
}

// replaced returns the exposure, spaces and policy of before that s no longer has.
func replaced(s, before *unitstate.State) unitstate.Undo {
	undo := unitstate.Undo{Exposure: map[string]expose.Settings{}}
	for name := range s.Applications {
		undo.Exposure[name] = nil
		if old, ok := before.Applications[name]; ok {
			undo.Exposure[name] = maps.Clone(old.Exposure)
		}
	}
	forgetGone(s, undo)
	maps.DeleteFunc(undo.Exposure, func(name string, old expose.Settings) bool {
		return maps.EqualFunc(old, s.Applications[name].Exposure, expose.Entry.Equal)
	})
	if !maps.EqualFunc(before.Spaces, s.Spaces, slices.Equal) {
		undo.Spaces = &before.Spaces
	}
	if before.Firewall.Policy.Digest != s.Firewall.Policy.Digest {
		undo.ListsOnly = isEmpty(undo) && s.Firewall.Policy.Outline != "" && s.Firewall.Policy.Outline == before.Firewall.Policy.Outline
		undo.Policy = &before.Firewall.Policy
	}
	return undo
}

func isEmpty(u unitstate.Undo) bool {
	return len(u.Exposure) == 0 && u.Spaces == nil && u.Policy == nil
}

func forgetGone(s *unitstate.State, undo unitstate.Undo) {
	for name, settings := range undo.Exposure {
		app, ok := s.Applications[name]
		if !ok {
			delete(undo.Exposure, name)
			continue
		}
		maps.DeleteFunc(settings, func(endpoint string, _ expose.Entry) bool {
			return endpoint != expose.AllEndpoints && !app.Charm.Endpoints.Has(endpoint)
		})
	}
}

// Rollback takes back the last remembered change, and returns its reason.
// Called again, it takes back the one before. A change that waits to be
// confirmed is taken back whole.
func Rollback(s *unitstate.State) (string, error) {
	if s.Firewall.Unconfirmed != nil {
		return Revert(s), nil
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
