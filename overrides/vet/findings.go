package vet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"portcullis/overrides/oslo"
	"portcullis/unitstate/input"
)

// findings gathers problems and warnings, up to their limits.
type findings struct {
	problems input.Problems
	warnings []input.Problem
	unshown  int // warnings past the limit
}

func (f *findings) addProblem(p input.Problem) {
	if len(f.problems) < maxProblems {
		f.problems = append(f.problems, p)
	}
}

func (f *findings) addWarning(p input.Problem) {
	if !f.saturated() {
		f.warnings = append(f.warnings, p)
	}
}

// saturated counts a warning as unshown if there is no room for it. Callers
// ask first where wording one is costly.
func (f *findings) saturated() bool {
	if len(f.warnings) < maxWarnings {
		return false
	}
	f.unshown++
	return true
}

func (f *findings) refuse(file, cause, mend string) {
	f.addProblem(input.Problem{File: file, Cause: cause, Mend: mend})
}

func (f *findings) warn(file, cause, mend string) {
	f.addWarning(input.Problem{File: file, Cause: cause, Mend: mend})
}

func (f *findings) refuseRule(file *oslo.File, rule oslo.Rule, cause, mend string) {
	f.addProblem(about(file, rule, cause, mend))
}

func (f *findings) warnRule(file *oslo.File, rule oslo.Rule, cause, mend string) {
	f.addWarning(about(file, rule, cause, mend))
}

func about(file *oslo.File, rule oslo.Rule, cause, mend string) input.Problem {
	name := oslo.RuleError(rule.Name)
	return input.Problem{File: file.Name, Line: rule.Line, Cause: name.Error() + ": " + cause, Mend: mend, Err: name}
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

func (f *findings) sortedWarnings() []input.Problem {
	warnings := sorted(f.warnings)
	if f.unshown > 0 {
		warnings = append(warnings, input.Problem{Cause: fmt.Sprintf("%d more warnings are not shown", f.unshown)})
	}
	return warnings
}

func sorted(list []input.Problem) input.Problems {
	slices.SortStableFunc(list, func(a, b input.Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return list
}

// splitMend parts a message of the form "cause; mend".
func splitMend(message string) (cause, mend string) {
	i := strings.LastIndex(message, "; ")
	if i < 0 {
		return message, ""
	}
	return message[:i], message[i+len("; "):]
}
