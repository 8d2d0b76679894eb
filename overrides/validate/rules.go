package validate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/oslo"
	"portcullis/unitstate/diag"
)

// maxHints is how many undefined names of one service get a "did you mean".
const maxHints = 50

// serviceCheck examines the overrides of one service among its other rules.
type serviceCheck struct {
	*checker
	service enforcer.Service
	// rules has the overrides, and stock is without them.
	rules, stock *enforcer.Rules
	ours         map[*oslo.File]bool
	// inHorizon returns the dashboard's rules for the service, or nil if it has none.
	inHorizon func() *enforcer.Rules
	// deprecated holds the old names that the defaults still honour.
	deprecated map[string]bool
	// stockRoles holds Keystone's own roles, and those that the stock rules name.
	stockRoles map[string]bool
	// used holds the names that the overrides refer to.
	used map[string]bool
	// partial is set when a file could not be read, and may define any name.
	partial bool
	hints   int
}

func (c *checker) checkService(service enforcer.Service, overrides []*override) {
	s := serviceCheck{checker: c, service: service, ours: map[*oslo.File]bool{}, used: map[string]bool{}}
	s.inHorizon = sync.OnceValue(func() *enforcer.Rules { return c.horizonRules(service) })
	byPath := map[string]*oslo.File{}
	var files []*oslo.File
	for _, o := range overrides {
		byPath[o.path], s.ours[o.file], files = o.file, true, append(files, o.file)
		s.partial = s.partial || o.unread
	}
	base := c.opts.Base.With(c.opts.Base.InactiveFiles(service), nil)
	var err error
	if s.rules, err = base.Rules(service, byPath); err != nil {
		s.reportStock(err)
	}
	s.gatherStock()
	for _, file := range files {
		for _, rule := range file.Rules {
			s.checkReferences(file, rule)
			s.checkRoles(file, rule)
			s.checkFields(file, rule)
		}
	}
	for _, fault := range s.rules.Faults(files) {
		s.refuseFault(fault)
	}
	s.checkAdministrators()
	for _, file := range files {
		for rule, winner := range s.rules.Winners(file) {
			s.checkName(file, *rule, winner)
		}
	}
}

func (c *checker) horizonRules(service enforcer.Service) *enforcer.Rules {
	if c.opts.Horizon == nil {
		return nil
	}
	policies := c.opts.Horizon()
	service, ok := policies.Service(service.Project)
	if !ok {
		return nil
	}
	rules, _ := policies.With(policies.InactiveFiles(service), nil).Rules(service, nil) // those that could be read
	return rules
}

// reportStock reports files that were there before the overrides, and cannot be
// read. Horizon would copy them and then allow everything. A service's own stay
// as they are, whatever is staged beside them.
func (s *serviceCheck) reportStock(err error) {
	var problems diag.Problems
	problems.Add(err)
	for _, p := range problems {
		if s.rules.Behavior.API {
			s.addWarning(p)
		} else {
			s.addProblem(p)
		}
	}
	s.partial = true
}

func (s *serviceCheck) gatherStock() {
	s.stock = s.rules.Without(func(file *oslo.File) bool { return s.ours[file] })
	s.deprecated = map[string]bool{}
	for _, d := range s.stock.Defaults {
		s.deprecated[d.Old.Name] = true
	}
	s.stockRoles = map[string]bool{"admin": true, "manager": true, "member": true, "reader": true, "service": true}
	for _, name := range s.stock.Names() {
		for _, role := range s.stock.Lookup(name).Roles() {
			s.stockRoles[role] = true
		}
	}
}

// stockUnknown reports whether there is nothing to tell the service's own rules from misspelt ones.
func (s *serviceCheck) stockUnknown() bool {
	return len(s.stock.Defaults) == 0 && (s.rules.Behavior.API || len(s.stock.Files) == 0)
}

// nearest returns a fix that names the closest of the service's own rules,
// or of the others given, or else returns otherwise.
func (s *serviceCheck) nearest(name string, others []oslo.Rule, otherwise string) string {
	known := s.stock.Names()
	for _, rule := range others[:min(len(others), 1000)] {
		known = append(known, rule.Name)
	}
	return diag.SuggestOr(name, known, otherwise)
}

