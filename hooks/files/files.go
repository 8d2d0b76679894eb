// Package files makes the files and services of a machine follow the state: what
// units render, and policy overrides, with a charm or without.
package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"portcullis/overrides"
	"portcullis/render"
	"portcullis/render/service"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/store"
)

// Part names the lock on files and services, and their problems in status.
const Part = "files"

// Converger writes the units' files, stages policy overrides and reloads
// services. It serves the commits of one command.
type Converger struct {
	Root    disk.Root
	Store   *store.Store
	Console diag.Console
	// Out takes what a dry run would change.
	Out io.Writer

	// attached maps the resources that the command attaches to their paths as typed.
	attached map[unitstate.Digest]string
	// told is what has been said, which other units and hooks would only repeat.
	told []string
}

// InUse lists the blobs that the record of files refers to.
func InUse(s *store.Store) ([]unitstate.Digest, error) {
	return render.Digests(s, overrides.NoteDigests)
}

// Attached notes that the command attaches a resource, so that a bad one fails
// the command and is named as the user typed it.
func (c *Converger) Attached(blob unitstate.Digest, path string) {
	if c.attached == nil {
		c.attached = map[unitstate.Digest]string{}
	}
	c.attached[blob] = path
}

// firstTime reports whether text has yet to be said.
func (c *Converger) firstTime(text string) bool {
	if slices.Contains(c.told, text) {
		return false
	}
	c.told = append(c.told, text)
	return true
}

// Part implements txn.Converger.
func (*Converger) Part() string { return Part }

// Follows implements txn.Converger.
func (*Converger) Follows(kind unitstate.Kind) bool { return !kind.FirewallOnly() }

// Converge implements txn.Converger. It writes files and stages overrides, and
// leaves reloading services and cleaning up to finish.
func (c *Converger) Converge(ctx context.Context, state *unitstate.State, kind unitstate.Kind) (finish func() unitstate.Outcome) {
	tracker, err := c.open(kind)
	if err != nil {
		return func() unitstate.Outcome { return unitstate.Outcome{NotInForce: err} }
	}
	recoverErr := tracker.Recover()
	changes, outcome := c.writeFiles(tracker, state)
	c.reportChanges(changes, kind)
	return func() unitstate.Outcome {
		outcome.Changed = len(changes) > 0 || len(tracker.PendingReloads()) > 0 && !c.Root.Scratch()
		outcome.NotInForce = errors.Join(recoverErr, outcome.NotInForce, c.reloadServices(ctx, tracker), tracker.CleanUp())
		if len(changes) > 0 {
			// Drop the copies that were kept in case of a failure. Sync reports any trouble with it.
			_ = c.Store.Collect(InUse)
		}
		return outcome
	}
}

// Tracker returns the record of files, for reading.
func (c *Converger) Tracker() (*render.Tracker, error) { return c.open(unitstate.Ordinary) }

func (c *Converger) open(kind unitstate.Kind) (*render.Tracker, error) {
	options := render.Options{Root: c.Root, DryRun: c.Store.DryRun(), NoServices: c.Root.Scratch(), Thorough: kind.Thorough()}
	options.Warn = func(format string, args ...any) {
		if text := fmt.Sprintf(format, args...); c.firstTime(text) {
			c.Console.Warn("%s", text)
		}
	}
	switch kind {
	case unitstate.SyncRetry:
		options.Retry = render.RetryAll
	case unitstate.Sync, unitstate.SetOverrides: // so that the same apply succeeds once the cause of a failed check is fixed
		options.Retry = render.RetryHarmless
	default:
	}
	return render.Open(c.Store, options)
}

