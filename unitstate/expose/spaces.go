package expose

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"portcullis/unitstate/diag"
)

// DefaultSpace always exists. Every endpoint is bound to it, and it holds only
// the subnets that are moved there.
const DefaultSpace = "alpha"

// Spaces names groups of subnets. A subnet is in at most one, and each list is sorted.
type Spaces map[string][]netip.Prefix

// Names returns every space's name, sorted.
func (s Spaces) Names() []string {
	return sortedSet(append(slices.Collect(maps.Keys(s)), DefaultSpace))
}

// Check returns an error unless the space exists.
func (s Spaces) Check(name string) error {
	if _, ok := s[name]; ok || name == DefaultSpace {
		return nil
	}
	fix := diag.SuggestOr(name, s.Names(), "make it with: portcullis add-space NAME CIDR...")
	return diag.Hinted(fmt.Errorf("space %q not found", name), fix)
}

// Add creates a space, and moves the subnets to it.
func (s Spaces) Add(name string, subnets []netip.Prefix) error {
	for word := range strings.SplitSeq(name, "-") {
		if word == "" || strings.Trim(word, "abcdefghijklmnopqrstuvwxyz0123456789") != "" {
			return diag.Hinted(fmt.Errorf("%q is not a valid space name", name), "use lower-case letters and digits, with single dashes between them")
		}
	}
	if s.Check(name) == nil {
		return diag.Hinted(fmt.Errorf("space %q already exists", name), "add subnets to it with: portcullis move-to-space "+name+" CIDR...")
	}
	s[name] = []netip.Prefix{}
	return s.Move(name, subnets)
}

// Move puts the subnets in the space, creating them or taking them from another.
func (s Spaces) Move(name string, subnets []netip.Prefix) error {
	if err := s.Check(name); err != nil {
		return err
	}
	for _, subnet := range subnets {
		s.take(subnet)
		s[name] = append(s[name], subnet)
	}
	slices.SortFunc(s[name], netip.Prefix.Compare)
	return nil
}

// RemoveSubnet takes the subnet out of its space.
func (s Spaces) RemoveSubnet(subnet netip.Prefix) error {
	if !s.take(subnet) {
		return diag.Hinted(fmt.Errorf("subnet %q not found", subnet), "list the subnets with: portcullis spaces")
	}
	return nil
}

// Remove deletes the space with its subnets.
func (s Spaces) Remove(name string) error {
	if name == DefaultSpace {
		return diag.Hinted(fmt.Errorf("the %q space cannot be removed", name), "empty it with: portcullis remove-subnet CIDR")
	}
	if _, ok := s[name]; !ok {
		return diag.Hinted(fmt.Errorf("space %q not found", name), diag.Suggest(name, s.Names()))
	}
	delete(s, name)
	return nil
}

func (s Spaces) take(subnet netip.Prefix) bool {
	for name, subnets := range s {
		if i := slices.Index(subnets, subnet); i >= 0 {
			s[name] = slices.Delete(slices.Clone(subnets), i, i+1)
			return true
		}
	}
	return false
}
