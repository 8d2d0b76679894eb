package render

import (
	"bytes"
	"encoding/json"
	"errors"

	"portcullis/unitstate"
)

// packed is one entry of the index that leads a stored image.
type packed struct {
	Name string `json:"name"`
	entry
	Size int `json:"size"`
}

// pack encodes an image as a line of JSON that lists its entries, and then
// their contents as they are. Equal images give equal bytes.
func (im image) pack() []byte {
	index, parts := []packed{}, [][]byte{nil, []byte("\n")}
	for _, name := range im.names() {
		e := im[name]
		index, parts = append(index, packed{Name: name, entry: e, Size: len(e.Data)}), append(parts, e.Data)
	}
	parts[0], _ = json.Marshal(index) // It holds only strings and numbers.
	return bytes.Join(parts, nil)
}

// unpack is the inverse of pack. The image shares data's memory.
func unpack(data []byte) (image, error) {
	line, contents, _ := bytes.Cut(data, []byte("\n"))
	var index []packed
	if err := json.Unmarshal(line, &index); err != nil {
		return nil, err
	}
	im := make(image, len(index))
	for _, p := range index {
		if p.Size < 0 || p.Size > len(contents) {
			return nil, errors.New("stored files are cut short")
		}
		p.Data, contents = contents[:p.Size:p.Size], contents[p.Size:]
		im[p.Name] = p.entry
	}
	return im, nil
}

// KeepFiles stores files, by name, as one blob. It lasts while the state, or
// the Note of a form on disk, holds its digest.
func (l *Ledger) KeepFiles(files map[string][]byte) (unitstate.Digest, error) {
	im := make(image, len(files))
	for name, content := range files {
		im[name] = entry{Data: content}
	}
	return l.store.PutBlob(im.pack())
}

// KeptFiles is the inverse of KeepFiles. The empty digest gives no files.
func (l *Ledger) KeptFiles(blob unitstate.Digest) (map[string][]byte, error) {
	im, err := l.load(blob)
	files := make(map[string][]byte, len(im))
	for name, e := range im {
		files[name] = e.Data
	}
	return files, err
}

// load reads a stored image. The empty digest gives the empty one.
func (l *Ledger) load(blob unitstate.Digest) (image, error) {
	if blob == "" {
		return image{}, nil
	}
	data, err := l.store.Blob(blob)
	if err != nil {
		return nil, err
	}
	return unpack(data)
}

// keep stores what a step is about to replace.
func (l *Ledger) keep(s step) (saved, error) {
	if len(s.have) == 0 {
		return saved{Tree: s.tree}, nil
	}
	blob, err := l.store.PutBlob(s.have.pack())
	return saved{Blob: blob, Tree: s.tree}, err
}

// restoring returns the step that puts a saved image back at path.
func (l *Ledger) restoring(path string, from saved) (s step, err error) {
	s.path, s.tree = path, from.Tree
	if s.have, err = l.read(path, from.Tree); err != nil {
		return s, err
	}
	s.want, err = l.load(from.Blob)
	if damaged, ok := errors.AsType[*unitstate.DamagedError](err); ok {
		l.Warn("%s stays as it is, since its earlier content is lost: %v", path, damaged)
		s.want, err = s.have, nil
	}
	return s, err
}
