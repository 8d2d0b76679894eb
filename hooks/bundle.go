package hooks

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"portcullis/hooks/bundle"
	"portcullis/unitstate"
	"portcullis/unitstate/expose"
)

// DeployBundle verifies a bundle with its overlays, commits all of it at once,
// and then runs the hooks that it calls for. Its progress goes to Stdout.
func (m *Machine) DeployBundle(ctx context.Context, path string, overlays []string, noHooks bool) error {
	if err := m.outsideHook("deploy"); err != nil {
		return err
	}
	read, err := bundle.Read(path, overlays)
	if err != nil {
		return err
	}
	state, err := m.Store.Load()
	if err != nil {
		return err
	}
	plan, err := read.Plan(state)
	if err != nil {
		return err
	}
	defer plan.Close()
	m.warnAll(plan.Warnings)
	if len(plan.Changes) == 0 {
		fmt.Fprintln(m.Stdout, "No changes to apply.")
		return nil
	}
	heading := "Executing changes:"
	if m.DryRun {
		heading = "Changes to deploy bundle:"
	}
	fmt.Fprintln(m.Stdout, heading)
	for _, step := range plan.Steps {
		fmt.Fprintln(m.Stdout, "-", step)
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
	if err := m.revise(ctx, "deploy", filepath.Base(path), revisions, exposeAll(plan.Changes)); err != nil || m.DryRun {
		return err
	}
	// Only now have the charms opened their ports.
	if state, err = m.Store.Load(); err != nil {
		return err
	}
	for _, change := range plan.Changes {
		m.warnAll(state.ExposureWarnings(change.Application, slices.Sorted(maps.Keys(change.Exposure))))
	}
	fmt.Fprintln(m.Stdout, "Deploy of bundle completed.")
	return nil
}

func exposeAll(changes []bundle.Change) Edit {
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
