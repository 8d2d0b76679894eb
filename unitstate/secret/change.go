package secret

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"portcullis/unitstate"
	"portcullis/unitstate/diag"
)

// Change is one request about a secret. Of the fields after ID, exactly one is set.
type Change struct {
	ID string `json:"id,omitempty"`

	Add *Update `json:"add,omitempty"`
	Set *Update `json:"set,omitempty"`
	// Remove is the revision to remove, or 0 for the whole secret.
	Remove *int                   `json:"remove,omitempty"`
	Grant  *unitstate.SecretGrant `json:"grant,omitempty"`
	// Revoke is the unit or application that is to lose its grants.
	Revoke string `json:"revoke,omitempty"`
	// Track notes that the unit reads a secret. It has no use for ID.
	Track *Query `json:"track,omitempty"`
}

// Update is a secret's new content and settings. Those that are zero stay as they are.
type Update struct {
	// Now is when it was asked for.
	Now         time.Time               `json:"now"`
	Content     unitstate.SecretContent `json:"content,omitempty"`
	Label       string                  `json:"label,omitempty"`
	Description string                  `json:"description,omitempty"`
	Rotation    string                  `json:"rotation,omitempty"`
	Expires     time.Time               `json:"expires,omitzero"`
	AutoPrune   *bool                   `json:"auto-prune,omitempty"`
	// UnitOwned gives a new secret to the unit rather than to its application.
	UnitOwned bool `json:"unit-owned,omitempty"`
}

// String names the change by its tool. It holds no value.
func (c Change) String() string {
	switch {
	case c.Add != nil:
		return "secret-add"
	case c.Set != nil:
		return "secret-set"
	case c.Remove != nil:
		return "secret-remove"
	case c.Grant != nil:
		return "secret-grant"
	case c.Track != nil:
		return "secret-get"
	}
	return "secret-revoke"
}

// Apply makes the change for actor, which is a unit or Operator. Guard then queues the hooks that it calls for.
func (c Change) Apply(s *unitstate.State, actor string) error {
	return edit(s, func(secrets unitstate.Secrets) error {
		switch {
		case c.Track != nil:
			return c.Track.track(s, secrets, actor)
		case c.Add != nil:
			secrets[c.ID] = &unitstate.SecretMetadata{Owner: unitstate.ApplicationOf(actor), Created: c.Add.Now}
			if c.Add.UnitOwned {
				secrets[c.ID].Owner = actor
			}
		case secrets[c.ID] == nil:
			return notFound(c.ID)
		}
		secret := secrets[c.ID]
		if err := checkManager(s, secret, actor); err != nil {
			return err
		}
		switch {
		case c.Add != nil || c.Set != nil:
			return cmp.Or(c.Add, c.Set).apply(s, secrets, c.ID)
		case c.Remove != nil:
			return remove(secrets, c.ID, *c.Remove)
		case c.Grant != nil:
			return grant(s, secret, *c.Grant)
		}
		secret.Grants = slices.DeleteFunc(secret.Grants, func(g unitstate.SecretGrant) bool { return covers(c.Revoke, g.Target) })
		return nil
	})
}

func (u *Update) apply(s *unitstate.State, secrets unitstate.Secrets, id string) error {
	secret := secrets[id]
	if len(secret.Revisions) == 0 && len(u.Content) == 0 {
		return errors.New("empty secret value not valid")
	}
	if err := checkLabel(s, secrets, id, secret.Owner, u.Label); err != nil {
		return err
	}
	was := unitstate.NewLazy(secret)
	if len(u.Content) > 0 {
		setContent(&s.SecretValues, secret, id, u.Content)
	}
	secret.Label, secret.Description = cmp.Or(u.Label, secret.Label), cmp.Or(u.Description, secret.Description)
	if newest := secret.Newest(); !u.Expires.IsZero() && !u.Expires.Equal(newest.Expires) {
		newest.Expires, newest.Expired = u.Expires, false
	}
	if u.Rotation != "" && u.Rotation != secret.Rotation {
		secret.Rotation = u.Rotation
		secret.Rotates, _ = NextRotation(u.Rotation, u.Now) // the tool has checked it
	}
	if u.AutoPrune != nil {
		secret.AutoPrune = *u.AutoPrune
	}
	// Charms set the same things in every hook, which must not make a commit each time.
	if !unitstate.NewLazy(secret).Equal(was.Content) {
		secret.Updated = u.Now
	}
	return nil
}

// setContent makes a new revision, unless the newest has that content or is still
// uncommitted: as in Juju, one hook makes one revision at most.
func setContent(values *unitstate.SecretValues, secret *unitstate.SecretMetadata, id string, content unitstate.SecretContent) {
	uncommitted := false
	if len(secret.Revisions) > 0 {
		newest := secret.Newest().Number
		// A value that cannot be read is replaced, whatever it was.
		if have, err := values.Load(id, newest); err == nil && maps.EqualFunc(have, content, bytes.Equal) {
			return
		}
		uncommitted = isUncommitted(values, id, newest)
	}
	if !uncommitted {
		secret.LastRevision++
		secret.Revisions = append(secret.Revisions, unitstate.SecretRevision{Number: secret.LastRevision})
	}
	if values.Unsaved == nil {
		values.Unsaved = map[string]unitstate.SecretContent{}
	}
	values.Unsaved[unitstate.SecretFile(id, secret.Newest().Number)] = content
}

// isUncommitted reports whether the hook that is running made the revision.
func isUncommitted(values *unitstate.SecretValues, id string, revision int) bool {
	_, unsaved := values.Unsaved[unitstate.SecretFile(id, revision)]
	return unsaved
}

// remove accepts a revision that is already gone, since a secret-remove hook may be run again.
func remove(secrets unitstate.Secrets, id string, revision int) error {
	secret := secrets[id]
	if revision > secret.LastRevision {
		return revisionNotFound(id, revision)
	}
	secret.Revisions = slices.DeleteFunc(secret.Revisions, func(r unitstate.SecretRevision) bool { return revision == 0 || r.Number == revision })
	if len(secret.Revisions) == 0 {
		delete(secrets, id)
	}
	return nil
}

func revisionNotFound(id string, revision int) error {
	return fmt.Errorf(`secret revision "%s/%d" not found`, id, revision)
}

func grant(s *unitstate.State, secret *unitstate.SecretMetadata, wanted unitstate.SecretGrant) error {
	if r := relationOf(s, wanted); r != nil && !exists(s, wanted.Target) && !hasKnown(r, wanted.Target) {
		return diag.Hinted(fmt.Errorf("unit %q not found", wanted.Target), fmt.Sprint("see the relation's units with: relation-list -r ", r.ID))
	}
	for _, have := range secret.Grants {
		switch {
		case have.Relation != nil && wanted.Relation != nil && *have.Relation != *wanted.Relation:
		case covers(have.Target, wanted.Target):
			return nil
		case covers(wanted.Target, have.Target):
			return errors.New("any unit level grants need to be revoked before granting access to the corresponding application")
		}
	}
	secret.Grants = append(secret.Grants, wanted)
	return nil
}

// hasKnown reports whether name is an application of the relation, or a unit that has ever been in it.
// One that has gone may still be listed to a hook, which must not fail for granting to it.
func hasKnown(r *unitstate.Relation, name string) bool {
	return slices.ContainsFunc(r.Sides, func(side *unitstate.Side) bool { return side.Application == name || side.Members[name] != nil })
}
