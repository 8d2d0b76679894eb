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

	fields = document.Fields("apiVersion", "kind", "metadata", "description", "spec", "specs", "status")
	metadata, _ := fields["metadata"].Pick("name")
	specs := append(fields["spec"].List(), fields["specs"].List()...)
	if len(specs) == 0 {
		document.Fail(`the policy has no "spec"`, "add one, with its ingress or egress rules")
	}
	for _, spec := range specs {
		u.addCiliumSpec(spec, strings.TrimSpace(metadata["name"].Text()))
	}
}

func (u *union) addCiliumSpec(spec yamlnode.Node, name string) {
	fields := ciliumFields(spec, "endpointSelector", "nodeSelector", "ingress", "ingressDeny", "egress", "egressDeny",
		"enableDefaultDeny", "description", "labels")
	if !u.selectsHost(fields["endpointSelector"], fields["nodeSelector"]) {
		return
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
	keys := []string{"fromCIDR", "fromCIDRSet", "fromEntities", "toPorts", "icmps"}
	if rule.Direction == policy.Out {
		keys = []string{"toCIDR", "toCIDRSet", "toEntities", "toFQDNs", "toPorts", "icmps"}
	}
	fields := ciliumFields(node, keys...)
	peers := append(u.ciliumPeers(fields[keys[0]], fields[keys[1]], fields["toFQDNs"]), u.ciliumEntities(fields[keys[2]], rule.Action)...)
	services := append(ciliumPorts(fields["toPorts"]), ciliumICMPs(fields["icmps"])...)
	if len(u.reader.Problems) > known {
		return
	}
	// With no peer key, services are open to all. With an empty one, or no key at all, nothing matches.
	hasPeerKey := slices.ContainsFunc(keys[:len(keys)-2], func(key string) bool { return fields[key].Present() })
	if len(services) == 0 {
		services = []service{{}}
	} else if !hasPeerKey {
		peers = []peer{{}}
	}
	if len(peers)+len(fields[keys[2]].List()) == 0 && rule.Action == policy.Deny {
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
			rule.Protocol, rule.Ports, rule.ICMPTypes = service.protocol, service.ports, service.icmpTypes
			if rule.Check() == nil { // or else its ICMP is of one family and its peers of the other
				u.policy.Rules = append(u.policy.Rules, rule)
			}
		}
	}
}

// ciliumEntities reads the entities that mean something on a host that knows of no cluster.
func (u *union) ciliumEntities(node yamlnode.Node, action policy.Action) []peer {
	var peers []peer
	wholeFamily := func(family policy.Family) peer {
		return peer{hosts: policy.Hosts{Prefixes: []netip.Prefix{family.Everything()}}}
	}
	for _, entity := range node.List() {
		switch rulespec.Word(entity) {
		case "all", "world":
			peers = append(peers, peer{})
		case "world-ipv4":
			peers = append(peers, wholeFamily(policy.IPv4))
		case "world-ipv6":
			peers = append(peers, wholeFamily(policy.IPv6))
		case "host":
			if action == policy.Deny {
				u.reader.Warn(entity, `a host's traffic to itself always passes, so denying "host" has no effect`, "remove it")
			}
		case "none":
		default:
			entity.Fail(fmt.Sprintf("a host firewall cannot honour the entity %q", entity.Text()), "use world, all or host, or list the peers' addresses as CIDRs")
		}
	}
	return peers
}

func (u *union) ciliumPeers(cidrs, sets, names yamlnode.Node) []peer {
	var peers []peer
	plain := policy.Hosts{Prefixes: u.reader.Prefixes(cidrs)}
	for _, set := range sets.List() {
		fields := ciliumFields(set, "cidr", "except")
		prefixes, except := u.reader.Prefixes(fields["cidr"]), u.reader.Prefixes(fields["except"])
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
		fields := ciliumFields(selector, "matchName", "matchPattern")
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

// ciliumFields is Node.Fields, but it tells a part of Cilium that a host firewall cannot honour from a typo.
func ciliumFields(node yamlnode.Node, keys ...string) map[string]yamlnode.Node {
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
	case "rules", "terminatingTLS", "originatingTLS", "serverNames", "listener", "authentication", "log":
		return "remove it, as only addresses and ports are filtered"
	}
	return ""
}
