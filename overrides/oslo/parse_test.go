package oslo

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestParseShowsStructure(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "@",
		"((role:a))":                        "role:a",
		"role:a or role:b and role:c":       "role:a or (role:b and role:c)",
		"role:a AND role:b Or role:c":       "(role:a and role:b) or role:c",
		"not role:a and role:b":             "not role:a and role:b",
		"NOT ( role:a or ! )":               "not (role:a or !)",
		"not not @\n":                       "not not @",
		"role:a\u00a0or\x1crole:b\u0085":    "role:a or role:b",
		"(project_id:%(project_id)s)":       "project_id:%(project_id)s",
		"field:port:device_owner=~^network": "field:port:device_owner=~^network",
	} {
		if expr, err := Parse(text); err != nil || expr.String() != want {
			t.Errorf("Parse(%q) = %q, %v; want %q", text, expr, err, want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		" ":                     "it holds only white space",
		"admin":                 `"admin" is not a check`,
		"not admin":             `"admin" is not a check`,
		"role:a || role:b":      `"||" cannot follow "role:a"`,
		"role:a, role:b":        `"role:b" cannot follow "role:a,"`,
		"role:a\u200bor role:b": `cannot follow "role:a\u200bor"`,
		"! role:a":              `"role:a" cannot follow "!"`,
		"role: a":               `a space splits "role:" from "a"; remove it`,
		"role:a not":            `"not" cannot follow "role:a"`,
		"role:a and":            `it ends after "and"`,
		"or role:a":             `"or" has no check before it`,
		"()":                    `")" has no check before it`,
		"((role:a)":             `a "(" is never closed`,
		"role:a)":               `a ")" closes nothing`,
		`"role:a"`:              `"role:a" is in quotes of its own`,
		`("role:a")`:            `starts with "\"role"`,
		"not(role:a)":           `put a space between "not" and "("`,
		"!role:a":               `write "not role:a"`,
		":a":                    `starts with ""`,
		"class:x":               `starts with "class"`,
		"a.None:x":              `starts with "a.None"`,
		"2fa:x":                 `starts with "2fa"`,
		"01:x":                  `starts with "01"`,
		"a..b:x":                `starts with "a..b"`,
		"%(project_id)s:p1":     `starts with "%(project_id)s"`,
		"user_id.name:x":        `asks for a field of "user_id"`,
		"token.domain.id.x:y":   `asks for a field of "token.domain.id"`,
		"role:50%":              `has a "%"`,
		"a:%(b)":                `has a "%"`,
		"a:%(b)d":               `has a "%"`,
		"a:%(b)s%s":             `has a "%"`,
		"http://h/%zz":          `has a "%"`,
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "; ") {
			t.Errorf("Parse(%q): got %v, want %s and a fix", text, err, want)
		}
	}
}

