// Package render turns a charm's templates into files, and reloads the services that
// read them.
//
// A Renderer decides what one unit's files should be, and the Tracker writes them.
// Before it changes a file, the Tracker records how to undo the change and which
// services need a reload. It keeps that record until the services are healthy, so a
// converge can be killed at any moment and the next one finishes its work.
package render

import (
	"io/fs"

	"portcullis/render/service"
)

// FileSet is everything that one owner wants on the machine. An owner is a unit,
// or anything else with a name that no unit can have.
type FileSet struct {
	// Input is a Fingerprint of all that the file set was made from. See Tracker.Current.
	Input string
	// Items are put in place in this order.
	Items []Item
	// Services holds every service that Items name.
	Services map[string]service.Service
	// Note is JSON that the owner wants stored with its files. Tracker.Note returns it
	// while they are on disk. See Digests if it refers to blobs.
	Note []byte
}

// Item is a File or a Tree.
type Item interface {
	target(fsys filesystem) (target, error)
}

// File is one file. Missing folders above it are created, and removed with it.
type File struct {
	Path    string
	Content []byte
	Mode    fs.FileMode
	// Owner and Group are names or numbers. Empty means the caller's.
	Owner, Group string
	// Services are reloaded when the file changes.
	Services []string
	// KeepFolder keeps a folder that was created for the file when the file is removed.
	KeepFolder bool
	// Reserved means that only Portcullis writes Path. A file that is found there was
	// written before the record was lost, so it is not backed up or restored.
	Reserved bool
}

// Tree is a folder that holds nothing but its Files. It is replaced as a whole, and
// the new folders get later times than anything in the old ones. A tree that is
// dropped from a FileSet stays on disk until the services have reloaded.
type Tree struct {
	Path string
	// Files have paths relative to the tree. Their Services are not used.
	Files []File
	// Folders exist even when they hold no file.
	Folders []string
	// Services are reloaded when the tree changes, except as Live says.
	Services []string
	// Live reports whether the services see changes to a file with no reload. Nil means never.
	Live func(name string) bool
}

// target is an Item with its path and owners resolved.
type target struct {
	path       string // as the machine names it, with the links above it resolved
	want       snapshot
	services   []string
	tree       bool
	keepFolder bool
	reserved   bool
	live       func(name string) bool
}

const folderMode = fs.ModeDir | 0o755

func (f File) target(fsys filesystem) (target, error) {
	path, err := fsys.canonical(f.Path)
	if err != nil {
		return target{}, err
	}
	e, err := fsys.entry(f)
	return target{path: path, want: snapshot{top: e}, services: f.Services, keepFolder: f.KeepFolder, reserved: f.Reserved}, err
}

func (t Tree) target(fsys filesystem) (target, error) {
	path, err := fsys.canonical(t.Path)
	if err != nil {
		return target{}, err
	}
	folder, err := fsys.entry(File{Mode: folderMode})
	if err != nil {
		return target{}, err
	}
	want := snapshot{top: folder}
	for _, name := range t.Folders {
		if err := want.add(name, folder); err != nil {
			return target{}, err
		}
	}
	for _, f := range t.Files {
		e, err := fsys.entry(f)
		if err == nil {
			err = want.add(f.Path, e)
		}
		if err != nil {
			return target{}, err
		}
	}
	return target{path: path, want: want, services: t.Services, tree: true, live: t.Live}, nil
}
