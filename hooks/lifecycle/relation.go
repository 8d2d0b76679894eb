package lifecycle

import (
	"context"
	"errors"
	"strings"

	"portcullis/hooks"
	"portcullis/hooks/network"
	"portcullis/hooks/remote"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/relation"
)

// Integrate relates two endpoints, each named as "APP[:ENDPOINT]", and runs the hooks that follow.
func (m *Manager) Integrate(ctx context.Context, a, b string) error {
	return m.changeRelations(ctx, hooks.Request{Command: "integrate", Subject: a + " " + b, Check: func(state *unitstate.State) error {
		_, err := relation.Add(state, a, b)
		return err
	}}, "")
}

// IntegrateRemote relates "APP:ENDPOINT" to the applications that a file describes, or
// brings those relations up to date. text is the file's.
func (m *Manager) IntegrateRemote(ctx context.Context, local, file string, text []byte) error {
	request := hooks.Request{Command: "integrate", Subject: local + " --remote"}
	// A misspelt endpoint is the user's fault rather than the file's, so it is looked for first.
	request.Check = func(state *unitstate.State) error { return relation.CheckRemote(state, local) }
	if err := m.Runner.Check(request); err != nil {
		return err
	}
	app, endpoint, _ := strings.Cut(local, ":")
	remotes, warnings, err := remote.Parse(file, text, endpoint)
	if err != nil {
		return err
	}
	diag.WarnAll(m.Runner.Console, warnings)
	var leftOut []*unitstate.Relation
	request.Check = func(state *unitstate.State) (err error) {
		leftOut, err = relation.SetRemote(state, local, remotes...)
		return err
	}
	// New data may be what a failed hook needs.
	err = m.changeRelations(ctx, request, app)
	for _, r := range leftOut {
		_, other := r.SidesOf(app)
		m.Runner.Console.Note("%s is not in %s, and stays related with its access; end that with: portcullis remove-relation %d", other.Application, file, r.ID)
	}
	return err
}

// RemoveRelation removes the relation that names mean to relation.Named. It stays
// until every unit has run relation-broken, unless Force is set.
func (m *Manager) RemoveRelation(ctx context.Context, names []string) error {
	var id int
	request := hooks.Request{Command: "remove-relation", Subject: strings.Join(names, " "), Check: func(state *unitstate.State) error {
		r, err := relation.Named(state, names...)
		if err == nil {
			id = r.ID
			relation.Remove(state, r)
		}
		return err
	}}
	return m.Runner.Do(ctx, request, func(op *hooks.Operation) error {
		if err := op.Commit(ctx, request.String(), request.Check); err != nil {
			return err
		}
		state, err := m.Runner.Store.Load()
		if err != nil {
			return err
		}
		err = op.RunPending(ctx, relation.UnitsLeaving(state, id)...)
		if m.Force && !op.Interrupted() { // A unit that waits for a reboot holds it up with no error.
			if err != nil {
				m.Runner.Console.Warn("%v", hooks.WithoutAdvice(err))
			}
			err = op.Commit(ctx, request.String()+" --force", func(state *unitstate.State) error {
				return relation.Delete(state, id)
			})
		}
		return errors.Join(err, m.removeDetached(ctx, op))
	})
}

// changeRelations commits the request's Check as its edit, and lets the units settle.
// Those of the application retry, if not empty, also run the hooks that they failed or did not reach before.
func (m *Manager) changeRelations(ctx context.Context, request hooks.Request, retry string) error {
	return m.Runner.Do(ctx, request, func(op *hooks.Operation) error {
		// A new subordinate must not inherit the folder of one whose removal was cut short.
		if err := op.Tidy(); err != nil {
			return err
		}
		var units []string
		err := op.Commit(ctx, request.String(), func(state *unitstate.State) error {
			if err := request.Check(state); err != nil {
				return err
			}
			updateRelations(state)
			units = state.UnitsOf(retry)
			return nil
		})
		if err != nil {
			return err
		}
		return op.RunPending(ctx, units...)
	})
}

// updateRelations follows any change that adds units or relations.
func updateRelations(state *unitstate.State) {
	attachSubordinates(state)
	relation.Update(state, network.PrimaryAddress)
}

// AddPeerRelations gives the applications in a state of format 1 the relations of their
// peer endpoints. Each unit runs the hooks for them with its next pending ones, or at update-status.
func AddPeerRelations(state *unitstate.State) {
	for _, name := range state.ApplicationNames() {
		if !state.Applications[name].Adopted {
			relation.AddPeers(state, name)
		}
	}
	updateRelations(state)
}
