package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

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

// Service is a protocol and a range of its ports. The range is zero for a protocol with no ports.
// AnyProtocol means TCP and UDP.
type Service struct {
	Protocol Protocol
	Ports    PortRange
}

// String returns "80/tcp", "8000-8099/udp", "53" for TCP and UDP, or the name of a protocol
// with no ports, such as "icmp". One that has only a number is "0/99", since "99" is a port.
func (s Service) String() string {
	switch {
	case s.Protocol == AnyProtocol:
		return s.Ports.String()
	case s.Protocol.HasPorts() || isNumber(string(s.Protocol)):
		return s.Ports.String() + "/" + string(s.Protocol)
	default:
		return string(s.Protocol)
	}
}

func isNumber(text string) bool { return strings.Trim(text, "0123456789 ") == "" }

// rule returns a rule that lets anyone reach the service.
func (s Service) rule(name string) Rule {
	rule := Rule{Name: name, Action: Allow, Direction: In, Protocol: s.Protocol}
	if s.Protocol.HasPorts() {
		rule.Ports = []PortRange{s.Ports}
	}
	return rule
}

// ParseService reads what [Service.String] writes, in any letter case. After a slash, any protocol may be a number.
func ParseService(text string) (Service, error) {
	var service Service
	var err error
	ports, protocol, hasProtocol := strings.Cut(text, "/")
	if hasProtocol {
		if service.Protocol, err = ParseProtocol(protocol); err != nil {
			return Service{}, err
		}
	} else if named, err := ParseProtocol(text); err == nil && !named.HasPorts() && !isNumber(text) {
		return Service{Protocol: named}, nil
	}
	if !service.Protocol.HasPorts() && strings.Trim(ports, "0 ") == "" {
		return service, nil
	}
	if service.Ports, err = ParsePortRange(ports); err != nil {
		return Service{}, err
	}
	return service, service.Check()
}
