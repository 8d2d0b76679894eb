package render

import (
	"bytes"
	"fmt"
	"maps"
	"path/filepath"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"
)

// Action is what happens to a file.
type Action string

// The actions.
const (
	Created Action = "created"
	Changed Action = "changed"
	Removed Action = "removed"
)

// Change is one file that a write alters.
type Change struct {
	Path   string `json:"path" yaml:"path"`
	Action Action `json:"action" yaml:"action"`
	// Diff is the change as a unified diff. Only a dry run sets it.
	Diff string `json:"diff,omitempty" yaml:"diff,omitempty"`
}

// differing lists the entries that a step adds, alters or removes.
func (s step) differing() []string {
	both := snapshot{}
	maps.Copy(both, s.have)
	maps.Copy(both, s.want)
	maps.DeleteFunc(both, func(name string, _ entry) bool {
		have, had := s.have[name]
		want, wanted := s.want[name]
		return had && wanted && have.matches(want)
	})
	return both.names()
}

// changes lists the files that a step changes. A folder that is created or removed is
// not listed, only the files in it.
func (s step) changes(withDiff bool) []Change {
	var changes []Change
	for _, name := range s.differing() {
		have, had := s.have[name]
		want, wanted := s.want[name]
		c := Change{Path: filepath.Join(s.path, name), Action: Changed}
		switch {
		case !had && want.Mode.IsDir(), !wanted && have.Mode.IsDir():
			continue
		case !had:
			c.Action = Created
		case !wanted:
			c.Action = Removed
		}
		if withDiff {
			c.Diff = unified(c, have, want)
		}
		changes = append(changes, c)
	}
	return changes
}

func unified(c Change, have, want entry) string {
	before, after, heading := c.Path, c.Path, "diff "+c.Path+"\n"
	switch c.Action {
	case Created:
		before = "/dev/null"
		heading += "new " + want.attributes() + "\n"
	case Removed:
		after = "/dev/null"
		heading += "deleted " + have.attributes() + "\n"
	case Changed:
		if bare := (entry{Mode: want.Mode, UID: want.UID, GID: want.GID, Data: have.Data}); !have.matches(bare) {
			heading += "old " + have.attributes() + "\nnew " + want.attributes() + "\n"
		}
	}
	if bytes.Equal(have.Data, want.Data) {
		return heading
	}
	if binary(have.Data) || binary(want.Data) {
		return fmt.Sprintf("%sBinary files %s and %s differ\n", heading, before, after)
	}
	_, hunks, _ := bytes.Cut(diff.Diff(before, have.Data, after, want.Data), []byte("\n")) // The first line is the library's own heading.
	return heading + string(hunks)
}

func (e entry) attributes() string {
	kind := "file"
	if e.link() {
		kind = "link"
	} else if e.Mode.IsDir() {
		kind = "folder"
	}
	text := fmt.Sprintf("%s mode %04o", kind, e.Mode.Perm())
	if e.UID >= 0 && e.GID >= 0 {
		text += fmt.Sprintf(" owner %d:%d", e.UID, e.GID)
	}
	return text
}

func binary(data []byte) bool { return bytes.IndexByte(data, 0) >= 0 || !utf8.Valid(data) }
