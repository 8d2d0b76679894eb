package hooks

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"portcullis/hooks/unitdir"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/relation"
)

// nestedPatience is how long a process that a hook started waits for the hook
// to end, before it concludes that the hook is waiting for it.
const nestedPatience = 3 * time.Second

// Request says what a command wants the hook lock for.
type Request struct {
	// Command is the command's name, and Subject what it acts on.
	Command, Subject string
	// Check, if set, is tried on the present state first, so that bad input
	// neither waits for the lock nor creates it.
	Check unitstate.Edit
}

func (r Request) String() string { return strings.TrimSpace(r.Command + " " + r.Subject) }

// Operation is one command's hold on the hook lock, during which it may commit
// several times and run several hooks.
type Operation struct {
	runner *Runner
	// total is the result of all its commits. Only the last converge counts, as
	// that one has seen them all.
	total       unitstate.Result
	interrupted bool
	// recopy lists the units whose charm is to be copied again, even if it is the same one.
	recopy []string
	// rebooting lists the units whose hook ended with juju-reboot --now.
	rebooting []string
	settling  settling
}

// Check returns the error that Do would refuse the request with, before it takes any lock.
func (r *Runner) Check(request Request) error {
	if err := r.OutsideHook(request.Command); err != nil {
		return err
	}
	state, err := r.Store.Load()
	if err == nil && request.Check != nil {
		err = request.Check(state)
	}
	return err
}

// Do runs work under the hook lock, and then the hooks that its commits call for.
// It returns their errors, and what the operation's commits left not in force.
func (r *Runner) Do(ctx context.Context, request Request, work func(*Operation) error) error {
	if err := r.Check(request); err != nil {
		return err
	}
	unlock, err := r.lock(ctx, request)
	if err != nil {
		return err
	}
	op := &Operation{runner: r}
	if op.settling.start, err = r.Store.Load(); err == nil {
		err = errors.Join(work(op), op.finish(ctx), op.adviseOnReboots())
	}
	if op.total.Stored {
		KeepTimer(context.WithoutCancel(ctx), r, false)
	}
	if unlock(); op.interrupted {
		r.Console.Interrupted()
	}
	if err == nil {
		return op.total.Err()
	}
	if err = errors.Join(err, op.total.Outcome.Err()); op.total.Stored {
		return diag.AfterDiskFault(err, "part of the change is stored, and the command may have to be given again")
	}
	return err
}

// adviseOnReboots says how to go on without a reboot. It comes last, since
// that does not apply to a hook that the operation has gone on to drop.
func (op *Operation) adviseOnReboots() error {
	if len(op.rebooting) == 0 {
		return nil
	}
	state, err := op.runner.Store.Load()
	if err != nil {
		return err
	}
	for _, unit := range slices.Compact(op.rebooting) {
		if state.Units[unit] != nil && !relation.Dying(state, unit) && len(relation.Due(state, unit)) > 0 {
			op.runner.Console.Note("reboot, or go on without by: portcullis resolved %s", unit)
		}
	}
	return nil
}

func (r *Runner) lock(ctx context.Context, request Request) (unlock func(), err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(r.timeout(), func() {
		cancel(fmt.Errorf("timed out after %s; try again when that ends, or pass a longer --timeout", r.timeout()))
	}).Stop()
	defer time.AfterFunc(nestedPatience, func() {
		if holder := r.Store.Locks.Holder(unitdir.HookLock); holder.PID != 0 && holder.PID == sessionStarter() {
			cancel(&NestedError{Command: request.Command})
		}
	}).Stop()
	unlock, err = r.Store.Locks.LockAs(ctx, unitdir.HookLock, request.String())
	if nested, ok := errors.AsType[*NestedError](err); ok {
		return nil, nested
	}
	return unlock, err
}

// sessionStarter returns the process that started the session that we are in, or
// 0. Each hook has a session of its own, so this finds the runner of our hook
// even under sudo, which hides the hook's environment.
func sessionStarter() int {
	session, err := unix.Getsid(0)
	if err != nil {
		return 0
	}
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(session) + "/status") // gone if the hook has ended
	_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
	parent, _, _ := strings.Cut(rest, "\n")
	pid, _ := strconv.Atoi(parent)
	return pid
}

// Commit commits an ordinary change. A failure to converge is not its error, but
// is kept for the end of the operation.
func (op *Operation) Commit(ctx context.Context, reason string, edit unitstate.Edit) error {
	result, err := op.runner.Committer.Commit(ctx, unitstate.Change{Reason: reason, Edit: edit})
	if err != nil {
		return err
	}
	op.settling.changed = true
	op.total.Stored = op.total.Stored || result.Stored
	op.total.Outcome = unitstate.Outcome{NotInForce: result.NotInForce, Refused: errors.Join(op.total.Refused, result.Refused)}
	return nil
}

// Interrupted reports whether a signal has asked the command to stop.
func (op *Operation) Interrupted() bool { return op.interrupted }

// Failed reports whether one of the unit's hooks has failed in this operation.
func (op *Operation) Failed(unit string) bool { return slices.Contains(op.settling.failed, unit) }

// Recopy has the units' charm copied again before their next hook, even if it is the same one.
func (op *Operation) Recopy(units ...string) { op.recopy = append(op.recopy, units...) }

// prepare returns the newest state and the unit's charm folder. It first brings
// that folder up to date, and attaches the unit's new storage.
func (op *Operation) prepare(unit string) (*unitstate.State, string, error) {
	state, err := op.runner.Store.Load()
	if err != nil {
		return nil, "", err
	}
	app, err := Runnable(state, unit)
	if err == nil {
		err = attachStorage(op.runner, state, unit)
	}
	if err != nil {
		return nil, "", err
	}
	dir, err := op.runner.Dirs.Prepare(unit, app.Charm, slices.Contains(op.recopy, unit))
	op.recopy = slices.DeleteFunc(op.recopy, func(name string) bool { return name == unit })
	return state, dir, err
}
