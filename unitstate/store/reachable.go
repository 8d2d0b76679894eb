package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"portcullis/unitstate/disk"
)

// The only folders of the store that other users may pass through. A charm runs
// its scripts as its workload's user, who also keeps data in its storage.
const (
	UnitsDir   = "units"
	StorageDir = "storage"
)

// passableDir lets anyone reach what a folder holds by name, and nobody else list it.
const passableDir = 0o711

// MkdirPassable is Mkdir for a folder in UnitsDir or StorageDir. Other users can
// pass through it and those above it, and all else in the store stays private.
func MkdirPassable(s *Store, name string) (string, error) {
	dir, err := s.Mkdir(name)
	if err != nil {
		return "", err
	}
	for path := dir; len(path) >= len(s.dir); path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && info.Mode().Perm() == passableDir {
			continue
		}
		if path == s.dir {
			// Until now, the store's own mode may have been all that hid these.
			for _, open := range openEntries(s) {
				err = errors.Join(err, os.Chmod(open.path, open.mode&privateDir))
			}
		}
		if err == nil {
			err = os.Chmod(path, passableDir)
		}
		if err != nil {
			return "", fmt.Errorf("cannot let other users reach %s: %w%s", dir, err, disk.Fix(err))
		}
	}
	return dir, nil
}

// Exposed returns the paths in the store that other users can read and should not.
func Exposed(s *Store) (paths []string) {
	switch info, err := os.Stat(s.dir); {
	case err != nil || info.Mode().Perm()&0o077 == 0:
		return nil
	case info.Mode().Perm() != passableDir:
		return []string{s.dir}
	}
	for _, open := range openEntries(s) {
		paths = append(paths, open.path)
	}
	return paths
}

type openEntry struct {
	path string
	mode fs.FileMode
}

// openEntries lists what is in the store's own folder, should be private, and is not.
func openEntries(s *Store) (open []openEntry) {
	for _, path := range s.list("") {
		info, err := os.Lstat(path)
		if err == nil && info.Mode()&fs.ModeSymlink == 0 && info.Mode()&0o077 != 0 && !slices.Contains([]string{UnitsDir, StorageDir}, info.Name()) {
			open = append(open, openEntry{path, info.Mode()})
		}
	}
	return open
}
