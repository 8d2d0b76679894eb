package render

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"

	"portcullis/render/service"
	"portcullis/unitstate"
	"portcullis/unitstate/disk"
)

// Retry says which forms that were taken back are tried again unchanged.
type Retry int

// The levels of Retry.
const (
	RetryNone Retry = iota
	// RetryHarmless retries forms whose failure cost no running service anything.
	RetryHarmless
	RetryAll
)

// Options say where and how a Ledger works.
type Options struct {
	Root disk.Root
	// DryRun makes Write report its changes, with diffs, and touch no file.
	// The store must then be a rehearsal.
	DryRun bool
	// NoServices makes changes owe no reload. Those owed already stay owed.
	NoServices bool
	Retry      Retry
	// Thorough has owners check what they keep in the store, as well as their files.
	Thorough bool
	// Warn, if set, is told of what succeeded but may not be what was meant.
	Warn func(format string, args ...any)
}

// Ledger knows which paths Portcullis owns, what was there before, and what is
// still to be proved. One converge calls Recover, Write for each owner, Reload
// and CleanUp, all under one lock. Reading needs no lock.
type Ledger struct {
	Options
	store  *unitstate.Store
	record unitstate.Record[books]
	books  books

	// wishes are the claims of the forms that were refused for a conflict.
	wishes map[string]map[string]claim
	// rehearsed stands for the disk at the paths that a dry run has written.
	rehearsed map[string]image
}

// books is the stored part of a Ledger. Paths are as the machine names them.
type books struct {
	Accounts map[string]*account `json:"owners,omitempty"`
	// Originals is what each path held before it was first claimed.
	Originals map[string]saved `json:"originals,omitempty"`
	// Folders were made to hold claimed paths.
	Folders []string `json:"folders,omitempty"`
}

// saved is an image in the store.
type saved struct {
	// Blob is empty where there was nothing.
	Blob unitstate.Digest `json:"blob,omitempty"`
	// Tree says that the path was claimed as one.
	Tree bool `json:"tree,omitempty"`
}

// account is all that is known of one owner.
type account struct {
	// Form is on disk, or on its way there.
	Form  summary `json:"form,omitzero"`
	Trial *trial  `json:"trial,omitempty"`
	Hold  *hold   `json:"hold,omitempty"`
}

// summary is a Form without its contents.
type summary struct {
	Input    string                     `json:"input,omitempty"`
	Claims   map[string]claim           `json:"claims,omitempty"`
	Services map[string]service.Service `json:"services,omitempty"`
	Note     json.RawMessage            `json:"note,omitempty"`
}

type claim struct {
	Digest   string   `json:"digest"`
	UID      int      `json:"uid"`
	GID      int      `json:"gid"`
	Tree     bool     `json:"tree,omitempty"`
	Services []string `json:"services,omitempty"`
	// Stamp is of the path when it last met the claim.
	Stamp string `json:"stamp,omitempty"`
}

func (c claim) agrees(other claim) bool {
	return c.Digest == other.Digest && c.UID == other.UID && c.GID == other.GID
}

// hold keeps a form that a service rejected from being written again.
type hold struct {
	Input   string `json:"input"`
	Content string `json:"content"`
	Cause   string `json:"cause"`
	// Harmless means that trying it cost no running service anything.
	Harmless bool `json:"harmless,omitempty"`
}

// Open reads the ledger in store.
func Open(store *unitstate.Store, options Options) (*Ledger, error) {
	l := &Ledger{
		Options: options, store: store, record: unitstate.NewRecord[books](store, "files"),
		wishes: map[string]map[string]claim{}, rehearsed: map[string]image{},
	}
	var err error
	if l.books, err = l.record.Load(); err != nil {
		return nil, err
	}
	if l.books.Accounts == nil {
		l.books.Accounts = map[string]*account{}
	}
	if l.books.Originals == nil {
		l.books.Originals = map[string]saved{}
	}
	if l.Warn == nil {
		l.Warn = func(string, ...any) {}
	}
	return l, nil
}

