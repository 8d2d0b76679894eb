// Package expose holds who may reach an application's endpoints, and derives
// the ingress rules for a unit's open ranges from that. It is pure.
package expose

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"portcullis/unitstate/ports"
)

// AllEndpoints is the key of the entry for endpoints that have none of their own.
const AllEndpoints = ""

// The CIDRs that hold every address of their family.
const (
	AnyIPv4 = "0.0.0.0/0"
	AnyIPv6 = "::/0"
)

// Entry says who may reach an endpoint. Both lists are sorted as text. CIDRs
// are valid, and kept as they were typed.
type Entry struct {
	Spaces []string `json:"expose-to-spaces,omitempty" yaml:"expose-to-spaces,omitempty"`
	CIDRs  []string `json:"expose-to-cidrs,omitempty" yaml:"expose-to-cidrs,omitempty"`
}

// NewEntry returns the entry for the spaces and CIDRs; with neither, it lets
// everyone in.
func NewEntry(spaces, cidrs []string) (Entry, error) {
	for _, cidr := range cidrs {
		if _, err := ParseCIDR(cidr); err != nil {
			return Entry{}, err
		}
	}
	if len(spaces)+len(cidrs) == 0 {
		cidrs = []string{AnyIPv4, AnyIPv6}
	}
	return Entry{Spaces: sortedSet(spaces), CIDRs: sortedSet(cidrs)}, nil
}

// IsWorld reports whether the entry is exactly that of a bare expose.
func (e Entry) IsWorld() bool {
	return len(e.Spaces) == 0 && slices.Equal(e.CIDRs, []string{AnyIPv4, AnyIPv6})
}

// CIDRHint is the fix for an error of ParseCIDR.
const CIDRHint = "write an address with its prefix length, such as 10.0.0.0/24 or 10.0.0.1/32"

// ParseCIDR returns the network that text names, as Canonical leaves it.
func ParseCIDR(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	if err != nil {
		return netip.Prefix{}, fmt.Errorf("unable to parse %q as a CIDR: invalid CIDR address: %s", text, text)
	}
	return Canonical(prefix), nil
}

// Canonical clears a prefix's host bits, and turns an IPv4-mapped one into IPv4, as its packets arrive.
func Canonical(prefix netip.Prefix) netip.Prefix {
	const mappedBits = 96
	if prefix.Addr().Is4In6() && prefix.Bits() >= mappedBits {
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappedBits)
	}
	return prefix.Masked()
}

// Settings is an application's entries by endpoint. It is exposed if it has any.
type Settings map[string]Entry

// Entries returns the entries that apply to an open range. One that is open on
// all endpoints gets every entry. Otherwise each of its endpoints brings its
// own, or failing that the one for all endpoints.
func (s Settings) Entries(open ports.Entry) []Entry {
	if open.OnAll() {
		return slices.Collect(maps.Values(s))
	}
	var entries []Entry
	for _, endpoint := range open.Endpoints {
		if entry, ok := s[endpoint]; ok {
			entries = append(entries, entry)
		} else if entry, ok := s[AllEndpoints]; ok {
			entries = append(entries, entry)
		}
	}
	return entries
}

// Sources returns the CIDRs that may reach an open range, sorted as text. An
// entry whose spaces are empty or gone brings nobody.
func (s Settings) Sources(open ports.Entry, spaces Spaces) []string {
	var sources []string
	for _, entry := range s.Entries(open) {
		sources = append(sources, entry.Sources(spaces)...)
	}
	return sortedSet(sources)
}

// Sources returns the entry's CIDRs and the subnets of its spaces.
func (e Entry) Sources(spaces Spaces) []string {
	sources := slices.Clone(e.CIDRs)
	for _, space := range e.Spaces {
		for _, subnet := range spaces[space] {
			sources = append(sources, subnet.String())
		}
	}
	return sources
}

// Networks parses sources that came from an Entry.
func Networks(sources []string) []netip.Prefix {
	networks := make([]netip.Prefix, 0, len(sources))
	for _, source := range sources {
		if network, err := ParseCIDR(source); err == nil {
			networks = append(networks, network)
		}
	}
	return networks
}

// Beyond returns those of sources that lie in no single network of others.
func Beyond(sources, others []string) []string {
	networks := Networks(others)
	return slices.DeleteFunc(slices.Clone(sources), func(source string) bool {
		inner, err := ParseCIDR(source)
		return err != nil || slices.ContainsFunc(networks, func(outer netip.Prefix) bool {
			return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
		})
	})
}

func sortedSet(items []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

// Equal reports whether the entries name the same spaces and CIDRs.
func (e Entry) Equal(o Entry) bool {
	return slices.Equal(e.Spaces, o.Spaces) && slices.Equal(e.CIDRs, o.CIDRs)
}

// String says who is let in, in the words of Juju's bundle changes: "space
// public and CIDRs 10.0.0.0/8,192.168.0.0/16".
func (e Entry) String() string {
	var parts []string
	add := func(noun string, items []string) {
		if len(items) > 1 {
			noun += "s"
		}
		if len(items) > 0 {
			parts = append(parts, noun+" "+strings.Join(items, ","))
		}
	}
	add("space", e.Spaces)
	add("CIDR", e.CIDRs)
	return strings.Join(parts, " and ")
}
