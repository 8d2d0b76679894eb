//go:build integration

package horizon_test

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/overrides/enforcer"
	"portcullis/overrides/horizon"
	"portcullis/overrides/oslo"
	"portcullis/overrides/validate"
)

//go:embed testdata/oslo_oracle.py
var osloOracle string

// osloAsk puts a question to the real libraries, as the web user.
func osloAsk[A, Q any](t *testing.T, host *lab.Machine, topic string, question Q) A {
	t.Helper()
	var answer A
	text, err := json.Marshal(question)
	if err == nil {
		err = json.Unmarshal([]byte(host.Feed(string(text), "runuser", "-u", "www-data", "--", "env", "-C", "/", "python3", "-c", osloOracle, topic)), &answer)
	}
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

// ruleGenerator makes rules, the same ones on every run.
type ruleGenerator struct{ *rand.Rand }

func (d ruleGenerator) pick(words ...string) string { return words[d.IntN(len(words))] }

func (d ruleGenerator) several(most int, next func() string) string {
	var b strings.Builder
	for range 1 + d.IntN(most) {
		b.WriteString(next())
	}
	return b.String()
}

func (d ruleGenerator) rule(depth int, checks []string) string {
	space := func() string { return d.pick(" ", " ", " ", " ", "  ", "\t", "\n", "\u00a0", "\x1c", "\u2003") }
	switch n := d.IntN(8); {
	case depth == 0 || n < 2:
		return d.pick(checks...)
	case n == 2:
		return d.pick("not", "NOT") + space() + d.rule(depth-1, checks)
	case n == 3:
		return d.pick("(", "( ") + d.rule(depth-1, checks) + d.pick(")", " )")
	default:
		return d.rule(depth-1, checks) + space() + d.pick("and", "or", "AND", "Or") + space() + d.rule(depth-1, checks)
	}
}

func TestOsloAgreesOnRandomRules(t *testing.T) {
	t.Parallel()
	gen := ruleGenerator{rand.New(rand.NewPCG(1, 2))}
	checks := strings.Fields(`@ ! role:a role:b role:c role:a role:B role:%(name)s role:%(absent)s roles:a Role:a rule:yes rule:no rule:has_b rule:typo
		project_id:%(project_id)s user_id:%(project_id)s is_admin:False is_admin:false token.domain.id:d1 token.absent:d1 'a':%(name)s
		None:%(nothing)s True:%(flag)s 1:%(n)s 1.50:1.5 u'%':%% field:networks:shared=True project-id:p1`)
	faulty := strings.Fields(`admin "role:a" 'a':'a' :a class:x 2fa:x a..b:x !role:a role:50% project_id:%(project_id) a:%(name)d user_id.x:y not(role:a`)
	var texts []string
	for range 3000 {
		texts = append(texts, gen.rule(5, checks), gen.rule(2, slices.Concat(checks, faulty)),
			gen.several(7, func() string {
				return gen.pick("( ", ") ", "and ", "or ", "not ", "role:a ", "role:b ", "(role:c ", "@) ")
			}))
	}
	texts = append(texts, "", " ", strings.Repeat("not ", oslo.MaxDepth-1)+"role:a")
	// On these alone Portcullis may refuse more than oslo.policy does.
	exact := len(texts)
	for range 20000 {
		texts = append(texts, gen.several(4, func() string {
			return gen.pick("a", "u", "é", "_", "0", "1", "10", ".", "-", "*", "/", "'", `"`, `\`, "(", ")", "if", "None", "roles", "token")
		})+":"+gen.several(3, func() string {
			return gen.pick("a", "1", "0", ".", "-", "%", "%(name)", "%(n)s", "s", "d", "r", "(", ")", "'")
		}))
	}

	roles := [][]string{{}, {"a"}, {"b"}, {"C"}, {"a", "b"}, {"a", "C"}, {"b", "C"}, {"a", "b", "C"}}
	named := map[string]string{"yes": "", "no": "!", "has_b": "role:b"}
	want := osloAsk[[][]bool](t, lab.NewHost(t, lab.Options{Bare: true}), "rules", map[string]any{
		"rules": texts, "roles": roles, "named": named,
		"credentials": json.RawMessage(`{"user_id": "u1", "project_id": "p1", "is_admin": false, "token": {"domain": {"id": "d1"}}}`),
		"target":      json.RawMessage(`{"project_id": "p1", "name": "a", "n": 1, "flag": true, "nothing": null}`),
	})
	request := oslo.Request{
		Credentials: map[string]string{"user_id": "u1", "project_id": "p1", "is_admin": "False", "token.domain.id": "d1"},
		Target:      map[string]string{"project_id": "p1", "name": "a", "n": "1", "flag": "True", "nothing": "None"},
	}
	others := &oslo.File{}
	for name, text := range named {
		others.Rules = append(others.Rules, oslo.Rule{Name: name, Text: text})
	}
	seen := map[string]int{}
	for i, text := range texts {
		_, err := oslo.Parse(text)
		if sound := want[i] != nil; err == nil && !sound || err != nil && sound && i < exact {
			t.Errorf("%q: oslo.policy finds it sound: %v; we say %v", text, sound, err)
			continue
		}
		if err != nil {
			seen["refused"]++
			continue
		}
		set := oslo.NewSet("", nil, []*oslo.File{others, {Rules: []oslo.Rule{{Name: "probe", Text: text}}}}, oslo.Options{})
		for j, allowed := range want[i] {
			request.Roles = roles[j]
			got := set.Evaluator(request).Verdict("probe")
			if seen[got.String()]++; (got != oslo.Unknown || i < exact) && got != osloVerdict(allowed) {
				t.Errorf("%q for %v: got %v, oslo.policy allows: %v", text, roles[j], got, allowed)
			}
		}
	}
	if min(seen["refused"], seen["allow"], seen["deny"]) < 5000 {
		t.Errorf("too few of some outcome: %v", seen)
	}
}

func osloVerdict(allowed bool) oslo.Verdict {
	if allowed {
		return oslo.Allow
	}
	return oslo.Deny
}

// A file that is accepted means what it would to PyYAML, if PyYAML can read it,
// and is staged in a form that PyYAML always reads that way.
func TestOsloReadsFilesAsWeDo(t *testing.T) {
	t.Parallel()
	gen := ruleGenerator{rand.New(rand.NewPCG(3, 4))}
	var texts, staged []string
	var ours []map[string]string
	for range 6000 {
		text := gen.several(2, func() string {
			return gen.pick("a", "b:c", `"d"`, "'e f'", "on", "y", "1", "é", `"\t\\"`, "? g\n") + gen.pick(": ", ": ", ":  ", ":\t", ":\n  ") +
				gen.several(2, func() string {
					return gen.pick("role:a", "role:a", " or x:%(y)s", `"@"`, "'!'", "''", "!", "! ", "!!str ", "&n ", "*n", "no", "n", "~", "1:30", "0o1", "1_0",
						"=", "[]", "|\n  ", ">-\n  ", "\n  x", " # c", "#", `"\x1c\u00e9\U0001F600\N\0"`, "\"\u2028\"", "(", ":")
				}) + gen.pick("\n", "\n", "\t\n", "\r\n", "\n---\n")
		})
		if file, err := oslo.ReadFile("x", []byte(text)); err == nil && len(file.Problems) == 0 {
			rules := map[string]string{}
			for _, rule := range file.Rules {
				rules[rule.Name] = rule.Text
			}
			texts, staged, ours = append(texts, text), append(staged, string(oslo.Marshal(file.Rules))), append(ours, rules)
		}
	}
	longest := map[string]string{strings.Repeat("\x01", oslo.MaxNameBytes): "@"}
	for name, text := range longest {
		texts, staged, ours = append(texts, "["), append(staged, string(oslo.Marshal([]oslo.Rule{{Name: name, Text: text}}))), append(ours, longest)
	}
	theirs := osloAsk[[]map[string]string](t, lab.NewHost(t, lab.Options{Bare: true}), "files", slices.Concat(texts, staged))
	for i, rules := range ours {
		// Tabs at the ends of lines are dropped, in a block of text too.
		if original := theirs[i]; original != nil && !maps.Equal(original, rules) && !strings.Contains(texts[i], "\t\n") {
			t.Errorf("%q: we read %q, PyYAML %q", texts[i], rules, original)
		}
		if got := theirs[len(texts)+i]; !maps.Equal(got, rules) || strings.ContainsFunc(staged[i], func(r rune) bool { return r > '~' }) {
			t.Errorf("%q is staged as %q, which PyYAML reads as %q", rules, staged[i], got)
		}
	}
	if len(ours) < 500 {
		t.Errorf("only %d files were accepted", len(ours))
	}
}

func TestOsloAgreesOnEveryRuleOfHorizon(t *testing.T) {
	t.Parallel()
	const conf = "/etc/openstack-dashboard/policy"
	host := lab.NewHost(t, lab.Options{Bare: true})
	dir := t.TempDir()
	unpack := exec.Command("tar", "-xC", dir)
	unpack.Stdin = strings.NewReader(host.Run("tar", "-cC", conf, "."))
	if out, err := unpack.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	stock, err := horizon.ReadFolder(dir)
	if err != nil {
		t.Fatal(err)
	}
	osloCompareHorizon(t, host, stock)

	// Again with a tenth of the rules and deprecated names overridden, in the
	// two folders that Horizon reads as it is packaged.
	gen, overrides := ruleGenerator{rand.New(rand.NewPCG(5, 6))}, map[string]string{}
	checks := strings.Fields("role:admin role:member role:reader role:builder is_admin:True project_id:%(project_id)s user_id:%(user_id)s domain_id:d1 rule:helper")
	for _, name := range []string{"compute", "volume"} {
		service, _ := stock.Service(name)
		rules, err := stock.Rules(service, nil)
		if err != nil {
			t.Fatal(err)
		}
		chosen := map[string]string{"helper": "role:builder", "default": "role:reader"}
		for _, d := range rules.Defaults {
			if name := gen.pick(d.Name, d.Old.Name); name != "" && gen.IntN(5) == 0 {
				chosen[name] = gen.rule(2, checks)
			}
		}
		text, _ := json.Marshal(chosen) // strings always marshal
		overrides[name+"/x.json"] = string(text)
	}
	host.WriteZIP("/root/p.zip", overrides)
	result, err := validate.Archive("p.zip", strings.NewReader(host.ReadFile("/root/p.zip")), validate.Options{Base: stock})
	if err != nil || !strings.Contains(fmt.Sprint(result.Warnings), "the name is deprecated") {
		t.Fatalf("got %v, %v", result.Warnings, err)
	}
	for name, data := range result.Files {
		host.WriteFile(conf+"/"+name, string(data), 0o644)
	}
	osloCompareHorizon(t, host, stock.With(result.Files, nil))
}

func osloCompareHorizon(t *testing.T, host *lab.Machine, policies enforcer.Policies) {
	t.Helper()
	var users []enforcer.User
	for _, roles := range []string{"admin", "member", "reader", "builder", "service advsvc", "member reader"} {
		users = append(users, enforcer.User{Roles: strings.Fields(roles), Domain: "default"}, enforcer.User{Roles: strings.Fields(roles), Domain: "d1", OtherProject: true})
	}
	theirs := osloAsk[map[string]map[string][]bool](t, host, "horizon", users)
	if got := slices.Sorted(maps.Keys(theirs)); !slices.Equal(got, policies.Names()) {
		t.Fatalf("Horizon has the services %v; we found %v", got, policies.Names())
	}
	seen := map[oslo.Verdict]int{}
	for _, service := range policies.Services {
		rules, err := policies.Rules(service, nil)
		if err != nil || len(rules.Names())+1 != len(theirs[service.Name]) {
			t.Fatalf("%s: we read %d rules and Horizon %d: %v", service.Name, len(rules.Names()), len(theirs[service.Name])-1, err)
		}
		for name, verdicts := range theirs[service.Name] {
			def := rules.Resolve(name)
			if def != nil {
				// An operator may copy any stock rule into an override.
				if expr, err := oslo.Parse(def.Text); err != nil || len(expr.Warnings()) > 0 {
					t.Errorf("%s %s: %v %v", service.Name, name, err, expr.Warnings())
				}
			}
			for i, allowed := range verdicts {
				got := rules.Explain(users[i], name).Verdict
				if seen[got]++; got != osloVerdict(allowed) {
					t.Errorf("%s %s for %+v: got %v, Horizon allows: %v", service.Name, name, users[i], got, allowed)
				}
			}
		}
	}
	if min(seen[oslo.Allow], seen[oslo.Deny]) < 2000 {
		t.Errorf("too few of some verdict: %v", seen)
	}
}
