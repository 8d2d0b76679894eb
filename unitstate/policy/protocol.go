package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"portcullis/unitstate/diag"
)

// Protocol is an IP protocol: its name or, if it has none, its number in decimal.
type Protocol string

// ICMP is the ICMP of the packet's own family. ICMPv4 and ICMPv6 are protocols 1 and 58.
const (
	AnyProtocol Protocol = ""
	TCP         Protocol = "tcp"
	UDP         Protocol = "udp"
	SCTP        Protocol = "sctp"
	DCCP        Protocol = "dccp"
	IGMP        Protocol = "igmp"
	ICMP        Protocol = "icmp"
	ICMPv4      Protocol = "icmpv4"
	ICMPv6      Protocol = "icmpv6"
)

type namedProtocol struct {
	name   Protocol
	number uint8
}

// namedProtocols has the names of /etc/protocols, which a host may lack, and which
// must mean the same on every host that a policy is pushed to. The first name of a
// number is the one that is stored and printed.
var namedProtocols = []namedProtocol{
	{TCP, 6}, {UDP, 17}, {ICMPv4, 1}, {ICMPv6, 58}, {SCTP, 132}, {DCCP, 33},
	{IGMP, 2}, {"ggp", 3}, {"ipencap", 4}, {"st", 5}, {"egp", 8}, {"igp", 9}, {"pup", 12}, {"hmp", 20},
	{"xns-idp", 22}, {"rdp", 27}, {"iso-tp4", 29}, {"xtp", 36}, {"ddp", 37}, {"idpr-cmtp", 38}, {"ipv6", 41},
	{"ipv6-route", 43}, {"ipv6-frag", 44}, {"idrp", 45}, {"rsvp", 46}, {"gre", 47}, {"esp", 50}, {"ah", 51},
	{"skip", 57}, {"ipv6-nonxt", 59}, {"ipv6-opts", 60}, {"rspf", 73}, {"vmtp", 81}, {"eigrp", 88}, {"ospf", 89},
	{"ax.25", 93}, {"etherip", 97}, {"encap", 98}, {"pim", 103}, {"ipcomp", 108}, {"vrrp", 112}, {"pgm", 113},
	{"l2tp", 115}, {"isis", 124}, {"fc", 133}, {"mobility-header", 135}, {"udplite", 136}, {"mpls-in-ip", 137},
	{"manet", 138}, {"hip", 139}, {"shim6", 140}, {"wesp", 141}, {"rohc", 142}, {"ethernet", 143},
	// /etc/protocols gives "ipip" to the obsolete 94, but the tunnels of Linux and Calico use 4.
	{"ipip", 4}, {"ip-encap", 4}, {"ipv4", 4}, {"ipsec-esp", 50}, {"ipsec-ah", 51},
	{"ipv6-icmp", 58}, {"icmp6", 58}, {"ospfigp", 89}, {"carp", 112},
}

// ProtocolOf returns the protocol with this number.
func ProtocolOf(number uint8) Protocol {
	for _, known := range namedProtocols {
		if known.number == number {
			return known.name
		}
	}
	return Protocol(strconv.Itoa(int(number)))
}

// ParseProtocol reads a protocol's number, or its name in any letter case. "any" is AnyProtocol.
func ParseProtocol(text string) (Protocol, error) {
	protocol := Protocol(strings.ToLower(strings.TrimSpace(text)))
	switch number := protocol.Number(IPv4); {
	case protocol == "any":
		return AnyProtocol, nil
	case protocol == ICMP:
		return ICMP, nil
	case number != 0:
		return ProtocolOf(number), nil
	}
	return "", unknownProtocol(text)
}

func unknownProtocol(text string) error {
	names := []string{string(ICMP)}
	for _, known := range namedProtocols {
		names = append(names, string(known.name))
	}
	fix := diag.SuggestOr(text, names, "use a name such as tcp, icmp, gre or vrrp, a number from 1 to 255, or any")
	return fmt.Errorf("protocol %q is not known; %s", text, fix)
}

