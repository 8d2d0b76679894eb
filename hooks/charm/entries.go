package charm

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/klauspost/compress/zip"

	"portcullis/unitstate/diag"
)

// Limits on a charm, far above the largest in the store.
const (
	maxEntries  = 100_000
	maxSize     = 2 << 30
	maxMetadata = 4 << 20
	maxScript   = 4 << 20
	maxLink     = 4096
	maxName     = 255
)

// entry is a file, folder or symlink of a charm.
type entry struct {
	name string // relative and clean, with forward slashes
	mode fs.FileMode
	size uint64
	link string                        // a symlink's target
	open func() (io.ReadCloser, error) // nil for a folder
}

func byName(a, b entry) int { return strings.Compare(a.name, b.name) }

// head returns at most the first n bytes of a file.
func (e entry) head(n int64) ([]byte, error) {
	r, err := e.open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(io.LimitReader(r, n))
}

// spareMemory has garbage collected sooner, for the rest of the program, once a
// charm has so many files that their names fill much of the heap. Go would let
// the heap grow to twice that.
func spareMemory(entries int) {
	if entries > maxEntries/5 {
		debug.SetGCPercent(15)
	}
}

// isClutter reports whether a name is of the workplace rather than the charm.
func isClutter(name string) bool {
	return slices.Contains([]string{".git", ".hg", ".svn", ".bzr", ".tox", ".venv", "__MACOSX"}, name)
}

// isStateFolder finds the state of a scratch root that lies inside the charm. It
// holds secrets, and earlier copies of the charm itself.
func isStateFolder(top, name string) bool {
	if path.Base(name) != "portcullis" {
		return false
	}
	_, err := os.Stat(filepath.Join(top, name, "locks", "commit"))
	return err == nil
}

func listFolder(dir string) ([]entry, error) {
	top, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, diag.Unreadable(dir, err)
	}
	if !hasMetadata(func(name string) bool { _, err := os.Stat(filepath.Join(top, name)); return err == nil }) {
		return nil, notACharm(dir) // before walking what may be a home folder
	}
	var entries []entry
	err = fs.WalkDir(os.DirFS(top), ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return diag.Unreadable(filepath.Join(dir, name), err)
		case len(entries) > maxEntries:
			return fs.SkipAll
		case name == ".":
			return nil
		case d.IsDir() && (isClutter(d.Name()) || isStateFolder(top, name)):
			return fs.SkipDir
		}
		e, err := folderEntry(filepath.Join(top, name), name)
		if err != nil {
			return diag.Unreadable(filepath.Join(dir, name), err)
		}
		entries = append(entries, e)
		spareMemory(len(entries))
		return nil
	})
	return entries, err
}

func folderEntry(file, name string) (entry, error) {
	info, err := os.Lstat(file)
	if err != nil {
		return entry{}, err
	}
	e := entry{name: name, mode: info.Mode()}
	switch {
	case e.mode&fs.ModeSymlink != 0:
		e.link, err = os.Readlink(file)
	case e.mode.IsRegular():
		e.size = uint64(max(info.Size(), 0))
		e.open = func() (io.ReadCloser, error) { return os.Open(file) }
	}
	return e, err
}

