// Package firewall makes the host's firewall follow the state. An Enforcer puts
// a state in force and reports on it, an Admin makes the operator's changes to
// it, and two guards refuse changes that could not be enforced or would lock
// the operator out. The packages below this one are its parts.
package firewall

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/nftables"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/store"
)

// Part names the firewall's lock, and its problems in status.
const Part = "firewall"

// Enforcer makes the kernel enforce a state, and compares the two. It never changes the state.
type Enforcer struct {
	Root    disk.Root
	Store   *store.Store
	Console diag.Console
	// Out takes what a dry run would change.
	Out io.Writer

	prefetch nftables.Prefetch
}

// Part implements txn.Converger.
func (*Enforcer) Part() string { return Part }

// Follows implements txn.Converger. Any change may affect the firewall.
func (*Enforcer) Follows(unitstate.Kind) bool { return true }

// Prefetch starts to read the kernel's table for a Converge after a change of that
// kind. It does not wait, and leaves the kernel alone if the firewall is off.
func (e *Enforcer) Prefetch(kind unitstate.Kind) {
	if !e.backends().table.Saved() {
		return
	}
	if unlock := e.Store.Locks.TryLock(Part); unlock != nil {
		defer unlock()
		e.prefetch.Start(kind.Thorough())
	}
}

// Converge implements txn.Converger. An overdue change is left out even if its
// undo could not be stored: a full disk must not keep the operator locked out.
func (e *Enforcer) Converge(ctx context.Context, state *unitstate.State, kind unitstate.Kind) func() unitstate.Outcome {
	e.Expire(unitstate.Expire, state)
	changes, err := e.apply(ctx, state, kind.Thorough(), e.Store.DryRun())
	if e.Store.DryRun() {
		for _, change := range changes {
			fmt.Fprintln(e.Out, "~", change)
		}
	}
	return func() unitstate.Outcome { return unitstate.Outcome{Changed: len(changes) > 0, NotInForce: err} }
}

// Drift returns what sync would do to the firewall. It writes nothing.
func (e *Enforcer) Drift(ctx context.Context, state *unitstate.State) ([]backend.Change, error) {
	return e.apply(ctx, state, true, true)
}

// footprint is what converging the firewall has done to the machine. It is
// saved before a backend first writes, so that no crash can strand what it wrote.
type footprint struct {
	// Backends may have written something. The table counts as the nftables backend's.
	Backends []string `json:"backends,omitempty"`
	// Whole identifies the backend, mark, policy and mode that were last put in force with no failure.
	Whole string `json:"whole,omitempty"`
}

func unknownFootprint() footprint {
	return footprint{Backends: []string{backend.Firewalld, backend.UFW, backend.NFTables}}
}

func footprintRecord(s *store.Store) store.Record[footprint] {
	return store.NewRecord[footprint](s, "firewall")
}

// apply puts state in force and lists what that took. Unless this is a dry run,
// the caller holds the firewall's lock. A firewall that is off costs one failed open.
func (e *Enforcer) apply(ctx context.Context, state *unitstate.State, thorough, dryRun bool) ([]backend.Change, error) {
	record := footprintRecord(e.Store)
	done, err := record.Load()
	if _, damaged := errors.AsType[*store.DamagedError](err); damaged {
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
	if thorough && !dryRun {
		saveErr = record.RemoveLeftovers()
	}
	options := backend.Options{DryRun: dryRun, Provisional: state.Firewall.Unconfirmed != nil, Warn: e.Console.Warn}

	var changes []backend.Change
	var wanted footprint
	if state.Firewall.Enabled() {
		var chosen backend.Backend
		var plan backend.Plan
		if chosen, err = e.backends().named(state.Firewall.Backend); err != nil {
			return nil, err
		}
		if plan, err = e.planForHost(state, options); err != nil {
			return nil, err
		}
		wanted.Backends = slices.Compact([]string{chosen.Name(), backend.NFTables})
		wanted.Whole = fmt.Sprintf("%s %#x %s", chosen.Name(), plan.Mark, plan.PolicyID)
		if plan.Audit { // a front end is told nothing, so what it was told is removed
			wanted.Backends, wanted.Whole = []string{backend.NFTables}, wanted.Whole+" audit"
		}
		plan.UnitsOnly = done.Whole == wanted.Whole && !thorough
		if done.Whole != wanted.Whole {
			recorded := len(done.Backends)
			done = footprint{Backends: slices.Compact(slices.Sorted(slices.Values(append(done.Backends, wanted.Backends...))))}
			if save(done); saveErr != nil && len(done.Backends) > recorded {
				return nil, saveErr // no undo would remove the rules of a backend that is not on record
			}
		}
		defer e.Console.Progress("changing the firewall")()
		changes, err = chosen.Converge(ctx, plan)
	} else if len(done.Backends) == 0 {
		return nil, saveErr
	}

	if err == nil { // an earlier backend stays until the new one has taken over
		var removed []backend.Change
		removed, err = e.backends().remove(ctx, done.Backends, wanted.Backends, options)
		changes = append(changes, removed...)
	}
	if err != nil || options.Provisional { // there is more to do, so the next converge looks at everything
		wanted = footprint{Backends: done.Backends}
	}
	save(wanted)
	return changes, errors.Join(err, saveErr)
}

func (e *Enforcer) backends() backends {
	return backends{nftables.Backend{Root: e.Root, StateDir: e.Store.Dir(), Prefetch: &e.prefetch}}
}

// Running reports whether the named backend's firewall is known to be in use on the host.
func (e *Enforcer) Running(ctx context.Context, name string) (bool, error) {
	b, err := e.backends().named(name)
	if err != nil {
		return false, err
	}
	presence, err := b.Detect(ctx)
	return err == nil && presence == backend.Running, err
}
