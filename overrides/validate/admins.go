package validate

import (
	"fmt"
	"slices"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/oslo"
)

// checkAdministrators warns where the overrides open a rule that says who is an
// administrator to ordinary users. Such a rule is one that others build on, and
// that the stock policy lets an administrator pass but no ordinary user.
func (s *serviceCheck) checkAdministrators() {
	// These are the roles that nearly everyone holds, _member_ in older clouds. The last stands for any other.
	ordinary := [][]string{{"member"}, {"_member_"}, {"reader"}, {"*"}}
	type view struct{ before, after func(string) oslo.Verdicts }
	var views []view
	for _, otherProject := range []bool{false, true} {
		user := enforcer.User{Domain: "default", Implied: true, OtherProject: otherProject}
		views = append(views, view{s.stock.Verdicts(user, ordinary), s.rules.Verdicts(user, ordinary)})
	}
	passes := func(verdicts oslo.Verdicts) bool {
		for user := range ordinary {
			if verdicts.Of(user) == oslo.Allow {
				return true
			}
		}
		return false
	}
	warned := map[*oslo.Definition]bool{}
	for _, name := range s.sharedRules() {
		opened := slices.IndexFunc(views, func(v view) bool { return !passes(v.before(name)) && passes(v.after(name)) })
		if opened < 0 || !s.admitsAdministrators(name) {
			continue
		}
		reachable := s.rules.Reachable(name)
		i := slices.IndexFunc(reachable, func(def *oslo.Definition) bool { return s.ours[def.File] })
		if i < 0 || warned[reachable[i]] {
			continue
		}
		warned[reachable[i]] = true
		s.warnRule(reachable[i].File, written(reachable[i]),
			fmt.Sprintf("it makes nearly everyone an administrator, as ordinary users now pass %q%s", name, []string{"", " in every project"}[opened]),
			"name a role that few users hold, or override just the rules that you mean to open")
	}
}

// sharedRules lists the stock rules that guard no call of their own or that
// others refer to. Those that are overridden come first.
func (s *serviceCheck) sharedRules() []string {
	shared := map[string]bool{}
	for _, name := range s.stock.Names() {
		if d := s.stock.Default(name); d != nil && d.Base {
			shared[name] = true
		}
		for _, target := range s.stock.Lookup(name).References() {
			shared[target] = true
		}
	}
	var overridden, others []string
	for _, name := range s.stock.Names() {
		if shared[name] && s.ours[s.rules.Lookup(name).File] {
			overridden = append(overridden, name)
		} else if shared[name] {
			others = append(others, name)
		}
	}
	return append(overridden, others...)
}

// admitsAdministrators reports whether an administrator passes a stock rule with
// a token of some scope. It asks as the API does, since Horizon has no system scope.
func (s *serviceCheck) admitsAdministrators(name string) bool {
	api := s.stock.AsAPI()
	return slices.ContainsFunc(enforcer.Scopes(), func(scope enforcer.Scope) bool {
		admin := enforcer.User{Roles: []string{"admin"}, Domain: "default", Implied: true, Scope: scope}
		// The rule's own text decides here, whatever a service exempts administrators from.
		passes := func(rules *enforcer.Rules) bool {
			return rules.Evaluator(rules.Request(admin)).Verdict(name) == oslo.Allow
		}
		return passes(api) || passes(s.stock)
	})
}
