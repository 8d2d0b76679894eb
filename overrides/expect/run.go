package expect

import (
	"fmt"
	"strings"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/oslo"
	"portcullis/overrides/review"
	"portcullis/unitstate/diag"
)

// maxCases bounds the verdicts that one file of tests may ask for.
const maxCases = 1_000_000

// Status is how a Case ended.
type Status string

// The ways in which a Case ends.
const (
	Passed Status = "passed"
	Failed Status = "failed"
	// Skipped is for an entry about another service than the one whose own policy is tested.
	Skipped Status = "skipped"
)

// Case is one expectation of one rule, or a whole entry if that could not be tried.
type Case struct {
	Status  Status `json:"-" yaml:"-"`
	File    string `json:"file" yaml:"file"`
	Line    int    `json:"line" yaml:"line"`
	Name    string `json:"name,omitempty" yaml:"name,omitempty"`
	Service string `json:"service" yaml:"service"`
	Rule    string `json:"rule" yaml:"rule"`
	// Roles and Want are empty for a whole entry.
	Roles []string `json:"roles" yaml:"roles"`
	Want  string   `json:"want,omitempty" yaml:"want,omitempty"`
	// Reason says why it did not pass, and Why how the verdict came about.
	Reason string     `json:"reason" yaml:"reason"`
	Why    *oslo.Step `json:"why,omitempty" yaml:"why,omitempty"`
}

// Run tries every entry. The error is for a policy that cannot be read, or for too many cases.
func Run(policies enforcer.Policies, entries []Entry) ([]Case, error) {
	var cases []Case
	loaded := map[string]*enforcer.Rules{}
	for _, e := range entries {
		whole := Case{Status: Failed, File: e.File, Line: e.Line, Name: e.Name, Service: e.Service, Rule: e.Rule, Roles: []string{}}
		service, ok := policies.Service(e.Service)
		if !ok {
			whole.Status, whole.Reason = missingService(policies, e.Service)
			cases = append(cases, whole)
			continue
		}
		if whole.Service = service.Name; loaded[service.Name] == nil {
			var err error
			if loaded[service.Name], err = policies.Rules(service, nil); err != nil {
				return nil, err
			}
		}
		rules := loaded[service.Name]
		names := review.Match(rules, e.Rule)
		if len(cases)+len(names)*len(e.Expectations) > maxCases {
			return nil, diag.Problem{File: e.File, Line: e.Line, Cause: fmt.Sprintf("the tests come to more than %d verdicts", maxCases), Fix: "split the file"}
		}
		if len(names) == 0 {
			if whole.Reason = review.UnknownRule(rules, e.Rule); strings.ContainsAny(e.Rule, "*?[") {
				whole.Reason = fmt.Sprintf("no rule of %s matches %q; check its spelling and its service", service.Name, e.Rule)
			}
			cases = append(cases, whole)
		}
		cases = append(cases, e.try(rules, names, whole)...)
	}
	return cases, nil
}

func missingService(policies enforcer.Policies, name string) (Status, string) {
	if _, known := enforcer.Find(enforcer.Known(), name); known && policies.Behavior.API {
		return Skipped, "it is not for " + policies.Services[0].Project
	}
	_, err := review.RulesOf(policies, name)
	return Failed, err.Error()
}

// try returns a Case like base for each of the entry's expectations of each named rule.
func (e Entry) try(rules *enforcer.Rules, names []string, base Case) []Case {
	users := make([][]string, len(e.Expectations))
	for i, x := range e.Expectations {
		users[i] = x.Roles
	}
	var cases []Case
	verdictsOf := rules.Verdicts(e.User, users)
	for _, name := range names {
		verdicts := verdictsOf(name)
		for i, x := range e.Expectations {
			c := base
			c.Status, c.Rule, c.Roles, c.Want = Passed, name, x.Roles, x.Want.String()
			if got := verdicts.Of(i); got != x.Want {
				user := e.User
				user.Roles = x.Roles
				c.Status, c.Why = Failed, new(rules.Explain(user, name))
				c.Reason = fmt.Sprintf("%s should be %s, but %s", strings.Join(x.Roles, "+"),
					[...]string{oslo.Deny: "denied", oslo.Allow: "allowed"}[x.Want],
					[...]string{oslo.Deny: "is denied", oslo.Unknown: "the verdict is unknown", oslo.Allow: "is allowed"}[got])
			}
			cases = append(cases, c)
		}
	}
	return cases
}

// Count returns how many of cases have a status.
func Count(cases []Case, status Status) int {
	n := 0
	for _, c := range cases {
		if c.Status == status {
			n++
		}
	}
	return n
}
