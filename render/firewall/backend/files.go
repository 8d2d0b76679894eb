package backend

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"portcullis/unitstate/disk"
)

// ConfigDir holds the files from which the firewall is restored. It is on the
// root file system and outside any package, so they can be read early in boot.
const ConfigDir = "/etc/portcullis"

// Files writes and removes files, and lists the changes that it made. Paths are as the
// machine names them. After an error its methods do nothing, so that no file
// comes to rely on one that could not be written.
type Files struct {
	Root   disk.Root
	DryRun bool

	Changes []Change
	Err     error
}

// change makes a change, unless this is a dry run.
func (f *Files) change(path, action string, do func() error) {
	if !f.DryRun {
		f.Err = do()
	}
	if f.Err == nil {
		f.Changes = append(f.Changes, Change{path, action})
	}
}

// replace is change for a write. One that was killed has to be made again, so
// this is where its temporary file is found.
func (f *Files) replace(path, action, onDisk string, write func() error) {
	f.change(path, action, func() error {
		if err := disk.MkdirAll(filepath.Dir(onDisk), 0o755); err != nil {
			return err
		}
		return errors.Join(disk.RemoveLeftovers(onDisk), write())
	})
}

// locate returns the real path of a file of ours, and whether work may go on.
func (f *Files) locate(path string) (onDisk string, ok bool) {
	if f.Err == nil {
		onDisk, f.Err = f.Root.Locate(path)
	}
	return onDisk, f.Err == nil
}

// Ensure gives a file of ours its content and mode.
func (f *Files) Ensure(path string, content []byte, mode fs.FileMode) {
	attrs := disk.Attrs{Mode: mode}
	if onDisk, ok := f.locate(path); ok && !disk.Matches(onDisk, content, attrs) {
		f.replace(path, "write", onDisk, func() error { return disk.WriteFile(onDisk, content, attrs) })
	}
}

// Link makes path a symlink to target.
func (f *Files) Link(path, target string) {
	onDisk, ok := f.locate(path)
	if have, _ := os.Readlink(onDisk); ok && have != target {
		f.replace(path, "link", onDisk, func() error { return disk.EnsureSymlink(target, onDisk) })
	}
}

// Remove deletes a file of ours, and what killed writes to it left behind.
func (f *Files) Remove(path string) {
	onDisk, ok := f.locate(path)
	if _, err := os.Lstat(onDisk); ok && err == nil {
		f.change(path, "remove", func() error { return disk.Remove(onDisk) })
	}
	f.Sweep(path)
}

// Sweep deletes what killed writes to path left behind. It is for a file whose
// wanted content may have changed back meanwhile, so that no write is due.
func (f *Files) Sweep(path string) {
	if onDisk, ok := f.locate(path); ok && !f.DryRun {
		f.Err = disk.RemoveLeftovers(onDisk)
	}
}

// Prune deletes a folder if it is empty.
func (f *Files) Prune(path string) {
	if onDisk, ok := f.locate(path); ok && !f.DryRun {
		f.Err = disk.Prune(onDisk)
	}
}

// Edit changes a file that is somebody else's, following links and keeping its
// owner. If the file does not exist, edit is not called.
func (f *Files) Edit(path, action string, edit func(content string, mode fs.FileMode) (string, fs.FileMode, error)) {
	if f.Err != nil {
		return
	}
	onDisk, info, content, err := f.read(path)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			f.Err = err
		}
		return
	}
	attrs := disk.AttrsOf(info)
	attrs.OwnerIfPossible = f.Root.Scratch()
	var edited string
	if edited, attrs.Mode, f.Err = edit(content, attrs.Mode); f.Err == nil && (edited != content || attrs.Mode != info.Mode().Perm()) {
		f.replace(path, action, onDisk, func() error { return disk.WriteFile(onDisk, []byte(edited), attrs) })
	}
}

func (f *Files) read(path string) (onDisk string, info fs.FileInfo, content string, err error) {
	if onDisk, err = f.Root.Resolve(path); err != nil {
		return "", nil, "", err
	}
	if info, err = os.Stat(onDisk); err != nil {
		return "", nil, "", err
	}
	data, err := os.ReadFile(onDisk)
	return onDisk, info, string(data), err
}
