package store

import (
	"errors"
	"path/filepath"
	"slices"

	"portcullis/unitstate"
	"portcullis/unitstate/disk"
)

// Collect removes what killed commits left behind, and the blobs and charms that
// neither the state nor its history refers to. inUse lists those that records
// refer to. It never waits: while another process is adding a blob or
// committing, that part is left for next time. It unpins first, so every blob
// that the caller put must be committed by now.
func (s *Store) Collect(inUse func(*Store) ([]unitstate.Digest, error)) error {
	if !s.Exists() || s.DryRun() {
		return nil
	}
	if err := s.Blobs.Unpin(); err != nil {
		return err
	}
	return errors.Join(s.collectCommits(), s.collectBlobs(inUse))
}

func (s *Store) collectCommits() error {
	unlock := s.Locks.TryLock(CommitLock)
	if unlock == nil {
		return nil
	}
	defer unlock()
	var err error
	if current, loadErr := s.load(); loadErr == nil {
		err = errors.Join(s.finishCommit(current), sweepSecrets(s))
	}
	return errors.Join(err, disk.RemoveLeftovers(filepath.Join(s.dir, stateFile)),
		disk.RemoveLeftovers(filepath.Join(s.dir, oldStateFile)), disk.Remove(s.history.tempPath()))
}

func (s *Store) collectBlobs(inUse func(*Store) ([]unitstate.Digest, error)) error {
	unlock := s.Locks.TryLock(pinLock)
	if unlock == nil {
		return nil
	}
	defer unlock()
	unused := slices.Concat(s.list(blobsDir), s.list(charmsDir), s.list(copiesDir))
	if len(unused) == 0 {
		return nil
	}
	keep := func(digests []unitstate.Digest) {
		slices.Sort(digests)
		unused = slices.DeleteFunc(unused, func(path string) bool {
			_, found := slices.BinarySearch(digests, unitstate.Digest(filepath.Base(path)))
			return found
		})
	}
	// A file that is damaged or lost may refer to anything, so then nothing is removed.
	current, err := s.load()
	if err != nil {
		return err
	}
	recorded, err := inUse(s)
	if err != nil {
		return err
	}
	keep(append(unitstate.Digests(current.state), recorded...))
	for _, generation := range slices.Backward(s.history.generations()) {
		if len(unused) == 0 {
			return nil
		}
		if state, err := s.archived(generation); err == nil {
			keep(unitstate.Digests(state))
		}
	}
	old, err := oldFormatState(s)
	if err != nil {
		return err
	} else if old != nil {
		keep(unitstate.Digests(old))
	}
	for _, path := range unused {
		err = errors.Join(err, disk.RemoveAll(path))
	}
	return err
}
