package oslo

import (
	"bytes"
	"fmt"

	"portcullis/unitstate/diag"
)

// These bound a policy file. The YAML library holds several copies of its text,
// and a few hundred bytes for each value.
const (
	maxFileValues = 250_000
	maxFileBytes  = 16 << 20
	// A file that has one rule of ordinary length to a line may hold more.
	maxLineRules = 1_000_000
	maxLineBytes = 256
)

// countMarks counts the punctuation marks in text that can start a value.
func countMarks(text []byte) (marks int) {
	for _, mark := range []string{",", "[", "{", "?", ": ", ":\t", ":\n", "- ", "-\t", "-\n", "\u0085", "\u2028", "\u2029"} {
		marks += bytes.Count(text, []byte(mark))
	}
	return marks
}

// fits reports whether text, which has that many marks, is within the limits.
func fits(text []byte, marks int) bool {
	oneToALine := marks <= bytes.Count(text, []byte("\n"))+1 && len(text) <= marks*maxLineBytes
	return marks <= maxFileValues && len(text) <= maxFileBytes || oneToALine && marks <= maxLineRules
}

// CheckSize refuses a file of size bytes that has too few lines to be within the
// limits, so that it need not be read into memory. It calls lines only for a large one.
func CheckSize(name string, size int, lines func() int) error {
	least := size / 2 // it may be UTF-16
	if least > maxFileBytes && least > lines()*maxLineBytes {
		return tooLarge(name)
	}
	return nil
}

func tooLarge(name string) error {
	return diag.Problem{File: name, Cause: fmt.Sprintf("it has more than %d values or %s", maxFileValues, diag.Size(maxFileBytes)), Fix: "split it"}
}
