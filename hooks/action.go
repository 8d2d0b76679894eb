package hooks

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"

	"portcullis/hooks/action"
	"portcullis/hooks/process"
	"portcullis/hooks/toolapi"
	"portcullis/unitstate"
	"portcullis/unitstate/store"
)

// Actions returns the actions that an application's charm declares.
func Actions(s *store.Store, state *unitstate.State, name string) (map[string]action.Action, error) {
	app, err := state.Application(name)
	if err == nil {
		err = unitstate.NotAdopted(name, app)
	}
	if err != nil {
		return nil, err
	}
	actions, err := action.ReadDir(app.Charm.Source, s.Charms.Dir(app.Charm.Digest))
	if len(actions) == 0 {
		err = errors.Join(err, s.Charms.Check(app.Charm.Digest))
	}
	return actions, err
}

// RunAction runs an action on a unit. As in Juju, its changes commit if it exits
// with 0, even after action-fail, and its failure leaves the unit in no error
// state. The task is nil if it never began. Otherwise the task says how it ended,
// and err is about what followed, or is an interrupt.
func RunAction(ctx context.Context, r *Runner, unit string, request action.Request) (task *action.Task, err error) {
	asked := Request{Command: "run-action", Subject: unit + " " + request.Name, Check: isRunnable(unit)}
	err = r.Do(ctx, asked, func(op *Operation) error {
		state, dir, err := op.prepare(unit)
		if err != nil {
			return err
		}
		id, err := nextTask(r.Store)
		if err != nil {
			return err
		}
		task = action.Start(id, unit, request)
		program := process.Program{Path: charmProgram(dir, filepath.Join("actions", request.Name)), Dir: dir, Env: task.Env()}
		if program.Path == "" {
			task.Finish(1, fmt.Errorf("action not implemented on unit %q", unit))
			return nil
		}
		program.Stdout, program.Stderr = task.Streams()
		changes, status, err := r.execute(ctx, state, unit, nil, program, task)
		if err == nil && status != 0 {
			err = fmt.Errorf("exit status %d", status)
		}
		if err == nil {
			err = op.Commit(ctx, asked.String(), changes.replay)
		}
		if err == nil {
			task.Finish(0, nil)
			return nil
		}
		failed := op.failure(unit, "", status, err)
		if task.Finish(failed.Status, failed.Err); op.interrupted {
			return failed
		}
		return nil
	})
	return task, err
}

// lastTask is the record of the highest number that a task has had.
func lastTask(s *store.Store) store.Record[int] { return store.NewRecord[int](s, "last-task") }

// nextTask returns a number that no task has had. The caller holds the hook lock.
func nextTask(s *store.Store) (string, error) {
	record := lastTask(s)
	last, err := record.Load()
	if err != nil {
		return "", err
	}
	return strconv.Itoa(last + 1), errors.Join(record.RemoveLeftovers(), record.Save(last+1))
}

// actionSession is the session of an action: a hook's, and the action tools too.
type actionSession struct {
	toolapi.Session
	task *action.Task
}

func (s actionSession) View(part toolapi.Part) (toolapi.UnitView, error) {
	if part == toolapi.ActionPart {
		return toolapi.UnitView{Params: s.task.Params()}, nil
	}
	return s.Session.View(part)
}

func (s actionSession) Apply(change toolapi.Change) ([]string, error) {
	if change.Reboot != nil {
		return nil, errors.New("juju-reboot is not supported when running an action.") //nolint:revive,staticcheck // Juju's words
	}
	if change.Action != nil {
		return nil, s.task.Update(*change.Action)
	}
	return s.Session.Apply(change)
}
