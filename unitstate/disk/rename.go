package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Rename moves from onto to, which must be in the same folder.
func Rename(from, to string) error {
	return asSiblings(from, to, func(dir *os.File, _ *os.Root, from, to string) error {
		return unix.Renameat(int(dir.Fd()), from, int(dir.Fd()), to)
	})
}

// Replace is Rename for when to exists and either of the two is a folder. The
// caller must remove whatever is left at from.
//
// Where the file system can exchange two entries, the change is atomic. Where it
// cannot (ZFS before 2.2, NFS), to is updated in place. A reader may then see
// some old files and some new, as may the caller after a failure or a kill, but
// each file is whole, and no name that both folders have is ever missing.
func Replace(from, to string) error {
	return asSiblings(from, to, func(dir *os.File, root *os.Root, from, to string) error {
		err := unix.Renameat2(int(dir.Fd()), from, int(dir.Fd()), to, unix.RENAME_EXCHANGE)
		// Overlayfs gives EXDEV for a folder from a lower layer.
		if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EXDEV) || errors.Is(err, errors.ErrUnsupported) {
			return replaceInPlace(root, from, to)
		}
		return err
	})
}

// asSiblings calls move with the folder that holds from and to, and their names in it.
func asSiblings(from, to string, move func(dir *os.File, root *os.Root, from, to string) error) error {
	if filepath.Dir(from) != filepath.Dir(to) {
		return fmt.Errorf("internal error: %q is not beside %q", from, to)
	}
	return failed("replace", to, inParent(to, func(dir *os.File, root *os.Root, name string) error {
		return move(dir, root, filepath.Base(from), name)
	}))
}

// replaceInPlace makes to what from is, one rename at a time.
func replaceInPlace(root *os.Root, from, to string) error {
	next, err := root.Lstat(from)
	if err != nil {
		return err
	}
	old, err := root.Lstat(to)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case old.IsDir() && next.IsDir():
		return updateFolder(root, from, to, old, next)
	case old.IsDir() || next.IsDir():
		// No rename can put a folder in place of a file, or a file in place of a folder.
		if err := root.RemoveAll(to); err != nil {
			return err
		}
	}
	return root.Rename(from, to)
}

// updateFolder adds the new entries of from to the folder to, then replaces those
// that both have, and only then removes the rest. In that order, content that
// moves into a new file or out of a dropped one is always in one of the two.
func updateFolder(root *os.Root, from, to string, old, next fs.FileInfo) error {
	// This comes first, so that the folder's earlier owner cannot interfere with the rest.
	if owner := *AttrsOf(next).Owner; owner != *AttrsOf(old).Owner {
		if err := root.Lchown(to, owner.UID, owner.GID); err != nil {
			return err
		}
	}
	if err := root.Chmod(to, next.Mode()); err != nil {
		return err
	}
	added, shared, dropped, err := compareFolders(root, from, to)
	if err != nil {
		return err
	}
	for _, name := range slices.Concat(added, shared) {
		if err := replaceInPlace(root, filepath.Join(from, name), filepath.Join(to, name)); err != nil {
			return err
		}
	}
	for _, name := range dropped {
		if err := root.RemoveAll(filepath.Join(to, name)); err != nil {
			return err
		}
	}
	// A reader that looked halfway through must see that the folder has changed
	// since, even where times are kept in whole seconds.
	modified := slices.MaxFunc([]time.Time{next.ModTime(), time.Now().Add(time.Second)}, time.Time.Compare)
	if err := root.Chtimes(to, modified, modified); err != nil {
		return err
	}
	dir, err := root.Open(to)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// compareFolders lists the names that are only in from, in both, and only in to.
func compareFolders(root *os.Root, from, to string) (added, shared, dropped []string, err error) {
	next, nextErr := sortedNames(root, from)
	old, oldErr := sortedNames(root, to)
	for _, name := range next {
		if _, found := slices.BinarySearch(old, name); found {
			shared = append(shared, name)
		} else {
			added = append(added, name)
		}
	}
	dropped = slices.DeleteFunc(old, func(name string) bool {
		_, found := slices.BinarySearch(next, name)
		return found
	})
	return added, shared, dropped, errors.Join(nextErr, oldErr)
}

func sortedNames(root *os.Root, folder string) ([]string, error) {
	dir, err := root.Open(folder)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	slices.Sort(names)
	return names, err
}
