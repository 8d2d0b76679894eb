package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
)

// Owner is a file's user and group. As with chown, -1 leaves one unset.
type Owner struct{ UID, GID int }

// Attrs are a file's permissions and owner.
type Attrs struct {
	// Mode is set exactly, whatever the umask.
	Mode fs.FileMode
	// Owner is nil for the caller.
	Owner *Owner
	// OwnerIfPossible lets a write succeed when the caller may not give the
	// file away, as under a scratch root.
	OwnerIfPossible bool
}

// AttrsOf returns the attributes of an existing file. Its Owner is never nil.
func AttrsOf(info fs.FileInfo) Attrs {
	attrs := Attrs{Mode: info.Mode().Perm(), Owner: &Owner{UID: -1, GID: -1}}
	if st, ok := info.Sys().(*syscall.Stat_t); ok {
		attrs.Owner = &Owner{UID: int(st.Uid), GID: int(st.Gid)}
	}
	return attrs
}

// WriteFile replaces the file at path at once: readers see the old content or
// the new. A symlink at path is replaced, not followed. The folder must exist.
// On failure the old file is whole; after a kill, see RemoveLeftovers.
func WriteFile(path string, data []byte, attrs Attrs) error {
	return Write(path, attrs, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Write is WriteFile for content that fill streams.
func Write(path string, attrs Attrs, fill func(io.Writer) error) error {
	return failed("write", path, inParent(path, func(_ *os.File, root *os.Root, name string) error {
		pending, err := renameio.NewPendingFile(name, renameio.WithRoot(root))
		if err != nil {
			return err
		}
		defer func() { _ = pending.Cleanup() }() // does nothing once replaced
		if err := fill(pending); err != nil {
			return err
		}
		if o := attrs.Owner; o != nil {
			if err := pending.Chown(o.UID, o.GID); err != nil && !attrs.OwnerIfPossible {
				return err
			}
		}
		if err := pending.Chmod(attrs.Mode); err != nil {
			return err
		}
		return pending.CloseAtomicallyReplace()
	}))
}

// EnsureFile writes the file, and its folder with mode 0755, unless it is
// already as wanted. It reports whether it wrote.
func EnsureFile(path string, data []byte, attrs Attrs) (bool, error) {
	if Matches(path, data, attrs) {
		return false, nil
	}
	if err := MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return false, err
	}
	err := WriteFile(path, data, attrs)
	return err == nil, err
}

// Matches reports whether path is a plain file with this content and these attributes.
func Matches(path string, data []byte, want Attrs) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(data)) {
		return false
	}
	got := AttrsOf(info)
	if got.Mode != want.Mode {
		return false
	}
	if o := want.Owner; o != nil && !want.OwnerIfPossible &&
		(o.UID >= 0 && o.UID != got.Owner.UID || o.GID >= 0 && o.GID != got.Owner.GID) {
		return false
	}
	have, err := os.ReadFile(path)
	return err == nil && bytes.Equal(have, data)
}

// EnsureSymlink makes path a symlink to target, at once, unless it is one already.
func EnsureSymlink(target, path string) error {
	if have, err := os.Readlink(path); err == nil && have == target {
		return nil
	}
	return failed("link", path, inParent(path, func(_ *os.File, root *os.Root, name string) error {
		temp := fmt.Sprintf(".%s%0*d", name, leftoverDigits, os.Getpid())
		_ = root.Remove(temp)
		if err := root.Symlink(target, temp); err != nil {
			return err
		}
		if err := root.Rename(temp, name); err != nil {
			_ = root.Remove(temp)
			return err
		}
		return nil
	}))
}

// leftoverDigits is the least length of the number that ends a temporary name.
// It is longer than a date or a Unix time, which end people's own backups.
const leftoverDigits = 15

// Leftovers returns the temporary files of writes to path that were killed, or
// are under way.
func Leftovers(path string) []string {
	dir, prefix := filepath.Dir(path), "."+filepath.Base(path)
	entries, _ := os.ReadDir(dir) // what cannot be listed cannot be removed either
	var found []string
	for _, entry := range entries {
		number, ok := strings.CutPrefix(entry.Name(), prefix)
		if ok && len(number) >= leftoverDigits && strings.Trim(number, "0123456789") == "" {
			found = append(found, filepath.Join(dir, entry.Name()))
		}
	}
	return found
}

// RemoveLeftovers deletes the Leftovers of path. The caller must hold the lock
// under which path is written.
func RemoveLeftovers(path string) error {
	var err error
	for _, leftover := range Leftovers(path) {
		err = errors.Join(err, Remove(leftover))
	}
	return err
}

// failed rewrites an error for the user: it names path, not a temporary file, and
// says how to fix the usual causes. It returns nil for nil.
func failed(verb, path string, err error) error {
	if err == nil {
		return nil
	}
	var errno syscall.Errno
	if !errors.As(err, &errno) {
		return fmt.Errorf("cannot %s %s: %w", verb, path, err)
	}
	return fmt.Errorf("cannot %s %s: %w%s", verb, path, errno, Fix(errno))
}

// Fix returns advice to append to a file system error, starting with "; ", or
// "" when there is none.
func Fix(err error) string {
	switch {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return "; free some space there and try again"
	case errors.Is(err, syscall.EROFS):
		return "; mount it read-write and try again"
	case errors.Is(err, syscall.ELOOP):
		return "; remove the symlink that is in the way"
	case errors.Is(err, fs.ErrPermission):
		return "; run as its owner or as root"
	}
	return ""
}
