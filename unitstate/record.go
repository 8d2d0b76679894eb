package unitstate

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"portcullis/unitstate/disk"
)

const (
	recordsDir   = "records"
	recordSuffix = ".json"
)

// Record is a small file beside the state in which one part of converging
// notes what it has done or still owes. It has the state's checksum and format
// version. The history holds a copy of it, which tells a record that is lost from
// one that was never saved. Its writers must share a lock of their own.
type Record[T any] struct {
	store *Store
	path  string
}

// NewRecord returns the record of that name, whose content is T as JSON.
func NewRecord[T any](store *Store, name string) Record[T] {
	return Record[T]{store: store, path: filepath.Join(store.dir, recordsDir, name+recordSuffix)}
}

// Load returns the record's content: the zero T if it was never saved, and a
// *DamagedError if it is not as it was saved.
func (r Record[T]) Load() (T, error) {
	var value T
	data, err := r.store.readRecord(r.path)
	if data != nil {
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
	have, err := r.store.readRecord(r.path)
	if err == nil && have == nil {
		have, err = json.Marshal(new(T))
	}
	if err == nil && bytes.Equal(have, data) || isNewer(err) {
		return err
	}
	file := seal(data)
	if err := r.store.write(r.path, file); err != nil {
		return err
	}
	r.store.copyRecord(r.path, file)
	return nil
}

// RemoveLeftovers clears up after killed calls of Save. The caller holds the
// lock that the record's writers share.
func (r Record[T]) RemoveLeftovers() error {
	if r.store.rehearsal != nil {
		return nil
	}
	if file, err := os.ReadFile(r.path); err == nil && !disk.Matches(r.store.copyPath(r.path), file, disk.Attrs{Mode: privateFile}) {
		if _, err := unseal(r.path, file); err == nil {
			r.store.copyRecord(r.path, file)
		}
	}
	return disk.RemoveLeftovers(r.path)
}

// CheckRecords returns the error of each record that cannot be read.
func (s *Store) CheckRecords() (errs []error) {
	for _, path := range s.recordPaths() {
		if _, err := s.readRecord(path); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

// readRecord returns the data of the record at path, or nil if it was never saved.
func (s *Store) readRecord(path string) ([]byte, error) {
	file, err := s.read(path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, noCopy := os.Lstat(s.copyPath(path)); noCopy != nil {
			return nil, nil //nolint:nilerr // it was never saved
		}
		// The first save may have landed between the two looks.
		if file, err = s.read(path); errors.Is(err, fs.ErrNotExist) {
			return nil, &DamagedError{Path: path, Cause: "it is missing"}
		}
	}
	if err != nil {
		return nil, unreadable(err)
	}
	return unseal(path, file)
}

func (s *Store) copyPath(record string) string {
	return filepath.Join(s.dir, historyDir, filepath.Base(record))
}

// copyRecord is to a record what archive is to the state. A copy that it fails
// to write is left damaged, not out of date.
func (s *Store) copyRecord(path string, file []byte) {
	if s.rehearsal != nil {
		return
	}
	if _, err := s.Mkdir(historyDir); err == nil {
		_ = jot(s.copyPath(path), file)
	}
}

// recordPaths returns where every record is, or was before it was lost.
func (s *Store) recordPaths() []string {
	var paths []string
	for _, path := range append(s.list(recordsDir), s.list(historyDir)...) {
		if strings.HasSuffix(path, recordSuffix) {
			paths = append(paths, filepath.Join(s.dir, recordsDir, filepath.Base(path)))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
