package render

import (
	"bytes"
	"encoding/json"
	"errors"

	"portcullis/unitstate"
	"portcullis/unitstate/store"
)

// packed is one entry of the index that leads a stored snapshot.
type packed struct {
	Name string `json:"name"`
	entry
	Size int `json:"size"`
}

// pack encodes a snapshot as a line of JSON that lists its entries, and then
// their contents as they are. Equal snapshots give equal bytes.
func (snap snapshot) pack() []byte {
	index, parts := []packed{}, [][]byte{nil, []byte("\n")}
	for _, name := range snap.names() {
		e := snap[name]
		index, parts = append(index, packed{Name: name, entry: e, Size: len(e.Data)}), append(parts, e.Data)
	}
	parts[0], _ = json.Marshal(index) // It holds only strings and numbers.
	return bytes.Join(parts, nil)
}

// unpack is the inverse of pack. The snapshot shares data's memory.
func unpack(data []byte) (snapshot, error) {
	line, contents, _ := bytes.Cut(data, []byte("\n"))
	var index []packed
	if err := json.Unmarshal(line, &index); err != nil {
		return nil, err
	}
	snap := make(snapshot, len(index))
	for _, p := range index {
		if p.Size < 0 || p.Size > len(contents) {
			return nil, errors.New("stored files are cut short")
		}
		p.Data, contents = contents[:p.Size:p.Size], contents[p.Size:]
		snap[p.Name] = p.entry
	}
	return snap, nil
}

// KeepFiles stores files, by name, as one blob. Garbage collection keeps it while the
// state or the Note of a FileSet refers to it.
func (t *Tracker) KeepFiles(files map[string][]byte) (unitstate.Digest, error) {
	snap := make(snapshot, len(files))
	for name, content := range files {
		snap[name] = entry{Data: content}
	}
	return t.store.Blobs.Put(snap.pack())
}

// KeptFiles is the inverse of KeepFiles. The empty digest gives no files.
func (t *Tracker) KeptFiles(blob unitstate.Digest) (map[string][]byte, error) {
	snap, err := loadSnapshot(t.store, blob)
	files := make(map[string][]byte, len(snap))
	for name, e := range snap {
		files[name] = e.Data
	}
	return files, err
}

// loadSnapshot reads a stored snapshot. The empty digest gives the empty one.
func loadSnapshot(from *store.Store, blob unitstate.Digest) (snapshot, error) {
	if blob == "" {
		return snapshot{}, nil
	}
	data, err := from.Blobs.Get(blob)
	if err != nil {
		return nil, err
	}
	return unpack(data)
}

// backUp stores what a step is about to replace.
func backUp(to *store.Store, s step) (backup, error) {
	if len(s.have) == 0 {
		return backup{Tree: s.tree}, nil
	}
	blob, err := to.Blobs.Put(s.have.pack())
	return backup{Blob: blob, Tree: s.tree}, err
}

// restoring returns the step that puts a saved snapshot back at path.
func (t *Tracker) restoring(path string, from backup) (s step, err error) {
	s.path, s.tree = path, from.Tree
	if s.have, err = t.fsys.read(path, from.Tree); err != nil {
		return s, err
	}
	s.want, err = loadSnapshot(t.store, from.Blob)
	if damaged, ok := errors.AsType[*store.DamagedError](err); ok {
		t.Warn("%s stays as it is, since its earlier content is lost: %v", path, damaged)
		s.want, err = s.have, nil
	}
	return s, err
}
