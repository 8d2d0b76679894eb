package oslo

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"

	"portcullis/unitstate/diag"
)

// Quirk returns the first thing in a policy file that ReadFile puts up with, but
// over which oslo.policy fails the whole file. Data is what f was read from.
func (f *File) Quirk(data []byte) (diag.Problem, bool) {
	problem := func(line int, what, fix string) (diag.Problem, bool) {
		return diag.Problem{File: f.Name, Line: line, Cause: "oslo.policy cannot read " + what, Fix: fix}, true
	}
	switch {
	case !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0:
		return problem(0, "text in this encoding", "save the file as UTF-8")
	case f.raisesAt > 0:
		return problem(f.raisesAt, "a rule that is not text", "put it in double quotes")
	case json.Valid(data):
		return diag.Problem{}, false
	}
	number, begun := 0, false
	for line := range bytes.Lines(bytes.TrimPrefix(data, []byte("\ufeff"))) {
		number++
		code, _, _ := bytes.Cut(line, []byte("#"))
		switch {
		case bytes.IndexByte(code, '\t') >= 0:
			return problem(number, "a tab", "put a space in its place")
		case begun && bytes.HasPrefix(code, []byte("---")):
			return problem(number, "a second document", `remove the "---"`)
		}
		begun = begun || len(bytes.TrimSpace(code)) > 0 && code[0] != '%'
	}
	return diag.Problem{}, false
}
