package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Protocol is a transport protocol.
type Protocol string

// ICMP is the ICMP of the packet's own family: ICMPv6 over IPv6.
const (
	AnyProtocol Protocol = ""
	TCP         Protocol = "tcp"
	UDP         Protocol = "udp"
	SCTP        Protocol = "sctp"
	ICMP        Protocol = "icmp"
)

// ParseProtocol reads a protocol's name in any letter case. "any" is AnyProtocol.
func ParseProtocol(text string) (Protocol, error) {
	switch protocol := Protocol(strings.ToLower(strings.TrimSpace(text))); protocol {
	case TCP, UDP, SCTP, ICMP:
		return protocol, nil
	case "any":
		return AnyProtocol, nil
	default:
		return "", unsupportedProtocol(text)
	}
}

func unsupportedProtocol(text string) error {
	return fmt.Errorf("protocol %q is not supported; use tcp, udp, sctp, icmp or any", text)
}

// PortRange is a range of ports. Both bounds are inclusive.
type PortRange struct{ From, To uint16 }

// ParsePortRange reads "80" or "8000-8099".
func ParsePortRange(text string) (PortRange, error) {
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	from, errFrom := strconv.ParseUint(strings.TrimSpace(first), 10, 16)
	to, errTo := strconv.ParseUint(strings.TrimSpace(last), 10, 16)
	switch {
	case errFrom != nil || errTo != nil || from == 0 || to == 0:
		return PortRange{}, invalidPort(text)
	case from > to:
		return PortRange{}, fmt.Errorf("port range %q runs backwards; write %d-%d", text, to, from)
	}
	return PortRange{uint16(from), uint16(to)}, nil
}

func invalidPort(text string) error {
	return fmt.Errorf("port %q is not valid; use a number from 1 to 65535, or a range such as 8000-8099", text)
}

// Contains reports whether port is in the range.
func (r PortRange) Contains(port uint16) bool { return r.From <= port && port <= r.To }

// String returns "80" or "8000-8099".
func (r PortRange) String() string {
	if r.From == r.To {
		return strconv.Itoa(int(r.From))
	}
	return fmt.Sprintf("%d-%d", r.From, r.To)
}

// Compare orders ranges by their first port, then their last.
func (r PortRange) Compare(other PortRange) int {
	return cmp.Or(cmp.Compare(r.From, other.From), cmp.Compare(r.To, other.To))
}

// mergePorts sorts ranges in place and joins those that overlap.
func mergePorts(ranges []PortRange) []PortRange {
	slices.SortFunc(ranges, PortRange.Compare)
	merged := ranges[:0]
	for _, r := range ranges {
		if last := len(merged) - 1; last >= 0 && r.From <= merged[last].To {
			merged[last].To = max(merged[last].To, r.To)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

// Service is a protocol and a range of its ports. The range is zero for ICMP.
// AnyProtocol means TCP and UDP.
type Service struct {
	Protocol Protocol
	Ports    PortRange
}

// String returns "80/tcp", "8000-8099/udp", "icmp", or "53" for TCP and UDP.
func (s Service) String() string {
	switch s.Protocol {
	case ICMP:
		return string(ICMP)
	case AnyProtocol:
		return s.Ports.String()
	default:
		return s.Ports.String() + "/" + string(s.Protocol)
	}
}

// rule returns a rule that lets anyone reach the service.
func (s Service) rule(name string) Rule {
	rule := Rule{Name: name, Action: Allow, Direction: In, Protocol: s.Protocol}
	if s.Protocol != ICMP {
		rule.Ports = []PortRange{s.Ports}
	}
	return rule
}

// ParseService reads what [Service.String] writes, in any letter case.
func ParseService(text string) (Service, error) {
	if strings.EqualFold(strings.TrimSpace(text), string(ICMP)) {
		return Service{Protocol: ICMP}, nil
	}
	var service Service
	var err error
	ports, protocol, hasProtocol := strings.Cut(text, "/")
	if service.Ports, err = ParsePortRange(ports); err != nil {
		return Service{}, err
	}
	if hasProtocol {
		if service.Protocol, err = ParseProtocol(protocol); err != nil {
			return Service{}, err
		}
	}
	return service, service.Check()
}
