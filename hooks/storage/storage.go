// Package storage makes and removes the folders that stand for a charm's filesystem storage.
package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/store"
)

// Folders is the storage of one machine.
type Folders struct {
	Root    disk.Root
	Store   *store.Store
	Console diag.Console
}

// CheckGiven returns the absolute path of a folder that the operator has chosen,
// without links. It need not exist, but the folder above it must.
func CheckGiven(dir string) (string, error) {
	abs, err := filepath.Abs(dir)
	if err == nil {
		abs, err = disk.Root{}.Resolve(abs)
	}
	if err != nil {
		return "", err
	}
	info, err := os.Stat(abs)
	if errors.Is(err, fs.ErrNotExist) {
		info, err = os.Stat(filepath.Dir(abs))
	}
	if err != nil {
		return "", diag.Unreadable(dir, err)
	}
	if !info.IsDir() {
		return "", diag.Problem{File: dir, Cause: "it is not a folder", Fix: "give storage a folder; mount a device on one first"}
	}
	return abs, nil
}

// Attach finds or makes the folder of an instance that has none, and fills in the
// instance. That is the operator's folder, or else the charm's location, or else one
// in the store. It can be repeated if its result is never committed.
func (f Folders) Attach(state *unitstate.State, spec unitstate.StorageSpec, s *unitstate.Storage) error {
	location, unusable := f.location(state, spec, *s)
	if s.Given == "" && location != "" {
		if unusable = f.use(s, spec, location); unusable == nil {
			return nil
		}
	}
	dir := s.Given
	if dir == "" {
		parent, err := store.MkdirPassable(f.Store, filepath.Join(store.StorageDir, s.Name()))
		if err != nil {
			return err
		}
		dir = filepath.Join(parent, filepath.Base(s.ID))
	}
	if err := f.use(s, spec, dir); err != nil {
		return fmt.Errorf("cannot attach storage %s: %w", s.ID, err)
	}
	if s.Given != "" && location != "" {
		unusable = link(s, location)
	}
	if unusable != nil {
		f.Console.Warn("storage %s is in %s, and not at %s where its charm may look: %v", s.ID, dir, spec.Location, unusable)
	}
	return nil
}

// location returns where on disk the charm expects the instance, or "" if it has no such place or cannot have it.
func (f Folders) location(state *unitstate.State, spec unitstate.StorageSpec, s unitstate.Storage) (string, error) {
	if spec.Location == "" {
		return "", nil
	}
	if spec.Max > 1 {
		spec.Location = filepath.Join(spec.Location, s.ID) // as Juju lays out several
	}
	location, err := f.Root.Locate(spec.Location)
	if err != nil {
		return "", err
	}
	if other := unitstate.StorageIn(state, location); other != "" && location != s.Given {
		return "", fmt.Errorf("storage %s has that place", other)
	}
	return location, nil
}

func (f Folders) use(s *unitstate.Storage, spec unitstate.StorageSpec, dir string) error {
	_, err := os.Lstat(dir)
	made := errors.Is(err, fs.ErrNotExist)
	if err := disk.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	held, err := contents(dir)
	if err == nil {
		s.Dir, s.Made, s.WasEmpty = dir, made, len(held) == 0
		s.Bind = spec.Location != "" && !f.Root.Scratch() && isPlainFolder(dir)
	}
	return err
}

// link makes the charm's location lead to the operator's folder, unless it does already.
func link(s *unitstate.Storage, location string) error {
	if _, err := os.Lstat(location); err == nil {
		if target, _ := filepath.EvalSymlinks(location); target != s.Dir {
			return errors.New("something else is there; mount the folder on it")
		}
		return nil
	}
	err := disk.MkdirAll(filepath.Dir(location), 0o755)
	if err == nil {
		err = disk.EnsureSymlink(s.Dir, location)
	}
	if err == nil {
		s.Link = location
	}
	return err
}

// contents lists a folder, less what a new file system has by itself.
func contents(dir string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == "lost+found" }), err
}

// Release lets go of the storage of a unit that has been removed, and says where
// its data stays. destroy deletes that data, but never from a folder that held
// something before it was attached, as nobody can tell whose that is, nor from one
// that holds the storage of a unit in state.
func (f Folders) Release(state *unitstate.State, s unitstate.Storage, destroy bool) (err error) {
	if s.Dir == "" || f.Store.DryRun() {
		return nil
	}
	unmount(s)
	if target, _ := os.Readlink(s.Link); target == s.Dir {
		err = disk.Remove(s.Link)
	}
	switch inner := within(state, s.Dir); {
	case !destroy:
		f.Console.Note("the data of storage %s stays in %s", s.ID, s.Dir)
		return err
	case !s.WasEmpty:
		f.Console.Warn("storage %s is not destroyed, as %s held files before it was attached; delete it yourself", s.ID, s.Dir)
		return err
	case inner != "":
		f.Console.Warn("storage %s is not destroyed, as %s holds storage %s; delete the rest yourself", s.ID, s.Dir, inner)
		return err
	}
	held, unlisted := contents(s.Dir)
	if errors.Is(unlisted, fs.ErrNotExist) {
		return err
	}
	for _, entry := range held {
		err = errors.Join(err, disk.RemoveAll(filepath.Join(s.Dir, entry.Name())))
	}
	if s.Made {
		err = errors.Join(err, disk.Prune(s.Dir))
	}
	return errors.Join(err, unlisted)
}

// within returns the ID of an instance whose folder, or link to it, is under dir, or "".
func within(state *unitstate.State, dir string) string {
	for _, unit := range state.UnitNames() {
		for _, s := range state.Units[unit].Storage {
			if strings.HasPrefix(s.Dir, dir+"/") || strings.HasPrefix(s.Link, dir+"/") {
				return s.ID
			}
		}
	}
	return ""
}
