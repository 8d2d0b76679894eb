package firewalld

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"

	"portcullis/render/firewall/backend"
	"portcullis/unitstate/policy"
)

// firewalld takes time in the square of the number of rich rules to add them.
const (
	maxRules = 2000 // for the policy, and again for the units
	// A list of more than maxInline CIDRs goes into an ipset.
	maxInline  = 16
	maxLists   = 32
	maxEntries = 50_000
)

// rule is a rich rule that accepts.
type rule struct {
	family              policy.Family // 0 for both
	source, destination side
	service             string
}

// side is one CIDR or a list of them. The zero value is any address.
type side struct {
	prefix netip.Prefix
	list   *list
}

// list is what an ipset should hold.
type list struct {
	family  policy.Family
	entries []string
	suffix  string // of the ipset's name, which tells its type
	ipset   string // set once it has been given one
}

// String returns the rule as firewalld lists it.
func (r rule) String() string {
	words := []string{"rule"}
	if r.family != 0 {
		words = append(words, fmt.Sprintf(`family="ipv%d"`, r.family))
	}
	for i, s := range []side{r.source, r.destination} {
		if name := [...]string{"source", "destination"}[i]; s.list != nil {
			words = append(words, fmt.Sprintf(`%s ipset=%q`, name, s.list.ipset))
		} else if s.prefix.IsValid() {
			words = append(words, fmt.Sprintf(`%s address="%s"`, name, s.prefix))
		}
	}
	if r.service != "" {
		words = append(words, r.service)
	}
	return strings.Join(append(words, "accept"), " ")
}

