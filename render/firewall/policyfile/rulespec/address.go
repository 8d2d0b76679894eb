package rulespec

import (
	"fmt"
	"net/netip"
	"strings"

	"go4.org/netipx"

	"portcullis/unitstate/policy"
	"portcullis/unitstate/yamlnode"
)

// appendAddresses appends an address, a CIDR, or the fewest CIDRs that make up a range written as FIRST-LAST.
func appendAddresses(prefixes []netip.Prefix, text string) ([]netip.Prefix, error) {
	prefix, err := policy.ParsePrefix(text)
	if err == nil {
		return append(prefixes, prefix), nil
	}
	first, last, _ := strings.Cut(text, "-")
	r, isRange := parseRange(first, last)
	switch {
	case !isRange:
		return prefixes, err
	case !r.IsValid():
		return prefixes, fmt.Errorf("%q is not a range of addresses; write two of one IP version, the lower one first", text)
	}
	return r.AppendPrefixes(prefixes), nil
}

// parseRange reports whether both texts are addresses. The range between them need not be valid.
func parseRange(first, last string) (netipx.IPRange, bool) {
	from, errFrom := netip.ParseAddr(strings.TrimSpace(first))
	to, errTo := netip.ParseAddr(strings.TrimSpace(last))
	return netipx.IPRangeFrom(from.Unmap(), to.Unmap()), errFrom == nil && errTo == nil
}

// addresses is appendAddresses for an item of a YAML file. It warns of a CIDR that looks mistyped.
func (r *Reader) addresses(prefixes []netip.Prefix, item Item) ([]netip.Prefix, error) {
	if warning := policy.WidenedPrefix(item.Text); warning != "" {
		r.Warn(item.At, warning, "")
	}
	more, err := appendAddresses(prefixes, item.Text)
	// A file's size bounds how many items it has, but not what its ranges come to.
	if added := len(more) - len(prefixes); added > 1 {
		if r.listed += added; r.listed > policy.MaxAddresses {
			return prefixes, fmt.Errorf("the policy's ranges pass the limit of %d addresses; use fewer, wider CIDRs", policy.MaxAddresses)
		}
	}
	return more, err
}

// Prefixes reads addresses, CIDRs and ranges, and returns them sorted.
func (r *Reader) Prefixes(node yamlnode.Node) []netip.Prefix {
	var prefixes []netip.Prefix
	for _, item := range Items(node) {
		var err error
		prefixes, err = r.addresses(prefixes, item)
		Check(item.At, err)
	}
	return policy.SortPrefixes(prefixes)
}
