package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// OpenDir opens a folder so that nobody can redirect what is done in it: the
// path is resolved through trusted links only, and the folder that opened is
// checked to be the one at that path.
func OpenDir(path string) (*os.Root, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if abs, err = (Root{}).Resolve(abs); err != nil {
		return nil, err
	}
	want, err := statWithoutLinks(abs)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: abs, Err: err}
	}
	dir, err := os.OpenRoot(abs)
	if err != nil {
		return nil, err
	}
	if got, err := dir.Stat("."); err != nil || !os.SameFile(got, want) {
		return nil, errors.Join(fmt.Errorf("folder %q was replaced while in use; try again", abs), dir.Close())
	}
	return dir, nil
}

// statWithoutLinks describes the folder at abs, walking to it one name at a
// time and failing at any symlink.
func statWithoutLinks(abs string) (fs.FileInfo, error) {
	const flags = unix.O_PATH | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	fd, err := unix.Open("/", flags, 0)
	if err != nil {
		return nil, err
	}
	for name := range strings.FieldsFuncSeq(abs, func(r rune) bool { return r == '/' }) {
		next, err := unix.Openat(fd, name, flags, 0)
		_ = unix.Close(fd)
		if err != nil {
			return nil, err
		}
		fd = next
	}
	f := os.NewFile(uintptr(fd), abs)
	defer f.Close()
	return f.Stat()
}

// inParent calls change with the folder that holds path and path's last name,
// then syncs that folder.
func inParent(path string, change func(dir *os.File, root *os.Root, name string) error) error {
	root, err := OpenDir(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer root.Close()
	dir, err := root.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := change(dir, root, filepath.Base(path)); err != nil {
		return err
	}
	return dir.Sync()
}

// SyncDir makes the entries of the folder at path durable.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// MkdirAll creates the folder at path and its missing parents, all with
// exactly the mode given, whatever the umask. Existing ones are left as they are.
func MkdirAll(path string, mode fs.FileMode) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return nil
	}
	if parent := filepath.Dir(path); parent != path {
		if err := MkdirAll(parent, mode); err != nil {
			return err
		}
	}
	return failed("create folder", path, inParent(path, func(_ *os.File, root *os.Root, name string) error {
		err := root.Mkdir(name, mode)
		if err == nil {
			return root.Chmod(name, mode)
		}
		if info, statErr := root.Lstat(name); statErr == nil && info.IsDir() {
			return nil // another process made it first
		}
		return err
	}))
}

// Remove deletes the file, link or empty folder at path. A missing one is no error.
func Remove(path string) error {
	return remove(path, (*os.Root).Remove)
}

// RemoveAll deletes path and all below it, following no link. A missing one is no error.
func RemoveAll(path string) error {
	return remove(path, (*os.Root).RemoveAll)
}

// Prune deletes the folder at path if it is empty. Anything else there, a mount
// point included, is left alone, with no error.
func Prune(path string) error {
	// On a read-only disk rmdir fails even for a folder that is not empty, so look first.
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if errors.Is(err, unix.ENOTDIR) {
		return nil
	} else if err == nil {
		names, _ := dir.Readdirnames(1) // If this fails, rmdir decides.
		if _ = dir.Close(); len(names) > 0 {
			return nil
		}
	}
	err = Remove(path)
	if errors.Is(err, fs.ErrExist) || errors.Is(err, unix.EBUSY) {
		return nil
	}
	return err
}

func remove(path string, how func(*os.Root, string) error) error {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	err := inParent(path, func(_ *os.File, root *os.Root, name string) error { return how(root, name) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return failed("remove", path, err)
}

// SyncTree makes every file and folder below path durable. Building a tree
// with package os, then calling SyncTree and Rename, is much quicker than a
// WriteFile for each file.
func SyncTree(path string) error {
	var all []string
	err := filepath.WalkDir(path, func(p string, d fs.DirEntry, err error) error {
		if err == nil && (d.IsDir() || d.Type().IsRegular()) {
			all = append(all, p)
		}
		return err
	})
	// Starting every write before waiting for any lets them share one journal
	// commit, and waiting for several at once lets them share a flush of the disk.
	for _, wait := range []bool{false, true} {
		if err == nil {
			err = flushAll(all, wait)
		}
	}
	return failed("write", path, err)
}

func flushAll(paths []string, wait bool) error {
	const mostWorkers, leastEach = 16, 16
	var workers errgroup.Group
	for some := range slices.Chunk(paths, max(leastEach, len(paths)/mostWorkers+1)) {
		workers.Go(func() (err error) {
			for i := 0; err == nil && i < len(some); i++ {
				err = flush(some[i], wait)
			}
			return err
		})
	}
	return workers.Wait()
}

func flush(path string, wait bool) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if wait {
		return f.Sync()
	}
	_ = unix.SyncFileRange(int(f.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE) // only a head start
	return nil
}
