package secret

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"portcullis/unitstate"
)

// Guard keeps the secrets in step with every commit. It drops those whose owner
// has gone and the grants whose relation has, and queues the hooks that are called for.
type Guard struct{}

// Check implements txn.Guard.
func (Guard) Check(_ context.Context, _ unitstate.Change, before, after *unitstate.State) error {
	if before.Secrets.Equal(after.Secrets.Content) && (after.Secrets.IsZero() || sameParties(before, after)) {
		return nil // as after a port call, which must not pay for reading them
	}
	return edit(after, func(secrets unitstate.Secrets) error {
		for _, id := range slices.Sorted(maps.Keys(secrets)) {
			if secret := secrets[id]; secret.Owner == Operator || exists(after, secret.Owner) {
				dropReaders(after, secret)
				announce(after, id, secret)
			} else {
				delete(secrets, id)
			}
		}
		handOver(before, after, secrets)
		for name, unit := range after.Units {
			forgetEvents(secrets, name, unit)
		}
		return nil
	})
}

// sameParties reports whether two states have the same applications, units and relations.
func sameParties(a, b *unitstate.State) bool {
	return sameKeys(a.Applications, b.Applications) && sameKeys(a.Units, b.Units) &&
		slices.EqualFunc(a.Relations, b.Relations, func(x, y *unitstate.Relation) bool { return x.ID == y.ID })
}

func sameKeys[V any](a, b map[string]V) bool {
	return maps.EqualFunc(a, b, func(V, V) bool { return true })
}

func exists(s *unitstate.State, name string) bool {
	return s.Units[name] != nil || s.Applications[name] != nil
}

func relationOf(s *unitstate.State, grant unitstate.SecretGrant) *unitstate.Relation {
	for _, r := range s.Relations {
		if grant.Relation != nil && r.ID == *grant.Relation {
			return r
		}
	}
	return nil
}

// dropReaders ends the grants to those who have gone, since a newcomer may take
// the same name, and those to a remote application, whose name one here may have too.
func dropReaders(s *unitstate.State, secret *unitstate.SecretMetadata) {
	secret.Grants = slices.DeleteFunc(secret.Grants, func(g unitstate.SecretGrant) bool {
		r := relationOf(s, g)
		return !exists(s, g.Target) || g.Relation != nil && (r == nil || r.IsRemote())
	})
	for unit, reader := range secret.Readers {
		if !exists(s, unit) {
			delete(secret.Readers, unit)
		} else if !mayRead(secret, unit) && reader.Revision > 0 {
			// It holds on to no revision. If it is let in again, it has its label, and hears of what it missed.
			secret.Readers[unit] = unitstate.SecretReader{Told: reader.Revision, Label: reader.Label}
		}
	}
}

// announce tells readers of a newer revision, and the owner of each old one that nobody reads any more.
func announce(s *unitstate.State, id string, secret *unitstate.SecretMetadata) {
	newest := secret.Newest().Number
	inUse := map[int]bool{newest: true}
	for unit, reader := range secret.Readers {
		if inUse[reader.Revision] = true; max(reader.Revision, reader.Told) < newest && mayRead(secret, unit) {
			reader.Told = newest
			secret.Readers[unit] = reader
			queue(s, unit, unitstate.SecretChanged, id, 0)
		}
	}
	if secret.AutoPrune {
		secret.Revisions = slices.DeleteFunc(secret.Revisions, func(r unitstate.SecretRevision) bool { return !inUse[r.Number] })
	}
	for i, revision := range secret.Revisions {
		if !inUse[revision.Number] && !revision.Obsolete {
			secret.Revisions[i].Obsolete = queue(s, Manager(s, secret), unitstate.SecretRemove, id, revision.Number)
		}
	}
}

// handOver gives a new leader the owner's events that a removed one never ran.
func handOver(before, after *unitstate.State, secrets unitstate.Secrets) {
	for _, name := range before.UnitNames() {
		for _, event := range before.Units[name].Pending {
			if secret := secrets[idOf(event)]; secret != nil && after.Units[name] == nil && event.Kind != unitstate.SecretChanged {
				queue(after, Manager(after, secret), event.Kind, idOf(event), event.Revision)
			}
		}
	}
}

// queue makes an event pending once, and reports whether there is such a unit.
func queue(s *unitstate.State, name string, kind unitstate.EventKind, id string, revision int) bool {
	unit, event := s.Units[name], unitstate.Event{Kind: kind, Secret: URI(id), Revision: revision}
	if unit != nil && !slices.Contains(unit.Pending, event) {
		unit.Pending = append(unit.Pending, event)
	}
	return unit != nil
}

func idOf(event unitstate.Event) string { return strings.TrimPrefix(event.Secret, scheme) }

func hasRevision(secret *unitstate.SecretMetadata, number int) bool {
	return slices.ContainsFunc(secret.Revisions, func(r unitstate.SecretRevision) bool { return r.Number == number })
}

// forgetEvents drops the unit's events, pending or failed, about what it can no longer read.
func forgetEvents(secrets unitstate.Secrets, name string, unit *unitstate.Unit) {
	unreadable := func(event unitstate.Event) bool {
		secret := secrets[idOf(event)]
		return event.Secret != "" && (secret == nil || !mayRead(secret, name) || event.Revision > 0 && !hasRevision(secret, event.Revision))
	}
	unit.Pending = slices.DeleteFunc(unit.Pending, unreadable)
	if unit.Failure != nil && unreadable(unit.Failure.Event) {
		unit.Failure = nil
	}
}

// QueueDue queues secret-expired and secret-rotate for the secrets whose time has come.
func QueueDue(s *unitstate.State, now time.Time) error {
	due := func(at time.Time) bool { return !at.IsZero() && !at.After(now) }
	return edit(s, func(secrets unitstate.Secrets) error {
		for _, id := range slices.Sorted(maps.Keys(secrets)) {
			secret := secrets[id]
			for i, revision := range secret.Revisions {
				if due(revision.Expires) && !revision.Expired {
					secret.Revisions[i].Expired = queue(s, Manager(s, secret), unitstate.SecretExpired, id, revision.Number)
				}
			}
			if due(secret.Rotates) && queue(s, Manager(s, secret), unitstate.SecretRotate, id, 0) {
				secret.Rotates, _ = NextRotation(secret.Rotation, now) // it was checked when it was set
			}
		}
		return nil
	})
}

// NextRotation returns when a policy such as "daily" next calls for secret-rotate. It is zero for "never".
func NextRotation(policy string, last time.Time) (time.Time, error) {
	switch policy {
	case "never":
		return time.Time{}, nil
	case "hourly":
		return last.Add(time.Hour), nil
	case "daily":
		return last.AddDate(0, 0, 1), nil
	case "weekly":
		return last.AddDate(0, 0, 7), nil
	case "monthly":
		return last.AddDate(0, 1, 0), nil
	case "quarterly":
		return last.AddDate(0, 3, 0), nil
	case "yearly":
		return last.AddDate(1, 0, 0), nil
	}
	return time.Time{}, fmt.Errorf("rotate policy %q not valid", policy)
}

// Now returns the present time as secrets record it.
func Now() time.Time { return time.Now().UTC().Truncate(time.Second) }
