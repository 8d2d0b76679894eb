package jinja

import (
	"strconv"
	"strings"
)

// pythonAttributes lists what Python finds on a value of v's type, before
// Jinja2 looks for a key of that name. ok is false if the list is not known.
func pythonAttributes(v Value) (names string, ok bool) {
	switch v.(type) {
	case None, namespace, *module, *loop:
		return "", true
	case *Dict:
		return "clear copy fromkeys get items keys pop popitem setdefault update values", true
	case *List:
		return "append clear copy count extend index insert pop remove reverse sort", true
	case tuple:
		return "count index", true
	case Bool, Int, Float:
		return "as_integer_ratio bit_count bit_length conjugate denominator from_bytes from_number fromhex hex imag " +
			"is_integer numerator real to_bytes", true
	case String:
		return "capitalize casefold center count encode endswith expandtabs find format format_map index isalnum " +
			"isalpha isascii isdecimal isdigit isidentifier islower isnumeric isprintable isspace istitle isupper join " +
			"ljust lower lstrip maketrans partition removeprefix removesuffix replace rfind rindex rjust rpartition " +
			"rsplit rstrip split splitlines startswith strip swapcase title translate upper zfill", true
	}
	return "", false
}

// isPythonAttribute reports whether name belongs to the type of v.
func isPythonAttribute(r *run, v Value, name string) bool {
	names, ok := pythonAttributes(v)
	if !ok {
		panic(misuse(r, "look up "+strconv.Quote(name)+" in", v))
	}
	return strings.HasPrefix(name, "__") || name != "" && oneOf(name, names)
}

// getAttribute is v.name.
func getAttribute(r *run, v Value, name string) Value {
	if isPythonAttribute(r, v, name) {
		r.fail(`%q is Python's own attribute of %s; call it with (), or write ["%s"] for a key that exists`, name, v.kind(), name)
	}
	switch v := v.(type) {
	case *Dict:
		if value, ok := v.values[String(name)]; ok {
			return value
		}
	case namespace:
		if value, ok := v.attrs.values[String(name)]; ok {
			return value
		}
	case *module:
		return v.export(name)
	case *loop:
		return v.attribute(r, name)
	}
	return undefined{what: strconv.Quote(name) + " of " + v.kind()}
}

// getItem is v[key].
func getItem(r *run, v, key Value) Value {
	if d, ok := v.(*Dict); ok {
		if value, ok := dictGet(r, d, key); ok {
			return value
		}
	}
	if name, ok := key.(String); ok {
		return getAttribute(r, v, string(name))
	}
	if _, ok := pythonAttributes(v); !ok {
		panic(misuse(r, "index", v))
	}
	switch key.(type) {
	case Int, Bool:
	case markup:
		panic(misuse(r, "index with", key))
	default:
		return undefined{what: "the item of " + v.kind() + " at " + key.kind()}
	}
	items, _ := sequence(v)
	if _, ok := v.(String); ok {
		items = itemsOf(r, v)
	}
	index := asWhole(r, key)
	if index >= -len(items) && index < len(items) {
		return items[(index+len(items))%len(items)]
	}
	return undefined{what: "item " + toString(r, key) + " of " + v.kind()}
}

// sequence returns the items of a list or tuple.
func sequence(v Value) ([]Value, bool) {
	switch v := v.(type) {
	case *List:
		return v.items, true
	case tuple:
		return v, true
	}
	return nil, false
}

// sameKind returns items as a list or a tuple, whichever model is.
func sameKind(model Value, items []Value) Value {
	if _, ok := model.(tuple); ok {
		return tuple(items)
	}
	return NewList(items...)
}

// getSlice is v[start:stop:step].
func getSlice(r *run, v, start, stop, step Value) Value {
	if text, ok := v.(String); ok {
		return String(sliceOf(r, []rune(text), start, stop, step))
	}
	if _, ok := sequence(v); !ok {
		panic(misuse(r, "slice", v))
	}
	return sameKind(v, sliceOf(r, itemsOf(r, v), start, stop, step))
}

func sliceOf[T any](r *run, items []T, start, stop, step Value) []T {
	stride := 1
	if !isNone(step) {
		stride = asWhole(r, step)
	}
	if stride == 0 {
		r.fail("the step of a slice is 0; use another")
	}
	low, high := 0, len(items)
	first, last := low, high
	if stride < 0 {
		low, high = -1, len(items)-1
		first, last = high, low
	}
	bound := func(v Value, otherwise int) int {
		if isNone(v) {
			return otherwise
		}
		index := asWhole(r, v)
		if index < 0 {
			index += len(items)
		}
		return max(low, min(index, high))
	}
	var picked []T
	for i, end := bound(start, first), bound(stop, last); stride > 0 && i < end || stride < 0 && i > end; i += stride {
		picked = append(picked, items[i])
	}
	return picked
}

func is[T Value](v Value) bool {
	_, ok := v.(T)
	return ok
}

func isNone(v Value) bool { return is[None](v) }
