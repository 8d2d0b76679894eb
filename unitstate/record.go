package unitstate

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"

	"portcullis/unitstate/disk"
)

const recordsDir = "records"

// Record is a small file beside the state in which one part of converging
// notes what it has done or still owes. It has the state's checksum and format
// version, but no history. Its writers must share a lock of their own.
type Record[T any] struct {
	store *Store
	path  string
}

// NewRecord returns the record of that name, whose content is T as JSON.
func NewRecord[T any](store *Store, name string) Record[T] {
	return Record[T]{store: store, path: filepath.Join(store.dir, recordsDir, name+".json")}
}

// Load returns the record's content: the zero T if it was never saved, and a
// *DamagedError if it is not as it was saved.
func (r Record[T]) Load() (T, error) {
	var value T
	file, err := r.store.read(r.path)
	if errors.Is(err, fs.ErrNotExist) {
		return value, nil
	}
	if err != nil {
		return value, unreadable(err)
	}
	data, err := unseal(r.path, file)
	if err == nil {
		if err = json.Unmarshal(data, &value); err != nil {
			err = &DamagedError{Path: r.path, Cause: err.Error()}
		}
	}
	return value, withRestore(err)
}

// Save stores value durably. It writes nothing if Load would return it already.
func (r Record[T]) Save(value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	file := seal(data)
	have, err := r.store.read(r.path)
	if errors.Is(err, fs.ErrNotExist) {
		if zero, err := json.Marshal(new(T)); err == nil {
			have = seal(zero)
		}
	}
	if bytes.Equal(have, file) {
		return nil
	}
	return r.store.write(r.path, file)
}

// RemoveLeftovers deletes what killed calls of Save left behind. The caller
// holds the lock that the record's writers share.
func (r Record[T]) RemoveLeftovers() error {
	if r.store.rehearsal != nil {
		return nil
	}
	return disk.RemoveLeftovers(r.path)
}
