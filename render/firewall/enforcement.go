package firewall

import (
	"context"
	"fmt"
	"strings"

	"portcullis/unitstate"
)

// Enforcement is whether the firewall does what the state says.
type Enforcement struct {
	Enabled bool   `json:"enabled" yaml:"enabled"`
	Backend string `json:"backend,omitempty" yaml:"backend,omitempty"`
	Mode    Mode   `json:"mode,omitempty" yaml:"mode,omitempty"`
	// Enforced is true only if the mode is Enforce, and the kernel was read and found to agree.
	Enforced bool `json:"enforced" yaml:"enforced"`
	// Problem says why it is not enforced, and how to fix that.
	Problem string `json:"doubt,omitempty" yaml:"doubt,omitempty"`
	// Unconfirmed is a change that will be undone unless confirmed.
	Unconfirmed string `json:"unconfirmed,omitempty" yaml:"unconfirmed,omitempty"`
}

// Enforcement compares the kernel with a committed state. It is a quicker and less thorough check than Status.
func (e *Enforcer) Enforcement(ctx context.Context, state *unitstate.State) Enforcement {
	found := Enforcement{Enabled: state.Firewall.Enabled(), Backend: state.Firewall.Backend, Mode: modeOf(state)}
	if waiting := state.Firewall.Unconfirmed; waiting != nil {
		found.Unconfirmed = waiting.String()
	}
	if !found.Enabled {
		found.Problem = isOff
		warnIfRoots(e)
		return found
	}
	switch changes, err := e.apply(ctx, state, false, true); {
	case err != nil:
		found.Problem = fmt.Sprintf("the firewall may not be in force: %v", err)
	case len(changes) > 0:
		found.Problem = "the firewall differs from the state; see how with portcullis firewall status, and repair it with: portcullis sync"
	}
	if found.Mode == Audit {
		found.Problem = strings.TrimSpace(isAuditing + "\n" + found.Problem)
	}
	found.Enforced = found.Problem == ""
	return found
}
