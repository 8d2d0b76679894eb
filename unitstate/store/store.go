// Package store keeps a machine's state in a private folder: the state file and
// its history, the blobs and charms that it refers to, records, and locks.
package store

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"portcullis/unitstate"
	"portcullis/unitstate/disk"
)

const stateFile = "state.json"

// Options say how a Store works.
type Options struct {
	// DryRun makes a store that reads back what is written to it, but takes no
	// lock and changes nothing in the folder.
	DryRun bool
	// Waiting, if set, is told when a lock keeps the caller waiting.
	Waiting func(lock string, holder Holder)
	// Endpoints, if set, reads the endpoints of the charm in a folder. Format 1
	// stored only their names.
	Endpoints func(charmDir string) (unitstate.Endpoints, error)
	// Upgrade, if set, completes a state of format 1 once it has its endpoints.
	Upgrade func(*unitstate.State)
}

// Store is the folder that holds a machine's state. Reading takes no lock and
// creates nothing; the folder is made by the first write. A Store is safe for
// concurrent use, by goroutines and by processes.
type Store struct {
	*folder
	Locks   *Locks
	Blobs   *Blobs
	Charms  *Charms
	history history
	records records
	secrets secretFiles

	options Options
	cache   cache
}

// Open returns the store in dir, an absolute path that need not exist. It
// refuses a folder that another user controls, since hooks are run from it.
func Open(dir string, options Options) (*Store, error) {
	f := &folder{dir: dir}
	if err := f.checkOwner(); err != nil {
		return nil, err
	}
	if options.DryRun {
		f.dryRun = &dryRun{files: map[string][]byte{}}
	}
	s := &Store{folder: f, Locks: &Locks{folder: f, waiting: options.Waiting}, history: history{f}, records: records{f}, secrets: secretFiles{f}, options: options}
	s.Blobs = &Blobs{folder: f, locks: s.Locks}
	s.Charms = &Charms{folder: f, blobs: s.Blobs}
	return s, nil
}

// Close releases what the store holds, and discards what a dry run wrote.
func (s *Store) Close() error {
	s.cache.set(nil, nil)
	return errors.Join(s.Blobs.Unpin(), s.dryRun.discard())
}

// Load returns the committed state, which is the caller's to change. A state
// file that is damaged, or missing beside its history or a record, is a *DamagedError.
func (s *Store) Load() (*unitstate.State, error) {
	current, err := s.load()
	if err != nil {
		return nil, err
	}
	return current.state.Clone(), nil
}

// Stamp is a cheap way to see that somebody has committed: two are equal only
// if nobody has in between.
type Stamp struct{ current *decoded }

// Stamp returns the stamp of the committed state.
func (s *Store) Stamp() Stamp {
	current, _ := s.load() // Load reports what is wrong with the file
	return Stamp{current}
}

// Update runs the change's edit on the current state under the commit lock, and
// stores the result with one durable rename. It reports whether it did: nothing
// is stored if the edit fails or changes nothing. Only package txn calls it.
func (s *Store) Update(ctx context.Context, change unitstate.Change) (stored bool, err error) {
	unlock, err := s.Locks.Lock(ctx, CommitLock)
	if err != nil {
		return false, err
	}
	defer unlock()
	defer finishSecrets(s)
	current, err := s.load()
	if err != nil {
		return false, err
	}
	state := current.state.Clone()
	if err := change.Edit(state); err != nil {
		return false, err
	}
	next, err := encode(state, change)
	if err != nil {
		return false, err
	}
	if !change.AlwaysStore && bytes.Equal(current.body(), next.body()) {
		state.Commit, state.Outdated = current.state.Commit, current.state.Outdated
		return false, s.finishCommit(current)
	}
	if current.state.Outdated {
		if err := keepOldFormat(s, current.file); err != nil {
			return false, err
		}
	}
	if err := s.secrets.prepare(current.state, next.state); err != nil {
		return false, err
	}
	err = s.commit(next)
	return err == nil && !s.DryRun(), err
}

// commit stores the next generation. The caller holds the commit lock.
func (s *Store) commit(next *decoded) error {
	// A pin of its own, since another goroutine may release the store's before the rename.
	values := &Blobs{folder: s.folder, locks: s.Locks}
	defer func() { _ = values.Unpin() }() // it fails only for a lock that is already gone
	for _, content := range unitstate.Contents(next.state) {
		if data := content.Unsaved(); data != nil {
			if err := values.putValue(data); err != nil {
				return err
			}
			content.Saved(s.Blobs.value)
		}
	}
	path := filepath.Join(s.dir, stateFile)
	s.cache.set(nil, nil) // the file is about to be replaced
	compressed := make(chan []byte, 1)
	go func() { compressed <- compress(next.file) }() // while we wait for the disk
	if err := s.write(path, next.file); err != nil {
		return err
	}
	s.history.add(next.state.Commit.Generation, <-compressed)
	if !s.DryRun() {
		f, _ := os.OpenFile(path, unix.O_PATH, 0) // without it, the next load reads the file
		s.cache.set(next, f)
	}
	return nil
}

// finishCommit completes the current commit if it was killed after its rename,
// which shows in its having no history: it may not be durable yet. The caller
// holds the commit lock.
func (s *Store) finishCommit(current *decoded) error {
	generation := current.state.Commit.Generation
	if generation == 0 || s.DryRun() || s.history.has(generation) {
		return nil
	}
	if err := disk.SyncDir(s.dir); err != nil {
		return unreadable(err)
	}
	s.history.add(generation, compress(current.file))
	return nil
}

// History returns the recent states that can still be read, oldest first. It
// works when the current state is damaged.
func (s *Store) History() []*unitstate.State {
	var states []*unitstate.State
	for _, generation := range s.history.generations() {
		if state, err := s.archived(generation); err == nil {
			states = append(states, state)
		}
	}
	return states
}

func (s *Store) archived(generation uint64) (*unitstate.State, error) {
	path := s.history.path(generation)
	file, err := readCompressed(path)
	if err != nil {
		return nil, err
	}
	old, err := s.decode(path, file)
	if err != nil {
		return nil, err
	}
	return old.state, nil
}
