package render

import (
	"maps"
	"slices"

	"portcullis/render/manifest"
	"portcullis/unitstate"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/store"
)

// Retry says which rejected file sets are tried again although they are unchanged.
type Retry int

// The levels of Retry.
const (
	RetryNone Retry = iota
	// RetryHarmless retries file sets whose failure disturbed no running service.
	RetryHarmless
	RetryAll
)

func (r Retry) allows(rejected *rejection) bool {
	return r == RetryAll || r == RetryHarmless && rejected.Harmless
}

// Options say where and how a Tracker works.
type Options struct {
	Root disk.Root
	// DryRun makes Write report its changes, with diffs, and touch no file. The store must
	// then be one that discards its writes.
	DryRun bool
	// NoServices means that changes record no reloads. Those that are already pending stay
	// so.
	NoServices bool
	Retry      Retry
	// Thorough asks owners to check their blobs in the store, as well as their files.
	Thorough bool
	// Warn, if set, is told of what succeeded but may not be what was meant.
	Warn func(format string, args ...any)
}

// Tracker writes files, and records who owns each path, what was there before, and
// which reloads are pending. A converge calls Recover, then Write for each owner, then
// Reload and CleanUp, all under one lock. Reading needs no lock.
type Tracker struct {
	Options
	store  *store.Store
	file   store.Record[record]
	record record
	fsys   filesystem

	// refused holds, by owner, the paths of the file sets that were refused for a
	// conflict.
	refused map[string]map[string]ownedPath
	// manifests holds those that have been read, by charm, as many units may share one.
	manifests map[unitstate.Digest]*manifest.Manifest
}

// Open reads the record of files in store.
func Open(s *store.Store, options Options) (*Tracker, error) {
	t := &Tracker{
		Options: options, store: s, file: recordFile(s),
		manifests: map[unitstate.Digest]*manifest.Manifest{}, refused: map[string]map[string]ownedPath{}, fsys: filesystem{root: options.Root, simulated: map[string]snapshot{}},
	}
	var err error
	if t.record, err = t.file.Load(); err != nil {
		return nil, err
	}
	if t.record.Owners == nil {
		t.record.Owners = map[string]*ownerRecord{}
	}
	if t.record.Originals == nil {
		t.record.Originals = map[string]backup{}
	}
	if t.Warn == nil {
		t.Warn = func(string, ...any) {}
	}
	return t, nil
}

// Store returns the store that holds the record.
func (t *Tracker) Store() *store.Store { return t.store }

// Owners lists everyone who has a file set on disk, or one that was rejected.
func (t *Tracker) Owners() []string { return t.record.names() }

// Note returns the Note of the owner's file set on disk, or nil.
func (t *Tracker) Note(owner string) []byte { return t.record.owner(owner).Files.Note }

// Rejection returns why the owner's newest file set was rejected, or nil if it was
// not.
func (t *Tracker) Rejection(owner string) error {
	rejected := t.record.owner(owner).Rejection
	if rejected == nil {
		return nil
	}
	return &RejectedError{Cause: rejected.Cause, Harmless: rejected.Harmless}
}

// OwnersOf lists the owners that have path among their files.
func (t *Tracker) OwnersOf(path string) []string {
	if canonical, err := t.fsys.canonical(path); err == nil {
		path = canonical
	}
	return slices.DeleteFunc(t.Owners(), func(owner string) bool {
		_, owned := t.record.Owners[owner].Files.Paths[path]
		return !owned
	})
}

// Drifted lists the owner's paths whose content or mode is not as it was written.
func (t *Tracker) Drifted(owner string) []string {
	var paths []string
	for path, c := range t.record.owner(owner).Files.Paths {
		if have, err := t.fsys.read(path, c.Tree); err != nil || have.digest() != c.Digest {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// Pending reports whether the owner's last change still waits for a reload.
func (t *Tracker) Pending(owner string) bool { return t.record.owner(owner).Pending != nil }

// Current reports whether writing the file set that input gives would do nothing, so
// that the caller need not render it. If that is because it was rejected, the error is
// the *RejectedError that Write would return.
func (t *Tracker) Current(owner, input string) (bool, error) {
	rec := t.record.owner(owner)
	switch {
	case input == "":
		return false, nil
	case rec.Rejection != nil:
		if rec.Rejection.Input == input && !t.Retry.allows(rec.Rejection) {
			return true, t.Rejection(owner)
		}
		return false, nil
	}
	for path, c := range rec.Files.Paths {
		if rec.Files.Input != input || c.Stamp == "" || c.Stamp != stamp(t.fsys.locate(path)) {
			return false, nil
		}
	}
	return rec.Files.Input == input, nil
}

// save drops finished changes and empty owners, and stores the record if it has
// changed.
func (t *Tracker) save() error {
	maps.DeleteFunc(t.record.Owners, func(_ string, rec *ownerRecord) bool {
		if rec.Pending != nil && rec.Pending.finished() {
			rec.Pending = nil
		}
		return rec.Pending == nil && rec.Rejection == nil && len(rec.Files.Paths) == 0 && rec.Files.Note == nil && rec.Files.Input == ""
	})
	return t.file.Save(t.record)
}
