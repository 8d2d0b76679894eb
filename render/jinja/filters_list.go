package jinja

import (
	"slices"
	"strconv"
	"strings"
)

func listFilter(name string) filter {
	switch name {
	case "length", "count":
		return plain(func(r *run, v Value) Value { return Int(r.length(v)) })
	case "list":
		return plain(func(r *run, v Value) Value { return NewList(slices.Clone(r.items(v))...) })
	case "first", "last":
		return plain(func(r *run, v Value) Value { return r.endItem(v, name) })
	case "reverse":
		return plain(reverse)
	case "items":
		return plain(dictItems)
	case "join":
		return joinItems
	case "sum":
		return sumItems
	case "sort":
		return sortItems
	case "dictsort":
		return sortDict
	case "unique":
		return uniqueItems
	case "min":
		return extreme(-1)
	case "max":
		return extreme(1)
	case "map":
		return mapItems
	case "select", "reject", "selectattr", "rejectattr":
		return selectItems(name)
	}
	return nil
}

func (r *run) endItem(v Value, end string) Value {
	if lazy, ok := v.(*view); ok && lazy.once && end == "last" {
		panic(r.misuse("take the last item of", v))
	}
	items := r.items(v)
	if len(items) == 0 {
		return undefined{what: "the " + end + " item of an empty sequence"}
	}
	return items[(len(items)-1)*count(end == "last")]
}

func reverse(r *run, v Value) Value {
	if text, ok := v.(String); ok {
		return String(reversed(string(text)))
	}
	items := slices.Clone(r.items(v))
	slices.Reverse(items)
	if lazy, ok := v.(*view); ok && lazy.once {
		return NewList(items...)
	}
	return r.generator("reverse", items, v)
}

func dictItems(r *run, v Value) Value {
	switch v := v.(type) {
	case undefined:
		return r.generator("items", nil)
	case *Dict:
		return r.generator("items", r.pairs(v), v)
	}
	panic(r.misuse("take the items of", v))
}

// getter returns a function that follows attribute, such as "a.0.b", from an
// item. None means the item itself. What is undefined becomes fallback, unless
// that is None.
func (r *run) getter(attribute, fallback Value) func(Value) Value {
	var path []Value
	if text, ok := attribute.(String); ok {
		for part := range strings.SplitSeq(r.ascii(string(text)), ".") {
			if index, err := strconv.ParseInt(part, 10, 64); err == nil && allDigits(part) {
				path = append(path, Int(index))
			} else {
				path = append(path, String(part))
			}
		}
	} else if !isNone(attribute) {
		path = []Value{Int(r.whole(attribute))}
	}
	return func(item Value) Value {
		r.spendItems(len(path))
		for _, key := range path {
			if item = r.item(item, key); is[undefined](item) && !isNone(fallback) {
				item = fallback
			}
		}
		return item
	}
}

// sortKey returns what items are compared by.
func (r *run) sortKey(attribute, caseSensitive Value) func(Value) Value {
	get := r.getter(attribute, None{})
	return func(item Value) Value {
		key := get(item)
		if text, ok := key.(String); ok && !r.truth(caseSensitive) {
			return r.recase(string(text), never)
		}
		return key
	}
}

func (r *run) sorted(items []Value, key func(Value) Value, descending Value) *List {
	direction := 1 - 2*count(r.whole(descending) != 0)
	keyed := mapped(items, func(item Value) [2]Value { return [2]Value{key(item), item} })
	slices.SortStableFunc(keyed, func(a, b [2]Value) int { return direction * r.order(a[0], b[0]) })
	return NewList(mapped(keyed, func(pair [2]Value) Value { return pair[1] })...)
}

func sortItems(r *run, v Value, args arguments) Value {
	a := r.bind(args, "reverse case_sensitive attribute", Bool(false), Bool(false), None{})
	attributes := a[2:]
	if is[String](a[2]) {
		attributes = Strings(r.split(r.str(a[2]), String(","), -1)).items
	}
	keys := mapped(attributes, func(attribute Value) func(Value) Value { return r.sortKey(attribute, a[1]) })
	return r.sorted(r.items(v), func(item Value) Value {
		return tuple(mapped(keys, func(key func(Value) Value) Value { return key(item) }))
	}, a[0])
}

