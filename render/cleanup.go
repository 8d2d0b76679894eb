package render

import (
	"errors"
	"maps"
	"slices"

	"portcullis/unitstate/disk"
)

// CleanUp removes the trees and the folders of ours that nothing needs any more.
func (l *Ledger) CleanUp() error {
	if l.DryRun {
		return nil
	}
	var errs []error
	needed := l.needed()
	for _, path := range slices.Sorted(maps.Keys(l.books.Originals)) {
		if needed[path] {
			continue
		}
		if err := l.release(path); err != nil {
			errs = append(errs, err)
			continue
		}
		delete(l.books.Originals, path)
	}
	slices.Sort(l.books.Folders)
	for i, dir := range slices.Backward(l.books.Folders) {
		waits := slices.ContainsFunc(l.books.Folders[i+1:], func(inner string) bool { return within(inner, dir) })
		if waits || l.holdsClaim(dir) {
			continue
		}
		if err := disk.Prune(l.locate(dir)); err != nil {
			errs = append(errs, err)
			continue
		}
		l.books.Folders = slices.Delete(l.books.Folders, i, i+1)
	}
	return errors.Join(append(errs, l.save(), l.record.RemoveLeftovers())...)
}

// needed returns the paths that a form or an unfinished trial refers to.
func (l *Ledger) needed() map[string]bool {
	paths := map[string]bool{}
	for _, a := range l.books.Accounts {
		for path := range a.Form.Claims {
			paths[path] = true
		}
		if a.Trial == nil {
			continue
		}
		for path := range a.Trial.Before.Claims {
			paths[path] = true
		}
		for _, u := range a.Trial.Undo {
			paths[u.Path] = true
		}
	}
	return paths
}

func (l *Ledger) holdsClaim(dir string) bool {
	for path := range l.books.Originals {
		if within(path, dir) {
			return true
		}
	}
	return false
}

// release puts back the original of a tree. That of a file is back already.
func (l *Ledger) release(path string) error {
	original := l.books.Originals[path]
	if !original.Tree {
		return nil
	}
	if err := disk.RemoveAll(spare(l.locate(path))); err != nil {
		return err
	}
	s, err := l.restoring(path, original)
	if err != nil || s.have.meets(s.want) {
		return err
	}
	return l.place([]step{s})
}
