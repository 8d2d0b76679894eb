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

// step is a target that the disk does not meet.
type step struct {
	target
	have image
}

// spare is where the next content for onDisk is built, and where the last one
// goes to be deleted. The name is fixed, so that a later converge finds what a
// killed one left, and has a dot and no extension, so that no service loads it.
func spare(onDisk string) string {
	return filepath.Join(filepath.Dir(onDisk), ".portcullis-"+Fingerprint(filepath.Base(onDisk))[:12])
}

// place carries out steps in order. Everything is built before anything is
// replaced, so a full disk changes nothing.
func (l *Ledger) place(steps []step) (err error) {
	defer func() {
		for _, s := range steps {
			err = errors.Join(err, disk.RemoveAll(spare(l.locate(s.path))))
		}
	}()
	for _, s := range steps {
		if err := l.build(s); err != nil {
			if errno, ok := errors.AsType[syscall.Errno](err); ok {
				return fmt.Errorf("cannot write %s: %w%s", l.locate(s.path), errno, disk.Fix(errno))
			}
			return err
		}
	}
	for _, s := range steps {
		if err := swap(l.locate(s.path), s); err != nil {
			return err
		}
	}
	return nil
}

func swap(onDisk string, s step) error {
	switch {
	case len(s.want) == 0:
		return disk.Rename(onDisk, spare(onDisk))
	case len(s.have) > 0 && (s.have[top].Mode.IsDir() || s.want[top].Mode.IsDir()):
		return disk.Exchange(spare(onDisk), onDisk)
	}
	return disk.Rename(spare(onDisk), onDisk)
}

// build writes what a step wants, durably, at its spare path.
func (l *Ledger) build(s step) error {
	onDisk := l.locate(s.path)
	if err := disk.RemoveAll(spare(onDisk)); err != nil || len(s.want) == 0 {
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
	base := filepath.Base(spare(onDisk))
	for _, name := range s.want.names() {
		if err := l.create(parent, filepath.Join(base, name), s.want[name]); err != nil {
			return err
		}
	}
	if s.want[top].Mode.IsDir() {
		if err := outdate(onDisk, parent, base, s.want); err != nil {
			return err
		}
	}
	return disk.SyncTree(spare(onDisk))
}

// create makes one entry. Nobody else can open it before it has its owner and mode.
func (l *Ledger) create(parent *os.Root, name string, e entry) error {
	var f *os.File
	var err error
	switch {
	case e.link():
		if err := parent.Symlink(string(e.Data), name); err != nil {
			return err
		}
		return l.ownerError(parent.Lchown(name, e.UID, e.GID))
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
	return errors.Join(err, l.ownerError(f.Chown(e.UID, e.GID)), f.Chmod(e.Mode), f.Close())
}

// ownerError drops a failure to give a file away under a scratch root.
func (l *Ledger) ownerError(err error) error {
	if l.Root.Scratch() {
		return nil
	}
	return err
}

// outdate dates the new tree's folders after everything in the old tree, even
// if the clock has gone back. oslo.policy re-reads a folder only on a newer time.
func outdate(old string, parent *os.Root, base string, tree image) error {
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
