package render

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ConflictError is a path that two owners want in different ways. The one who
// had it first keeps it.
type ConflictError struct {
	Path string
	// Other is the owner in the way, and OtherPath is its path: Path itself, or one above
	// or below it.
	Other, OtherPath string
}

func (e *ConflictError) Error() string {
	if e.Path != e.OtherPath {
		return fmt.Sprintf("%q overlaps %q, which belongs to %s; give one of them another path", e.Path, e.OtherPath, e.Other)
	}
	return fmt.Sprintf("%q belongs to %s, which wants other content, owner or mode there; make the two agree, or give one another path", e.Path, e.Other)
}

// Write makes the disk match the owner's file set, changing only what differs. At
// paths that the set no longer has, it restores what was there before, so the empty
// FileSet removes all of the owner's files. Reloads are only recorded: see Reload.
//
// On failure the owner's files are as they were. A set that a service has rejected
// gives a *RejectedError, until its content changes or Retry allows it. A set that
// gives a *ConflictError may succeed after the other owner's Write.
func (t *Tracker) Write(owner string, set FileSet) ([]Change, error) {
	if p := t.record.owner(owner).Pending; p != nil && p.interrupted() {
		return nil, errors.New("an interrupted change to its files is still to be undone; finish that with: portcullis sync")
	}
	targets, next, err := t.fsys.resolve(set)
	if err != nil {
		return nil, err
	}
	rec := t.record.owner(owner)
	if rec.Rejection != nil && rec.Rejection.Content == next.content() && !t.Retry.allows(rec.Rejection) {
		rec.Rejection.Input = set.Input
		return nil, errors.Join(t.Rejection(owner), t.save())
	}
	if err := t.record.conflict(owner, next, t.refused); err != nil {
		t.refused[owner] = next.Paths
		return nil, err
	}
	w := write{tracker: t, owner: owner, next: next}
	steps, later, err := w.plan(targets)
	if err != nil {
		return nil, err
	}
	if err := w.apply(steps); err != nil {
		return nil, err
	}
	var changes []Change
	for _, s := range append(steps, later...) {
		changes = append(changes, s.changes(t.DryRun)...)
	}
	return changes, nil
}

// write is one call of Tracker.Write, which takes owner's files to next.
type write struct {
	tracker *Tracker
	owner   string
	next    summary
}

// resolve turns a file set into targets and their summary.
func (fsys filesystem) resolve(set FileSet) ([]target, summary, error) {
	next := summary{Input: set.Input, Paths: map[string]ownedPath{}, Services: set.Services, Note: set.Note}
	targets := make([]target, len(set.Items))
	for i, item := range set.Items {
		to, err := item.target(fsys)
		if err != nil {
			return nil, next, err
		}
		if _, twice := next.Paths[to.path]; twice {
			return nil, next, fmt.Errorf("two of its files are both at %q; drop one", to.path)
		}
		targets[i] = to
		next.Paths[to.path] = ownedPath{Digest: to.want.digest(), UID: to.want[top].UID, GID: to.want[top].GID, Tree: to.tree, Services: to.services}
	}
	for _, to := range targets {
		if above, ok := pathAbove(next.Paths, to.path); ok {
			return nil, next, fmt.Errorf("%q is inside %q, which it also writes; move one", to.path, above)
		}
	}
	return targets, next, nil
}

// content is a fingerprint of the files and of how their services are checked.
func (s summary) content() string {
	paths := maps.Clone(s.Paths)
	for path, c := range paths {
		c.Stamp = ""
		paths[path] = c
	}
	text, _ := json.Marshal(summary{Paths: paths, Services: s.Services}) // It holds only strings and numbers.
	return Fingerprint(text)
}

func pathAbove(paths map[string]ownedPath, path string) (string, bool) {
	for path != "/" {
		path = filepath.Dir(path)
		if _, ok := paths[path]; ok {
			return path, true
		}
	}
	return "", false
}

