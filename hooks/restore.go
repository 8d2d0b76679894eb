package hooks

import (
	"context"
	"errors"
	"fmt"

	"portcullis/unitstate"
)

// Restore brings back the state and the records that are damaged, and converges
// on them. Large things are stored only once, so it names those that the
// operator must give again.
func (m *Machine) Restore(ctx context.Context) (unitstate.Restored, error) {
	done, err := m.restoreStore(ctx)
	if err != nil {
		return done, err
	}
	state, err := m.Store.Load()
	if err != nil {
		return done, err
	}
	if done.Any() && !m.DryRun {
		err = m.Sync(ctx, false)
	}
	var copies examination
	m.examineCopies(&copies, state)
	for _, lost := range copies.findings {
		err = errors.Join(err, fmt.Errorf("%s, and has no second; give it again with: %s", lost.Text, lost.Fix))
	}
	return done, err
}

func (m *Machine) restoreStore(ctx context.Context) (unitstate.Restored, error) {
	for _, name := range []string{filesLock, firewallLock} {
		unlock, err := m.Store.Lock(ctx, name)
		if err != nil {
			return unitstate.Restored{}, err
		}
		defer unlock()
	}
	return m.Store.Restore(ctx)
}
