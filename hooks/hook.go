package hooks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"portcullis/hooks/process"
	"portcullis/hooks/toolapi"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
)

// HookError is a hook or command that did not succeed.
type HookError struct {
	Unit string
	// Hook is empty for a command.
	Hook string
	// Status is what a shell would report: the exit status, 128 plus the signal,
	// or 1 if the hook timed out, could not start or could not commit.
	Status int
	Err    error
}

func (e *HookError) Error() string {
	if e.Hook == "" {
		return e.summary()
	}
	return fmt.Sprintf("%s\nfix the cause, then run it again with: portcullis hook %s %s\n"+
		"if the fix is in the charm, give the unit the new one with: portcullis refresh %s --path CHARM",
		e.summary(), e.Unit, e.Hook, unitstate.ApplicationOf(e.Unit))
}

func (e *HookError) summary() string {
	what := "the command on " + e.Unit
	if e.Hook != "" {
		what = fmt.Sprintf("hook %q of %s", e.Hook, e.Unit)
	}
	return fmt.Sprintf("%s failed, and none of its changes were made: %v", what, e.Err)
}

func (e *HookError) Unwrap() error { return e.Err }

func (t *turn) failure(unit, hook string, status int, err error) *HookError {
	if cut, ok := errors.AsType[*process.CutShortError](err); ok {
		t.interrupted = t.interrupted || cut.Interrupted
		if cut.Signal != 0 {
			status = 128 + int(cut.Signal)
		} else {
			err = fmt.Errorf("%w (--timeout allows longer)", err)
		}
	}
	return &HookError{Unit: unit, Hook: hook, Status: max(status, 1), Err: err}
}

// Hook runs one hook of a unit, passing its output through. A hook that the
// charm lacks counts as a success. If the unit was owed this hook next, the
// others that it is owed follow.
func (m *Machine) Hook(ctx context.Context, unit, hook string) error {
	check := func(state *unitstate.State) error { _, err := runnable(state, unit); return err }
	return m.takeTurn(ctx, "hook", unit+" "+hook, check, func(t *turn) error {
		state, dir, err := t.prepare(unit)
		if err != nil {
			return err
		}
		if hookProgram(dir, hook) == "" {
			t.warnOfSlip(dir, unit, hook)
		}
		if pending := state.Units[unit].Pending; len(pending) > 0 && pending[0] == hook {
			return t.runPending(ctx, unit, t.Stdout)
		}
		return t.runHook(ctx, unit, []string{hook}, t.Stdout)
	})
}

func (t *turn) warnOfSlip(dir, unit, hook string) {
	entries, _ := os.ReadDir(filepath.Join(dir, "hooks")) // a charm need have none
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if near := diag.Nearest(hook, names); near != "" {
		t.Warn("%s has no hook %q, so nothing ran; did you mean %q?", unit, hook, near)
	}
}

// Resolve clears a unit's failed hook, by running it again or, without retry,
// by passing over it. Then the unit runs the hooks that it is still owed.
func (m *Machine) Resolve(ctx context.Context, unit string, retry bool) error {
	var next string
	check := func(state *unitstate.State) error {
		if _, err := runnable(state, unit); err != nil {
			return err
		}
		switch u := state.Units[unit]; {
		case u.Failure != nil:
			next = u.Failure.Hook
		case len(u.Pending) > 0:
			next = u.Pending[0]
		default:
			return fmt.Errorf("unit %q is not in an error state; run a hook with: portcullis hook %s NAME", unit, unit)
		}
		return nil
	}
	return m.takeTurn(ctx, "resolved", unit, check, func(t *turn) error {
		state, err := t.Store.Load()
		if err == nil {
			err = check(state)
		}
		switch {
		case err != nil:
		case !retry:
			err = t.passOver(ctx, "resolved "+unit+" --no-retry", unit, next)
		case !slices.Contains(state.Units[unit].Pending, next):
			err = t.runHook(ctx, unit, []string{next}, t.Stderr)
		}
		if err != nil {
			return err
		}
		return t.runPending(ctx, unit, t.Stderr)
	})
}

func (t *turn) passOver(ctx context.Context, reason, unit string, hooks ...string) error {
	return t.commit(ctx, reason, func(state *unitstate.State) error {
		state.Done(unit, hooks...)
		return nil
	})
}

