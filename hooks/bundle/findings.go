package bundle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/yamlnode"
)

// Error is a bundle that failed verification.
type Error struct{ lines []string }

func (e *Error) Error() string {
	return "cannot deploy bundle: the provided bundle has the following errors:\n" + strings.Join(e.lines, "\n")
}

// findings is what is wrong with a bundle so far, and what is only doubtful.
type findings struct {
	// problems also grows as the bundle's nodes are read.
	problems diag.Problems
	// inJujuWords lists the causes that failf recorded.
	inJujuWords []string
	warnings    []string
}

// failf records a fault in Juju's words. They stand alone on their line, since
// scripts may match it; the place and the fix follow on another.
func (f *findings) failf(at yamlnode.Node, fix, format string, args ...any) {
	cause := fmt.Sprintf(format, args...)
	f.inJujuWords = append(f.inJujuWords, cause)
	f.problems.Add(at.Problem(cause, fix))
}

func (f *findings) warn(at yamlnode.Node, cause, fix string) {
	f.warnings = append(f.warnings, at.Problem(cause, fix).Error())
}

// err returns the problems as an *Error, or nil. Those with no file of their own get the bundle's.
func (f *findings) err(bundlePath string) error {
	var lines []string
	for _, p := range f.problems {
		line := p.Error()
		if slices.Contains(f.inJujuWords, p.Cause) {
			if line = p.Cause; p.Fix != "" {
				line += "\n  " + diag.Problem{File: cmp.Or(p.File, bundlePath), Line: p.Line, Cause: p.Fix}.Error()
			}
		}
		if !slices.Contains(lines, line) { // a value may be read twice
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return &Error{lines: lines}
}
