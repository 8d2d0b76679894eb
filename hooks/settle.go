package hooks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"portcullis/hooks/unitdir"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/relation"
)

// MaxRounds is how often a command goes round the units before it concludes that
// their charms wake each other for ever. In a round, a unit runs each hook once at most.
const MaxRounds = 100

// settling is what an Operation knows about which units it should run.
type settling struct {
	// start is the state before the operation changed anything.
	start *unitstate.State
	// named are the units that the command is for, in its order.
	named []string
	// failed are the units whose hooks have failed in this operation. None is tried twice.
	failed []string
	// warned are the held units that the operator has been told of.
	warned []string
	// changed is set by each commit, and cleared once the units have settled.
	changed bool
	// stopped is set when no more hooks are to run.
	stopped bool
}

func (s *settling) name(units ...string) {
	for _, unit := range units {
		if !slices.Contains(s.named, unit) {
			s.named = append(s.named, unit)
		}
	}
}

// resume names a unit that an earlier command left unfinished, and every other that is not held.
func (s *settling) resume(state *unitstate.State, unit string) {
	s.name(unit)
	for _, other := range state.UnitNames() {
		if !held(state, state, other) {
			s.name(other)
		}
	}
}

// held reports whether a unit waits for the operator, as an earlier command left it failed, half set up or half removed.
func held(start, now *unitstate.State, unit string) bool {
	return !isNew(start, unit) && (start.Units[unit].Awaits(unitstate.ConfigChanged) || start.Units[unit].Awaits(unitstate.Start) ||
		relation.Blocked(now, unit) || now.Units[unit].Failure != nil && relation.Leaving(now, unit))
}

// isNew reports whether the unit has had no chance to run by start: it did not exist, or its principal was not installed.
func isNew(start *unitstate.State, unit string) bool {
	return start.Units[unit] == nil || relation.AwaitsPrincipal(start, unit)
}

// waiting returns the units that have hooks to run now.
func (s *settling) waiting(state *unitstate.State) []string {
	others := slices.DeleteFunc(state.UnitNames(), func(unit string) bool {
		return slices.Contains(s.named, unit) || !s.woken(state, unit) || held(s.start, state, unit)
	})
	return slices.DeleteFunc(slices.Concat(s.named, others), func(unit string) bool {
		_, err := Runnable(state, unit)
		return err != nil || slices.Contains(s.failed, unit) || relation.AwaitsPrincipal(state, unit) || len(relation.Due(state, unit)) == 0
	})
}

// woken reports whether the operation has changed something that the unit follows.
func (s *settling) woken(state *unitstate.State, unit string) bool {
	return isNew(s.start, unit) || !slices.Equal(s.start.Units[unit].Pending, state.Units[unit].Pending) ||
		!slices.EqualFunc(relation.Of(s.start, unit), relation.Of(state, unit), func(a, b relation.Place) bool { return a.ID == b.ID && a.Version == b.Version })
}

// warnOfHeld names the units that the operation has woken, and that could not follow.
func (s *settling) warnOfHeld(console diag.Console, state *unitstate.State) {
	for _, unit := range state.UnitNames() {
		switch {
		case slices.Contains(s.failed, unit) || slices.Contains(s.warned, unit):
		case relation.AwaitsPrincipal(state, unit) && (s.start.Units[unit] == nil || slices.Contains(s.named, unit)):
			s.warned = append(s.warned, unit)
			console.Warn("%s is installed only after its principal, and waits for: portcullis resolved %s", unit, state.Units[unit].Principal)
		case held(s.start, state, unit) && s.woken(state, unit):
			if due := relation.DueHooks(state, unit); len(due) > 0 {
				s.warned = append(s.warned, unit)
				console.Warn("%s has yet to run %s, and waits for: portcullis resolved %[1]s", unit, strings.Join(due, ", "))
			}
		}
	}
}

