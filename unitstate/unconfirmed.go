package unitstate

import (
	"fmt"
	"time"

	"portcullis/unitstate/expose"
	"portcullis/unitstate/ports"
)

// Unconfirmed is a change that is undone unless it is confirmed in time. It is
// stored by the same commit as the change, so neither exists without the other.
type Unconfirmed struct {
	// ID tells this change from a later one.
	ID string `json:"id"`
	// Reason names the command that made it, or several.
	Reason   string `json:"reason"`
	Deadline Moment `json:"deadline"`
	Earlier  Access `json:"earlier"`
}

// String says what waits, and until when.
func (p *Unconfirmed) String() string {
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

// Access is the part of the state with which an operator decides who gets in.
type Access struct {
	Firewall Firewall                   `json:"firewall,omitzero"`
	Spaces   expose.Spaces              `json:"spaces,omitempty"`
	Exposure map[string]expose.Settings `json:"exposure,omitempty"`
	Guarded  map[string]ports.Set       `json:"guarded,omitempty"`
	// Undo is kept so that a rollback cannot bring an undone change back.
	Undo []Undo `json:"undo,omitempty"`
}

// Undo is what one change to exposure, spaces or the firewall policy replaced.
// A part that the change left alone is nil.
type Undo struct {
	Reason   string                     `json:"reason"`
	Exposure map[string]expose.Settings `json:"exposure,omitempty"`
	Spaces   *expose.Spaces             `json:"spaces,omitempty"`
	Policy   *StoredPolicy              `json:"policy,omitempty"`
	// ListsOnly is set if nothing changed but what the policy's lists hold.
	ListsOnly bool `json:"lists-only,omitempty"`
}
