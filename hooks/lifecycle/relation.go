package lifecycle

import (
	"context"
	"errors"
	"strings"

	"portcullis/hooks"
	"portcullis/hooks/network"
	"portcullis/unitstate"
	"portcullis/unitstate/relation"
)

// Integrate relates two endpoints, each named as "APP[:ENDPOINT]", and runs the hooks that follow.
func (m *Manager) Integrate(ctx context.Context, a, b string) error {
	return m.changeRelations(ctx, hooks.Request{Command: "integrate", Subject: a + " " + b, Check: func(state *unitstate.State) error {
		_, err := relation.Add(state, a, b)
		return err
	}})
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
		if err != nil && m.Force && !op.Interrupted() {
			m.Runner.Console.Warn("%v", err)
			err = op.Commit(ctx, request.String()+" --force", func(state *unitstate.State) error {
				relation.Delete(state, id)
				return nil
			})
		}
		return errors.Join(err, m.removeDetached(ctx, op))
	})
}

// changeRelations commits the request's Check as its edit, and lets the units settle.
func (m *Manager) changeRelations(ctx context.Context, request hooks.Request) error {
	return m.Runner.Do(ctx, request, func(op *hooks.Operation) error {
		// A new subordinate must not inherit the folder of one whose removal was cut short.
		if err := op.Tidy(); err != nil {
			return err
		}
		return op.Commit(ctx, request.String(), func(state *unitstate.State) error {
			if err := request.Check(state); err != nil {
				return err
			}
			updateRelations(state)
			return nil
		})
	})
}

// updateRelations follows any change that adds units or relations.
func updateRelations(state *unitstate.State) {
	attachSubordinates(state)
	relation.Update(state, network.PrimaryAddress)
}

// AddPeerRelations gives the applications of a state from before there were
// relations those of their peer endpoints. Each unit runs the hooks for them along with its next pending ones.
func AddPeerRelations(state *unitstate.State) {
	for _, name := range state.ApplicationNames() {
		if !state.Applications[name].Adopted {
			relation.AddPeers(state, name)
		}
	}
	updateRelations(state)
}
