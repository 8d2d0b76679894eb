package unitstate

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"portcullis/unitstate/disk"
)

const (
	blobsDir = "blobs"
	pinLock  = "blobs"
)

// Digest is the SHA-256 of some content, in hexadecimal. A blob or charm is
// kept for as long as its digest appears in the state, its history or a record;
// a digest inside a blob keeps nothing.
type Digest string

// DigestOf returns the digest of data.
func DigestOf(data []byte) Digest {
	sum := sha256.Sum256(data)
	return Digest(hex.EncodeToString(sum[:]))
}

// Short returns enough of the digest for a person to tell it from others.
func (d Digest) Short() string { return string(d[:min(len(d), 12)]) }

// PutBlob stores data durably and returns its digest, for a commit to refer to.
// Putting the same content again repairs a damaged copy.
func (s *Store) PutBlob(data []byte) (Digest, error) {
	digest := DigestOf(data)
	if err := s.pinBlobs(); err != nil {
		return "", err
	}
	path := s.blobPath(digest)
	if disk.Matches(path, data, disk.Attrs{Mode: privateFile}) {
		// Whoever wrote it may have been killed before it synced the folder.
		return digest, disk.SyncDir(filepath.Dir(path))
	}
	return digest, s.write(path, data)
}

// Blob returns the content with that digest, or a *DamagedError if it is missing or altered.
func (s *Store) Blob(digest Digest) ([]byte, error) {
	path := s.blobPath(digest)
	data, err := s.read(path)
	cause := "it is missing"
	switch {
	case err == nil && DigestOf(data) == digest:
		return data, nil
	case err == nil:
		cause = "its checksum does not match"
	case !errors.Is(err, fs.ErrNotExist):
		return nil, unreadable(err)
	}
	return nil, fmt.Errorf("%w; load, apply or attach the same file again", &DamagedError{Path: path, Cause: cause})
}

func (s *Store) blobPath(digest Digest) string {
	return filepath.Join(s.dir, blobsDir, filepath.Base(string(digest)))
}

// pinBlobs keeps Collect away until Close, so that a blob cannot be removed
// between being put and being committed.
func (s *Store) pinBlobs() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pin != nil || s.rehearsal != nil {
		return nil
	}
	pin, err := s.lockFile(pinLock)
	if err != nil {
		return err
	}
	if err := pin.RLock(); err != nil {
		return fmt.Errorf("cannot take the %s lock: %w%s", pinLock, err, disk.Fix(err))
	}
	s.pin = pin
	return nil
}
