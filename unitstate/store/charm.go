package store

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"portcullis/unitstate"
	"portcullis/unitstate/disk"
)

const charmsDir = "charms"

// Charms keeps unpacked charms by their digest.
type Charms struct {
	folder *folder
	blobs  *Blobs
}

// Dir returns the folder of a stored charm. Nothing may change it: hooks run in their unit's own copy.
func (c *Charms) Dir(digest unitstate.Digest) string { return c.folder.contentPath(charmsDir, digest) }

// Put stores a charm's folder durably, and returns its digest. unpack is
// given an empty folder to fill. Putting the same charm again repairs a damaged copy.
func (c *Charms) Put(unpack func(dir string) error) (unitstate.Digest, error) {
	if err := c.blobs.pin(); err != nil {
		return "", err
	}
	parent, err := c.folder.contentDir(charmsDir)
	if err != nil {
		return "", err
	}
	temp, err := os.MkdirTemp(parent, ".new-")
	if err != nil {
		return "", fmt.Errorf("cannot store the charm: %w%s", err, disk.Fix(err))
	}
	defer func() { _ = os.RemoveAll(temp) }() // Collect gets what this misses
	if err := unpack(temp); err != nil {
		return "", err
	}
	digest, err := digestOfTree(temp)
	if err != nil {
		return "", fmt.Errorf("cannot store the charm: %w%s", err, disk.Fix(err))
	}
	dir := filepath.Join(parent, string(digest))
	if err := disk.SyncTree(temp); err != nil {
		return "", err
	}
	if err = disk.Rename(temp, dir); errors.Is(err, fs.ErrExist) {
		err = disk.Replace(temp, dir) // the same content, unless the stored copy was damaged
	}
	return digest, err
}

// Check returns a *DamagedError unless a stored charm is as it was put. It
// reads the whole charm, so it is for callers who are about to act on it.
func (c *Charms) Check(digest unitstate.Digest) error {
	dir := c.Dir(digest)
	cause := "its checksum does not match"
	switch have, err := digestOfTree(dir); {
	case have == digest:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		cause = "it is missing"
	case err != nil:
		return unreadable(err)
	}
	return fmt.Errorf("%w; store the charm again with: portcullis refresh APP --path CHARM", &DamagedError{Path: dir, Cause: cause, NoCopy: true})
}

// digestOfTree covers names, contents, links and which files are executable.
func digestOfTree(top string) (unitstate.Digest, error) {
	sum, buffer := sha256.New(), make([]byte, 64<<10)
	err := filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		name := strings.TrimPrefix(path, top)
		if info.IsDir() {
			fmt.Fprintf(sum, "folder %q\n", name)
			return nil
		}
		if !info.Mode().IsRegular() {
			target, err := os.Readlink(path)
			fmt.Fprintf(sum, "link %q %q\n", name, target)
			return err
		}
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		fmt.Fprintf(sum, "file %q %t %d\n", name, info.Mode()&0o100 != 0, info.Size())
		_, err = io.CopyBuffer(sum, io.LimitReader(f, info.Size()), buffer)
		return err
	})
	if err != nil {
		return "", err
	}
	return unitstate.Digest(hex.EncodeToString(sum.Sum(nil))), nil
}
