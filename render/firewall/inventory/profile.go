package inventory

import (
	"cmp"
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

func readSettings(reader *rulespec.Reader, node yamlnode.Node) settings {
	fields := node.Fields("ports", "firewall", "policy")
	s := settings{ports: reader.Services(fields["ports"])}
	lines := map[string]int{}
	for _, rule := range reader.Rules(fields["firewall"].Fields("rules")["rules"]) {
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
	for _, pair := range fields["policy"].Pairs() {
		s.zonePolicies = append(s.zonePolicies, readZonePolicy(reader, pair))
	}
	return s
}

func readZonePolicy(reader *rulespec.Reader, pair yamlnode.Pair) policy.ZonePolicy {
	known := len(reader.Problems)
	fields := pair.Value.Fields("target", "ingress", "egress", "ports")
	zone := func(key string) string { return strings.TrimSpace(fields[key].Fields("name")["name"].Text()) }
	zonePolicy := policy.ZonePolicy{
		Name:    pair.Name,
		Origin:  rulespec.OriginOf(pair.Key),
		Target:  cmp.Or(strings.ToUpper(rulespec.Word(fields["target"])), "CONTINUE"),
		Ingress: zone("ingress"),
		Egress:  zone("egress"),
		Ports:   reader.Services(fields["ports"]),
	}
	if len(reader.Problems) == known {
		rulespec.Check(pair.Key, zonePolicy.Check())
	}
	if zonePolicy.Target == "ACCEPT" && len(zonePolicy.Ports) > 0 {
		reader.Warn(pair.Key, fmt.Sprintf("policy %q passes every port, as its target is ACCEPT", pair.Name),
			"use CONTINUE to pass only those listed")
	}
	return zonePolicy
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
	if strings.Trim(key, "-") == "" {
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
type profiles struct{ byName map[string]*profile }

type profile struct {
	settings settings
	inherit  yamlnode.Node // cleared once settings has what it inherits
}

func readProfiles(reader *rulespec.Reader, node yamlnode.Node) *profiles {
	all := &profiles{byName: map[string]*profile{}}
	pairs := node.Pairs()
	for _, pair := range pairs {
		fields := pair.Value.Fields("inherit", "host", "engine", "concurrency")
		all.byName[pair.Name] = &profile{settings: readSettings(reader, fields["host"]), inherit: fields["inherit"]}
	}
	for _, pair := range pairs {
		all.fold(all.byName[pair.Name], []string{pair.Name})
	}
	return all
}

// fold gives p what it inherits. The chain names the profiles that led to p, and p itself.
func (all *profiles) fold(p *profile, chain []string) {
	inherit := p.inherit
	p.inherit = yamlnode.Node{}
	name := strings.TrimSpace(inherit.Text())
	parent := all.byName[name]
	switch {
	case name == "":
	case slices.Contains(chain, name):
		inherit.Fail(fmt.Sprintf("profiles inherit in a circle: %q", append(chain, name)), `remove one "inherit"`)
	case parent == nil:
		all.failUnknown(inherit, name)
	default:
		all.fold(parent, append(chain, name))
		p.settings = p.settings.over(parent.settings)
	}
}

// selected returns the settings of the profile that a host names. Cargoship's own
// generator names a profile after the host's role, whether or not there is one.
func (all *profiles) selected(node, role yamlnode.Node) settings {
	name := strings.TrimSpace(node.Text())
	if p := all.byName[name]; p != nil {
		return p.settings
	}
	if name != "" && name != role.Text() {
		all.failUnknown(node, name)
	}
	return settings{}
}

func (all *profiles) failUnknown(at yamlnode.Node, name string) {
	fix := `define it under "spec.config.profiles"`
	if len(all.byName) > 0 {
		fix = diag.Suggest(name, slices.Collect(maps.Keys(all.byName)))
	}
	at.Fail(fmt.Sprintf("profile %q is not defined", name), fix)
}
