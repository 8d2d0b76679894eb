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

// AsAPI returns the same rules with the requests that the service itself would make.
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

// AdminRule is the rule by which a service decides who is an administrator.
const AdminRule = "context_is_admin"

// exemptsAdmins reports whether an administrator passes every rule unasked, as
// in Neutron until enforce_new_defaults is on.
func (r *Rules) exemptsAdmins() bool {
	return r.Behavior.API && r.Service.Project == "neutron" && !r.Behavior.NewDefaults
}

// RestsOnAdminRule reports whether AdminRule has a part in a definition's verdict
// with no reference to it, as through the credential is_admin.
func (r *Rules) RestsOnAdminRule(def *oslo.Definition) bool {
	return def.Name != AdminRule && r.Request(User{}).IsAdmin == "rule:"+AdminRule &&
		(r.exemptsAdmins() || slices.Contains(def.Credentials(), "is_admin"))
}

// Reachable is the Set's, with AdminRule wherever a verdict rests on it.
func (r *Rules) Reachable(names ...string) []*oslo.Definition {
	found := r.Set.Reachable(names...)
	if slices.ContainsFunc(found, r.RestsOnAdminRule) {
		return r.Set.Reachable(append(slices.Clip(names), AdminRule)...)
	}
	return found
}

// Explain gives the verdict of a rule for a user, and the way to it.
func (r *Rules) Explain(user User, name string) oslo.Step {
	evaluator, step := r.Evaluator(r.Request(user)), oslo.Step{Check: "rule:" + name}
	if step.Verdict, step.Reason = r.beforeEvaluation(user, name); step.Reason == "" {
		step = evaluator.Explain(name)
	}
	if r.exemptsAdmins() && evaluator.IsAdmin() > step.Verdict {
		return oslo.Step{Check: step.Check, Verdict: evaluator.IsAdmin(), Reason: "neutron asks no rule about an administrator while enforce_new_defaults is off"}
	}
	return step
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
		verdict, reason := r.beforeEvaluation(user, name)
		verdicts := oslo.Everyone(verdict)
		if reason == "" {
			verdicts = group.Verdicts(name)
		}
		if r.exemptsAdmins() {
			return verdicts.Or(group.IsAdmin())
		}
		return verdicts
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
