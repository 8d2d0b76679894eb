package enforcer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"portcullis/overrides/oslo"
)

// Scope is what a token is scoped to.
type Scope string

// The scopes of Keystone's tokens.
const (
	ProjectScope Scope = "project"
	DomainScope  Scope = "domain"
	SystemScope  Scope = "system"
)

// Scopes lists every scope.
func Scopes() []Scope { return []Scope{ProjectScope, DomainScope, SystemScope} }

// ParseScope reads a scope in any letter case.
func ParseScope(word string) (Scope, error) {
	if scope := Scope(strings.ToLower(word)); slices.Contains(Scopes(), scope) {
		return scope, nil
	}
	return "", fmt.Errorf("%q is not a scope; write project, domain or system", word)
}

// User is someone who makes a request.
type User struct {
	Roles []string
	// Implied adds the roles that a stock Keystone implies.
	Implied bool
	// Domain is the ID of the user's domain.
	Domain string
	// Scope is the token's. Empty means ProjectScope.
	Scope Scope
	// OtherProject makes the request about another project's and user's object,
	// which for DomainScope is in another domain too.
	OtherProject bool
	// Target adds to, or replaces, the fields of the object acted on.
	Target map[string]string
}

func (u User) scope() Scope { return cmp.Or(u.Scope, ProjectScope) }

// HeldRoles lists all the roles in the user's token. In a stock Keystone admin
// implies manager, which implies member, which implies reader.
func (u User) HeldRoles() []string {
	if !u.Implied {
		return u.Roles
	}
	all := slices.Clone(u.Roles)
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

// These stand for the IDs in a request. A credential that is not set reads as Python's None.
const (
	ownProject = "own-project"
	ownUser    = "own-user"
	none       = "None"
)

// requestKey is all of a User that a request's credentials and usual target depend on.
type requestKey struct {
	domain       string
	scope        Scope
	otherProject bool
}

// object returns the IDs of the project, user and domain that own the object acted on.
func (k requestKey) object() (project, user, domain string) {
	switch {
	case !k.otherProject:
		return ownProject, ownUser, k.domain
	case k.scope == DomainScope:
		return "other-project", "other-user", "other-domain"
	}
	return "other-project", "other-user", k.domain
}

// Request returns the credentials and the target that the user's request is
// checked with. The caller must not change its maps.
func (r *Rules) Request(u User) oslo.Request {
	key := requestKey{u.Domain, u.scope(), u.OtherProject}
	request, ok := r.requests[key]
	if !ok {
		if r.Behavior.API {
			request = r.apiRequest(key)
		} else {
			request = r.horizonRequest(key)
		}
		r.requests[key] = request
	}
	if request.Roles = u.HeldRoles(); len(u.Target) > 0 {
		request.Target = maps.Clone(request.Target)
		maps.Copy(request.Target, u.Target)
	}
	return request
}

// horizonRequest has the credentials that Horizon builds, and the target that it
// uses when a page names none. Horizon never passes on a token's system scope.
func (r *Rules) horizonRequest(k requestKey) oslo.Request {
	project, user, domain := k.object()
	tokenProject := ownProject
	if k.scope != ProjectScope {
		tokenProject = none
	}
	if !k.otherProject {
		project = tokenProject
	}
	request := oslo.Request{
		IsAdmin: "role:" + cmp.Or(strings.Join(r.Behavior.AdminRoles, " or role:"), "admin"),
		Credentials: map[string]string{
			"user_id": ownUser, "username": ownUser, "domain_id": k.domain,
			"project_id": tokenProject, "tenant_id": tokenProject, "project_name": tokenProject,
		},
		Target: map[string]string{
			"user_id": user, "project_id": project, "tenant_id": project,
			"domain_id": domain, "project.domain_id": domain, "user.domain_id": domain, "group.domain_id": domain,
		},
	}
	if k.scope == DomainScope {
		// These come with the rows of the pages that a domain's administrator works on.
		for _, object := range []string{"project", "user", "group"} {
			request.Target["target."+object+".domain_id"] = domain
		}
	}
	if r.Behavior.Horizon.AtLeast(25, 1) {
		request.Target["project.id"], request.Target["user.id"] = tokenProject, ownUser
	}
	if r.Behavior.horizonPassesOtherScopes() {
		delete(request.Credentials, "domain_id")
	}
	return request
}

// HorizonSupplies reports whether any page of Horizon puts a field in the target
// of this service's rules. For a plug-in's service that is not known, so a field
// that its default rules use is taken to be supplied.
func (r *Rules) HorizonSupplies(field string) bool {
	if _, always := r.Request(User{}).Target[field]; always {
		return true
	}
	switch field {
	case "target.project.domain_id", "target.user.domain_id", "target.group.domain_id":
		return true // The actions of every table can carry these.
	case "target.credential.user_id", "project":
		return r.Service.Project == "keystone"
	case "network:tenant_id", "network:project_id":
		return r.Service.Project == "neutron"
	}
	_, core := Find(Core(), r.Service.Project)
	return !core && slices.ContainsFunc(r.Defaults, func(d oslo.Default) bool { return slices.Contains(oslo.Fields(d.Text), field) })
}

// apiRequest has the credentials of oslo.context, with those that the main services add.
func (r *Rules) apiRequest(k requestKey) oslo.Request {
	credentials := map[string]string{
		"user_id": ownUser, "user_domain_id": k.domain, "is_admin_project": "True",
		"project_id": none, "project_domain_id": none, "domain_id": none, "system_scope": none,
		"service_user_id": none, "service_user_domain_id": none, "service_project_id": none, "service_project_domain_id": none,
	}
	token := map[string]string{"token.user.id": ownUser, "token.user.domain.id": k.domain}
	switch k.scope {
	case ProjectScope:
		credentials["project_id"], credentials["project_domain_id"] = ownProject, k.domain
		token["token.project.id"], token["token.project.domain.id"] = ownProject, k.domain
	case DomainScope:
		credentials["domain_id"], token["token.domain.id"] = k.domain, k.domain
	case SystemScope:
		credentials["system_scope"], credentials["system"], token["token.system.all"] = "all", "all", "True"
	}
	request := oslo.Request{Credentials: credentials, Target: apiTarget(k, r.Fields()), IsAdmin: "role:admin"}
	if r.Lookup(AdminRule) != nil {
		request.IsAdmin = "rule:" + AdminRule
	}
	if r.Behavior.Partial {
		request.Undefined = oslo.Unknown
	}
	switch r.Service.Project {
	case "keystone":
		maps.Copy(credentials, token)
		if request.IsAdmin = ""; k.scope == DomainScope {
			credentials["is_admin_project"] = "False"
		}
	case "glance", "placement":
		request.IsAdmin = "" // They give rules no such credential.
	case "neutron":
		credentials["tenant_id"] = credentials["project_id"]
	case "nova":
		request.LooseIsAdmin = true
	}
	return request
}

// apiTarget fills in each of fields that names the object's project, user or domain.
func apiTarget(k requestKey, fields []string) map[string]string {
	project, user, domain := k.object()
	target := map[string]string{}
	for _, field := range fields {
		switch name := strings.ReplaceAll(field, ".", "_"); {
		case strings.HasSuffix(name, "project_id"), strings.HasSuffix(name, "tenant_id"), name == "owner":
			target[field] = project
		case strings.HasSuffix(name, "user_id"):
			target[field] = user
		case strings.HasSuffix(name, "domain_id"):
			target[field] = domain
		}
	}
	return target
}
