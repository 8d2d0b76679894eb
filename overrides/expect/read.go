// Package expect checks a policy against a file that says what it must allow and deny.
package expect

import (
	"fmt"
	"slices"
	"strings"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/oslo"
	"portcullis/overrides/review"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/yamlnode"
)

// MaxFileBytes is the size of the largest file of tests.
const MaxFileBytes = 4 << 20

// Entry is what is expected of one rule, or of all that a pattern matches.
type Entry struct {
	File    string
	Line    int
	Name    string // what reports call it; may be empty
	Service string
	Rule    string
	// User is what the users are like, but for their roles.
	User         enforcer.User
	Expectations []Expectation
}

// Expectation is the verdict that a user with these roles must get.
type Expectation struct {
	Roles []string
	Want  oslo.Verdict
}

// Read parses the decoded text of a file of tests. An entry's user is like usual
// where it says nothing. The error is a diag.Problems that lists all that is wrong.
func Read(file string, text []byte, usual enforcer.User) ([]Entry, error) {
	var problems diag.Problems
	var entries []Entry
	for _, doc := range yamlnode.Documents(file, text, &problems) {
		for _, item := range doc.List() {
			if item.IsMap() {
				entries = append(entries, readEntry(item, usual))
			} else if !item.IsNull() {
				item.Fail("this is not a test", "write each as {service: compute, rule: NAME, allow: [ROLE], deny: [ROLE]}")
			}
		}
	}
	if len(entries) == 0 && len(problems) == 0 {
		problems.Add(diag.Problem{File: file, Cause: "it holds no test", Fix: "add one, such as: - {service: compute, rule: NAME, deny: [reader]}"})
	}
	return entries, problems.Err()
}

func readEntry(item yamlnode.Node, user enforcer.User) Entry {
	fields := item.Fields("name", "service", "rule", "allow", "deny", "scope", "domain", "implied", "other-project", "target")
	e := Entry{
		File: item.File(), Line: item.Line(), Name: fields["name"].Text(), User: readUser(fields, user),
		Service: strings.TrimSpace(fields["service"].Text()), Rule: strings.TrimSpace(fields["rule"].Text()),
	}
	for _, key := range []string{"service", "rule"} {
		if node := fields[key]; !node.IsList() && !node.IsMap() && strings.TrimSpace(node.Text()) == "" {
			item.Fail(fmt.Sprintf("the test has no %q", key), "add it")
		}
	}
	wanted := map[string]oslo.Verdict{}
	for _, want := range []oslo.Verdict{oslo.Allow, oslo.Deny} {
		list := fields[want.String()]
		// Outside a list, a comma could part two users or the roles of one.
		if !list.IsList() && !list.IsMap() && strings.Contains(list.Text(), ",") {
			list.Fail(fmt.Sprintf("%q could be several users or one", list.Text()), "write [a, b] for two users, or a+b for one with both roles")
		}
		for _, user := range list.List() {
			roles := review.ParseRoles(strings.Join(user.Texts(), ","))
			key := strings.Join(slices.Sorted(strings.SplitSeq(strings.ToLower(strings.Join(roles, "+")), "+")), "+")
			switch earlier, twice := wanted[key]; {
			case len(roles) == 0:
				user.Fail(fmt.Sprintf("an item of %q names no role", want), "name one, such as member")
			case !twice:
				wanted[key], e.Expectations = want, append(e.Expectations, Expectation{Roles: roles, Want: want})
			case earlier != want:
				user.Fail(fmt.Sprintf("%q is both allowed and denied", strings.Join(roles, "+")), "keep one of them")
			}
		}
	}
	if len(fields["allow"].List())+len(fields["deny"].List()) == 0 {
		item.Fail("the test expects nothing", `list roles under "allow" or "deny"`)
	}
	return e
}

// readUser reads the keys that are options of "overrides can".
func readUser(fields map[string]yamlnode.Node, user enforcer.User) enforcer.User {
	if node := fields["scope"]; !node.IsNull() {
		var err error
		if user.Scope, err = enforcer.ParseScope(strings.TrimSpace(node.Text())); err != nil {
			node.Fail(err.Error(), "")
		}
	}
	if node := fields["domain"]; !node.IsNull() {
		user.Domain = node.Text()
	}
	if node := fields["implied"]; !node.IsNull() {
		user.Implied = node.Bool()
	}
	user.OtherProject = fields["other-project"].Bool()
	user.Target = readTarget(fields["target"])
	return user
}

// readTarget reads a mapping, or KEY=VALUE items as --target takes them.
func readTarget(node yamlnode.Node) map[string]string {
	target := map[string]string{}
	if node.IsMap() {
		for _, pair := range node.Pairs() {
			target[pair.Name] = pythonText(pair.Value)
		}
		return target
	}
	for _, item := range node.List() {
		key, value, ok := strings.Cut(item.Text(), "=")
		if target[key] = value; !ok {
			item.Fail(fmt.Sprintf("the target %q has no value", key), "write KEY=VALUE, or a mapping")
		}
	}
	return target
}

// pythonText returns a value as rules compare it, so that YAML's true is Python's True.
func pythonText(node yamlnode.Node) string {
	switch {
	case node.IsNull():
		return "None"
	case node.Raw().ShortTag() != "!!bool":
		return node.Text()
	case node.Bool():
		return "True"
	}
	return "False"
}
