package firewalld

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"portcullis/unitstate/policy"
)

// A rich rule cannot name an interface, but it can name an ipset of networks and
// interfaces. firewalld's nftables backend pairs a packet's destination with the
// interface that it came in by, and its source with the one that it leaves by.
// Either way, the address is the host's own.
const (
	interfaceIPSetType   = "hash:net,iface"
	interfaceIPSetSuffix = "-if"
)

// onInterface reports whether a match names an interface. That of a forward rule names zones.
func onInterface(direction policy.Direction, m policy.Match) bool {
	return direction != policy.Forward && m.Ingress+m.Egress != ""
}

// localSides returns what, between them, match a rule's local addresses on its interfaces.
// It is empty if the host has no such interface.
func (a *allows) localSides(direction policy.Direction, m policy.Match) ([]side, error) {
	if !onInterface(direction, m) {
		return a.sides(m.Family, m.Local), nil
	}
	names, err := interfacesMatching(m.Ingress + m.Egress)
	if len(names) == 0 {
		return nil, err
	}
	prefixes := halves(m.Family)
	if m.Local != nil {
		prefixes = prefixesOf(m.Local)
	}
	wanted := &list{family: m.Family, suffix: interfaceIPSetSuffix}
	for _, name := range names {
		for _, prefix := range prefixes {
			wanted.entries = append(wanted.entries, policy.FormatPrefix(prefix)+","+name)
		}
	}
	return []side{{list: a.share(wanted)}}, nil
}

// interfacesMatching expands a final "*" to the interfaces that exist now, since an ipset takes only whole names.
func interfacesMatching(pattern string) ([]string, error) {
	if !strings.HasSuffix(pattern, "*") {
		return []string{pattern}, nil
	}
	all, err := net.Interfaces()
	var names []string
	for _, link := range all {
		if policy.MatchInterface(pattern, link.Name) && policy.CheckLink(link.Name) == nil {
			names = append(names, link.Name)
		}
	}
	slices.Sort(names)
	return names, err
}

// halves returns all of a family's addresses as two CIDRs, since an ipset takes no /0.
func halves(family policy.Family) []netip.Prefix {
	if family == policy.IPv4 {
		return []netip.Prefix{netip.MustParsePrefix("0.0.0.0/1"), netip.MustParsePrefix("128.0.0.0/1")}
	}
	return []netip.Prefix{netip.MustParsePrefix("::/1"), netip.MustParsePrefix("8000::/1")}
}
