package hooks

import (
	"context"
	"fmt"
	"slices"

	"portcullis/render/firewall/policyfile"
	"portcullis/render/firewall/sockets"
	"portcullis/unitstate"
	"portcullis/unitstate/policy"
	"portcullis/unitstate/ports"
)

// firewallInput returns everything that decides the firewall's verdicts under
// state. It reads the policy's blob, and writes nothing.
func (m *Machine) firewallInput(state *unitstate.State) (policy.Input, error) {
	p, err := m.Store.Policy(state.Firewall.Policy.Digest)
	if err != nil {
		return policy.Input{}, err
	}
	sshPorts, err := sockets.SSHServer{Root: m.Root}.Ports()
	if err != nil {
		return policy.Input{}, err
	}
	return policy.Input{Policy: p, Bindings: state.Bindings(), Units: state.FirewallUnits(sshPorts)}, nil
}

// Explain returns the stored state's verdict on a packet, and warns if that is not what is enforced.
func (m *Machine) Explain(ctx context.Context, packet policy.Packet) (policy.Explanation, error) {
	state, err := m.Store.Load()
	if err != nil {
		return policy.Explanation{}, err
	}
	in, err := m.firewallInput(state)
	if err != nil {
		return policy.Explanation{}, err
	}
	enforcement, err := m.Enforcement(ctx)
	if err != nil {
		return policy.Explanation{}, err
	}
	if !enforcement.Enforced {
		m.Warn("%s", enforcement.Doubt)
	}
	return in.Explain(packet), nil
}

const firewallIsOff = "the firewall is off, so nothing is enforced; turn it on with: portcullis firewall enable"

func (m *Machine) warnIfOff(state *unitstate.State) {
	if !state.Firewall.Enabled() {
		m.Warn(firewallIsOff)
	}
}

// LoadPolicy replaces the stored policy with the union of the files, and returns
// what came and went. host picks an inventory's entry; empty means this machine's.
// The difference is nil if nothing was stored, and stands after a *ConvergeError.
func (m *Machine) LoadPolicy(ctx context.Context, files []string, host string) (*policy.Difference, error) {
	state, err := m.Store.Load()
	if err != nil {
		return nil, err
	}
	p, err := m.readPolicy(ctx, state, files, host)
	if err != nil {
		return nil, err
	}
	stored := unitstate.StoredPolicy{Spaces: p.Spaces()}
	if stored.Digest, err = m.Store.PutBlob(policy.Encode(p)); err != nil {
		return nil, err
	}
	answers := m.lookUp(ctx, p.Names())

	var replaced unitstate.Digest
	err = m.commitFirewall(ctx, "firewall load", func(newest *unitstate.State) error {
		for _, space := range stored.Spaces {
			if err := newest.Spaces.Check(space); err != nil {
				return err
			}
		}
		state, replaced = newest, newest.Firewall.Policy.Digest
		stored.Names = answers.over(newest.Firewall.Policy.Names)
		newest.Firewall.Policy = stored
		return nil
	})
	if !Stands(err) {
		return nil, err
	}
	m.warnOfFailures(answers, stored.Names)
	m.warnIfOff(state)
	return new(m.differenceFrom(replaced, p)), err
}

// readPolicy reads the files, and refuses a policy that the enabled backend could not enforce.
func (m *Machine) readPolicy(ctx context.Context, state *unitstate.State, files []string, host string) (*policy.Policy, error) {
	p, warnings, err := policyfile.Read(files, policyfile.Options{Host: host, Spaces: state.Spaces.Names()})
	if err != nil {
		return nil, err
	}
	m.warnAll(warnings)
	if p.DenyOut && len(p.Names()) > 0 && !slices.ContainsFunc(p.Rules, allowsLookups) {
		m.Warn("the policy denies outbound traffic by default and allows no DNS, so its names will stop resolving; allow port 53 to your resolvers")
	}
	loaded := *state
	loaded.Firewall.Policy.Spaces = p.Spaces()
	return p, m.checkFirewall(ctx, &loaded, p)
}

func allowsLookups(rule policy.Rule) bool {
	const dnsPort = 53
	return rule.Action == policy.Allow && rule.Direction == policy.Out && len(rule.Destination.Names) == 0 &&
		(len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, func(r policy.PortRange) bool { return r.Contains(dnsPort) }))
}

// differenceFrom compares a stored policy with p. A stored one that cannot be
// read counts as empty, since loading another is the way to fix it.
func (m *Machine) differenceFrom(digest unitstate.Digest, p *policy.Policy) policy.Difference {
	old, err := m.Store.Policy(digest)
	if err != nil {
		m.Warn("cannot tell what the earlier policy held: %v", err)
		old = &policy.Policy{}
	}
	return policy.Diff(old, p)
}

// FirewallPlan is a change to the firewall that has not been made.
type FirewallPlan struct {
	// Enabled says whether the firewall is on.
	Enabled           bool `json:"enabled" yaml:"enabled"`
	policy.Difference `yaml:",inline"`
	// Actions is what the backend has to do to enforce the stored state. It is never nil.
	Actions []string `json:"actions" yaml:"actions"`
}

// PlanLoad returns what LoadPolicy would change in the stored policy. It looks up no name.
func (m *Machine) PlanLoad(ctx context.Context, files []string, host string) (FirewallPlan, error) {
	state, err := m.Store.Load()
	if err != nil {
		return FirewallPlan{}, err
	}
	p, err := m.readPolicy(ctx, state, files, host)
	if err != nil {
		return FirewallPlan{}, err
	}
	m.warnIfOff(state)
	return FirewallPlan{Enabled: state.Firewall.Enabled(), Difference: m.differenceFrom(state.Firewall.Policy.Digest, p), Actions: []string{}}, nil
}

// PlanFirewall returns how what is enforced differs from the stored state. With
// the firewall off, that is the whole policy and every range of the units.
func (m *Machine) PlanFirewall(ctx context.Context) (FirewallPlan, error) {
	state, err := m.Store.Load()
	if err != nil {
		return FirewallPlan{}, err
	}
	none := &policy.Policy{}
	plan := FirewallPlan{Enabled: state.Firewall.Enabled(), Difference: policy.Diff(none, none), Actions: []string{}}
	changes, err := m.firewallChanges(ctx, state)
	for _, change := range changes {
		plan.Actions = append(plan.Actions, change.String())
	}
	if err != nil || plan.Enabled {
		return plan, err
	}
	in, err := m.firewallInput(state)
	if err != nil {
		return FirewallPlan{}, err
	}
	m.warnIfOff(state)
	plan.Difference = policy.Diff(none, in.Policy)
	plan.Added = append(plan.Added, in.Units.Entries()...)
	return plan, nil
}

// Release stops guarding a range that no unit has open any more, and reports whether any of it was guarded.
func (m *Machine) Release(ctx context.Context, r ports.Range) (released bool, err error) {
	var state *unitstate.State
	err = m.commitFirewall(ctx, fmt.Sprint("firewall release ", r), func(newest *unitstate.State) (err error) {
		state = newest
		released, err = newest.Release(r)
		return err
	})
	if err == nil {
		m.warnIfOff(state)
	}
	return released, err
}
