package lifecycle

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"portcullis/hooks"
	"portcullis/hooks/bundle"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/expose"
)

// DeployBundle verifies a bundle with its overlays, commits all of it at once,
// and then runs the hooks that it calls for. Its progress goes to standard output.
func (m *Manager) DeployBundle(ctx context.Context, path string, overlays []string, noHooks bool) error {
	runner := m.Runner
	if err := runner.OutsideHook("deploy"); err != nil {
		return err
	}
	read, err := bundle.Read(path, overlays)
	if err != nil {
		return err
	}
	state, err := runner.Store.Load()
	if err != nil {
		return err
	}
	plan, err := read.Plan(state)
	if err != nil {
		return err
	}
	defer plan.Close()
	diag.WarnAll(runner.Console, plan.Warnings)
	if len(plan.Changes) == 0 {
		fmt.Fprintln(runner.Stdout, "No changes to apply.")
		return nil
	}
	heading := "Executing changes:"
	if runner.Store.DryRun() {
		heading = "Changes to deploy bundle:"
	}
	fmt.Fprintln(runner.Stdout, heading)
	for _, step := range plan.Steps {
		fmt.Fprintln(runner.Stdout, "-", step)
	}
	var revisions []*Revision
	for _, change := range plan.Changes {
		if change.Charm != nil || len(change.Config) > 0 {
			revisions = append(revisions, &Revision{
				Application: change.Application, New: change.Charm != nil, Charm: change.Charm,
				Units: change.Units, Config: change.Config, Resources: change.Resources, NoHooks: noHooks,
			})
		}
	}
	if err := m.revise(ctx, hooks.Request{Command: "deploy", Subject: filepath.Base(path)}, revisions, exposeAll(plan.Changes)); err != nil || runner.Store.DryRun() {
		return err
	}
	// Only now have the charms opened their ports.
	if state, err = runner.Store.Load(); err != nil {
		return err
	}
	for _, change := range plan.Changes {
		diag.WarnAll(runner.Console, unitstate.ExposureWarnings(state, change.Application, slices.Sorted(maps.Keys(change.Exposure))))
	}
	fmt.Fprintln(runner.Stdout, "Deploy of bundle completed.")
	return nil
}

func exposeAll(changes []bundle.Change) unitstate.Edit {
	return func(state *unitstate.State) error {
		for _, change := range changes {
			for endpoint, entry := range change.Exposure {
				var endpoints []string
				if endpoint != expose.AllEndpoints {
					endpoints = []string{endpoint}
				}
				if _, err := state.Expose(change.Application, endpoints, entry.Spaces, entry.CIDRs); err != nil {
					return err
				}
			}
		}
		return nil
	}
}
