package diag

import (
	"errors"
	"fmt"
	"syscall"
)

// Console talks to whoever ran the command, on standard error. It is safe for
// concurrent use, and may be used while a lock is held: it does not wait for its reader.
type Console interface {
	// Warn tells of something that succeeded but may not be what was meant.
	Warn(format string, args ...any)
	// Note tells of something that the user would otherwise wonder about.
	Note(format string, args ...any)
	// Progress names a step, which is shown on a terminal if it lasts over a
	// second. The caller calls done when it ends.
	Progress(step string) (done func())
	// Interrupted is told that a signal has asked the program to stop. It gives
	// the output up to a second to go out, and the program's exit then waits no
	// longer than that for it either.
	Interrupted()
}

// WarnAll gives each of the warnings.
func WarnAll(console Console, warnings []string) {
	for _, warning := range warnings {
		console.Warn("%s", warning)
	}
}

// AfterDiskFault adds to an error of a full or read-only disk how much of the
// change was stored, and how to go on. It returns any other error as it is.
func AfterDiskFault(err error, stored string) error {
	if !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) && !errors.Is(err, syscall.EROFS) {
		return err
	}
	return fmt.Errorf("%w\n%s; once the disk is fixed, run portcullis sync, and see what is left with: portcullis doctor", err, stored)
}
