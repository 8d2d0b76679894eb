// Package store keeps a machine's state in a private folder: the state file and
// its history, the blobs and charms that it refers to, records, and locks.
package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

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

	endpoints func(charmDir string) (unitstate.Endpoints, error)
	last      atomic.Pointer[decoded]
}

// decoded is a state file and what it holds, none of which may be changed. Each
// step of a command loads the state anew, and most find the same bytes.
type decoded struct {
	file  []byte
	data  []byte // the state as JSON of the current format
	state *unitstate.State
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
	s := &Store{folder: f, Locks: &Locks{folder: f, waiting: options.Waiting}, history: history{f}, records: records{f}, endpoints: options.Endpoints}
	s.Blobs = &Blobs{folder: f, locks: s.Locks}
	s.Charms = &Charms{folder: f, blobs: s.Blobs}
	return s, nil
}

// Close releases what the store holds, and discards what a dry run wrote.
func (s *Store) Close() error { return errors.Join(s.Blobs.Unpin(), s.dryRun.discard()) }

// Load returns the committed state, which is the caller's to change. A state
// file that is damaged, or missing beside its history or a record, is a *DamagedError.
func (s *Store) Load() (*unitstate.State, error) {
	current, err := s.load()
	if err != nil {
		return nil, err
	}
	return current.state.Clone(), nil
}

func (s *Store) load() (*decoded, error) {
	path := filepath.Join(s.dir, stateFile)
	file, err := s.read(path)
	if errors.Is(err, fs.ErrNotExist) {
		if len(s.list(historyDir))+len(s.list(recordsDir)) == 0 {
			empty := &decoded{state: unitstate.New()}
			empty.data, err = json.Marshal(empty.state)
			return empty, err
		}
		// The first commit may have landed between the two looks.
		if file, err = s.read(path); errors.Is(err, fs.ErrNotExist) {
			return nil, withRestore(&DamagedError{Path: path, Cause: "it is missing"})
		}
	}
	if err != nil {
		return nil, unreadable(err)
	}
	last := s.last.Load()
	if last == nil || !bytes.Equal(last.file, file) {
		if last, err = s.decode(path, file); err != nil {
			return nil, withRestore(err)
		}
		s.last.Store(last)
	}
	return last, nil
}

func (s *Store) decode(path string, file []byte) (*decoded, error) {
	data, format, err := unseal(path, file, Format)
	if err != nil {
		return nil, err
	}
	state := unitstate.New()
	if err := json.Unmarshal(data, state); err != nil {
		return nil, &DamagedError{Path: path, Cause: err.Error()}
	}
	for _, content := range unitstate.Contents(state) {
		content.ReadWith(s.Blobs.value)
	}
	if format < Format {
		upgrade(s, state)
		data, err = json.Marshal(state)
	}
	return &decoded{file: file, data: data, state: state}, err
}

// Stamp is a cheap way to see that somebody has committed: two are equal only
// if nobody has in between.
type Stamp struct{ head [stampSize]byte }

// stampSize reaches past the checksum at the start of the state file.
const stampSize = 128

// Stamp returns the stamp of the committed state.
func (s *Store) Stamp() Stamp {
	var stamp Stamp
	if f, err := os.Open(filepath.Join(s.dir, stateFile)); err == nil {
		_, _ = f.Read(stamp.head[:]) // Load reports what is wrong with the file
		_ = f.Close()
	}
	return stamp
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
	current, err := s.load()
	if err != nil {
		return false, err
	}
	state := current.state.Clone()
	if err := change.Edit(state); err != nil {
		return false, err
	}
	if after, err := json.Marshal(state); err != nil {
		return false, err
	} else if bytes.Equal(current.data, after) {
		return false, s.finishCommit(current)
	}
	if state.Outdated {
		if err := keepOldFormat(s, current.file); err != nil {
			return false, err
		}
	}
	err = s.commit(state, change)
	return err == nil && !s.DryRun(), err
}

// commit stores state as the next generation. The caller holds the commit lock.
func (s *Store) commit(state *unitstate.State, change unitstate.Change) error {
	for _, content := range unitstate.Contents(state) {
		if data := content.Unsaved(); data != nil {
			if err := s.Blobs.putValue(data); err != nil {
				return err
			}
		}
	}
	state.Commit, state.Outdated = state.Commit.Next(change, time.Now()), false
	data, err := json.Marshal(state)
	if err != nil {
		return err
	}
	file := seal(data, Format)
	if err := s.write(filepath.Join(s.dir, stateFile), file); err != nil {
		return err
	}
	s.history.add(state.Commit.Generation, file)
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
	s.history.add(generation, current.file)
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