// Store returns the store that holds the ledger.
func (l *Ledger) Store() *unitstate.Store { return l.store }

// Owners lists everyone who has a form on disk or held back.
func (l *Ledger) Owners() []string { return slices.Sorted(maps.Keys(l.books.Accounts)) }

// Note returns the Note of the owner's form on disk, or nil.
func (l *Ledger) Note(owner string) []byte { return l.peek(owner).Form.Note }

// Held returns why the owner's newest form was taken back, or nil if it was not.
func (l *Ledger) Held(owner string) error {
	h := l.peek(owner).Hold
	if h == nil {
		return nil
	}
	return &RejectedError{Cause: h.Cause, Harmless: h.Harmless}
}

// Holders lists the owners that claim path.
func (l *Ledger) Holders(path string) []string {
	if canonical, err := l.canonical(path); err == nil {
		path = canonical
	}
	return slices.DeleteFunc(l.Owners(), func(owner string) bool {
		_, claimed := l.books.Accounts[owner].Form.Claims[path]
		return !claimed
	})
}

// Drifted lists the owner's paths whose content or mode is not as it was written.
func (l *Ledger) Drifted(owner string) []string {
	var paths []string
	for path, c := range l.peek(owner).Form.Claims {
		if have, err := l.read(path, c.Tree); err != nil || have.digest() != c.Digest {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// Owes reports whether a service has yet to be given the owner's files.
func (l *Ledger) Owes(owner string) bool { return l.peek(owner).Trial != nil }

// Current reports whether a Write of the form made from input would do
// nothing, so that making it can be spared. If that is because the form is
// held back, the error is the *RejectedError that Write would return.
func (l *Ledger) Current(owner, input string) (bool, error) {
	a := l.peek(owner)
	switch {
	case input == "":
		return false, nil
	case a.Hold != nil:
		if a.Hold.Input == input && !l.retries(a.Hold) {
			return true, l.Held(owner)
		}
		return false, nil
	}
	for path, c := range a.Form.Claims {
		if a.Form.Input != input || c.Stamp == "" || c.Stamp != stamp(l.locate(path)) {
			return false, nil
		}
	}
	return a.Form.Input == input, nil
}

func (l *Ledger) retries(h *hold) bool {
	return l.Retry == RetryAll || l.Retry == RetryHarmless && h.Harmless
}

// peek returns a copy of an account, which is empty for a stranger.
func (l *Ledger) peek(owner string) account {
	if a := l.books.Accounts[owner]; a != nil {
		return *a
	}
	return account{}
}

// enter stores an account, and leaves the old one in place if that fails.
func (l *Ledger) enter(owner string, a account) error {
	old := l.peek(owner)
	l.books.Accounts[owner] = &a
	err := l.save()
	if err != nil {
		l.books.Accounts[owner] = &old
	}
	return err
}

// save writes the books, if they have changed.
func (l *Ledger) save() error {
	maps.DeleteFunc(l.books.Accounts, func(_ string, a *account) bool {
		if a.Trial != nil && a.Trial.over() {
			a.Trial = nil
		}
		return a.Trial == nil && a.Hold == nil && len(a.Form.Claims) == 0 && a.Form.Note == nil && a.Form.Input == ""
	})
	return l.record.Save(l.books)
}

// canonical gives every spelling of a path one name.
func (l *Ledger) canonical(path string) (string, error) {
	onDisk, err := l.Root.Locate(path)
	return l.Root.Logical(onDisk), err
}

// locate returns where a canonical path is on disk.
func (l *Ledger) locate(path string) string { return filepath.Join(l.Root.Dir(), path) }

// read returns what is at a canonical path.
func (l *Ledger) read(path string, tree bool) (image, error) {
	if im, ok := l.rehearsed[path]; ok {
		return im, nil
	}
	return readImage(l.locate(path), tree)
}