func TestDoubts(t *testing.T) {
	for text, want := range map[string]string{
		"https://localhost/%(name)s": "portcullis never calls it",
		"(role:a)or(role:b)":         "names one role",
		"not role:a\u200b":           "invisible character",
		"role:*":                     "names one role",
		`role:"a"`:                   "compares with the quotes",
		"role:":                      "compares with nothing",
		"not Role:a":                 `write "role:a"`,
		"is_admin:true":              "True and False",
		"project-id:%(project_id)s":  "no credential has such a name",
		"role:%s":                    "unusual way",
		"role:%(role.name)s or 'a':%(b)s or field:rbac_policy:target_tenant=*": "",
	} {
		expr, err := Parse(text)
		got := strings.Join(expr.Warnings(), "\n")
		if err != nil || !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func setOf(defaults []Default, pairs ...string) *Set {
	file := &File{Name: "x.yaml"}
	for i := 0; i < len(pairs); i += 2 {
		file.Rules = append(file.Rules, Rule{Name: pairs[i], Text: pairs[i+1], Line: i/2 + 1})
	}
	return NewSet("defaults.yaml", defaults, []*File{file}, Options{})
}

func TestVerdicts(t *testing.T) {
	request := Request{
		Roles:       []string{"Member"},
		Credentials: map[string]string{"project_id": "p1", "is_admin": "False", "token.domain.id": "d1"},
		Target:      map[string]string{"project_id": "p1", "role.name": "member", "nothing": "None", "n": "1.0"},
	}
	for want, texts := range map[Verdict][]string{
		Allow: {"", "role:MEMBER", "role:%(role.name)s", "roles:Member", "project_id:%(project_id)s", "'member':%(role.name)s", "None:%(nothing)s",
			"1.00:%(n)s", "'%':%%", "is_admin:False", "token.domain.id:d1", "not rule:typo", "not admin", "http://localhost or @", "role:member or admin"},
		Deny: {"!", "role:admin", "Role:member", "roles:member", "is_admin:false", "project_id:%(absent)s", "absent:", "rule:typo",
			"role:member role:member", "http://localhost and !"},
		Unknown: {"http://localhost", "not https://localhost", "@ and http://localhost", "rule:probe", "role:%s"},
	} {
		for _, text := range texts {
			ev := setOf(nil, "probe", text).Evaluator(request)
			if got, explained := ev.Verdict("probe"), ev.Explain("probe").Verdict; got != want || explained != want {
				t.Errorf("%q: got %v, explained as %v; want %v", text, got, explained, want)
			}
		}
	}
}

func TestExplainShowsOnlyWhatWasReached(t *testing.T) {
	set := setOf(nil, "probe", "rule:typo or role:a or role:b", "default", "user_id:%(user_id)s")
	request := Request{Roles: []string{"a"}, Credentials: map[string]string{"user_id": "me"}, Target: map[string]string{"user_id": "you"}}
	want := Step{Check: "rule:probe", Verdict: Allow, Reason: "x.yaml:1", Steps: []Step{
		{Check: "rule:typo or role:a or role:b", Verdict: Allow, Steps: []Step{
			{Check: "rule:typo", Reason: `no such rule, so "default" decides; x.yaml:2`, Steps: []Step{{Check: "user_id:%(user_id)s", Reason: "me is not you"}}},
			{Check: "role:a", Verdict: Allow},
		}},
	}}
	if diff := cmp.Diff(want, set.Evaluator(request).Explain("probe")); diff != "" {
		t.Error(diff)
	}
}

func TestDeprecatedRules(t *testing.T) {
	defaults := []Default{{Rule: Rule{Name: "new", Text: "role:a and role:b"}, Old: Rule{Name: "old", Text: "role:c"}}}
	for _, tc := range []struct {
		file      []string
		text, via string
	}{
		{nil, "(role:a and role:b) or role:c", ""},
		{[]string{"old", "role:x"}, "role:x", "old"},
		{[]string{"old", "(rule:new)"}, "(role:a and role:b) or role:c", ""},
		{[]string{"old", "role:x", "new", "role:y"}, "role:y", ""},
	} {
		if def := setOf(defaults, tc.file...).Lookup("new"); def.Text != tc.text || def.Via != tc.via {
			t.Errorf("%v: got %q via %q", tc.file, def.Text, def.Via)
		}
	}
}

func TestDefaultCanHideACycle(t *testing.T) {
	faults := setOf(nil, "default", "rule:a", "a", "not rule:typo").Faults(nil)
	if len(faults) != 1 || faults[0].Kind != Cycle || len(faults[0].Rules) != 2 {
		t.Errorf("got %v", faults)
	}
}

// A rule that parses reads back from its printed form, and has a verdict.
func FuzzParse(f *testing.F) {
	f.Add("not (role:a or rule:b) and 'x':%(y.z)s")
	f.Add("((@) OR\u00a0is_admin:True) or -1.50:%%")
	f.Fuzz(func(t *testing.T, text string) {
		ev := setOf(nil, "probe", text).Evaluator(Request{Roles: []string{"a"}})
		if ev.Verdict("probe") != ev.Explain("probe").Verdict {
			t.Error("the trace has another verdict")
		}
		expr, err := Parse(text)
		printed := expr.String()
		// A check such as 'a':'b' parses only next to a ")".
		if err != nil || len(text) > MaxDepth || strings.ContainsAny(text, `'"`) {
			return
		}
		if again, err := Parse(printed); err != nil || again.String() != printed {
			t.Errorf("%q printed as %q, which reads as %q, %v", text, printed, again, err)
		}
	})
}
