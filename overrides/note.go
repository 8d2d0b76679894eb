package overrides

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"portcullis/overrides/horizon"
	"portcullis/render"
	"portcullis/unitstate"
)

// note is what the tracker keeps with an owner's files: which overrides they hold, and why.
type note struct {
	// Target is unitstate.Horizon or a project.
	Target string `json:"target"`
	// Good is in force. It is nil while overrides are off, or none has passed.
	Good *unitstate.Accepted `json:"good,omitempty"`
	// Refused is the newest archive, if it did not pass.
	Refused *refusal `json:"refused,omitempty"`
	// Packaged is the fingerprint of the package's files that the tree copies.
	Packaged string `json:"packaged,omitempty"`

	// The rest is what a charm adds to the policies that archives are checked against.
	Rendered       unitstate.Digest  `json:"rendered,omitempty"`
	MainFiles      map[string]string `json:"main-files,omitempty"`
	AllowProtected bool              `json:"allow-protected,omitempty"`
}

type refusal struct {
	// Archive is empty when none is attached.
	Archive unitstate.Digest `json:"archive,omitempty"`
	Source  string           `json:"source,omitempty"`
	Cause   string           `json:"cause"`
}

// sourceOf returns the name under which an archive was last seen, if it was.
func (n note) sourceOf(archive unitstate.Digest) string {
	switch {
	case n.Refused != nil && n.Refused.Archive == archive:
		return n.Refused.Source
	case n.Good != nil && n.Good.Archive == archive:
		return n.Good.Source
	}
	return ""
}

func (n note) on() bool { return n.Good != nil || n.Refused != nil }

// damaged reports whether files that the note keeps are lost. Staging again makes them anew.
func (n note) damaged(l *render.Tracker) bool {
	_, err := l.KeptFiles(n.Rendered)
	if err == nil && n.Good != nil {
		_, err = l.KeptFiles(n.Good.Staged)
	}
	return err != nil
}

func (n note) encode() []byte {
	text, _ := json.Marshal(n) // It holds only strings, numbers and booleans.
	return text
}

func readNote(l *render.Tracker, owner string) note {
	var n note
	_ = json.Unmarshal(l.Note(owner), &n) // An owner with no note has no overrides.
	return n
}

// fingerprint identifies a set of policies, with those of plug-ins.
func fingerprint(p horizon.Policies) string {
	var parts [][]byte
	add := func(files map[string][]byte) {
		for _, name := range slices.Sorted(maps.Keys(files)) {
			parts = append(parts, []byte(name), files[name])
		}
	}
	add(p.Files)
	for _, s := range p.Services {
		parts = append(parts, fmt.Append(nil, s))
		add(p.PlugInFiles(s))
	}
	return render.Fingerprint(parts...)
}

// NoteDigests returns the blobs that an owner's note refers to, for
// render.Digests. Every Digest in a note must be listed here, or garbage
// collection removes its blob.
func NoteDigests(text []byte) ([]unitstate.Digest, error) {
	var n note
	err := json.Unmarshal(text, &n)
	digests := []unitstate.Digest{n.Rendered}
	if n.Good != nil {
		digests = append(digests, n.Good.Archive, n.Good.Staged)
	}
	if n.Refused != nil {
		digests = append(digests, n.Refused.Archive)
	}
	return digests, err
}
