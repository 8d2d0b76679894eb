package policyfile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"portcullis/render/firewall/policyfile/rulespec"
	"portcullis/unitstate/policy"
	"portcullis/unitstate/yamlnode"
)

// service is a protocol, and its ports or ICMP types. The zero value is any packet.
type service struct {
	protocol  policy.Protocol
	ports     []policy.PortRange
	icmpTypes []policy.ICMPType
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
		entries := ciliumFields(group, "ports")["ports"].List()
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
	return services
}

// ciliumPort reads one port or range. Port 0, or none, is every port.
func ciliumPort(node yamlnode.Node) (policy.Protocol, []policy.PortRange) {
	fields := ciliumFields(node, "port", "endPort", "protocol")
	protocol, _ := policy.ParseProtocol(rulespec.Choice(fields["protocol"], "protocol", "any", "tcp", "udp", "sctp",
		"vrrp", "igmp", "gre", "ipip", "ipv6", "esp", "ah"))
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
	if rulespec.Check(node, err) {
		rulespec.Check(node, policy.Service{Protocol: protocol, Ports: ports}.Check())
	}
	return protocol, []policy.PortRange{ports}
}

// ciliumICMPs reads "icmps", and gathers its types by family.
func ciliumICMPs(node yamlnode.Node) []service {
	services := []service{{protocol: policy.ICMPv4}, {protocol: policy.ICMPv6}}
	for _, group := range node.List() {
		entries := ciliumFields(group, "fields")["fields"].List()
		if len(entries) == 0 {
			group.Fail(`the entry of "icmps" has no "fields"`, `list some, such as "type: EchoRequest"`)
		}
		for _, entry := range entries {
			fields := ciliumFields(entry, "family", "type")
			family, s := policy.IPv4, &services[0]
			if rulespec.Choice(fields["family"], "family", "ipv4", "ipv6") == "ipv6" {
				family, s = policy.IPv6, &services[1]
			}
			icmpType, known := ciliumICMPType(family, rulespec.Word(fields["type"]))
			if !known {
				entry.Fail(fmt.Sprintf("ICMP type %q is not known in IPv%d", fields["type"].Text(), family), "use a name such as EchoRequest, or a number from 0 to 255")
			}
			s.icmpTypes = rulespec.SortICMPTypes(append(s.icmpTypes, icmpType))
		}
	}
	return slices.DeleteFunc(services, func(s service) bool { return s.icmpTypes == nil })
}

// ciliumICMPType reads a type's number, or Cilium's name for it in lower case.
func ciliumICMPType(family policy.Family, word string) (policy.ICMPType, bool) {
	numbers := map[string]int{
		"echoreply": 0, "destinationunreachable": 3, "redirect": 5, "echo": 8, "echorequest": 8, "routeradvertisement": 9,
		"routerselection": 10, "routersolicitation": 10, "timeexceeded": 11, "parameterproblem": 12, "timestamp": 13,
		"timestampreply": 14, "photuris": 40, "extendedechorequest": 42, "extendedechoreply": 43,
	}
	if family == policy.IPv6 {
		numbers = map[string]int{
			"destinationunreachable": 1, "packettoobig": 2, "timeexceeded": 3, "parameterproblem": 4, "echorequest": 128,
			"echoreply": 129, "multicastlistenerquery": 130, "multicastlistenerreport": 131, "multicastlistenerdone": 132,
			"routersolicitation": 133, "routeradvertisement": 134, "neighborsolicitation": 135, "neighboradvertisement": 136,
			"redirectmessage": 137, "routerrenumbering": 138, "icmpnodeinformationquery": 139, "icmpnodeinformationresponse": 140,
			"inverseneighbordiscoverysolicitation": 141, "inverseneighbordiscoveryadvertisement": 142,
			"homeagentaddressdiscoveryrequest": 144, "homeagentaddressdiscoveryreply": 145, "mobileprefixsolicitation": 146,
			"mobileprefixadvertisement": 147, "duplicateaddressrequestcodesuffix": 157, "duplicateaddressconfirmationcodesuffix": 158,
			"extendedechorequest": 160, "extendedechoreply": 161,
		}
	}
	if number, named := numbers[strings.ReplaceAll(word, " ", "")]; named {
		word = strconv.Itoa(number)
	}
	icmpType, _ := policy.ParseICMPType(word) // empty if it is not one
	icmpType = icmpType.In(family)
	return icmpType, icmpType != ""
}
