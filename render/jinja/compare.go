package jinja

import (
	"cmp"
	"slices"
	"strings"
)

// compare applies a comparison operator, "in" or "not in".
func (r *run) compare(op string, left, right Value) bool {
	switch op {
	case "==", "!=":
		return r.equal(left, right) == (op == "==")
	case "in", "not in":
		return r.contains(right, left) == (op == "in")
	}
	order := r.order(left, right)
	return order < 0 && op[0] == '<' || order > 0 && op[0] == '>' || order == 0 && len(op) == 2
}

func (r *run) equal(a, b Value) bool {
	r.enter()
	defer r.leave()
	for _, v := range [...]Value{a, b} {
		switch v.(type) {
		case markup, *view, namespace, *module, function, *loop:
			panic(r.misuse("compare", v))
		}
	}
	if isNumber(a) && isNumber(b) {
		return r.order(a, b) == 0
	}
	if a.kind() != b.kind() {
		return false
	}
	switch a := a.(type) {
	case String:
		return r.order(a, b) == 0
	case *List, tuple:
		return slices.EqualFunc(r.items(a), r.items(b), r.equal)
	case *Dict:
		other, _ := b.(*Dict)
		return len(a.keys) == len(other.keys) && !slices.ContainsFunc(a.keys, func(key Value) bool {
			mine, _ := r.get(a, key)
			theirs, ok := r.get(other, key)
			return !ok || !r.equal(mine, theirs)
		})
	}
	return true // both are None, or both undefined
}

// order returns a negative number if a comes before b, and 0 if neither does.
func (r *run) order(a, b Value) int {
	r.enter()
	defer r.leave()
	x, wholeA := asInt(a)
	y, wholeB := asInt(b)
	first, isSequence := sequence(a)
	switch {
	case wholeA && wholeB:
		return cmp.Compare(x, y)
	case isNumber(a) && isNumber(b):
		return cmp.Compare(r.float(a), r.float(b))
	case is[String](a) && is[String](b):
		return strings.Compare(r.text(a, "compare"), r.text(b, "compare"))
	case isSequence && a.kind() == b.kind():
		return slices.CompareFunc(first, r.items(b), func(x, y Value) int {
			if r.equal(x, y) {
				return 0
			}
			return r.order(x, y)
		})
	case is[undefined](a):
		panic(r.misuse("compare", a))
	case is[undefined](b):
		panic(r.misuse("compare", b))
	}
	panic(r.fault(`cannot order %s and %s; convert one with "| int" or "| string"`, a.kind(), b.kind()))
}

func (r *run) contains(container, v Value) bool {
	switch container := container.(type) {
	case String:
		return strings.Contains(string(container), r.text(v, "search a string for"))
	case *Dict:
		_, ok := r.get(container, v)
		return ok
	case *view:
		// Python looks a key up by its hash, which not every value has.
		if pair, ok := v.(tuple); ok && len(pair) == 2 && container.maker == "items()" {
			r.dictKey(pair[0])
		} else if container.maker == "keys()" {
			r.dictKey(v)
		}
	}
	return slices.ContainsFunc(r.items(container), func(item Value) bool { return r.equal(item, v) })
}
