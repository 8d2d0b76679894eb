package firewalld

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"portcullis/render/firewall/lockout"
	"portcullis/render/firewall/sockets"
	"portcullis/unitstate/policy"
)

// The admin's own rules are the zones' targets, ports, protocols, services and plain rich rules.

// Filter implements lockout.FrontEnd. In a zone, a rule that refuses beats one that accepts.
func (b Backend) Filter(ctx context.Context) lockout.Filter {
	z, byZone := b.zonesInUse(ctx)
	return func(peer sockets.Peer, link string) bool {
		matching := slices.DeleteFunc(slices.Clone(byZone[z.of(link, peer.Remote.Addr())]), func(r lockout.Rule) bool { return !r.Matches(peer, link) })
		return len(matching) > 0 && !slices.ContainsFunc(matching, func(r lockout.Rule) bool { return !r.Allows })
	}
}

// Rules implements lockout.FrontEnd.
func (b Backend) Rules(ctx context.Context) (rules []lockout.Rule) {
	z, byZone := b.zonesInUse(ctx)
	for _, zone := range slices.Sorted(maps.Keys(byZone)) {
		for _, rule := range byZone[zone] {
			rule.Text = fmt.Sprintf("zone %s: %s", zone, rule.Text)
			rules = append(rules, z.bind(zone, rule)...)
		}
	}
	return rules
}

// zonesInUse reads the rules of the default zone, and of those that have an
// interface or a source. If firewalld fails to answer, there are none.
func (b Backend) zonesInUse(ctx context.Context) (zones, map[string][]lockout.Rule) {
	bus, err := b.connect(ctx)
	if err != nil {
		return zones{}, nil
	}
	defer bus.close()
	z, byZone := bus.zones(), map[string][]lockout.Rule{}
	for zone := range z.interfaces {
		if len(z.bind(zone, lockout.Rule{})) > 0 {
			byZone[zone] = bus.zoneRules(zone)
		}
	}
	if bus.err != nil {
		return zones{}, nil
	}
	return z, byZone
}

// bind returns a zone's rule once for each way in which a packet can fall in that zone.
func (z zones) bind(zone string, rule lockout.Rule) []lockout.Rule {
	const mostSources = 64 // an ipset may hold thousands, and each is tried against the policy
	var bound []lockout.Rule
	if zone == z.defaultZone {
		bound = append(bound, rule)
	}
	for _, link := range z.interfaces[zone] {
		onLink := rule
		onLink.Ingress = link
		bound = append(bound, onLink)
	}
	for _, source := range z.sources[zone].Prefixes() {
		fromSource := rule
		if source.Bits() > rule.Source.Bits() {
			fromSource.Source = source
		}
		if len(bound) < mostSources && (!rule.Source.IsValid() || rule.Source.Overlaps(source)) {
			bound = append(bound, fromSource)
		}
	}
	return bound
}

func (b *bus) zoneRules(zone string) []lockout.Rule {
	s := ask[settings](b, mainPath, "zone.getZoneSettings2", zone)
	rules := opened(s)
	if setting[string](s, keyTarget) == "ACCEPT" {
		rules = append(rules, lockout.Rule{Text: "target ACCEPT", Allows: true, Direction: policy.In})
	}
	for _, name := range setting[[]string](s, "services") {
		rules = append(rules, b.serviceRules(name)...)
	}
	for _, text := range setting[[]string](s, "rules_str") {
		rules = append(rules, parseRichRule(text, b.serviceRules)...)
	}
	return rules
}

// serviceRules returns the rules that a service stands for, with those of the services that it includes.
func (b *bus) serviceRules(name string) []lockout.Rule {
	var rules []lockout.Rule
	for names, i := []string{name}, 0; i < len(names); i++ {
		s := ask[settings](b, mainPath, "getServiceSettings2", names[i])
		var destinations []netip.Prefix // one for each family that the service is kept to
		for _, text := range slices.Sorted(maps.Values(setting[map[string]string](s, "destination"))) {
			if prefix, err := policy.ParsePrefix(text); err == nil {
				destinations = append(destinations, prefix)
			}
		}
		if destinations == nil {
			destinations = []netip.Prefix{{}}
		}
		for _, rule := range opened(s) {
			for _, rule.Destination = range destinations {
				rule.Text = "service " + name
				rules = append(rules, rule)
			}
		}
		names = append(names, without(setting[[]string](s, "includes"), names)...)
	}
	return rules
}

// opened returns a rule for each of the ports and protocols that a zone or a service lists.
func opened(s settings) []lockout.Rule {
	var rules []lockout.Rule
	add := func(text, protocolName string, ports ...policy.PortRange) {
		if protocol, err := policy.ParseProtocol(protocolName); err == nil {
			rules = append(rules, lockout.Rule{Text: text, Allows: true, Direction: policy.In, Protocol: protocol, Ports: ports})
		}
	}
	for _, p := range setting[[]port](s, keyPorts) {
		if ports, err := policy.ParsePortRange(p.Port); err == nil {
			add("port "+p.Port+"/"+p.Protocol, p.Protocol, ports)
		}
	}
	for _, protocol := range setting[[]string](s, "protocols") {
		add("protocol "+protocol, protocol)
	}
	return rules
}

// parseRichRule returns no rule for one that it does not wholly understand.
func parseRichRule(text string, service func(name string) []lockout.Rule) []lockout.Rule {
	rule, services := lockout.Rule{Text: text, Direction: policy.In}, []lockout.Rule(nil)
	var element string
	before, rest, _ := strings.Cut(text, ` prefix="`) // a log's prefix may hold any words
	_, after, _ := strings.Cut(rest, `"`)
	for word := range strings.FieldsSeq(before + after) {
		key, value, isSetting := strings.Cut(word, "=")
		value = strings.Trim(value, `"`)
		var err error
		switch {
		case word == "accept", word == "drop", word == "reject":
			if rule.Allows = word == "accept"; services == nil {
				return []lockout.Rule{rule}
			}
			for i, part := range services {
				services[i] = rule
				services[i].Protocol, services[i].Ports, services[i].Destination = part.Protocol, part.Ports, cmp.Or(rule.Destination, part.Destination)
			}
			return services
		case !isSetting:
			if element = word; !slices.Contains([]string{"rule", "source", "destination", "service", "port", "protocol", "log", "limit"}, word) {
				return nil
			}
		case element == "log", element == "limit", key == "priority":
		case key == "family":
			if rule.Source = policy.IPv4.Everything(); value == "ipv6" {
				rule.Source = policy.IPv6.Everything()
			}
		case element == "source":
			rule.Source, err = policy.ParsePrefix(value)
		case element == "destination":
			rule.Destination, err = policy.ParsePrefix(value)
		case element == "service":
			services = append([]lockout.Rule{}, service(value)...)
		case key == "protocol", element == "protocol":
			rule.Protocol, err = policy.ParseProtocol(value)
		default:
			rule.Ports = make([]policy.PortRange, 1)
			rule.Ports[0], err = policy.ParsePortRange(value)
		}
		if err != nil {
			return nil
		}
	}
	return nil
}
