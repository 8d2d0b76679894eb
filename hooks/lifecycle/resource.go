package lifecycle

import (
	"io"
	"os"
	"syscall"

	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/store"
)

// maxResource bounds a resource, so that an endless one cannot fill the disk.
const maxResource = 1 << 30

// resource is a file that is being attached. It is read once, as it may be a
// pipe, and is never held in memory.
type resource struct {
	path string // as typed
	file *os.File
	read int64
	// blob is empty until the resource is stored.
	blob unitstate.Digest
}

// openResource refuses at once what can be refused without reading the file.
func openResource(path string) (*resource, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, diag.Unreadable(path, err)
	}
	r := &resource{path: path, file: f}
	switch info, err := f.Stat(); {
	case err != nil:
		return r, diag.Unreadable(path, err)
	case info.IsDir():
		return r, diag.Unreadable(path, syscall.EISDIR)
	case info.Size() > maxResource:
		return r, diag.TooLarge(path, maxResource)
	}
	return r, nil
}

func (r *resource) Read(p []byte) (int, error) {
	n, err := r.file.Read(p)
	switch r.read += int64(n); {
	case r.read > maxResource:
		return 0, diag.TooLarge(r.path, maxResource)
	case err != nil && err != io.EOF:
		return n, diag.Unreadable(r.path, err)
	}
	return n, err
}

func (r *resource) store(blobs *store.Blobs) (err error) {
	r.blob, err = blobs.PutFrom(r)
	return err
}
