// Package disk finds paths under a root and changes files durably: when one of
// its functions returns nil, the change survives a power cut.
package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxLinks is how many symlinks one path may cross; it is the kernel's limit.
const maxLinks = 40

// Root is the folder that stands for "/". The zero Root is the real machine.
//
// Its methods turn a path as the machine would name it ("/etc/hosts") into the
// real path that the rest of this package, and package os, take.
type Root struct {
	dir string // absolute and free of symlinks; empty for the real machine
}

// NewRoot returns the root at dir, which need not exist yet. An empty dir is
// the real machine.
func NewRoot(dir string) (Root, error) {
	if dir == "" {
		return Root{}, nil
	}
	abs, err := filepath.Abs(dir)
	if err == nil {
		abs, err = Root{}.Resolve(abs)
	}
	if err != nil {
		return Root{}, fmt.Errorf("cannot use %q as the root: %w%s", dir, err, Fix(err))
	}
	if info, err := os.Stat(abs); err == nil && !info.IsDir() {
		return Root{}, fmt.Errorf("root %q is not a folder; name a folder, new or existing", dir)
	}
	return Root{dir: abs}, nil
}

// Scratch reports whether a root was given, even "/". Services and the journal
// are left alone under one.
func (r Root) Scratch() bool { return r.dir != "" }

// Dir returns the root's folder, or "" for the real machine.
func (r Root) Dir() string { return r.dir }

// Resolve returns the real path of path with every symlink followed. Absolute
// links and ".." stay inside the root. The path need not exist. A link that
// belongs to a user other than the caller or root is refused, since whoever
// planted it would choose where we read or write.
func (r Root) Resolve(path string) (string, error) {
	if onDisk := filepath.Join(r.dir, "/", path); !strings.Contains(path, "..") && linkFree(onDisk) {
		return onDisk, nil
	}
	done, todo, links := "/", path, 0
	for todo != "" {
		var name string
		name, todo, _ = strings.Cut(todo, "/")
		next := filepath.Join(done, name)
		if name == "" || name == "." || name == ".." {
			done = next
			continue
		}
		target, err := trustedLink(filepath.Join(r.dir, next))
		if err != nil {
			return "", err
		}
		if target == "" {
			done = next
			continue
		}
		if links++; links > maxLinks {
			return "", &fs.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
		}
		if filepath.IsAbs(target) {
			done = "/"
		}
		todo = target + "/" + todo
	}
	return filepath.Join(r.dir, done), nil
}

// Locate is Resolve for a path that is to be replaced or removed: a symlink in
// last place is not followed.
func (r Root) Locate(path string) (string, error) {
	dir, name := filepath.Split(filepath.Join("/", path))
	dir, err := r.Resolve(dir)
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, name), nil
}

// Logical is the inverse of Resolve: the name that the machine has for a real path.
func (r Root) Logical(onDisk string) string {
	return filepath.Join("/", strings.TrimPrefix(onDisk, r.dir))
}

// ReadFile reads the file that the machine knows as path.
func (r Root) ReadFile(path string) ([]byte, error) {
	onDisk, err := r.Resolve(path)
	if err != nil {
		return nil, err
	}
	return os.ReadFile(onDisk)
}

// Stat describes the file that the machine knows as path, following links.
func (r Root) Stat(path string) (fs.FileInfo, error) {
	onDisk, err := r.Resolve(path)
	if err != nil {
		return nil, err
	}
	return os.Lstat(onDisk)
}

// linkFree reports whether the kernel, in one call, finds no symlink in as much of path as exists.
func linkFree(path string) bool {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err == nil {
		_ = unix.Close(fd) // nothing was written
	}
	return err == nil || errors.Is(err, unix.ENOENT)
}

// trustedLink returns the target of the symlink at path, or "" if path is
// missing or no symlink.
func trustedLink(path string) (string, error) {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return "", nil
	}
	if err != nil || info.Mode()&fs.ModeSymlink == 0 {
		return "", err
	}
	if uid := AttrsOf(info).Owner.UID; !Trusted(uid) {
		return "", fmt.Errorf("symlink %q belongs to user %d and is not followed; remove it, or make it yours with chown -h", path, uid)
	}
	return os.Readlink(path)
}

// Trusted reports whether uid is the caller or whoever owns "/": root, which
// has another number when seen from inside a user namespace.
func Trusted(uid int) bool {
	if uid == 0 || uid == os.Geteuid() {
		return true
	}
	top, err := os.Stat("/")
	return err == nil && uid == AttrsOf(top).Owner.UID
}
