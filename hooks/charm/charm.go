// Package charm reads a charm from a folder or a .charm file, and unpacks it.
package charm

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"portcullis/render/manifest"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/textfile"
)

// Charm is a charm that has been read and found sound. Close it when done.
type Charm struct {
	// Charm has no Digest until Unpack returns one.
	unitstate.Charm
	// Warnings are about what will not work as its author may expect.
	Warnings []string

	path    string // as the user typed it
	entries []entry
	archive io.Closer // nil for a folder
}

// IsStoreName reports whether name is a charm in a store rather than a path.
func IsStoreName(name string) bool {
	return strings.HasPrefix(name, "cs:") || strings.HasPrefix(name, "ch:")
}

// Open reads the charm at path. It reports all that is wrong at once.
func Open(path string) (*Charm, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) && (IsStoreName(path) || !strings.ContainsAny(path, "./")) {
		return nil, diag.Problem{Cause: fmt.Sprintf("charm %q is not a path here, and store charms are never fetched", path),
			Fix: `get it with "juju download", and give the path of the .charm file`}
	}
	if err != nil {
		return nil, diag.Unreadable(path, err)
	}
	c := &Charm{path: path}
	if c.Source, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	if info.IsDir() {
		c.entries, err = listFolder(path)
	} else {
		c.entries, c.archive, err = listArchive(path)
	}
	if err == nil {
		err = c.read()
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close releases the list of files and any .charm file. What the charm declares stays.
func (c *Charm) Close() {
	if c.archive != nil {
		_ = c.archive.Close() // it was only read
	}
	c.entries, c.archive = nil, nil
}

func (c *Charm) read() error {
	if err := checkEntries(c.path, c.entries); err != nil {
		return err
	}
	var err error
	if c.Charm, err = readMetadata(c.Source, c.path, c.readFile); err != nil {
		return err
	}
	if i := c.index("charmcraft.yaml"); i >= 0 && c.index("metadata.yaml") < 0 {
		// ops and charmhelpers read metadata.yaml themselves, and ignore the extra keys.
		twin := c.entries[i]
		twin.name = "metadata.yaml"
		c.entries = append(c.entries, twin)
	}
	c.readStorage()
	c.Renders = c.index(manifest.FileName) >= 0
	c.warn()
	return c.verify()
}

func (c *Charm) index(name string) int {
	return slices.IndexFunc(c.entries, func(e entry) bool { return e.name == name })
}

// readFile returns one of the charm's own small files, or nil if it has none of that name.
func (c *Charm) readFile(name string) ([]byte, error) {
	shown := filepath.Join(c.path, name)
	if c.archive == nil {
		return readIfThere(shown)
	}
	i := c.index(name)
	if i >= 0 && c.entries[i].link != "" {
		i = c.index(filepath.Clean(c.entries[i].link))
	}
	if i < 0 || c.entries[i].open == nil {
		return nil, nil
	}
	data, err := c.entries[i].head(maxMetadata + 1)
	if err != nil {
		return nil, damaged(c.path, name, err)
	}
	if len(data) > maxMetadata {
		return nil, diag.TooLarge(shown, maxMetadata)
	}
	text, err := textfile.Decode(shown, data)
	return append([]byte{}, text...), err
}

func readIfThere(path string) ([]byte, error) { return textfile.ReadIfThere(path, maxMetadata) }

// Describe reads only the metadata of the charm in a folder that is not ours to copy.
func Describe(dir string) (unitstate.Charm, error) {
	return readMetadata(dir, dir, func(name string) ([]byte, error) { return readIfThere(filepath.Join(dir, name)) })
}

// Outline is Describe for a charm that Juju runs. Its options are Juju's to
// judge, so nothing in them can keep its ports from being followed.
func Outline(dir string) (unitstate.Charm, error) {
	metadata, err := readIfThere(filepath.Join(dir, "metadata.yaml"))
	if metadata == nil && err == nil {
		return Describe(dir)
	}
	return readMetadata(dir, dir, func(name string) ([]byte, error) {
		if name != "metadata.yaml" {
			return nil, nil
		}
		return metadata, err
	})
}

// Endpoints returns the endpoints of the charm in a folder.
func Endpoints(dir string) (unitstate.Endpoints, error) {
	outline, err := Outline(dir)
	return outline.Endpoints, err
}

// checkTemplates checks render.yaml and the templates of the charm as it lies in dir.
func (c *Charm) checkTemplates(dir string) error {
	declared := manifest.Charm{Options: map[string]string{}}
	options, err := c.Options.Load()
	if err != nil {
		return err
	}
	for name, option := range options {
		declared.Options[name] = string(option.Type)
	}
	for name := range c.Resources {
		declared.Resources = append(declared.Resources, name)
	}
	var problems diag.Problems
	problems.Add(manifest.Check(dir, declared))
	for i, p := range problems {
		problems[i].File = filepath.Join(c.path, p.File)
	}
	return problems.Err()
}
