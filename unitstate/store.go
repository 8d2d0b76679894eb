package unitstate

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/gofrs/flock"

	"portcullis/unitstate/disk"
)

const (
	stateFile   = "state.json"
	privateDir  = 0o700
	privateFile = 0o600
)

// Store is the folder that holds a machine's state. Reading takes no lock and
// creates nothing; the folder is made by the first write. A Store is safe for
// concurrent use, by goroutines and by processes.
type Store struct {
	dir string
	// Waiting, if set, is told when a lock keeps the caller waiting: its name,
	// and who holds it, where that is known.
	Waiting func(lock, holder string)

	mu        sync.Mutex
	pin       *flock.Flock // held from the first new blob until Close: see Collect
	rehearsal *rehearsal
	last      atomic.Pointer[decoded]
}

// Open returns the store in dir, an absolute path that need not exist. It
// refuses a folder that another user controls, since hooks are run from it.
func Open(dir string) (*Store, error) {
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, unreadable(err)
	case !info.IsDir():
		return nil, fmt.Errorf("state folder %s is not a folder; move it away", dir)
	case disk.AttrsOf(info).Owner.UID != os.Geteuid():
		return nil, fmt.Errorf("state folder %s belongs to user %d; run as that user", dir, disk.AttrsOf(info).Owner.UID)
	case info.Mode().Perm()&0o022 != 0:
		if err := checkEntries(dir); err != nil {
			return nil, err
		}
	}
	return &Store{dir: dir}, nil
}

// checkEntries refuses a folder that was left open to others, if one of them has put anything in it.
func checkEntries(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return unreadable(err)
	}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && !disk.Trusted(disk.AttrsOf(info).Owner.UID) {
			return fmt.Errorf("other users can write to state folder %s, and %q in it belongs to user %d; remove that, and run: chmod 700 %[1]s",
				dir, entry.Name(), disk.AttrsOf(info).Owner.UID)
		}
	}
	return nil
}

// Dir returns the store's folder.
func (s *Store) Dir() string { return s.dir }

// Close lets Collect remove the blobs that this Store put and never committed.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	if s.pin != nil {
		err, s.pin = s.pin.Unlock(), nil
	}
	if s.rehearsal != nil {
		err = errors.Join(err, s.rehearsal.discard())
	}
	return err
}

// Load returns the committed state, which is the caller's to change. A state
// file that is damaged, or missing beside its history or a record, is a *DamagedError.
func (s *Store) Load() (*State, error) {
	state, _, err := s.load()
	return state, err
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

func (s *Store) load() (*State, []byte, error) {
	path := filepath.Join(s.dir, stateFile)
	file, err := s.read(path)
	if errors.Is(err, fs.ErrNotExist) {
		if len(s.list(historyDir))+len(s.list(recordsDir)) == 0 {
			return New(), nil, nil
		}
		// The first commit may have landed between the two looks.
		if file, err = s.read(path); errors.Is(err, fs.ErrNotExist) {
			return nil, nil, withRestore(&DamagedError{Path: path, Cause: "it is missing"})
		}
	}
	if err != nil {
		return nil, nil, unreadable(err)
	}
	last := s.last.Load()
	if last == nil || !bytes.Equal(last.file, file) {
		last = &decoded{file: file}
		if last.state, last.data, err = decodeState(path, file); err != nil {
			return nil, nil, withRestore(err)
		}
		s.last.Store(last)
	}
	return last.state.Clone(), last.data, nil
}

// decoded is a state file and what it holds, none of which may be changed. Each
// step of a command loads the state anew, and most find the same bytes.
type decoded struct {
	file, data []byte
	state      *State
}

func decodeState(path string, file []byte) (*State, []byte, error) {
	data, err := unseal(path, file)
	if err != nil {
		return nil, nil, err
	}
	state := New()
	if err := json.Unmarshal(data, state); err != nil {
		return nil, nil, &DamagedError{Path: path, Cause: err.Error()}
	}
	return state, data, nil
}

func withRestore(err error) error {
	if isDamaged(err) {
		return fmt.Errorf("%w; bring back the last good state with: portcullis restore", err)
	}
	return err
}

func unreadable(err error) error {
	return fmt.Errorf("cannot read the state: %w%s", err, disk.Fix(err))
}

// Update calls change on the current state under the commit lock, and stores
// the result with one durable rename. Nothing is stored if change fails or
// changes nothing. change must be brief: it must not run a hook or wait.
func (s *Store) Update(ctx context.Context, reason string, change func(*State) error) (*State, error) {
	unlock, err := s.Lock(ctx, commitLock)
	if err != nil {
		return nil, err
	}
	defer unlock()
	state, before, err := s.load()
	if err != nil {
		return nil, err
	}
	if before == nil {
		if before, err = json.Marshal(state); err != nil {
			return nil, err
		}
	}
	if err := change(state); err != nil {
		return nil, err
	}
	if after, err := json.Marshal(state); err != nil {
		return nil, err
	} else if bytes.Equal(before, after) {
		return state, s.finishCommit(state.Commit.Generation)
	}
	return state, s.commit(state, reason)
}

// commit stores state as the next generation. The caller holds the commit lock.
func (s *Store) commit(state *State, reason string) error {
	state.Commit = state.Commit.next(reason)
	data, err := json.Marshal(state)
	if err != nil {
		return err
	}
	file := seal(data)
	if err := s.write(filepath.Join(s.dir, stateFile), file); err != nil {
		return err
	}
	s.archive(state.Commit.Generation, file)
	return nil
}

// finishCommit completes the current commit if it was killed after its rename,
// which shows in its having no history: it may not be durable yet. The caller
// holds the commit lock.
func (s *Store) finishCommit(generation uint64) error {
	if info, err := os.Stat(s.archivePath(generation)); err == nil && info.Size() > 0 || generation == 0 || s.rehearsal != nil {
		return nil
	}
	file, err := os.ReadFile(filepath.Join(s.dir, stateFile))
	if err == nil {
		err = disk.SyncDir(s.dir)
	}
	if err != nil {
		return unreadable(err)
	}
	s.archive(generation, file)
	return nil
}

// Mkdir creates a private folder in the store, and returns its path. It is for
// parts that keep more than a record.
func (s *Store) Mkdir(name string) (string, error) {
	if err := s.create(); err != nil {
		return "", err
	}
	dir := filepath.Join(s.dir, name)
	return dir, disk.MkdirAll(dir, privateDir)
}

// create makes the store's own folder, or makes it private if it is not.
func (s *Store) create() error {
	if info, err := os.Stat(s.dir); err == nil {
		if info.Mode().Perm() == privateDir {
			return nil
		}
		return os.Chmod(s.dir, privateDir)
	}
	if err := disk.MkdirAll(filepath.Dir(s.dir), 0o755); err != nil {
		return err
	}
	return disk.MkdirAll(s.dir, privateDir)
}

func (s *Store) read(path string) ([]byte, error) {
	if data, ok := s.rehearsal.read(path); ok {
		return data, nil
	}
	return os.ReadFile(path)
}

func (s *Store) write(path string, data []byte) error {
	if s.rehearsal != nil {
		s.rehearsal.write(path, data)
		return nil
	}
	if err := s.create(); err != nil {
		return err
	}
	if err := disk.MkdirAll(filepath.Dir(path), privateDir); err != nil {
		return err
	}
	return disk.WriteFile(path, data, disk.Attrs{Mode: privateFile})
}

// jot writes a file that need not outlast a crash: in place, with no sync, and never through a link.
func jot(path string, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NOFOLLOW, privateFile)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}
