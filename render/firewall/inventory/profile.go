package inventory

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"portcullis/render/firewall/policyfile/rulespec"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/policy"
	"portcullis/unitstate/yamlnode"
)

// settings is the "host" block of a host or a profile.
type settings struct {
	ports        []policy.Service
	rules        []policy.Rule
	zonePolicies []policy.ZonePolicy
}

func (s settings) isEmpty() bool { return len(s.ports)+len(s.rules)+len(s.zonePolicies) == 0 }

func readSettings(reader *rulespec.Reader, node yamlnode.Node) settings {
	fields := rulespec.Fields(node, "ports", "firewall", "policy")
	s := settings{ports: reader.Services(fields["ports"]), zonePolicies: reader.ZonePolicies(fields["policy"])}
	lines := map[string]int{}
	for _, rule := range reader.Rules(rulespec.Fields(fields["firewall"], "rules")["rules"]) {
		key := ruleKey(rule)
		switch line, taken := lines[key]; {
		case !taken:
			lines[key] = rule.Origin.Line
			s.rules = append(s.rules, rule)
		case rule.Name != "":
			reader.Problems.Add(diag.Problem{File: rule.Origin.File, Line: rule.Origin.Line,
				Cause: fmt.Sprintf("rule %q has the name of the rule on line %d", rule.Name, line), Fix: "rename one of them"})
		}
	}
	return s
}

// ruleKey is what makes two rules the same rule: the name, compared as Cargoship
// does it, or all the fields of a rule that has none.
func ruleKey(rule policy.Rule) string {
	if rule.Name == "" {
		return "fields " + rule.Fields()
	}
	key := strings.Map(func(r rune) rune {
		switch {
		case strings.ContainsRune("./ :", r):
			return '-'
		case r == '-' || r == '_' || r >= 'a' && r <= 'z' || r >= '0' && r <= '9':
			return r
		}
		return -1
	}, strings.ToLower(rule.Name))
	if key = strings.Trim(key, "-"); key == "" {
		key = rule.Name // so that names in other scripts stay apart
	}
	return "name " + key
}

// over returns s laid over base. Rules are joined, and those of s win a clash.
// Ports and legacy policies come from base only if s has none.
func (s settings) over(base settings) settings {
	if len(s.ports) == 0 {
		s.ports = base.ports
	}
	if len(s.zonePolicies) == 0 {
		s.zonePolicies = base.zonePolicies
	}
	if len(s.rules) == 0 {
		s.rules = base.rules
		return s
	}
	own := map[string]bool{}
	for _, rule := range s.rules {
		own[ruleKey(rule)] = true
	}
	s.rules = slices.Clip(s.rules)
	for _, rule := range base.rules {
		if !own[ruleKey(rule)] {
			s.rules = append(s.rules, rule)
		}
	}
	return s
}

// profiles is an inventory's profiles, by name.
type profiles map[string]*profile

type profile struct {
	settings settings
	inherit  yamlnode.Node // cleared once settings has what it inherits
}

func readProfiles(reader *rulespec.Reader, node yamlnode.Node) profiles {
	all := profiles{}
	if node.IsList() { // as in early inventories, whose profiles set only the engine's options
		for _, entry := range node.List() {
			all[rulespec.Fields(entry, "name", "engineConfig", "kubeletConfig")["name"].Text()] = &profile{}
		}
		return all
	}
	pairs := node.Pairs()
	for _, pair := range pairs {
		fields := rulespec.Fields(pair.Value, "inherit", "host", "engine", "concurrency")
		all[pair.Name] = &profile{settings: readSettings(reader, fields["host"]), inherit: fields["inherit"]}
	}
	for _, pair := range pairs {
		all.resolve(all[pair.Name], []string{pair.Name})
	}
	return all
}

// resolve gives p what it inherits. The chain names the profiles that led to p, and p itself.
func (all profiles) resolve(p *profile, chain []string) {
	inherit := p.inherit
	p.inherit = yamlnode.Node{}
	name := strings.TrimSpace(inherit.Text())
	parent := all[name]
	switch {
	case name == "":
	case slices.Contains(chain, name):
		inherit.Fail(fmt.Sprintf("profiles inherit in a circle: %q", append(chain, name)), `remove one "inherit"`)
	case parent == nil:
		all.failUnknown(inherit, name)
	default:
		all.resolve(parent, append(chain, name))
		p.settings = p.settings.over(parent.settings)
	}
}

// selected returns the settings of the profile that a host names. Cargoship's own
// generator names a profile after the host's role, whether or not there is one. Any
// other unknown name is refused if it might be a typo for a profile that sets the firewall.
func (all profiles) selected(node, role yamlnode.Node) settings {
	name := strings.TrimSpace(node.Text())
	if p := all[name]; p != nil {
		return p.settings
	}
	setsFirewall := func(p *profile) bool { return !p.settings.isEmpty() }
	if name != "" && name != role.Text() && slices.ContainsFunc(slices.Collect(maps.Values(all)), setsFirewall) {
		all.failUnknown(node, name)
	}
	return settings{}
}

func (all profiles) failUnknown(at yamlnode.Node, name string) {
	at.Fail(fmt.Sprintf("profile %q is not defined", name), diag.Suggest(name, slices.Collect(maps.Keys(all))))
}
