// Package hooks is the one road that every change takes: a command or hook makes
// a draft, the draft commits to the stored state, and the machine converges on
// that state. It runs hooks and wires the other packages together.
package hooks

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"portcullis/unitstate"
	"portcullis/unitstate/disk"
)

// SystemStateDir is where root's state lives, and anyone's under a scratch root.
const SystemStateDir = "/var/lib/portcullis"

// Console is how the machine talks to whoever ran the command. All of it goes
// to standard error. It is safe for concurrent use.
type Console interface {
	// Warn tells of something that succeeded but may not be what was meant.
	Warn(format string, args ...any)
	// Note tells of something that the user would otherwise wonder about.
	Note(format string, args ...any)
	// Progress names a step, which is shown on a terminal if it lasts over a
	// second. The caller calls done when it ends.
	Progress(step string) (done func())
}

// Environ is a process's environment, as "KEY=value" strings.
type Environ []string

// Get returns the value of key, or "" if it is not set.
func (e Environ) Get(key string) string {
	for _, pair := range slices.Backward(e) {
		if name, value, _ := strings.Cut(pair, "="); name == key {
			return value
		}
	}
	return ""
}

// Options are what a command line decides about a Machine.
type Options struct {
	Console
	// Stdout takes the difference that a dry run would make. Hooks write to both.
	Stdout, Stderr io.Writer
	Env            Environ
	// DryRun makes every change a rehearsal: the store keeps it in memory, and
	// each step of converging prints its difference instead of making it.
	DryRun bool
	Safety Safety
	// Tools are the names under which hooks find this program on their PATH.
	Tools []string
	// Timeout bounds each hook, and the wait for the hook lock. Zero means DefaultTimeout.
	Timeout time.Duration
	// Resolver looks up the firewall policy's DNS names. Nil means the system's.
	Resolver *net.Resolver
}

// Machine is this host, or a scratch root that stands for one.
type Machine struct {
	Options
	Root  disk.Root
	Store *unitstate.Store

	files filesMemory
	// committed is set while the state holds all that the command has asked for, and
	// wrote once it has stored anything.
	committed, wrote bool
}

// Open returns the machine under rootDir, or the real one if that is empty. It
// creates nothing. The caller must Close it.
func Open(rootDir string, options Options) (*Machine, error) {
	root, err := disk.NewRoot(rootDir)
	if err != nil {
		return nil, err
	}
	dir, err := stateDir(root, options.Env)
	if err != nil {
		return nil, err
	}
	store, err := unitstate.Open(dir)
	if err != nil {
		return nil, err
	}
	if options.DryRun {
		store = store.Rehearse()
	}
	store.Waiting = func(lock, holder string) {
		if holder == "" {
			holder = "another portcullis command"
		}
		options.Note("waiting for the %s lock, held by %s", lock, holder)
	}
	return &Machine{Options: options, Root: root, Store: store}, nil
}

// Close releases what the machine holds.
func (m *Machine) Close() error { return m.Store.Close() }

func stateDir(root disk.Root, env Environ) (string, error) {
	switch xdg, home := env.Get("XDG_STATE_HOME"), env.Get("HOME"); {
	case root.Scratch() || os.Geteuid() == 0:
		return root.Resolve(SystemStateDir)
	case filepath.IsAbs(xdg):
		return root.Resolve(filepath.Join(xdg, "portcullis"))
	case filepath.IsAbs(home):
		return root.Resolve(filepath.Join(home, ".local/state/portcullis"))
	}
	return "", errors.New("cannot tell where the state belongs; set HOME or XDG_STATE_HOME, or pass --root DIR")
}

// Located adds the state folder and a fix to an error about a missing unit or
// application: the usual cause is being another user, or under another root. To
// one about a full or read-only disk it adds how much of the change is stored.
func (m *Machine) Located(err error) error {
	if missing, ok := errors.AsType[*unitstate.NotFoundError](err); ok {
		return fmt.Errorf("%w\nlooked in %s; %s", err, m.Store.Dir(), missing.Fix())
	}
	const fix = "once the disk is fixed, run portcullis sync, and see what is left with: portcullis doctor"
	switch {
	case !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) && !errors.Is(err, syscall.EROFS):
	case m.committed:
		return fmt.Errorf("%w\nthe change is stored; %s", err, fix)
	case m.wrote:
		return fmt.Errorf("%w\npart of the change is stored, and the command may have to be given again; %s", err, fix)
	}
	return err
}

func (m *Machine) warnAll(warnings []string) {
	for _, warning := range warnings {
		m.Warn("%s", warning)
	}
}
