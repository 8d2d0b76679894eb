package unitdir

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"portcullis/unitstate"
)

// AlteredHooks lists the hooks in a unit's copy of a charm that are not as they
// were copied. One that is missing is left out, as it is copied again before it is needed.
func (d Dirs) AlteredHooks(unit string, digest unitstate.Digest) []string {
	last := d.lastUnpacked(unit)
	if last.Charm != digest {
		return nil
	}
	return slices.DeleteFunc(last.hooks(), func(name string) bool { return !d.altered(unit, digest, name) })
}

// altered reports whether a file in the unit's copy of a charm differs from the stored one.
func (d Dirs) altered(unit string, digest unitstate.Digest, name string) bool {
	have, want := digestOf(filepath.Join(d.CharmDir(unit), name)), digestOf(filepath.Join(d.Store.Charms.Dir(digest), name))
	return have != "" && want != "" && have != want
}

// hidesFiles reports whether the unit's folder is private, and is all that keeps
// other users from a file that the unit wrote. An earlier release made these folders
// private, and a charm may have counted on that. The files' own modes are not ours
// to change, as the charm may copy them elsewhere.
func (d Dirs) hidesFiles(unit string) bool {
	top := d.path(unit, "")
	if info, err := os.Stat(top); err != nil || info.Mode()&0o077 != 0 {
		return false
	}
	last, own := d.lastUnpacked(unit), false
	var copied []string
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == top {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		name, _ := filepath.Rel(d.CharmDir(unit), path) // both are absolute
		_, isCopy := slices.BinarySearch(last.Files, name)
		switch private := info.Mode()&0o077 == 0; {
		case entry.IsDir() && (private || entry.Name() == "__pycache__"):
			return fs.SkipDir
		case private || !info.Mode().IsRegular():
		case isCopy:
			copied = append(copied, name)
		default:
			own = true
			return fs.SkipAll
		}
		return nil
	})
	return err != nil || own || slices.ContainsFunc(copied, func(name string) bool { return d.altered(unit, last.Charm, name) })
}

// digestOf returns the digest of a file, or "" if it cannot be read.
func digestOf(path string) unitstate.Digest {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	digest, err := unitstate.DigestFrom(f)
	if err != nil {
		return ""
	}
	return digest
}
