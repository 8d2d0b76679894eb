package expect_test

import (
	"encoding/xml"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/expect"
)

func policies(api bool) enforcer.Policies {
	return enforcer.Policies{Services: []enforcer.Service{enforcer.Named("nova")}, Behavior: enforcer.Behavior{API: api},
		Files: map[string][]byte{"nova_policy.yaml": []byte(`
vm:start: role:member and project_id:%(project_id)s
vm:stop/hard: role:a and role:b
public: True:%(public)s and domain_id:d1
audit: role:reader and system_scope:all
ask: http://localhost/<&>
`)}}
}

func run(api bool, text string) ([]expect.Case, error) {
	entries, err := expect.Read("t", []byte(text), enforcer.User{Domain: "default"})
	if err != nil {
		return nil, err
	}
	return expect.Run(policies(api), entries)
}

func TestOutcomes(t *testing.T) {
	for _, tc := range []struct {
		api        bool
		text, want string
	}{
		{false, "{service: nova, rule: 'vm:start', allow: member, deny: [reader, reader]}", "passed,passed"},
		{false, "{service: Compute, rule: 'vm:*', deny: [member]}", "failed member should be denied, but is allowed,passed"},
		{false, "{service: nova, rule: 'vm:stop*', allow: [a+b, 'b,c,a', [a, b, d]], deny: [a]}", "passed,passed,passed,passed"},
		{false, "{service: nova, rule: 'vm:start', allow: [admin], implied: yes}", "passed"},
		{false, "{service: nova, rule: 'vm:start', deny: [member], other-project: true}", "passed"},
		{false, "{service: nova, rule: public, allow: [x], domain: d1, target: {public: true}}", "passed"},
		{false, "{service: nova, rule: public, allow: [x], domain: d1, target: [public=True]}", "passed"},
		{true, "{service: nova, rule: audit, allow: [reader], scope: System}", "passed"},
		{false, "{service: nova, rule: ask, deny: [x]}", "failed x should be denied, but the verdict is unknown"},
		// Horizon allows a rule that it does not have, so a misspelt one must not pass.
		{false, "{service: nova, rule: 'vm:starts', allow: [x]}", `failed compute has no rule "vm:starts"; did you mean "vm:start"?`},
		{false, "{service: nova, rule: 'x:*', allow: [x]}", `failed no rule of compute matches "x:*"; check its spelling and its service`},
		{false, "{service: comptue, rule: a, allow: [x]}", `failed this Horizon has no service "comptue"; did you mean "compute"?`},
		{true, "{service: volume, rule: a, allow: [x]}", "skipped it is not for nova"},
		{true, "{service: comptue, rule: a, allow: [x]}", `failed "comptue" is not the service of --service nova; write compute`},
	} {
		cases, err := run(tc.api, "- "+tc.text)
		var got []string
		for _, c := range cases {
			got = append(got, strings.TrimSpace(fmt.Sprint(c.Status, " ", c.Reason)))
		}
		if err != nil || strings.Join(got, ",") != tc.want {
			t.Errorf("%s: got %q, %v\nwant %s", tc.text, got, err, tc.want)
		}
	}
}

func TestBadFiles(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing":                                          "t: it holds no test",
		"- member":                                           "t:1: this is not a test",
		"- {rule: a, allow: [x]}":                            `t:1: the test has no "service"`,
		"- {service: nova, rule: a}":                         "t:1: the test expects nothing",
		"- {service: n, rule: a, dney: [x]}":                 `unknown key "dney"; did you mean "deny"?`,
		"- {service: n, rule: a, deny: ['']}":                `names no role`,
		"service: n\nrule: a\ndeny: a, b":                    `t:3: "a, b" could be several users or one`,
		"- {service: n, rule: [a], deny: [x]}":               `"rule" is a list or a mapping`,
		"- {service: n, rule: a, allow: [a+b], deny: [B+a]}": `"B+a" is both allowed and denied`,
		"- {service: n, rule: a, deny: [x], scope: cloud}":   `"cloud" is not a scope; write project, domain or system`,
		"- {service: n, rule: a, deny: [x], target: [k]}":    `the target "k" has no value`,
	} {
		if _, err := run(false, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestJUnit(t *testing.T) {
	cases, err := run(true, `
- {service: nova, rule: ask, deny: ["<\x01>"], name: remote}
- {service: nova, rule: 'vm:start', allow: [member]}
- {service: nova, rule: 'vm:start', allow: [member], domain: d1}
- {service: image, rule: a, allow: [x]}`)
	if err != nil {
		t.Fatal(err)
	}
	text, err := expect.JUnit("t", cases)
	var report struct {
		Suite struct {
			Tests    int `xml:"tests,attr"`
			Failures int `xml:"failures,attr"`
			Skipped  int `xml:"skipped,attr"`
			Cases    []struct {
				Name    string `xml:"name,attr"`
				Failure string `xml:"failure"`
			} `xml:"testcase"`
		} `xml:"testsuite"`
	}
	if err != nil || xml.Unmarshal(text, &report) != nil {
		t.Fatalf("%v: %s", err, text)
	}
	s := report.Suite
	if s.Tests != 4 || s.Failures != 1 || s.Skipped != 1 || !strings.Contains(s.Cases[0].Failure, "http://localhost/<&>") || s.Cases[1].Name == s.Cases[2].Name {
		t.Errorf("got %s", text)
	}
}

// A file that is accepted expects something of every entry, and reads the same with a comment before it.
func FuzzRead(f *testing.F) {
	f.Add("- {service: nova, rule: a, allow: [a+b, [c]], deny: x, target: {k: ~}}\n---\nservice: n\nrule: '*'\ndeny: [y]")
	f.Fuzz(func(t *testing.T, text string) {
		entries, err := expect.Read("t", []byte("\n"+text), enforcer.User{})
		if err != nil {
			return
		}
		for _, e := range entries {
			if e.Service == "" || e.Rule == "" || len(e.Expectations) == 0 {
				t.Errorf("accepted %+v", e)
			}
		}
		if again, err := expect.Read("t", []byte("# c\n"+text), enforcer.User{}); err != nil || !reflect.DeepEqual(entries, again) {
			t.Errorf("with a comment: %+v, %v", again, err)
		}
	})
}
