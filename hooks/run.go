package hooks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"

	"portcullis/hooks/process"
	"portcullis/unitstate"
)

// Targets says which units a command is for.
type Targets struct {
	// Units may hold "app/leader".
	Units, Applications []string
	// All is every unit that is ours to run.
	All bool
}

// Units returns the names of the targets, each once, in the order of status.
func (r *Runner) Units(command string, targets Targets) ([]string, error) {
	if err := r.OutsideHook(command); err != nil {
		return nil, err
	}
	state, err := r.Store.Load()
	if err != nil {
		return nil, err
	}
	var named []string
	for _, app := range targets.Applications {
		if _, err := state.Application(app); err != nil {
			return nil, err
		}
		named = append(named, state.UnitsOf(app)...)
	}
	for _, unit := range targets.Units {
		if app, ok := strings.CutSuffix(unit, "/leader"); ok && state.Leader(app) != "" {
			unit = state.Leader(app)
		}
		named = append(named, unit)
	}
	for _, unit := range named {
		if _, err := Runnable(state, unit); err != nil {
			return nil, err
		}
	}
	units := slices.DeleteFunc(runnableUnits(state), func(unit string) bool { return !targets.All && !slices.Contains(named, unit) })
	if len(units) == 0 {
		return nil, fmt.Errorf("there is no unit to run it on in %s; add one with portcullis deploy or add-unit", r.Store.Dir())
	}
	return units, nil
}

// Command is shell text to run, and where its output goes.
type Command struct {
	// Name is the command line's own name, for messages.
	Name           string
	Script         string
	In             InRelation
	Stdout, Stderr io.Writer
}

func (c Command) program(dir string) process.Program {
	shell, err := exec.LookPath("/bin/bash")
	if err != nil {
		shell = "/bin/sh"
	}
	// The last line keeps bash from replacing itself with the script's last
	// command, whose death by a signal would then discard the draft. It is
	// hidden from "set -x".
	return process.Program{Path: shell, Args: []string{"-c", "--", c.Script + "\n\n{ exit; } 2>/dev/null"}, Dir: dir, Stdout: c.Stdout, Stderr: c.Stderr}
}

// Run runs a command in a unit's context and returns its exit status. Its
// changes commit whatever that is; a signal or a time-out discards them.
func (r *Runner) Run(ctx context.Context, unit string, command Command) (status int, err error) {
	err = r.Do(ctx, Request{Command: command.Name, Subject: unit, Check: isRunnable(unit)}, func(op *Operation) error {
		state, dir, err := op.prepare(unit)
		if err != nil {
			return err
		}
		event, err := command.In.event(state, unit, "")
		if err != nil {
			return err
		}
		changes, code, err := r.execute(ctx, state, unit, []unitstate.Event{event}, command.program(dir), nil)
		if status = code; err == nil {
			err = op.Commit(ctx, "run "+unit, changes.replay)
		}
		if err != nil {
			return op.failure(unit, "", status, err)
		}
		return nil
	})
	return status, err
}

// RunAlone runs a command for no unit, while no hook runs, and returns its exit status.
func (r *Runner) RunAlone(ctx context.Context, command Command) (status int, err error) {
	err = r.Do(ctx, Request{Command: command.Name}, func(op *Operation) error {
		program := command.program("")
		program.Env, program.Timeout = r.Env, r.timeout()
		if status, err = process.Run(ctx, program); err != nil {
			return op.failure("this machine", "", status, err)
		}
		return nil
	})
	return status, err
}

// Interrupted reports whether err came of a signal that asked us to stop.
func Interrupted(err error) bool {
	cut, ok := errors.AsType[*process.CutShortError](err)
	return ok && cut.Interrupted
}
