package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"portcullis/unitstate"
	"portcullis/unitstate/disk"
)

const damagedDir = "damaged"

// Restored is what Restore did.
type Restored struct {
	// From is the commit that the state came back from; nil if it was sound.
	From *unitstate.Commit
	// Records came back from their copies. Lost had no sound copy, so converging starts them afresh.
	Records, Lost []string
	// SetAside is where the damaged files are now.
	SetAside []string
}

// Any reports whether there was anything to restore.
func (r Restored) Any() bool { return r.From != nil || len(r.Records)+len(r.Lost) > 0 }

// Restore replaces a damaged or missing state with the newest sound one in the
// history, and such records with their copies. It leaves sound files, and those
// of a newer format, as they are. The caller holds the locks of the records' writers.
func (s *Store) Restore(ctx context.Context) (Restored, error) {
	var done Restored
	unlock, err := s.Locks.Lock(ctx, CommitLock)
	if err != nil {
		return done, err
	}
	defer unlock()
	if _, err = s.Load(); isDamaged(err) {
		err = restoreState(s, &done)
	}
	for _, path := range s.records.paths() {
		if err != nil {
			break
		}
		if _, err = s.records.read(path); isDamaged(err) {
			err = restoreRecord(s, path, &done)
		}
	}
	return done, err
}

func restoreState(s *Store, done *Restored) error {
	generations := s.history.generations()
	for _, generation := range slices.Backward(generations) {
		state, err := s.archived(generation)
		if isNewer(err) {
			return err
		} else if err != nil {
			continue
		}
		from := state.Commit
		state.Commit.Generation = slices.Max(generations)
		next, err := encode(state, unitstate.Change{Reason: fmt.Sprintf("restore generation %d", from.Generation)})
		if err == nil {
			err = setAside(s, filepath.Join(s.dir, stateFile), done)
		}
		if err == nil {
			err = s.commit(next)
		}
		if err == nil {
			done.From = &from
		}
		return err
	}
	return fmt.Errorf("no sound state is left in %s; put back a backup of that folder, or move it away and deploy again", s.dir)
}

func restoreRecord(s *Store, path string, done *Restored) error {
	file, _ := os.ReadFile(s.records.copyPath(path)) // one that cannot be read is not sound
	_, _, unsound := unseal(s.records.copyPath(path), file, recordFormat)
	if isNewer(unsound) {
		return unsound
	}
	err := setAside(s, path, done)
	switch {
	case err != nil:
	case unsound == nil:
		if err = s.write(path, file); err == nil {
			done.Records = append(done.Records, path)
		}
	default:
		if !s.DryRun() {
			err = errors.Join(disk.Remove(s.records.copyPath(path)), disk.Remove(path))
		}
		done.Lost = append(done.Lost, path)
	}
	return err
}

// setAside keeps a copy of a damaged file, for whoever wants to look into it.
func setAside(s *Store, path string, done *Restored) error {
	file, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return unreadable(err)
	}
	aside := filepath.Join(s.dir, damagedDir, filepath.Base(path))
	if !s.DryRun() {
		err = disk.RemoveLeftovers(aside)
	}
	if err = errors.Join(err, s.write(aside, file)); err == nil {
		done.SetAside = append(done.SetAside, aside)
	}
	return err
}
