package hooks

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"portcullis/overrides"
	"portcullis/overrides/archive"
	"portcullis/overrides/validate"
	"portcullis/render/manifest"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
)

// ApplyOverrides puts the ZIP or folder at source in force for a target (see
// overrides.Target) that has no charm. After a bad one nothing but the status changes.
func (m *Machine) ApplyOverrides(ctx context.Context, target, source string, allowProtected bool) (unitstate.Applied, error) {
	var applied unitstate.Applied
	state, err := m.Store.Load()
	if err != nil {
		return applied, err
	}
	if application, spec := m.overridesCharm(state); spec != nil && target == unitstate.Horizon {
		return applied, fmt.Errorf(`application %q writes this Horizon's settings; give it the overrides instead:
  portcullis attach-resource %[1]s %s=FILE.zip
  portcullis config %[1]s %[3]s=true`, application, spec.Resource, spec.Option)
	}
	tracker, err := m.tracker(Pass{})
	if err != nil {
		return applied, err
	}
	data, err := archive.Load(source)
	if p, ok := errors.AsType[diag.Problem](err); ok && p.Err == nil { // It could be read, but is over a limit.
		_, kept := state.Overrides[target]
		err = &overrides.RefusedError{Source: source, Kept: kept, Err: err}
	} else if err == nil {
		applied, err = overrides.Direct{Tracker: tracker, Target: target}.Accept(source, data, allowProtected)
	}
	reason := "overrides apply " + filepath.Base(source)
	if refused, ok := errors.AsType[*overrides.RefusedError](err); ok && refused.Kept {
		noteErr := m.update(ctx, reason+" (refused)", func(state *unitstate.State) error {
			if last, on := state.Overrides[target]; on {
				last.Refused = overrides.Summary(refused.Err)
				state.SetOverrides(target, &last)
			}
			return nil
		})
		err = errors.Join(err, noteErr)
	}
	if err != nil {
		return applied, err
	}
	if applied.Source, err = filepath.Abs(source); err != nil {
		return applied, err
	}
	return applied, m.commitOverrides(ctx, reason, target, &applied)
}

// ClearOverrides takes away what ApplyOverrides staged, and reports whether there was any.
func (m *Machine) ClearOverrides(ctx context.Context, target string) (bool, error) {
	state, err := m.Store.Load()
	if err != nil {
		return false, err
	}
	_, on := state.Overrides[target]
	if application, spec := m.overridesCharm(state); !on && spec != nil && target == unitstate.Horizon {
		return false, fmt.Errorf("application %q has this Horizon's overrides; turn them off with: portcullis config %[1]s %s=false", application, spec.Option)
	}
	if state.Commit.Generation == 0 {
		return false, nil
	}
	return on, m.commitOverrides(ctx, "overrides clear", target, nil)
}

func (m *Machine) commitOverrides(ctx context.Context, reason, target string, applied *unitstate.Applied) error {
	m.files.insist = true
	return m.Commit(ctx, reason, func(state *unitstate.State) error {
		state.SetOverrides(target, applied)
		return nil
	})
}

// overridesCharm finds an application whose charm takes Horizon's overrides.
func (m *Machine) overridesCharm(state *unitstate.State) (string, *manifest.Overrides) {
	for _, name := range state.ApplicationNames() {
		if charm := state.Applications[name].Charm.Digest; charm != "" {
			if found, err := manifest.Load(m.Store.CharmDir(charm)); err == nil && found.Overrides != nil {
				return name, found.Overrides
			}
		}
	}
	return "", nil
}

// OverridesStatus describes every target that has overrides on.
func (m *Machine) OverridesStatus() ([]overrides.Status, error) {
	state, err := m.Store.Load()
	if err != nil {
		return nil, err
	}
	tracker, err := m.tracker(Pass{})
	if err != nil {
		return nil, err
	}
	return overrides.Statuses(tracker, state.Overrides)
}

// overridesInForce is overrides.InForce for this machine.
func (m *Machine) overridesInForce(target string) (validate.Options, map[string][]byte, error) {
	tracker, err := m.tracker(Pass{})
	if err != nil {
		return validate.Options{}, nil, err
	}
	return overrides.InForce(tracker, target)
}

// MarkOverrides returns a function that leads a unit's status message with
// "PO:" or "PO (broken): <cause>" while the unit has overrides on.
func (m *Machine) MarkOverrides() (func(unit, message string) string, error) {
	tracker, err := m.tracker(Pass{})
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
