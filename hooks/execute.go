package hooks

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"portcullis/hooks/action"
	"portcullis/hooks/process"
	"portcullis/hooks/toolapi"
	"portcullis/unitstate"
)

// execute runs a program in the unit's context, and returns the draft that its
// tools made. A hook is for the last of events. A command has one event with no kind,
// which may name a relation. An action has no event, and is the only one with a task.
func (r *Runner) execute(ctx context.Context, state *unitstate.State, unit string, events []unitstate.Event, program process.Program, task *action.Task) (*draft, int, error) {
	var event unitstate.Event
	if len(events) > 0 {
		event = events[len(events)-1]
	}
	id, changes := toolapi.NewContextID(unit, event.Hook(), r.Store.Dir()), &draft{store: r.Store, unit: unit, begin: beginHook(state, unit, events)}
	running, end := context.WithCancel(ctx)
	defer end()
	changes.end = end
	tools, err := r.Links.ForHooks()
	if err != nil {
		return nil, 0, err
	}
	var session toolapi.Session = hookSession{unitTools{r, unit, changes.state}, changes}
	if task != nil {
		session = actionSession{session, task}
	}
	server, err := toolapi.Serve(id, session, r.Tools)
	if err != nil {
		return nil, 0, err
	}
	if event.Kind != "" {
		defer r.Console.Progress("running hook " + event.Hook() + " of " + unit)()
	}
	program.Env, program.Timeout = append(r.hookEnv(state, id, event, tools), program.Env...), r.timeout()
	status, err := process.Run(running, program)
	server.Close() // so that no late call changes the draft while it is read
	switch {
	case changes.rebootNow != nil && ctx.Err() == nil:
		changes.changes, status, err = []toolapi.Change{*changes.rebootNow}, 0, nil
	case errors.Is(err, syscall.ENOEXEC):
		err = fmt.Errorf(`%w; start the file with a "#!" line, such as #!/bin/sh`, err)
	case errors.Is(err, fs.ErrNotExist) && isBrokenLink(program.Path):
		err = fmt.Errorf("%w; it is a link to nothing, so fix the charm and refresh it", err)
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf(`%w; install the program that its "#!" line names`, err)
	case errors.Is(err, fs.ErrPermission):
		err = fmt.Errorf("%w; make it executable, on a file system that is not mounted noexec", err)
	}
	return changes, status, err
}

func isBrokenLink(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}
