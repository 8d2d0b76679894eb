// Package bundle reads Juju bundles with their overlays, verifies them against
// what is on the machine, and exports that as a bundle. It changes nothing.
package bundle

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/textfile"
	"portcullis/unitstate/yamlnode"
)

const maxFile = 16 << 20

// Bundle is a base document with every overlay merged in. Each value still
// knows the file and line that it came from.
type Bundle struct {
	// Charms, if set, is the folder in which Plan looks for store charms.
	Charms string

	path      string
	apps      map[string]*application
	machines  []yamlnode.Pair
	relations []yamlnode.Node
	saas      []string
	// vacated is the placements of the applications that overlays deleted.
	vacated []string
	// folders is those that the bundle gives as storage.
	folders []string
	// ignored is the keys that were seen and mean nothing on one machine.
	ignored map[string]bool
	findings
}

// application holds an application's keys, by whether they overwrite or merge.
type application struct {
	at     yamlnode.Node
	values map[string]yamlnode.Node
	maps   map[string]map[string]yamlnode.Pair
}

// Is reports whether path names a bundle rather than a charm.
func Is(path string) bool { return file(path) != "" }

func file(path string) string {
	exists := func(name string) bool { _, err := os.Stat(filepath.Join(path, name)); return err == nil }
	info, err := os.Stat(path)
	switch ext := strings.ToLower(filepath.Ext(path)); {
	case err == nil && info.IsDir():
		if exists("bundle.yaml") && !exists("metadata.yaml") {
			return filepath.Join(path, "bundle.yaml")
		}
	case ext == ".yaml", ext == ".yml", ext == ".json", ext == ".bundle":
		return path
	case err == nil && (!info.Mode().IsRegular() || ext != ".charm" && ext != ".zip" && isText(path)):
		return path // a pipe, or text under another name
	}
	return ""
}

func isText(path string) bool {
	_, err := textfile.ReadFile(path, maxFile)
	return err == nil
}

// Read reads the bundle at path, and merges in its later documents and then the
// overlays. It fails only if a file cannot be parsed: Plan reports the rest.
func Read(path string, overlays []string) (*Bundle, error) {
	b := &Bundle{path: file(path), apps: map[string]*application{}, ignored: map[string]bool{}}
	base, err := b.documents(b.path)
	if err == nil && len(base) == 0 {
		err = diag.Hinted(errors.New("malformed bundle: bundle is empty not valid"), `give `+path+` an "applications:" section`)
	}
	var later []yamlnode.Node
	for _, overlay := range overlays {
		docs, overlayErr := b.documents(overlay)
		if later = append(later, docs...); overlayErr != nil {
			err = errors.Join(err, fmt.Errorf("unable to process overlays: %w", overlayErr))
		} else if len(docs) == 0 {
			b.warnings = append(b.warnings, overlay+": the overlay is empty, so it changes nothing")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot deploy bundle: %w", err)
	}
	for i, doc := range slices.Concat(base, later) {
		b.merge(doc, i == 0)
	}
	return b, nil
}

func (b *Bundle) documents(path string) ([]yamlnode.Node, error) {
	text, err := textfile.ReadFile(path, maxFile)
	if err != nil {
		return nil, err
	}
	known := len(b.problems)
	docs := yamlnode.Documents(path, text, &b.problems)
	if err := b.problems[known:].Err(); err != nil {
		return nil, fmt.Errorf("cannot unmarshal bundle contents: %w", err)
	}
	return docs, nil
}
