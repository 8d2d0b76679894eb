package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"portcullis/unitstate"
)

// decoded is a state file and what it holds, none of which may be changed.
type decoded struct {
	file  []byte
	data  []byte // the state as JSON of the current format
	state *unitstate.State
}

// body returns the state's JSON less its commit, which comes first.
func (d *decoded) body() []byte {
	commit, _ := json.Marshal(d.state.Commit) // it is part of data, so it can be encoded
	_, rest, _ := bytes.Cut(d.data, commit)
	return rest
}

// encode makes state the generation that change stores, and returns a copy of it with its file.
func encode(state *unitstate.State, change unitstate.Change) (*decoded, error) {
	state.Commit, state.Outdated = state.Commit.Next(change, time.Now()), false
	data, err := json.Marshal(state)
	return &decoded{file: seal(data, Format), data: data, state: state.Clone()}, err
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
	s.secrets.connect(state)
	for _, content := range unitstate.Contents(state) {
		if content.Unsaved() == nil { // format 1 kept large values inline
			content.Saved(s.Blobs.value)
		}
	}
	if format < Format {
		upgrade(s, state)
		data, err = json.Marshal(state)
	}
	return &decoded{file: file, data: data, state: state}, err
}

func (s *Store) load() (*decoded, error) {
	path := filepath.Join(s.dir, stateFile)
	if file, ok := s.dryRun.read(path); ok {
		return s.decode(path, file)
	}
	if current := s.cache.get(path); current != nil {
		return current, nil
	}
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		if !hadState(s) {
			empty := &decoded{state: unitstate.New()}
			empty.data, err = json.Marshal(empty.state)
			return empty, err
		}
		// The first commit may have landed between the two looks.
		if f, err = os.Open(path); errors.Is(err, fs.ErrNotExist) {
			return nil, withRestore(&DamagedError{Path: path, Cause: "it is missing"})
		}
	}
	if err != nil {
		return nil, unreadable(err)
	}
	var current *decoded
	file, err := io.ReadAll(f)
	if err != nil {
		err = unreadable(err)
	} else {
		current, err = s.decode(path, file)
	}
	s.cache.set(current, f)
	return current, withRestore(err)
}

// hadState reports whether the folder holds anything that is written only after a
// commit. The copies of values are written before theirs, so they show nothing.
func hadState(s *Store) bool {
	copies := filepath.Join(s.dir, copiesDir)
	return len(s.list(recordsDir)) > 0 || slices.ContainsFunc(s.list(historyDir), func(path string) bool { return path != copies })
}

// cache holds the state that was last read or written, since each step of a
// command loads it anew. It keeps that file open, so that no later commit can
// be given the same inode and pass for it.
type cache struct {
	mu      sync.Mutex
	current *decoded
	file    *os.File
	info    fs.FileInfo
}

// get returns the cached state if path is still its file, unaltered, and otherwise nil.
func (c *cache) get(path string) *decoded {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.info == nil {
		return nil
	}
	now, err := os.Stat(path)
	if err != nil || !os.SameFile(now, c.info) || now.Size() != c.info.Size() || !now.ModTime().Equal(c.info.ModTime()) {
		return nil
	}
	return c.current
}

// set takes over file, which current was read from or written to. Either may be nil.
func (c *cache) set(current *decoded, file *os.File) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.file.Close() // it was only read
	c.current, c.file = current, file
	c.info, _ = file.Stat()
}
