package policy

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"

	"portcullis/unitstate/expose"
)

// Hosts is the union of some addresses. In a rule, the zero value means any
// address, while names and spaces that stand for no address match nothing.
type Hosts struct {
	Prefixes []netip.Prefix // host bits cleared
	Lists    []*List        // rules may share a list
	Names    []string       // DNS names, in lower case with no final dot
	Spaces   []string
}

// IsZero reports whether h names nothing.
func (h Hosts) IsZero() bool { return h.count() == 0 }

func (h Hosts) count() int { return len(h.Prefixes) + len(h.Lists) + len(h.Names) + len(h.Spaces) }

// String lists the hosts, cutting a long list short.
func (h Hosts) String() string { return h.describe(shownItems) }

// describe spells out at most limit items, and counts the rest.
func (h Hosts) describe(limit int) string {
	total := h.count()
	h.Prefixes = head(h.Prefixes, limit)
	return sample(head(h.items(), limit), total)
}

func (h Hosts) items() []string {
	items := make([]string, 0, len(h.Prefixes))
	for _, prefix := range h.Prefixes {
		items = append(items, FormatPrefix(prefix))
	}
	for _, list := range h.Lists {
		items = append(items, "file "+Printable(list.File))
	}
	for _, space := range h.Spaces {
		items = append(items, "space "+Printable(space))
	}
	return append(items, h.Names...)
}

// holds reports whether one of h's own prefixes, or one in its lists, contains all of a prefix.
func (h Hosts) holds(prefix netip.Prefix) bool {
	contains := func(p netip.Prefix) bool { return p.Bits() <= prefix.Bits() && p.Contains(prefix.Addr()) }
	return slices.ContainsFunc(h.Prefixes, contains) || slices.ContainsFunc(h.Lists, func(list *List) bool { return list.longest(prefix) >= 0 })
}

// List is the copy of a list file.
type List struct {
	File     string         // as the policy names it
	Prefixes []netip.Prefix // as SortPrefixes leaves them
}

// longest returns the length of the list's longest prefix that contains all of another, or -1.
func (l *List) longest(prefix netip.Prefix) int {
	for bits := prefix.Bits(); bits >= 0; bits-- {
		if _, listed := slices.BinarySearchFunc(l.Prefixes, netip.PrefixFrom(prefix.Addr(), bits).Masked(), comparePrefixes); listed {
			return bits
		}
	}
	return -1
}

// SortPrefixes sorts prefixes in place, IPv4 first and a prefix before those
// that it holds, and removes repeats.
func SortPrefixes(prefixes []netip.Prefix) []netip.Prefix {
	slices.SortFunc(prefixes, comparePrefixes)
	return slices.Compact(prefixes)
}

func comparePrefixes(a, b netip.Prefix) int {
	if order := a.Addr().Compare(b.Addr()); order != 0 {
		return order
	}
	return cmp.Compare(a.Bits(), b.Bits())
}

// ParsePrefix reads an address or a CIDR, and returns it as [expose.Canonical] does.
func ParsePrefix(text string) (netip.Prefix, error) {
	var prefix netip.Prefix
	if strings.IndexByte(text, '/') >= 0 {
		prefix, _ = netip.ParsePrefix(text)
	} else if addr, err := netip.ParseAddr(text); err == nil && addr.Zone() == "" {
		prefix = netip.PrefixFrom(addr, addr.BitLen())
	}
	if !prefix.IsValid() {
		return prefix, fmt.Errorf("%q is not an address or a CIDR; write one such as 10.0.0.1, 10.0.0.0/24 or fd00::/64", text)
	}
	return expose.Canonical(prefix), nil
}

// WidestLikelyPrefix is the length of the widest CIDR that is often meant.
const WidestLikelyPrefix = 8

// WidenedPrefix returns a warning if text is a CIDR that clearing its host bits makes wider
// than that, as when 10.1.1.0/24 is typed as 10.1.1.0/2. For any other text it returns "".
func WidenedPrefix(text string) string {
	prefix, err := netip.ParsePrefix(text)
	if err != nil || prefix.Bits() >= WidestLikelyPrefix || prefix == prefix.Masked() {
		return ""
	}
	return fmt.Sprintf("%s means all of %s, from %s to %s; check its length, or write %[2]s if that is meant",
		text, prefix.Masked(), prefix.Masked().Addr(), netipx.PrefixLastIP(prefix))
}

