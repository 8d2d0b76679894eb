package hooks

import (
	"time"

	"portcullis/unitstate"
)

// Safety is what the operator said about a change that might shut them out.
type Safety struct {
	Force         bool
	ConfirmWithin time.Duration
}

// guard runs under the commit lock, after an edit and before it is stored.
func (m *Machine) guard(_, _ *unitstate.State) error { return nil }