func sortDict(r *run, v Value, args arguments) Value {
	a := r.bind(args, "case_sensitive by reverse", Bool(false), String("key"), Bool(false))
	d, ok := v.(*Dict)
	if !ok {
		panic(r.misuse("dictsort", v))
	}
	by := slices.Index([]string{"key", "value"}, r.text(a[1], "sort by"))
	if by < 0 {
		r.fail(`cannot sort by %q; use "key" or "value"`, a[1])
	}
	return r.sorted(r.pairs(d), r.sortKey(Int(by), a[0]), a[2])
}

func uniqueItems(r *run, v Value, args arguments) Value {
	a := r.bind(args, "case_sensitive attribute", Bool(false), None{})
	key, seen := r.sortKey(a[1], a[0]), map[Value]bool{}
	var kept []Value
	for _, item := range r.items(v) {
		if k := r.dictKey(key(item)); !seen[k] {
			seen[k], kept = true, append(kept, item)
		}
	}
	return r.generator("unique", kept, v)
}

// extreme makes the filter max, or with a direction of -1, min.
func extreme(direction int) filter {
	return func(r *run, v Value, args arguments) Value {
		a := r.bind(args, "case_sensitive attribute", Bool(false), None{})
		items, key := r.items(v), r.sortKey(a[1], a[0])
		if len(items) == 0 {
			return undefined{what: args.callee + " of an empty sequence"}
		}
		best, bestKey := items[0], key(items[0])
		for _, item := range items[1:] {
			if k := key(item); direction*r.order(k, bestKey) > 0 {
				best, bestKey = item, k
			}
		}
		return best
	}
}

func joinItems(r *run, v Value, args arguments) Value {
	a := r.bind(args, "d attribute", String(""), None{})
	get := r.getter(a[1], None{})
	return r.join(r.items(v), r.str(a[0]), func(item Value) string { return r.str(get(item)) })
}

func sumItems(r *run, v Value, args arguments) Value {
	a := r.bind(args, "attribute start", None{}, Int(0))
	get, total := r.getter(a[0], None{}), a[1]
	if is[String](total) || is[markup](total) {
		r.fail("cannot sum strings; use join")
	}
	for _, item := range r.items(v) {
		if total = r.binary("+", total, get(item)); is[Float](total) {
			// Versions of Python round such a sum differently.
			panic(r.unsupported("the sum of floats"))
		}
	}
	return total
}

// eachItem makes the result of map, select and their like, which take any
// false value for an empty sequence. convert returns nil to drop an item.
func (r *run) eachItem(name string, v Value, args arguments, convert func(Value) Value) Value {
	var items []Value
	if r.truth(v) {
		items = slices.DeleteFunc(mapped(r.items(v), convert), func(item Value) bool { return item == nil })
	}
	return r.generator(name, items, append(args.all(), v)...)
}

// named returns the filter or test that the first of args names, bound to the rest.
func (r *run) named(args arguments, find func(position, string) filter) func(Value) Value {
	name := r.text(args.plain[0], "name a filter or test with")
	f := find(r.position, name)
	args.callee, args.plain = strconv.Quote(name), args.plain[1:]
	return func(item Value) Value {
		r.enter()
		defer r.leave()
		if text, ok := item.(String); ok {
			r.spend(len(text))
		}
		return f(r, item, args)
	}
}

func mapItems(r *run, v Value, args arguments) Value {
	if len(args.plain) > 0 {
		return r.eachItem("map", v, args, r.named(args, findFilter))
	}
	a := r.bind(args, "attribute default", None{})
	return r.eachItem("map", v, args, r.getter(a[0], a[1]))
}

func selectItems(name string) filter {
	return func(r *run, v Value, args arguments) Value {
		var attribute Value = None{}
		if strings.HasSuffix(name, "attr") {
			if len(args.plain) == 0 {
				r.fail("%s lacks the name of an attribute; add it", args.callee)
			}
			attribute, args.plain = args.plain[0], args.plain[1:]
		}
		get, test := r.getter(attribute, None{}), func(item Value) Value { return item }
		if len(args.plain) > 0 {
			test = r.named(args, findTest)
		}
		return r.eachItem(name, v, args, func(item Value) Value {
			if r.truth(test(get(item))) != strings.HasPrefix(name, "select") {
				return nil
			}
			return item
		})
	}
}
