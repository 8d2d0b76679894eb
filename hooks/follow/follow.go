// Package follow makes the firewall follow a Juju model, as a cloud's security groups would.
package follow

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"portcullis/hooks/juju"
	"portcullis/hooks/juju/listing"
	"portcullis/hooks/toolapi"
	"portcullis/hooks/txn"
	"portcullis/unitstate"
	"portcullis/unitstate/jujumodel"
	"portcullis/unitstate/ports"
)

// Follower stores one machine's view of a model. Where a method returns a
// result beside an error, the change is stored but not wholly in force.
type Follower struct {
	Committer *txn.Committer
	Lister    listing.Lister
}

// Request is a model, and how to follow it.
type Request struct {
	Model   *jujumodel.Model
	Machine string
	// Trust is empty to keep the stored one, or with none to trust the whole model.
	Trust jujumodel.Trust
	// Listed, unless nil, replaces all that is known of the local units' endpoints.
	Listed map[string]ports.Opened
}

// Edit makes state follow the model. On error it has changed nothing.
func (r Request) Edit(state *unitstate.State) error {
	last := state.Firewall.Model.View
	trust := r.Trust
	if trust == "" && last.Following() {
		trust = last.Trust
	} else if trust == "" {
		trust = jujumodel.TrustModel
	}
	view, hosts, err := r.Model.View(r.Machine, trust, last)
	if err != nil {
		return err
	}
	for _, unit := range view.Units {
		if r.Listed != nil {
			view.SetListed(unit.Name, r.Listed[unit.Name])
		}
	}
	state.Firewall.Model = unitstate.FollowedModel{View: view, Hosts: unitstate.NewLazy(hosts)}
	return nil
}

// Follow stores and enforces the model. If it cannot be used, the last rules stay.
func (f *Follower) Follow(ctx context.Context, request Request) (unitstate.Result, error) {
	result, err := f.Committer.Commit(ctx, unitstate.Change{Kind: unitstate.FollowModel, Reason: "follow model " + request.Model.Name, Edit: request.Edit})
	if err != nil {
		return result, err
	}
	return result, result.Err()
}

// Stop forgets the model, and reports whether one was followed.
func (f *Follower) Stop(ctx context.Context) (bool, error) {
	result, err := f.Committer.Commit(ctx, unitstate.Change{Kind: unitstate.FollowModel, Reason: "follow --stop", Edit: func(state *unitstate.State) error {
		state.Firewall.Model = unitstate.FollowedModel{}
		return nil
	}})
	if err != nil {
		return false, err
	}
	return result.Before.Firewall.Model.Following(), result.Err()
}

// List returns what the units say of their ports. It asks the agent only for
// a unit that has run a hook, or whose ranges have changed, since it was last
// asked. Those that do not answer are left out, and named in the error.
func (f *Follower) List(ctx context.Context, units []jujumodel.Unit) (map[string]ports.Opened, error) {
	all := map[string]ports.Opened{}
	var failed error
	for _, unit := range units {
		if len(unit.Ranges) == 0 {
			continue
		}
		if answer, recent := f.Lister.Recent(unit.Name); recent && slices.Equal(answer.Expected, unit.Ranges) {
			all[unit.Name] = answer.Listed
			continue
		}
		if toolapi.InJujuHook(f.Lister.Juju.Env) {
			continue // Juju runs no other command until this hook ends
		}
		done := f.Committer.Console.Progress("asking Juju for the ports of " + unit.Name)
		listed, err := f.Lister.Ask(ctx, unit.Name, unit.Ranges)
		if done(); err == nil || errors.Is(err, juju.ErrUnitGone) {
			all[unit.Name] = listed
		} else {
			failed = errors.Join(failed, fmt.Errorf("cannot ask %s for the endpoints of its ports: %w", unit.Name, err))
		}
	}
	return all, failed
}

// RefreshEndpoints stores and enforces what List says of the followed model's
// units. It does nothing on a machine that has no agent to ask.
func (f *Follower) RefreshEndpoints(ctx context.Context) error {
	state, err := f.Committer.Store.Load()
	if err != nil || !state.Firewall.Model.Following() || f.Lister.Juju.Find(juju.Runners()...) == "" {
		return err
	}
	stored := state.Firewall.Model.Clone().Units
	all, failed := f.List(ctx, stored)
	edit := func(state *unitstate.State) error {
		for unit, listed := range all {
			state.Firewall.Model.SetListed(unit, listed)
		}
		return nil
	}
	_ = edit(state) // it cannot fail
	if slices.EqualFunc(stored, state.Firewall.Model.Units, sameListed) {
		return failed
	}
	result, err := f.Committer.Commit(ctx, unitstate.Change{Kind: unitstate.FollowModel, Reason: "follow: endpoints changed", Edit: edit})
	return errors.Join(failed, err, result.Err())
}

func sameListed(a, b jujumodel.Unit) bool {
	return slices.EqualFunc(a.Listed, b.Listed, ports.Entry.Equal)
}

// Warnings says where state's verdicts may not be what the model's operator expects.
func Warnings(state *unitstate.State) []string {
	model := state.Firewall.Model
	warnings := slices.Clone(model.Warnings)
	for _, name := range state.ApplicationNames() {
		inModel := slices.ContainsFunc(model.Units, func(u jujumodel.Unit) bool { return unitstate.ApplicationOf(u.Name) == name })
		if inModel && len(state.Applications[name].Exposure) > 0 {
			warnings = append(warnings, fmt.Sprintf(`application %q is also exposed on this machine, which "juju unexpose" cannot undo; `+
				"leave it to Juju with: portcullis unexpose %[1]s", name))
		}
	}
	return warnings
}
