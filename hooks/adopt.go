package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"portcullis/hooks/charm"
	"portcullis/hooks/juju"
	"portcullis/hooks/toolapi"
	"portcullis/unitstate"
	"portcullis/unitstate/ports"
)

func (m *Machine) juju() juju.Juju {
	env := m.Env
	if !env.InJujuHook() {
		// Juju would take a hook of ours for one of its own, and refuse to run anything.
		env = slices.DeleteFunc(slices.Clone(env), func(pair string) bool { return strings.HasPrefix(pair, "JUJU_CONTEXT_ID=") })
	}
	return juju.Juju{Root: m.Root, Env: env, Path: m.Env.Get("PATH")}
}

// InJujuHook reports whether the environment is that of a real Juju's hook.
func (e Environ) InJujuHook() bool {
	id := toolapi.ContextID(e.Get("JUJU_CONTEXT_ID"))
	return id != "" && !id.Ours()
}

// Adopt records the unit whose real Juju hook the caller is in: its endpoints,
// and the ports that Juju lists for it.
func (m *Machine) Adopt(ctx context.Context) error {
	if !m.Env.InJujuHook() {
		return errors.New("adopt works only inside a hook of a real Juju; run it with: juju exec -a APP -- portcullis adopt")
	}
	edit, warnings, err := m.adoption(ctx)
	if err != nil {
		return err
	}
	err = m.Commit(ctx, "adopt "+m.Env.Get("JUJU_UNIT_NAME"), edit)
	m.warnAll(*warnings)
	return err
}

// adoption asks Juju about the caller's unit, and returns the edit that records
// the answer and the place where that edit leaves its warnings.
func (m *Machine) adoption(ctx context.Context) (Edit, *[]string, error) {
	unit, dir := m.Env.Get("JUJU_UNIT_NAME"), cmp.Or(m.Env.Get("JUJU_CHARM_DIR"), m.Env.Get("CHARM_DIR"))
	listed, err := m.juju().OwnPorts(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot adopt %s: %w; outside a Juju hook, unset JUJU_CONTEXT_ID", cmp.Or(unit, "the unit"), err)
	}
	if dir == "" {
		return nil, nil, fmt.Errorf("cannot adopt %s: JUJU_CHARM_DIR is not set; keep Juju's environment when calling portcullis", unit)
	}
	described, err := charm.Outline(dir)
	if err != nil {
		return nil, nil, err
	}
	warnings := new([]string)
	return func(state *unitstate.State) (err error) {
		if *warnings, err = state.Adopt(unit, described, slices.Clone(listed)); err == nil {
			state.Units[unit].JujuContext = m.Env.Get("JUJU_CONTEXT_ID")
		}
		return err
	}, warnings, nil
}

// PassToJuju hands a call to the real Juju's program, and returns its exit status.
func (m *Machine) PassToJuju(ctx context.Context, call juju.Call) (int, error) {
	return m.juju().Pass(ctx, call)
}

// JujuRuns reports whether a real Juju is here, and the unit is not one of ours.
func (m *Machine) JujuRuns(unit string) bool {
	if state, err := m.Store.Load(); err == nil {
		for _, name := range state.UnitNames() {
			if _, err := runnable(state, name); err == nil && (unit == "" || unit == name) {
				return false
			}
		}
	}
	return m.juju().Find(juju.Runners()...) != ""
}

// MirrorPortCall passes a port tool's call to the real Juju's tool and returns
// its exit status. If Juju agrees, the unit is adopted and the change, which is
// the zero one for a listing, is made here too.
func (m *Machine) MirrorPortCall(ctx context.Context, call juju.Call, change toolapi.Change) (int, error) {
	unit := m.Env.Get("JUJU_UNIT_NAME")
	adopt, warnings, err := m.adoption(ctx)
	if err != nil {
		return 0, err
	}
	edit := func(state *unitstate.State) error {
		if have, ok := state.Units[unit]; !ok || have.JujuContext != m.Env.Get("JUJU_CONTEXT_ID") {
			if err := adopt(state); err != nil {
				return err
			}
		}
		if change.Open != nil {
			return state.MirrorOpen(unit, change.Open.Range, change.Open.Endpoints)
		}
		if change.Close != nil {
			return state.MirrorClose(unit, change.Close.Range, change.Close.Endpoints)
		}
		return nil
	}
	// Juju would take an unknown endpoint now, and fail the whole hook for it later.
	state, err := m.Store.Load()
	if err == nil {
		err = edit(state)
	}
	if err != nil {
		return 0, err
	}
	if status, err := m.PassToJuju(ctx, call); status != 0 || err != nil {
		return status, err
	}
	err = m.Commit(ctx, call.Names[0]+" through Juju ("+unit+")", edit)
	m.warnAll(*warnings)
	return 0, err
}

// refreshAdopted stores the ports that Juju lists now for each adopted unit. A
// unit that Juju does not answer for keeps what it had.
func (m *Machine) refreshAdopted(ctx context.Context, state *unitstate.State) error {
	var failed error
	for _, unit := range state.UnitNames() {
		app := state.Applications[unitstate.ApplicationOf(unit)]
		if !app.Adopted {
			continue
		}
		if err := m.refreshUnit(ctx, unit, app.Charm, state.Units[unit].Ports); err != nil {
			fix := "run sync again when Juju answers"
			if clash, ok := errors.AsType[*unitstate.ConflictError](err); ok {
				fix = fmt.Sprintf("Juju does not know of %[1]s, so free the range with: portcullis run --unit %[1]s 'close-port %[2]s'", clash.Owner, clash.With)
			}
			failed = errors.Join(failed, fmt.Errorf("the ports of %s stay as last listed: %w; %s", unit, err, fix))
		}
	}
	return failed
}

func (m *Machine) refreshUnit(ctx context.Context, unit string, known unitstate.Charm, had ports.Opened) error {
	defer m.Progress("asking Juju for the ports of " + unit)()
	var listed ports.Opened
	var err error
	switch {
	case !m.Env.InJujuHook():
		listed, err = m.juju().PortsOf(ctx, unit)
	case unit == m.Env.Get("JUJU_UNIT_NAME"):
		listed, err = m.juju().OwnPorts(ctx)
	default:
		return nil // Juju runs no command for another unit until this hook ends
	}
	if errors.Is(err, juju.ErrUnitGone) {
		m.Warn("Juju no longer has %s, so its ports are closed; stop guarding them with: portcullis remove-unit %s", unit, unit)
	} else if err != nil {
		return err
	}
	if described, err := charm.Outline(known.Source); err == nil {
		known = described // Juju may have upgraded it
	}
	var warnings []string
	err = m.update(ctx, "sync "+unit+" with Juju", func(state *unitstate.State) (err error) {
		// A port call that came in while Juju was being asked is newer than its answer.
		if now, ok := state.Units[unit]; ok && slices.EqualFunc(now.Ports, had, ports.Entry.Equal) {
			warnings, err = state.Adopt(unit, known, listed)
		}
		return err
	})
	m.warnAll(warnings)
	return err
}