func listArchive(file string) ([]entry, io.Closer, error) {
	archive, err := zip.OpenReader(file)
	if archive == nil {
		return nil, nil, diag.Problem{File: file, Cause: fmt.Sprintf("cannot read it as a charm (%v)", err),
			Fix: "give a charm's folder, a .charm file or a bundle's .yaml file"}
	}
	entries := make([]entry, 0, len(archive.File)+1)
	spareMemory(len(archive.File))
	for _, f := range archive.File {
		e := entry{name: strings.ReplaceAll(f.Name, `\`, "/"), mode: f.Mode(), size: f.UncompressedSize64, open: f.Open}
		if slices.Contains(strings.Split(e.name, "/"), "..") || path.IsAbs(e.name) {
			return nil, archive, diag.Problem{File: file, Cause: fmt.Sprintf("entry %q escapes the charm", f.Name), Fix: "pack the charm again"}
		}
		if e.mode.IsDir() || strings.HasSuffix(e.name, "/") {
			e.mode, e.open = fs.ModeDir, nil
		} else if e.mode&fs.ModeSymlink != 0 {
			target, err := e.head(maxLink)
			if err != nil {
				return nil, archive, damaged(file, f.Name, err)
			}
			e.link, e.open = string(target), nil
		}
		e.name = path.Clean(e.name)
		if first, _, _ := strings.Cut(e.name, "/"); first != "." && !isClutter(first) {
			entries = append(entries, e)
		}
	}
	return unwrap(entries), archive, nil
}

// unwrap removes the folder that wraps everything when a charm is zipped from outside.
func unwrap(entries []entry) []entry {
	if len(entries) == 0 {
		return nil
	}
	wrapper, _, _ := strings.Cut(entries[0].name, "/")
	for _, e := range entries {
		if !strings.HasPrefix(e.name, wrapper+"/") && (e.name != wrapper || !e.mode.IsDir()) {
			return entries
		}
	}
	entries = slices.DeleteFunc(entries, func(e entry) bool { return e.name == wrapper })
	for i := range entries {
		entries[i].name = strings.TrimPrefix(entries[i].name, wrapper+"/")
	}
	return entries
}

// checkEntries refuses a charm that is too large, or that could not be unpacked
// wholly inside its own folder. It sorts the entries.
func checkEntries(charm string, entries []entry) error {
	var problems diag.Problems
	fail := func(e entry, cause, fix string) {
		problems.Add(diag.Problem{File: charm, Cause: fmt.Sprintf("%q %s", e.name, cause), Fix: fix})
	}
	slices.SortStableFunc(entries, byName)
	var size uint64
	for i, e := range entries {
		size += min(e.size, maxSize+1)
		if i > 0 && entries[i-1].name == e.name && (!entries[i-1].mode.IsDir() || !e.mode.IsDir()) {
			fail(e, "is there twice", "pack the charm again")
		}
		switch {
		case !isPath(e.name):
			fail(e, "is no name that a file can have", "rename it")
		case !isPath(e.link):
			fail(e, fmt.Sprintf("is a link to %.80q, which is no name that a file can have", e.link), "pack the charm again")
		case e.mode&fs.ModeSymlink != 0:
			if e.link == "" || path.IsAbs(e.link) || !filepath.IsLocal(path.Join(path.Dir(e.name), e.link)) {
				fail(e, fmt.Sprintf("is a link to %q, outside the charm", e.link), "put a copy of its target there")
			}
		case !e.mode.IsRegular() && !e.mode.IsDir():
			fail(e, "is a device, pipe or socket", "remove it")
		}
	}
	for _, e := range entries {
		for dir := path.Dir(e.name); dir != "."; dir = path.Dir(dir) {
			if i, listed := slices.BinarySearchFunc(entries, entry{name: dir}, byName); listed && !entries[i].mode.IsDir() {
				fail(e, fmt.Sprintf("is under %q, which is no folder", dir), "pack the charm again")
			}
		}
	}
	if len(entries) > maxEntries || size > maxSize {
		return diag.Problem{File: charm, Cause: fmt.Sprintf("the charm is over the limit of %d files or %s", maxEntries, diag.Size(maxSize)),
			Fix: "leave out what its hooks do not need"}
	}
	return problems.Err()
}

// isPath reports whether the kernel would take text as a path.
func isPath(text string) bool {
	return len(text) < maxLink && !strings.Contains(text, "\x00") &&
		!slices.ContainsFunc(strings.Split(text, "/"), func(part string) bool { return len(part) > maxName })
}

func damaged(charm, name string, err error) error {
	return diag.Problem{File: charm, Cause: fmt.Sprintf("cannot read %q: %v", name, err), Fix: "copy or pack the charm again"}
}
