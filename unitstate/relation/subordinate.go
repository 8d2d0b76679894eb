package relation

import (
	"slices"

	"portcullis/unitstate"
)

// Attachment returns the principal and the subordinate application that the
// relation attaches to it. Both are empty if it attaches none, or is being removed.
func Attachment(s *unitstate.State, r *unitstate.Relation) (principal, subordinate string) {
	if r.Scope != unitstate.ContainerScope || r.IsPeer() || r.Removing {
		return "", ""
	}
	a, b := r.Sides[0].Application, r.Sides[1].Application
	switch {
	case s.Applications[a].Charm.Subordinate == s.Applications[b].Charm.Subordinate:
		return "", ""
	case s.Applications[a].Charm.Subordinate:
		return b, a
	}
	return a, b
}

// Subordinates returns the units that are attached to a principal.
func Subordinates(s *unitstate.State, principal string) []string {
	return slices.DeleteFunc(s.UnitNames(), func(unit string) bool { return s.Units[unit].Principal != principal })
}

// AwaitsPrincipal reports whether the unit is a subordinate that cannot be installed yet, as its principal is not.
func AwaitsPrincipal(s *unitstate.State, unit string) bool {
	host := s.Units[s.Units[unit].Principal]
	return host != nil && host.Awaits(unitstate.Install) && s.Units[unit].Awaits(unitstate.Install)
}

// Detached returns the subordinates that are to be removed: their principal is
// gone or going, or no relation attaches them to it any more.
func Detached(s *unitstate.State) []string {
	return slices.DeleteFunc(s.UnitNames(), func(unit string) bool { return s.Units[unit].Principal == "" || !Dying(s, unit) })
}

// Dying reports whether the unit has begun to leave its relations, or is a detached subordinate.
func Dying(s *unitstate.State, unit string) bool {
	host := s.Units[unit].Principal
	if leaving := Leaving(s, unit); leaving || host == "" {
		return leaving
	}
	return s.Units[host] == nil || Leaving(s, host) || !slices.ContainsFunc(s.Relations, func(r *unitstate.Relation) bool {
		principal, subordinate := Attachment(s, r)
		return principal == unitstate.ApplicationOf(host) && subordinate == unitstate.ApplicationOf(unit)
	})
}
