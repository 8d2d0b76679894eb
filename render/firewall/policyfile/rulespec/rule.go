package rulespec

import (
	"fmt"
	"slices"
	"strings"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/policy"
	"portcullis/unitstate/yamlnode"
)

const anyWord = "any"

// Rules reads a list of rules.
func (r *Reader) Rules(node yamlnode.Node) []policy.Rule {
	var rules []policy.Rule
	for _, entry := range Entries(node) {
		rules = append(rules, r.rule(entry))
	}
	return rules
}

func (r *Reader) rule(node yamlnode.Node) policy.Rule {
	known := len(r.Problems)
	matches := []string{"source", "source-file", "destination", "destination-file", "protocol", "port", "icmp-type", "ingress", "egress"}
	fields := Fields(node, append(matches, "name", "action", "direction", "except")...)
	if !fields["action"].Present() && len(r.Problems) == known {
		node.Fail(`the rule has no "action"`, "add one: allow, deny or reject")
	}
	for _, key := range matches {
		// A template that left a match blank must not widen its rule to every packet.
		if value := fields[key]; value.Present() && IsBlank(value) {
			value.Fail(fmt.Sprintf("%q is empty", key), "give it a value, or leave the key out to match any")
			delete(fields, key)
		}
	}

	rule := policy.Rule{
		Name:      strings.TrimSpace(fields["name"].Text()),
		Origin:    OriginOf(node),
		Action:    policy.Action(Choice(fields["action"], "action", "deny", "allow", "reject")),
		Direction: policy.Direction(Choice(fields["direction"], "direction", "in", "out", "forward")),
		Except:    r.Prefixes(fields["except"]),
		Ingress:   link(fields["ingress"]),
		Egress:    link(fields["egress"]),
		Protocol:  protocol(fields["protocol"]),
		Ports:     portRanges(fields["port"]),
		ICMPTypes: icmpTypes(fields["icmp-type"]),
	}
	if rule.Protocol == policy.AnyProtocol && len(rule.ICMPTypes) > 0 {
		rule.Protocol = policy.ICMP
	}
	rule.Source = r.hosts(fields["source"], fields["source-file"], false)
	rule.Destination = r.hosts(fields["destination"], fields["destination-file"], rule.Direction == policy.Out)
	if len(r.Problems) > known || !Check(node, rule.Check()) {
		return rule
	}
	switch ingress, egress := fields["ingress"].Present(), fields["egress"].Present(); {
	case rule.Direction == policy.Forward && (!ingress || !egress):
		node.Fail(`a forward rule needs both "ingress" and "egress"`, "name an interface for each (a zone on firewalld), or write any")
	case rule.Direction == policy.In && egress: // rule.Check cannot see one that is "any"
		Check(node, policy.ErrInboundEgress)
	case rule.Direction == policy.Out && ingress:
		Check(node, policy.ErrOutboundIngress)
	}
	r.warnOfUnusedExceptions(&rule, fields["except"])
	return rule
}

// IsBlank reports whether the node holds no value.
func IsBlank(node yamlnode.Node) bool {
	if node.IsList() || node.IsMap() {
		return len(node.Raw().Content) == 0
	}
	return strings.TrimSpace(strings.ReplaceAll(node.Text(), ",", "")) == ""
}

// hosts reads one side of a rule.
func (r *Reader) hosts(inline, files yamlnode.Node, namesAllowed bool) policy.Hosts {
	var hosts policy.Hosts
	anywhere := false
	for _, item := range Items(inline) {
		var err error
		if hosts.Prefixes, err = r.addresses(hosts.Prefixes, item); err == nil {
			continue
		}
		switch name, nameErr := policy.ParseName(item.Text); {
		case strings.EqualFold(item.Text, anyWord):
			anywhere = true
		case namesAllowed && Check(item.At, nameErr):
			hosts.Names = append(hosts.Names, name)
		case !namesAllowed && nameErr == nil:
			item.At.Fail(fmt.Sprintf("%q is not an address or a CIDR", item.Text),
				"write one, as only the destination of an outbound rule may be a DNS name")
		case !namesAllowed:
			Check(item.At, err)
		}
	}
	for _, file := range files.List() {
		if list := r.list(file); list != nil && !slices.Contains(hosts.Lists, list) {
			hosts.Lists = append(hosts.Lists, list)
		}
	}
	if anywhere && !hosts.IsZero() {
		inline.Fail(`"any" is given beside other addresses, which it would make pointless`, "keep one or the other")
	}
	slices.Sort(hosts.Names)
	hosts.Prefixes, hosts.Names = policy.SortPrefixes(hosts.Prefixes), slices.Compact(hosts.Names)
	return hosts
}

