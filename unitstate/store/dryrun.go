package store

import (
	"os"
	"path/filepath"
	"sync"

	"portcullis/unitstate"
)

// dryRun holds what a dry run would have stored. A nil one holds nothing.
type dryRun struct {
	mu    sync.Mutex
	files map[string][]byte
	// temp holds what is too large for memory. It is made when first needed.
	temp string
}

func (d *dryRun) read(path string) ([]byte, bool) {
	if d == nil {
		return nil, false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	data, ok := d.files[path]
	return data, ok
}

func (d *dryRun) write(path string, data []byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.files[path] = data
}

func (d *dryRun) discard() error {
	if d == nil {
		return nil
	}
	return os.RemoveAll(d.temp)
}

// contentDir returns the folder for new blobs or charms: the named one, or in a
// dry run a temporary one.
func (f *folder) contentDir(name string) (dir string, err error) {
	d := f.dryRun
	if d == nil {
		return f.Mkdir(name)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.temp == "" {
		d.temp, err = os.MkdirTemp("", "portcullis-dry-run-")
	}
	return d.temp, err
}

// contentPath returns where a blob or charm that was put in contentDir is.
func (f *folder) contentPath(name string, digest unitstate.Digest) string {
	base := filepath.Base(string(digest))
	if d := f.dryRun; d != nil && d.temp != "" {
		if _, err := os.Stat(filepath.Join(d.temp, base)); err == nil {
			return filepath.Join(d.temp, base)
		}
	}
	return filepath.Join(f.dir, name, base)
}
