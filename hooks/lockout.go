package hooks

import (
	"context"
	"fmt"

	"portcullis/render/firewall/lockout"
	"portcullis/render/firewall/sockets"
	"portcullis/unitstate"
)

// checkLockout refuses a change that would shut out the caller's SSH
// connection or, when it turns the firewall on, any peer that is connected.
func (m *Machine) checkLockout(ctx context.Context, before, after *unitstate.State) error {
	if !before.Firewall.Enabled() && !after.Firewall.Enabled() {
		return nil
	}
	change, err := m.lockoutChange(before, after)
	if err != nil {
		return fmt.Errorf("cannot tell whether this change would shut you out: %w; use --force to go ahead anyway", err)
	}
	return change.Check(ctx)
}

func (m *Machine) lockoutChange(before, after *unitstate.State) (change lockout.Change, err error) {
	if change.Sessions, err = sockets.Caller(); err != nil {
		return change, err
	}
	if !before.Firewall.Enabled() {
		if change.Peers, err = sockets.Inbound(); err != nil {
			return change, err
		}
	}
	if len(change.Sessions)+len(change.Peers) == 0 {
		return change, nil // and no policy, however large, has been read
	}

	if before.Firewall.Enabled() {
		// An earlier policy that cannot be read must not stand in the way of replacing it.
		if in, err := m.firewallInput(before); err == nil {
			change.Before = &in
		}
	}
	if after.Firewall.Enabled() {
		in, err := m.firewallInput(after)
		if err != nil {
			return change, err
		}
		change.After = &in
	}
	for _, frontEnd := range []lockout.FrontEnd{lockout.UFW{Root: m.Root}, lockout.Firewalld{}} {
		if frontEnd.Name() == before.Firewall.Backend {
			change.FrontEnd, change.LeavesFrontEnd = frontEnd, after.Firewall.Backend != before.Firewall.Backend
		}
	}
	return change, nil
}
