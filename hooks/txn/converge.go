package txn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"portcullis/unitstate"
	"portcullis/unitstate/store"
)

// Converger makes one part of the machine follow the state.
type Converger interface {
	// Part names its lock, and its problems in status.
	Part() string
	// Follows reports whether a change of this kind can affect the part.
	Follows(unitstate.Kind) bool
	// Converge changes what differs from state, which is the newest and is its
	// own to change. It leaves whatever may be slow, such as reloading a service,
	// to finish, which is called once the later parts have converged. The part's
	// lock is held throughout. A part that fails must stay as it was.
	Converge(ctx context.Context, state *unitstate.State, kind unitstate.Kind) (finish func() unitstate.Outcome)
}

// Converge is the second half of Commit alone: it makes the machine follow the
// stored state, as after a change of that kind. It can be repeated at any time.
func (c *Committer) Converge(ctx context.Context, kind unitstate.Kind) unitstate.Outcome {
	var signals signalHold
	signals.hold(c.Console)
	defer signals.release()
	c.prefetch(kind)
	return c.converge(ctx, kind)
}

func (c *Committer) prefetch(kind unitstate.Kind) {
	if c.Prefetch != nil && kind != unitstate.Note {
		c.Prefetch(kind)
	}
}

func (c *Committer) converge(ctx context.Context, kind unitstate.Kind) unitstate.Outcome {
	parts := slices.DeleteFunc(slices.Clone(c.Convergers), func(part Converger) bool { return !part.Follows(kind) })
	return c.convergeParts(ctx, kind, parts)
}

// convergeParts converges the first part around the others. Each has a lock, so
// that concurrent callers go one at a time and the last works from the newest
// state. One part's failure does not stop the rest.
func (c *Committer) convergeParts(ctx context.Context, kind unitstate.Kind, parts []Converger) unitstate.Outcome {
	if len(parts) == 0 {
		return unitstate.Outcome{}
	}
	part, later := parts[0], parts[1:]
	unlock := c.Store.Locks.TryLock(part.Part())
	if unlock == nil {
		if !c.Store.DryRun() {
			// The lock's holder may be waiting for a service, and closing a port must not.
			c.convergeParts(ctx, kind, later) // they run again below, and are reported there
		}
		var err error
		if unlock, err = c.Store.Locks.Lock(ctx, part.Part()); err != nil {
			return unitstate.Outcome{NotInForce: err}
		}
	}
	defer unlock()
	state, err := c.Store.Load()
	if err != nil {
		return unitstate.Outcome{NotInForce: err}
	}
	finish := part.Converge(ctx, state, kind)
	others := c.convergeParts(ctx, kind, later)
	own := finish()

	problem, cause := store.ProblemRecord(c.Store, part.Part()), ""
	if own.NotInForce != nil && state.Commit.Generation > 0 { // no record may come before a state
		cause = own.NotInForce.Error()
	}
	if kind.Thorough() {
		err = problem.RemoveLeftovers()
	}
	if err := problem.Save(cause); err != nil {
		c.Console.Warn("status may be out of date: %v", err)
	}
	return unitstate.Outcome{
		Changed:    own.Changed || others.Changed,
		NotInForce: errors.Join(own.NotInForce, err, others.NotInForce),
		Refused:    errors.Join(own.Refused, others.Refused),
	}
}

// Problem is a part of the machine that the last converge could not put in force.
type Problem struct {
	// Part is "files", which takes in overrides and services, or "firewall".
	Part  string `json:"part" yaml:"part"`
	Cause string `json:"cause" yaml:"cause"`
}

// Problems returns what was not in force when each of the parts last converged.
func Problems(s *store.Store, parts ...string) []Problem {
	var problems []Problem
	for _, part := range parts {
		cause, err := store.ProblemRecord(s, part).Load()
		if err != nil {
			cause = fmt.Sprint("unknown: ", err)
		}
		if cause != "" {
			problems = append(problems, Problem{Part: part, Cause: cause})
		}
	}
	return problems
}

// Restore replaces a damaged state and damaged records with their copies, while
// no part converges. The caller then converges on what came back.
func (c *Committer) Restore(ctx context.Context) (store.Restored, error) {
	for _, part := range c.Convergers {
		unlock, err := c.Store.Locks.Lock(ctx, part.Part())
		if err != nil {
			return store.Restored{}, err
		}
		defer unlock()
	}
	return c.Store.Restore(ctx)
}
