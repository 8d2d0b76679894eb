package hooks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"portcullis/hooks/process"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
)

// Hook runs one hook of a unit, passing its output through. A hook that the
// charm lacks counts as a success. If it is the unit's next pending hook, the
// other pending ones follow.
func (r *Runner) Hook(ctx context.Context, unit string, event unitstate.Event) error {
	request := Request{Command: "hook", Subject: unit + " " + event.Hook(), Check: isRunnable(unit)}
	return r.Do(ctx, request, func(op *Operation) error {
		state, dir, err := op.prepare(unit)
		if err != nil {
			return err
		}
		if hookProgram(dir, event) == "" {
			if near := diag.Nearest(event.Hook(), hookNames(dir)); near != "" {
				r.Console.Warn("%s has no hook %q, so nothing ran; did you mean %q?", unit, event.Hook(), near)
			}
		}
		if pending := state.Units[unit].Pending; len(pending) > 0 && pending[0] == event {
			return op.runPending(ctx, unit, r.Stdout)
		}
		return op.runHook(ctx, unit, []unitstate.Event{event}, r.Stdout)
	})
}

// Resolve clears a unit's failed hook, by running it again or, without retry,
// by skipping it. Then the unit runs its pending hooks.
func (r *Runner) Resolve(ctx context.Context, unit string, retry bool) error {
	var next unitstate.Event
	findNext := func(state *unitstate.State) error {
		if _, err := Runnable(state, unit); err != nil {
			return err
		}
		switch u := state.Units[unit]; {
		case u.Failure != nil:
			next = u.Failure.Event
		case len(u.Pending) > 0:
			next = u.Pending[0]
		default:
			return fmt.Errorf("unit %q is not in an error state; run a hook with: portcullis hook %s NAME", unit, unit)
		}
		return nil
	}
	return r.Do(ctx, Request{Command: "resolved", Subject: unit, Check: findNext}, func(op *Operation) error {
		state, err := r.Store.Load()
		if err == nil {
			err = findNext(state)
		}
		switch {
		case err != nil:
		case !retry:
			err = op.Commit(ctx, "resolved "+unit+" --no-retry", markDone(unit, next))
		case !slices.Contains(state.Units[unit].Pending, next):
			err = op.RunEvent(ctx, unit, next)
		}
		if err != nil {
			return err
		}
		return op.RunPending(ctx, unit)
	})
}

// RunPending runs the units' pending hooks, whose output goes to standard error.
// A unit stops at its first failure; the other units go on.
func (op *Operation) RunPending(ctx context.Context, units ...string) (err error) {
	for _, unit := range units {
		if !op.interrupted {
			err = errors.Join(err, op.runPending(ctx, unit, op.runner.Stderr))
		}
	}
	return err
}

// RunEvent runs the hook for an event that need not be pending.
func (op *Operation) RunEvent(ctx context.Context, unit string, event unitstate.Event) error {
	return op.runHook(ctx, unit, []unitstate.Event{event}, op.runner.Stderr)
}

// runPending runs one unit's pending hooks. An event for which the charm has no
// hook shares the commit of the next for which it has one, so that the unit's
// files do not change before that hook has succeeded.
func (op *Operation) runPending(ctx context.Context, unit string, stdout io.Writer) error {
	for {
		state, dir, err := op.prepare(unit)
		if err != nil || len(state.Units[unit].Pending) == 0 {
			return err
		}
		events := state.Units[unit].Pending
		handled := slices.IndexFunc(events, func(event unitstate.Event) bool { return hookProgram(dir, event) != "" })
		if handled >= 0 && !op.runner.Store.DryRun() {
			events = events[:handled+1]
		}
		if err := op.runHook(ctx, unit, events, stdout); err != nil {
			return err
		}
	}
}

// runHook runs the hook of the last event, and on success commits its draft and
// marks all the events done. A failure is noted for status, and changes nothing else.
func (op *Operation) runHook(ctx context.Context, unit string, events []unitstate.Event, stdout io.Writer) error {
	r := op.runner
	state, dir, err := op.prepare(unit)
	if err != nil {
		return err
	}
	event := events[len(events)-1]
	reason, program, done := "hook "+unit+" "+event.Hook(), hookProgram(dir, event), markDone(unit, events...)
	if r.Store.DryRun() {
		for _, hook := range unitstate.Hooks(events) {
			fmt.Fprintf(r.Stdout, "would run hook %s of %s\n", hook, unit)
		}
	}
	if r.Store.DryRun() || program == "" {
		return op.Commit(ctx, reason, done)
	}
	changes, status, err := r.execute(ctx, state, unit, event, process.Program{Path: program, Dir: dir, Stdout: stdout, Stderr: r.Stderr}, nil)
	if err == nil && status != 0 {
		err = fmt.Errorf("exit status %d", status)
	}
	if err == nil {
		err = op.Commit(ctx, reason, func(state *unitstate.State) error {
			if err := done(state); err != nil {
				return err
			}
			return changes.replay(state)
		})
	}
	if err == nil {
		return nil
	}
	failed := op.failure(unit, event.Hook(), status, err)
	_ = unitTools{r, unit}.Log("ERROR", fmt.Sprintf("hook %q failed: %v", event.Hook(), failed.Err)) // the caller is told as well
	_, err = r.Committer.Commit(ctx, unitstate.Change{Kind: unitstate.Note, Reason: reason + " failed", Edit: func(state *unitstate.State) error {
		state.Units[unit].Fail(events, failed.Err.Error())
		return nil
	}})
	return errors.Join(failed, err)
}

// markDone returns the edit that records the events as handled.
func markDone(name string, events ...unitstate.Event) unitstate.Edit {
	return func(state *unitstate.State) error {
		unit, app, err := state.Unit(name)
		if err != nil {
			return err
		}
		return unit.Done(app, events...)
	}
}

// hookProgram returns what runs for an event in the charm folder dir, or "".
func hookProgram(dir string, event unitstate.Event) string {
	return charmProgram(dir, filepath.Join("hooks", event.Hook()))
}

// charmProgram returns the charm's dispatch file, or else its file at path, or "".
// Symlinks are left unresolved, as charms tell hooks apart by their own name.
func charmProgram(dir, path string) string {
	for _, name := range []string{"dispatch", path} {
		if info, err := os.Lstat(filepath.Join(dir, name)); err == nil && !info.IsDir() {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

func hookNames(dir string) []string {
	entries, _ := os.ReadDir(filepath.Join(dir, "hooks")) // a charm need have none
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}
