package lifecycle

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"portcullis/hooks"
	"portcullis/unitstate"
	"portcullis/unitstate/secret"
)

// ChangeSecret makes the operator's changes to the secret with that name or URI,
// and runs the hooks of its readers. Only a change that adds one needs an ID.
func ChangeSecret(ctx context.Context, runner *hooks.Runner, command, name string, changes ...secret.Change) error {
	edit := func(state *unitstate.State) (err error) {
		for _, change := range changes {
			if change.Add == nil {
				change.ID, err = secret.Named(state, name)
			}
			if err == nil {
				err = checkReader(state, change)
			}
			if err == nil {
				err = change.Apply(state, secret.Operator)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	request := hooks.Request{Command: command, Subject: name, Check: edit}
	err := runner.Do(ctx, request, func(op *hooks.Operation) error { return op.Commit(ctx, request.String(), edit) })
	// Even after "not found": an earlier removal may have been killed with its values still on disk.
	return collectAfter(runner, err)
}

// checkReader refuses a grant or a revocation for an application that is not ours to run.
func checkReader(state *unitstate.State, change secret.Change) error {
	name := change.Revoke
	if change.Grant != nil {
		name = change.Grant.Target
	} else if name == "" {
		return nil
	}
	app, err := state.Application(name)
	if err != nil {
		return err
	}
	return unitstate.NotAdopted(name, app)
}

// secretWarnings names each option of type secret that is being set to what the
// application could not read. It quotes no value, which may be the secret itself.
func secretWarnings(state *unitstate.State, name string, set map[string]string) (warnings []string) {
	options, _ := state.Applications[name].Charm.Options.Load() // Configure reports any fault
	for _, key := range slices.Sorted(maps.Keys(set)) {
		if options[key].Type != unitstate.Secret || set[key] == "" {
			continue
		}
		if id, err := secret.ParseURI(set[key]); err != nil {
			warnings = append(warnings, fmt.Sprintf("option %q takes the URI of a secret, and its value is none; make one with: portcullis add-secret", key))
		} else if !secret.Readable(state, id, name) {
			warnings = append(warnings, fmt.Sprintf("%s cannot read the secret in option %q yet; let it with: portcullis grant-secret %s %[1]s", name, key, secret.URI(id)))
		}
	}
	return warnings
}
