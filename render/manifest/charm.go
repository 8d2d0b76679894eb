package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"portcullis/render/jinja"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/textfile"
)

const templatesDir = "templates"

// charmDir is a charm's folder. Nothing outside it is read, through a symbolic
// link either.
type charmDir string

// open does not wait for the writer of a named pipe.
func (dir charmDir) open(name string) (*os.File, error) {
	root, err := os.OpenRoot(string(dir))
	if err != nil {
		// Not wrapped: a charm that is lost does not merely lack the file.
		problem := diag.Unreadable(string(dir), err)
		problem.Err = nil
		return nil, problem
	}
	defer root.Close()
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	var errno syscall.Errno
	switch {
	case err == nil:
		return file, nil
	case !errors.As(err, &errno):
		return nil, diag.Problem{File: name, Cause: "it is reached by a link that is absolute or leaves the charm", Fix: "copy the file into the charm"}
	case errno == syscall.ENOENT || errno == syscall.ENOTDIR:
		return nil, fs.ErrNotExist
	}
	return nil, diag.Unreadable(name, err)
}

// read returns a text file, decoded. A folder counts as not existing.
func (dir charmDir) read(name string) ([]byte, error) {
	file, err := dir.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, diag.Unreadable(name, err)
	case info.IsDir():
		return nil, fs.ErrNotExist
	case !info.Mode().IsRegular():
		return nil, diag.Problem{File: name, Cause: "it is not a regular file", Fix: "replace it with one"}
	}
	return textfile.Read(name, file, jinja.MaxSourceSize)
}

// has reports whether there is an entry of any kind at name.
func (dir charmDir) has(name string) bool {
	_, err := os.Lstat(path.Join(string(dir), name))
	return err == nil
}

// templateEntries returns the names in the templates folder. If that cannot be
// read, reading a template will say why.
func (dir charmDir) templateEntries() []string {
	folder, err := dir.open(templatesDir)
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0)
	slices.Sort(names)
	return names
}

// loader finds templates in the first of folders that has them.
func (dir charmDir) loader(folders []string) jinja.Loader {
	return func(typed string) (jinja.Source, error) {
		name, ok := inside(typed)
		if !ok {
			return jinja.Source{}, fmt.Errorf(`the template %q is outside the templates folder; write a relative path with no ".."`, typed)
		}
		for _, folder := range folders {
			file := path.Join(folder, name)
			if data, err := dir.read(file); !errors.Is(err, fs.ErrNotExist) {
				return jinja.Source{File: file, Text: string(data)}, err
			}
		}
		return jinja.Source{}, diag.Problem{
			Cause: fmt.Sprintf("there is no template %q in %s", typed, strings.Join(slices.Sorted(slices.Values(folders)), ", ")),
			Fix:   addOrUse(name, dir.templateEntries()),
			Err:   fs.ErrNotExist,
		}
	}
}

// noTemplates is the loader of a template that is written inside render.yaml.
func noTemplates(name string) (jinja.Source, error) {
	return jinja.Source{}, fmt.Errorf("%s cannot use the template %q; write the value out", FileName, name)
}

// inside cleans a relative path. It returns "" and false if the path could
// lead out of the folder that it starts from.
func inside(name string) (string, bool) {
	if name == "" || path.IsAbs(name) || slices.Contains(strings.Split(name, "/"), "..") {
		return "", false
	}
	return path.Clean(name), true
}
