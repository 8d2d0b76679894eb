package hooks

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/journal"

	"portcullis/unitstate/disk"
)

const (
	logDir  = "log"
	logFile = "units.log"
	// maxLogSize is where the log is moved to units.log.1, replacing the one before.
	maxLogSize = 4 << 20
)

// Log implements toolapi.Session. It records the unit's message: in the journal
// where there is one, and otherwise, or under a scratch root, in a file in the state folder.
func (t unitTools) Log(level, message string) error {
	unit := t.unit
	if !t.runner.Root.Scratch() && journal.Enabled() {
		fields := map[string]string{"SYSLOG_IDENTIFIER": "portcullis", "JUJU_UNIT_NAME": unit}
		if journal.Send(unit+": "+message, priority(level), fields) == nil {
			return nil
		}
	}
	dir, err := t.runner.Store.Mkdir(logDir)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, logFile)
	if info, err := os.Stat(path); err == nil && info.Size() > maxLogSize {
		_ = os.Rename(path, path+".1") // another writer may have been first
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NOFOLLOW, 0o600)
	if err == nil {
		// Indenting keeps a message's later lines from passing for entries.
		_, err = fmt.Fprintf(f, "%s %s %s: %s\n", time.Now().UTC().Format(time.RFC3339), level, unit, strings.ReplaceAll(message, "\n", "\n\t"))
		err = errors.Join(err, f.Close())
	}
	if err != nil {
		return fmt.Errorf("cannot write the log: %w%s", err, disk.Fix(err))
	}
	return nil
}

// Log implements toolapi.Session. It also keeps an error for whoever runs the hook,
// since ops and charmhelpers say only in the log why a hook fails.
func (s hookSession) Log(level, message string) error {
	if priority(level) <= journal.PriErr {
		s.loggedError = message
	}
	return s.unitTools.Log(level, message)
}

func priority(level string) journal.Priority {
	switch level {
	case "TRACE", "DEBUG":
		return journal.PriDebug
	case "WARNING":
		return journal.PriWarning
	case "ERROR":
		return journal.PriErr
	case "CRITICAL":
		return journal.PriCrit
	}
	return journal.PriInfo
}
