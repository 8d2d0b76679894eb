package policy

import (
	"cmp"
	"math"
	"slices"

	"go4.org/netipx"
)

const (
	// leastShared is how many small sets a family needs before they are worth sharing.
	leastShared = 128
	// largestShared is the most ranges that a set may have and still be shared.
	largestShared = 256
	// gridSize is the most sets in one grid.
	gridSize = 64 * 64
)

// Intersection is the addresses that are in both of two sets.
type Intersection [2]*AddressSet

// Share returns, by ID, those of many small sets that can be had as the intersection of two
// shared ones. The kernel finds a set by walking a list of all of them, so the time to load n
// sets grows as n squared.
//
// The sets are laid out in a square grid, and each row and each column is merged into one set.
// A set is where its row and its column meet, so 4,096 need only 128. That fails for a set if
// another in its row overlaps one in its column, and such a set is left out of the result.
// So is one of a single range, which needs no kernel set.
func Share(sets []*AddressSet) map[string]Intersection {
	shared := map[string]Intersection{}
	for _, family := range []Family{IPv4, IPv6} {
		small := slices.DeleteFunc(slices.Clone(sets), func(set *AddressSet) bool {
			return len(set.Ranges) == 1 || len(set.Ranges) > largestShared || FamilyOf(set.Ranges[0].From()) != family
		})
		slices.SortFunc(small, func(a, b *AddressSet) int { return cmp.Compare(a.ID, b.ID) })
		small = slices.CompactFunc(small, func(a, b *AddressSet) bool { return a.ID == b.ID })
		if len(small) < leastShared {
			continue
		}
		sortByCommonRanges(small)
		for grid := range slices.Chunk(small, gridSize) {
			shareGrid(grid, shared)
		}
	}
	return shared
}

// sortByCommonRanges brings together the sets that have the same ranges in common with
// others, as rules that name one of the host's addresses do. Those then fill rows of their own.
func sortByCommonRanges(sets []*AddressSet) {
	holders := map[netipx.IPRange]int{}
	for _, set := range sets {
		for _, r := range set.Ranges {
			holders[r]++
		}
	}
	common := make(map[*AddressSet][]netipx.IPRange, len(sets))
	for _, set := range sets {
		common[set] = slices.DeleteFunc(slices.Clone(set.Ranges), func(r netipx.IPRange) bool { return holders[r] == 1 })
	}
	slices.SortStableFunc(sets, func(a, b *AddressSet) int {
		return slices.CompareFunc(common[a], common[b], func(x, y netipx.IPRange) int { return x.From().Compare(y.From()) })
	})
}

func shareGrid(sets []*AddressSet, shared map[string]Intersection) {
	width := int(math.Ceil(math.Sqrt(float64(len(sets)))))
	merge := func(lineOf func(i int) int) []*AddressSet {
		ranges := make([][]netipx.IPRange, width)
		for i, set := range sets {
			ranges[lineOf(i)] = append(ranges[lineOf(i)], set.Ranges...)
		}
		lines := make([]*AddressSet, width)
		for i := range lines {
			lines[i] = newAddressSet(mergeRanges(ranges[i])) // the last row may be empty, and then no set uses it
		}
		return lines
	}
	rows, columns := merge(func(i int) int { return i / width }), merge(func(i int) int { return i % width })
	for i, set := range sets {
		if row, column := rows[i/width], columns[i%width]; slices.Equal(intersect(row.Ranges, column.Ranges), set.Ranges) {
			shared[set.ID] = Intersection{row, column}
		}
	}
}

// intersect returns the addresses that are in both a and b, which must be merged.
func intersect(a, b []netipx.IPRange) []netipx.IPRange {
	var both []netipx.IPRange
	for len(a) > 0 && len(b) > 0 {
		if b[0].To().Less(a[0].To()) {
			a, b = b, a
		}
		// a[0] ends first, so nothing after b[0] can meet it.
		if from := a[0].From(); !a[0].To().Less(b[0].From()) {
			if from.Less(b[0].From()) {
				from = b[0].From()
			}
			both = append(both, netipx.IPRangeFrom(from, a[0].To()))
		}
		a = a[1:]
	}
	return both
}
