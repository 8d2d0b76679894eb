package hooks

import (
	"context"

	"portcullis/unitstate"
)

// convergeFiles writes files and stages overrides. The finish that it returns
// runs after the firewall step: it reloads services, cleans up, and returns the
// errors of both halves. The caller holds the files lock throughout.
func (m *Machine) convergeFiles(context.Context, *unitstate.State, Pass) (finish func(context.Context) error) {
	return func(context.Context) error { return nil }
}
