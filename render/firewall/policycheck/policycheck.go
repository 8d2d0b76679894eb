// Package policycheck warns of what a policy may legally do on this host, but seldom means to.
package policycheck

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/policy"
)

const dnsPort, dhcpServerPort, dhcp6ServerPort = 53, 67, 547

// Warnings returns a warning for each such thing. Each says how to keep it from coming again.
func Warnings(p *policy.Policy, host Host) []string {
	var warnings []string
	needs := needsOf(host)
	for i := range p.Rules {
		if warning := denyWarning(&p.Rules[i], needs); warning != "" {
			warnings = append(warnings, warning)
		}
		if warning := interfaceWarning(&p.Rules[i], host.Interfaces); warning != "" {
			warnings = append(warnings, warning)
		}
	}
	if host.Forwards && !p.Trusted.IsZero() {
		warnings = append(warnings, fmt.Sprintf(`this host forwards packets, and "trusted" also allows %s to be forwarded to any network behind it; `+
			`to let them reach only the host, use an "allow" rule in its place`, p.Trusted))
	}
	if p.DenyOut && len(p.Names()) > 0 && !slices.ContainsFunc(p.Rules, allowsLookups) {
		warnings = append(warnings, "the policy denies outbound traffic by default and allows no DNS, so its names will stop resolving; allow port 53 to your resolvers")
	}
	return warnings
}

func allowsLookups(rule policy.Rule) bool {
	return rule.Action == policy.Allow && rule.Direction == policy.Out && len(rule.Destination.Names) == 0 &&
		rule.Protocol.HasPorts() && (len(rule.Ports) == 0 || hasPort(&rule, dnsPort))
}

func hasPort(rule *policy.Rule, port uint16) bool {
	return slices.ContainsFunc(rule.Ports, func(r policy.PortRange) bool { return r.Contains(port) })
}

// need is a neighbour that the host seldom means to cut off.
type need struct {
	Neighbour
	name string
	// A rule on some ports cuts it off only if it has this direction and covers this UDP port.
	direction policy.Direction
	port      uint16
}

func needsOf(host Host) []need {
	var needs []need
	for _, gateway := range host.Gateways {
		needs = append(needs, need{Neighbour: gateway, name: "gateway " + policy.FormatPrefix(gateway.Prefix)})
	}
	for _, resolver := range host.Resolvers {
		needs = append(needs, need{resolver, "resolver " + policy.FormatPrefix(resolver.Prefix), policy.Out, dnsPort})
	}
	for _, subnet := range host.Subnets {
		needs = append(needs, need{Neighbour: subnet, name: "subnet " + subnet.Prefix.String()})
	}
	// A host serves DHCP on its inner networks, so a rule that is kept to the uplink spares the clients.
	for _, subnet := range slices.Concat([]Neighbour{{}}, host.Subnets) {
		if !slices.ContainsFunc(host.Gateways, func(gateway Neighbour) bool { return gateway.Interface == subnet.Interface }) {
			needs = append(needs,
				need{Neighbour{single(netip.IPv4Unspecified()), subnet.Interface}, "DHCP clients (which send from 0.0.0.0)", policy.In, dhcpServerPort},
				need{Neighbour{netip.MustParsePrefix("fe80::/64"), subnet.Interface}, "DHCPv6 clients (which send from fe80::/64)", policy.In, dhcp6ServerPort})
		}
	}
	return needs
}

func (n need) isCutOffBy(rule *policy.Rule) bool {
	switch {
	case !policy.MatchInterface(rule.Ingress+rule.Egress, n.Interface) || !rule.Covers(n.Prefix):
		return false
	case n.direction == policy.In && (rule.Direction != policy.In || !rule.Destination.IsZero()): // DHCP clients send to no one address
		return false
	case rule.Protocol == policy.AnyProtocol && len(rule.Ports) == 0:
		return true
	}
	isUDP := rule.Protocol == policy.AnyProtocol || rule.Protocol == policy.UDP
	return isUDP && rule.Direction == n.direction && (len(rule.Ports) == 0 || hasPort(rule, n.port))
}

// denyWarning names what a rule cuts off, or returns "".
func denyWarning(rule *policy.Rule, needs []need) string {
	if rule.Action == policy.Allow || rule.Direction == policy.Forward {
		return ""
	}
	var names []string
	for _, n := range needs {
		if !slices.Contains(names, n.name) && n.isCutOffBy(rule) {
			names = append(names, n.name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return diag.Problem{
		File: rule.Origin.File, Line: rule.Origin.Line,
		Cause: fmt.Sprintf("rule %q covers this host's %s", rule.Label(), strings.Join(names, ", ")),
		Fix:   `if that is not meant, list them under its "except", or keep it to one interface`,
	}.Error()
}

// interfaceWarning catches a mistyped name, with which a deny would shut nothing. A name with a
// wildcard is meant for interfaces that come and go, and that of a forward rule may be a zone's.
func interfaceWarning(rule *policy.Rule, interfaces []string) string {
	name := rule.Ingress + rule.Egress
	if name == "" || strings.HasSuffix(name, "*") || rule.Direction == policy.Forward || interfaces == nil || slices.Contains(interfaces, name) {
		return ""
	}
	fix := diag.SuggestOr(name, interfaces, `correct the name or, for one that comes later, end it with "*"`)
	return diag.Problem{
		File: rule.Origin.File, Line: rule.Origin.Line,
		Cause: fmt.Sprintf("this host has no interface %q, so rule %q matches nothing until it does", name, rule.Label()),
		Fix:   fix,
	}.Error()
}