// FormatPrefix returns a CIDR, or the bare address of a single host.
func FormatPrefix(prefix netip.Prefix) string {
	if prefix.IsSingleIP() {
		return prefix.Addr().String()
	}
	return prefix.String()
}

// Bindings gives addresses to the names that a policy uses.
type Bindings struct {
	Spaces map[string][]netip.Prefix
	Names  map[string][]netip.Addr
}

// unlisted returns the prefixes of h that are in none of its lists.
func (b Bindings) unlisted(h Hosts) []netip.Prefix {
	prefixes := slices.Clip(h.Prefixes)
	for _, space := range h.Spaces {
		prefixes = append(prefixes, b.Spaces[space]...)
	}
	for _, name := range h.Names {
		for _, addr := range b.Names[name] {
			prefixes = append(prefixes, netip.PrefixFrom(addr, addr.BitLen()))
		}
	}
	return prefixes
}

// Family is a version of IP.
type Family int

// The families.
const (
	IPv4 Family = 4
	IPv6 Family = 6
)

// FamilyOf returns the family of a valid address.
func FamilyOf(addr netip.Addr) Family {
	if addr.Is4() {
		return IPv4
	}
	return IPv6
}

// Everything returns the prefix that holds all of the family's addresses.
func (f Family) Everything() netip.Prefix {
	if f == IPv4 {
		return netip.PrefixFrom(netip.IPv4Unspecified(), 0)
	}
	return netip.PrefixFrom(netip.IPv6Unspecified(), 0)
}

// ranges returns the family's addresses among prefixes, as merged ranges.
func (f Family) ranges(prefixes []netip.Prefix) []netipx.IPRange {
	var ranges []netipx.IPRange
	for i, prefix := range prefixes {
		if FamilyOf(prefix.Addr()) == f {
			if ranges == nil {
				ranges = make([]netipx.IPRange, 0, len(prefixes)-i)
			}
			ranges = append(ranges, netipx.RangeOfPrefix(prefix))
		}
	}
	return mergeRanges(ranges)
}

// mergeRanges sorts ranges of one family in place and joins those that overlap
// or touch. Unlike netipx.IPSetBuilder it makes no copy, which matters for a
// million of them.
func mergeRanges(ranges []netipx.IPRange) []netipx.IPRange {
	slices.SortFunc(ranges, func(a, b netipx.IPRange) int { return a.From().Compare(b.From()) })
	merged := ranges[:0]
	for _, r := range ranges {
		last := len(merged) - 1
		switch {
		case last < 0 || merged[last].To().Less(r.From()) && merged[last].To().Next() != r.From():
			merged = append(merged, r)
		case merged[last].To().Less(r.To()):
			merged[last] = netipx.IPRangeFrom(merged[last].From(), r.To())
		}
	}
	return merged
}

// subtract returns the addresses of ranges that are not in holes. Both must be merged.
func subtract(ranges, holes []netipx.IPRange) []netipx.IPRange {
	if len(holes) == 0 {
		return ranges
	}
	var left []netipx.IPRange
	for _, r := range ranges {
		from := r.From()
		for len(holes) > 0 && holes[0].To().Less(from) {
			holes = holes[1:]
		}
		for _, hole := range holes {
			if r.To().Less(hole.From()) {
				break
			}
			if from.Less(hole.From()) {
				left = append(left, netipx.IPRangeFrom(from, hole.From().Prev()))
			}
			from = hole.To().Next() // not valid past the family's last address
		}
		if from.IsValid() && !r.To().Less(from) {
			left = append(left, netipx.IPRangeFrom(from, r.To()))
		}
	}
	return left
}

// shownItems is how many items of a list a description spells out.
const shownItems = 4

func head[T any](items []T, limit int) []T { return items[:min(len(items), limit)] }

// sample joins the first items of a list, and counts the rest of its total.
func sample(first []string, total int) string {
	if total > len(first) {
		return fmt.Sprintf("%s and %d more", strings.Join(first, ","), total-len(first))
	}
	return strings.Join(first, ",")
}

func texts[T fmt.Stringer](values []T) []string {
	items := make([]string, len(values))
	for i, value := range values {
		items[i] = value.String()
	}
	return items
}
