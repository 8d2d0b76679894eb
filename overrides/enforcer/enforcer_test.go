package enforcer_test

import (
	"fmt"
	"testing"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/oslo"
)

const defaults = `
- {name: context_is_admin, check_str: "role:boss"}
- {name: create, check_str: "role:member", scope_types: [project], deprecated_rule: {name: create, check_str: "project_id:%(project_id)s"}}
- {name: audit, check_str: "role:reader", scope_types: [system]}
- {name: reset, check_str: "is_admin:True"}
- {name: profile, check_str: "user_id:%(user.id)s"}
- {name: users, check_str: "domain_id:%(target.user.domain_id)s"}
`

func verdict(t *testing.T, b enforcer.Behavior, user enforcer.User, rule string) oslo.Verdict {
	t.Helper()
	return verdictIn(t, "nova", b, user, rule)
}

func verdictIn(t *testing.T, project string, b enforcer.Behavior, user enforcer.User, rule string) oslo.Verdict {
	t.Helper()
	service := enforcer.Named(project)
	service.Defaults = "d"
	rules, err := enforcer.Policies{Files: map[string][]byte{"d": []byte(defaults)}, Behavior: b}.Rules(service, nil)
	if err != nil {
		t.Fatal(err)
	}
	one, many := rules.Explain(user, rule).Verdict, rules.Verdicts(user, [][]string{user.Roles})(rule).Of(0)
	if one != many {
		t.Errorf("%s for %+v: Explain says %v, and Verdicts %v", rule, user, one, many)
	}
	return one
}

func holding(role string) enforcer.User { return enforcer.User{Roles: []string{role}, Domain: "d"} }

// The verdicts on "create" are those that each Horizon's openstack_auth gave, on
// that oslo.policy, for its own os_compute_api:servers:create.
func TestVerdictsFollowHorizonsVersion(t *testing.T) {
	type version = enforcer.Version
	for _, tc := range []struct {
		horizon, library version
		want             string // a guest and a member on create, then a guest on audit and on profile
	}{
		{nil, nil, "allow allow deny deny"},
		{version{23, 0, 0}, version{4, 0, 0}, "allow allow deny deny"},
		{version{25, 0, 0}, version{4, 3, 0}, "allow allow deny deny"},
		{version{25, 0, 0}, version{4, 4, 0}, "deny deny deny deny"},
		{version{25, 0, 0}, nil, "deny deny deny deny"},
		{version{25, 1, 0}, version{4, 4, 0}, "allow allow deny allow"},
		{version{25, 3, 0}, version{4, 5, 0}, "allow allow deny allow"},
		{version{26, 0, 0}, version{6, 0, 0}, "deny deny deny allow"},
		{version{26, 1, 0}, version{6, 0, 0}, "allow allow allow allow"},
	} {
		b := enforcer.HorizonBehavior(tc.horizon, tc.library)
		got := fmt.Sprint(verdict(t, b, holding("guest"), "create"), verdict(t, b, holding("member"), "create"),
			verdict(t, b, holding("guest"), "audit"), verdict(t, b, holding("guest"), "profile"))
		if got != tc.want {
			t.Errorf("Horizon %v on %v: got %s, want %s", tc.horizon, tc.library, got, tc.want)
		}
	}
}

func TestAServiceDiffersFromHorizon(t *testing.T) {
	scoped := func(role string, scope enforcer.Scope, other bool) enforcer.User {
		return enforcer.User{Roles: []string{role}, Domain: "d", Scope: scope, OtherProject: other}
	}
	for _, tc := range []struct {
		user enforcer.User
		rule string
		want string // in Horizon, in a service that enforces scope, and in one that does not
	}{
		{holding("boss"), "reset", "deny allow allow"},
		{holding("admin"), "reset", "allow deny deny"},
		{holding("admin"), "absent", "allow deny deny"},
		{holding("reader"), "audit", "allow deny allow"},
		{scoped("reader", enforcer.SystemScope, false), "audit", "allow allow allow"},
		{scoped("member", enforcer.SystemScope, false), "create", "allow deny allow"},
		{holding("x"), "users", "deny deny deny"},
		{scoped("x", enforcer.DomainScope, false), "users", "allow allow allow"},
		{scoped("x", enforcer.DomainScope, true), "users", "deny deny deny"},
	} {
		got := fmt.Sprint(verdict(t, enforcer.Behavior{}, tc.user, tc.rule),
			verdict(t, enforcer.Behavior{API: true, EnforceScope: true}, tc.user, tc.rule), verdict(t, enforcer.Behavior{API: true}, tc.user, tc.rule))
		if got != tc.want {
			t.Errorf("%s for %+v: got %s, want %s", tc.rule, tc.user, got, tc.want)
		}
	}
}

func TestServicesDifferOnAdministrators(t *testing.T) {
	api := enforcer.Behavior{API: true, EnforceScope: true}
	newDefaults := api
	newDefaults.NewDefaults = true
	for _, tc := range []struct {
		project  string
		behavior enforcer.Behavior
		want     string // an administrator on reset and on audit, then a guest on audit
	}{
		{"cinder", api, "allow deny deny"},
		{"glance", api, "deny deny deny"},
		{"neutron", api, "allow allow deny"},
		{"neutron", newDefaults, "allow deny deny"},
		{"neutron", enforcer.Behavior{AdminRoles: []string{"boss"}}, "allow deny deny"},
	} {
		ask := func(role, rule string) oslo.Verdict {
			return verdictIn(t, tc.project, tc.behavior, holding(role), rule)
		}
		if got := fmt.Sprint(ask("boss", "reset"), ask("boss", "audit"), ask("guest", "audit")); got != tc.want {
			t.Errorf("%s with %+v: got %s, want %s", tc.project, tc.behavior, got, tc.want)
		}
	}
}
