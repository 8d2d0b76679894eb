package jinja

import (
	"math"
	"unicode/utf8"
)

// Value is what a template computes with. Each behaves as Python's type of the
// same name: None, Bool, Int, Float, String, *List and *Dict.
type Value interface {
	// kind names the type in an error, with its article.
	kind() string
}

type (
	// None is Python's None.
	None struct{}
	// Bool prints as True or False.
	Bool bool
	// Int is a whole number. Arithmetic that overflows it is an error.
	Int int64
	// Float is a finite number.
	Float float64
	// String is UTF-8 text.
	String string
)

// List is a list of values.
type List struct {
	items []Value
	stamp
}

// Dict is a mapping that keeps its keys in the order they were first set.
type Dict struct {
	keys   []Value
	values map[Value]Value // by dictKey
	stamp
}

type (
	tuple []Value
	// markup is the result of tojson, safe or escape. Python escapes whatever
	// is combined with such text, so it can be printed but not worked on.
	markup string
	// undefined is the value of a name, key or index that does not exist.
	undefined struct {
		what  string // how an error names it
		blank bool   // prints as nothing: the value of "x if false"
	}
	// namespace is the result of namespace(), whose attributes can be set.
	namespace struct{ attrs *Dict }
	// module holds what an imported template exports.
	module struct{ exports map[string]Value }
	// function is a macro or a built-in function.
	function func(arguments) Value
)

func (None) kind() string      { return "None" }
func (Bool) kind() string      { return "a boolean" }
func (Int) kind() string       { return "an integer" }
func (Float) kind() string     { return "a float" }
func (String) kind() string    { return "a string" }
func (*List) kind() string     { return "a list" }
func (*Dict) kind() string     { return "a dict" }
func (tuple) kind() string     { return "a tuple" }
func (markup) kind() string    { return "the result of tojson, safe or escape" }
func (undefined) kind() string { return "an undefined value" }
func (namespace) kind() string { return "a namespace" }
func (*module) kind() string   { return "an imported template" }
func (function) kind() string  { return "a function" }

// NewList returns a list of items.
func NewList(items ...Value) *List { return &List{items: items} }

// Strings returns a list of texts.
func Strings(texts []string) *List {
	return NewList(mapped(texts, func(text string) Value { return String(text) })...)
}

// NewDict returns an empty dict.
func NewDict() *Dict { return &Dict{values: map[Value]Value{}} }

// Set gives key a value, and returns d.
func (d *Dict) Set(key string, value Value) *Dict {
	d.put(String(key), String(key), value)
	return d
}

func (d *Dict) put(key, hashed, value Value) {
	if _, ok := d.values[hashed]; !ok {
		d.keys = append(d.keys, key)
	}
	d.values[hashed] = value
}

// dictKey returns one value for all the keys that Python takes for the same.
func dictKey(r *run, key Value) Value {
	switch key := key.(type) {
	case String:
		r.spend(len(key))
		return key
	case None, Int:
		return key
	case Bool:
		return Int(count(key))
	case Float:
		if f := float64(key); f == math.Trunc(f) {
			return truncate(r, f)
		}
		return key
	case undefined:
		return undefined{}
	}
	panic(r.unsupported("%s as a key", key.kind()))
}

func dictGet(r *run, d *Dict, key Value) (Value, bool) {
	value, ok := d.values[dictKey(r, key)]
	return value, ok
}

func dictPut(r *run, d *Dict, key, value Value) { d.put(key, dictKey(r, key), value) }

// dictPairs returns a tuple of key and value for each entry of d.
func dictPairs(r *run, d *Dict) []Value {
	r.spendItems(3 * len(d.keys))
	pairs := make([]Value, len(d.keys))
	for i, key := range d.keys {
		pairs[i] = tuple{key, d.values[dictKey(r, key)]}
	}
	return pairs
}

// cloneAll copies vars deeply, so that a template cannot change its caller's.
func cloneAll(r *run, vars map[string]Value) map[string]Value {
	copies := make(map[string]Value, len(vars))
	for name, value := range vars {
		if value != nil {
			copies[name] = clone(r, value)
		}
	}
	return copies
}

func clone(r *run, v Value) Value {
	r.enter()
	defer r.leave()
	switch v := v.(type) {
	case nil:
		return None{}
	case *List:
		return NewList(mapped(v.items, func(item Value) Value { return clone(r, item) })...)
	case *Dict:
		d := NewDict()
		for _, key := range v.keys {
			dictPut(r, d, key, clone(r, v.values[dictKey(r, key)]))
		}
		return d
	}
	return v
}

// isTrue is Python's bool().
func isTrue(r *run, v Value) bool {
	switch v := v.(type) {
	case None, undefined:
		return false
	case Bool:
		return bool(v)
	case Int:
		return v != 0
	case Float:
		return v != 0
	case String:
		return v != ""
	case markup:
		return v != ""
	case *List, *Dict, tuple:
		return lengthOf(r, v) > 0
	case *view:
		return v.once || lengthOf(r, v) > 0
	}
	return true
}

// lengthOf is Python's len().
func lengthOf(r *run, v Value) int {
	switch v := v.(type) {
	case undefined:
		return 0
	case String:
		return utf8.RuneCountInString(string(v))
	case *List:
		return len(v.items)
	case tuple:
		return len(v)
	case *Dict:
		return len(v.keys)
	case *view:
		if !v.once {
			return len(itemsOf(r, v))
		}
	}
	panic(misuse(r, "take the length of", v))
}

// misuse describes an operation that v does not allow.
func misuse(r *run, verb string, v Value) *Error {
	switch v := v.(type) {
	case undefined:
		return r.fault(`%s is undefined; give it a value, test it with "is defined", or add "| default(...)"`, v.what)
	case *view:
		return r.fault(`cannot %s %s; add "| list" first`, verb, v.kind())
	}
	return r.fault("cannot %s %s; check the value's type", verb, v.kind())
}

// count is 1 for true and 0 for false.
func count[B ~bool](b B) int {
	if b {
		return 1
	}
	return 0
}

func mapped[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
