package unitstate

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"portcullis/unitstate/expose"
	"portcullis/unitstate/ports"
)

// Pending is a change that is undone unless it is confirmed in time. It is
// stored by the same commit as the change, so neither exists without the other.
type Pending struct {
	// ID tells this change from a later one.
	ID string `json:"id"`
	// Reason names the command that made it, or several.
	Reason   string   `json:"reason"`
	Deadline Moment   `json:"deadline"`
	Earlier  Settings `json:"earlier"`
}

// String says what waits, and until when.
func (p *Pending) String() string {
	return fmt.Sprintf("%q is undone at %s unless it is confirmed", p.Reason, p.Deadline.Wall.Local().Format("15:04:05 MST"))
}

// Moment is a time that setting the clock cannot move.
type Moment struct {
	// Boot is the kernel's boot id, and Uptime the time since that boot.
	Boot   string        `json:"boot"`
	Uptime time.Duration `json:"uptime"`
	// Wall is only for people to read.
	Wall time.Time `json:"wall"`
}

// Add returns the moment d later.
func (m Moment) Add(d time.Duration) Moment {
	return Moment{Boot: m.Boot, Uptime: m.Uptime + d, Wall: m.Wall.Add(d).UTC().Truncate(time.Second)}
}

// Until returns the time left until deadline. A reboot leaves none.
func (m Moment) Until(deadline Moment) time.Duration {
	if m.Boot != deadline.Boot {
		return 0
	}
	return max(deadline.Uptime-m.Uptime, 0)
}

// Settings is the part of the state with which an operator decides who gets in.
type Settings struct {
	Firewall Firewall                   `json:"firewall,omitzero"`
	Spaces   expose.Spaces              `json:"spaces,omitempty"`
	Exposure map[string]expose.Settings `json:"exposure,omitempty"`
	Guarded  map[string]ports.Set       `json:"guarded,omitempty"`
	// Undo is kept so that Rollback cannot bring an undone change back.
	Undo []Undo `json:"undo,omitempty"`
}

// SettingsChanged reports whether an operator's decisions differ from before.
// What hooks do, and what goes with a removed application or endpoint, is no such change.
func (s *State) SettingsChanged(before *State) bool {
	probe := State{Applications: s.Applications, Spaces: s.Spaces, Firewall: s.Firewall}
	probe.Remember(&State{Applications: before.Applications, Spaces: before.Spaces, Firewall: Firewall{Policy: before.Firewall.Policy}}, "")
	if len(probe.Undo) > 0 || s.Firewall.Backend != before.Firewall.Backend || s.Firewall.Mark != before.Firewall.Mark {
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

// AwaitConfirmation marks the change since before as pending. If one was
// pending already, the two become one: confirmed together, or undone together.
func (s *State) AwaitConfirmation(before *State, id, reason string, deadline Moment) {
	if waiting := before.Firewall.Pending; waiting != nil {
		if waiting.Reason != reason {
			reason = waiting.Reason + ", " + reason
		}
		s.Firewall.Pending = &Pending{ID: id, Reason: reason, Deadline: deadline, Earlier: waiting.Earlier}
		return
	}
	earlier := Settings{
		Firewall: before.Firewall, Spaces: before.Spaces, Undo: before.Undo,
		Exposure: map[string]expose.Settings{}, Guarded: map[string]ports.Set{},
	}
	for name, app := range before.Applications {
		earlier.Exposure[name] = app.Exposure
	}
	for name, unit := range before.Units {
		earlier.Guarded[name] = unit.Guarded
	}
	s.Firewall.Pending = &Pending{ID: id, Reason: reason, Deadline: deadline, Earlier: earlier}
}

// TrimPending forgets what the pending change, if any, would put back for
// applications, endpoints and units that are gone.
func (s *State) TrimPending() {
	if s.Firewall.Pending == nil {
		return
	}
	earlier := s.Firewall.Pending.Earlier
	s.forgetGone(Undo{Exposure: earlier.Exposure})
	for _, undo := range earlier.Undo {
		s.forgetGone(undo)
	}
	maps.DeleteFunc(earlier.Guarded, func(unit string, _ ports.Set) bool { return s.Units[unit] == nil })
}

// UndoPending takes back the pending change, which must exist, and returns its
// reason. What hooks have done since stays done.
func (s *State) UndoPending() string {
	s.TrimPending()
	pending := s.Firewall.Pending
	s.Firewall, s.Undo = pending.Earlier.Firewall, pending.Earlier.Undo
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
