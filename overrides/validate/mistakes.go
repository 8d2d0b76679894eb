package validate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/oslo"
	"portcullis/unitstate/diag"
)

// checkRoles warns of role:X where X is the name of a rule and, as far as the
// policy shows, of no role.
func (s *serviceCheck) checkRoles(file *oslo.File, rule oslo.Rule) {
	for word := range strings.FieldsSeq(rule.Text) {
		name, isRole := strings.CutPrefix(strings.Trim(word, "()"), "role:")
		if !isRole {
			continue
		}
		// A rule may well be named for the role that it asks for.
		def, role := s.rules.Lookup(name), strings.ToLower(name)
		if def != nil && !s.stockRoles[role] && !slices.Contains(def.Roles(), role) {
			s.warnRule(file, rule, fmt.Sprintf("%q asks for a role, but %q is the name of a rule", "role:"+name, name), fmt.Sprintf("write %q", "rule:"+name))
		}
	}
}

// checkFields warns of each %(field)s that Horizon never fills in, unless the
// override only repeats the stock rule.
func (s *serviceCheck) checkFields(file *oslo.File, rule oslo.Rule) {
	if s.rules.Behavior.API {
		return
	}
	var warned []string
	for _, field := range oslo.Fields(rule.Text) {
		if s.rules.HorizonSupplies(field) || slices.Contains(warned, field) || s.repeatsStock(rule) || s.warningsFull() {
			continue
		}
		warned = append(warned, field)
		fix := "the API may, so ask with --service " + s.service.Project
		if near := diag.Nearest(field, slices.Sorted(maps.Keys(s.rules.Request(enforcer.User{}).Target))); near != "" && !slices.Contains(s.stock.Fields(), field) {
			fix = fmt.Sprintf("did you mean %q?", "%("+near+")s")
		}
		s.warnRule(file, rule, fmt.Sprintf("Horizon never supplies %q for %s, so that check is always false there", "%("+field+")s", s.service.Name), fix)
	}
}

// repeatsStock reports whether an override means the same as the rule that it
// replaces, or as the default's own text, which generated samples show.
func (s *serviceCheck) repeatsStock(rule oslo.Rule) bool {
	d := s.stock.Default(rule.Name)
	return s.meansSameAsStock(rule) || d != nil && s.rules.Equivalent(rule.Text, d.Text)
}

func (s *serviceCheck) meansSameAsStock(rule oslo.Rule) bool {
	stock := s.stock.Lookup(rule.Name)
	return stock != nil && s.rules.Equivalent(rule.Text, stock.Text)
}
