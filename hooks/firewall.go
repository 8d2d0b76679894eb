package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/firewalld"
	"portcullis/render/firewall/nftables"
	"portcullis/render/firewall/sockets"
	"portcullis/render/firewall/ufw"
	"portcullis/unitstate"
	"portcullis/unitstate/policy"
)

func (m *Machine) table() nftables.Backend {
	return nftables.Backend{Root: m.Root, StateDir: m.Store.Dir()}
}

// backends returns every backend: front ends first, which is the order both for
// choosing one and for removing them.
func (m *Machine) backends() []backend.Backend {
	table := m.table()
	return []backend.Backend{firewalld.Backend{Root: m.Root, Table: table}, ufw.Backend{Root: m.Root, Table: table}, table}
}

func (m *Machine) backend(name string) (backend.Backend, error) {
	for _, b := range m.backends() {
		if b.Name() == name {
			return b, nil
		}
	}
	return nil, fmt.Errorf("there is no firewall backend %q; use nftables, ufw or firewalld", name)
}

// firewallPlan returns what state asks for. It reads the policy only when asked to.
func (m *Machine) firewallPlan(state *unitstate.State, sshPorts []uint16) backend.Plan {
	return backend.Plan{
		Mark:     markOf(state),
		Units:    policy.CompileUnits(state.FirewallUnits(sshPorts)),
		PolicyID: state.PolicyID(),
		Warn:     m.Warn,
		Policy: sync.OnceValues(func() (backend.Policy, error) {
			p, err := m.Store.Policy(state.Firewall.Policy.Digest)
			return backend.Policy{Written: p, Bindings: state.Bindings()}, err
		}),
	}
}

// markOf returns the bit that is set on allowed packets, or 0 if none is.
func markOf(state *unitstate.State) uint32 {
	if state.Firewall.Backend != backend.UFW {
		return 0
	}
	return cmp.Or(state.Firewall.Mark, ufw.DefaultMark)
}

// footprint is what converging the firewall has done to the machine. It is
// saved before a backend first writes, so that no crash can strand what it wrote.
type footprint struct {
	// Backends may have written something. The table counts as the nftables backend's.
	Backends []string `json:"backends,omitempty"`
	// Whole identifies the backend, mark and policy that were last put in force with no failure.
	Whole string `json:"whole,omitempty"`
}

func unknownFootprint() footprint {
	return footprint{Backends: []string{backend.Firewalld, backend.UFW, backend.NFTables}}
}

func (m *Machine) footprintRecord() unitstate.Record[footprint] {
	return unitstate.NewRecord[footprint](m.Store, "firewall")
}

// convergeFirewall makes the kernel enforce state, the newest that there is.
// The caller holds the firewall lock. A firewall that is off costs one failed open.
func (m *Machine) convergeFirewall(ctx context.Context, state *unitstate.State, pass Pass) error {
	changes, err := m.changeFirewall(ctx, state, pass, m.DryRun)
	if m.DryRun {
		for _, change := range changes {
			fmt.Fprintln(m.Stdout, "~", change)
		}
	}
	return err
}

// firewallChanges returns what sync would do to the firewall. It writes nothing.
func (m *Machine) firewallChanges(ctx context.Context, state *unitstate.State) ([]backend.Change, error) {
	return m.changeFirewall(ctx, state, Pass{Sync: true}, true)
}

