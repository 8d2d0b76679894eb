package expect_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/expect"
	"portcullis/overrides/oslo"
)

// A test comes back as it was written, in each way to write a user's roles and a target.
func FuzzWrittenTestComesBack(f *testing.F) {
	f.Add("os_compute_api:servers:*", "yes", "load-balancer_member", "a=b")
	f.Fuzz(func(t *testing.T, rule, first, second, value string) {
		for _, word := range []string{rule, first, second} {
			if word == "" || word != strings.TrimSpace(word) || strings.ContainsAny(word, ",+") || !utf8.ValidString(word) || !utf8.ValidString(value) {
				return
			}
		}
		want := []expect.Entry{{
			File: "t", Line: 1, Service: "nova", Rule: rule, User: enforcer.User{Target: map[string]string{"k": value}},
			Expectations: []expect.Expectation{{Roles: []string{first, second}, Want: oslo.Allow}, {Roles: []string{first}, Want: oslo.Deny}},
		}}
		for _, form := range []string{
			fmt.Sprintf("allow: [[%+q, %+q]], deny: [%+[1]q], target: {k: %+[3]q}", first, second, value),
			fmt.Sprintf("allow: %+q, deny: %+q, target: [%+q]", first+"+"+second, first, "k="+value),
		} {
			text := fmt.Sprintf("- {service: nova, rule: %+q, %s}", rule, form)
			if got, err := expect.Read("t", []byte(text), enforcer.User{}); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s reads as %+v, %v", text, got, err)
			}
		}
	})
}
