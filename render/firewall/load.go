package firewall

import (
	"context"
	"slices"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/policyfile"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/policy"
)

// Load replaces the stored policy with the union of the files, and returns what
// came and went. host picks an inventory's entry; empty means this machine's.
// The difference is nil if nothing was stored.
func (a *Admin) Load(ctx context.Context, files []string, host string) (*policy.Difference, error) {
	e := a.Enforcer
	state, err := e.Store.Load()
	if err != nil {
		return nil, err
	}
	p, err := readPolicy(ctx, e, state, files, host)
	if err != nil {
		return nil, err
	}
	digest, err := e.Store.Blobs.Put(policy.Encode(p))
	if err != nil {
		return nil, err
	}
	spaces, answers := p.Spaces(), a.lookUp(ctx, p.Names())
	result, err := a.Committer.Commit(ctx, unitstate.Change{
		Kind: unitstate.SetFirewall, Reason: "firewall load",
		Edit: func(state *unitstate.State) error {
			for _, space := range spaces {
				if err := state.Spaces.Check(space); err != nil {
					return err
				}
			}
			state.Firewall.Policy = unitstate.StoredPolicy{Digest: digest, Spaces: spaces, Names: answers.over(state.Firewall.Policy.Names)}
			return nil
		},
	})
	if err != nil {
		return nil, err
	}
	answers.warnOfFailures(e.Console, result.After.Firewall.Policy.Names)
	warnIfOff(e.Console, result.After)
	return new(differenceFrom(e, result.Before, p)), result.Err()
}

// readPolicy reads the files, and refuses a policy that the enabled backend could not enforce.
func readPolicy(ctx context.Context, e *Enforcer, state *unitstate.State, files []string, host string) (*policy.Policy, error) {
	p, warnings, err := policyfile.Read(files, policyfile.Options{Host: host, Spaces: state.Spaces.Names()})
	if err != nil {
		return nil, err
	}
	diag.WarnAll(e.Console, warnings)
	if p.DenyOut && len(p.Names()) > 0 && !slices.ContainsFunc(p.Rules, allowsLookups) {
		e.Console.Warn("the policy denies outbound traffic by default and allows no DNS, so its names will stop resolving; allow port 53 to your resolvers")
	}
	if !state.Firewall.Enabled() {
		return p, nil
	}
	enabled, err := e.backend(state.Firewall.Backend)
	if err != nil {
		return nil, err
	}
	loaded := *state
	loaded.Firewall.Policy.Spaces = p.Spaces()
	plan := e.plan(&loaded, nil)
	plan.Policy = func() (backend.Policy, error) { return backend.Policy{Written: p, Bindings: bindingsOf(&loaded)}, nil }
	return p, enabled.Check(ctx, plan)
}

func allowsLookups(rule policy.Rule) bool {
	const dnsPort = 53
	return rule.Action == policy.Allow && rule.Direction == policy.Out && len(rule.Destination.Names) == 0 &&
		(len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, func(r policy.PortRange) bool { return r.Contains(dnsPort) }))
}

// differenceFrom compares state's policy with p. A stored one that cannot be
// read counts as empty, since loading another is the way to fix it.
func differenceFrom(e *Enforcer, state *unitstate.State, p *policy.Policy) policy.Difference {
	old, err := storedPolicy(e.Store, state.Firewall.Policy.Digest)
	if err != nil {
		e.Console.Warn("cannot tell what the earlier policy held: %v", err)
		old = &policy.Policy{}
	}
	return policy.Diff(old, p)
}
