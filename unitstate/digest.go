package unitstate

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"maps"
	"slices"
)

// Digest is the SHA-256 of some content, in hexadecimal. The store names blobs
// and charms by it.
type Digest string

// DigestOf returns the digest of data.
func DigestOf(data []byte) Digest {
	sum := sha256.Sum256(data)
	return Digest(hex.EncodeToString(sum[:]))
}

// DigestFrom returns the digest of all that r holds.
func DigestFrom(r io.Reader) (Digest, error) {
	sum := sha256.New()
	_, err := io.Copy(sum, r)
	return Digest(hex.EncodeToString(sum.Sum(nil))), err
}

// Short returns enough of the digest for a person to tell it from others.
func (d Digest) Short() string { return string(d[:min(len(d), 12)]) }

// Digests lists every blob and charm that the state refers to, some more than
// once. The store removes those that nothing lists.
func Digests(s *State) []Digest {
	all := []Digest{s.Firewall.Policy.Digest}
	undos := s.Undo
	if waiting := s.Firewall.Unconfirmed; waiting != nil {
		all, undos = append(all, waiting.Earlier.Firewall.Policy.Digest), slices.Concat(undos, waiting.Earlier.Undo)
	}
	for _, undo := range undos {
		if undo.Policy != nil {
			all = append(all, undo.Policy.Digest)
		}
	}
	for _, applied := range s.Overrides {
		all = append(all, applied.Archive, applied.Staged)
	}
	for _, app := range s.Applications {
		all = slices.AppendSeq(append(all, app.Charm.Digest), maps.Values(app.Resources))
	}
	for _, unit := range s.Units {
		if unit.Applied != nil {
			all = slices.AppendSeq(append(all, unit.Applied.Charm), maps.Values(unit.Applied.Resources))
		}
	}
	for _, content := range Contents(s) {
		all = append(all, content.Blob())
	}
	return slices.DeleteFunc(all, func(d Digest) bool { return d == "" })
}
