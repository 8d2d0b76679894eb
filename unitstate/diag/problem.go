// Package diag describes problems to users, each with a place, a cause and a fix.
package diag

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"
)

// Problem is one thing wrong with a user's input.
type Problem struct { //nolint:errname // it is also a row of reports
	File  string `json:"file,omitempty" yaml:"file,omitempty"`
	Line  int    `json:"line,omitempty" yaml:"line,omitempty"` // from 1; 0 for the whole file
	Cause string `json:"cause" yaml:"cause"`
	Fix   string `json:"mend,omitempty" yaml:"mend,omitempty"`
	Err   error  `json:"-" yaml:"-"` // the underlying error, if any
}

// Error reads "file:line: cause; fix", less the parts that are empty.
func (p Problem) Error() string {
	text := p.Cause
	switch {
	case p.Line > 0:
		text = fmt.Sprintf("%s:%d: %s", p.File, p.Line, text)
	case p.File != "":
		text = p.File + ": " + text
	}
	if p.Fix != "" {
		text += "; " + p.Fix
	}
	return text
}

func (p Problem) Unwrap() error { return p.Err }

// SplitFix splits a message of the form "cause; fix". The fix is empty if it has none.
func SplitFix(message string) (cause, fix string) {
	if i := strings.LastIndex(message, "; "); i >= 0 {
		return message[:i], message[i+len("; "):]
	}
	return message, ""
}

// Problems gathers what is wrong, so that all of it is reported at once.
type Problems []Problem //nolint:errname // as for Problem

// maxShown bounds the message for a file that is wrong throughout.
const maxShown = 100

// Add records err, which may be nil, a Problem, Problems or any other error.
func (ps *Problems) Add(err error) {
	if err == nil {
		return
	}
	if list, ok := errors.AsType[Problems](err); ok {
		*ps = append(*ps, list...)
	} else if one, ok := errors.AsType[Problem](err); ok {
		*ps = append(*ps, one)
	} else {
		*ps = append(*ps, Problem{Cause: err.Error(), Err: err})
	}
}

// Err returns the list as an error, or nil when it is empty.
func (ps Problems) Err() error {
	if len(ps) == 0 {
		return nil
	}
	return ps
}

// Unwrap lets errors.Is and errors.As see each problem and its underlying error.
func (ps Problems) Unwrap() []error {
	errs := make([]error, len(ps))
	for i, p := range ps {
		errs[i] = p
	}
	return errs
}

// Error gives a lone problem as it is, and several on a line each under a count.
func (ps Problems) Error() string {
	if len(ps) == 1 {
		return ps[0].Error()
	}
	var b strings.Builder
	fmt.Fprintf(&b, "%d problems:", len(ps))
	for _, p := range ps[:min(len(ps), maxShown)] {
		b.WriteString("\n  " + p.Error())
	}
	if len(ps) > maxShown {
		fmt.Fprintf(&b, "\n  and %d more", len(ps)-maxShown)
	}
	return b.String()
}

// Hinted returns err with advice on a line of its own. It is for messages whose
// wording is Juju's, and whose first line scripts may therefore match whole.
func Hinted(err error, fix string) error {
	return fmt.Errorf("%w\n%s", err, fix)
}

// TooLarge describes a user's file that has more than limit bytes.
func TooLarge(path string, limit int64) Problem {
	return Problem{File: path, Cause: "the file is over the limit of " + Size(limit), Fix: "make it smaller"}
}

// Unreadable describes the failure to open or read a user's file.
func Unreadable(path string, err error) Problem {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	fix := "check the path"
	if errors.Is(err, fs.ErrPermission) {
		fix = "check who may read it"
	} else if errors.Is(err, syscall.EISDIR) {
		fix = "give a file"
	}
	return Problem{File: path, Cause: err.Error(), Fix: fix, Err: err}
}
