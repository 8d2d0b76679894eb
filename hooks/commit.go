package hooks

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"portcullis/hooks/process"
	"portcullis/unitstate"
)

// Edit changes the state under the commit lock. It must be brief, so large
// inputs are read, checked and put as blobs beforehand. If it fails, nothing is stored.
type Edit func(*unitstate.State) error

// Commit stores the edit and converges the machine. reason names the command
// for history, and must hold no secret. After a *ConvergeError the commit stands.
func (m *Machine) Commit(ctx context.Context, reason string, edit Edit) error {
	return m.commitThen(ctx, reason, edit, m.converge)
}

// commitPure is Commit for an edit that may run twice. On a machine with no state
// it is tried first, so that a refusal does not create the folder and its lock.
func (m *Machine) commitPure(ctx context.Context, reason string, edit Edit) error {
	if _, err := os.Stat(m.Store.Dir()); errors.Is(err, fs.ErrNotExist) {
		if err := edit(unitstate.New()); err != nil {
			return err
		}
	}
	return m.Commit(ctx, reason, edit)
}

// commitFirewall is Commit for an edit that can affect only the firewall. It
// converges nothing else, and so never waits for a service.
func (m *Machine) commitFirewall(ctx context.Context, reason string, edit Edit) error {
	return m.commitThen(ctx, reason, edit, m.enforce)
}

func (m *Machine) commitThen(ctx context.Context, reason string, edit Edit, converge func(context.Context, Pass) error) error {
	var release func()
	var edited *unitstate.State
	var generation uint64
	err := m.update(ctx, reason, func(state *unitstate.State) error {
		release, edited, generation = m.holdSignals(), state, state.Commit.Generation
		return edit(state)
	})
	if release != nil {
		defer release()
	}
	if err != nil {
		return err
	}
	if !m.DryRun {
		m.committed = true
		m.wrote = m.wrote || edited.Commit.Generation != generation // an edit that changes nothing is not stored
	}
	return converge(context.WithoutCancel(ctx), Pass{})
}

// update stores the edit without converging. Every commit passes through here,
// so none can miss the lock-out guards or the means to roll it back.
func (m *Machine) update(ctx context.Context, reason string, edit Edit) error {
	var changes []string
	_, err := m.Store.Update(ctx, reason, func(state *unitstate.State) error {
		m.expire(state)
		before := state.Clone()
		if err := edit(state); err != nil {
			return err
		}
		state.Remember(before, reason)
		if m.DryRun {
			changes = unitstate.Difference(before, state)
		}
		if err := m.checkEnforceable(ctx, before, state); err != nil {
			return err
		}
		return m.guard(ctx, reason, before, state)
	})
	if err != nil {
		return err
	}
	for _, change := range changes {
		fmt.Fprintln(m.Stdout, change)
	}
	return nil
}

// holdSignals keeps a dropped connection or a first interrupt from stopping a
// change halfway. A second interrupt ends the process; sync then finishes the work.
func (m *Machine) holdSignals() (release func()) {
	signals := make(chan os.Signal, 1)
	process.Catch(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	go func() {
		interrupted := false
		for sig := range signals {
			switch {
			case sig == syscall.SIGHUP, sig == syscall.SIGPIPE:
			case interrupted:
				m.Warn("stopped halfway; finish the change with: portcullis sync")
				_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			default:
				interrupted = true
				m.Note("finishing the change first; interrupt again to stop halfway")
			}
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
	}
}
