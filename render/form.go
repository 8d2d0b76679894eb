// Package render turns a charm's templates into files, and keeps those files
// and the services that read them in step.
//
// A Renderer decides what one unit's files should be. The Ledger puts them in
// place as a trial: it first records how to undo the change and which services
// are owed a reload, and forgets that only once they have proved healthy. So a
// converge can be killed at any moment, and the next one finishes its work.
package render

import (
	"io/fs"

	"portcullis/render/service"
)

// Form is everything that one owner wants on the machine. An owner is a unit,
// or anything else with a name that no unit can have.
type Form struct {
	// Input is a Fingerprint of all that the form was made from. See Ledger.Current.
	Input string
	// Items are put in place in this order.
	Items []Item
	// Services holds every service that Items name.
	Services map[string]service.Service
	// Note is the owner's own JSON, which Ledger.Note returns while this form is on disk.
	Note []byte
}

// Item is a File or a Tree.
type Item interface {
	target(l *Ledger) (target, error)
}

// File is one file. Missing folders above it are made, and go when it does.
type File struct {
	Path    string
	Content []byte
	Mode    fs.FileMode
	// Owner and Group are names or numbers. Empty means the caller's.
	Owner, Group string
	// Services are reloaded when the file changes.
	Services []string
	// KeepFolder leaves a folder that was made for the file in place when the file goes.
	KeepFolder bool
	// Reserved means that nobody else writes Path. What is found there is from a
	// ledger that was lost, and does not come back when the file goes.
	Reserved bool
}

// Tree is a folder that holds nothing but its Files, and is replaced at once,
// by one whose folders have newer times than anything in the old one. When it
// leaves a Form it stays on disk until that form's services have reloaded.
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

// target is an Item in the form that the disk holds.
type target struct {
	path       string // as the machine names it, with the links above it resolved
	want       image
	services   []string
	tree       bool
	keepFolder bool
	reserved   bool
	live       func(name string) bool
}

const folderMode = fs.ModeDir | 0o755

func (f File) target(l *Ledger) (target, error) {
	path, err := l.canonical(f.Path)
	if err != nil {
		return target{}, err
	}
	e, err := l.entry(f)
	return target{path: path, want: image{top: e}, services: f.Services, keepFolder: f.KeepFolder, reserved: f.Reserved}, err
}

func (t Tree) target(l *Ledger) (target, error) {
	path, err := l.canonical(t.Path)
	if err != nil {
		return target{}, err
	}
	folder, err := l.entry(File{Mode: folderMode})
	if err != nil {
		return target{}, err
	}
	want := image{top: folder}
	for _, name := range t.Folders {
		if err := want.add(name, folder); err != nil {
			return target{}, err
		}
	}
	for _, f := range t.Files {
		e, err := l.entry(f)
		if err == nil {
			err = want.add(f.Path, e)
		}
		if err != nil {
			return target{}, err
		}
	}
	return target{path: path, want: want, services: t.Services, tree: true, live: t.Live}, nil
}