// RunPending runs the units' pending hooks, even those that failed before, and
// then the hooks of every unit that the operation has woken, until none is left.
// Their output goes to standard error. A unit stops at its first failure; the others go on.
func (op *Operation) RunPending(ctx context.Context, units ...string) (err error) {
	op.settling.name(units...)
	recurring := map[string]bool{}
	for round := 0; !op.settling.stopped && !op.interrupted; round++ {
		state, loadErr := op.runner.Store.Load()
		if loadErr != nil {
			return errors.Join(err, loadErr)
		}
		waiting := op.settling.waiting(state)
		if len(waiting) == 0 {
			op.settling.changed = false
			op.settling.warnOfHeld(op.runner.Console, state)
			break
		}
		// In a ring of charms, one round shows only the hook whose turn it is.
		if round > MaxRounds/2 {
			for _, unit := range waiting {
				recurring[strings.Join(relation.DueHooks(state, unit), ", ")+" of "+unit] = true
			}
		}
		if round == MaxRounds {
			op.settling.stopped = true
			return errors.Join(err, unsettled(slices.Sorted(maps.Keys(recurring)), waiting[0]))
		}
		for _, unit := range waiting {
			if !op.interrupted {
				err = errors.Join(err, op.runRound(ctx, unit, op.runner.Stderr))
			}
		}
	}
	return err
}

// RunNoHooks leaves pending the hooks that the operation's changes call for.
func (op *Operation) RunNoHooks() { op.settling.stopped = true }

// runRound runs one unit's hooks until it has none, or the next has already run
// in this round. An event for which the charm has no hook shares the commit of the
// next for which it has one, so that the unit's files do not change before that hook has succeeded.
func (op *Operation) runRound(ctx context.Context, unit string, stdout io.Writer) (err error) {
	defer func() {
		if err != nil {
			op.settling.failed = append(op.settling.failed, unit)
		}
	}()
	ran := map[unitstate.Event]bool{}
	for {
		state, dir, err := op.prepare(unit)
		if err != nil {
			return err
		}
		events, charm := relation.Due(state, unit), state.Applications[unitstate.ApplicationOf(unit)].Charm
		if len(events) == 0 || ran[events[0]] {
			return nil
		}
		handled := slices.IndexFunc(events, func(event unitstate.Event) bool { return handler(charm, dir, event) != "" })
		if handled >= 0 && !op.runner.Store.DryRun() {
			events = events[:handled+1]
		}
		for _, event := range events {
			ran[event] = true
		}
		if err := op.runHook(ctx, state, dir, unit, events, stdout); err != nil {
			return err
		}
	}
}

func unsettled(hooks []string, next string) error {
	return diag.Hinted(fmt.Errorf("the charms were still waking each other after %d rounds of hooks, and are stopped: %s", MaxRounds, strings.Join(hooks, "; ")),
		"look for a hook that writes a new value every time; refresh the charm, or go on with: portcullis resolved "+next)
}

// finish runs the hooks that the operation's commits have called for, and that its
// own work did not run. Their failures are not those of the hook or command that
// the user asked for, so their exit status does not pass through.
func (op *Operation) finish(ctx context.Context) error {
	if !op.settling.changed {
		return nil
	}
	err := op.RunPending(ctx)
	if _, hookFailed := errors.AsType[*HookError](err); hookFailed && !op.interrupted {
		return errors.New(err.Error())
	}
	return err
}

// settleSince runs the hooks that a commit outside any operation has called for.
// If a hook is running, it leaves them to the command that runs it.
func (r *Runner) settleSince(ctx context.Context, commit unitstate.Result) error {
	op := &Operation{runner: r, settling: settling{start: commit.Before, changed: true}}
	if len(op.settling.waiting(commit.After)) == 0 {
		return nil
	}
	unlock := r.Store.Locks.TryLock(unitdir.HookLock)
	if unlock == nil {
		return nil
	}
	defer unlock()
	return errors.Join(op.finish(ctx), op.total.Err())
}
