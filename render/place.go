package render

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"portcullis/unitstate/disk"
)

// filesystem reads and replaces paths under a root.
type filesystem struct {
	root disk.Root
	// simulated is what a dry run would have left at each path that it wrote.
	simulated map[string]snapshot
}

// canonical resolves the links above path, so that a file has only one name.
func (fsys filesystem) canonical(path string) (string, error) {
	onDisk, err := fsys.root.Locate(path)
	return fsys.root.Logical(onDisk), err
}

// locate returns where a canonical path is on disk.
func (fsys filesystem) locate(path string) string { return filepath.Join(fsys.root.Dir(), path) }

// read returns what is at a canonical path.
func (fsys filesystem) read(path string, tree bool) (snapshot, error) {
	if snap, ok := fsys.simulated[path]; ok {
		return snap, nil
	}
	return readSnapshot(fsys.locate(path), tree)
}

// step is a target that differs from what is on disk.
type step struct {
	target
	have snapshot
}

// stagingPath is where the new content for onDisk is built, and where the old content
// is moved before it is deleted. The name is fixed, so that a converge finds what a
// killed one left. It starts with a dot and has no extension, so that no service loads
// it.
func stagingPath(onDisk string) string {
	return filepath.Join(filepath.Dir(onDisk), ".portcullis-"+Fingerprint(filepath.Base(onDisk))[:12])
}

// place carries out steps in order. Everything is built before anything is
// replaced, so a full disk changes nothing.
func (fsys filesystem) place(steps []step) (err error) {
	defer func() {
		for _, s := range steps {
			err = errors.Join(err, disk.RemoveAll(stagingPath(fsys.locate(s.path))))
		}
	}()
	for _, s := range steps {
		if err := fsys.build(s); err != nil {
			if errno, ok := errors.AsType[syscall.Errno](err); ok {
				return fmt.Errorf("cannot write %s: %w%s", fsys.locate(s.path), errno, disk.Fix(errno))
			}
			return err
		}
	}
	for _, s := range steps {
		if err := swap(fsys.locate(s.path), s); err != nil {
			return err
		}
	}
	return nil
}

func swap(onDisk string, s step) error {
	switch {
	case len(s.want) == 0:
		return disk.Rename(onDisk, stagingPath(onDisk))
	case len(s.have) > 0 && (s.have[top].Mode.IsDir() || s.want[top].Mode.IsDir()):
		return disk.Replace(stagingPath(onDisk), onDisk)
	}
	return disk.Rename(stagingPath(onDisk), onDisk)
}

// build writes what a step wants, durably, at its staging path.
func (fsys filesystem) build(s step) error {
	onDisk := fsys.locate(s.path)
	if err := disk.RemoveAll(stagingPath(onDisk)); err != nil || len(s.want) == 0 {
		return err
	}
	if err := disk.MkdirAll(filepath.Dir(onDisk), folderMode.Perm()); err != nil {
		return err
	}
	parent, err := disk.OpenDir(filepath.Dir(onDisk))
	if err != nil {
		return err
	}
	defer parent.Close()
	base := filepath.Base(stagingPath(onDisk))
	for _, name := range s.want.names() {
		if err := fsys.create(parent, filepath.Join(base, name), s.want[name]); err != nil {
			return err
		}
	}
	if s.want[top].Mode.IsDir() {
		if err := advanceTimes(onDisk, parent, base, s.want); err != nil {
			return err
		}
	}
	return disk.SyncTree(stagingPath(onDisk))
}

// create makes one entry. Nobody else can open it before it has its owner and mode.
func (fsys filesystem) create(parent *os.Root, name string, e entry) error {
	var f *os.File
	var err error
	switch {
	case e.link():
		if err := parent.Symlink(string(e.Data), name); err != nil {
			return err
		}
		return fsys.ownerError(parent.Lchown(name, e.UID, e.GID))
	case e.Mode.IsDir():
		if err = parent.Mkdir(name, 0o700); err == nil {
			f, err = parent.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
		}
	default:
		f, err = parent.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	}
	if err != nil {
		return err
	}
	if len(e.Data) > 0 {
		_, err = f.Write(e.Data)
	}
	return errors.Join(err, fsys.ownerError(f.Chown(e.UID, e.GID)), f.Chmod(e.Mode), f.Close())
}

// ownerError ignores a failed chown under a scratch root.
func (fsys filesystem) ownerError(err error) error {
	if fsys.root.Scratch() {
		return nil
	}
	return err
}

// advanceTimes dates the new tree's folders after everything in the old tree, even
// if the clock has gone back. oslo.policy re-reads a folder only on a newer time.
func advanceTimes(old string, parent *os.Root, base string, tree snapshot) error {
	var newest time.Time
	err := walk(old, func(_, _ string, info fs.FileInfo) error {
		if info.ModTime().After(newest) {
			newest = info.ModTime()
		}
		return nil
	})
	if err != nil {
		return err
	}
	// The larger margin is for a file system that keeps whole seconds.
	for _, margin := range []time.Duration{time.Millisecond, 2 * time.Second} {
		when := time.Now()
		if least := newest.Add(margin); when.Before(least) {
			when = least
		}
		for name, e := range tree {
			if e.Mode.IsDir() {
				err = errors.Join(err, parent.Chtimes(filepath.Join(base, name), when, when))
			}
		}
		if info, statErr := parent.Lstat(base); statErr == nil && info.ModTime().After(newest) {
			break
		}
	}
	return err
}