// writeFiles converges each owner's files by themselves, so that one's failure stops no other.
func (c *Converger) writeFiles(tracker *render.Tracker, state *unitstate.State) (all []render.Change, outcome unitstate.Outcome) {
	owners := state.UnitNames()
	for _, target := range state.Overrides.Targets() {
		owners = append(owners, overrides.Direct{Target: target}.Owner())
	}
	// Those that have gone give up their paths first.
	gone := slices.DeleteFunc(tracker.Owners(), func(owner string) bool { return slices.Contains(owners, owner) })
	owners = append(gone, owners...)

	// An owner that meets a conflict is tried again at the end, by when the other may have made way.
	var failed, refused []error
	for i, firstTries := 0, len(owners); i < len(owners); i++ {
		owner := owners[i]
		changes, err := c.writeOwner(tracker, state, owner)
		all = append(all, changes...)
		conflict, conflicts := errors.AsType[*render.ConflictError](err)
		_, badOverrides := errors.AsType[*overrides.RefusedError](err)
		switch {
		case conflicts && i < firstTries:
			owners = append(owners, owner)
		case err == nil, conflicts && catchingUp(state, owner, conflict.Other):
		case conflicts && conflict.Other == overrides.Direct{Target: unitstate.Horizon}.Owner():
			failed = append(failed, render.NotInForce(owner, fmt.Errorf(`%q holds what "overrides apply" staged; run: portcullis overrides clear`, conflict.OtherPath)))
		case !badOverrides:
			failed = append(failed, render.NotInForce(owner, err))
		case c.firstTime(err.Error()):
			refused = append(refused, err)
		}
	}
	return all, unitstate.Outcome{NotInForce: errors.Join(failed...), Refused: errors.Join(refused...)}
}

// reportChanges prints a dry run's diff, and what a sync had to repair. The
// changes of any other command were asked for.
func (c *Converger) reportChanges(changes []render.Change, kind unitstate.Kind) {
	const shown = 10
	for i, change := range changes {
		switch {
		case c.Store.DryRun():
			fmt.Fprint(c.Out, change.Diff)
		case kind.Thorough() && i < shown:
			c.Console.Note("%s %s", change.Action, change.Path)
		case kind.Thorough() && i == shown:
			c.Console.Note("and %s", diag.Count(len(changes)-shown, "more file"))
		}
	}
}

// catchingUp reports whether two owners are units of one application, of which
// one has hooks to run before they can be expected to agree.
func catchingUp(state *unitstate.State, a, b string) bool {
	first, second := state.Units[a], state.Units[b]
	return first != nil && second != nil && unitstate.ApplicationOf(a) == unitstate.ApplicationOf(b) &&
		(len(first.Pending) > 0 || len(second.Pending) > 0 || !first.Applied.Equal(second.Applied))
}

func (c *Converger) writeOwner(tracker *render.Tracker, state *unitstate.State, owner string) ([]render.Change, error) {
	if target, ok := overrides.TargetOf(owner); ok {
		direct := overrides.Direct{Tracker: tracker, Target: target}
		if applied, on := state.Overrides[target]; on {
			return direct.WriteAll(applied)
		}
		return direct.Clear()
	}
	unit := state.Units[owner]
	if unit == nil || unit.Applied == nil || unit.Applied.Charm == "" {
		if !slices.Contains(tracker.Owners(), owner) {
			return nil, nil
		}
		return tracker.Write(owner, render.FileSet{})
	}
	plain, err := render.NewRenderer(tracker, render.Unit{Name: owner, Inputs: *unit.Applied, Values: unit.Values, Related: unit.Related})
	if err != nil {
		return nil, err
	}
	renderer := overrides.Renderer{Renderer: *plain}
	if spec := plain.Manifest.Overrides; spec != nil {
		renderer.FileName = state.Applications[unitstate.ApplicationOf(owner)].Charm.Resources[spec.Resource]
		renderer.AttachedPath = c.attached[unit.Applied.Resources[spec.Resource]]
	}
	return renderer.WriteAll()
}

func (c *Converger) reloadServices(ctx context.Context, tracker *render.Tracker) error {
	pending := tracker.PendingReloads()
	if len(pending) == 0 || c.Root.Scratch() {
		return nil
	}
	names := make([]string, len(pending))
	for i, s := range pending {
		names[i] = s.Name
		if c.Store.DryRun() && s.Restart {
			fmt.Fprintln(c.Out, "would restart", s.Name)
		} else if c.Store.DryRun() {
			fmt.Fprintln(c.Out, "would reload", s.Name)
		}
	}
	if c.Store.DryRun() {
		return nil
	}
	defer c.Console.Progress("reloading " + strings.Join(names, ", "))()
	var systemd service.Systemd
	defer systemd.Close()
	return tracker.Reload(ctx, &systemd)
}
