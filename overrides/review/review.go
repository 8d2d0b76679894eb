// Package review answers an operator's questions about policy: who may do a
// thing and why, and what a change of overrides, or of release, would give or take.
package review

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/oslo"
	"portcullis/unitstate/diag"
)

// Question asks whether a user passes one rule.
type Question struct {
	User    enforcer.User
	Service string
	Rule    string
}

// Answer is the verdict on a Question.
type Answer struct {
	Roles   []string     `json:"roles" yaml:"roles"`
	Service string       `json:"service" yaml:"service"`
	Rule    string       `json:"rule" yaml:"rule"`
	Verdict oslo.Verdict `json:"verdict" yaml:"verdict"`
	Why     oslo.Step    `json:"why" yaml:"why"`
	// Warnings say why the answer may not be the one that was wanted.
	Warnings []string `json:"-" yaml:"-"`
}

// Ask answers q from policies.
func Ask(policies enforcer.Policies, q Question) (Answer, error) {
	rules, err := RulesOf(policies, q.Service)
	if err != nil {
		return Answer{}, err
	}
	why := rules.Explain(q.User, q.Rule)
	answer := Answer{Roles: q.User.HeldRoles(), Service: rules.Service.Name, Rule: q.Rule, Verdict: why.Verdict, Why: why}
	if rules.Lookup(q.Rule) == nil {
		answer.Warnings = append(answer.Warnings, UnknownRule(rules, q.Rule))
	}
	full := q.User
	if full.Implied = true; !slices.Equal(full.HeldRoles(), answer.Roles) {
		if verdict := rules.Explain(full, q.Rule).Verdict; verdict != why.Verdict {
			answer.Warnings = append(answer.Warnings, fmt.Sprintf(
				"a stock Keystone makes this %s, for which the answer is %q; add --implied to ask that way", strings.Join(full.HeldRoles(), ","), verdict))
		}
	}
	return answer, nil
}

// RulesOf returns the rules of the service that a user named.
func RulesOf(policies enforcer.Policies, name string) (*enforcer.Rules, error) {
	service, ok := policies.Service(name)
	switch {
	case ok:
		return policies.Rules(service, nil)
	case policies.Behavior.API:
		return nil, fmt.Errorf("%q is not the service of --service %s; write %s", name, policies.Services[0].Project, policies.Services[0].Name)
	}
	return nil, fmt.Errorf("this Horizon has no service %q; %s", name, diag.Suggest(name, policies.Names()))
}

// UnknownRule says that there is no rule of that name, and what may have been meant.
func UnknownRule(rules *enforcer.Rules, name string) string {
	fix := diag.SuggestOr(name, rules.Names(), "check its spelling and its service")
	if successors := rules.Successors(name); len(successors) > 0 {
		fix = fmt.Sprintf("it is now called %q", successors[0])
	}
	return fmt.Sprintf("%s has no rule %q; %s", rules.Service.Name, name, fix)
}

// ParseRoles reads the roles of one user, which commas or plus signs join.
func ParseRoles(text string) []string {
	var roles []string
	for role := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '+' }) {
		if role = strings.TrimSpace(role); role != "" {
			roles = append(roles, role)
		}
	}
	return roles
}

// Match lists the rules whose names match a pattern, in which "*" stands for any
// text and "?" for one character. A rule's exact name matches only that rule.
func Match(rules *enforcer.Rules, pattern string) []string {
	if rules.Lookup(pattern) != nil {
		return []string{pattern}
	}
	// To path.Match a slash is special, and to a rule's name it is not.
	flat := strings.NewReplacer("/", "\x00").Replace
	return slices.DeleteFunc(rules.Names(), func(name string) bool {
		matches, _ := path.Match(flat(pattern), flat(name)) // A malformed pattern matches nothing.
		return !matches
	})
}
