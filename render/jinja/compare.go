package jinja

import (
	"cmp"
	"slices"
	"strings"
)

// compareValues applies a comparison operator, "in" or "not in".
func compareValues(r *run, op string, left, right Value) bool {
	switch op {
	case "==", "!=":
		return equal(r, left, right) == (op == "==")
	case "in", "not in":
		return contains(r, right, left) == (op == "in")
	}
	order := orderOf(r, left, right)
	return order < 0 && op[0] == '<' || order > 0 && op[0] == '>' || order == 0 && len(op) == 2
}

func equal(r *run, a, b Value) bool {
	r.enter()
	defer r.leave()
	for _, v := range [...]Value{a, b} {
		switch v.(type) {
		case markup, *view, namespace, *module, function, *loop:
			panic(misuse(r, "compare", v))
		}
	}
	if isNumber(a) && isNumber(b) {
		return orderOf(r, a, b) == 0
	}
	if a.kind() != b.kind() {
		return false
	}
	switch a := a.(type) {
	case String:
		return orderOf(r, a, b) == 0
	case *List, tuple:
		return slices.EqualFunc(itemsOf(r, a), itemsOf(r, b), func(a, b Value) bool { return equal(r, a, b) })
	case *Dict:
		other, _ := b.(*Dict)
		return len(a.keys) == len(other.keys) && !slices.ContainsFunc(a.keys, func(key Value) bool {
			mine, _ := dictGet(r, a, key)
			theirs, ok := dictGet(r, other, key)
			return !ok || !equal(r, mine, theirs)
		})
	}
	return true // both are None, or both undefined
}

// orderOf returns a negative number if a comes before b, and 0 if neither does.
func orderOf(r *run, a, b Value) int {
	r.enter()
	defer r.leave()
	x, wholeA := asInt(a)
	y, wholeB := asInt(b)
	first, isSequence := sequence(a)
	switch {
	case wholeA && wholeB:
		return cmp.Compare(x, y)
	case isNumber(a) && isNumber(b):
		return cmp.Compare(asFloat(r, a), asFloat(r, b))
	case is[String](a) && is[String](b):
		return strings.Compare(asText(r, a, "compare"), asText(r, b, "compare"))
	case isSequence && a.kind() == b.kind():
		return slices.CompareFunc(first, itemsOf(r, b), func(x, y Value) int {
			if equal(r, x, y) {
				return 0
			}
			return orderOf(r, x, y)
		})
	case is[undefined](a):
		panic(misuse(r, "compare", a))
	case is[undefined](b):
		panic(misuse(r, "compare", b))
	}
	panic(r.fault(`cannot order %s and %s; convert one with "| int" or "| string"`, a.kind(), b.kind()))
}

func contains(r *run, container, v Value) bool {
	switch container := container.(type) {
	case String:
		return strings.Contains(string(container), asText(r, v, "search a string for"))
	case *Dict:
		_, ok := dictGet(r, container, v)
		return ok
	case *view:
		// Python looks a key up by its hash, which not every value has.
		if pair, ok := v.(tuple); ok && len(pair) == 2 && container.maker == "items()" {
			dictKey(r, pair[0])
		} else if container.maker == "keys()" {
			dictKey(r, v)
		}
	}
	return slices.ContainsFunc(itemsOf(r, container), func(item Value) bool { return equal(r, item, v) })
}
