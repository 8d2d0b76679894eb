package openstack

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// An option comes back in each form that oslo.config allows, and no comment or continuation line adds one.
func FuzzOptionComesBack(f *testing.F) {
	f.Add("OSLO_policy", "policy_dirs", "a=b: c # d", "[other]", byte(0))
	f.Add("DEFAULT", "k", ` "quoted" `, "k = v", byte(7))
	f.Fuzz(func(t *testing.T, section, key, value, noise string, form byte) {
		if strings.Contains(section+key+value+noise, "\n") || strings.ContainsAny(section, "[]") ||
			key == "" || key != strings.TrimSpace(key) || strings.ContainsAny(key, "=:#;[") {
			return
		}
		separator, quote := []string{"=", " = ", ":", "\t: "}[form%4], []string{"", `"`, "'"}[form/4%3]
		if quote == "" && (value != strings.TrimSpace(value) || strings.IndexAny(value, `"'`) == 0) {
			quote = `"`
		}
		text := fmt.Sprintf("#%s\n[%s] \n;%[1]s\n\n%[3]s \n %[1]s", noise, section, key+separator+quote+value+quote)
		want := []option{{section: strings.ToLower(section), key: key, value: value, file: "f", line: 5}}
		if got := parseINI("f", []byte(text)); !slices.Equal(got, want) {
			t.Errorf("%q reads as %+v", text, got)
		}
	})
}
