package ports

import "slices"

// Set is a set of ports, as sorted ranges that neither overlap nor touch.
// Its methods leave the receiver as it is.
type Set []Range

// With returns the set with r added.
func (s Set) With(r Range) Set {
	rest := make(Set, 0, len(s)+1)
	for _, have := range s {
		if have.Protocol == r.Protocol && int(have.From) <= int(r.To)+1 && int(r.From) <= int(have.To)+1 {
			r.From, r.To = min(r.From, have.From), max(r.To, have.To)
		} else {
			rest = append(rest, have)
		}
	}
	i, _ := slices.BinarySearchFunc(rest, r, Compare)
	return slices.Insert(rest, i, r)
}

// Without returns the set with r taken out, splitting a range where needed.
func (s Set) Without(r Range) Set {
	var rest Set
	for _, have := range s {
		if !have.Overlaps(r) {
			rest = append(rest, have)
			continue
		}
		if have.From < r.From {
			rest = append(rest, Range{Protocol: r.Protocol, From: have.From, To: r.From - 1})
		}
		if have.To > r.To {
			rest = append(rest, Range{Protocol: r.Protocol, From: r.To + 1, To: have.To})
		}
	}
	return rest
}

// Overlaps reports whether the set holds any port of r.
func (s Set) Overlaps(r Range) bool { return slices.ContainsFunc(s, r.Overlaps) }
