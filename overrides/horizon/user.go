package horizon

import (
	"slices"
	"strings"

	"portcullis/overrides/oslo"
)

// User is someone logged in to Horizon with a project-scoped token.
type User struct {
	// Roles are all that the token holds, implied ones included.
	Roles []string
	// Domain is the ID of the user's domain.
	Domain string
	// OtherProject makes the question about another project and user than their own.
	OtherProject bool
}

// Implied returns roles with those that a stock Keystone adds to a token:
// admin implies manager, which implies member, which implies reader.
func Implied(roles []string) []string {
	all := slices.Clone(roles)
	holds := func(role string) bool {
		return slices.ContainsFunc(all, func(held string) bool { return strings.EqualFold(held, role) })
	}
	chain := []string{"admin", "manager", "member", "reader"}
	for i, role := range chain[1:] {
		if holds(chain[i]) && !holds(role) {
			all = append(all, role)
		}
	}
	return all
}

// Request returns the credentials that Horizon builds for u, and the target
// that it uses when a page names none.
func (u User) Request() oslo.Request {
	const ownProject, ownUser = "own-project", "own-user"
	project, user, isAdmin := ownProject, ownUser, "False"
	if u.OtherProject {
		project, user = "other-project", "other-user"
	}
	if slices.ContainsFunc(u.Roles, func(role string) bool { return strings.EqualFold(role, "admin") }) {
		isAdmin = "True"
	}
	return oslo.Request{
		Roles: u.Roles,
		Credentials: map[string]string{
			"user_id": ownUser, "username": ownUser,
			"project_id": ownProject, "tenant_id": ownProject, "project_name": ownProject,
			"domain_id": u.Domain, "is_admin": isAdmin,
		},
		Target: map[string]string{
			"user_id": user, "project_id": project, "tenant_id": project,
			"domain_id": u.Domain, "project.domain_id": u.Domain, "user.domain_id": u.Domain, "group.domain_id": u.Domain,
		},
	}
}
