package hooks

import (
	"context"
	"errors"
	"fmt"

	"portcullis/unitstate"
	"portcullis/unitstate/diag"
)

// Each part of converging has a lock, so that concurrent callers take turns and
// the last one works from the newest state. The files lock is the outer one.
const (
	filesLock    = "files"
	firewallLock = "firewall"
)

// Pass says how thorough a converge is. The zero Pass follows a commit.
type Pass struct {
	// Sync looks for drift and leftovers too, where that costs more than a port
	// call should pay.
	Sync bool
	// Retry tries again with files that took a service down last time.
	Retry bool
}

// ConvergeError says what is committed but not in force.
type ConvergeError struct{ Err error }

func (e *ConvergeError) Error() string { return e.Err.Error() }
func (e *ConvergeError) Unwrap() error { return e.Err }

// Stands reports whether the commit that gave err was stored.
func Stands(err error) bool {
	_, unmet := errors.AsType[*ConvergeError](err)
	return err == nil || unmet
}

// converge brings files, then the firewall, then services into line with the
// state. A part that fails keeps its last good form, and the others still run.
func (m *Machine) converge(ctx context.Context, pass Pass) error {
	unlock := m.Store.TryLock(filesLock)
	if unlock == nil {
		if !m.DryRun {
			// Whoever has the lock may be waiting for a service. Closing a port must not.
			_ = m.enforce(ctx, pass) // runs again below, and is reported there
		}
		var err error
		if unlock, err = m.Store.Lock(ctx, filesLock); err != nil {
			return &ConvergeError{Err: err}
		}
	}
	defer unlock()
	state, err := m.Store.Load()
	if err != nil {
		return err
	}
	finish := m.convergeFiles(state, pass)
	firewallErr := m.enforce(ctx, pass)
	return errors.Join(m.outcome(filesLock, pass, finish(ctx)), firewallErr)
}

// enforce converges the firewall alone.
func (m *Machine) enforce(ctx context.Context, pass Pass) error {
	unlock, err := m.Store.Lock(ctx, firewallLock)
	if err != nil {
		return &ConvergeError{Err: err}
	}
	defer unlock()
	state, err := m.Store.Load()
	if err != nil {
		return err
	}
	state, err = m.settlePending(ctx, state, pass)
	return m.outcome(firewallLock, pass, errors.Join(err, m.convergeFirewall(ctx, state, pass)))
}

// Problem is a part of the state that the last converge could not put in force.
type Problem struct {
	// Part is "files", which takes in overrides and services, or "firewall".
	Part  string `json:"part" yaml:"part"`
	Cause string `json:"cause" yaml:"cause"`
}

// OnceError is a fault that fails the command which brought it, but that status
// shows in a place of its own and later commands go on from: a bad policy ZIP.
// A step returns it alone or joined, with errors.Join, to other errors.
type OnceError struct{ Err error }

func (e *OnceError) Error() string { return e.Err.Error() }
func (e *OnceError) Unwrap() error { return e.Err }

// splitOnce parts the *OnceErrors in a tree of joined errors from the rest.
func splitOnce(err error) (once, lasting error) {
	switch e := err.(type) { //nolint:errorlint // it walks the tree itself
	case *OnceError:
		return e, nil
	case *ConvergeError:
		return splitOnce(e.Err)
	case diag.Problems:
	case interface{ Unwrap() []error }:
		for _, part := range e.Unwrap() {
			o, l := splitOnce(part)
			once, lasting = errors.Join(once, o), errors.Join(lasting, l)
		}
		return once, lasting
	}
	return nil, err
}

func (m *Machine) problemRecord(part string) unitstate.Record[string] {
	return unitstate.NewRecord[string](m.Store, part+"-problem")
}

// outcome notes for status how a part ended. The caller holds the part's lock.
func (m *Machine) outcome(part string, pass Pass, err error) error {
	record, cause := m.problemRecord(part), ""
	if _, lasting := splitOnce(err); lasting != nil {
		cause = lasting.Error()
	}
	if pass.Sync {
		err = errors.Join(err, record.RemoveLeftovers())
	}
	if saveErr := record.Save(cause); saveErr != nil {
		m.Warn("status may be out of date: %v", saveErr)
	}
	if err == nil {
		return nil
	}
	return &ConvergeError{Err: err}
}

// Problems returns what is committed but was not in force when last converged.
func (m *Machine) Problems() []Problem {
	var problems []Problem
	for _, part := range []string{filesLock, firewallLock} {
		cause, err := m.problemRecord(part).Load()
		if err != nil {
			cause = fmt.Sprint("unknown: ", err)
		}
		if cause != "" {
			problems = append(problems, Problem{Part: part, Cause: cause})
		}
	}
	return problems
}
