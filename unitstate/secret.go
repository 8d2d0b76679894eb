package unitstate

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// The events of a secret. The first is for those who read it, and the others for its owner.
const (
	SecretChanged EventKind = "secret-changed"
	SecretRemove  EventKind = "secret-remove"
	SecretRotate  EventKind = "secret-rotate"
	SecretExpired EventKind = "secret-expired"
)

// SecretsOwner is the name that Contents gives with the secrets. No application can have it.
const SecretsOwner = "<secrets>"

// Secrets maps each secret's ID to what is known of it. Package secret has the rules for changing it.
type Secrets map[string]*SecretMetadata

// SecretMetadata is all of a secret but its values. It goes into the history, so
// nothing in it may be derived from a value.
type SecretMetadata struct {
	// Owner is a unit or an application, or is empty for the operator.
	Owner string `json:"owner,omitempty"`
	// Label is the owner's name for it.
	Label       string    `json:"label,omitempty"`
	Description string    `json:"description,omitempty"`
	Created     time.Time `json:"created"`
	Updated     time.Time `json:"updated"`
	// Rotation is how often the owner runs secret-rotate, and Rotates when it next does.
	Rotation string    `json:"rotation,omitempty"`
	Rotates  time.Time `json:"rotates,omitzero"`
	// AutoPrune removes each old revision once nobody reads it.
	AutoPrune bool `json:"auto-prune,omitempty"`
	// Revisions is never empty, and has the oldest first. LastRevision is the
	// highest number given out, even if that revision has been removed.
	Revisions    []SecretRevision        `json:"revisions"`
	LastRevision int                     `json:"last-revision"`
	Grants       []SecretGrant           `json:"grants,omitempty"`
	Readers      map[string]SecretReader `json:"readers,omitempty"`
}

// Newest returns the secret's newest revision.
func (m *SecretMetadata) Newest() *SecretRevision { return &m.Revisions[len(m.Revisions)-1] }

// SecretRevision is one version of a secret's content.
type SecretRevision struct {
	Number  int       `json:"number"`
	Expires time.Time `json:"expires,omitzero"`
	// Expired and Obsolete are set once secret-expired and secret-remove have been queued for it.
	Expired  bool `json:"expired,omitempty"`
	Obsolete bool `json:"obsolete,omitempty"`
}

// SecretGrant lets a unit, or every unit of an application, read a secret.
type SecretGrant struct {
	Target string `json:"target"`
	// Relation is the one that the grant ends with. The operator's grants have none.
	Relation *int `json:"relation,omitempty"`
}

// SecretReader is a unit that has read a secret.
type SecretReader struct {
	// Revision is the one that it reads, and Told the newest that secret-changed has been queued for.
	Revision int `json:"revision"`
	Told     int `json:"told,omitempty"`
	// Label is the reader's own name for the secret.
	Label string `json:"label,omitempty"`
}

// SecretContent is the keys and values of one revision.
type SecretContent map[string][]byte

// SecretValues reaches the content of every revision. None of it is in the state
// file: the store keeps each in a file of its own, for as long as the state lists it.
type SecretValues struct {
	// Unsaved is the content that the store must write before it commits, by SecretFile.
	Unsaved map[string]SecretContent
	// Saved reads what is committed. The store sets it.
	Saved SecretSource
}

// SecretSource reads the content that is stored under a SecretFile.
type SecretSource interface {
	ReadSecret(file string) (SecretContent, error)
}

// SecretFile names the content of a revision.
func SecretFile(id string, revision int) string { return fmt.Sprintf("%s.%d", id, revision) }

// Load returns the content of a revision, which the caller must not change.
func (v SecretValues) Load(id string, revision int) (SecretContent, error) {
	if content, ok := v.Unsaved[SecretFile(id, revision)]; ok {
		return content, nil
	}
	return v.Saved.ReadSecret(SecretFile(id, revision))
}

// Files returns the SecretFile of every revision.
func (s Secrets) Files() (files []string) {
	for id, secret := range s {
		for _, revision := range secret.Revisions {
			files = append(files, SecretFile(id, revision.Number))
		}
	}
	return files
}

func (v SecretValues) clone() SecretValues {
	v.Unsaved = cloneMap(v.Unsaved, func(content SecretContent) SecretContent { return cloneMap(content, slices.Clone[[]byte]) })
	return v
}

func addSecretFacts(fs *facts, s *State) {
	secrets, err := s.Secrets.Load()
	if err != nil {
		fs.add("secrets", "cannot be read")
	}
	for _, id := range slices.Sorted(maps.Keys(secrets)) {
		secret := secrets[id]
		fs.add("secret "+id, secret.Label)
		for _, revision := range secret.Revisions {
			fs.add(fmt.Sprintf("secret %s revision %d", id, revision.Number), "")
		}
		for _, grant := range secret.Grants {
			fs.add(fmt.Sprintf("secret %s granted to %s", id, grant.Target), "")
		}
	}
}
