// Package unitdir keeps a folder for each unit in the store: its own copy of the
// charm, and of the resources that it has asked for.
package unitdir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"portcullis/hooks/charm"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/store"
)

// HookLock lets one hook run at a time, and guards the units' folders. It is
// taken before any other lock.
const HookLock = "hook"

const (
	resourcesDir = "resources"
	unpackedFile = "unpacked.json"
	jujuPrefix   = "unit-"
)

// Dirs is the units' folders in one store.
type Dirs struct {
	Store   *store.Store
	Console diag.Console
}

// unpacked says what was last copied into a unit's charm folder.
type unpacked struct {
	Charm unitstate.Digest `json:"charm"`
	Files []string         `json:"files"`
}

// hooks lists the files that could be run as one.
func (u unpacked) hooks() []string {
	return slices.DeleteFunc(slices.Clone(u.Files), func(name string) bool { return name != "dispatch" && filepath.Dir(name) != "hooks" })
}

func folderName(unit string) string { return strings.ReplaceAll(unit, "/", "-") }

func (d Dirs) path(unit, name string) string {
	return filepath.Join(d.Store.Dir(), store.UnitsDir, folderName(unit), name)
}

// CharmDir returns where the unit's copy of its charm is.
func (d Dirs) CharmDir(unit string) string { return d.path(unit, "charm") }

func (d Dirs) lastUnpacked(unit string) (last unpacked) {
	if data, err := os.ReadFile(d.path(unit, unpackedFile)); err == nil {
		_ = json.Unmarshal(data, &last) // if it is damaged, the charm is copied once more
	}
	return last
}

// Prepare makes the unit's charm folder a copy of the stored charm, unless it is
// one and again is false, and returns it. In a dry run it returns the stored
// charm itself. The caller holds the hook lock.
func (d Dirs) Prepare(unit string, wanted unitstate.Charm, again bool) (string, error) {
	digest := wanted.Digest
	stored, dir := d.Store.Charms.Dir(digest), d.CharmDir(unit)
	if d.Store.DryRun() {
		return stored, nil
	}
	if err := d.makeFolder(unit); err != nil {
		return "", err
	}
	last := d.lastUnpacked(unit)
	// A hook that has gone would count as one that succeeded.
	gone := func(name string) bool { _, err := os.Lstat(filepath.Join(dir, name)); return err != nil }
	if !again && last.Charm == digest && !gone(".") && !slices.ContainsFunc(last.hooks(), gone) {
		if !gone(charm.RevisionFile) {
			return dir, nil
		}
		// An earlier release made this copy. The unit may have changed it since, so it is only added to.
		return dir, d.complete(unit, wanted, last.Files)
	}
	if err := d.Store.Charms.Check(digest); err != nil {
		return "", err
	}
	defer d.Console.Progress("copying the charm for " + unit)()
	files, err := charm.Install(stored, dir, last.Files)
	if err != nil {
		return "", err
	}
	return dir, d.complete(unit, wanted, files)
}

// makeFolder makes the unit's folder, and a link to it under Juju's name for it.
// That is where a subordinate looks for its principal's charm.
func (d Dirs) makeFolder(unit string) error {
	// The folder of unit-web/0 has the name of the link for web/0, and comes first.
	if _, err := os.Readlink(d.path(unit, "")); err == nil {
		if err := os.Remove(d.path(unit, "")); err != nil {
			return err
		}
	}
	if !d.hidesFiles(unit) {
		if _, err := store.MkdirPassable(d.Store, filepath.Join(store.UnitsDir, folderName(unit))); err != nil {
			return err
		}
	}
	link := filepath.Join(d.Store.Dir(), store.UnitsDir, jujuPrefix+folderName(unit))
	if err := os.Symlink(folderName(unit), link); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot link the folder of %s: %w%s", unit, err, disk.Fix(err))
	}
	return disk.SyncDir(filepath.Dir(link))
}

// complete adds what Juju would to a copy of the charm that has these files, and records all of them.
func (d Dirs) complete(unit string, copied unitstate.Charm, files []string) error {
	added, err := charm.Complete(d.CharmDir(unit), copied.Revision)
	if err != nil {
		return err
	}
	data, err := json.Marshal(unpacked{Charm: copied.Digest, Files: slices.Sorted(slices.Values(append(files, added...)))})
	if err != nil {
		return err
	}
	path := d.path(unit, unpackedFile)
	return errors.Join(disk.RemoveLeftovers(path), disk.WriteFile(path, data, disk.Attrs{Mode: 0o600}))
}

// Resource writes the unit a copy of a resource, under the file name that the
// charm declares, and returns its path.
func (d Dirs) Resource(state *unitstate.State, unit, name string) (string, error) {
	_, app, err := state.Unit(unit)
	if err == nil {
		err = app.Charm.CheckResource(name)
	}
	if err != nil {
		return "", err
	}
	digest, ok := app.Resources[name]
	if !ok {
		return "", fmt.Errorf("resource %q not found; attach it with: portcullis attach-resource %s %s=FILE", name, unitstate.ApplicationOf(unit), name)
	}
	dir, err := d.Store.Mkdir(filepath.Join(store.UnitsDir, folderName(unit), resourcesDir, name))
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, app.Charm.Resources[name])
	if digestOf(path) == digest {
		return path, nil
	}
	return path, disk.Write(path, disk.Attrs{Mode: 0o644}, func(w io.Writer) error { return d.Store.Blobs.Copy(w, digest) })
}

// Stale lists the folders of units that are gone, and what killed writes left in the others.
func (d Dirs) Stale() ([]string, error) {
	top := filepath.Join(d.Store.Dir(), store.UnitsDir)
	entries, _ := os.ReadDir(top) // missing until the first hook
	if len(entries) == 0 {
		return nil, nil
	}
	state, err := d.Store.Load()
	if err != nil {
		return nil, err
	}
	live := map[string]*unitstate.Application{}
	for name := range state.Units {
		live[folderName(name)] = state.Applications[unitstate.ApplicationOf(name)]
	}
	var stale []string
	for _, entry := range entries {
		dir, app := filepath.Join(top, entry.Name()), live[entry.Name()]
		if entry.Type() == fs.ModeSymlink && live[strings.TrimPrefix(entry.Name(), jujuPrefix)] != nil {
			continue
		}
		if app == nil {
			stale = append(stale, dir)
			continue
		}
		stale = append(stale, disk.Leftovers(filepath.Join(dir, unpackedFile))...)
		stale = append(stale, charm.Leftovers(filepath.Join(dir, "charm"))...)
		for resource, file := range app.Charm.Resources {
			stale = append(stale, disk.Leftovers(filepath.Join(dir, resourcesDir, resource, file))...)
		}
	}
	return stale, nil
}