// runOwed runs the hooks that the applications' units are owed. A unit stops at
// its first failure; the other units go on.
func (t *turn) runOwed(ctx context.Context, apps ...string) error {
	state, err := t.Store.Load()
	if err != nil {
		return err
	}
	for _, app := range apps {
		for _, unit := range state.UnitsOf(app) {
			if len(state.Units[unit].Pending) > 0 && !t.interrupted {
				err = errors.Join(err, t.runPending(ctx, unit, t.Stderr))
			}
		}
	}
	return err
}

// runPending runs what one unit is owed. Hooks that the charm lacks share the
// commit of the next that it has, so they cannot settle the unit ahead of it.
func (t *turn) runPending(ctx context.Context, unit string, stdout io.Writer) error {
	for {
		state, dir, err := t.prepare(unit)
		if err != nil || len(state.Units[unit].Pending) == 0 {
			return err
		}
		hooks := state.Units[unit].Pending
		if i := slices.IndexFunc(hooks, func(hook string) bool { return hookProgram(dir, hook) != "" }); i >= 0 && !t.DryRun {
			hooks = hooks[:i+1]
		}
		if err := t.runHook(ctx, unit, hooks, stdout); err != nil {
			return err
		}
	}
}

// runHook runs the last of hooks, and on success commits its draft and marks
// them all done. A failure is noted for status, and changes nothing else.
func (t *turn) runHook(ctx context.Context, unit string, hooks []string, stdout io.Writer) error {
	state, dir, err := t.prepare(unit)
	if err != nil {
		return err
	}
	hook := hooks[len(hooks)-1]
	reason, program := "hook "+unit+" "+hook, hookProgram(dir, hook)
	if t.DryRun {
		for _, hook := range hooks {
			fmt.Fprintf(t.Stdout, "would run hook %s of %s\n", hook, unit)
		}
	}
	if t.DryRun || program == "" {
		return t.passOver(ctx, reason, unit, hooks...)
	}
	changes, status, err := t.execute(ctx, state, unit, hook, process.Program{Path: program, Dir: dir, Stdout: stdout, Stderr: t.Stderr})
	if err == nil && status != 0 {
		err = fmt.Errorf("exit status %d", status)
	}
	if err == nil {
		err = t.commit(ctx, reason, func(state *unitstate.State) error {
			state.Done(unit, hooks...)
			return changes.Replay(state)
		})
	}
	if err == nil {
		return nil
	}
	failed := t.failure(unit, hook, status, err)
	_ = t.log(unit, "ERROR", fmt.Sprintf("hook %q failed: %v", hook, failed.Err)) // the caller is told as well
	err = t.update(ctx, reason+" failed", func(state *unitstate.State) error {
		state.Fail(unit, hooks, failed.Err.Error())
		return nil
	})
	return errors.Join(failed, err)
}

// hookProgram returns what runs for a hook in the charm folder dir, or "".
// Symlinks are left unresolved, as charms tell hooks apart by their own name.
func hookProgram(dir, hook string) string {
	for _, name := range []string{"dispatch", filepath.Join("hooks", hook)} {
		if info, err := os.Lstat(filepath.Join(dir, name)); err == nil && !info.IsDir() {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

// execute runs a program in the unit's context, and returns the draft that its
// tools made. hook is empty for a command.
func (t *turn) execute(ctx context.Context, state *unitstate.State, unit, hook string, program process.Program) (*toolapi.Draft, int, error) {
	id, changes := toolapi.NewContextID(unit, hook, t.Store.Dir()), toolapi.New(t.Store, unit)
	tools, err := t.toolsDir()
	if err != nil {
		return nil, 0, err
	}
	server, err := toolapi.Serve(id, hookSession{unitSession: unitSession{t.Machine, unit}, Draft: changes})
	if err != nil {
		return nil, 0, err
	}
	defer server.Close()
	if hook != "" {
		defer t.Progress("running hook " + hook + " of " + unit)()
	}
	program.Env, program.Timeout, program.Warn = t.hookEnv(state, id, hook, tools), t.timeout(), t.Warn
	status, err := process.Run(ctx, program)
	switch {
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
