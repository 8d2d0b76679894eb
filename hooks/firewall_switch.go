package hooks

import (
	"context"
	"fmt"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/boot"
	"portcullis/unitstate"
)

// FirewallSettings are what "firewall enable" stores.
type FirewallSettings struct {
	// Backend is empty to keep the one in use or, with the firewall off, to choose one.
	Backend string
	// Mark is the bit for the ufw backend to use, or 0 to keep the one it has.
	Mark uint32
}

// prepareEnable returns the settings with their backend chosen, having checked
// that it can enforce state's policy and ranges. It changes nothing. The error
// is a *backend.NotRunningError if the host has no firewall to work with.
func (m *Machine) prepareEnable(ctx context.Context, state *unitstate.State, settings FirewallSettings) (FirewallSettings, error) {
	if err := m.table().Available(); err != nil {
		return settings, err
	}
	b, err := m.chooseBackend(ctx, state, settings.Backend)
	if err != nil {
		return settings, err
	}
	if settings.Backend = b.Name(); settings.Mark != 0 && settings.Backend != backend.UFW {
		return settings, fmt.Errorf("only the ufw backend marks packets, and this host's is %s; leave out --mark", settings.Backend)
	}
	enabled := state.Clone()
	settings.apply(enabled)
	return settings, b.Check(ctx, m.firewallPlan(enabled, nil))
}

// apply turns the firewall on in state. The settings come from prepareEnable.
func (s FirewallSettings) apply(state *unitstate.State) {
	if state.Firewall.Backend = s.Backend; s.Mark != 0 {
		state.Firewall.Mark = s.Mark
	}
}

func (m *Machine) chooseBackend(ctx context.Context, state *unitstate.State, name string) (backend.Backend, error) {
	switch {
	case name == "" && state.Firewall.Enabled():
		return m.backend(state.Firewall.Backend)
	case name == "":
		return backend.Choose(ctx, m.Root, m.backends())
	}
	b, err := m.backend(name)
	if err != nil {
		return nil, err
	}
	if name != backend.NFTables {
		presence, err := b.Detect(ctx)
		if err == nil && presence != backend.Running {
			err = &backend.NotRunningError{Name: name, Presence: presence}
		}
		return b, err
	}
	for _, other := range m.backends() {
		if other.Name() == name {
			continue
		}
		// The table does not depend on the answer, so no answer is no obstacle.
		if presence, _ := other.Detect(ctx); presence == backend.Running {
			m.Warn("%s is running, and will still drop what only Portcullis allows; to have it let that through, use --backend %[1]s", other.Name())
		}
	}
	return b, nil
}

// EnableFirewall turns the firewall on, or fixes it if it is, and returns the
// backend's name. After a *ConvergeError it is stored as on.
func (m *Machine) EnableFirewall(ctx context.Context, settings FirewallSettings) (string, error) {
	state, err := m.Store.Load()
	if err != nil {
		return "", err
	}
	if settings, err = m.prepareEnable(ctx, state, settings); err != nil {
		return "", err
	}
	err = m.commitThen(ctx, "firewall enable", func(state *unitstate.State) error {
		settings.apply(state)
		return nil
	}, m.enforceThoroughly)
	if gap := boot.FindGap(m.Root); err == nil && gap != nil {
		m.Warn("%s; %s", gap.Cause, gap.Fix)
	}
	return settings.Backend, err
}

// DisableFirewall turns the firewall off and removes all that it wrote. The
// policy stays stored. It reports whether the firewall was on.
func (m *Machine) DisableFirewall(ctx context.Context) (wasOn bool, err error) {
	if wasOn = m.firewallIsStranded(); wasOn {
		if err := m.claimFootprint(ctx); err != nil {
			return false, err
		}
	}
	err = m.commitThen(ctx, "firewall disable", func(state *unitstate.State) error {
		wasOn, state.Firewall.Backend = wasOn || state.Firewall.Enabled(), ""
		return nil
	}, m.enforceThoroughly)
	return wasOn, err
}

// firewallIsStranded reports whether a ruleset is loaded at boot that the state
// knows nothing of, as after the state folder was deleted. No converge removes
// one, since losing the state must not open the host: only disable does.
func (m *Machine) firewallIsStranded() bool {
	done, err := m.footprintRecord().Load()
	return err == nil && len(done.Backends) == 0 && m.table().Saved()
}

func (m *Machine) claimFootprint(ctx context.Context) error {
	unlock, err := m.Store.Lock(ctx, firewallLock)
	if err != nil {
		return err
	}
	defer unlock()
	return m.footprintRecord().Save(unknownFootprint())
}

func (m *Machine) enforceThoroughly(ctx context.Context, pass Pass) error {
	pass.Sync = true
	return m.enforce(ctx, pass)
}
