package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"portcullis/unitstate/disk"
	"portcullis/unitstate/environ"
)

const (
	// systemDir is where root's state lives, and anyone's under a scratch root.
	systemDir   = "/var/lib/portcullis"
	privateDir  = 0o700
	privateFile = 0o600
)

// Locate returns the folder in which the calling user's state belongs.
func Locate(root disk.Root, env environ.Vars) (string, error) {
	switch xdg, home := env.Get("XDG_STATE_HOME"), env.Get("HOME"); {
	case root.Scratch() || os.Geteuid() == 0:
		return root.Resolve(systemDir)
	case filepath.IsAbs(xdg):
		return root.Resolve(filepath.Join(xdg, "portcullis"))
	case filepath.IsAbs(home):
		return root.Resolve(filepath.Join(home, ".local/state/portcullis"))
	}
	return "", errors.New("cannot tell where the state belongs; set HOME or XDG_STATE_HOME, or pass --root DIR")
}

// folder reads and writes the files of a store.
type folder struct {
	dir    string
	dryRun *dryRun // nil unless this is one
}

// Dir returns the store's folder.
func (f *folder) Dir() string { return f.dir }

// Exists reports whether the folder has been made.
func (f *folder) Exists() bool {
	_, err := os.Stat(f.dir)
	return !errors.Is(err, fs.ErrNotExist)
}

// DryRun reports whether the store only pretends to write.
func (f *folder) DryRun() bool { return f.dryRun != nil }

// Mkdir creates a private folder in the store, and returns its path. It is for
// parts that keep more than a record.
func (f *folder) Mkdir(name string) (string, error) {
	if err := f.create(); err != nil {
		return "", err
	}
	dir := filepath.Join(f.dir, name)
	return dir, disk.MkdirAll(dir, privateDir)
}

func (f *folder) checkOwner() error {
	info, err := os.Stat(f.dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return unreadable(err)
	case !info.IsDir():
		return fmt.Errorf("state folder %s is not a folder; move it away", f.dir)
	case disk.AttrsOf(info).Owner.UID != os.Geteuid():
		return fmt.Errorf("state folder %s belongs to user %d; run as that user", f.dir, disk.AttrsOf(info).Owner.UID)
	case info.Mode().Perm()&0o022 == 0:
		return nil
	}
	// It was left open to others, which is safe only if none has put anything in it.
	entries, err := os.ReadDir(f.dir)
	if err != nil {
		return unreadable(err)
	}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && !disk.Trusted(disk.AttrsOf(info).Owner.UID) {
			return fmt.Errorf("other users can write to state folder %s, and %q in it belongs to user %d; remove that, and run: chmod 700 %[1]s",
				f.dir, entry.Name(), disk.AttrsOf(info).Owner.UID)
		}
	}
	return nil
}

// create makes the store's own folder, or makes it private if it is not.
func (f *folder) create() error {
	if info, err := os.Stat(f.dir); err == nil {
		if mode := info.Mode().Perm(); mode == privateDir || mode == passableDir {
			return nil
		}
		return os.Chmod(f.dir, privateDir)
	}
	if err := disk.MkdirAll(filepath.Dir(f.dir), 0o755); err != nil {
		return err
	}
	return disk.MkdirAll(f.dir, privateDir)
}

func (f *folder) read(path string) ([]byte, error) {
	if data, ok := f.dryRun.read(path); ok {
		return data, nil
	}
	return os.ReadFile(path)
}

// write replaces a file durably.
func (f *folder) write(path string, data []byte) error {
	if f.DryRun() {
		f.dryRun.write(path, data)
		return nil
	}
	if err := f.create(); err != nil {
		return err
	}
	if err := disk.MkdirAll(filepath.Dir(path), privateDir); err != nil {
		return err
	}
	return disk.WriteFile(path, data, disk.Attrs{Mode: privateFile})
}

// list returns the paths in one of the store's folders, sorted by name.
func (f *folder) list(name string) []string {
	dir := filepath.Join(f.dir, name)
	entries, _ := os.ReadDir(dir) // missing until first used
	paths := make([]string, len(entries))
	for i, entry := range entries {
		paths[i] = filepath.Join(dir, entry.Name())
	}
	return paths
}

// writeUnsynced writes a file that need not outlast a crash: in place, and never through a link.
func writeUnsynced(path string, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NOFOLLOW, privateFile)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}

func unreadable(err error) error {
	return fmt.Errorf("cannot read the state: %w%s", err, disk.Fix(err))
}
