package overrides

import (
	"cmp"
	"encoding/json"

	"portcullis/overrides/horizon"
	"portcullis/overrides/probe"
	"portcullis/render"
	"portcullis/unitstate"
	"portcullis/unitstate/disk"
)

// note is what the tracker keeps with an owner's files: which overrides they hold, and why.
type note struct {
	// Target is unitstate.Horizon or a project.
	Target string `json:"target"`
	// Good is in force. It is nil while overrides are off, or none has passed.
	Good *unitstate.Accepted `json:"good,omitempty"`
	// Refused is the newest archive, if it did not pass.
	Refused *refusal `json:"refused,omitempty"`
	// Packaged is the fingerprint of the policy files that the tree copies.
	Packaged string `json:"packaged,omitempty"`
	// Folder is where a service's overrides are staged. Empty means the usual one.
	Folder string `json:"folder,omitempty"`

	// Watched are the paths that the policy without overrides was read from, and
	// Ignored our own files among them. See probe.Reader.
	Watched []string `json:"watched,omitempty"`
	Ignored []string `json:"ignored,omitempty"`
	// Settings are the last of Horizon's that could be read.
	Settings *horizon.Settings `json:"settings,omitempty"`
	// FromTree is the blob of the site's own files that the tree took the place of.
	FromTree unitstate.Digest `json:"from-tree,omitempty"`
	// Notices are the warnings about that policy. Each is given only when it is new.
	Notices []string `json:"notices,omitempty"`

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

// folder is where the note's overrides are staged.
func (n note) folder() string { return cmp.Or(n.Folder, Folder(n.Target)) }

// stamp looks again at all that the note's base was read from. It equals the
// reader's stamp of that time unless something has changed, and runs no Python,
// so it is what a converge that has nothing to do costs.
func (n note) stamp(root disk.Root) string {
	r := probe.NewReader(root)
	r.Ignore(n.Ignored...)
	r.Watch(n.Watched...)
	return r.Stamp()
}

func (n note) on() bool { return n.Good != nil || n.Refused != nil }

// damaged reports whether files that the note keeps are lost. Staging again makes them anew.
func (n note) damaged(t *render.Tracker) bool {
	_, err := t.KeptFiles(n.Rendered)
	if err == nil && n.Good != nil {
		_, err = t.KeptFiles(n.Good.Staged)
	}
	return err != nil
}

func (n note) encode() []byte {
	text, _ := json.Marshal(n) // Every type in it can be encoded.
	return text
}

func readNote(t *render.Tracker, owner string) note {
	var n note
	_ = json.Unmarshal(t.Note(owner), &n) // An owner with no note has no overrides.
	return n
}

// NoteDigests returns the blobs that an owner's note refers to, for
// render.Digests. Every Digest in a note must be listed here, or garbage
// collection removes its blob.
func NoteDigests(text []byte) ([]unitstate.Digest, error) {
	var n note
	err := json.Unmarshal(text, &n)
	digests := []unitstate.Digest{n.Rendered, n.FromTree}
	if n.Good != nil {
		digests = append(digests, n.Good.Archive, n.Good.Staged)
	}
	if n.Refused != nil {
		digests = append(digests, n.Refused.Archive)
	}
	return digests, err
}