func (s *serviceCheck) checkReferences(file *oslo.File, rule oslo.Rule) {
	var reported []string
	api := s.rules.Behavior.API
	for _, name := range rule.References() {
		if s.rules.Lookup(name) != nil {
			s.used[name] = true
			continue
		}
		if s.partial || len(reported) == maxHints || slices.Contains(reported, name) {
			continue
		}
		switch reported = append(reported, name); {
		case api && s.stockUnknown():
			s.warnRule(file, rule, fmt.Sprintf("it refers to %q, which only %s itself could define", name, s.service.Project),
				fmt.Sprintf(`make sure that "oslopolicy-policy-generator --namespace %s" lists it`, s.service.Project))
		case api && s.inHorizon() == nil:
			s.warnRule(file, rule, fmt.Sprintf("it refers to %q, which is not defined for %s", name, s.service.Name), s.undefinedFix(name, file))
		case api && s.inHorizon().Lookup(name) != nil:
			s.warnRule(file, rule, fmt.Sprintf("it refers to %q, which Horizon defines and %s does not", name, s.service.Project), "define it in the overrides")
		default:
			s.refuseRule(file, rule, fmt.Sprintf("it refers to %q, which is not defined for %s", name, s.service.Name), s.undefinedFix(name, file))
		}
	}
}

func (s *serviceCheck) undefinedFix(name string, file *oslo.File) string {
	const fix = "define it, or correct the name"
	if s.hints++; s.hints > maxHints {
		return fix
	}
	return s.nearest(name, file.Rules, fix)
}

// refuseFault reports a fault at the first override that has a part in it.
// One among the packaged rules alone is not the archive's doing.
func (s *serviceCheck) refuseFault(fault oslo.Fault) {
	i := slices.IndexFunc(fault.Rules, func(def *oslo.Definition) bool { return s.ours[def.File] })
	if i < 0 {
		return
	}
	def := fault.Rules[i]
	rule := written(def)
	switch fault.Kind {
	case oslo.Cycle:
		var ring []string
		for _, member := range slices.Concat(fault.Rules[i:], fault.Rules[:i+1]) {
			ring = append(ring, fmt.Sprintf("%q", member.Name))
		}
		s.refuseRule(def.File, rule, "it makes a cycle, "+strings.Join(ring, " -> "), "remove one of these references")
	case oslo.TooDeep:
		s.refuseRule(def.File, rule, fmt.Sprintf("with its references it nests more than %d levels deep", oslo.MaxDepth), "flatten it")
	case oslo.TooLarge:
		s.refuseRule(def.File, rule, fmt.Sprintf("with its references it comes to more than %d checks", oslo.MaxChecks), "simplify it")
	}
}

// written returns a definition under the name that its file gives it.
func written(def *oslo.Definition) oslo.Rule {
	return oslo.Rule{Name: cmp.Or(def.Via, def.Name), Text: def.Text, Line: def.Line}
}

// IsProtected reports whether changing the rule of that name needs Options.AllowProtected.
func IsProtected(name string) bool { return name == "admin_required" || name == "cloud_admin" }

func (s *serviceCheck) checkName(file *oslo.File, rule oslo.Rule, winner *oslo.Definition) {
	if IsProtected(rule.Name) && !s.opts.AllowProtected && !s.meansSameAsStock(rule) {
		s.refuseRule(file, rule, "it is protected, as it decides who is an administrator", "remove it, or allow it with --allow-protected (in a charm, allow-protected in render.yaml)")
		return
	}
	if winner.File != file && winner.Text != rule.Text && !s.warningsFull() {
		warn := s.warnIdle
		if s.ours[winner.File] {
			warn = s.warnRule
		}
		warn(file, rule, "it has no effect, as "+winner.Origin()+" loads later and sets it too", "keep one of them, or give this file a name that sorts later")
	}
	switch {
	case s.stock.Lookup(rule.Name) != nil:
	case s.deprecated[rule.Name]:
		s.checkDeprecated(file, rule)
	case s.used[rule.Name], s.partial, s.stockUnknown(), IsProtected(rule.Name), rule.Name == "default":
	case !s.warningsFull():
		s.warnIdle(file, rule, fmt.Sprintf("%s has no rule of that name, and no override refers to it", s.service.Name),
			s.nearest(rule.Name, nil, "check its spelling, and its service's folder"))
	}
}

// checkDeprecated tells which rules an override of an old name reaches.
func (s *serviceCheck) checkDeprecated(file *oslo.File, rule oslo.Rule) {
	var successors []string
	for _, d := range s.rules.Defaults {
		if d.Old.Name != rule.Name || s.rules.Lookup(d.Name).Via != rule.Name {
			continue
		}
		successors = append(successors, fmt.Sprintf("%q", d.Name))
		if IsProtected(d.Name) && !s.opts.AllowProtected {
			s.checkName(file, oslo.Rule{Name: d.Name, Text: rule.Text, Line: rule.Line}, s.rules.Lookup(d.Name))
		}
	}
	if len(successors) > 0 {
		s.warnRule(file, rule, "the name is deprecated, and also sets "+strings.Join(successors, ", "), "override the new names instead")
	}
}
