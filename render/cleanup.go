package render

import (
	"errors"
	"maps"
	"slices"

	"portcullis/unitstate/disk"
)

// CleanUp removes the trees that no owner has any more, and the empty folders that
// were created for files which are gone. Call it after Reload.
func (t *Tracker) CleanUp() error {
	if t.DryRun {
		return nil
	}
	var errs []error
	needed := t.record.needed()
	for _, path := range slices.Sorted(maps.Keys(t.record.Originals)) {
		if needed[path] {
			continue
		}
		if err := t.release(path); err != nil {
			errs = append(errs, err)
			continue
		}
		delete(t.record.Originals, path)
	}
	slices.Sort(t.record.Folders)
	for i, dir := range slices.Backward(t.record.Folders) {
		waits := slices.ContainsFunc(t.record.Folders[i+1:], func(inner string) bool { return within(inner, dir) })
		if waits || t.record.hasOriginalIn(dir) {
			continue
		}
		if err := disk.Prune(t.fsys.locate(dir)); err != nil {
			errs = append(errs, err)
			continue
		}
		t.record.Folders = slices.Delete(t.record.Folders, i, i+1)
	}
	return errors.Join(append(errs, t.save(), t.file.RemoveLeftovers())...)
}

// needed returns the paths that a file set or an unfinished pending change refers to.
func (r *record) needed() map[string]bool {
	paths := map[string]bool{}
	for _, rec := range r.Owners {
		for path := range rec.Files.Paths {
			paths[path] = true
		}
		if rec.Pending == nil {
			continue
		}
		for path := range rec.Pending.Before.Paths {
			paths[path] = true
		}
		for _, u := range rec.Pending.Undo {
			paths[u.Path] = true
		}
	}
	return paths
}

func (r *record) hasOriginalIn(dir string) bool {
	for path := range r.Originals {
		if within(path, dir) {
			return true
		}
	}
	return false
}

// release restores what was at path before a tree replaced it. It does nothing for a
// single file, which Write has restored already.
func (t *Tracker) release(path string) error {
	original := t.record.Originals[path]
	if !original.Tree {
		return nil
	}
	if err := disk.RemoveAll(stagingPath(t.fsys.locate(path))); err != nil {
		return err
	}
	s, err := t.restoring(path, original)
	if err != nil || s.have.matches(s.want) {
		return err
	}
	return t.fsys.place([]step{s})
}
