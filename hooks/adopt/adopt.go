// Package adopt follows the ports of units that a real Juju runs on this machine.
package adopt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"portcullis/hooks/charm"
	"portcullis/hooks/juju"
	"portcullis/hooks/juju/listing"
	"portcullis/hooks/toolapi"
	"portcullis/hooks/txn"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/ports"
)

// Adopter follows the units of a real Juju on one machine.
type Adopter struct {
	Juju      juju.Juju
	Committer *txn.Committer
}

// Adopt records the unit whose real Juju hook the caller is in: its endpoints,
// and the ports that Juju lists for it.
func (a *Adopter) Adopt(ctx context.Context) error {
	if !toolapi.InJujuHook(a.Juju.Env) {
		return errors.New("adopt works only inside a hook of a real Juju; run it with: juju exec -a APP -- portcullis adopt")
	}
	edit, warnings, err := a.adoption(ctx)
	if err != nil {
		return err
	}
	return a.commit(ctx, unitstate.Change{Reason: "adopt " + a.Juju.Env.Get("JUJU_UNIT_NAME"), Edit: edit}, warnings)
}

// commit commits the change, and gives the warnings that its edit left.
func (a *Adopter) commit(ctx context.Context, change unitstate.Change, warnings *[]string) error {
	result, err := a.Committer.Commit(ctx, change)
	if err != nil {
		return err
	}
	diag.WarnAll(a.Committer.Console, *warnings)
	return result.Err()
}

// adoption asks Juju about the caller's unit, and returns the edit that records
// the answer and the place where that edit leaves its warnings.
func (a *Adopter) adoption(ctx context.Context) (unitstate.Edit, *[]string, error) {
	unit, dir := a.Juju.Env.Get("JUJU_UNIT_NAME"), cmp.Or(a.Juju.Env.Get("JUJU_CHARM_DIR"), a.Juju.Env.Get("CHARM_DIR"))
	listed, err := a.Juju.OwnPorts(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot adopt %s: %w; outside a Juju hook, unset JUJU_CONTEXT_ID", cmp.Or(unit, "the unit"), err)
	}
	if dir == "" {
		return nil, nil, fmt.Errorf("cannot adopt %s: JUJU_CHARM_DIR is not set; keep Juju's environment when calling portcullis", unit)
	}
	described, err := charm.Outline(dir)
	if err != nil {
		return nil, nil, err
	}
	warnings := new([]string)
	return func(state *unitstate.State) (err error) {
		if *warnings, err = record(state, unit, described, slices.Clone(listed)); err == nil {
			state.Units[unit].JujuContext = a.Juju.Env.Get("JUJU_CONTEXT_ID")
		}
		return err
	}, warnings, nil
}

// JujuRuns reports whether a real Juju is here, and the unit is not one of ours.
func (a *Adopter) JujuRuns(unit string) bool {
	if state, err := a.Committer.Store.Load(); err == nil {
		for _, name := range state.UnitNames() {
			if !state.Applications[unitstate.ApplicationOf(name)].Adopted && (unit == "" || unit == name) {
				return false
			}
		}
	}
	return a.Juju.Find(juju.Runners()...) != ""
}

// MirrorPortCall passes a port tool's call to the real Juju's tool and returns
// its exit status. If Juju agrees, the unit is adopted and the change, which is
// the zero one for a listing, is made here too.
func (a *Adopter) MirrorPortCall(ctx context.Context, call juju.Call, change toolapi.Change) (int, error) {
	unit := a.Juju.Env.Get("JUJU_UNIT_NAME")
	adopt, warnings, err := a.adoption(ctx)
	if err != nil {
		return 0, err
	}
	edit := func(state *unitstate.State) error {
		if have, ok := state.Units[unit]; !ok || have.JujuContext != a.Juju.Env.Get("JUJU_CONTEXT_ID") {
			if err := adopt(state); err != nil {
				return err
			}
		}
		if change.Open != nil {
			return mirrorOpen(state, unit, change.Open.Range, change.Open.Endpoints)
		}
		if change.Close != nil {
			return mirrorClose(state, unit, change.Close.Range, change.Close.Endpoints)
		}
		return nil
	}
	// Juju would take an unknown endpoint now, and fail the whole hook for it later.
	state, err := a.Committer.Store.Load()
	if err == nil {
		err = edit(state)
	}
	if err != nil {
		return 0, err
	}
	if status, err := a.Juju.Pass(ctx, call); status != 0 || err != nil {
		return status, err
	}
	return 0, a.commit(ctx, unitstate.Change{Reason: call.Names[0] + " through Juju (" + unit + ")", Edit: edit}, warnings)
}

// Refresh stores the ports that Juju lists now for each adopted unit that may
// have changed them. A unit that Juju does not answer for keeps what it had.
// The caller converges afterwards.
func (a *Adopter) Refresh(ctx context.Context, state *unitstate.State) error {
	var failed error
	for _, unit := range state.UnitNames() {
		app := state.Applications[unitstate.ApplicationOf(unit)]
		if !app.Adopted {
			continue
		}
		if err := a.refreshUnit(ctx, unit, app.Charm, state.Units[unit].Ports); err != nil {
			fix := "run sync again when Juju answers"
			if clash, ok := errors.AsType[*unitstate.ConflictError](err); ok {
				fix = fmt.Sprintf("Juju does not know of %[1]s, so free the range with: portcullis run --unit %[1]s 'close-port %[2]s'", clash.Owner, clash.With)
			}
			failed = errors.Join(failed, fmt.Errorf("the ports of %s stay as last listed: %w; %s", unit, err, fix))
		}
	}
	return failed
}

func (a *Adopter) refreshUnit(ctx context.Context, unit string, known unitstate.Charm, had ports.Opened) error {
	defer a.Committer.Console.Progress("asking Juju for the ports of " + unit)()
	var listed ports.Opened
	var err error
	switch {
	case !toolapi.InJujuHook(a.Juju.Env):
		lister := listing.Lister{Juju: a.Juju, Store: a.Committer.Store}
		if last, recent := lister.Recent(unit); recent && last.Watched() && slices.EqualFunc(last.Listed, had, ports.Entry.Equal) {
			return nil
		}
		listed, err = lister.Ask(ctx, unit, nil)
	case unit == a.Juju.Env.Get("JUJU_UNIT_NAME"):
		listed, err = a.Juju.OwnPorts(ctx)
	default:
		return nil // Juju runs no command for another unit until this hook ends
	}
	if errors.Is(err, juju.ErrUnitGone) {
		a.Committer.Console.Warn("Juju no longer has %s, so its ports are closed; stop guarding them with: portcullis remove-unit %s", unit, unit)
	} else if err != nil {
		return err
	}
	if described, err := charm.Outline(known.Source); err == nil {
		known = described // Juju may have upgraded it
	}
	var warnings []string
	return a.commit(ctx, unitstate.Change{Kind: unitstate.Note, Reason: "sync " + unit + " with Juju", Edit: func(state *unitstate.State) (err error) {
		// A port call that came in while Juju was being asked is newer than its answer.
		if now, ok := state.Units[unit]; ok && slices.EqualFunc(now.Ports, had, ports.Entry.Equal) {
			warnings, err = record(state, unit, known, listed)
		}
		return err
	}}, &warnings)
}
