package render

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"portcullis/render/service"
	"portcullis/unitstate"
	"portcullis/unitstate/store"
)

// record is the stored part of a Tracker. Paths are as the machine names them.
type record struct {
	Owners map[string]*ownerRecord `json:"owners,omitempty"`
	// Originals is what each path held before Portcullis first wrote it.
	Originals map[string]backup `json:"originals,omitempty"`
	// Folders lists the folders that Portcullis created to hold its files.
	Folders []string `json:"folders,omitempty"`
}

// backup is a snapshot in the store.
type backup struct {
	// Blob is empty where there was nothing.
	Blob unitstate.Digest `json:"blob,omitempty"`
	// Tree means that a Tree replaced it, not a File.
	Tree bool `json:"tree,omitempty"`
}

// ownerRecord is what is recorded for one owner.
type ownerRecord struct {
	// Files describes the files that are on disk, or are being written.
	Files     summary        `json:"form,omitzero"`
	Pending   *pendingChange `json:"trial,omitempty"`
	Rejection *rejection     `json:"hold,omitempty"`
}

// summary is a FileSet without its contents.
type summary struct {
	Input    string                     `json:"input,omitempty"`
	Paths    map[string]ownedPath       `json:"claims,omitempty"`
	Services map[string]service.Service `json:"services,omitempty"`
	Note     json.RawMessage            `json:"note,omitempty"`
}

type ownedPath struct {
	Digest   string   `json:"digest"`
	UID      int      `json:"uid"`
	GID      int      `json:"gid"`
	Tree     bool     `json:"tree,omitempty"`
	Services []string `json:"services,omitempty"`
	// Stamp is the path's stamp from when it last had this content.
	Stamp string `json:"stamp,omitempty"`
}

func (c ownedPath) agrees(other ownedPath) bool {
	return c.Digest == other.Digest && c.UID == other.UID && c.GID == other.GID
}

// rejection keeps a file set that a service rejected from being written again.
type rejection struct {
	Input   string `json:"input"`
	Content string `json:"content"`
	Cause   string `json:"cause"`
	// Harmless means that the attempt disturbed no running service.
	Harmless bool `json:"harmless,omitempty"`
}

// owner returns a copy of an owner's record, which is empty if there is none.
func (r *record) owner(owner string) ownerRecord {
	if rec := r.Owners[owner]; rec != nil {
		return *rec
	}
	return ownerRecord{}
}

// names lists the owners in order.
func (r *record) names() []string { return slices.Sorted(maps.Keys(r.Owners)) }

func recordFile(s *store.Store) store.Record[record] {
	return store.NewRecord[record](s, "files")
}

// Digests returns every blob that the record in store refers to, for garbage
// collection to keep. A FileSet's Note is opaque here, so inNote must return the
// blobs that a note refers to. After an error, no blob is known to be unused.
func Digests(s *store.Store, inNote func(note []byte) ([]unitstate.Digest, error)) ([]unitstate.Digest, error) {
	r, err := recordFile(s).Load()
	if err != nil {
		return nil, err
	}
	var digests []unitstate.Digest
	for _, original := range r.Originals {
		digests = append(digests, original.Blob)
	}
	for name, o := range r.Owners {
		notes := [][]byte{o.Files.Note}
		if o.Pending != nil {
			notes = append(notes, o.Pending.Before.Note)
			for _, u := range o.Pending.Undo {
				digests = append(digests, u.Blob)
			}
		}
		for _, note := range notes {
			if len(note) == 0 {
				continue
			}
			noted, err := inNote(note)
			if err != nil {
				return nil, fmt.Errorf("cannot read what is recorded with the files of %s: %w", name, err)
			}
			digests = append(digests, noted...)
		}
	}
	slices.Sort(digests)
	return slices.DeleteFunc(slices.Compact(digests), func(digest unitstate.Digest) bool { return digest == "" }), nil
}
