package policyfile

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"portcullis/render/firewall/policyfile/rulespec"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/policy"
	"portcullis/unitstate/yamlnode"
)

// addCilium reads a Kubernetes object: a Cilium policy, or a List of them.
func (u *union) addCilium(document yamlnode.Node) {
	fields, _ := document.Pick("kind", "items")
	switch rulespec.Word(fields["kind"]) {
	case "ciliumnetworkpolicy", "ciliumclusterwidenetworkpolicy":
	case "list":
		for _, item := range fields["items"].List() {
			u.addCilium(item)
		}
		return
	default:
		document.Fail(fmt.Sprintf("kind %q cannot be loaded", fields["kind"].Text()),
			"use a CiliumNetworkPolicy, a Cargoship Cluster, or a policy file with no kind")
		return
	}

	fields = document.Fields("apiVersion", "kind", "metadata", "spec", "specs", "status")
	metadata, _ := fields["metadata"].Pick("name")
	specs := append(fields["spec"].List(), fields["specs"].List()...)
	if len(specs) == 0 {
		document.Fail(`the policy has no "spec"`, "add one, with its ingress or egress rules")
	}
	for _, spec := range specs {
		u.addCiliumSpec(spec, metadata["name"].Text())
	}
}

func (u *union) addCiliumSpec(spec yamlnode.Node, name string) {
	fields := honoured(spec, "endpointSelector", "nodeSelector", "ingress", "ingressDeny", "egress", "egressDeny",
		"enableDefaultDeny", "description", "labels")
	for _, key := range []string{"endpointSelector", "nodeSelector"} {
		for _, pair := range fields[key].Pairs() {
			if !rulespec.IsBlank(pair.Value) {
				pair.Key.Fail(fmt.Sprintf("%s selects by labels, and a host has none", key),
					fmt.Sprintf(`write "%s: {}" to apply the policy to the whole host`, key))
			}
		}
	}

	wanted := fields["enableDefaultDeny"].Fields("ingress", "egress")
	readDirection := func(key string, direction policy.Direction) (defaultDeny bool) {
		allows, denies := rulespec.Entries(fields[key]), rulespec.Entries(fields[key+"Deny"])
		for _, node := range allows {
			u.addCiliumRule(node, policy.Rule{Name: name, Action: policy.Allow, Direction: direction})
		}
		for _, node := range denies {
			u.addCiliumRule(node, policy.Rule{Name: name, Action: policy.Deny, Direction: direction})
		}
		if !wanted[key].IsNull() {
			return wanted[key].Bool() && len(allows)+len(denies) > 0
		}
		return len(allows) > 0
	}
	u.add(&policy.Policy{DenyIn: readDirection("ingress", policy.In), DenyOut: readDirection("egress", policy.Out)})
}

// peer is the remote side of a rule. The zero value is any address.
type peer struct {
	hosts  policy.Hosts
	except []netip.Prefix
}

// addCiliumRule adds a copy of rule for each pair of the node's peers and protocols.
func (u *union) addCiliumRule(node yamlnode.Node, rule policy.Rule) {
	known := len(u.reader.Problems)
	keys := []string{"fromCIDR", "fromCIDRSet", "toPorts"}
	if rule.Direction == policy.Out {
		keys = []string{"toCIDR", "toCIDRSet", "toPorts", "toFQDNs"}
	}
	fields := honoured(node, keys...)
	peers := ciliumPeers(fields[keys[0]], fields[keys[1]], fields["toFQDNs"])
	services := ciliumPorts(fields["toPorts"])
	if len(u.reader.Problems) > known {
		return
	}
	// With no peer key, ports are open to all. With an empty one, or no key at all, nothing matches.
	if len(fields) == 1 && len(fields["toPorts"].List()) > 0 {
		peers = []peer{{}}
	}
	if len(peers) == 0 && rule.Action == policy.Deny {
		u.reader.Warn(node, "the rule names no peer, so it denies nothing", fmt.Sprintf("give it %q", keys[0]))
	}
	if len(u.policy.Rules) > policy.MaxRules {
		return // finish reports it
	}

	rule.Origin = rulespec.OriginOf(node)
	for _, peer := range peers {
		if rule.Except = peer.except; rule.Direction == policy.Out {
			rule.Destination = peer.hosts
		} else {
			rule.Source = peer.hosts
		}
		for _, service := range services {
			rule.Protocol, rule.Ports = service.protocol, service.ports
			u.policy.Rules = append(u.policy.Rules, rule)
		}
	}
}

