package undo

import (
	"maps"
	"slices"

	"portcullis/unitstate"
	"portcullis/unitstate/expose"
	"portcullis/unitstate/ports"
)

// AccessChanged reports whether an operator's decisions differ from before.
// What hooks do, and what goes with a removed application or endpoint, is no such change.
func AccessChanged(s *unitstate.State, before *unitstate.State) bool {
	now, was := s.Firewall, before.Firewall
	if !isEmpty(replaced(s, before)) || now.Backend != was.Backend || now.Mark != was.Mark || now.Audit != was.Audit {
		return true
	}
	if !s.Firewall.Model.SameChoice(before.Firewall.Model) {
		return true
	}
	for name, unit := range s.Units {
		if old, ok := before.Units[name]; ok && releasedAny(old.Guarded, unit.Guarded) {
			return true
		}
	}
	return false
}

func releasedAny(before, after ports.Set) bool {
	if slices.Equal(before, after) {
		return false
	}
	// Both are sorted and merged, so one pass finds a range that after does not hold.
	for _, r := range before {
		for len(after) > 0 && !after[0].Overlaps(r) {
			after = after[1:]
		}
		if len(after) == 0 || len(ports.Set{r}.Without(after[0])) > 0 {
			return true
		}
	}
	return false
}

// AwaitConfirmation marks the change since before as unconfirmed. If one was
// waiting already, the two become one: confirmed together, or undone together.
func AwaitConfirmation(s *unitstate.State, before *unitstate.State, id, reason string, deadline unitstate.Moment) {
	if waiting := before.Firewall.Unconfirmed; waiting != nil {
		if waiting.Reason != reason {
			reason = waiting.Reason + ", " + reason
		}
		s.Firewall.Unconfirmed = &unitstate.Unconfirmed{ID: id, Reason: reason, Deadline: deadline, Earlier: waiting.Earlier}
		return
	}
	earlier := unitstate.Access{
		Firewall: before.Firewall, Spaces: before.Spaces, Undo: before.Undo,
		Exposure: map[string]expose.Settings{}, Guarded: map[string]ports.Set{},
	}
	for name, app := range before.Applications {
		earlier.Exposure[name] = app.Exposure
	}
	for name, unit := range before.Units {
		earlier.Guarded[name] = unit.Guarded
	}
	s.Firewall.Unconfirmed = &unitstate.Unconfirmed{ID: id, Reason: reason, Deadline: deadline, Earlier: earlier}
}

// trim forgets what the unconfirmed change, if any, would put back for
// applications, endpoints and units that are gone.
func trim(s *unitstate.State) {
	if s.Firewall.Unconfirmed == nil {
		return
	}
	earlier := s.Firewall.Unconfirmed.Earlier
	forgetGone(s, unitstate.Undo{Exposure: earlier.Exposure})
	for _, undo := range earlier.Undo {
		forgetGone(s, undo)
	}
	maps.DeleteFunc(earlier.Guarded, func(unit string, _ ports.Set) bool { return s.Units[unit] == nil })
}

// Revert takes back the unconfirmed change, which must exist, and returns its
// reason. What hooks have done since stays done, as does what a followed model has.
func Revert(s *unitstate.State) string {
	trim(s)
	pending := s.Firewall.Unconfirmed
	model := s.Firewall.Model
	s.Firewall, s.Undo = pending.Earlier.Firewall, pending.Earlier.Undo
	if model.SameChoice(s.Firewall.Model) {
		s.Firewall.Model = model
	}
	s.Spaces = expose.Spaces{}
	maps.Copy(s.Spaces, pending.Earlier.Spaces)
	for name, app := range s.Applications {
		app.Exposure = pending.Earlier.Exposure[name]
	}
	for name, guarded := range pending.Earlier.Guarded {
		for _, r := range guarded {
			s.Units[name].Guarded = s.Units[name].Guarded.With(r)
		}
	}
	return pending.Reason
}
