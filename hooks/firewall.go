package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"portcullis/render/firewall"
	"portcullis/render/firewall/firewalld"
	"portcullis/render/firewall/nftables"
	"portcullis/render/firewall/ufw"
	"portcullis/render/sockets"
	"portcullis/unitstate"
	"portcullis/unitstate/policy"
)

func (m *Machine) table() nftables.Backend {
	return nftables.Backend{Root: m.Root, StateDir: m.Store.Dir()}
}

// backends returns every backend: front ends first, which is the order both for
// choosing one and for removing them.
func (m *Machine) backends() []firewall.Backend {
	table := m.table()
	return []firewall.Backend{firewalld.Backend{Root: m.Root, Table: table}, ufw.Backend{Root: m.Root, Table: table}, table}
}

func (m *Machine) backend(name string) (firewall.Backend, error) {
	for _, backend := range m.backends() {
		if backend.Name() == name {
			return backend, nil
		}
	}
	return nil, fmt.Errorf("there is no firewall backend %q; use nftables, ufw or firewalld", name)
}

// firewallPlan returns what state asks for. It reads the policy only when asked to.
func (m *Machine) firewallPlan(state *unitstate.State, sshPorts []uint16) firewall.Plan {
	return firewall.Plan{
		Mark:     markOf(state),
		Units:    policy.CompileUnits(state.FirewallUnits(sshPorts)),
		PolicyID: state.PolicyID(),
		Warn:     m.Warn,
		Policy: sync.OnceValues(func() (firewall.Policy, error) {
			p, err := m.Store.Policy(state.Firewall.Policy.Digest)
			return firewall.Policy{Written: p, Bindings: state.Bindings()}, err
		}),
	}
}

// markOf returns the bit that is set on allowed packets, or 0 if none is.
func markOf(state *unitstate.State) uint32 {
	if state.Firewall.Backend != firewall.UFW {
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
	return footprint{Backends: []string{firewall.Firewalld, firewall.UFW, firewall.NFTables}}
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
func (m *Machine) firewallChanges(ctx context.Context, state *unitstate.State) ([]firewall.Change, error) {
	return m.changeFirewall(ctx, state, Pass{Sync: true}, true)
}

func (m *Machine) changeFirewall(ctx context.Context, state *unitstate.State, pass Pass, dryRun bool) ([]firewall.Change, error) {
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
	options := firewall.Options{DryRun: dryRun, Provisional: state.Firewall.Pending != nil}

	var changes []firewall.Change
	var wanted footprint
	if state.Firewall.Enabled() {
		var backend firewall.Backend
		var plan firewall.Plan
		if backend, plan, err = m.prepareFirewall(state, options); err != nil {
			return nil, err
		}
		wanted.Backends = slices.Compact([]string{backend.Name(), firewall.NFTables})
		wanted.Whole = fmt.Sprintf("%s %#x %s", backend.Name(), plan.Mark, plan.PolicyID)
		plan.UnitsOnly = done.Whole == wanted.Whole && !pass.Sync
		if done.Whole != wanted.Whole {
			done = footprint{Backends: slices.Compact(slices.Sorted(slices.Values(append(done.Backends, wanted.Backends...))))}
			save(done)
		}
		defer m.Progress("changing the firewall")()
		changes, err = backend.Converge(ctx, plan)
	} else if len(done.Backends) == 0 {
		return nil, saveErr
	}

	if err == nil { // an earlier backend stays until the new one has taken over
		var removed []firewall.Change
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
func (m *Machine) removeBackends(ctx context.Context, used, kept []string, options firewall.Options) (changes []firewall.Change, err error) {
	for _, backend := range m.backends() {
		if !slices.Contains(used, backend.Name()) || slices.Contains(kept, backend.Name()) {
			continue
		}
		// What a front end holds serves the table, and so is whoever's that is.
		if _, foreign := errors.AsType[*nftables.ForeignTableError](m.table().Available()); foreign && backend.Name() != firewall.NFTables {
			continue
		}
		removed, removeErr := backend.Remove(ctx, options)
		changes, err = append(changes, removed...), errors.Join(err, removeErr)
	}
	return changes, err
}

func (m *Machine) prepareFirewall(state *unitstate.State, options firewall.Options) (firewall.Backend, firewall.Plan, error) {
	backend, err := m.backend(state.Firewall.Backend)
	if err != nil {
		return nil, firewall.Plan{}, err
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
	return backend, plan, err
}

// checkFirewall refuses a policy, not yet stored, that state's backend could not enforce.
func (m *Machine) checkFirewall(ctx context.Context, state *unitstate.State, p *policy.Policy) error {
	if !state.Firewall.Enabled() {
		return nil
	}
	backend, err := m.backend(state.Firewall.Backend)
	if err != nil {
		return err
	}
	plan := m.firewallPlan(state, nil)
	plan.Policy = func() (firewall.Policy, error) { return firewall.Policy{Written: p, Bindings: state.Bindings()}, nil }
	return backend.Check(ctx, plan)
}

// checkEnforceable runs in every commit, and refuses ports and exposure that the
// backend could not enforce. It reads a policy only when a rollback brings one back,
// since load and enable check theirs before they take the commit lock.
func (m *Machine) checkEnforceable(ctx context.Context, before, after *unitstate.State) error {
	rolledBack := len(after.Undo) < len(before.Undo) && after.Firewall.Policy.Digest != before.Firewall.Policy.Digest
	if !after.Firewall.Enabled() || !rolledBack && after.Firewall.Backend != firewall.Firewalld { // only firewalld limits the units
		return nil
	}
	backend, err := m.backend(after.Firewall.Backend)
	if err != nil {
		return err
	}
	plan := m.firewallPlan(after, nil)
	plan.UnitsOnly = !rolledBack
	return backend.Check(ctx, plan)
}
