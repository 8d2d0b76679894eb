package oslo

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func setWith(defaults []Default, opts Options, rules ...string) *Set {
	file := &File{Name: "f"}
	for _, rule := range rules {
		name, text, _ := strings.Cut(rule, "=")
		file.Rules = append(file.Rules, Rule{Name: name, Text: text})
	}
	return NewSet("defaults", defaults, []*File{file}, opts)
}

func randomRule(random *rand.Rand, depth int, checks []string) string {
	switch n := random.IntN(6); {
	case depth == 0 || n == 0:
		return checks[random.IntN(len(checks))]
	case n == 1:
		return "not " + randomRule(random, depth-1, checks)
	default:
		return "(" + randomRule(random, depth-1, checks) + []string{" and ", " or "}[n%2] + randomRule(random, depth-1, checks) + ")"
	}
}

func TestAGroupAgreesWithAnEvaluatorForEachUser(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	users := [][]string{{}, {"a"}, {"B"}, {"b"}, {"a", "b"}, {"c", "a"}, {"a", "b", "c"}, {"other"}}
	seen := map[Verdict]int{}
	for round := range 400 {
		checks := strings.Fields("@ ! role:a role:b role:C roles:b role:%(role)s is_admin:True is_admin:False is_admin:true x:%(role)s x:y http://x rule:absent")
		var rules []string
		for i := range 5 {
			rules = append(rules, fmt.Sprintf("r%d=%s", i, randomRule(random, 3, checks)))
			checks = append(checks, fmt.Sprintf("rule:r%d", i))
		}
		set := setWith(nil, Options{}, rules...)
		request := Request{
			Credentials: map[string]string{"x": "c"}, Target: map[string]string{"role": "c"},
			IsAdmin: []string{"", "role:a", "rule:r1"}[round%3], LooseIsAdmin: round%2 == 0, Undefined: Verdict(round / 2 % 2),
		}
		group := set.Group(request, users)
		for _, name := range set.Names() {
			for i, roles := range users {
				request.Roles = roles
				got, want := group.Verdicts(name).Of(i), set.Evaluator(request).Verdict(name)
				if seen[want]++; got != want {
					t.Fatalf("%s of %q for %v: the group says %v, the evaluator %v", name, rules, roles, got, want)
				}
			}
		}
	}
	if min(seen[Allow], seen[Deny], seen[Unknown]) < 500 {
		t.Errorf("too few of some verdict: %v", seen)
	}
}

func TestEquivalentAgreesWithTryingEveryUser(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	checks := strings.Fields("@ role:a role:A role:b role:c rule:helper")
	users := [][]string{{}, {"a"}, {"b"}, {"c"}, {"a", "b"}, {"a", "c"}, {"b", "c"}, {"a", "b", "c"}}
	seen := map[bool]int{}
	for range 3000 {
		a, b := randomRule(random, 2, checks), randomRule(random, 2, checks)
		set := setWith(nil, Options{}, "helper=role:b and not role:c", "a="+a, "b="+b)
		group, same := set.Group(Request{}, users), true
		for i := range users {
			same = same && group.Verdicts("a").Of(i) == group.Verdicts("b").Of(i)
		}
		if seen[same]++; set.Equivalent(a, b) != same {
			t.Errorf("%q and %q: want %v", a, b, same)
		}
	}
	if seen[true] < 100 {
		t.Errorf("too few were the same: %v", seen)
	}
}

func TestEquivalentIsFalseWhereItCannotTell(t *testing.T) {
	var many []string
	for i := range 40 {
		many = append(many, fmt.Sprint("role:r", i))
	}
	set := setWith(nil, Options{}, "loop=rule:loop")
	for _, pair := range [][2]string{{"rule:absent", "!"}, {"rule:loop", "not not rule:loop"}, {strings.Join(many, " or "), strings.Join(many[:39], " or ")}} {
		if set.Equivalent(pair[0], pair[1]) {
			t.Errorf("%q", pair)
		}
	}
}

func TestOptionsDecideWhatADefaultComesTo(t *testing.T) {
	defaults := []Default{{Rule: Rule{Name: "new", Text: "role:new"}, Old: Rule{Name: "old", Text: "role:old"}}}
	for _, tc := range []struct {
		opts       Options
		file, want string
	}{
		{Options{}, "x=@", "role:new or role:old"},
		{Options{NewDefaults: true}, "x=@", "role:new"},
		{Options{NewDefaults: true}, "old=role:old", "role:old"},
		{Options{NewDefaults: true, IgnoreOldText: true}, "old=(role:old)", "role:new"},
		{Options{IgnoreOldText: true}, "old=role:mine", "role:mine"},
	} {
		if got := setWith(defaults, tc.opts, tc.file).Lookup("new").Text; got != tc.want {
			t.Errorf("%+v with %s: got %q, want %q", tc.opts, tc.file, got, tc.want)
		}
	}
	if got := setWith(nil, Options{DefaultRule: "else"}, "default=!", "else=@").Resolve("absent").Name; got != "else" {
		t.Errorf("%q decides for an undefined name", got)
	}
}
