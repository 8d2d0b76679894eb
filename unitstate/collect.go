package unitstate

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"portcullis/unitstate/disk"
)

// Collect removes the blobs and charms that nothing refers to, and what killed
// commits left behind. It never waits: while another process is adding a blob
// or committing, that part is left for next time. It closes the Store's own pin
// first, so every blob that the caller put must be committed by now.
func (s *Store) Collect() error {
	if _, err := os.Stat(s.dir); err != nil || s.rehearsal != nil {
		return nil //nolint:nilerr // with no folder there is nothing to collect
	}
	if err := s.Close(); err != nil {
		return err
	}
	return errors.Join(s.collectCommits(), s.collectBlobs())
}

func (s *Store) collectCommits() error {
	unlock := s.TryLock(commitLock)
	if unlock == nil {
		return nil
	}
	defer unlock()
	var err error
	if state, loadErr := s.Load(); loadErr == nil {
		err = s.finishCommit(state.Commit.Generation)
	}
	return errors.Join(err, disk.RemoveLeftovers(filepath.Join(s.dir, stateFile)), disk.Remove(s.archiveTemp()))
}

func (s *Store) collectBlobs() error {
	unlock := s.TryLock(pinLock)
	if unlock == nil {
		return nil
	}
	defer unlock()
	unused := slices.Concat(s.list(blobsDir), s.list(charmsDir))
	if len(unused) == 0 {
		return nil
	}
	keep := func(file []byte) {
		unused = slices.DeleteFunc(unused, func(path string) bool { return bytes.Contains(file, []byte(filepath.Base(path))) })
	}
	// A file that is damaged or lost may refer to anything.
	_, data, err := s.load()
	if err != nil {
		return err
	}
	keep(data)
	for _, path := range s.recordPaths() {
		if data, err = s.readRecord(path); err != nil {
			return withRestore(err)
		}
		keep(data)
	}
	for _, generation := range slices.Backward(s.generations()) {
		if len(unused) == 0 {
			break
		}
		if file, err := s.readArchive(generation); err == nil {
			keep(file)
		}
	}
	for _, path := range unused {
		err = errors.Join(err, disk.RemoveAll(path))
	}
	return err
}

// list returns the paths in one of the store's folders, sorted by name.
func (s *Store) list(name string) []string {
	dir := filepath.Join(s.dir, name)
	entries, _ := os.ReadDir(dir) // missing until first used
	paths := make([]string, len(entries))
	for i, entry := range entries {
		paths[i] = filepath.Join(dir, entry.Name())
	}
	return paths
}
