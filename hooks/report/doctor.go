package report

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"portcullis/unitstate"
	"portcullis/unitstate/diag"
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
