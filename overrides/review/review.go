// Package review answers an operator's questions about policy: who may do a
// thing and why, and what a change of overrides would give or take.
package review

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"portcullis/overrides/horizon"
	"portcullis/overrides/oslo"
	"portcullis/unitstate/diag"
)

// Question asks whether a user passes one rule.
type Question struct {
	User    horizon.User
	Service string
	Rule    string
	// Target adds to, or replaces, the fields of the object acted on.
	Target map[string]string
}

// Answer is Horizon's verdict on a Question.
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
func Ask(policies horizon.Policies, q Question) (Answer, error) {
	service, ok := policies.Service(q.Service)
	if !ok {
		return Answer{}, fmt.Errorf("this Horizon has no service %q; %s", q.Service, diag.Suggest(q.Service, policies.Names()))
	}
	rules, err := policies.Rules(service, nil)
	if err != nil {
		return Answer{}, err
	}
	explain := func(user horizon.User) oslo.Step {
		if rules.Resolve(q.Rule) == nil {
			return oslo.Step{Check: "rule:" + q.Rule, Verdict: oslo.Allow, Reason: "no such rule, and Horizon allows what no rule decides"}
		}
		request := user.Request()
		maps.Copy(request.Target, q.Target)
		return rules.Evaluator(request).Explain(q.Rule)
	}
	why := explain(q.User)
	answer := Answer{Roles: q.User.Roles, Service: service.Name, Rule: q.Rule, Verdict: why.Verdict, Why: why}
	if rules.Lookup(q.Rule) == nil {
		answer.Warnings = append(answer.Warnings, unknownRule(service, rules, q.Rule))
	}
	full := q.User
	if full.Roles = horizon.Implied(full.Roles); !slices.Equal(full.Roles, q.User.Roles) {
		if verdict := explain(full).Verdict; verdict != why.Verdict {
			answer.Warnings = append(answer.Warnings, fmt.Sprintf(
				"a stock Keystone makes this %s, for which the answer is %q; add --implied to ask that way", strings.Join(full.Roles, ","), verdict))
		}
	}
	return answer, nil
}

func unknownRule(service horizon.Service, rules horizon.Rules, name string) string {
	fix := "check its spelling and its service"
	if near := diag.Nearest(name, rules.Names()); near != "" {
		fix = fmt.Sprintf("did you mean %q?", near)
	}
	if i := slices.IndexFunc(rules.Defaults, func(d oslo.Default) bool { return d.Old.Name == name }); i >= 0 {
		fix = fmt.Sprintf("it is now called %q", rules.Defaults[i].Name)
	}
	return fmt.Sprintf("%s has no rule %q; %s", service.Name, name, fix)
}
