package hooks

import (
	"context"
	"errors"
)

// Sync brings the machine into line with the state, repairs drift, and removes
// what killed commands left behind. With nothing to do it writes nothing.
func (m *Machine) Sync(ctx context.Context, retry bool) error {
	state, err := m.Store.Load()
	if err != nil {
		return err
	}
	if state.Commit.Generation == 0 {
		m.Note("nothing to do: no state is stored in %s", m.Store.Dir())
		return m.Store.Collect()
	}
	adoptedErr := m.refreshAdopted(ctx, state)
	defer m.holdSignals()()
	return errors.Join(
		adoptedErr,
		m.converge(ctx, Pass{Sync: true, Retry: retry}),
		m.refreshNames(ctx, state),
		m.collectUnits(),
		m.Store.Collect(),
	)
}
