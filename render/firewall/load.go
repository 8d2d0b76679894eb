package firewall

import (
	"context"
	"maps"
	"slices"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/policycheck"
	"portcullis/render/firewall/policyfile"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/policy"
)

// PolicyFiles names the files of a policy, and the host to read them for.
type PolicyFiles struct {
	Paths []string
	// Host picks an inventory's entry. Empty means this machine's.
	Host string
	// Labels are the node labels that a Cilium policy selects by.
	Labels map[string]string
}

// Loaded is what loading a policy did.
type Loaded struct {
	policy.Difference `yaml:",inline"`
	// Changed is set if the stored policy or the host's firewall changed.
	Changed bool `json:"changed" yaml:"changed"`
}

// Load replaces the stored policy with the union of the files, and returns what
// came and went. The result is nil if nothing was stored.
func (a *Admin) Load(ctx context.Context, files PolicyFiles) (*Loaded, error) {
	e := a.Enforcer
	state, err := e.Store.Load()
	if err != nil {
		return nil, err
	}
	p, err := readPolicy(ctx, e, state, files)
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
			setPolicy(state, p, digest, answers)
			return nil
		},
	})
	if err != nil {
		return nil, err
	}
	answers.warnOfFailures(e.Console, result.After.Firewall.Policy.Names)
	warnIfNotEnforced(e, result.After)
	loaded := &Loaded{differenceFrom(e, result.Before, p), result.Changed}
	// The same policy from another path, or on other lines, is stored again only for its messages' sake.
	if was, now := result.Before.Firewall.Policy, result.After.Firewall.Policy; was.Digest != now.Digest && loaded.String() == "" {
		loaded.Changed = !maps.EqualFunc(was.Names, now.Names, slices.Equal)
	}
	return loaded, result.Err()
}

// readPolicy reads the files, and refuses a policy that the enabled backend could not enforce.
func readPolicy(ctx context.Context, e *Enforcer, state *unitstate.State, files PolicyFiles) (*policy.Policy, error) {
	p, warnings, err := policyfile.Read(files.Paths, policyfile.Options{Host: files.Host, Labels: files.Labels, Spaces: state.Spaces.Names()})
	if err != nil {
		return nil, err
	}
	diag.WarnAll(e.Console, warnings)
	diag.WarnAll(e.Console, policycheck.Warnings(p, policycheck.ReadHost(e.Root)))
	if !state.Firewall.Enabled() {
		return p, nil
	}
	enabled, err := e.backends().named(state.Firewall.Backend)
	if err != nil {
		return nil, err
	}
	loaded := *state
	loaded.Firewall.Policy.Spaces = p.Spaces()
	plan := e.plan(&loaded, nil)
	plan.Policy = func() (backend.Policy, error) { return backend.Policy{Written: p, Bindings: bindingsOf(&loaded)}, nil }
	return p, e.backends().check(ctx, enabled, plan)
}

// setPolicy makes p, whose blob has this digest, the state's policy.
func setPolicy(state *unitstate.State, p *policy.Policy, digest unitstate.Digest, found answers) {
	stored := &state.Firewall.Policy
	if stored.Digest != digest {
		stored.Digest, stored.Outline, stored.Spaces = digest, p.Outline(), p.Spaces()
	}
	stored.Names = found.over(stored.Names)
}

// Show returns the stored policy as a file that Load takes back.
func Show(e *Enforcer) (policyfile.Document, error) {
	state, err := e.Store.Load()
	if err != nil {
		return policyfile.Document{}, err
	}
	p, err := storedPolicy(e.Store, state.Firewall.Policy.Digest)
	if err != nil {
		return policyfile.Document{}, err
	}
	return policyfile.NewDocument(p), nil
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
