package firewall

import (
	"context"

	"portcullis/unitstate/policy"
)

// Preview is a change to the firewall that has not been made: what "firewall plan" prints.
type Preview struct {
	// Enabled says whether the firewall is on.
	Enabled           bool `json:"enabled" yaml:"enabled"`
	policy.Difference `yaml:",inline"`
	// Actions is what the backend has to do to enforce the stored state. It is never nil.
	Actions []string `json:"actions" yaml:"actions"`
}

// PreviewLoad returns what Admin.Load would change in the stored policy. It looks up no name.
func PreviewLoad(ctx context.Context, e *Enforcer, files PolicyFiles) (Preview, error) {
	state, err := e.Store.Load()
	if err != nil {
		return Preview{}, err
	}
	p, err := readPolicy(ctx, e, state, files)
	if err != nil {
		return Preview{}, err
	}
	warnIfNotEnforced(e, state)
	return Preview{Enabled: state.Firewall.Enabled(), Difference: differenceFrom(e, state, p), Actions: []string{}}, nil
}

// PreviewSync returns how what is enforced differs from the stored state. With
// the firewall off, that is the whole policy and every range of the units.
func PreviewSync(ctx context.Context, e *Enforcer) (Preview, error) {
	state, err := e.Store.Load()
	if err != nil {
		return Preview{}, err
	}
	none := &policy.Policy{}
	preview := Preview{Enabled: state.Firewall.Enabled(), Difference: policy.Diff(none, none), Actions: []string{}}
	changes, err := e.Drift(ctx, state)
	for _, change := range changes {
		preview.Actions = append(preview.Actions, change.String())
	}
	if err != nil || preview.Enabled {
		return preview, err
	}
	in, err := e.Input(state)
	if err != nil {
		return Preview{}, err
	}
	warnIfNotEnforced(e, state)
	preview.Difference = policy.Diff(none, in.Policy)
	preview.Added = append(preview.Added, in.Units.Entries()...)
	return preview, nil
}