func (m *Machine) changeFirewall(ctx context.Context, state *unitstate.State, pass Pass, dryRun bool) ([]backend.Change, error) {
	record := m.footprintRecord()
	done, err := record.Load()
	if _, damaged := errors.AsType[*unitstate.DamagedError](err); damaged {
		done = unknownFootprint()
	} else if err != nil {
		return nil, err
	}
	// A record that cannot be saved, as on a full disk, must not keep a change from the kernel.
	var saveErr error
	save := func(f footprint) {
		if !dryRun {
			saveErr = record.Save(f)
		}
	}
	if pass.Sync && !dryRun {
		saveErr = record.RemoveLeftovers()
	}
	options := backend.Options{DryRun: dryRun, Provisional: state.Firewall.Pending != nil}

	var changes []backend.Change
	var wanted footprint
	if state.Firewall.Enabled() {
		var b backend.Backend
		var plan backend.Plan
		if b, plan, err = m.prepareFirewall(state, options); err != nil {
			return nil, err
		}
		wanted.Backends = slices.Compact([]string{b.Name(), backend.NFTables})
		wanted.Whole = fmt.Sprintf("%s %#x %s", b.Name(), plan.Mark, plan.PolicyID)
		plan.UnitsOnly = done.Whole == wanted.Whole && !pass.Sync
		if done.Whole != wanted.Whole {
			done = footprint{Backends: slices.Compact(slices.Sorted(slices.Values(append(done.Backends, wanted.Backends...))))}
			save(done)
		}
		defer m.Progress("changing the firewall")()
		changes, err = b.Converge(ctx, plan)
	} else if len(done.Backends) == 0 {
		return nil, saveErr
	}

	if err == nil { // an earlier backend stays until the new one has taken over
		var removed []backend.Change
		removed, err = m.removeBackends(ctx, done.Backends, wanted.Backends, options)
		changes = append(changes, removed...)
	}
	if err != nil || options.Provisional { // there is more to do, so the next converge looks at everything
		wanted = footprint{Backends: done.Backends}
	}
	save(wanted)
	return changes, errors.Join(err, saveErr)
}

// removeBackends removes what the used backends wrote, unless they are kept. One failure does not stop the rest.
func (m *Machine) removeBackends(ctx context.Context, used, kept []string, options backend.Options) (changes []backend.Change, err error) {
	for _, b := range m.backends() {
		if !slices.Contains(used, b.Name()) || slices.Contains(kept, b.Name()) {
			continue
		}
		// What a front end holds serves the table, and so is whoever's that is.
		if _, foreign := errors.AsType[*nftables.ForeignTableError](m.table().Available()); foreign && b.Name() != backend.NFTables {
			continue
		}
		removed, removeErr := b.Remove(ctx, options)
		changes, err = append(changes, removed...), errors.Join(err, removeErr)
	}
	return changes, err
}

func (m *Machine) prepareFirewall(state *unitstate.State, options backend.Options) (backend.Backend, backend.Plan, error) {
	b, err := m.backend(state.Firewall.Backend)
	if err != nil {
		return nil, backend.Plan{}, err
	}
	sshd := sockets.SSHServer{Root: m.Root}
	if !options.DryRun {
		sshd.Memo = filepath.Join(m.Store.Dir(), "listeners")
	}
	sshPorts, err := sshd.Ports()
	plan := m.firewallPlan(state, sshPorts)
	if plan.Options = options; options.Provisional {
		// What hooks do meanwhile is not undone, so a port that they close must stay shut at boot.
		undone := state.Clone()
		if undone.UndoPending(); undone.Firewall.Enabled() {
			plan.Undone = new(m.firewallPlan(undone, sshPorts))
		}
	}
	return b, plan, err
}

// checkFirewall refuses a policy, not yet stored, that state's backend could not enforce.
func (m *Machine) checkFirewall(ctx context.Context, state *unitstate.State, p *policy.Policy) error {
	if !state.Firewall.Enabled() {
		return nil
	}
	b, err := m.backend(state.Firewall.Backend)
	if err != nil {
		return err
	}
	plan := m.firewallPlan(state, nil)
	plan.Policy = func() (backend.Policy, error) { return backend.Policy{Written: p, Bindings: state.Bindings()}, nil }
	return b.Check(ctx, plan)
}

// checkEnforceable runs in every commit, and refuses ports and exposure that the
// backend could not enforce. It reads a policy only when a rollback brings one back,
// since load and enable check theirs before they take the commit lock.
func (m *Machine) checkEnforceable(ctx context.Context, before, after *unitstate.State) error {
	rolledBack := len(after.Undo) < len(before.Undo) && after.Firewall.Policy.Digest != before.Firewall.Policy.Digest
	if !after.Firewall.Enabled() || !rolledBack && after.Firewall.Backend != backend.Firewalld { // only firewalld limits the units
		return nil
	}
	b, err := m.backend(after.Firewall.Backend)
	if err != nil {
		return err
	}
	plan := m.firewallPlan(after, nil)
	plan.UnitsOnly = !rolledBack
	return b.Check(ctx, plan)
}
