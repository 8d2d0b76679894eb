package validate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"portcullis/overrides/oslo"
	"portcullis/unitstate/diag"
)

// findings gathers problems and warnings, up to their limits.
type findings struct {
	problems diag.Problems
	warnings []diag.Problem
	unshown  int // warnings past the limit
}

func (f *findings) addProblem(p diag.Problem) {
	if len(f.problems) < maxProblems {
		f.problems = append(f.problems, p)
	}
}

func (f *findings) addWarning(p diag.Problem) {
	if !f.warningsFull() {
		f.warnings = append(f.warnings, p)
	}
}

// warningsFull counts a warning as unshown if there is no room for it. Callers
// ask first where wording one is costly.
func (f *findings) warningsFull() bool {
	if len(f.warnings) < maxWarnings {
		return false
	}
	f.unshown++
	return true
}

func (f *findings) refuse(file, cause, fix string) {
	f.addProblem(diag.Problem{File: file, Cause: cause, Fix: fix})
}

func (f *findings) warn(file, cause, fix string) {
	f.addWarning(diag.Problem{File: file, Cause: cause, Fix: fix})
}

func (f *findings) refuseRule(file *oslo.File, rule oslo.Rule, cause, fix string) {
	f.addProblem(about(file, rule, cause, fix))
}

func (f *findings) warnRule(file *oslo.File, rule oslo.Rule, cause, fix string) {
	f.addWarning(about(file, rule, cause, fix))
}

// idleError is the Err of a warning that an override decides nothing.
type idleError struct{ oslo.RuleError }

func (e idleError) Unwrap() error { return e.RuleError }

func (f *findings) warnIdle(file *oslo.File, rule oslo.Rule, cause, fix string) {
	p := about(file, rule, cause, fix)
	p.Err = idleError{oslo.RuleError(rule.Name)}
	f.addWarning(p)
}

// Idle returns the warnings about overrides that the policy around them keeps from
// deciding anything. A change to that policy can bring one about.
func (r Result) Idle() []diag.Problem {
	return slices.DeleteFunc(slices.Clone(r.Warnings), func(p diag.Problem) bool { return !errors.As(p.Err, &idleError{}) })
}

func about(file *oslo.File, rule oslo.Rule, cause, fix string) diag.Problem {
	name := oslo.RuleError(rule.Name)
	return diag.Problem{File: file.Name, Line: rule.Line, Cause: name.Error() + ": " + cause, Fix: fix, Err: name}
}

func (f *findings) merge(other findings) {
	for _, p := range other.problems {
		f.addProblem(p)
	}
	for _, p := range other.warnings {
		f.addWarning(p)
	}
	f.unshown += other.unshown
}

func (f *findings) sortedWarnings() []diag.Problem {
	warnings := sorted(f.warnings)
	if f.unshown > 0 {
		warnings = append(warnings, diag.Problem{Cause: fmt.Sprintf("%d more warnings are not shown", f.unshown)})
	}
	return warnings
}

func sorted(list []diag.Problem) diag.Problems {
	slices.SortStableFunc(list, func(a, b diag.Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return list
}
