package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"portcullis/unitstate"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/spool"
)

const (
	blobsDir = "blobs"
	// copiesDir has a compressed second copy of each blob that holds a
	// unitstate.Lazy, since no file of the operator's could replace one.
	copiesDir = "history/values"
	// pinLock is shared by those who are adding blobs or charms, and keeps Collect away.
	pinLock = "blobs"
)

// Blobs keeps large things by their digest. They are made durable before the
// commit that refers to them, and never change.
type Blobs struct {
	folder *folder
	locks  *Locks

	mu    sync.Mutex
	unpin func() error // nil unless the pin lock is held
}

// Put stores data and returns its digest. Putting the same content again repairs a damaged copy.
func (b *Blobs) Put(data []byte) (unitstate.Digest, error) {
	digest := unitstate.DigestOf(data)
	if err := b.pin(); err != nil {
		return "", err
	}
	path := b.path(digest)
	if disk.Matches(path, data, disk.Attrs{Mode: privateFile}) {
		// Whoever wrote it may have been killed before it synced the folder.
		return digest, disk.SyncDir(filepath.Dir(path))
	}
	return digest, b.folder.write(path, data)
}

// PutFrom is Put for content that is not held in memory. An error of r's own is returned as it is.
func (b *Blobs) PutFrom(r io.Reader) (unitstate.Digest, error) {
	if err := b.pin(); err != nil {
		return "", err
	}
	dir, err := b.folder.contentDir(blobsDir)
	if err != nil {
		return "", err
	}
	cannotStore := func(err error) error { return fmt.Errorf("cannot store the file: %w%s", err, disk.Fix(err)) }
	temp, err := os.CreateTemp(dir, ".new-")
	if err != nil {
		return "", cannotStore(err)
	}
	defer func() { _ = os.Remove(temp.Name()) }() // Collect gets what this misses
	defer temp.Close()
	digest, err := unitstate.DigestFrom(io.TeeReader(r, temp))
	if failed, ok := errors.AsType[*fs.PathError](err); err != nil && (!ok || failed.Path != temp.Name()) {
		return "", err
	}
	if err = cmp.Or(err, temp.Sync(), temp.Close()); err != nil {
		return "", cannotStore(err)
	}
	return digest, disk.Rename(temp.Name(), filepath.Join(dir, string(digest)))
}

// Get returns the content with that digest, or a *DamagedError if it is missing or altered.
func (b *Blobs) Get(digest unitstate.Digest) ([]byte, error) {
	data, err := b.folder.read(b.path(digest))
	if err = b.verify(digest, unitstate.DigestOf(data), err); err != nil {
		return nil, err
	}
	return data, nil
}

// Open is Get for a blob from PutFrom, which is read in place. One of more than
// limit bytes gives spool.ErrTooLarge.
func (b *Blobs) Open(digest unitstate.Digest, limit int64) (spool.Content, error) {
	content, err := spool.Open(b.path(digest), limit)
	if errors.Is(err, spool.ErrTooLarge) {
		return content, err
	}
	var have unitstate.Digest
	if err == nil {
		have, err = unitstate.DigestFrom(io.NewSectionReader(content, 0, content.Size()))
	}
	if err = b.verify(digest, have, err); err != nil {
		content.Close()
	}
	return content, err
}

// Copy is Get for content that is not held in memory. On error, the caller
// must discard what was written to w.
func (b *Blobs) Copy(w io.Writer, digest unitstate.Digest) error {
	path := b.path(digest)
	if data, ok := b.folder.dryRun.read(path); ok {
		_, err := io.Copy(w, bytes.NewReader(data))
		return err
	}
	f, err := os.Open(path)
	if err != nil {
		return b.verify(digest, "", err)
	}
	defer f.Close()
	have, err := unitstate.DigestFrom(io.TeeReader(f, w))
	if err != nil {
		return err
	}
	return b.verify(digest, have, nil)
}

// verify judges an attempt to read the blob want, which gave have and err.
func (b *Blobs) verify(want, have unitstate.Digest, err error) error {
	cause := "it is missing"
	switch {
	case err == nil && have == want:
		return nil
	case err == nil:
		cause = "its checksum does not match"
	case !errors.Is(err, fs.ErrNotExist):
		return unreadable(err)
	}
	return fmt.Errorf("%w; load, apply or attach the same file again", &DamagedError{Path: b.path(want), Cause: cause, NoCopy: true})
}

func (b *Blobs) path(digest unitstate.Digest) string { return b.folder.contentPath(blobsDir, digest) }

func (b *Blobs) copyPath(digest unitstate.Digest) string {
	return filepath.Join(b.folder.dir, copiesDir, filepath.Base(string(digest)))
}

// putValue stores the blob of a unitstate.Lazy. As with the history, a failure
// to write the second copy does not fail the commit.
func (b *Blobs) putValue(data []byte) error {
	digest, err := b.Put(data)
	if err == nil && !b.folder.DryRun() {
		if _, err := b.folder.Mkdir(copiesDir); err == nil {
			_ = writeUnsynced(b.copyPath(digest), compress(data))
		}
	}
	return err
}

// value reads the blob of a unitstate.Lazy, from its second copy if the first is damaged.
func (b *Blobs) value(digest unitstate.Digest) ([]byte, error) {
	data, err := b.Get(digest)
	damaged, ok := errors.AsType[*DamagedError](err)
	if !ok {
		return data, err
	}
	if data, err := readCompressed(b.copyPath(digest)); err == nil && unitstate.DigestOf(data) == digest {
		return data, nil
	}
	return nil, fmt.Errorf("%w, and so is its copy; put it back from a backup, or see what it belongs to with: portcullis doctor", damaged)
}

// pin keeps Collect away until Unpin, so that a blob or charm cannot be removed
// between being put and being committed.
func (b *Blobs) pin() (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.unpin == nil {
		b.unpin, err = b.locks.share(pinLock)
	}
	return err
}

// Unpin lets Collect remove the blobs and charms that were put and never committed.
func (b *Blobs) Unpin() (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.unpin != nil {
		err, b.unpin = b.unpin(), nil
	}
	return err
}
