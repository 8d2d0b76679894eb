// Package ports holds port ranges, and the endpoints on which a unit has them
// open. It is pure. Its grammar, order and error texts are Juju's.
package ports

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Protocol is a protocol's name in lower case.
type Protocol string

// The protocols that a unit can open.
const (
	ICMP Protocol = "icmp"
	TCP  Protocol = "tcp"
	UDP  Protocol = "udp"
)

// Range is the ports From to To, inclusive, of one protocol. For ICMP both are 0.
type Range struct {
	Protocol Protocol
	From, To uint16
}

// Parse reads "<port>[/<protocol>]", "<from>-<to>[/<protocol>]" or "icmp", in
// any letter case. The default protocol is TCP.
func Parse(text string) (Range, error) {
	numbers, name, named := strings.Cut(strings.ToLower(text), "/")
	if numbers == string(ICMP) {
		return Range{Protocol: ICMP}, nil
	}
	from, to, err := parseBounds(numbers)
	if err != nil {
		return Range{}, err
	}
	protocol := TCP
	if named {
		protocol = Protocol(name)
	}
	switch {
	case protocol == ICMP:
		return Range{}, fmt.Errorf(`protocol "icmp" doesn't support any ports; got "%d"`, from)
	case protocol != TCP && protocol != UDP:
		return Range{}, fmt.Errorf(`invalid protocol %q, expected "tcp", "udp", or "icmp"`, name)
	case from > to:
		return Range{}, fmt.Errorf("invalid port range %d-%d/%s", from, to, protocol)
	case from < 0 || to > math.MaxUint16:
		return Range{}, fmt.Errorf("port range bounds must be between 0 and 65535, got %d-%d", from, to)
	}
	return Range{Protocol: protocol, From: uint16(from), To: uint16(to)}, nil
}

func parseBounds(text string) (from, to int, err error) {
	first, last, isRange := strings.Cut(text, "-")
	if strings.Contains(last, "-") {
		return 0, 0, fmt.Errorf("invalid port range %q", text)
	}
	if from, err = parsePort(first); err != nil || !isRange {
		return from, from, err
	}
	to, err = parsePort(last)
	return from, to, err
}

func parsePort(text string) (int, error) {
	port, err := strconv.Atoi(text)
	if err != nil {
		return 0, fmt.Errorf("invalid port %q: %w", text, err)
	}
	return port, nil
}

// String gives "80/tcp", "80-90/udp" or "icmp".
func (r Range) String() string { return string(r.appendTo(nil)) }

func (r Range) appendTo(text []byte) []byte {
	if r.Protocol == ICMP {
		return append(text, ICMP...)
	}
	text = strconv.AppendUint(text, uint64(r.From), 10)
	if r.To != r.From {
		text = strconv.AppendUint(append(text, '-'), uint64(r.To), 10)
	}
	return append(append(text, '/'), r.Protocol...)
}

// MarshalText stores a range as it is printed.
func (r Range) MarshalText() ([]byte, error) { return r.appendTo(nil), nil }

// UnmarshalText reads a range as Parse does.
func (r *Range) UnmarshalText(text []byte) (err error) {
	*r, err = Parse(string(text))
	return err
}

// Contains reports whether the range holds the port.
func (r Range) Contains(protocol Protocol, port uint16) bool {
	return r.Overlaps(Range{Protocol: protocol, From: port, To: port})
}

// Overlaps reports whether the ranges share a protocol and a port.
func (r Range) Overlaps(o Range) bool {
	return r.From <= o.To && o.From <= r.To && r.Protocol == o.Protocol
}

// Compare orders ranges by protocol name, then by their bounds.
func Compare(a, b Range) int {
	return cmp.Or(cmp.Compare(a.Protocol, b.Protocol), cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To))
}
