package diag

import (
	"fmt"
	"slices"
	"sync"
)

// Recorder is a Console for a caller who is not there to read, such as a push
// from another host. It keeps the warnings and drops the rest.
type Recorder struct {
	mu       sync.Mutex
	warnings []string
}

// Warnings returns those that were given, oldest first.
func (r *Recorder) Warnings() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.warnings)
}

// Warn implements Console.
func (r *Recorder) Warn(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
}

// Note implements Console.
func (*Recorder) Note(string, ...any) {}

// Progress implements Console.
func (*Recorder) Progress(string) func() { return func() {} }

// Interrupted implements Console.
func (*Recorder) Interrupted() {}
