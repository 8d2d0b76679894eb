package hooks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"portcullis/hooks/process"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/relation"
)

// Hook runs the named hook of a unit, passing its output through. A hook that the
// charm lacks counts as a success. If it is the unit's next or failed hook, the
// other pending ones follow.
func (r *Runner) Hook(ctx context.Context, unit, name string, in InRelation) error {
	return r.Do(ctx, Request{Command: "hook", Subject: unit + " " + name, Check: isRunnable(unit)}, func(op *Operation) error {
		state, dir, err := op.prepare(unit)
		if err != nil {
			return err
		}
		event, err := in.hookEvent(state, unit, name)
		if err != nil {
			return err
		}
		if hookProgram(dir, event) == "" {
			if near := diag.Nearest(name, hookNames(dir)); near != "" {
				r.Console.Warn("%s has no hook %q, so nothing ran; did you mean %q?", unit, name, near)
			}
		}
		if due := relation.Due(state, unit); len(due) > 0 && due[0] == event || relation.Blocked(state, unit) && state.Units[unit].Failure.Event == event {
			op.settling.resume(state, unit)
			return op.runRound(ctx, unit, r.Stdout)
		}
		return op.runHook(ctx, state, dir, unit, []unitstate.Event{event}, r.Stdout)
	})
}

// Resolve clears a unit's failed hook, by running it again or, without retry, by
// skipping it. Then the unit runs its pending hooks.
func (r *Runner) Resolve(ctx context.Context, unit string, retry bool) error {
	var next unitstate.Event
	findNext := func(state *unitstate.State) error {
		if _, err := Runnable(state, unit); err != nil {
			return err
		}
		switch failure, due := state.Units[unit].Failure, relation.Due(state, unit); {
		case failure != nil:
			next = failure.Event
		case len(due) > 0:
			next = due[0]
		default:
			return fmt.Errorf("unit %q is not in an error state; run a hook with: portcullis hook %s NAME", unit, unit)
		}
		return nil
	}
	return r.Do(ctx, Request{Command: "resolved", Subject: unit, Check: findNext}, func(op *Operation) error {
		state := op.settling.start
		err := findNext(state)
		switch {
		case err != nil:
		case !retry:
			err = op.Skip(ctx, "resolved "+unit+" --no-retry", unit, next)
		case !slices.Contains(relation.Due(state, unit), next):
			err = op.RunEvent(ctx, unit, next)
		}
		if err != nil {
			return err
		}
		op.settling.resume(state, unit)
		return op.RunPending(ctx)
	})
}

// RunEvent runs the hook for an event that need not be pending.
func (op *Operation) RunEvent(ctx context.Context, unit string, event unitstate.Event) error {
	state, dir, err := op.prepare(unit)
	if err != nil {
		return err
	}
	return op.runHook(ctx, state, dir, unit, []unitstate.Event{event}, op.runner.Stderr)
}

// Skip counts an event as done without running its hook.
func (op *Operation) Skip(ctx context.Context, reason, unit string, event unitstate.Event) error {
	return op.Commit(ctx, reason, func(state *unitstate.State) error { return markDone(state, state, unit, []unitstate.Event{event}, nil) })
}

// runHook runs the hook of the last event, and on success commits its draft and
// marks all the events done. A failure is noted for status, and changes nothing else.
// start and dir are what prepare has just returned.
func (op *Operation) runHook(ctx context.Context, start *unitstate.State, dir, unit string, events []unitstate.Event, stdout io.Writer) error {
	r, event, charm := op.runner, events[len(events)-1], start.Applications[unitstate.ApplicationOf(unit)].Charm
	reason, program := "hook "+unit+" "+event.Hook(), handler(charm, dir, event)
	commit := func(changes *draft) error {
		return op.Commit(ctx, reason, func(state *unitstate.State) error { return markDone(state, start, unit, events, changes) })
	}
	for _, event := range events {
		if r.Store.DryRun() && relation.HasHook(charm, event) {
			fmt.Fprintf(r.Stdout, "would run hook %s of %s\n", event.Hook(), unit)
		}
	}
	if r.Store.DryRun() || program == "" {
		return commit(nil)
	}
	changes, status, err := r.execute(ctx, start, unit, events, process.Program{Path: program, Dir: dir, Stdout: stdout, Stderr: r.Stderr}, nil)
	if err == nil && status != 0 {
		err = fmt.Errorf("exit status %d", status)
	}
	if err == nil && changes.rebootNow != nil {
		op.settling.failed, op.rebooting = append(op.settling.failed, unit), append(op.rebooting, unit)
		r.Console.Warn("%s wants a reboot before it can finish hook %q", unit, event.Hook())
		return op.Commit(ctx, reason+" wants a reboot", changes.replay)
	}
	if err == nil {
		err = commit(changes)
	}
	if err == nil {
		return nil
	}
	op.settling.failed = append(op.settling.failed, unit)
	if status != 0 && changes.loggedError != "" {
		fmt.Fprintf(r.Stderr, "%s logged an error: %s\n", unit, strings.TrimSpace(changes.loggedError))
	}
	failed := op.failure(unit, event.Hook(), status, err)
	_ = unitTools{runner: r, unit: unit}.Log("ERROR", fmt.Sprintf("hook %q failed: %v", event.Hook(), failed.Err)) // the caller is told as well
	_, err = r.Committer.Commit(ctx, unitstate.Change{Kind: unitstate.Note, Reason: reason + " failed", Edit: func(state *unitstate.State) error {
		relation.Done(state, start, unit, events[:len(events)-1]...)
		state.Units[unit].Fail(events, relation.Due(state, unit), failed.Err.Error())
		return nil
	}})
	return errors.Join(failed, err)
}

// markDone records the events as handled, with the changes of their hook, if one
// ran. start is the state when it began.
func markDone(state, start *unitstate.State, name string, events []unitstate.Event, changes *draft) error {
	unit, app, err := state.Unit(name)
	if err == nil {
		err = unit.Done(app, events...)
	}
	if err == nil && changes != nil {
		err = changes.replay(state)
	}
	// This comes last, as a relation-broken hook may write to the relation that goes with it.
	relation.Done(state, start, name, events...)
	if err != nil {
		return err
	}
	return relation.Snapshot(state, name)
}

// beginHook returns the edit that gives the hook of the last event its view, in which the events before it are done.
func beginHook(start *unitstate.State, unit string, events []unitstate.Event) unitstate.Edit {
	return func(state *unitstate.State) (err error) {
		if len(events) > 1 {
			err = markDone(state, start, unit, events[:len(events)-1], nil)
		}
		if len(events) > 0 {
			relation.Begin(state, unit, events[len(events)-1])
		}
		return err
	}
}
