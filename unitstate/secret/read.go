package secret

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"portcullis/unitstate"
)

// Query is the arguments of secret-get. With an ID, Label becomes the unit's name
// for that secret; with none, it finds the secret.
type Query struct {
	ID    string `json:"id,omitempty"`
	Label string `json:"label,omitempty"`
	// Peek reads the newest revision once, and Refresh from now on.
	Peek    bool `json:"peek,omitempty"`
	Refresh bool `json:"refresh,omitempty"`
}

// find returns the ID of the secret, if the unit may read it.
func (q Query) find(secrets unitstate.Secrets, unit string) (string, error) {
	switch id := cmp.Or(q.ID, byLabel(secrets, unit, q.Label)); {
	case id == "":
		return "", fmt.Errorf("consumer label %q not found", q.Label)
	case secrets[id] == nil:
		return "", notFound(id)
	case !mayRead(secrets[id], unit):
		return "", errDenied
	default:
		return id, nil
	}
}

// track keeps the unit on the revision that it first reads, or moves it to the newest.
func (q Query) track(s *unitstate.State, secrets unitstate.Secrets, unit string) error {
	id, err := q.find(secrets, unit)
	if err != nil {
		return err
	}
	secret := secrets[id]
	reader := secret.Readers[unit]
	if reader.Revision == 0 || q.Refresh {
		reader.Revision = secret.Newest().Number
	}
	switch {
	case q.Label == "" || byLabel(secrets, unit, q.Label) == id:
	case Manager(s, secret) == unit:
		err = checkLabel(s, secrets, id, secret.Owner, q.Label)
		secret.Label, reader.Label = q.Label, ""
	default:
		err = checkLabel(s, secrets, id, unit, q.Label)
		reader.Label = q.Label
	}
	if isUncommitted(&s.SecretValues, id, 1) {
		return err // As in Juju, a read in the hook that adds the secret is not its first.
	}
	if secret.Readers == nil {
		secret.Readers = map[string]unitstate.SecretReader{}
	}
	secret.Readers[unit] = reader
	return err
}

// Read returns the content that the unit sees, once a Change has tracked the query.
func Read(s *unitstate.State, unit string, q Query) (unitstate.SecretContent, error) {
	secrets, err := s.Secrets.Load()
	if err != nil {
		return nil, err
	}
	id, err := q.find(secrets, unit)
	if err != nil {
		return nil, err
	}
	revision := secrets[id].Readers[unit].Revision
	if q.Peek || revision == 0 {
		revision = secrets[id].Newest().Number
	}
	if !hasRevision(secrets[id], revision) {
		return nil, revisionNotFound(id, revision)
	}
	return s.SecretValues.Load(id, revision)
}

// Info is what secret-info-get prints of a secret, in the form of Juju's.
type Info struct {
	Revision    int       `json:"revision" yaml:"revision"`
	Label       string    `json:"label" yaml:"label"`
	Owner       string    `json:"owner" yaml:"owner"`
	Description string    `json:"description,omitempty" yaml:"description,omitempty"`
	Rotation    string    `json:"rotation" yaml:"rotation"`
	Expiry      time.Time `json:"expiry,omitzero" yaml:"expiry,omitempty"`
	Rotates     time.Time `json:"rotates,omitzero" yaml:"rotates,omitempty"`
	Access      []Access  `json:"access,omitempty" yaml:"access,omitempty"`
}

// Access is a grant, named with Juju's tags.
type Access struct {
	Target string `json:"target" yaml:"target"`
	Scope  string `json:"scope" yaml:"scope"`
	Role   string `json:"role" yaml:"role"`
}

// Managed describes the unit's own secrets, and its application's if it is the leader, by ID.
func Managed(s *unitstate.State, unit string) (map[string]Info, error) {
	secrets, err := s.Secrets.Load()
	managed := map[string]Info{}
	for id, secret := range secrets {
		if Manager(s, secret) == unit {
			managed[id] = Info{
				Revision: secret.Newest().Number, Label: secret.Label, Owner: kindOf(secret.Owner), Description: secret.Description,
				Rotation: cmp.Or(secret.Rotation, "never"), Expiry: secret.Newest().Expires, Rotates: secret.Rotates, Access: AccessTo(s, secret),
			}
		}
	}
	return managed, err
}

func kindOf(name string) string {
	if strings.Contains(name, "/") {
		return "unit"
	}
	return "application"
}

// Tag returns Juju's tag for a unit or an application, and the model's for Operator.
func Tag(s *unitstate.State, name string) string {
	if name == Operator {
		return "model-" + s.ModelUUID
	}
	return kindOf(name) + "-" + strings.ReplaceAll(name, "/", "-")
}

// AccessTo lists a secret's grants.
func AccessTo(s *unitstate.State, secret *unitstate.SecretMetadata) (access []Access) {
	for _, grant := range secret.Grants {
		scope := Tag(s, Operator)
		if r := relationOf(s, grant); r != nil {
			scope = "relation-" + strings.NewReplacer(":", ".", " ", "#").Replace(r.String())
		}
		access = append(access, Access{Target: Tag(s, grant.Target), Scope: scope, Role: "view"})
	}
	return access
}

// Env returns the variables that tell a secret's hook which one it is for.
func Env(s *unitstate.State, unit string, event unitstate.Event) []string {
	if event.Secret == "" {
		return nil
	}
	label := ""
	secrets, _ := s.Secrets.Load() // the hook's own calls will report a fault
	if secret := secrets[idOf(event)]; secret != nil {
		label = labelFor(secret, unit)
	}
	env := []string{"JUJU_SECRET_ID=" + event.Secret, "JUJU_SECRET_LABEL=" + label}
	if event.Revision > 0 {
		env = append(env, fmt.Sprint("JUJU_SECRET_REVISION=", event.Revision))
	}
	return env
}