// conflict finds a path in next that clashes with another owner's. Owners that share a
// path can change it together: the first is refused, and the second is let through if
// it wants the content for which the first was refused.
func (r *record) conflict(owner string, next summary, refused map[string]map[string]ownedPath) error {
	for _, other := range r.names() {
		if other == owner {
			continue
		}
		theirs := r.Owners[other].Files.Paths
		for _, path := range slices.Sorted(maps.Keys(next.Paths)) {
			ours := next.Paths[path]
			if c, ok := theirs[path]; ok && !c.agrees(ours) && !refused[other][path].agrees(ours) {
				return &ConflictError{Path: path, Other: other, OtherPath: path}
			}
			if above, ok := pathAbove(theirs, path); ok {
				return &ConflictError{Path: path, Other: other, OtherPath: above}
			}
		}
		for _, path := range slices.Sorted(maps.Keys(theirs)) {
			if above, ok := pathAbove(next.Paths, path); ok {
				return &ConflictError{Path: above, Other: other, OtherPath: path}
			}
		}
	}
	return nil
}

// plan returns the steps from the owner's present files to the next, and backs up the
// paths that are written for the first time. Trees to remove are returned in later,
// and left for CleanUp. Files are removed last, so that a service which reads them
// without a reload never lacks both a file and its successor.
func (w write) plan(targets []target) (steps, later []step, err error) {
	old := w.tracker.record.owner(w.owner).Files
	var leaving []step
	for _, path := range slices.Sorted(maps.Keys(old.Paths)) {
		if _, stays := w.next.Paths[path]; stays || len(w.tracker.OwnersOf(path)) > 1 {
			continue
		}
		s, err := w.tracker.restoring(path, w.tracker.record.Originals[path])
		switch {
		case err != nil:
			return nil, nil, err
		case s.tree:
			later = append(later, s)
		case !s.have.matches(s.want):
			s.services = old.Paths[path].Services
			leaving = append(leaving, s)
		}
	}
	for _, to := range targets {
		s := step{target: to}
		if s.have, err = w.tracker.fsys.read(to.path, to.tree); err != nil {
			return nil, nil, err
		}
		if err := w.saveOriginal(s); err != nil {
			return nil, nil, err
		}
		if s.have.matches(s.want) {
			continue
		}
		// If someone else changed the tree, a service may have failed to read it, and then
		// ignores further changes until it is reloaded.
		if s.live != nil && s.have.digest() == old.Paths[s.path].Digest && s.allLive() {
			s.services = nil
		}
		steps = append(steps, s)
	}
	return append(steps, leaving...), later, nil
}

func (s step) allLive() bool {
	return !slices.ContainsFunc(s.differing(), func(name string) bool { return !s.live(name) })
}

// saveOriginal backs up a path, and notes which folders it lacks, before it is first
// written.
func (w write) saveOriginal(s step) error {
	for dir := filepath.Dir(s.path); dir != "/"; dir = filepath.Dir(dir) {
		if info, err := os.Lstat(w.tracker.fsys.locate(dir)); err == nil && info.IsDir() {
			break
		} else if err == nil {
			return fmt.Errorf("%q is a file where a folder is wanted; move it away", w.tracker.fsys.locate(dir))
		}
		if !s.keepFolder && !slices.Contains(w.tracker.record.Folders, dir) {
			w.tracker.record.Folders = append(w.tracker.record.Folders, dir)
		}
	}
	if _, known := w.tracker.record.Originals[s.path]; known {
		return nil
	}
	// A whole tree does not match by chance: Portcullis wrote it before its record was
	// lost.
	if s.reserved || s.tree && s.have.matches(s.want) {
		s.have = nil
	}
	original, err := backUp(w.tracker.store, s)
	if err != nil {
		return err
	}
	if s.tree && len(s.have) > 1 {
		w.tracker.Warn("%s already holds files; they are set aside, and come back when it is no longer needed", s.path)
	}
	w.tracker.record.Originals[s.path] = original
	return nil
}

// within reports whether path is dir or lies below it.
func within(path, dir string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }
