package review_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/oslo"
	"portcullis/overrides/review"
)

const defaults = `
- {name: admin_api, check_str: "is_admin:True"}
- {name: owner, check_str: "rule:admin_api or project_id:%(project_id)s"}
- {name: stop, check_str: "rule:owner"}
- {name: show, check_str: "role:reader"}
- {name: "hosts:list", check_str: "role:admin", deprecated_rule: {name: hosts, check_str: "role:admin"}}
`

func with(override string) enforcer.Policies {
	compute := enforcer.Named("compute")
	compute.Defaults = "d.yaml"
	return enforcer.Policies{
		Files:    map[string][]byte{"d.yaml": []byte(defaults), "nova_policy.d/x.yaml": []byte(override)},
		Services: []enforcer.Service{compute},
	}
}

func summary(c review.Change) string {
	return strings.ReplaceAll(fmt.Sprintf("%s %s %v %v %v %v", c.Rule, c.DeprecatedName, c.Through, c.Gains, c.Loses, c.Unknown), " }", "}")
}

func TestDiff(t *testing.T) {
	for _, tc := range []struct {
		before, after string
		opts          enforcer.User
		api           bool
		want          []string // rule, via, through, gains, loses, unknown
	}{
		{before: "stop: role:a", after: "# the same\n'stop': 'role:a'"},
		{after: "stop: role:Builder", want: []string{"stop  [] [{[builder] other}] [{[admin] all} {[member] own} {[reader] own} {[*] own}] []"}},
		{before: "show: role:member", want: []string{"show  [] [{[reader] all}] [{[member] all}] []"}},
		{before: "show: role:member", opts: enforcer.User{Implied: true}, want: []string{"show  [] [{[reader] all}] [] []"}},
		{after: "admin_api: is_admin:True or role:ops", want: []string{
			"admin_api  [] [{[ops] all}] [] []", "owner  [admin_api] [{[ops] other}] [] []", "stop  [owner] [{[ops] other}] [] []",
		}},
		{after: "hosts: role:admin or role:ops", want: []string{
			"hosts  [] [] [{[member] all} {[reader] all} {[*] all}] []", "hosts:list hosts [] [{[ops] all}] [] []",
		}},
		{after: "show: role:reader or role:a and role:b", want: []string{"show  [] [{[a b] all}] [] []"}},
		{after: "show: role:reader and not role:intern", want: []string{"show  [] [] [{[intern reader] all}] []"}},
		{after: "show: role:reader and http://localhost", want: []string{"show  [] [] [] [{[reader] all}]"}},
		{after: "show: role:reader and domain_id:d1", opts: enforcer.User{Domain: "d1"}, want: []string{"show  [] [] [] []"}},
		// A helper is no gain or loss by itself, coming or going. A name that nothing refers to may be one that Horizon asks for.
		{after: "ops: role:ops\nshow: role:reader or rule:ops", want: []string{"ops  [] [] [] []", "show  [ops] [{[ops] all}] [] []"}},
		{before: "ops: role:ops\nshow: role:reader or rule:ops", want: []string{"ops  [] [] [] []", "show  [] [] [{[ops] all}] []"}},
		{after: "ops: role:admin", want: []string{"ops  [] [] [{[member] all} {[reader] all} {[*] all}] []"}},
		// Each scope that a rule asks about is tried, unless one is chosen.
		{after: "show: role:reader or role:boss and domain_id:%(target.user.domain_id)s", api: true, want: []string{"show  [] [{[boss] own domain}] [] []"}},
		{after: "show: role:reader or role:boss and domain_id:%(target.user.domain_id)s", want: []string{"show  [] [{[boss] own domain}] [] []"}},
		{after: "show: role:reader and system_scope:all", api: true, want: []string{"show  [] [] [{[reader] all project}] []"}},
		{after: "show: role:reader and system_scope:all", api: true, opts: enforcer.User{Scope: enforcer.SystemScope}, want: []string{"show  [] [] [] []"}},
		{after: "show: role:reader and system_scope:all", want: []string{"show  [] [] [{[reader] all}] []"}},
		// In a service, is_admin is the verdict of context_is_admin.
		{before: "context_is_admin: role:admin", after: "context_is_admin: role:admin or role:ops", api: true, want: []string{
			"admin_api  [context_is_admin] [{[ops] all}] [] []", "context_is_admin  [] [{[ops] all}] [] []",
			"owner  [admin_api] [{[ops] other}] [] []", "stop  [owner] [{[ops] other}] [] []",
		}},
		{after: "new: '!'", opts: enforcer.User{}, api: true, want: []string{"new  [] [] [] [{[admin] all} {[member] all} {[reader] all} {[*] all}]"}},
	} {
		before, after := with(tc.before), with(tc.after)
		before.Behavior = enforcer.Behavior{API: tc.api, Partial: true}
		after.Behavior = before.Behavior
		changes, err := review.Diff(before, after, tc.opts)
		var got []string
		for _, c := range changes {
			got = append(got, summary(c))
		}
		if diff := cmp.Diff(tc.want, got); err != nil || diff != "" {
			t.Errorf("%q to %q: %v\n%s", tc.before, tc.after, err, diff)
		}
	}
}

func TestAsk(t *testing.T) {
	member := enforcer.User{Roles: []string{"member"}}
	for _, tc := range []struct {
		override string
		q        review.Question
		want     oslo.Verdict
		warning  string
	}{
		{q: review.Question{User: member, Rule: "stop"}, want: oslo.Allow},
		{q: review.Question{User: enforcer.User{Roles: member.Roles, OtherProject: true}, Rule: "stop"}, want: oslo.Deny},
		{q: review.Question{User: enforcer.User{Roles: []string{"Admin"}, OtherProject: true}, Rule: "stop"}, want: oslo.Allow},
		{q: review.Question{User: enforcer.User{Roles: member.Roles, Target: map[string]string{"project_id": "x"}}, Rule: "stop"}, want: oslo.Deny},
		{q: review.Question{User: member, Rule: "show"}, want: oslo.Deny, warning: `makes this member,reader, for which the answer is "allow"`},
		{q: review.Question{User: member, Rule: "stopp"}, want: oslo.Allow, warning: `did you mean "stop"?`},
		{q: review.Question{User: member, Rule: "hosts"}, override: "default: '!'", want: oslo.Deny, warning: `it is now called "hosts:list"`},
	} {
		tc.q.Service = "nova"
		answer, err := review.Ask(with(tc.override), tc.q)
		warnings := strings.Join(answer.Warnings, "\n")
		if err != nil || answer.Verdict != tc.want || !strings.Contains(warnings, tc.warning) || (warnings == "") != (tc.warning == "") {
			t.Errorf("%+v: got %v, %q, %v", tc.q, answer.Verdict, warnings, err)
		}
	}
}
