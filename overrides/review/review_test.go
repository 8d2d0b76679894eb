package review_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"portcullis/overrides/horizon"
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

func with(override string) horizon.Policies {
	compute := horizon.Named("compute")
	compute.Defaults = "d.yaml"
	return horizon.Policies{
		Files:    map[string][]byte{"d.yaml": []byte(defaults), "nova_policy.d/x.yaml": []byte(override)},
		Services: []horizon.Service{compute},
	}
}

func TestDiff(t *testing.T) {
	for _, tc := range []struct {
		before, after string
		opts          review.Options
		want          []string // rule, via, through, gains, loses, unknown
	}{
		{before: "stop: role:a", after: "# the same\n'stop': 'role:a'"},
		{after: "stop: role:Builder", want: []string{"stop  [] [{[builder] other}] [{[admin] all} {[member] own} {[reader] own} {[*] own}] []"}},
		{before: "show: role:member", want: []string{"show  [] [{[reader] all}] [{[member] all}] []"}},
		{before: "show: role:member", opts: review.Options{Implied: true}, want: []string{"show  [] [{[reader] all}] [] []"}},
		{after: "admin_api: is_admin:True or role:ops", want: []string{
			"admin_api  [] [{[ops] all}] [] []", "owner  [admin_api] [{[ops] other}] [] []", "stop  [owner] [{[ops] other}] [] []",
		}},
		{after: "hosts: role:admin or role:ops", want: []string{
			"hosts  [] [] [{[member] all} {[reader] all} {[*] all}] []", "hosts:list hosts [] [{[ops] all}] [] []",
		}},
		{after: "show: role:reader or role:a and role:b", want: []string{"show  [] [{[a b] all}] [] []"}},
		{after: "show: role:reader and not role:intern", want: []string{"show  [] [] [{[intern reader] all}] []"}},
		{after: "show: role:reader and http://localhost", want: []string{"show  [] [] [] [{[reader] all}]"}},
		{after: "show: role:reader and domain_id:d1", opts: review.Options{Domain: "d1"}, want: []string{"show  [] [] [] []"}},
		{after: "new: '!'", opts: review.Options{ForService: true}, want: []string{"new  [] [] [] [{[admin] all} {[member] all} {[reader] all} {[*] all}]"}},
	} {
		changes, err := review.Diff(with(tc.before), with(tc.after), with("").Services, tc.opts)
		var got []string
		for _, c := range changes {
			got = append(got, fmt.Sprintf("%s %s %v %v %v %v", c.Rule, c.DeprecatedName, c.Through, c.Gains, c.Loses, c.Unknown))
		}
		if diff := cmp.Diff(tc.want, got); err != nil || diff != "" {
			t.Errorf("%q to %q: %v\n%s", tc.before, tc.after, err, diff)
		}
	}
}

func TestAsk(t *testing.T) {
	member := horizon.User{Roles: []string{"member"}}
	for _, tc := range []struct {
		override string
		q        review.Question
		want     oslo.Verdict
		warning  string
	}{
		{q: review.Question{User: member, Rule: "stop"}, want: oslo.Allow},
		{q: review.Question{User: horizon.User{Roles: member.Roles, OtherProject: true}, Rule: "stop"}, want: oslo.Deny},
		{q: review.Question{User: horizon.User{Roles: []string{"Admin"}, OtherProject: true}, Rule: "stop"}, want: oslo.Allow},
		{q: review.Question{User: member, Rule: "stop", Target: map[string]string{"project_id": "x"}}, want: oslo.Deny},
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
