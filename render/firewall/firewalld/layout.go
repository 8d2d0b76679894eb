package firewalld

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/godbus/dbus/v5"

	"portcullis/unitstate/policy"
)

// A policy's name may have 18 characters. Making one, or an ipset, costs a reload,
// so some spares are made at the start and are then given to whatever needs them.
const (
	namePrefix  = "portcullis-"
	unitsPolicy = namePrefix + "units"
	inPolicy    = namePrefix + "in"
	outPolicy   = namePrefix + "out"
	spares      = 4

	// signature is the description by which a policy is known to be ours.
	signature = "Managed by Portcullis. Changes are overwritten."
	// A positive priority runs after the zones' own rules and before their targets:
	// the admin's explicit denies win, but a zone's default does not.
	priority = 30000
)

func forwardPolicy(n int) string { return fmt.Sprintf("%sfwd%d", namePrefix, n) }

func ipsetName(family policy.Family, n int) string {
	return fmt.Sprintf("%sv%d-%d", namePrefix, family, n)
}

func isOurs(policy settings) bool { return setting[string](policy, keyDescription) == signature }
func isOurIPSet(name string) bool { return strings.HasPrefix(name, namePrefix+"v") }

// content is the part of a policy that we set. One with no zones is inactive.
type content struct {
	target          string
	ingress, egress []string
	rules           []string
	ports           []port
}

func allowing(w zonePair, rules []rule) content {
	c := content{target: "CONTINUE", rules: ruleTexts(rules)}
	if w != (zonePair{}) {
		c.ingress, c.egress = []string{w.ingress}, []string{w.egress}
	}
	return c
}

func contentOf(s settings) content {
	return content{
		setting[string](s, keyTarget), setting[[]string](s, keyIngress), setting[[]string](s, keyEgress),
		setting[[]string](s, keyRules), setting[[]port](s, keyPorts),
	}
}

func (c content) equal(other content) bool {
	return c.target == other.target && c.sameZones(other) && sameItems(c.rules, other.rules) && sameItems(c.ports, other.ports)
}

func (c content) sameZones(other content) bool {
	return sameItems(c.ingress, other.ingress) && sameItems(c.egress, other.egress)
}

// runtime returns the settings that can be changed without a reload.
func (c content) runtime() settings {
	return settings{
		keyIngress: dbus.MakeVariant(c.ingress), keyEgress: dbus.MakeVariant(c.egress),
		keyRules: dbus.MakeVariant(c.rules), keyPorts: dbus.MakeVariant(c.ports),
	}
}

func (c content) permanent() settings {
	s := c.runtime()
	s[keyTarget] = dbus.MakeVariant(c.target)
	return s
}

// zonePolicyContent returns a policy of a Cargoship inventory's as it was written.
func zonePolicyContent(zp policy.ZonePolicy) content {
	c := content{target: zp.Target, ingress: []string{zp.Ingress}, egress: []string{zp.Egress}}
	for _, protocol := range []policy.Protocol{policy.TCP, policy.UDP, policy.SCTP, policy.DCCP} {
		var ranges []policy.PortRange
		for _, service := range zp.Ports {
			if service.Protocol == protocol || service.Protocol == policy.AnyProtocol && (protocol == policy.TCP || protocol == policy.UDP) {
				ranges = append(ranges, service.Ports)
			}
		}
		for _, r := range joinPorts(ranges) { // as firewalld would, so that they read back the same
			c.ports = append(c.ports, port{r.String(), string(protocol)})
		}
	}
	return c
}

// layout is the policies and ipsets that are ours, by name.
type layout struct {
	policies map[string]content
	ipsets   map[string][]string
}

func newLayout() layout { return layout{map[string]content{}, map[string][]string{}} }

func (l layout) uses(ipset string) bool {
	for _, c := range l.policies {
		if slices.ContainsFunc(c.rules, func(rule string) bool { return strings.Contains(rule, `"`+ipset+`"`) }) {
			return true
		}
	}
	return false
}

// arrange assigns every allow to a policy. What is in force is not moved, and a new
// list gets an ipset that no rule uses, since firewalld empties one to refill it.
func arrange(a *allows, units []rule, zonePolicies []policy.ZonePolicy, runtime, permanent layout) layout {
	l := newLayout()
	for _, family := range []policy.Family{policy.IPv4, policy.IPv6} {
		for n := 1; n <= spares; n++ {
			l.ipsets[ipsetName(family, n)] = nil
		}
	}
	for name := range runtime.ipsets {
		l.ipsets[name] = nil
	}
	for _, wanted := range a.lists {
		for _, name := range slices.Sorted(maps.Keys(runtime.ipsets)) {
			if sameItems(runtime.ipsets[name], wanted.entries) && (wanted.ipset == "" || runtime.uses(name)) {
				wanted.ipset = name
			}
		}
		if wanted.ipset != "" {
			l.ipsets[wanted.ipset] = wanted.entries
		}
	}
	for _, wanted := range a.lists {
		for n := 1; wanted.ipset == ""; n++ {
			if name := ipsetName(wanted.family, n) + wanted.suffix; l.ipsets[name] == nil && !runtime.uses(name) && !permanent.uses(name) {
				wanted.ipset, l.ipsets[name] = name, wanted.entries
			}
		}
	}

	inbound, outbound := zonePair{anyZone, hostZone}, zonePair{hostZone, anyZone}
	l.policies[unitsPolicy] = allowing(inbound, units)
	l.policies[inPolicy] = allowing(inbound, a.rules[inbound])
	l.policies[outPolicy] = allowing(outbound, a.rules[outbound])
	for _, zp := range zonePolicies {
		l.policies[zp.Name] = zonePolicyContent(zp)
	}
	pairs := slices.SortedFunc(maps.Keys(a.rules), func(x, y zonePair) int {
		return cmp.Or(cmp.Compare(x.ingress, y.ingress), cmp.Compare(x.egress, y.egress))
	})
	l.arrangeForward(a, without(pairs, []zonePair{inbound, outbound}), runtime)
	return l
}

func (l layout) arrangeForward(a *allows, pairs []zonePair, runtime layout) {
	var free, leaving []string
	for n := 1; ; n++ {
		name := forwardPolicy(n)
		have, exists := runtime.policies[name]
		if !exists && n > spares && len(free)+len(leaving) >= len(pairs) {
			break
		}
		l.policies[name] = allowing(zonePair{}, nil)
		if i := slices.IndexFunc(pairs, func(w zonePair) bool { return allowing(w, nil).sameZones(have) }); i >= 0 {
			l.policies[name] = allowing(pairs[i], a.rules[pairs[i]])
			pairs = slices.Delete(pairs, i, i+1)
		} else if len(have.rules) == 0 {
			free = append(free, name)
		} else {
			leaving = append(leaving, name)
		}
	}
	free = append(free, leaving...)
	for i, w := range pairs {
		l.policies[free[i]] = allowing(w, a.rules[w])
	}
}
