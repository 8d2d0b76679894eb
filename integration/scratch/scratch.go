// Package scratch gives a test the parts of Portcullis in its own process, under
// a root of its own. It needs no built program and no privileges.
package scratch

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"portcullis/hooks/charm"
	"portcullis/hooks/lifecycle"
	"portcullis/tools/host"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/environ"
)

// Host is a host.Host under a scratch root. Its hooks have no tools on their PATH.
type Host struct {
	*host.Host
	Root    string
	Console diag.Recorder
	// Output is all that hooks and dry runs have printed.
	Output strings.Builder

	t testing.TB
}

// New returns a host with no state. It fills in the root, console and output of options.
func New(t testing.TB, options host.Options) *Host {
	t.Helper()
	if options.Root == "" {
		options.Root = t.TempDir()
	}
	h := &Host{Root: options.Root, t: t}
	options.Console, options.Stdout, options.Stderr = &h.Console, &h.Output, &h.Output
	options.Env = append(environ.Vars{"PATH=" + os.Getenv("PATH")}, options.Env...)
	var err error
	h.Host, err = host.Open(options)
	h.Must(err)
	t.Cleanup(func() { h.Must(h.Store.Close()) })
	return h
}

// Must ends the test unless err is nil.
func (h *Host) Must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// State returns what is committed.
func (h *Host) State() *unitstate.State {
	h.t.Helper()
	state, err := h.Store.Load()
	h.Must(err)
	return state
}

// Folder returns a new folder that has the files, all executable.
func (h *Host) Folder(files map[string]string) string {
	h.t.Helper()
	dir := h.t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		h.Must(os.MkdirAll(filepath.Dir(path), 0o755))
		h.Must(os.WriteFile(path, []byte(content), 0o755))
	}
	return dir
}

// Deploy deploys units of a charm that has the files, and returns what its hooks ended in.
func (h *Host) Deploy(units int, files map[string]string) error {
	h.t.Helper()
	opened, err := charm.Open(h.Folder(files))
	h.Must(err)
	defer opened.Close()
	return h.Lifecycle.Revise(h.t.Context(), "deploy", &lifecycle.Revision{Application: opened.Name, New: true, Charm: opened, Units: units})
}

// Edit commits an ordinary change, which must come into force.
func (h *Host) Edit(edit unitstate.Edit) {
	h.t.Helper()
	result, err := h.Committer.Commit(h.t.Context(), unitstate.Change{Reason: "test", Edit: edit})
	h.Must(err)
	h.Must(result.Err())
}

// Printed returns the words in Output, and empties it.
func (h *Host) Printed() string {
	defer h.Output.Reset()
	return strings.Join(strings.Fields(h.Output.String()), " ")
}