func ruleTexts(rules []rule) []string {
	texts := make([]string, len(rules))
	for i, r := range rules {
		texts[i] = r.String()
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// joinPorts joins the ranges that overlap or touch.
func joinPorts(ranges []policy.PortRange) []policy.PortRange {
	var joined []policy.PortRange
	for _, r := range slices.SortedFunc(slices.Values(ranges), policy.PortRange.Compare) {
		if last := len(joined) - 1; last >= 0 && int(r.From) <= int(joined[last].To)+1 {
			joined[last].To = max(joined[last].To, r.To)
		} else {
			joined = append(joined, r)
		}
	}
	return joined
}

// portServices uses rich rules and not firewalld's lists of ports, from which
// removing one range also removes any that it has swallowed.
func portServices(protocol policy.Protocol, ranges []policy.PortRange) []string {
	var services []string
	for _, r := range joinPorts(ranges) {
		services = append(services, fmt.Sprintf(`port port="%s" protocol="%s"`, r, protocol))
	}
	return services
}

// unitRules returns the rules for the units' exposed ranges. They use no ipset,
// so that a port call need never look at one.
func unitRules(units policy.UnitSets) []rule {
	var rules []rule
	add := func(family policy.Family, from netipx.IPRange, services ...string) {
		for _, prefix := range from.Prefixes() {
			if prefix.Bits() == 0 {
				prefix = netip.Prefix{}
			}
			for _, service := range services {
				rules = append(rules, rule{family: family, source: side{prefix: prefix}, service: service})
			}
		}
	}
	for _, group := range units.Groups {
		services := portServices(group.Protocol, group.Ports)
		for _, from := range group.Sources.Ranges {
			add(group.Family, from, services...)
		}
	}
	for family, exposed := range map[policy.Family]policy.Exposed{policy.IPv4: units.IPv4, policy.IPv6: units.IPv6} {
		for protocol, boxes := range map[policy.Protocol][]policy.Box{policy.TCP: exposed.TCP, policy.UDP: exposed.UDP} {
			bySource := map[netipx.IPRange][]policy.PortRange{}
			for _, box := range boxes {
				bySource[box.Addresses] = append(bySource[box.Addresses], box.Ports)
			}
			for from, ranges := range bySource {
				add(family, from, portServices(protocol, ranges)...)
			}
		}
		for _, from := range exposed.Echo {
			add(family, from, `icmp-type name="echo-request"`)
		}
	}
	return joinFamilies(rules)
}

// joinFamilies makes one rule of two that open a port to every address of each family.
func joinFamilies(rules []rule) []rule {
	present := make(map[rule]bool, len(rules))
	for _, r := range rules {
		present[r] = true
	}
	for r := range present {
		v4, v6 := rule{family: policy.IPv4, service: r.service}, rule{family: policy.IPv6, service: r.service}
		if strings.HasPrefix(r.service, "port ") && present[v4] && present[v6] {
			delete(present, v4)
			delete(present, v6)
			present[rule{service: r.service}] = true
		}
	}
	return slices.Collect(maps.Keys(present))
}

// zonePair is the zones that a firewalld policy lies between.
type zonePair struct{ ingress, egress string }

const anyZone, hostZone = "ANY", "HOST"

// allows is the allowing half of the operator's policy, in firewalld's terms.
type allows struct {
	rules map[zonePair][]rule
	count int
	lists []*list
}

func translate(p backend.Policy) (*allows, error) {
	sets := policy.Compile(backend.Allows(p.Written), p.Bindings)
	a := &allows{rules: map[zonePair][]rule{}}
	for _, direction := range []policy.Direction{policy.In, policy.Out, policy.Forward} {
		for _, m := range sets.Chain(direction).Allow {
			if err := a.add(direction, m); err != nil {
				return nil, err
			}
		}
	}
	for w, rules := range a.rules {
		a.rules[w] = joinFamilies(rules)
	}
	return a, nil
}

const translateAdvice = `allow wider ranges and deny the exceptions, which cost firewalld nothing`

func (a *allows) add(direction policy.Direction, m policy.Match) error {
	if m.Boxes != nil {
		byPorts := map[policy.PortRange][]netipx.IPRange{}
		for _, box := range m.Boxes.Boxes {
			byPorts[box.Ports] = append(byPorts[box.Ports], box.Addresses)
		}
		for _, ports := range slices.SortedFunc(maps.Keys(byPorts), policy.PortRange.Compare) {
			m.Boxes, m.Remote, m.Ports = nil, &policy.AddressSet{Ranges: byPorts[ports]}, []policy.PortRange{ports}
			if err := a.add(direction, m); err != nil {
				return err
			}
		}
		return nil
	}

	w := zonePair{cmp.Or(m.Ingress, anyZone), cmp.Or(m.Egress, anyZone)}
	sources := a.sides(m.Family, m.Remote)
	destinations, err := a.localSides(direction, m)
	if err != nil {
		return err
	}
	switch direction {
	case policy.In:
		w = zonePair{anyZone, hostZone}
	case policy.Out:
		w, sources, destinations = zonePair{hostZone, anyZone}, destinations, sources
	case policy.Forward:
	}
	if m.Protocol == policy.AnyProtocol && m.Remote == nil && m.Local == nil && !onInterface(direction, m) {
		sources = []side{{prefix: m.Family.Everything()}} // a rule must match on something
	}
	for _, source := range sources {
		for _, destination := range destinations {
			for _, service := range services(m) {
				a.rules[w] = append(a.rules[w], rule{m.Family, source, destination, service})
				a.count++
			}
		}
	}
	return a.withinLimits()
}

func (a *allows) withinLimits() error {
	switch {
	case a.count > maxRules:
		return fmt.Errorf("the policy's allows come to more than %d rules, which is too many for firewalld; %s", maxRules, translateAdvice)
	case len(a.lists) > maxLists:
		return fmt.Errorf("the policy allows more than %d different long lists of addresses, which is too many for firewalld; %s", maxLists, translateAdvice)
	case slices.ContainsFunc(a.lists, func(l *list) bool { return len(l.entries) > maxEntries }):
		return fmt.Errorf("the policy allows a list of more than %d CIDRs, which is too long for firewalld; %s", maxEntries, translateAdvice)
	}
	return nil
}

func services(m policy.Match) []string {
	switch {
	case len(m.Ports) > 0:
		return portServices(m.Protocol, m.Ports)
	case m.Protocol == policy.AnyProtocol:
		return []string{""}
	case m.ICMPType.IsName():
		return []string{fmt.Sprintf(`icmp-type name="%s"`, m.ICMPType)}
	case m.ICMPType != "":
		return nil // firewalld knows types only by name, and its zones let ICMP in unless told not to
	case m.Protocol == policy.ICMP && m.Family == policy.IPv6:
		return []string{`protocol value="ipv6-icmp"`}
	case m.Protocol == policy.ICMP || m.Protocol.HasPorts():
		return []string{fmt.Sprintf(`protocol value="%s"`, m.Protocol)}
	}
	return []string{fmt.Sprintf(`protocol value="%d"`, m.Protocol.Number(m.Family))} // the host may not know its name
}

// sides returns what, between them, match some addresses; nil stands for all.
func (a *allows) sides(family policy.Family, addresses *policy.AddressSet) []side {
	if addresses == nil {
		return []side{{}}
	}
	prefixes := prefixesOf(addresses)
	if len(prefixes) <= maxInline {
		sides := make([]side, len(prefixes))
		for i, prefix := range prefixes {
			sides[i].prefix = prefix
		}
		return sides
	}
	wanted := &list{family: family}
	for _, prefix := range prefixes {
		wanted.entries = append(wanted.entries, policy.FormatPrefix(prefix))
	}
	return []side{{list: a.share(wanted)}}
}

// share returns the list that has these entries, adding it if there is none.
func (a *allows) share(wanted *list) *list {
	for _, known := range a.lists {
		if slices.Equal(known.entries, wanted.entries) {
			return known
		}
	}
	a.lists = append(a.lists, wanted)
	return wanted
}

func prefixesOf(addresses *policy.AddressSet) []netip.Prefix {
	var prefixes []netip.Prefix
	for _, r := range addresses.Ranges {
		if prefixes = r.AppendPrefixes(prefixes); len(prefixes) > maxEntries {
			break // it is refused
		}
	}
	return prefixes
}
