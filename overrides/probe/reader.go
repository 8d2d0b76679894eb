// Package probe reads what is installed on a machine: files, Python packages,
// and what only Python itself can say. It records all that it looked at, so that
// a later run can tell from a few system calls that nothing has changed.
package probe

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/disk"
)

// maxFileBytes bounds a file that a setting points at.
const maxFileBytes = 128 << 20

// Reader reads paths as the machine names them, and stamps each before it does.
// A path that ends in "/" stands for the list of a folder's names.
type Reader struct {
	Root disk.Root
	// DryRun keeps Python's answers out of the cache.
	DryRun bool

	ignored map[string]bool
	stamps  map[string]string
}

// NewReader returns a Reader that has looked at nothing yet.
func NewReader(root disk.Root) *Reader {
	return &Reader{Root: root, ignored: map[string]bool{}, stamps: map[string]string{}}
}

// Ignore leaves files out of their folders' lists. It is for those that
// Portcullis writes, which are no part of what was there without it.
func (r *Reader) Ignore(files ...string) {
	for _, file := range files {
		r.ignored[file] = true
	}
}

// Ignores reports whether a file was given to Ignore.
func (r *Reader) Ignores(file string) bool { return r.ignored[file] }

// Ignored lists what was given to Ignore, sorted.
func (r *Reader) Ignored() []string { return slices.Sorted(maps.Keys(r.ignored)) }

// Watch stamps paths, which need not exist, unless they have been stamped already.
func (r *Reader) Watch(paths ...string) {
	for _, p := range paths {
		if _, seen := r.stamps[p]; !seen {
			r.stamps[p] = r.stamp(p)
		}
	}
}

// Watched lists every path that was stamped, sorted.
func (r *Reader) Watched() []string { return slices.Sorted(maps.Keys(r.stamps)) }

// Stamp is the same for two Readers that watched the same paths, if none of them changed in between.
func (r *Reader) Stamp() string {
	var all strings.Builder
	for _, p := range r.Watched() {
		all.WriteString(p + "\x00" + r.stamps[p] + "\x00")
	}
	return all.String()
}

// stamp reads no file, since any change to one moves its ctime.
func (r *Reader) stamp(p string) string {
	if strings.HasSuffix(p, "/") {
		names, _ := r.names(p) // Whoever lists the folder reports the error.
		return strings.Join(names, "/")
	}
	info, err := r.Root.Stat(p)
	if err != nil {
		return ""
	}
	st, _ := info.Sys().(*syscall.Stat_t)
	return fmt.Sprint(st.Size, st.Ino, st.Ctim.Nano())
}

// Stat describes a file, following links.
func (r *Reader) Stat(file string) (fs.FileInfo, error) {
	r.Watch(file)
	return r.Root.Stat(file)
}

// ReadFile returns a file's content, or nil if no plain file is there. The error is a diag.Problem.
func (r *Reader) ReadFile(file string) ([]byte, error) {
	info, err := r.Stat(file)
	switch {
	case missing(err), err == nil && !info.Mode().IsRegular():
		return nil, nil
	case err != nil:
		return nil, diag.Unreadable(file, err)
	case info.Size() > maxFileBytes:
		return nil, diag.TooLarge(file, maxFileBytes)
	}
	data, err := r.Root.ReadFile(file)
	if err != nil {
		return nil, diag.Unreadable(file, err)
	}
	return data, nil
}

// List returns the sorted names in a folder, or none if it is missing. It leaves
// out ignored files, Python's caches, and dot-files other than Python sources.
// The error is a diag.Problem.
func (r *Reader) List(dir string) ([]string, error) {
	r.Watch(strings.TrimSuffix(dir, "/") + "/")
	return r.names(dir)
}

func (r *Reader) names(dir string) ([]string, error) {
	onDisk, err := r.Root.Resolve(dir)
	var entries []fs.DirEntry
	if err == nil {
		entries, err = os.ReadDir(onDisk)
	}
	if err != nil && !missing(err) {
		return nil, diag.Unreadable(dir, err)
	}
	var names []string
	for _, entry := range entries {
		name := entry.Name()
		if name != "__pycache__" && (name[0] != '.' || path.Ext(name) == ".py") && !r.ignored[path.Join(dir, name)] {
			names = append(names, name)
		}
	}
	return names, nil
}

// ReadFolder returns the plain files directly in a folder that oslo.policy would load, by name.
func (r *Reader) ReadFolder(dir string) (map[string][]byte, error) {
	names, err := r.List(dir)
	files := map[string][]byte{}
	for _, name := range names {
		data, err := r.ReadFile(path.Join(dir, name))
		if err != nil {
			return files, err
		}
		if data != nil && name[0] != '.' {
			files[name] = data
		}
	}
	return files, err
}

func missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
