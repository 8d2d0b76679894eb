package lifecycle

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"portcullis/hooks"
	"portcullis/hooks/bundle"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/expose"
	"portcullis/unitstate/relation"
)

// BundleOptions are the flags of a bundle's deploy.
type BundleOptions struct {
	Overlays []string
	// Charms is a folder that holds the store charms, if not empty.
	Charms  string
	NoHooks bool
}

// DeployBundle verifies a bundle with its overlays, commits all of it at once,
// and then runs the hooks that it calls for. Its progress goes to standard output.
func (m *Manager) DeployBundle(ctx context.Context, path string, options BundleOptions) error {
	runner := m.Runner
	if err := runner.OutsideHook("deploy"); err != nil {
		return err
	}
	read, err := bundle.Read(path, options.Overlays)
	if err != nil {
		return err
	}
	state, err := runner.Store.Load()
	if err != nil {
		return err
	}
	read.Charms = options.Charms
	plan, err := read.Plan(state)
	if err != nil {
		return err
	}
	defer plan.Close()
	diag.WarnAll(runner.Console, plan.Warnings)
	for _, note := range plan.Notes {
		runner.Console.Note("%s", note)
	}
	if len(plan.Changes)+len(plan.Relations) == 0 {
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
				Units: change.Units, Config: change.Config, Resources: change.Resources, Storage: change.Storage, NoHooks: options.NoHooks,
			})
		}
	}
	for _, ends := range plan.Relations {
		for _, end := range ends {
			// An empty revision has the application's hooks run, or skipped, with the others.
			app, _, _ := strings.Cut(end, ":")
			if !slices.ContainsFunc(revisions, func(r *Revision) bool { return r.Application == app }) {
				revisions = append(revisions, &Revision{Application: app, NoHooks: options.NoHooks})
			}
		}
	}
	if err := m.revise(ctx, hooks.Request{Command: "deploy", Subject: filepath.Base(path)}, revisions, relateAndExpose(plan)); err != nil || runner.Store.DryRun() {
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

func relateAndExpose(plan *bundle.Plan) unitstate.Edit {
	return func(state *unitstate.State) error {
		for _, ends := range plan.Relations {
			if _, err := relation.Add(state, ends[0], ends[1]); err != nil {
				return err
			}
		}
		for _, change := range plan.Changes {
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
