package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"portcullis/hooks/txn"
	"portcullis/overrides"
	"portcullis/overrides/archive"
	"portcullis/render/manifest"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
)

// ApplyOverrides puts the ZIP or folder at source in force for a target (see
// overrides.Target) that has no charm. After a bad one nothing but the status changes.
func (c *Converger) ApplyOverrides(ctx context.Context, committer *txn.Committer, target, source string, opts overrides.AcceptOptions) (overrides.Acceptance, error) {
	var applied overrides.Acceptance
	state, err := c.Store.Load()
	if err != nil {
		return applied, err
	}
	if application, spec := c.OverridesCharm(state); spec != nil && target == unitstate.Horizon {
		return applied, fmt.Errorf(`application %q writes this Horizon's settings; give it the overrides instead:
  portcullis attach-resource %[1]s %s=FILE.zip
  portcullis config %[1]s %[3]s=true`, application, spec.Resource, spec.Option)
	}
	for _, name := range state.ApplicationNames() {
		if status, on, err := overrides.StagedByCharm(c.Root, state, name); err == nil && on && status.Target == target {
			c.Console.Warn("application %q stages overrides in %s with its own code, and may delete these; give them to it instead: portcullis attach-resource %[1]s %[3]s=FILE.zip",
				name, status.Folder, overrides.CharmResource)
		}
	}
	tracker, err := c.Tracker()
	if err != nil {
		return applied, err
	}
	data, err := archive.Load(source)
	if p, ok := errors.AsType[diag.Problem](err); ok && p.Err == nil { // It could be read, but is over a limit.
		_, kept := state.Overrides[target]
		err = &overrides.RefusedError{Source: source, Kept: kept, Err: err}
	} else if err == nil {
		defer data.Close()
		applied, err = overrides.Direct{Tracker: tracker, Target: target}.Accept(source, data, opts)
	}
	reason := "overrides apply " + filepath.Base(source)
	if refused, ok := errors.AsType[*overrides.RefusedError](err); ok && refused.Kept {
		_, noteErr := committer.Commit(ctx, unitstate.Change{Kind: unitstate.Note, Reason: reason + " (refused)", Edit: func(state *unitstate.State) error {
			if last, on := state.Overrides[target]; on {
				last.Refused = overrides.Summary(refused.Err)
				state.Overrides[target] = last
			}
			return nil
		}})
		err = errors.Join(err, noteErr)
	}
	if err != nil {
		return applied, err
	}
	if applied.Source, err = filepath.Abs(source); err != nil {
		return applied, err
	}
	return applied, commitOverrides(ctx, committer, reason, target, &applied.Applied)
}

// ClearOverrides takes away what ApplyOverrides staged, and reports whether there was any.
func (c *Converger) ClearOverrides(ctx context.Context, committer *txn.Committer, target string) (bool, error) {
	state, err := c.Store.Load()
	if err != nil {
		return false, err
	}
	_, on := state.Overrides[target]
	if application, spec := c.OverridesCharm(state); !on && spec != nil && target == unitstate.Horizon {
		return false, fmt.Errorf("application %q has this Horizon's overrides; turn them off with: portcullis config %[1]s %s=false", application, spec.Option)
	}
	if state.Commit.Generation == 0 {
		return false, nil
	}
	return on, commitOverrides(ctx, committer, "overrides clear", target, nil)
}

func commitOverrides(ctx context.Context, committer *txn.Committer, reason, target string, applied *unitstate.Applied) error {
	result, err := committer.Commit(ctx, unitstate.Change{Kind: unitstate.SetOverrides, Reason: reason, Edit: func(state *unitstate.State) error {
		state.Overrides = state.Overrides.With(target, applied)
		return nil
	}})
	return cmp.Or(err, result.Err())
}

// OverridesCharm finds an application whose charm takes Horizon's overrides.
func (c *Converger) OverridesCharm(state *unitstate.State) (string, *manifest.Overrides) {
	for _, name := range state.ApplicationNames() {
		if charm := state.Applications[name].Charm.Digest; charm != "" {
			if found, err := manifest.Load(c.Store.Charms.Dir(charm)); err == nil && found.Overrides != nil {
				return name, found.Overrides
			}
		}
	}
	return "", nil
}

// OverridesStatus describes every target that has overrides on.
func (c *Converger) OverridesStatus() ([]overrides.Status, error) {
	state, err := c.Store.Load()
	if err != nil {
		return nil, err
	}
	tracker, err := c.Tracker()
	if err != nil {
		return nil, err
	}
	statuses, err := overrides.Statuses(tracker, state.Overrides)
	if err != nil {
		return nil, err
	}
	ours, _ := c.OverridesCharm(state)
	for _, name := range state.ApplicationNames() {
		status, on, err := overrides.StagedByCharm(c.Root, state, name)
		if err != nil {
			return nil, err
		}
		if on && name != ours && !slices.ContainsFunc(statuses, func(s overrides.Status) bool { return slices.Contains(s.Units, status.Units[0]) }) {
			statuses = append(statuses, status)
		}
	}
	return statuses, nil
}

// MarkOverrides returns a function that leads a unit's status message with
// "PO:" or "PO (broken): <cause>" while the unit has overrides on.
func (c *Converger) MarkOverrides() (func(unit, message string) string, error) {
	tracker, err := c.Tracker()
	if err != nil {
		return nil, err
	}
	return func(unit, message string) string {
		mark := overrides.StatusPrefix(tracker, unit)
		if mark != "" && message != "" && !strings.HasSuffix(mark, ":") {
			mark += ";"
		}
		return strings.TrimSpace(mark + " " + message)
	}, nil
}
