package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"portcullis/hooks/toolapi"
	"portcullis/unitstate"
)

const (
	// hookLock lets one hook run at a time. It is taken before any other lock.
	hookLock = "hook"
	// DefaultTimeout is long enough for a hook that installs packages from a slow mirror.
	DefaultTimeout = 30 * time.Minute
	// nestedPatience is how long a process that a hook started waits for the
	// hook to end, before it takes it that the hook is waiting for it.
	nestedPatience = 3 * time.Second
)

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
func (m *Machine) hookContext() toolapi.ContextID {
	if id := toolapi.ContextID(m.Env.Get("JUJU_CONTEXT_ID")); id.Of(m.Store.Dir()) {
		return id
	}
	return ""
}

// outsideHook returns a *NestedError if the caller is in a hook of this machine.
func (m *Machine) outsideHook(command string) error {
	if id := m.hookContext(); id != "" {
		return &NestedError{Command: command, Context: string(id)}
	}
	return nil
}

// turn is one command's hold on the hook lock. The command may commit several
// times; it fails if the last converge does, since that one has seen it all.
type turn struct {
	*Machine
	once, lasting error
	// interrupted is set once a signal has asked us to stop.
	interrupted bool
	// recopy lists the units whose charm is to be copied again, even if it is the same one.
	recopy []string
}

// takeTurn runs work under the hook lock. command is the command's name, and
// subject what it acts on. check, if not nil, is tried on the present state
// first, so that bad input neither waits for the lock nor creates it.
func (m *Machine) takeTurn(ctx context.Context, command, subject string, check Edit, work func(*turn) error) error {
	if err := m.outsideHook(command); err != nil {
		return err
	}
	state, err := m.Store.Load()
	if err == nil && check != nil {
		err = check(state)
	}
	if err != nil {
		return err
	}
	unlock, err := m.lockHooks(ctx, command, strings.TrimSpace(command+" "+subject))
	if err != nil {
		return err
	}
	defer unlock()
	t := &turn{Machine: m}
	if err = work(t); err != nil {
		m.committed = false
	}
	if unmet := errors.Join(t.once, t.lasting); unmet != nil {
		err = errors.Join(err, &ConvergeError{Err: unmet})
	}
	return err
}

func (m *Machine) timeout() time.Duration { return cmp.Or(m.Timeout, DefaultTimeout) }

func (m *Machine) lockHooks(ctx context.Context, command, holder string) (unlock func(), err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(m.timeout(), func() {
		cancel(fmt.Errorf("timed out after %s; try again when that ends, or pass a longer --timeout", m.timeout()))
	}).Stop()
	defer time.AfterFunc(nestedPatience, func() {
		if m.underHookOf(m.Store.Holder(hookLock)) {
			cancel(&NestedError{Command: command})
		}
	}).Stop()
	unlock, err = m.Store.LockAs(ctx, hookLock, holder)
	if nested, ok := errors.AsType[*NestedError](err); ok {
		return nil, nested
	}
	return unlock, err
}

// underHookOf reports whether the lock's holder started the session that we are
// in: whether we are part of its hook, as under sudo, though no variable says so.
func (m *Machine) underHookOf(holder string) bool {
	session, err := unix.Getsid(0)
	if err != nil {
		return false
	}
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(session) + "/status") // gone if the hook has ended
	_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
	parent, _, _ := strings.Cut(rest, "\n")
	return parent != "" && strings.HasSuffix(holder, ", process "+parent)
}

// commit is Commit, except that a failure to converge is kept for the end of the turn.
func (t *turn) commit(ctx context.Context, reason string, edit Edit) error {
	err := t.Commit(ctx, reason, edit)
	if !Stands(err) {
		return err
	}
	once, lasting := splitOnce(err)
	t.once, t.lasting = errors.Join(t.once, once), lasting
	return nil
}

// RunningHook says which command holds the hook lock, or "" if none does.
func (m *Machine) RunningHook() string { return m.Store.Holder(hookLock) }

// runnable returns the unit's application, unless its hooks are not ours to run.
func runnable(state *unitstate.State, unit string) (*unitstate.Application, error) {
	_, app, err := state.Unit(unit)
	if err != nil {
		return nil, err
	}
	return app, notAdopted(unitstate.ApplicationOf(unit), app)
}

func notAdopted(name string, app *unitstate.Application) error {
	if app.Adopted {
		return fmt.Errorf("application %q is run by Juju, and only adopted here; use the juju command for this", name)
	}
	return nil
}
