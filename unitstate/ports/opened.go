package ports

import (
	"slices"
	"strings"
)

// All stands for every endpoint, including those that a later charm adds.
const All = "*"

// Entry is an open range and the endpoints that it is open on.
type Entry struct {
	Range Range `json:"range"`
	// Endpoints is sorted and never empty. All, when there, is the only one.
	Endpoints []string `json:"endpoints"`
}

// OnAll reports whether the range is open on all endpoints, present and future.
func (e Entry) OnAll() bool { return e.Endpoints[0] == All }

// String gives "80/tcp (*)" or "80/tcp (db, web)".
func (e Entry) String() string {
	return e.Range.String() + " (" + strings.Join(e.Endpoints, ", ") + ")"
}

// Opened is one unit's open ranges, sorted. No two overlap: callers ask
// Overlapping before they Open or Close.
type Opened []Entry

func (o Opened) find(r Range) (int, bool) {
	return slices.BinarySearchFunc(o, r, func(e Entry, r Range) int { return Compare(e.Range, r) })
}

// Overlapping returns the first open range that overlaps r, which may be r itself.
func (o Opened) Overlapping(r Range) (Range, bool) {
	i, _ := o.find(r)
	for _, e := range o[max(i-1, 0):min(i+1, len(o))] {
		if e.Range.Overlaps(r) {
			return e.Range, true
		}
	}
	return Range{}, false
}

// Open opens r on the endpoints, or on All when none is given. All replaces a
// list of names; names add nothing to All.
func (o *Opened) Open(r Range, endpoints []string) {
	i, found := o.find(r)
	if !found {
		*o = slices.Insert(*o, i, Entry{Range: r})
	}
	switch e := &(*o)[i]; {
	case len(endpoints) == 0:
		e.Endpoints = []string{All}
	case !found || !e.OnAll():
		names := slices.Concat(e.Endpoints, endpoints)
		slices.Sort(names)
		e.Endpoints = slices.Compact(names)
	}
}

// Close closes r on the endpoints, or everywhere when none is given. A range
// open on All stays open on the rest of current, the charm's sorted endpoints.
func (o *Opened) Close(r Range, endpoints, current []string) {
	i, found := o.find(r)
	if !found {
		return
	}
	e := &(*o)[i]
	if !e.OnAll() {
		current = e.Endpoints
	}
	e.Endpoints = slices.DeleteFunc(slices.Clone(current), func(name string) bool {
		return len(endpoints) == 0 || slices.Contains(endpoints, name)
	})
	if len(e.Endpoints) == 0 {
		*o = slices.Delete(*o, i, i+1)
	}
}

// Drop closes every range on an endpoint that no longer exists, and returns
// those ranges. Ranges open on All are not affected.
func (o *Opened) Drop(endpoint string) []Range {
	var dropped []Range
	for _, e := range *o {
		if slices.Contains(e.Endpoints, endpoint) {
			dropped = append(dropped, e.Range)
		}
	}
	for _, r := range dropped {
		o.Close(r, []string{endpoint}, nil)
	}
	return dropped
}

// Equal reports whether the entries are the same range on the same endpoints.
func (e Entry) Equal(o Entry) bool {
	return e.Range == o.Range && slices.Equal(e.Endpoints, o.Endpoints)
}
