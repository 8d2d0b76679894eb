package jinja

import (
	"slices"
	"strings"
)

// arguments are the values that a function, method, filter or test is given.
type arguments struct {
	callee string // how an error names it
	plain  []Value
	names  []string
	named  []Value // one for each of names
}

func (a arguments) all() []Value { return slices.Concat(a.plain, a.named) }

func callValue(r *run, callee Value, args arguments) Value {
	f, ok := callee.(function)
	if !ok {
		panic(misuse(r, "call", callee))
	}
	return f(args)
}

// matchArguments returns the argument for each of params, or nil where there is none.
func matchArguments(r *run, args arguments, params []string) []Value {
	if len(args.plain) > len(params) {
		r.fail("%s is given %d arguments; it takes at most %d here", args.callee, len(args.plain), len(params))
	}
	values := make([]Value, len(params))
	copy(values, args.plain)
	for i, name := range args.names {
		at := slices.Index(params, name)
		if at < len(args.plain) {
			r.fail("%s cannot take the argument %q here; remove it", args.callee, name)
		}
		values[at] = args.named[i]
	}
	return values
}

// bindArguments matches args to the space-separated params, the last of which have
// defaults. A leading "/" means that none may be passed by name.
func bindArguments(r *run, args arguments, params string, defaults ...Value) []Value {
	params, positional := strings.CutPrefix(params, "/")
	if positional && len(args.names) > 0 {
		r.fail("%s takes no named arguments; remove %q", args.callee, args.names[0]+"=")
	}
	names := strings.Fields(params)
	values := matchArguments(r, args, names)
	required := len(names) - len(defaults)
	for i, value := range values {
		switch {
		case value != nil:
		case i < required:
			r.fail("%s lacks the argument %q; add it", args.callee, names[i])
		default:
			values[i] = defaults[i-required]
		}
	}
	return values
}

// asText returns v, which must be a string; verb says what for.
func asText(r *run, v Value, verb string) string {
	s, ok := v.(String)
	if !ok {
		panic(misuse(r, verb, v))
	}
	r.spend(len(s))
	return string(s)
}

// asWhole returns v, which must be an integer, limited so that sums and products
// of two such numbers cannot overflow.
func asWhole(r *run, v Value) int {
	const limit = 1 << 30
	n, ok := asInt(v)
	if !ok {
		panic(misuse(r, "count with", v))
	}
	return int(max(-limit, min(n, limit)))
}

// builtin returns the global function of that name, or nil.
func builtin(r *run, name string) Value {
	switch name {
	case "range":
		return function(func(args arguments) Value { return newRange(r, args) })
	case "dict":
		return function(func(args arguments) Value { return updateDict(r, NewDict(), args) })
	case "namespace":
		return function(func(args arguments) Value { return namespace{updateDict(r, NewDict(), args)} })
	case "fail":
		return function(func(args arguments) Value { panic(r.fault("%s", toString(r, bindArguments(r, args, "/message")[0]))) })
	case "cycler", "joiner", "lipsum":
		panic(r.unsupported("the function %q", name))
	}
	return nil
}

func newRange(r *run, args arguments) Value {
	if len(args.plain) == 1 {
		args.plain = []Value{Int(0), args.plain[0]}
	}
	bounds := mapped(bindArguments(r, args, "/start stop step", Int(1)), func(v Value) int64 {
		asWhole(r, v)
		n, _ := asInt(v)
		return n
	})
	start, stop, step := bounds[0], bounds[1], bounds[2]
	if step == 0 {
		r.fail("the step of a range is 0; use another")
	}
	v := &view{maker: "range()"}
	for n := start; step > 0 && n < stop || step < 0 && n > stop; n = int64(integerOperation(r, "+", n, step)) {
		r.spendItems(2)
		v.items = append(v.items, Int(n))
	}
	return v
}

// updateDict is Python's dict.update, which dict() and namespace() share.
func updateDict(r *run, d *Dict, args arguments) *Dict {
	r.spendItems(8)
	source := bindArguments(r, arguments{callee: args.callee, plain: args.plain}, "source", tuple{})[0]
	if other, ok := source.(*Dict); ok {
		source = tuple(dictPairs(r, other))
	} else if _, ok := source.(undefined); ok {
		panic(misuse(r, "read", source))
	}
	for _, entry := range itemsOf(r, source) {
		pair := itemsOf(r, entry)
		if len(pair) != 2 {
			r.fail("%s is given an entry of %d values; give pairs of key and value", args.callee, len(pair))
		}
		dictPut(r, d, pair[0], pair[1])
	}
	for i, name := range args.names {
		d.Set(name, args.named[i])
	}
	return d
}
