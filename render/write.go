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
	// Other is the owner in the way, and OtherPath its claim: Path itself, or one above or below it.
	Other, OtherPath string
}

func (e *ConflictError) Error() string {
	if e.Path != e.OtherPath {
		return fmt.Sprintf("%q overlaps %q, which belongs to %s; give one of them another path", e.Path, e.OtherPath, e.Other)
	}
	return fmt.Sprintf("%q belongs to %s, which wants other content, owner or mode there; make the two agree, or give one another path", e.Path, e.Other)
}

// Write makes the disk meet the owner's form, changing only what differs, and
// puts back what was there before at paths that the form no longer has. The
// empty Form gives everything up. Reloads are recorded, not made: see Reload.
//
// On failure the owner's files are as they were. A form that a service has
// rejected gives a *RejectedError, until its content changes or Retry allows it.
// One that meets a *ConflictError may succeed after the other owner's Write.
func (l *Ledger) Write(owner string, form Form) ([]Change, error) {
	if t := l.peek(owner).Trial; t != nil && t.interrupted() {
		return nil, errors.New("an interrupted change to its files is still to be undone; finish that with: portcullis sync")
	}
	targets, next, err := l.resolve(form)
	if err != nil {
		return nil, err
	}
	a := l.peek(owner)
	if a.Hold != nil && a.Hold.Content == next.content() && !l.retries(a.Hold) {
		a.Hold.Input = form.Input
		return nil, errors.Join(l.Held(owner), l.save())
	}
	if err := l.conflict(owner, next); err != nil {
		l.wishes[owner] = next.Claims
		return nil, err
	}
	steps, later, err := l.plan(owner, targets, next)
	if err != nil {
		return nil, err
	}
	if err := l.try(owner, next, steps); err != nil {
		return nil, err
	}
	var changes []Change
	for _, s := range append(steps, later...) {
		changes = append(changes, s.changes(l.DryRun)...)
	}
	return changes, nil
}

// resolve turns a form into targets and their summary.
func (l *Ledger) resolve(form Form) ([]target, summary, error) {
	next := summary{Input: form.Input, Claims: map[string]claim{}, Services: form.Services, Note: form.Note}
	targets := make([]target, len(form.Items))
	for i, item := range form.Items {
		t, err := item.target(l)
		if err != nil {
			return nil, next, err
		}
		if _, twice := next.Claims[t.path]; twice {
			return nil, next, fmt.Errorf("two of its files are both at %q; drop one", t.path)
		}
		targets[i] = t
		next.Claims[t.path] = claim{Digest: t.want.digest(), UID: t.want[top].UID, GID: t.want[top].GID, Tree: t.tree, Services: t.services}
	}
	for _, t := range targets {
		if above, ok := claimAbove(next.Claims, t.path); ok {
			return nil, next, fmt.Errorf("%q is inside %q, which it also writes; move one", t.path, above)
		}
	}
	return targets, next, nil
}

// content identifies what a service would be given, and how it would be judged.
func (s summary) content() string {
	claims := maps.Clone(s.Claims)
	for path, c := range claims {
		c.Stamp = ""
		claims[path] = c
	}
	text, _ := json.Marshal(summary{Claims: claims, Services: s.Services}) // It holds only strings and numbers.
	return Fingerprint(text)
}

func claimAbove(claims map[string]claim, path string) (string, bool) {
	for path != "/" {
		path = filepath.Dir(path)
		if _, ok := claims[path]; ok {
			return path, true
		}
	}
	return "", false
}

// conflict finds a claim of next that another owner's stands against. Owners
// that share a path can change it together: the first is refused and leaves a
// wish, which lets the second through.
func (l *Ledger) conflict(owner string, next summary) error {
	for _, other := range l.Owners() {
		if other == owner {
			continue
		}
		theirs := l.books.Accounts[other].Form.Claims
		for _, path := range slices.Sorted(maps.Keys(next.Claims)) {
			ours := next.Claims[path]
			if c, ok := theirs[path]; ok && !c.agrees(ours) && !l.wishes[other][path].agrees(ours) {
				return &ConflictError{Path: path, Other: other, OtherPath: path}
			}
			if above, ok := claimAbove(theirs, path); ok {
				return &ConflictError{Path: path, Other: other, OtherPath: above}
			}
		}
		for _, path := range slices.Sorted(maps.Keys(theirs)) {
			if above, ok := claimAbove(next.Claims, path); ok {
				return &ConflictError{Path: above, Other: other, OtherPath: path}
			}
		}
	}
	return nil
}

// plan returns the steps from the owner's present form to the next, and notes
// the originals of the paths that are new to the ledger. Trees that leave are
// in later, for CleanUp to carry out. Files that leave go last, so that a
// service which reads as it goes never lacks both a file and its successor.
func (l *Ledger) plan(owner string, targets []target, next summary) (steps, later []step, err error) {
	old := l.peek(owner).Form
	var leaving []step
	for _, path := range slices.Sorted(maps.Keys(old.Claims)) {
		if _, stays := next.Claims[path]; stays || len(l.Holders(path)) > 1 {
			continue
		}
		s, err := l.restoring(path, l.books.Originals[path])
		switch {
		case err != nil:
			return nil, nil, err
		case s.tree:
			later = append(later, s)
		case !s.have.meets(s.want):
			s.services = old.Claims[path].Services
			leaving = append(leaving, s)
		}
	}
	for _, t := range targets {
		s := step{target: t}
		if s.have, err = l.read(t.path, t.tree); err != nil {
			return nil, nil, err
		}
		if err := l.adopt(s); err != nil {
			return nil, nil, err
		}
		if s.have.meets(s.want) {
			continue
		}
		// A service that has met a tree which we did not write may have given up
		// on it, and then sees no change until it is reloaded.
		if s.live != nil && s.have.digest() == old.Claims[s.path].Digest && s.allLive() {
			s.services = nil
		}
		steps = append(steps, s)
	}
	return append(steps, leaving...), later, nil
}

func (s step) allLive() bool {
	return !slices.ContainsFunc(s.differing(), func(name string) bool { return !s.live(name) })
}

// adopt notes what a path holds, and which folders it lacks, before it is first written.
func (l *Ledger) adopt(s step) error {
	for dir := filepath.Dir(s.path); dir != "/"; dir = filepath.Dir(dir) {
		if info, err := os.Lstat(l.locate(dir)); err == nil && info.IsDir() {
			break
		} else if err == nil {
			return fmt.Errorf("%q is a file where a folder is wanted; move it away", l.locate(dir))
		}
		if !s.keepFolder && !slices.Contains(l.books.Folders, dir) {
			l.books.Folders = append(l.books.Folders, dir)
		}
	}
	if _, known := l.books.Originals[s.path]; known {
		return nil
	}
	// A whole tree does not match by chance, so that too is from a ledger that was lost.
	if s.reserved || s.tree && s.have.meets(s.want) {
		s.have = nil
	}
	original, err := l.keep(s)
	if err != nil {
		return err
	}
	if s.tree && len(s.have) > 1 {
		l.Warn("%s already holds files; they are set aside, and come back when it is no longer needed", s.path)
	}
	l.books.Originals[s.path] = original
	return nil
}

// within reports whether path is dir or lies below it.
func within(path, dir string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }
