package unitstate

import (
	"os"
	"sync"
)

// rehearsal holds what a dry run would have stored.
type rehearsal struct {
	mu     sync.Mutex
	files  map[string][]byte
	charms string // a temporary folder, made when first needed
}

// Rehearse returns a store for a dry run. It reads what s holds and what was
// written to itself, but it takes no lock and changes nothing in the folder.
func (s *Store) Rehearse() *Store {
	return &Store{dir: s.dir, rehearsal: &rehearsal{files: map[string][]byte{}}}
}

// read may be called on a nil rehearsal, which holds nothing.
func (r *rehearsal) read(path string) ([]byte, bool) {
	if r == nil {
		return nil, false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	data, ok := r.files[path]
	return data, ok
}

func (r *rehearsal) write(path string, data []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.files[path] = data
}

func (r *rehearsal) charmsDir() (dir string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.charms == "" {
		r.charms, err = os.MkdirTemp("", "portcullis-dry-run-")
	}
	return r.charms, err
}

func (r *rehearsal) discard() error { return os.RemoveAll(r.charms) }
