package jinja

import "slices"

// view is one of Python's lazy sequences: a range, a view of a dict, or
// the generator that a filter such as map returns. Its items are computed at
// once, so the uses that would show the difference are refused.
type view struct {
	items   []Value
	maker   string  // the function or filter that made it
	once    bool    // a generator: it has no length, and can be read once
	spent   bool    // it is a generator, and has been read
	sources []Value // what it was computed from
	born    int     // run.changes at the time
}

func (v *view) kind() string { return "the result of " + v.maker }

// stamp records when a list or dict was last changed, as a value of run.changes.
type stamp struct{ changed int }

func dictView(r *run, maker string, d *Dict, items []Value) *view {
	return &view{items: items, maker: maker, sources: []Value{d}, born: r.changes}
}

func generatorView(r *run, maker string, items []Value, sources ...Value) *view {
	return &view{items: items, maker: maker, once: true, sources: sources, born: r.changes}
}

// touch records that a list or dict is being changed.
func touch(r *run, s *stamp) {
	r.changes++
	s.changed = r.changes
}

// changedSince reports whether v, or with deep anything in it, was changed
// after the given moment.
func changedSince(r *run, v Value, moment int, deep bool) bool {
	if moment == r.changes {
		return false
	}
	r.enter()
	defer r.leave()
	anyChanged := func(items []Value, deep bool) bool {
		return slices.ContainsFunc(items, func(item Value) bool { return changedSince(r, item, moment, deep) })
	}
	switch v := v.(type) {
	case *List:
		return v.changed > moment || deep && anyChanged(v.items, true)
	case *Dict:
		return v.changed > moment || deep && anyChanged(dictPairs(r, v), true)
	case tuple:
		return deep && anyChanged(v, true)
	case namespace:
		return changedSince(r, v.attrs, moment, deep)
	case *view:
		return anyChanged(v.sources, deep || v.once)
	}
	return false
}

// itemsOf returns what a for loop over v would see. The caller must not change it.
func itemsOf(r *run, v Value) []Value {
	switch v := v.(type) {
	case undefined:
		return nil
	case String:
		r.spendItems(2 * len(v))
		return mapped([]rune(v), func(c rune) Value { return String(c) })
	case *List:
		r.spendItems(len(v.items))
		return v.items
	case tuple:
		r.spendItems(len(v))
		return v
	case *Dict:
		r.spendItems(len(v.keys))
		return v.keys
	case *view:
		if v.spent || changedSince(r, v, v.born, false) {
			r.fail(`%s is read twice, or after its source was changed; add "| list" where it is made`, v.kind())
		}
		v.spent = v.once
		r.spendItems(len(v.items))
		return v.items
	}
	panic(misuse(r, "loop over", v))
}
