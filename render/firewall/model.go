package firewall

import (
	"fmt"

	"portcullis/unitstate"
	"portcullis/unitstate/expose"
	"portcullis/unitstate/policy"
)

// effectivePolicy returns the stored policy with what the followed model adds
// to it, and that model's machines, which are nil if none is followed.
func effectivePolicy(e *Enforcer, state *unitstate.State) (*policy.Policy, *policy.Model, error) {
	p, err := storedPolicy(e.Store, state.Firewall.Policy.Digest)
	followed := state.Firewall.Model
	if err != nil || !followed.Following() {
		return p, nil, err
	}
	hosts, err := followed.Hosts.Load()
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the machines of model %q: %w", followed.Name, err)
	}
	model := &policy.Model{Name: followed.Name, Hosts: hosts}
	return model.AddTo(p), model, nil
}

// effectiveDigest identifies what effectivePolicy returns, without reading a blob.
func effectiveDigest(state *unitstate.State) string {
	digest := string(state.Firewall.Policy.Digest)
	if followed := state.Firewall.Model; followed.Following() {
		hosts, _ := followed.Hosts.MarshalJSON() // it cannot fail
		digest += " " + string(hosts)
	}
	return digest
}

// addModelUnits adds the ranges of the followed model's units on this machine.
func addModelUnits(units *policy.Units, state *unitstate.State) {
	for _, port := range state.Firewall.Model.Ports() {
		r := policy.UnitRange{Unit: port.Unit, Service: serviceOf(port.Range), Sources: expose.Networks(port.Sources)}
		units.Exposed, units.Guarded = append(units.Exposed, r), append(units.Guarded, r)
	}
}
