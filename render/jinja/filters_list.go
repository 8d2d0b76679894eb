package jinja

import (
	"slices"
	"strconv"
	"strings"
)

func listFilter(name string) filter {
	switch name {
	case "length", "count":
		return plain(func(r *run, v Value) Value { return Int(lengthOf(r, v)) })
	case "list":
		return plain(func(r *run, v Value) Value { return NewList(slices.Clone(itemsOf(r, v))...) })
	case "first", "last":
		return plain(func(r *run, v Value) Value { return endItem(r, v, name) })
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

func endItem(r *run, v Value, end string) Value {
	if lazy, ok := v.(*view); ok && lazy.once && end == "last" {
		panic(misuse(r, "take the last item of", v))
	}
	items := itemsOf(r, v)
	if len(items) == 0 {
		return undefined{what: "the " + end + " item of an empty sequence"}
	}
	return items[(len(items)-1)*count(end == "last")]
}

func reverse(r *run, v Value) Value {
	if text, ok := v.(String); ok {
		return String(reversed(string(text)))
	}
	items := slices.Clone(itemsOf(r, v))
	slices.Reverse(items)
	if lazy, ok := v.(*view); ok && lazy.once {
		return NewList(items...)
	}
	return generatorView(r, "reverse", items, v)
}

func dictItems(r *run, v Value) Value {
	switch v := v.(type) {
	case undefined:
		return generatorView(r, "items", nil)
	case *Dict:
		return generatorView(r, "items", dictPairs(r, v), v)
	}
	panic(misuse(r, "take the items of", v))
}

// getter returns a function that follows attribute, such as "a.0.b", from an
// item. None means the item itself. What is undefined becomes fallback, unless
// that is None.
func getter(r *run, attribute, fallback Value) func(Value) Value {
	var path []Value
	if text, ok := attribute.(String); ok {
		for part := range strings.SplitSeq(asciiText(r, string(text)), ".") {
			if index, err := strconv.ParseInt(part, 10, 64); err == nil && allDigits(part) {
				path = append(path, Int(index))
			} else {
				path = append(path, String(part))
			}
		}
	} else if !isNone(attribute) {
		path = []Value{Int(asWhole(r, attribute))}
	}
	return func(item Value) Value {
		r.spendItems(len(path))
		for _, key := range path {
			if item = getItem(r, item, key); is[undefined](item) && !isNone(fallback) {
				item = fallback
			}
		}
		return item
	}
}

// sortKey returns what items are compared by.
func sortKey(r *run, attribute, caseSensitive Value) func(Value) Value {
	get := getter(r, attribute, None{})
	return func(item Value) Value {
		key := get(item)
		if text, ok := key.(String); ok && !isTrue(r, caseSensitive) {
			return recase(r, string(text), never)
		}
		return key
	}
}

func sortedBy(r *run, items []Value, key func(Value) Value, descending Value) *List {
	direction := 1 - 2*count(asWhole(r, descending) != 0)
	keyed := mapped(items, func(item Value) [2]Value { return [2]Value{key(item), item} })
	slices.SortStableFunc(keyed, func(a, b [2]Value) int { return direction * orderOf(r, a[0], b[0]) })
	return NewList(mapped(keyed, func(pair [2]Value) Value { return pair[1] })...)
}

func sortItems(r *run, v Value, args arguments) Value {
	a := bindArguments(r, args, "reverse case_sensitive attribute", Bool(false), Bool(false), None{})
	attributes := a[2:]
	if is[String](a[2]) {
		attributes = Strings(splitText(r, toString(r, a[2]), String(","), -1)).items
	}
	keys := mapped(attributes, func(attribute Value) func(Value) Value { return sortKey(r, attribute, a[1]) })
	return sortedBy(r, itemsOf(r, v), func(item Value) Value {
		return tuple(mapped(keys, func(key func(Value) Value) Value { return key(item) }))
	}, a[0])
}

func sortDict(r *run, v Value, args arguments) Value {
	a := bindArguments(r, args, "case_sensitive by reverse", Bool(false), String("key"), Bool(false))
	d, ok := v.(*Dict)
	if !ok {
		panic(misuse(r, "dictsort", v))
	}
	by := slices.Index([]string{"key", "value"}, asText(r, a[1], "sort by"))
	if by < 0 {
		r.fail(`cannot sort by %q; use "key" or "value"`, a[1])
	}
	return sortedBy(r, dictPairs(r, d), sortKey(r, Int(by), a[0]), a[2])
}

func uniqueItems(r *run, v Value, args arguments) Value {
	a := bindArguments(r, args, "case_sensitive attribute", Bool(false), None{})
	key, seen := sortKey(r, a[1], a[0]), map[Value]bool{}
	var kept []Value
	for _, item := range itemsOf(r, v) {
		if k := dictKey(r, key(item)); !seen[k] {
			seen[k], kept = true, append(kept, item)
		}
	}
	return generatorView(r, "unique", kept, v)
}

// extreme makes the filter max, or with a direction of -1, min.
func extreme(direction int) filter {
	return func(r *run, v Value, args arguments) Value {
		a := bindArguments(r, args, "case_sensitive attribute", Bool(false), None{})
		items, key := itemsOf(r, v), sortKey(r, a[1], a[0])
		if len(items) == 0 {
			return undefined{what: args.callee + " of an empty sequence"}
		}
		best, bestKey := items[0], key(items[0])
		for _, item := range items[1:] {
			if k := key(item); direction*orderOf(r, k, bestKey) > 0 {
				best, bestKey = item, k
			}
		}
		return best
	}
}

func joinItems(r *run, v Value, args arguments) Value {
	a := bindArguments(r, args, "d attribute", String(""), None{})
	get := getter(r, a[1], None{})
	return joinText(r, itemsOf(r, v), toString(r, a[0]), func(item Value) string { return toString(r, get(item)) })
}

func sumItems(r *run, v Value, args arguments) Value {
	a := bindArguments(r, args, "attribute start", None{}, Int(0))
	get, total := getter(r, a[0], None{}), a[1]
	if is[String](total) || is[markup](total) {
		r.fail("cannot sum strings; use join")
	}
	for _, item := range itemsOf(r, v) {
		if total = applyOperator(r, "+", total, get(item)); is[Float](total) {
			// Versions of Python round such a sum differently.
			panic(r.unsupported("the sum of floats"))
		}
	}
	return total
}

// eachItem makes the result of map, select and their like, which take any
// false value for an empty sequence. convert returns nil to drop an item.
func eachItem(r *run, name string, v Value, args arguments, convert func(Value) Value) Value {
	var items []Value
	if isTrue(r, v) {
		items = slices.DeleteFunc(mapped(itemsOf(r, v), convert), func(item Value) bool { return item == nil })
	}
	return generatorView(r, name, items, append(args.all(), v)...)
}

// namedFilter returns the filter or test that the first of args names, bound to the rest.
func namedFilter(r *run, args arguments, find func(position, string) filter) func(Value) Value {
	name := asText(r, args.plain[0], "name a filter or test with")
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
		return eachItem(r, "map", v, args, namedFilter(r, args, findFilter))
	}
	a := bindArguments(r, args, "attribute default", None{})
	return eachItem(r, "map", v, args, getter(r, a[0], a[1]))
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
		get, test := getter(r, attribute, None{}), func(item Value) Value { return item }
		if len(args.plain) > 0 {
			test = namedFilter(r, args, findTest)
		}
		return eachItem(r, name, v, args, func(item Value) Value {
			if isTrue(r, test(get(item))) != strings.HasPrefix(name, "select") {
				return nil
			}
			return item
		})
	}
}
