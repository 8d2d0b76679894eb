package store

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
// notes what it has done or has yet to do. Like the state, it has a checksum and a format
// version. The history holds a copy of it, which tells a record that is lost from
// one that was never saved. Its writers must share a lock of their own.
type Record[T any] struct {
	records records
	path    string
}

// NewRecord returns the record of that name, whose content is T as JSON.
func NewRecord[T any](store *Store, name string) Record[T] {
	return Record[T]{records: store.records, path: filepath.Join(store.dir, recordsDir, name+recordSuffix)}
}

// ProblemRecord holds why a part of the machine was not in force when it was
// last converged, or "". The part's own lock guards it.
func ProblemRecord(store *Store, part string) Record[string] {
	return NewRecord[string](store, part+"-problem")
}

// Load returns the record's content: the zero T if it was never saved, and a
// *DamagedError if it is not as it was saved.
func (r Record[T]) Load() (T, error) {
	var value T
	data, err := r.records.read(r.path)
	if data != nil {
		if err = json.Unmarshal(data, &value); err != nil {
			err = &DamagedError{Path: r.path, Cause: err.Error()}
		}
	}
	return value, withRestore(err)
}

// Save stores value durably. It writes nothing if Load would return it already.
// A state must be stored first, since a record with none beside it means that one was lost.
func (r Record[T]) Save(value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	have, err := r.records.read(r.path)
	if err == nil && have == nil {
		have, err = json.Marshal(new(T))
	}
	if err == nil && bytes.Equal(have, data) || isNewer(err) {
		return err
	}
	file := seal(data, recordFormat)
	if err := r.records.folder.write(r.path, file); err != nil {
		return err
	}
	r.records.copy(r.path, file)
	return nil
}

// RemoveLeftovers clears up after killed calls of Save. The caller holds the
// lock that the record's writers share.
func (r Record[T]) RemoveLeftovers() error {
	if r.records.folder.DryRun() {
		return nil
	}
	if file, err := os.ReadFile(r.path); err == nil && !disk.Matches(r.records.copyPath(r.path), file, disk.Attrs{Mode: privateFile}) {
		if _, _, err := unseal(r.path, file, recordFormat); err == nil {
			r.records.copy(r.path, file)
		}
	}
	return disk.RemoveLeftovers(r.path)
}

// Leftovers lists what killed calls of Save have left, for a caller that has yet to take the lock.
func (r Record[T]) Leftovers() []string { return disk.Leftovers(r.path) }

// CheckRecords returns the error of each record that cannot be read.
func (s *Store) CheckRecords() (errs []error) {
	for _, path := range s.records.paths() {
		if _, err := s.records.read(path); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

// records reads and writes the files of every Record.
type records struct{ folder *folder }

// read returns the data of the record at path, or nil if it was never saved.
func (r records) read(path string) ([]byte, error) { //nolint:unparam // the methods of the generic Record use the data
	file, err := r.folder.read(path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, noCopy := os.Lstat(r.copyPath(path)); noCopy != nil {
			return nil, nil //nolint:nilerr // it was never saved
		}
		// The first save may have landed between the two looks.
		if file, err = r.folder.read(path); errors.Is(err, fs.ErrNotExist) {
			return nil, &DamagedError{Path: path, Cause: "it is missing"}
		}
	}
	if err != nil {
		return nil, unreadable(err)
	}
	data, _, err := unseal(path, file, recordFormat)
	return data, err
}

func (r records) copyPath(record string) string {
	return filepath.Join(r.folder.dir, historyDir, filepath.Base(record))
}

// copy puts a record in the history. A copy that it fails
// to write is left damaged, not out of date.
func (r records) copy(path string, file []byte) {
	if r.folder.DryRun() {
		return
	}
	if _, err := r.folder.Mkdir(historyDir); err == nil {
		_ = writeUnsynced(r.copyPath(path), file)
	}
}

// paths returns where every record is, or was before it was lost.
func (r records) paths() []string {
	var paths []string
	for _, path := range append(r.folder.list(recordsDir), r.folder.list(historyDir)...) {
		if strings.HasSuffix(path, recordSuffix) {
			paths = append(paths, filepath.Join(r.folder.dir, recordsDir, filepath.Base(path)))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