// warnOfUnusedExceptions warns if no exception touches the addresses that the rule spells out.
func (r *Reader) warnOfUnusedExceptions(rule *policy.Rule, at yamlnode.Node) {
	remote, _ := rule.Sides()
	if len(rule.Except) == 0 || len(remote.Prefixes) == 0 || len(remote.Lists)+len(remote.Names) > 0 {
		return
	}
	exceptions, addresses := rule.Except, remote.Prefixes
	for len(exceptions) > 0 && len(addresses) > 0 {
		switch {
		case exceptions[0].Overlaps(addresses[0]):
			return
		case exceptions[0].Addr().Less(addresses[0].Addr()):
			exceptions = exceptions[1:]
		default:
			addresses = addresses[1:]
		}
	}
	r.Warn(at, fmt.Sprintf(`"except" takes nothing out of %s`, remote),
		"it applies to the source, or to the destination of an outbound rule")
}

func link(node yamlnode.Node) string {
	name := strings.TrimSpace(node.Text())
	if strings.EqualFold(name, anyWord) || !Check(node, policy.CheckLinkPattern(name)) {
		return ""
	}
	return name
}

func protocol(node yamlnode.Node) policy.Protocol {
	text := node.Text()
	if text == "" {
		return policy.AnyProtocol
	}
	protocol, err := policy.ParseProtocol(text)
	Check(node, err)
	return protocol
}

func portRanges(node yamlnode.Node) []policy.PortRange {
	items := Items(node)
	if len(items) == 1 && strings.EqualFold(items[0].Text, anyWord) {
		return nil
	}
	var ranges []policy.PortRange
	for _, item := range items {
		if ports, err := policy.ParsePortRange(item.Text); Check(item.At, err) {
			ranges = append(ranges, ports)
		}
	}
	slices.SortFunc(ranges, policy.PortRange.Compare)
	return slices.Compact(ranges)
}

func icmpTypes(node yamlnode.Node) []policy.ICMPType {
	items := Items(node)
	if len(items) == 1 && strings.EqualFold(items[0].Text, anyWord) {
		return nil
	}
	var types []policy.ICMPType
	for _, item := range items {
		if icmpType, err := policy.ParseICMPType(item.Text); Check(item.At, err) {
			types = append(types, icmpType)
		}
	}
	return SortICMPTypes(types)
}

// SortICMPTypes sorts types in place, and removes repeats.
func SortICMPTypes(types []policy.ICMPType) []policy.ICMPType {
	slices.Sort(types)
	return slices.Compact(types)
}

// Services reads a list of ports, each a mapping of "port" and "protocol" or a word such as 80/tcp.
func (r *Reader) Services(node yamlnode.Node) []policy.Service {
	var services []policy.Service
	for _, entry := range Entries(node) {
		if entry.IsMap() {
			services = append(services, r.mappedServices(entry)...)
		} else if service, err := policy.ParseService(entry.Text()); Check(entry, err) {
			services = append(services, service)
		}
	}
	return services
}

func (r *Reader) mappedServices(node yamlnode.Node) []policy.Service {
	known := len(r.Problems)
	fields := Fields(node, "port", "protocol")
	protocol, ranges := protocol(fields["protocol"]), portRanges(fields["port"])
	switch {
	case len(r.Problems) > known:
		return nil
	case !protocol.HasPorts() && len(ranges) == 0:
		return []policy.Service{{Protocol: protocol}}
	case len(ranges) == 0:
		node.Fail(`the entry has no "port"`, "give it a port or a range, such as 8000-8099")
	}
	var services []policy.Service
	for _, ports := range ranges {
		if service := (policy.Service{Protocol: protocol, Ports: ports}); Check(node, service.Check()) {
			services = append(services, service)
		}
	}
	return services
}

// Trusted reads addresses, CIDRs and the names of spaces, which must be among those known.
func (r *Reader) Trusted(node yamlnode.Node, spaces []string) policy.Hosts {
	var hosts policy.Hosts
	for _, item := range Items(node) {
		var err error
		hosts.Prefixes, err = r.addresses(hosts.Prefixes, item)
		switch space := strings.ToLower(item.Text); {
		case err == nil:
		case slices.Contains(spaces, space):
			hosts.Spaces = append(hosts.Spaces, space)
		case strings.ContainsAny(space, ".:/"):
			Check(item.At, err)
		default:
			item.At.Fail(fmt.Sprintf("%q is not an address, a CIDR or a space", item.Text), diag.SuggestOr(space, spaces, `"portcullis add-space" makes a space`))
		}
	}
	return hosts
}
