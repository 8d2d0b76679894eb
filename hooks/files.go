package hooks

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"portcullis/overrides"
	"portcullis/render"
	"portcullis/render/service"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
)

// filesMemory is what one command remembers from one of its converges to the next.
type filesMemory struct {
	// brought maps the resources that the command attaches to their paths as typed.
	brought map[unitstate.Digest]string
	// insist retries what a sync would, so that a command succeeds if it is given
	// again once the cause of a failed check is fixed.
	insist bool
	// told is what has been said, which other units and hooks would only repeat.
	told []string
}

func (f *filesMemory) bring(r *Revision) {
	if f.brought == nil {
		f.brought = map[unitstate.Digest]string{}
	}
	for name, content := range r.contents {
		f.brought[unitstate.DigestOf(content)] = r.Resources[name]
	}
}

// news reports whether text has yet to be said.
func (f *filesMemory) news(text string) bool {
	if slices.Contains(f.told, text) {
		return false
	}
	f.told = append(f.told, text)
	return true
}

// convergeFiles writes files and stages overrides. The finish that it returns
// runs after the firewall step: it reloads services, cleans up, and returns the
// errors of both halves. The caller holds the files lock throughout.
func (m *Machine) convergeFiles(state *unitstate.State, pass Pass) (finish func(context.Context) error) {
	tracker, err := m.tracker(pass)
	if err != nil {
		return func(context.Context) error { return err }
	}
	recoverErr := tracker.Recover()
	changes, writeErr := m.writeFiles(tracker, state)
	m.reportChanges(changes, pass)
	return func(ctx context.Context) error {
		err := errors.Join(recoverErr, writeErr, m.reloadServices(ctx, tracker), tracker.CleanUp())
		if len(changes) > 0 {
			// Drop the copies that were kept in case of a failure. Sync reports any trouble with it.
			_ = m.Store.Collect()
		}
		return err
	}
}

func (m *Machine) tracker(pass Pass) (*render.Tracker, error) {
	options := render.Options{Root: m.Root, DryRun: m.DryRun, NoServices: m.Root.Scratch(), Thorough: pass.Sync}
	options.Warn = func(format string, args ...any) {
		if text := fmt.Sprintf(format, args...); m.files.news(text) {
			m.Warn("%s", text)
		}
	}
	if pass.Retry {
		options.Retry = render.RetryAll
	} else if pass.Sync || m.files.insist {
		options.Retry = render.RetryHarmless
	}
	return render.Open(m.Store, options)
}

// writeFiles converges each owner's files by themselves, so that one's failure stops no other.
func (m *Machine) writeFiles(tracker *render.Tracker, state *unitstate.State) (all []render.Change, err error) {
	owners := state.UnitNames()
	for _, target := range state.Overrides.Targets() {
		owners = append(owners, overrides.Direct{Target: target}.Owner())
	}
	// Those that have gone give up their paths first.
	gone := slices.DeleteFunc(tracker.Owners(), func(owner string) bool { return slices.Contains(owners, owner) })
	owners = append(gone, owners...)

	// Whoever meets a conflict has a second turn, by when the other may have made way.
	var errs []error
	for turn, first := 0, len(owners); turn < len(owners); turn++ {
		owner := owners[turn]
		changes, err := m.writeOwner(tracker, state, owner)
		all = append(all, changes...)
		conflict, conflicts := errors.AsType[*render.ConflictError](err)
		_, refused := errors.AsType[*overrides.RefusedError](err)
		switch {
		case conflicts && turn < first:
			owners = append(owners, owner)
		case err == nil, conflicts && catchingUp(state, owner, conflict.Other):
		case conflicts && conflict.Other == overrides.Direct{Target: unitstate.Horizon}.Owner():
			errs = append(errs, render.NotInForce(owner, fmt.Errorf(`%q holds what "overrides apply" staged; run: portcullis overrides clear`, conflict.OtherPath)))
		case refused:
			if m.files.news(err.Error()) {
				errs = append(errs, &OnceError{Err: err})
			}
		default:
			errs = append(errs, render.NotInForce(owner, err))
		}
	}
	return all, errors.Join(errs...)
}

// reportChanges prints a dry run's diff, and what a sync had to repair. The
// changes of any other command were asked for.
func (m *Machine) reportChanges(changes []render.Change, pass Pass) {
	const shown = 10
	for i, change := range changes {
		switch {
		case m.DryRun:
			fmt.Fprint(m.Stdout, change.Diff)
		case pass.Sync && i < shown:
			m.Note("%s %s", change.Action, change.Path)
		case pass.Sync && i == shown:
			m.Note("and %s", diag.Count(len(changes)-shown, "more file"))
		}
	}
}

// catchingUp reports whether two owners are units of one application, of which
// one has hooks to run before they can be expected to agree.
func catchingUp(state *unitstate.State, a, b string) bool {
	first, second := state.Units[a], state.Units[b]
	return first != nil && second != nil && unitstate.ApplicationOf(a) == unitstate.ApplicationOf(b) &&
		(len(first.Pending) > 0 || len(second.Pending) > 0 || !reflect.DeepEqual(first.Settled, second.Settled))
}

func (m *Machine) writeOwner(tracker *render.Tracker, state *unitstate.State, owner string) ([]render.Change, error) {
	if target, ok := overrides.TargetOf(owner); ok {
		direct := overrides.Direct{Tracker: tracker, Target: target}
		if applied, on := state.Overrides[target]; on {
			return direct.WriteAll(applied)
		}
		return direct.Clear()
	}
	unit := state.Units[owner]
	if unit == nil || unit.Settled == nil || unit.Settled.Charm == "" {
		if !slices.Contains(tracker.Owners(), owner) {
			return nil, nil
		}
		return tracker.Write(owner, render.FileSet{})
	}
	plain, err := render.NewRenderer(tracker, render.Unit{Name: owner, Inputs: *unit.Settled, Values: unit.Values})
	if err != nil {
		return nil, err
	}
	renderer := overrides.Renderer{Renderer: *plain}
	if spec := plain.Manifest.Overrides; spec != nil {
		renderer.FileName = state.Applications[unitstate.ApplicationOf(owner)].Charm.Resources[spec.Resource]
		renderer.AttachedPath = m.files.brought[unit.Settled.Resources[spec.Resource]]
	}
	return renderer.WriteAll()
}

func (m *Machine) reloadServices(ctx context.Context, tracker *render.Tracker) error {
	owed := tracker.PendingReloads()
	if len(owed) == 0 || m.Root.Scratch() {
		return nil
	}
	names := make([]string, len(owed))
	for i, s := range owed {
		names[i] = s.Name
		if m.DryRun && s.Restart {
			fmt.Fprintln(m.Stdout, "would restart", s.Name)
		} else if m.DryRun {
			fmt.Fprintln(m.Stdout, "would reload", s.Name)
		}
	}
	if m.DryRun {
		return nil
	}
	defer m.Progress("reloading " + strings.Join(names, ", "))()
	var systemd service.Systemd
	defer systemd.Close()
	return tracker.Reload(ctx, &systemd)
}
