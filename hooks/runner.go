// Package hooks runs a charm's hooks. A Runner takes a unit's next event, runs its
// hook on a draft, and commits the draft if the hook succeeds. The packages below
// it hold the other ways to change a machine, and the reports on one.
package hooks

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"portcullis/hooks/toolapi"
	"portcullis/hooks/toollinks"
	"portcullis/hooks/txn"
	"portcullis/hooks/unitdir"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/environ"
	"portcullis/unitstate/store"
)

// DefaultTimeout is long enough for a hook that installs packages from a slow mirror.
const DefaultTimeout = 30 * time.Minute

// Runner runs hooks and commands for the units of one machine.
type Runner struct {
	Root      disk.Root
	Store     *store.Store
	Committer *txn.Committer
	Dirs      unitdir.Dirs
	Links     toollinks.Links
	// Tools runs the hook tools whose calls are relayed to this process. It may be nil.
	Tools toolapi.Tools

	Console diag.Console
	// Stdout and Stderr take what hooks print. Writing to them must not wait.
	Stdout, Stderr io.Writer
	// Env is the caller's environment.
	Env environ.Vars
	// Timeout bounds each hook, and the wait for the hook lock. Zero means DefaultTimeout.
	Timeout time.Duration
}

func (r *Runner) timeout() time.Duration { return cmp.Or(r.Timeout, DefaultTimeout) }

// NestedError refuses a command that would run a hook from inside one.
type NestedError struct {
	Command string
	// Context is empty if the caller had cleared its environment.
	Context string
}

func (e *NestedError) Error() string {
	have, detach := "", "start it with setsid"
	if e.Context != "" {
		have, detach = fmt.Sprintf(", have context %q", e.Context), "unset JUJU_CONTEXT_ID"
	}
	return fmt.Sprintf("%s cannot be called from within a hook%s\n"+
		"hooks run one at a time; call the hook tools directly, or for a daemon that outlives its hook, %s", e.Command, have, detach)
}

// hookContext returns the context of the hook of this machine that the caller is in, or "".
func (r *Runner) hookContext() toolapi.ContextID {
	if id := toolapi.ContextID(r.Env.Get("JUJU_CONTEXT_ID")); id.Of(r.Store.Dir()) {
		return id
	}
	return ""
}

// OutsideHook returns a *NestedError if the caller is in a hook of this machine.
func (r *Runner) OutsideHook(command string) error {
	if id := r.hookContext(); id != "" {
		return &NestedError{Command: command, Context: string(id)}
	}
	return nil
}

// Runnable returns the unit's application, unless its hooks are not ours to run.
func Runnable(state *unitstate.State, unit string) (*unitstate.Application, error) {
	_, app, err := state.Unit(unit)
	if err != nil {
		return nil, err
	}
	return app, unitstate.NotAdopted(unitstate.ApplicationOf(unit), app)
}

// isRunnable is Runnable as a Request's Check.
func isRunnable(unit string) unitstate.Edit {
	return func(state *unitstate.State) error {
		_, err := Runnable(state, unit)
		return err
	}
}
