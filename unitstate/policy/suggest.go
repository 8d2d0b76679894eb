package policy

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// Cause returns the label of what gives a packet a verdict of Denied or Closed, whether
// or not something else now overrides it. It is empty if nothing does. A rule that
// depends on a part of the packet that is not known counts only if no other matches.
func (in Input) Cause(packet Packet, verdict Verdict) string {
	if verdict == Closed {
		return in.closure(packet).Rule
	}
	var certain, possible []candidate
	for i := range in.Policy.Rules {
		rule := &in.Policy.Rules[i]
		if rule.Action == Allow {
			continue
		}
		c, matches := in.Bindings.match(rule, packet)
		if !matches && len(rule.ICMPTypes) > 0 { // a logged message need not be a ping
			ofAnyType := *rule
			ofAnyType.ICMPTypes = nil
			c, matches = in.Bindings.match(&ofAnyType, packet)
			c.rule, c.undecided = rule, true
		}
		if matches && c.undecided {
			possible = append(possible, c)
		} else if matches {
			certain = append(certain, c)
		}
	}
	for _, found := range [][]candidate{certain, possible} {
		if len(found) > 0 {
			return slices.MinFunc(found, candidate.compare).rule.Label()
		}
	}
	return ""
}

// Suggest returns a few rules that allow each packet's remote address to its
// port, and nothing else. The packets are inbound or outbound.
func Suggest(packets []Packet) []Rule {
	type service struct {
		direction Direction
		protocol  Protocol
		port      uint16
	}
	remotes := map[service][]netip.Prefix{}
	for _, p := range packets {
		if p.canBeNamed() {
			key := service{p.Direction, p.Protocol, p.Port}
			remotes[key] = append(remotes[key], netip.PrefixFrom(p.Remote, p.Remote.BitLen()))
		}
	}
	services := slices.SortedFunc(maps.Keys(remotes), func(a, b service) int {
		return cmp.Or(cmp.Compare(a.direction, b.direction), cmp.Compare(a.port, b.port), cmp.Compare(a.protocol, b.protocol))
	})

	// Ports that the same addresses used share a rule.
	type shared struct {
		direction Direction
		protocol  Protocol
		remotes   string
	}
	var rules []Rule
	index := map[shared]int{}
	for _, s := range services {
		hosts := Hosts{Prefixes: fewestPrefixes(remotes[s])}
		key := shared{s.direction, s.protocol, strings.Join(texts(hosts.Prefixes), ",")}
		if _, exists := index[key]; !exists {
			rule := Rule{Action: Allow, Direction: s.direction, Protocol: s.protocol, Source: hosts}
			if s.direction == Out {
				rule.Source, rule.Destination = Hosts{}, hosts
			}
			if s.protocol == ICMP { // nothing closes its other types
				rule.ICMPTypes = []ICMPType{EchoRequest}
			}
			index[key], rules = len(rules), append(rules, rule)
		}
		if s.protocol.HasPorts() {
			rules[index[key]].addPort(s.port)
		}
	}
	return rules
}

// canBeNamed is false for what only a scanner sends: port 0, protocol 0, and the other family's ICMP.
func (p Packet) canBeNamed() bool {
	if p.Protocol.HasPorts() {
		return p.Port != 0
	}
	family := FamilyOf(p.Remote)
	return p.Protocol.Number(family) != 0 && len((&Rule{Protocol: p.Protocol}).kinds(family)) > 0
}

// addPort adds a port that is above all that the rule has.
func (r *Rule) addPort(port uint16) {
	if last := len(r.Ports) - 1; last >= 0 && r.Ports[last].To == port-1 {
		r.Ports[last].To = port
	} else {
		r.Ports = append(r.Ports, PortRange{port, port})
	}
}

// fewestPrefixes returns the same addresses, with neighbours joined.
func fewestPrefixes(prefixes []netip.Prefix) []netip.Prefix {
	var fewest []netip.Prefix
	for _, r := range append(IPv4.ranges(prefixes), IPv6.ranges(prefixes)...) {
		fewest = r.AppendPrefixes(fewest)
	}
	return fewest
}
