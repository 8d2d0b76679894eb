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

func (f *findings) refuse(file string, line int, cause, mend string) {
	if len(f.problems) < maxProblems {
		f.problems = append(f.problems, input.Problem{File: file, Line: line, Cause: cause, Mend: mend})
	}
}

func (f *findings) refuseRule(file *oslo.File, rule oslo.Rule, cause, mend string) {
	f.refuse(file.Name, rule.Line, fmt.Sprintf("rule %q: %s", rule.Name, cause), mend)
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

func (f *findings) warn(file string, line int, cause, mend string) {
	if !f.saturated() {
		f.warnings = append(f.warnings, input.Problem{File: file, Line: line, Cause: cause, Mend: mend})
	}
}

func (f *findings) warnRule(file *oslo.File, rule oslo.Rule, cause, mend string) {
	f.warn(file.Name, rule.Line, fmt.Sprintf("rule %q: %s", rule.Name, cause), mend)
}

func (f *findings) merge(other findings) {
	for _, p := range other.problems {
		f.refuse(p.File, p.Line, p.Cause, p.Mend)
	}
	for _, p := range other.warnings {
		f.warn(p.File, p.Line, p.Cause, p.Mend)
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
