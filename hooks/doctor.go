package hooks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/disk"
)

// Level is how much a finding matters.
type Level string

// A problem means that something the state promises is not so, or will not stay so.
const (
	LevelOK      Level = "ok"
	LevelWarning Level = "warning"
	LevelProblem Level = "problem"
)

const syncFix = "portcullis sync"

// Finding is one thing that Doctor saw.
type Finding struct {
	// Check is state, units, files, horizon, overrides, firewall, boot or listeners.
	Check string `json:"check" yaml:"check"`
	Level Level  `json:"level" yaml:"level"`
	Text  string `json:"text" yaml:"text"`
	// Fix is the command to run. Words in capitals are for the operator to fill
	// in. It is empty only at LevelOK.
	Fix string `json:"mend,omitempty" yaml:"mend,omitempty"`
}

// examination gathers the findings of one check.
type examination struct {
	check    string
	findings []Finding
}

func (e *examination) warn(fix, format string, args ...any) {
	e.findings = append(e.findings, Finding{e.check, LevelWarning, fmt.Sprintf(format, args...), fix})
}

func (e *examination) problem(fix, format string, args ...any) {
	e.findings = append(e.findings, Finding{e.check, LevelProblem, fmt.Sprintf(format, args...), fix})
}

// failed records an error that kept the check from being made.
func (e *examination) failed(err error) {
	if damaged, ok := errors.AsType[*unitstate.DamagedError](err); ok && !strings.Contains(damaged.Path, "/blobs/") {
		e.problem("portcullis restore", "%v", damaged)
	} else if errors.Is(err, os.ErrPermission) {
		e.problem("sudo portcullis doctor", "%v", err)
	} else {
		e.problem(syncFix, "%v", err)
	}
}

// otherwise returns the findings or, if there are none, one that says all is well.
func (e *examination) otherwise(format string, args ...any) []Finding {
	if len(e.findings) > 0 {
		return e.findings
	}
	return []Finding{{Check: e.check, Level: LevelOK, Text: fmt.Sprintf(format, args...)}}
}

// Doctor examines the host and changes nothing. Checks that do not apply are
// left out, and so is everything that needs the state if that cannot be read.
func (m *Machine) Doctor(ctx context.Context) []Finding {
	state, findings := m.examineState()
	if state == nil {
		return append(findings, m.examineHorizon(unitstate.New())...)
	}
	findings = append(findings, m.examineUnits(state)...)
	findings = append(findings, m.examineFiles()...)
	findings = append(findings, m.examineHorizon(state)...)
	findings = append(findings, m.examineOverrides(state)...)
	return append(findings, m.examineFirewall(ctx, state)...)
}

func (m *Machine) examineState() (*unitstate.State, []Finding) {
	e, dir := examination{check: "state"}, m.Store.Dir()
	state, err := m.Store.Load()
	if _, damaged := errors.AsType[*unitstate.DamagedError](err); damaged {
		e.failed(err)
	} else if err != nil {
		e.problem("portcullis version", "%v", err)
	}
	if err != nil {
		return nil, e.findings
	}
	if state.Commit.Generation == 0 {
		return state, e.otherwise("nothing is stored yet in %s", dir)
	}

	if info, err := os.Stat(dir); err == nil && info.Mode().Perm()&0o077 != 0 {
		e.problem("chmod 700 "+shellWord(dir), "other users can look into %s, which holds charms' secrets", dir)
	}
	const lowSpace = 16 << 20
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err == nil && fs.Flags&unix.ST_RDONLY != 0 {
		e.problem(`mount -o remount,rw "$(findmnt -no TARGET -T `+shellWord(dir)+`)"`, "%s is read-only, so nothing can be changed", dir)
	} else if free := float64(fs.Bavail) * float64(fs.Bsize); err == nil && fs.Blocks > 0 && free < lowSpace {
		e.warn("df -h "+shellWord(dir), "only %.0f KiB is free in %s%s", free/1024, dir, disk.Fix(unix.ENOSPC))
	}

	for _, err := range m.Store.CheckRecords() {
		e.failed(err)
	}
	m.examineCopies(&e, state)
	return state, e.otherwise("generation %d in %s is sound", state.Commit.Generation, dir)
}

// examineCopies checks the policies, archives and charms that the state refers to.
func (m *Machine) examineCopies(e *examination, state *unitstate.State) {
	blob := func(digest unitstate.Digest, what, fix string) {
		if _, err := m.Store.Blob(digest); digest != "" && err != nil {
			e.problem(fix, "the stored copy of %s is missing or damaged", what)
		}
	}
	blob(state.Firewall.Policy.Digest, "the firewall policy", "portcullis firewall load FILE")
	for _, target := range state.Overrides.Targets() {
		applied := state.Overrides[target]
		blob(applied.Archive, applied.Source, applyFix(target, applied.Source))
	}
	for _, name := range state.ApplicationNames() {
		app := state.Applications[name]
		if app.Charm.Digest != "" && m.Store.CheckCharm(app.Charm.Digest) != nil {
			e.problem(refreshFix(name, app.Charm), "the stored copy of %s's charm is missing or damaged", name)
		}
		for _, resource := range slices.Sorted(maps.Keys(app.Resources)) {
			blob(app.Resources[resource], name+"'s resource "+resource, fmt.Sprintf("portcullis attach-resource %s %s=FILE", name, resource))
		}
	}
}

func refreshFix(app string, charm unitstate.Charm) string {
	return fmt.Sprintf("portcullis refresh %s --path %s", app, shellWord(charm.Source))
}

func (m *Machine) examineUnits(state *unitstate.State) []Finding {
	if len(state.Units) == 0 {
		return nil
	}
	e := examination{check: "units"}
	for _, name := range state.UnitNames() {
		if unit := state.Units[name]; unit.Failure != nil {
			e.problem(fmt.Sprintf("portcullis hook %s %s", name, unit.Failure.Hook), "hook %q of %s failed: %s", unit.Failure.Hook, name, unit.Failure.Cause)
		} else if len(unit.Pending) > 0 {
			e.warn(fmt.Sprintf("portcullis hook %s %s", name, unit.Pending[0]), "%s has yet to run %s", name, strings.Join(unit.Pending, ", "))
		}
		app := unitstate.ApplicationOf(name)
		charm := state.Applications[app].Charm
		if altered := m.alteredHooks(name, charm.Digest); len(altered) > 0 && m.Store.CheckCharm(charm.Digest) == nil {
			e.warn(refreshFix(app, charm), "%s's own copy of its charm has been changed: %s", name, strings.Join(altered, ", "))
		}
	}
	for _, warning := range state.EmptySpaceWarnings() {
		text, fix, _ := strings.Cut(warning, " until: ")
		e.warn(fix, "%s", text)
	}
	return e.otherwise("no hook has failed or is owed")
}

// shellWord quotes text for a command line, if it needs that.
func shellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return diag.ShellQuote(text)
}
