package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// These refuse an interface that a rule's direction does not have.
var (
	ErrInboundEgress   = errors.New(`an inbound rule has no "egress"; write "ingress", or change the direction to out or forward`)
	ErrOutboundIngress = errors.New(`an outbound rule has no "ingress"; write "egress", or change the direction to in or forward`)
)

// Linux and firewalld take no longer names.
const longestInterface, longestZone = 15, 17

func noPorts(protocol Protocol) error {
	if isNumber(string(protocol)) {
		protocol = "protocol " + protocol
	}
	return fmt.Errorf("%s has no ports; remove the port", protocol)
}

// Check returns an error if the rule's fields contradict one another, or it could match no packet.
func (r *Rule) Check() error {
	remote, local := r.Sides()
	inBoth := func(family Family) bool { return remote.mayHold(family) && local.mayHold(family) }
	switch {
	case !slices.Contains([]Action{Allow, Deny, Reject}, r.Action):
		return fmt.Errorf("action %q is not known; use allow, deny or reject", r.Action)
	case !slices.Contains([]Direction{In, Out, Forward}, r.Direction):
		return fmt.Errorf("direction %q is not known; use in, out or forward", r.Direction)
	case r.Direction == In && r.Egress != "":
		return ErrInboundEgress
	case r.Direction == Out && r.Ingress != "":
		return ErrOutboundIngress
	case r.Direction != Forward && len(strings.TrimSuffix(r.Ingress+r.Egress, "*")) > longestInterface: // a forward rule may name a zone
		return fmt.Errorf("%q cannot be the name of an interface; use at most %d characters", r.Ingress+r.Egress, longestInterface)
	case !r.Protocol.HasPorts() && len(r.Ports) > 0:
		return noPorts(r.Protocol)
	case len(local.Names) > 0 || len(remote.Names) > 0 && r.Direction != Out:
		return fmt.Errorf("%q is not an address, and only the destination of an outbound rule may be a DNS name; write an address or a CIDR",
			slices.Concat(local.Names, remote.Names)[0])
	case max(len(remote.Lists), len(local.Lists)) > MaxLists:
		return fmt.Errorf("the rule names more than %d list files; join some of them", MaxLists)
	case !inBoth(IPv4) && !inBoth(IPv6):
		return errors.New("the source and destination are of different IP versions, so no packet matches; write a rule for each version")
	}
	problems := []error{r.Protocol.check(), CheckLinkPattern(r.Ingress), CheckLinkPattern(r.Egress), r.checkICMPTypes()}
	for _, ports := range r.Ports {
		problems = append(problems, ports.check())
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}
	if !slices.ContainsFunc([]Family{IPv4, IPv6}, func(family Family) bool { return inBoth(family) && len(r.kinds(family)) > 0 }) {
		return errors.New("the rule's ICMP and its addresses are of different IP versions, so no packet matches; change one of them")
	}
	return nil
}

func (r *Rule) checkICMPTypes() error {
	for _, icmpType := range r.ICMPTypes {
		switch _, err := ParseICMPType(string(icmpType)); {
		case err != nil:
			return err
		case !slices.Contains([]Protocol{ICMP, ICMPv4, ICMPv6}, r.Protocol):
			return errors.New(`only ICMP has types; write "protocol: icmp", or remove "icmp-type"`)
		case r.Protocol == ICMP && !icmpType.IsName():
			return fmt.Errorf(`ICMP type %s means one thing in IPv4 and another in IPv6; write "protocol: icmpv4" or "protocol: icmpv6"`, icmpType)
		}
	}
	return nil
}

// mayHold reports whether h holds addresses of the family, or may come to.
func (h Hosts) mayHold(family Family) bool {
	ofFamily := func(prefix netip.Prefix) bool { return FamilyOf(prefix.Addr()) == family }
	return h.IsZero() || len(h.Names)+len(h.Spaces) > 0 || slices.ContainsFunc(h.Prefixes, ofFamily) ||
		slices.ContainsFunc(h.Lists, func(list *List) bool {
			n := len(list.Prefixes) // sorted by family, so its ends tell
			return n > 0 && (ofFamily(list.Prefixes[0]) || ofFamily(list.Prefixes[n-1]))
		})
}

// Check returns an error unless the service has ports exactly when its protocol does.
func (s Service) Check() error {
	if s.Protocol.HasPorts() {
		return s.Ports.check()
	}
	if s.Ports != (PortRange{}) {
		return noPorts(s.Protocol)
	}
	return s.Protocol.check()
}

// Check returns an error unless firewalld would take the policy's target, zones and ports.
func (z ZonePolicy) Check() error {
	switch {
	case !slices.Contains([]string{"ACCEPT", "CONTINUE", "DROP", "REJECT"}, z.Target):
		return fmt.Errorf("target %q is not known; use ACCEPT, CONTINUE, DROP or REJECT", z.Target)
	case z.Ingress == "" || z.Egress == "":
		return fmt.Errorf(`policy %q lacks a zone; give both "ingress" and "egress" a name`, z.Name)
	}
	problems := []error{CheckLink(z.Ingress), CheckLink(z.Egress)}
	for _, service := range z.Ports {
		if !service.Protocol.HasPorts() || service.Protocol == AnyProtocol {
			return fmt.Errorf("policy %q has a port that firewalld cannot open; give each the protocol tcp, udp, sctp or dccp", z.Name)
		}
		problems = append(problems, service.Check())
	}
	return errors.Join(problems...)
}

func (r PortRange) check() error {
	if r.From == 0 || r.From > r.To {
		return invalidPort(r.String())
	}
	return nil
}

// CheckLink returns an error unless name is empty or could name an interface or
// a firewalld zone. Such a name needs no escaping in a ruleset or in XML.
func CheckLink(name string) error {
	if len(name) > longestZone || strings.Trim(strings.ToLower(name), labelCharacters+".") != "" || !isASCII(name) {
		return fmt.Errorf(`%q is not the name of an interface or a zone; use at most %d letters, digits, ".", "-" and "_"`, name, longestZone)
	}
	return nil
}

// CheckLinkPattern is CheckLink for a rule, in which a name may end in "*".
func CheckLinkPattern(pattern string) error {
	start := strings.TrimSuffix(pattern, "*")
	if pattern == "*" || strings.Contains(start, "*") {
		return fmt.Errorf(`%q is not the name of an interface; put "*" only after the start of a name, as in "eth*", or write any`, pattern)
	}
	return CheckLink(start)
}

const labelCharacters = "abcdefghijklmnopqrstuvwxyz0123456789-_"

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > '~' })
}

// ParseName reads a DNS name, and returns it in lower case with no final dot.
// A name whose last label is a number is a mistyped address, and is refused.
func ParseName(text string) (string, error) {
	const longestName, longestLabel = 253, 63
	if strings.Contains(text, "*") {
		return "", fmt.Errorf("%q is a pattern, which cannot be looked up; list the names in full", text)
	}
	name := strings.ToLower(strings.TrimSuffix(text, "."))
	labels := strings.Split(name, ".")
	bad := func(label string) bool {
		return label == "" || len(label) > longestLabel || label[0] == '-' || strings.Trim(label, labelCharacters) != ""
	}
	if len(name) > longestName || slices.ContainsFunc(labels, bad) || strings.Trim(labels[len(labels)-1], "0123456789-") == "" {
		return "", fmt.Errorf("%q is not an address, a CIDR or a DNS name; write one such as 10.0.0.1, 10.0.0.0/24 or example.com", text)
	}
	return name, nil
}
