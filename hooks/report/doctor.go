package report

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/relation"
	"portcullis/unitstate/store"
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
	if damaged, ok := errors.AsType[*store.DamagedError](err); ok && !damaged.NoCopy {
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
func (r Reporter) Doctor(ctx context.Context) []Finding {
	state, findings := r.examineState()
	if state == nil {
		return append(findings, r.examineHorizon(unitstate.New())...)
	}
	findings = append(findings, r.examineUnits(state)...)
	findings = append(findings, r.examineFiles()...)
	findings = append(findings, r.examineHorizon(state)...)
	findings = append(findings, r.examineOverrides(state)...)
	return append(findings, r.examineFirewall(ctx, state)...)
}

func (r Reporter) examineState() (*unitstate.State, []Finding) {
	e, dir := examination{check: "state"}, r.Store.Dir()
	state, err := r.Store.Load()
	if _, damaged := errors.AsType[*store.DamagedError](err); damaged {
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

	for _, path := range store.Exposed(r.Store) {
		e.problem("chmod 700 "+shellWord(path), "other users can look into %s, which may hold charms' secrets", path)
	}
	const lowSpace = 16 << 20
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err == nil && fs.Flags&unix.ST_RDONLY != 0 {
		e.problem(`mount -o remount,rw "$(findmnt -no TARGET -T `+shellWord(dir)+`)"`, "%s is read-only, so nothing can be changed", dir)
	} else if free := float64(fs.Bavail) * float64(fs.Bsize); err == nil && fs.Blocks > 0 && free < lowSpace {
		e.warn("df -h "+shellWord(dir), "only %.0f KiB is free in %s%s", free/1024, dir, disk.Fix(unix.ENOSPC))
	}

	for _, err := range r.Store.CheckRecords() {
		e.failed(err)
	}
	e.findings = append(e.findings, LostCopies(r.Store, state)...)
	return state, e.otherwise("generation %d in %s is sound", state.Commit.Generation, dir)
}

// LostCopies returns a problem for each policy, archive, charm or value that the
// state refers to and the store no longer has whole.
func LostCopies(s *store.Store, state *unitstate.State) []Finding {
	e := examination{check: "state"}
	blob := func(digest unitstate.Digest, what, fix string) {
		if digest != "" && s.Blobs.Copy(io.Discard, digest) != nil {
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
		if app.Charm.Digest != "" && s.Charms.Check(app.Charm.Digest) != nil {
			e.problem(refreshFix(name, app.Charm), "the stored copy of %s's charm is missing or damaged", name)
		}
		for _, resource := range slices.Sorted(maps.Keys(app.Resources)) {
			blob(app.Resources[resource], name+"'s resource "+resource, fmt.Sprintf("portcullis attach-resource %s %s=FILE", name, resource))
		}
	}
	lost := map[string]bool{}
	for owner, content := range unitstate.Contents(state) {
		lost[owner] = lost[owner] || !content.Readable()
	}
	for _, owner := range slices.Sorted(maps.Keys(lost)) {
		if lost[owner] && owner == "" {
			e.problem("portcullis follow --user NAME --password-file FILE", "the stored machines of model %q are missing or damaged", state.Firewall.Model.Name)
		} else if lost[owner] && owner != unitstate.SecretsOwner {
			app := unitstate.ApplicationOf(owner)
			e.problem(fmt.Sprintf("portcullis remove-application --force %s && portcullis deploy CHARM %[1]s", app),
				"the stored config or values of %s are missing or damaged", owner)
		}
	}
	return append(e.findings, lostSecrets(s, state)...)
}

func refreshFix(app string, charm unitstate.Charm) string {
	return fmt.Sprintf("portcullis refresh %s --path %s", app, shellWord(charm.Source))
}

func (r Reporter) examineUnits(state *unitstate.State) []Finding {
	if len(state.Units) == 0 {
		return nil
	}
	e := examination{check: "units"}
	for _, name := range state.UnitNames() {
		if unit := state.Units[name]; unit.Failure != nil {
			e.problem(fmt.Sprintf("portcullis hook %s %s", name, unit.Failure.Event.Hook()), "hook %q of %s failed: %s", unit.Failure.Event.Hook(), name, unit.Failure.Cause)
		} else if due := relation.DueHooks(state, name); len(due) > 0 {
			e.warn(fmt.Sprintf("portcullis hook %s %s", name, due[0]), "%s has yet to run %s", name, strings.Join(due, ", "))
		}
		app := unitstate.ApplicationOf(name)
		charm := state.Applications[app].Charm
		if altered := r.Dirs.AlteredHooks(name, charm.Digest); len(altered) > 0 && r.Store.Charms.Check(charm.Digest) == nil {
			e.warn(refreshFix(app, charm), "%s's own copy of its charm has been changed: %s", name, strings.Join(altered, ", "))
		}
	}
	for _, empty := range unitstate.EmptySpaces(state) {
		e.warn(empty.Fix(), "%s", empty.Cause())
	}
	return e.otherwise("no hook has failed or is pending")
}

// shellWord quotes text for a command line, if it needs that.
func shellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-"
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return diag.ShellQuote(text)
}
