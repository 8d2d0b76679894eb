package hooks

import (
	"errors"
	"fmt"

	"portcullis/hooks/process"
	"portcullis/unitstate"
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

// WithoutAdvice returns err with each HookError in it cut to its first line, for hooks that are not to be run again.
func WithoutAdvice(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var all []error
		for _, one := range joined.Unwrap() {
			all = append(all, WithoutAdvice(one))
		}
		return errors.Join(all...)
	}
	if failed, ok := errors.AsType[*HookError](err); ok {
		return errors.New(failed.summary())
	}
	return err
}

func (e *HookError) Unwrap() error { return e.Err }

func (op *Operation) failure(unit, hook string, status int, err error) *HookError {
	if cut, ok := errors.AsType[*process.CutShortError](err); ok {
		op.interrupted = op.interrupted || cut.Interrupted
		if cut.Signal != 0 {
			status = 128 + int(cut.Signal)
		} else {
			err = fmt.Errorf("%w (--timeout allows longer)", err)
		}
	}
	return &HookError{Unit: unit, Hook: hook, Status: max(status, 1), Err: err}
}
