package review

import (
	"slices"
	"strings"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/oslo"
)

// AnyOtherRole stands for every role that a rule does not name.
const AnyOtherRole = "*"

// Whose objects something holds for. With a domain-scoped token they are those
// of the user's own domain, and of others.
const (
	OwnProject    = "own"
	OtherProjects = "other"
	AllProjects   = "all"
)

const (
	// maxTogether is how many roles one user is tried with at most, and
	// maxCombined the most roles that a rule may name for that to be done.
	maxTogether = 3
	maxCombined = 10
)

// AffectedUser is a kind of user for whom a rule's verdict changes.
type AffectedUser struct {
	// Roles are held together. Several are listed only where none of them
	// changes in the same way by itself.
	Roles []string `json:"roles" yaml:"roles"`
	// Projects says on whose objects: OwnProject, OtherProjects or AllProjects.
	Projects string `json:"projects" yaml:"projects"`
	// Scope is the token's. It is empty for a project's, if no other scope
	// was tried or the same holds for all that were.
	Scope enforcer.Scope `json:"scope,omitempty" yaml:"scope,omitempty"`
}

// effect is how a verdict changes.
type effect uint8

const (
	unchanged effect = iota
	gain
	loss
	undecided
)

func effectOf(old, next oslo.Verdict) effect {
	switch {
	case old == oslo.Unknown || next == oslo.Unknown:
		return undecided
	case next > old:
		return gain
	case next < old:
		return loss
	}
	return unchanged
}

// projectsOf names the projects in which something holds, or returns "" for none.
func projectsOf(own, other bool) string {
	switch {
	case own && other:
		return AllProjects
	case own:
		return OwnProject
	case other:
		return OtherProjects
	}
	return ""
}

// addAffectedUsers tries the change's rule, which was called oldName before, with
// the usual roles, with each role that it names, and with combinations of the latter.
func (c *comparison) addAffectedUsers(change *Change, oldName string) {
	reachable := slices.Concat(c.old.Reachable(oldName), c.next.Reachable(change.Rule))
	named := rolesIn(reachable)
	users := slices.Collect(slices.Chunk(append(sortedSet(named, usualRoles()), AnyOtherRole), 1))
	if len(named) <= maxCombined {
		users = append(users, combinations(named)...)
	}
	scopes := c.scopesFor(change.Rule, reachable)
	// effects has, for each scope, every user's effect in their own project and in another.
	effects := make([][][2]effect, len(scopes))
	for i, scope := range scopes {
		effects[i] = make([][2]effect, len(users))
		for side, otherProject := range []bool{false, true} {
			user := c.user
			user.Scope, user.OtherProject = scope, otherProject
			old, next := c.old.Verdicts(user, users)(oldName), c.next.Verdicts(user, users)(change.Rule)
			for u := range users {
				effects[i][u][side] = effectOf(old.Of(u), next.Of(u))
			}
		}
	}
	change.Gains = affectedBy(gain, users, scopes, effects)
	change.Loses = affectedBy(loss, users, scopes, effects)
	change.Unknown = affectedBy(undecided, users, scopes, effects)
}

func affectedBy(e effect, users [][]string, scopes []enforcer.Scope, effects [][][2]effect) []AffectedUser {
	affected := []AffectedUser{}
	for u, roles := range users {
		byScope := make([]AffectedUser, len(scopes))
		for i, scope := range scopes {
			byScope[i] = AffectedUser{Roles: roles, Projects: projectsOf(effects[i][u][0] == e, effects[i][u][1] == e), Scope: scope}
		}
		if !slices.ContainsFunc(byScope, func(a AffectedUser) bool { return a.Projects != byScope[0].Projects }) {
			byScope = byScope[:1]
			if len(scopes) > 1 || scopes[0] == enforcer.ProjectScope {
				byScope[0].Scope = ""
			}
		}
		for _, a := range byScope {
			if a.Projects != "" && (len(roles) == 1 || !slices.ContainsFunc(affected, a.followsFrom)) {
				affected = append(affected, a)
			}
		}
	}
	return affected
}

// followsFrom reports whether a only repeats what other says of fewer roles.
func (a AffectedUser) followsFrom(other AffectedUser) bool {
	return (other.Projects == AllProjects || other.Projects == a.Projects) && (other.Scope == "" || other.Scope == a.Scope) &&
		!slices.ContainsFunc(other.Roles, func(role string) bool { return !slices.Contains(a.Roles, role) })
}

// scopesFor lists the scopes to try: the one that was asked for, or else a
// project's and each other that the rule is meant for or asks about.
func (c *comparison) scopesFor(name string, reachable []*oslo.Definition) []enforcer.Scope {
	if c.user.Scope != "" {
		return []enforcer.Scope{c.user.Scope}
	}
	api := c.next.Behavior.API
	wanted := map[enforcer.Scope]bool{enforcer.ProjectScope: true}
	for _, def := range reachable {
		for _, credential := range def.Credentials() {
			switch first, _, _ := strings.Cut(strings.TrimPrefix(credential, "token."), "."); first {
			case "domain", "domain_id":
				wanted[enforcer.DomainScope] = true
			case "system", "system_scope":
				wanted[enforcer.SystemScope] = api // Horizon does not pass it on.
			}
		}
	}
	if d := c.next.Default(name); d != nil && api && c.next.Behavior.EnforceScope {
		for _, scope := range d.Scopes {
			wanted[enforcer.Scope(scope)] = true
		}
	}
	return slices.DeleteFunc(enforcer.Scopes(), func(scope enforcer.Scope) bool { return !wanted[scope] })
}

// rolesIn lists the roles that the definitions name, sorted.
func rolesIn(definitions []*oslo.Definition) []string {
	var roles []string
	for _, def := range definitions {
		roles = append(roles, def.Roles()...)
	}
	return slices.DeleteFunc(sortedSet(roles, nil), func(role string) bool { return role == AnyOtherRole })
}

// usualRoles lists those that every cloud has.
func usualRoles() []string { return []string{"admin", "member", "reader"} }

// combinations lists the sets of two to maxTogether of the sorted roles,
// smaller ones first.
func combinations(roles []string) [][]string {
	sets := slices.Collect(slices.Chunk(roles, 1))
	for i := 0; i < len(sets) && len(sets[i]) < maxTogether; i++ {
		for _, role := range roles {
			if set := sets[i]; role > set[len(set)-1] {
				sets = append(sets, append(slices.Clip(set), role))
			}
		}
	}
	return sets[len(roles):]
}

func sortedSet(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}
