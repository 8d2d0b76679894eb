// Package listing asks a real Juju's agent for a unit's ports, and knows when
// there is no need to. Each question takes the lock that all hooks on the machine
// share, and the answer can change only while something else holds that lock.
package listing

import (
	"context"
	"errors"

	"portcullis/hooks/juju"
	"portcullis/unitstate/ports"
	"portcullis/unitstate/store"
)

// name is that of the record of answers, and of its lock.
const name = "juju-ports"

// Lister asks Juju's agent from outside any hook.
type Lister struct {
	Juju  juju.Juju
	Store *store.Store
}

// Answer is what a unit said of its ports.
type Answer struct {
	Listed ports.Opened `json:"listed,omitempty"`
	// Expected is what the caller believed to be open when it asked.
	Expected []ports.Range `json:"expected,omitempty"`
	Log      position      `json:"log,omitzero"`
}

// Watched reports whether the agent has a log in which a later hook would show.
func (a Answer) Watched() bool { return a.Log.Inode != 0 }

func (l Lister) record() store.Record[map[string]Answer] {
	return store.NewRecord[map[string]Answer](l.Store, name)
}

// Recent returns the unit's last answer, unless it is known to have run a hook or a command since.
func (l Lister) Recent(unit string) (Answer, bool) {
	answers, _ := l.record().Load() // without it, the unit is asked again
	answer, asked := answers[unit]
	return answer, asked && !ranSince(l.Juju.Root, unit, answer.Log)
}

// Ask lists the unit's ports, and keeps the answer for Recent. A unit that is
// gone, for which the error is juju.ErrUnitGone, counts as having none.
func (l Lister) Ask(ctx context.Context, unit string, expected []ports.Range) (ports.Opened, error) {
	before := endOfLog(l.Juju.Root)
	listed, err := l.Juju.PortsOf(ctx, unit)
	if err != nil && !errors.Is(err, juju.ErrUnitGone) {
		return nil, err
	}
	// A record with no state beside it would look like a state that was lost.
	if state, loadErr := l.Store.Load(); loadErr == nil && state.Commit.Generation > 0 {
		_ = l.keep(ctx, unit, Answer{Listed: listed, Expected: expected, Log: pastQuestion(l.Juju.Root, unit, before)}) // at worst it is asked again
	}
	return listed, err
}

func (l Lister) keep(ctx context.Context, unit string, answer Answer) error {
	unlock, err := l.Store.Locks.Lock(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	answers, _ := l.record().Load() // a damaged record is replaced
	if answers == nil {
		answers = map[string]Answer{}
	}
	answers[unit] = answer
	return errors.Join(l.record().RemoveLeftovers(), l.record().Save(answers))
}
