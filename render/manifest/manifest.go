// Package manifest reads a charm's render.yaml, and renders the files that it
// lists to bytes: it finds each template for the chosen OpenStack release and
// gives it its variables. It reads nothing outside the charm, and writes nothing.
package manifest

import (
	"errors"
	"io/fs"
	"time"

	"portcullis/render/jinja"
	"portcullis/unitstate/diag"
)

// FileName is the manifest's name, at the top of a charm.
const FileName = "render.yaml"

// Manifest is a charm's render.yaml, checked.
type Manifest struct {
	Files     []File             // in the order written; no two share a path
	Services  map[string]Service // by the name that Files use
	Overrides *Overrides         // nil if the charm takes no policy overrides

	charm     charmDir
	release   text
	fallbacks []string // folders of the charm searched after its templates
	variables []variable
}

// File is one file to render.
type File struct {
	Template     string // its name under the charm's templates folder
	Path         string // on the machine: absolute and clean
	Owner, Group string // a name or a number; "" means the caller's
	Mode         fs.FileMode
	Services     []string // those that read it; each is in Manifest.Services

	when *jinja.Expression // nil means always
	line int
}

// Service says how a systemd service takes up changed files.
type Service struct {
	Check   []string      // a command that fails on a bad configuration; may be empty
	Restart bool          // a reload is not enough
	URL     string        // answers when the service is healthy; see Manifest.ServicesFor
	Timeout time.Duration // how long it may take to be healthy; 0 means the default

	url text
}

// Overrides says how the charm takes Horizon policy overrides.
type Overrides struct {
	Option         string            // the boolean config option that turns them on
	Resource       string            // the resource that holds the ZIP
	Settings       string            // the Path of the file that is given the variable "policy"
	AllowProtected bool              // the ZIP may set admin_required and cloud_admin
	PolicyFiles    map[string]string // by Horizon's name for a service, its main file in the staged tree

	optionLine, resourceLine int
}

// text is a value of render.yaml that is itself a template.
type text struct {
	source string
	line   int
}

// variable is a name that render.yaml computes for its templates.
type variable struct {
	name  string
	value *jinja.Expression
	line  int
}

// Load reads the manifest of the charm in the folder dir. A charm with none has
// an empty one. The error is a diag.Problems, with all that is wrong.
func Load(dir string) (*Manifest, error) {
	m, problems := load(dir)
	if len(problems) > 0 {
		return nil, problems
	}
	return m, nil
}

// load returns as much of the manifest as makes sense.
func load(dir string) (*Manifest, diag.Problems) {
	m := &Manifest{charm: charmDir(dir)}
	var problems diag.Problems
	data, err := m.charm.read(FileName)
	switch {
	case err == nil:
		m.parse(data, &problems)
	case !errors.Is(err, fs.ErrNotExist):
		problems.Add(err)
	case m.charm.has(FileName):
		// Taking it for an empty manifest would have every rendered file removed.
		problems.Add(diag.Problem{File: FileName, Cause: "it is a folder, or a link to nothing", Fix: "replace it with a file"})
	}
	return m, problems
}