func ciliumPeers(cidrs, sets, names yamlnode.Node) []peer {
	var peers []peer
	plain := policy.Hosts{Prefixes: rulespec.Prefixes(cidrs)}
	for _, set := range sets.List() {
		fields := honoured(set, "cidr", "except")
		prefixes, except := rulespec.Prefixes(fields["cidr"]), rulespec.Prefixes(fields["except"])
		switch {
		case len(prefixes) == 0:
			if rulespec.IsBlank(fields["cidr"]) && rulespec.Peek(set, "cidrGroupRef") == nil {
				set.Fail(`the set has no "cidr"`, "give it one such as 10.0.0.0/8")
			}
		case len(except) == 0:
			plain.Prefixes = append(plain.Prefixes, prefixes...)
		default:
			peers = append(peers, peer{policy.Hosts{Prefixes: prefixes}, except})
		}
	}
	for _, selector := range names.List() {
		fields := honoured(selector, "matchName", "matchPattern")
		if len(fields) != 1 {
			selector.Fail("the entry does not give one DNS name", `write it as "matchName: example.com"`)
			continue
		}
		for key, value := range fields {
			name, err := policy.ParseName(strings.TrimSpace(value.Text()))
			if err != nil {
				rulespec.Check(value, fmt.Errorf("%s %w", key, err))
			}
			plain.Names = append(plain.Names, name)
		}
	}
	if plain.IsZero() {
		return peers
	}
	slices.Sort(plain.Names)
	plain.Prefixes, plain.Names = policy.SortPrefixes(plain.Prefixes), slices.Compact(plain.Names)
	return append(peers, peer{hosts: plain})
}

// service is a protocol and its ports. The zero value is any packet.
type service struct {
	protocol policy.Protocol
	ports    []policy.PortRange
}

// ciliumPorts reads "toPorts", and gathers its ports by protocol.
func ciliumPorts(node yamlnode.Node) []service {
	var services []service
	add := func(protocol policy.Protocol, ports []policy.PortRange) {
		i := slices.IndexFunc(services, func(s service) bool { return s.protocol == protocol && (s.ports == nil) == (ports == nil) })
		if i < 0 {
			i, services = len(services), append(services, service{protocol: protocol})
		}
		services[i].ports = append(services[i].ports, ports...)
	}
	for _, group := range node.List() {
		entries := honoured(group, "ports")["ports"].List()
		if len(entries) == 0 {
			group.Fail(`the entry of "toPorts" has no "ports"`, "list some, or remove it to match every port")
		}
		for _, entry := range entries {
			protocol, ports := ciliumPort(entry)
			add(protocol, ports)
			if protocol == policy.AnyProtocol && ports != nil {
				add(policy.SCTP, ports) // Cilium's ANY is wider than ours
			}
		}
	}
	if len(services) == 0 {
		return []service{{}}
	}
	return services
}

// ciliumPort reads one port or range. Port 0, or none, is every port.
func ciliumPort(node yamlnode.Node) (policy.Protocol, []policy.PortRange) {
	fields := honoured(node, "port", "endPort", "protocol")
	protocol, _ := policy.ParseProtocol(rulespec.Choice(fields["protocol"], "protocol", "any", "tcp", "udp", "sctp"))
	text, end := rulespec.Word(fields["port"]), rulespec.Word(fields["endPort"])
	switch {
	case fields["port"].Present() && text == "":
		node.Fail(`"port" is empty`, "give it a number, or 0 for every port")
		return protocol, nil
	case end != "" && end != "0":
		text += "-" + end
	case text == "" || text == "0":
		return protocol, nil
	}
	ports, err := policy.ParsePortRange(text)
	rulespec.Check(node, err)
	return protocol, []policy.PortRange{ports}
}

// honoured is Node.Fields, but it tells a part of Cilium that a host firewall cannot honour from a slip.
func honoured(node yamlnode.Node, keys ...string) map[string]yamlnode.Node {
	fields, others := node.Pick(keys...)
	for _, pair := range others {
		if fix := unsupported(pair.Name); fix != "" {
			pair.Key.Fail(fmt.Sprintf("a host firewall cannot honour %q", pair.Name), fix)
		} else {
			pair.Key.Fail(fmt.Sprintf("unknown key %q", pair.Name), diag.Suggest(pair.Name, keys))
		}
	}
	return fields
}

// unsupported returns what to do without a key of Cilium's, or "" if it is not such a key.
func unsupported(key string) string {
	switch key {
	case "fromEndpoints", "toEndpoints", "fromNodes", "toNodes", "toServices", "fromGroups", "toGroups",
		"fromRequires", "toRequires", "cidrGroupRef", "cidrGroupSelector":
		return "list the peers' addresses as CIDRs"
	case "fromEntities", "toEntities":
		return "list the peers' addresses as CIDRs, with 0.0.0.0/0 and ::/0 for the world"
	case "icmps":
		return `write a rule with "protocol: icmp" in a policy file of Portcullis's own`
	case "rules", "terminatingTLS", "originatingTLS", "serverNames", "listener", "authentication", "log":
		return "remove it, as only addresses and ports are filtered"
	}
	return ""
}
