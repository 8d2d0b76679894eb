package hooks

import (
	"context"
	"fmt"
	"path/filepath"

	"portcullis/hooks/toolapi"
	"portcullis/unitstate"
	"portcullis/unitstate/disk"
)

// hookSession answers the tools of a running hook from its draft.
type hookSession struct {
	unitSession
	*toolapi.Draft
}

// directSession answers a tool that is called outside any hook. Each change is
// a transaction of its own, which does not wait for the hook lock.
type directSession struct {
	unitSession
	commit func(toolapi.Change) ([]string, error)
}

func (s directSession) State() (*unitstate.State, error) { return s.machine.Store.Load() }

func (s directSession) Apply(change toolapi.Change) ([]string, error) { return s.commit(change) }

// Session returns the session in which a tool acts for the unit outside a hook.
func (m *Machine) Session(ctx context.Context, unit string) toolapi.Session {
	return directSession{unitSession{m, unit}, func(change toolapi.Change) (warnings []string, err error) {
		reason := change.String()
		if unit != "" {
			reason += " (" + unit + ")"
		}
		adopted := false
		err = m.commitPure(ctx, reason, func(state *unitstate.State) (err error) {
			warnings, err = change.Apply(state, unit)
			adopted = err == nil && (change.Open != nil || change.Close != nil) && state.Applications[unitstate.ApplicationOf(unit)].Adopted
			return err
		})
		if adopted {
			m.Warn("Juju runs %[1]s and was not told, so the next sync undoes this; to make it last: juju-exec %[1]s '%[2]s'", unit, change)
		}
		return warnings, err
	}}
}

// ChangeExposure makes an expose or unexpose. Inside a hook it joins that
// hook's transaction.
func (m *Machine) ChangeExposure(ctx context.Context, change toolapi.Change) error {
	session := m.Session(ctx, "")
	if id := m.hookContext(); id != "" && !m.DryRun {
		if m.Safety != (Safety{}) {
			return &NestedError{Command: "a change with --force or --confirm-within", Context: string(id)}
		}
		session = toolapi.Client{ID: id}
	}
	warnings, err := session.Apply(change)
	m.warnAll(warnings)
	return err
}

// View returns the state to report on: inside a hook, with that hook's changes.
func (m *Machine) View() (*unitstate.State, error) {
	if id := m.hookContext(); id != "" {
		if state, err := (toolapi.Client{ID: id}).State(); err == nil {
			return state, nil
		}
	}
	return m.Store.Load()
}

// unitSession is the part of a toolapi.Session that is the same inside a hook and outside one.
type unitSession struct {
	machine *Machine
	unit    string
}

func (s unitSession) Unit() string { return s.unit }

func (s unitSession) Log(level, message string) error { return s.machine.log(s.unit, level, message) }

// Resource writes the unit a copy, under the file name that the charm declares.
func (s unitSession) Resource(name string) (string, error) {
	store := s.machine.Store
	state, err := store.Load()
	if err != nil {
		return "", err
	}
	_, app, err := state.Unit(s.unit)
	if err == nil {
		err = app.Charm.CheckResource(name)
	}
	if err != nil {
		return "", err
	}
	digest, ok := app.Resources[name]
	if !ok {
		return "", fmt.Errorf("resource %q not found; attach it with: portcullis attach-resource %s %s=FILE", name, unitstate.ApplicationOf(s.unit), name)
	}
	data, err := store.Blob(digest)
	if err != nil {
		return "", err
	}
	dir, err := store.Mkdir(filepath.Join(unitsDir, unitFolder(s.unit), resourcesDir, name))
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, app.Charm.Resources[name])
	_, err = disk.EnsureFile(path, data, disk.Attrs{Mode: 0o644})
	return path, err
}
