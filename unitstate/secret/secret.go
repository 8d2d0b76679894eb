// Package secret has the rules of secrets: who may read and change one, which
// revision each reader sees, and which hooks a change calls for. It does no I/O of its
// own. On error the state is as it was, and no error holds a value.
package secret

import (
	"crypto/rand"
	"encoding/base32"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"portcullis/unitstate"
)

// Operator stands in for a unit's name when the operator acts, and owns what add-secret makes.
const Operator = ""

const (
	scheme   = "secret:"
	idLength = 20
)

// NewID returns a random ID, of the form that Juju's have.
func NewID() string {
	var id [12]byte
	_, _ = rand.Read(id[:]) // it never fails
	return strings.ToLower(base32.HexEncoding.EncodeToString(id[:]))[:idLength]
}

// URI returns a secret's name as charms pass it on.
func URI(id string) string { return scheme + id }

// ParseURI returns the ID in "secret:ID", "secret://MODEL/ID" or a bare ID.
func ParseURI(uri string) (id string, err error) {
	id = strings.TrimPrefix(uri, scheme)
	if _, inModel, ok := strings.Cut(strings.TrimPrefix(id, "//"), "/"); ok && id != uri {
		id = inModel
	}
	if len(id) != idLength || strings.Trim(id, "0123456789abcdefghijklmnopqrstuv") != "" {
		if key, _, isContent := strings.Cut(uri, "="); isContent {
			uri = key + "=..." // The URI was left out, and this is the secret itself.
		}
		return "", fmt.Errorf("secret URI %q not valid", uri)
	}
	return id, nil
}

// Charm libraries tell errors apart by these words, which are Juju's.
var (
	errDenied    = errors.New("permission denied")
	errNotLeader = errors.New("this unit is not the leader")
)

func notFound(name string) error { return fmt.Errorf("secret %q not found", name) }

// edit lets change work on the secrets, and puts them back unless it fails.
func edit(s *unitstate.State, change func(unitstate.Secrets) error) error {
	secrets, err := s.Secrets.Load()
	if err != nil {
		return err
	}
	if secrets == nil {
		secrets = unitstate.Secrets{}
	}
	if err := change(secrets); err != nil {
		return err
	}
	s.Secrets = unitstate.NewLazy(secrets)
	return nil
}

// covers reports whether name, a unit or an application, takes in the unit.
func covers(name, unit string) bool { return name == unit || name == unitstate.ApplicationOf(unit) }

// Manager returns who acts for the secret's owner: a unit, an application's leader, or Operator.
func Manager(s *unitstate.State, secret *unitstate.SecretMetadata) string {
	if secret.Owner == Operator || s.Units[secret.Owner] != nil {
		return secret.Owner
	}
	return s.Leader(secret.Owner)
}

// checkManager returns an error unless actor may change the secret.
func checkManager(s *unitstate.State, secret *unitstate.SecretMetadata, actor string) error {
	switch {
	case !covers(secret.Owner, actor):
		return errDenied
	case Manager(s, secret) != actor:
		return errNotLeader
	}
	return nil
}

func mayRead(secret *unitstate.SecretMetadata, unit string) bool {
	return covers(secret.Owner, unit) || slices.ContainsFunc(secret.Grants, func(g unitstate.SecretGrant) bool { return covers(g.Target, unit) })
}

// labelFor returns the name under which actor knows the secret, or "".
func labelFor(secret *unitstate.SecretMetadata, actor string) string {
	if own := secret.Readers[actor].Label; own != "" || !covers(secret.Owner, actor) {
		return own
	}
	return secret.Label
}

// byLabel returns the ID of the secret that actor knows by that label, or "".
func byLabel(secrets unitstate.Secrets, actor, label string) string {
	for _, id := range slices.Sorted(maps.Keys(secrets)) {
		if secret := secrets[id]; label != "" && (secret.Readers[actor].Label == label || covers(secret.Owner, actor) && secret.Label == label) {
			return id
		}
	}
	return ""
}

// checkLabel refuses a label by which the owner or reader, or any unit of it, already knows another secret.
func checkLabel(s *unitstate.State, secrets unitstate.Secrets, id, user, label string) error {
	for _, actor := range append(s.UnitsOf(user), user) {
		if taken := byLabel(secrets, actor, label); taken != "" && taken != id {
			if user == Operator {
				return fmt.Errorf("secret with name %q already exists; choose another, or change it with: portcullis update-secret", label)
			}
			return fmt.Errorf("secret with label %q already exists", label)
		}
	}
	return nil
}

// Named returns the ID of the operator's secret with that name or URI.
func Named(s *unitstate.State, name string) (string, error) {
	secrets, err := s.Secrets.Load()
	if err != nil {
		return "", err
	}
	id := byLabel(secrets, Operator, name)
	if id == "" {
		id, _ = ParseURI(name) // what is no URI is not found either
	}
	switch secret := secrets[id]; {
	case secret == nil:
		return "", fmt.Errorf("%w; list them with: portcullis secrets", notFound(name))
	case secret.Owner != Operator:
		return "", fmt.Errorf("%w: secret %q belongs to %s, whose hooks alone may change it", errDenied, name, secret.Owner)
	}
	return id, nil
}

// Readable reports whether there is such a secret, and every unit of the application may read it.
func Readable(s *unitstate.State, id, app string) bool {
	secrets, _ := s.Secrets.Load() // what cannot be loaded cannot be read
	return secrets[id] != nil && mayRead(secrets[id], app)
}