// Number returns the number that an IP header of the family gives the protocol. It is 0 for AnyProtocol.
func (p Protocol) Number(family Family) uint8 {
	if p == ICMP {
		p = family.ICMP()
	}
	for _, known := range namedProtocols {
		if known.name == p {
			return known.number
		}
	}
	if number, err := strconv.ParseUint(string(p), 10, 8); err == nil {
		return uint8(number)
	}
	return 0
}

// In returns the protocol as packets and matches of one family name it: their own ICMP is ICMP.
func (p Protocol) In(family Family) Protocol {
	if p == family.ICMP() {
		return ICMP
	}
	return p
}

// HasPorts reports whether rules can match the protocol's ports. AnyProtocol with ports means TCP and UDP.
func (p Protocol) HasPorts() bool {
	return slices.Contains([]Protocol{TCP, UDP, AnyProtocol, SCTP, DCCP}, p)
}

func (p Protocol) check() error {
	if p != AnyProtocol && p.Number(IPv4) == 0 {
		return unknownProtocol(string(p))
	}
	return nil
}

// ICMP returns the family's own ICMP: ICMPv4 or ICMPv6.
func (f Family) ICMP() Protocol {
	if f == IPv4 {
		return ICMPv4
	}
	return ICMPv6
}

// ICMPType is a type of ICMP message: a number in decimal, or a name, which
// stands for a number of its own in each family.
type ICMPType string

// EchoRequest is the type of a ping.
const EchoRequest ICMPType = "echo-request"

type namedICMPType struct {
	name       ICMPType
	ipv4, ipv6 int // -1 where the family has no such message
}

// namedICMPTypes has the names that iptables and firewalld use.
func namedICMPTypes() []namedICMPType {
	return []namedICMPType{
		{EchoRequest, 8, 128}, {"echo-reply", 0, 129}, {"destination-unreachable", 3, 1}, {"packet-too-big", -1, 2},
		{"time-exceeded", 11, 3}, {"parameter-problem", 12, 4}, {"redirect", 5, 137}, {"router-advertisement", 9, 134},
		{"router-solicitation", 10, 133}, {"timestamp-request", 13, -1}, {"timestamp-reply", 14, -1},
	}
}

// ParseICMPType reads a type's number, or its name in any letter case.
func ParseICMPType(text string) (ICMPType, error) {
	word := strings.ToLower(strings.TrimSpace(text))
	if number, err := strconv.ParseUint(word, 10, 8); err == nil {
		return ICMPType(strconv.FormatUint(number, 10)), nil
	}
	if ICMPType(word).IsName() {
		return ICMPType(word), nil
	}
	return "", fmt.Errorf("ICMP type %q is not known; use a name such as echo-request, or a number from 0 to 255", text)
}

// IsName reports whether the type is a name rather than a number.
func (t ICMPType) IsName() bool {
	return slices.ContainsFunc(namedICMPTypes(), func(known namedICMPType) bool { return known.name == t })
}

// Number returns the type's number in a family, and whether the family has the type.
func (t ICMPType) Number(family Family) (uint8, bool) {
	for _, known := range namedICMPTypes() {
		if number := known.ipv6; known.name == t {
			if family == IPv4 {
				number = known.ipv4
			}
			return uint8(number), number >= 0
		}
	}
	number, err := strconv.ParseUint(string(t), 10, 8)
	return uint8(number), err == nil
}

// In returns the type as matches of one family name it: by its name if it has one
// there, else by its number. It is empty if the family has no such type.
func (t ICMPType) In(family Family) ICMPType {
	number, exists := t.Number(family)
	if !exists {
		return ""
	}
	for _, known := range namedICMPTypes() {
		if same, exists := known.name.Number(family); exists && same == number {
			return known.name
		}
	}
	return t
}

func (t ICMPType) String() string { return string(t) }
