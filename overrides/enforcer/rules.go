package enforcer

import (
	"fmt"
	"slices"
	"strings"

	"portcullis/overrides/oslo"
)

// Rules are one service's rules, as they are enforced. They are not safe for concurrent use.
type Rules struct {
	*oslo.Set
	Service  Service
	Behavior Behavior
	// Defaults are the service's default rules; nil in the older JSON layout.
	Defaults []oslo.Default
	// Files are the policy files, in the order that they load.
	Files []*oslo.File

	defaults map[string]*oslo.Default
	requests map[requestKey]oslo.Request
}

func newRules(s Service, b Behavior, defaults []oslo.Default, files []*oslo.File) *Rules {
	r := &Rules{
		Set: oslo.NewSet(s.Defaults, defaults, files, b.Options), Service: s, Behavior: b, Defaults: defaults, Files: files,
		defaults: map[string]*oslo.Default{}, requests: map[requestKey]oslo.Request{},
	}
	for i := range defaults {
		r.defaults[defaults[i].Name] = &defaults[i]
	}
	return r
}

// Without returns the rules as they are without some of their files.
func (r *Rules) Without(drop func(*oslo.File) bool) *Rules {
	return newRules(r.Service, r.Behavior, r.Defaults, slices.DeleteFunc(slices.Clone(r.Files), drop))
}

// AsAPI returns the same rules as the service itself would enforce them.
func (r *Rules) AsAPI() *Rules {
	api := *r
	api.Behavior.API, api.requests = true, map[requestKey]oslo.Request{}
	return &api
}

// Default returns the default rule of that name, or nil.
func (r *Rules) Default(name string) *oslo.Default { return r.defaults[name] }

// Successors lists the default rules whose deprecated name is name, apart from itself.
func (r *Rules) Successors(name string) []string {
	var names []string
	for _, d := range r.Defaults {
		if d.Old.Name == name && d.Name != name {
			names = append(names, d.Name)
		}
	}
	return names
}

// Explain gives the verdict of a rule for a user, and the way to it.
func (r *Rules) Explain(user User, name string) oslo.Step {
	if verdict, reason := r.beforeEvaluation(user, name); reason != "" {
		return oslo.Step{Check: "rule:" + name, Verdict: verdict, Reason: reason}
	}
	return r.Evaluator(r.Request(user)).Explain(name)
}

// Verdicts returns a function that gives a rule's verdicts for many users, who
// are each like user but have one of the sets of roles.
func (r *Rules) Verdicts(user User, roleSets [][]string) func(name string) oslo.Verdicts {
	held := make([][]string, len(roleSets))
	for i, roles := range roleSets {
		user.Roles = roles
		held[i] = user.HeldRoles()
	}
	group := r.Group(r.Request(user), held)
	return func(name string) oslo.Verdicts {
		if verdict, reason := r.beforeEvaluation(user, name); reason != "" {
			return oslo.Everyone(verdict)
		}
		return group.Verdicts(name)
	}
}

// beforeEvaluation returns a verdict that no rule's text has a part in, with its
// reason. The reason is empty when there is no such verdict.
func (r *Rules) beforeEvaluation(user User, name string) (oslo.Verdict, string) {
	if !r.Behavior.API && r.Resolve(name) == nil {
		return oslo.Allow, "no such rule, and Horizon allows what no rule decides"
	}
	d := r.defaults[name]
	if d == nil || len(d.Scopes) == 0 || !r.Behavior.EnforceScope {
		return oslo.Deny, ""
	}
	scope, verdict, note := user.scope(), oslo.Deny, ""
	if r.Behavior.horizonPassesOtherScopes() {
		scope, verdict, note = ProjectScope, oslo.Allow, ", which Horizon leaves to the API"
	} else if !r.Behavior.API {
		scope, note = DomainScope, ", as which oslo.policy sees every token in this Horizon"
	}
	if slices.Contains(d.Scopes, string(scope)) {
		return oslo.Deny, ""
	}
	return verdict, fmt.Sprintf("its scope_types are %s, not %s%s", strings.Join(d.Scopes, " and "), scope, note)
}
