package hooks

import (
	"context"
	"errors"

	"portcullis/hooks/toolapi"
	"portcullis/unitstate"
	"portcullis/unitstate/relation"
	"portcullis/unitstate/secret"
)

// unitTools is the part of a toolapi.Session that is the same inside a hook and outside one.
type unitTools struct {
	runner *Runner
	unit   string
	// load returns the state as the session sees it.
	load func() (*unitstate.State, error)
}

// View implements toolapi.Session.
func (t unitTools) View(part toolapi.Part) (toolapi.UnitView, error) {
	state, err := t.load()
	if err != nil {
		return toolapi.UnitView{}, err
	}
	return toolapi.ViewOf(state, t.unit, part)
}

// Relation implements toolapi.Session.
func (t unitTools) Relation(query toolapi.RelationQuery) (*toolapi.RelationView, error) {
	state, err := t.load()
	if err != nil {
		return nil, err
	}
	return toolapi.RelationOf(state, t.unit, query)
}

// Secret implements toolapi.Session.
func (t unitTools) Secret(query secret.Query) (unitstate.SecretContent, error) {
	state, err := t.load()
	if err != nil {
		return nil, err
	}
	return secret.Read(state, t.unit, query)
}

// Resource implements toolapi.Session.
func (t unitTools) Resource(name string) (string, error) {
	state, err := t.runner.Store.Load()
	if err != nil {
		return "", err
	}
	return t.runner.Dirs.Resource(state, t.unit, name)
}

// hookSession answers the tools of a running hook from its draft.
type hookSession struct {
	unitTools
	*draft
}

// directSession answers a tool that is called outside any hook. Each change is
// a commit of its own, which does not wait for the hook lock.
type directSession struct {
	unitTools
	ctx context.Context // a session lasts for one call of a tool
}

// Session returns the session in which a tool acts for the unit outside a hook.
func (r *Runner) Session(ctx context.Context, unit string) toolapi.Session {
	return directSession{unitTools{r, unit, r.Store.Load}, ctx}
}

func (directSession) Changes() ([]toolapi.Change, error) { return nil, nil }

func (s directSession) Apply(change toolapi.Change) ([]string, error) {
	warnings, result, err := s.runner.commitChange(s.ctx, change, s.unit, change.String()+" ("+s.unit+")")
	if err != nil {
		return nil, err
	}
	if change.Open == nil && change.Close == nil { // a port wakes nobody
		return warnings, errors.Join(result.Err(), s.runner.settleSince(s.ctx, result))
	}
	if result.After.Applications[unitstate.ApplicationOf(s.unit)].Adopted {
		s.runner.Console.Warn("Juju runs %[1]s and was not told, so the next sync undoes this; to make it last: juju-exec %[1]s '%[2]s'", s.unit, change)
	}
	return warnings, result.Err()
}

func (r *Runner) commitChange(ctx context.Context, change toolapi.Change, unit, reason string) (warnings []string, result unitstate.Result, err error) {
	result, err = r.Committer.Commit(ctx, unitstate.Change{Reason: reason, Edit: func(state *unitstate.State) (err error) {
		defer relation.Watch(state, unit)()
		warnings, err = change.Apply(state, unit)
		return err
	}})
	return warnings, result, err
}

// ChangeExposure makes an expose or unexpose. Inside a hook it joins that
// hook's draft, and the result is zero.
func (r *Runner) ChangeExposure(ctx context.Context, change toolapi.Change) (warnings []string, result unitstate.Result, err error) {
	if id := r.hookContext(); id != "" && !r.Store.DryRun() {
		warnings, err = toolapi.Client{ID: id}.Apply(change)
		return warnings, result, err
	}
	return r.commitChange(ctx, change, "", change.String())
}

// View returns the state to report on: inside a hook, with that hook's changes.
func (r *Runner) View() (*unitstate.State, error) {
	state, err := r.Store.Load()
	id := r.hookContext()
	if err != nil || id == "" {
		return state, err
	}
	changes, _ := toolapi.Client{ID: id}.Changes() // a hook that has ended has none
	if drafted := state.Clone(); (&draft{unit: id.Unit(), changes: changes}).replay(drafted) == nil {
		return drafted, nil
	}
	return state, nil
}
