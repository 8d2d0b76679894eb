package hooks

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"portcullis/hooks/charm"
	"portcullis/unitstate"
	"portcullis/unitstate/disk"
)

// unitsDir holds a folder for each unit: its own copy of the charm, and of the
// resources that it has asked for. The hook lock guards it.
const (
	unitsDir     = "units"
	resourcesDir = "resources"
	unpackedFile = "unpacked.json"
)

// unpacked says what was last copied into a unit's charm folder.
type unpacked struct {
	Charm unitstate.Digest `json:"charm"`
	Files []string         `json:"files"`
}

// hooks lists the files that could be run as one.
func (u unpacked) hooks() []string {
	return slices.DeleteFunc(slices.Clone(u.Files), func(name string) bool { return name != "dispatch" && filepath.Dir(name) != "hooks" })
}

func (m *Machine) lastUnpacked(unit string) (note unpacked) {
	if data, err := os.ReadFile(filepath.Join(m.unitDir(unit), unpackedFile)); err == nil {
		_ = json.Unmarshal(data, &note) // a damaged note costs one more copy
	}
	return note
}

// alteredHooks lists the hooks in a unit's copy of a charm that are not as they
// were copied. One that is missing is left out, as it is copied again before it is needed.
func (m *Machine) alteredHooks(unit string, charm unitstate.Digest) []string {
	note := m.lastUnpacked(unit)
	if note.Charm != charm {
		return nil
	}
	return slices.DeleteFunc(note.hooks(), func(name string) bool {
		have, haveErr := os.ReadFile(filepath.Join(m.charmDir(unit), name))
		want, wantErr := os.ReadFile(filepath.Join(m.Store.CharmDir(charm), name))
		return haveErr != nil || wantErr != nil || bytes.Equal(have, want)
	})
}

func unitFolder(unit string) string { return strings.ReplaceAll(unit, "/", "-") }

func (m *Machine) unitDir(unit string) string {
	return filepath.Join(m.Store.Dir(), unitsDir, unitFolder(unit))
}

func (m *Machine) charmDir(unit string) string { return filepath.Join(m.unitDir(unit), "charm") }

// prepare returns the newest state and the unit's charm folder, which it first
// brings up to date. In a dry run the folder is the stored charm.
func (t *turn) prepare(unit string) (*unitstate.State, string, error) {
	state, err := t.Store.Load()
	if err != nil {
		return nil, "", err
	}
	app, err := runnable(state, unit)
	if err != nil {
		return nil, "", err
	}
	stored, dir := t.Store.CharmDir(app.Charm.Digest), t.charmDir(unit)
	if t.DryRun {
		return state, stored, nil
	}
	note, notePath := t.lastUnpacked(unit), filepath.Join(t.unitDir(unit), unpackedFile)
	// A hook that has gone would count as one that succeeded.
	gone := func(name string) bool { _, err := os.Lstat(filepath.Join(dir, name)); return err != nil }
	if note.Charm == app.Charm.Digest && !gone(".") && !slices.ContainsFunc(note.hooks(), gone) && !slices.Contains(t.recopy, unit) {
		return state, dir, nil
	}
	t.recopy = slices.DeleteFunc(t.recopy, func(name string) bool { return name == unit })
	if err := t.Store.CheckCharm(app.Charm.Digest); err != nil {
		return nil, "", err
	}
	if _, err := t.Store.Mkdir(filepath.Join(unitsDir, unitFolder(unit))); err != nil {
		return nil, "", err
	}
	defer t.Progress("copying the charm for " + unit)()
	files, err := charm.Install(stored, dir, note.Files)
	if err != nil {
		return nil, "", err
	}
	data, err := json.Marshal(unpacked{Charm: app.Charm.Digest, Files: files})
	if err != nil {
		return nil, "", err
	}
	return state, dir, errors.Join(disk.RemoveLeftovers(notePath), disk.WriteFile(notePath, data, disk.Attrs{Mode: 0o600}))
}

// collectUnits is removeUnitDirs for sync, which does not wait for a hook.
func (m *Machine) collectUnits() error {
	if stale, err := m.staleUnitDirs(); err != nil || len(stale) == 0 {
		return err
	}
	unlock := m.Store.TryLock(hookLock)
	if unlock == nil {
		return nil
	}
	defer unlock()
	return m.removeUnitDirs()
}

// removeUnitDirs removes the folders of units that are gone, and what killed
// writes left in the others and among the tools. The caller holds the hook lock.
func (m *Machine) removeUnitDirs() error {
	stale, err := m.staleUnitDirs()
	for _, path := range stale {
		if !m.DryRun {
			err = errors.Join(err, disk.RemoveAll(path))
		}
	}
	return err
}

func (m *Machine) staleUnitDirs() ([]string, error) {
	top := filepath.Join(m.Store.Dir(), unitsDir)
	entries, _ := os.ReadDir(top) // missing until the first hook
	stale := disk.Leftovers(filepath.Join(m.Store.Dir(), toolsFolder, programName))
	if len(entries) == 0 {
		return stale, nil
	}
	state, err := m.Store.Load()
	if err != nil {
		return nil, err
	}
	live := map[string]*unitstate.Application{}
	for name := range state.Units {
		live[unitFolder(name)] = state.Applications[unitstate.ApplicationOf(name)]
	}
	for _, entry := range entries {
		dir, app := filepath.Join(top, entry.Name()), live[entry.Name()]
		if app == nil {
			stale = append(stale, dir)
			continue
		}
		stale = append(stale, disk.Leftovers(filepath.Join(dir, unpackedFile))...)
		for resource, file := range app.Charm.Resources {
			stale = append(stale, disk.Leftovers(filepath.Join(dir, resourcesDir, resource, file))...)
		}
	}
	return stale, nil
}
