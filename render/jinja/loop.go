package jinja

type forAction struct {
	target    target
	over      expr
	filter    expr // nil for none
	body      *body
	otherwise *body // nil for none
	readsLoop bool  // Jinja2 sets "loop" only then, which an included template can tell
}

// loop is the variable "loop". As in Jinja2, the loop's filter is asked about
// an item only when the item is needed, so it sees what earlier iterations did.
type loop struct {
	rest     []Value // not yet filtered
	accepted []Value
	keep     func(item Value) (Value, bool)
	index    int // of the current item in accepted
}

func (*loop) kind() string { return "the loop variable" }

func (a *forAction) do(r *run, s *scope) {
	over := r.eval(a.over, s)
	start := r.changes
	l := &loop{rest: itemsOf(r, over), keep: func(item Value) (Value, bool) {
		if a.filter == nil {
			return item, true
		}
		inner := s.inner(&frame{})
		a.target.assign(r, inner, item)
		return a.target.repack(inner), isTrue(r, r.eval(a.filter, inner))
	}}
	for ; l.has(l.index); l.index++ {
		inner := s.inner(a.body.frame)
		a.target.assign(r, inner, l.accepted[l.index])
		if a.readsLoop {
			inner.set("loop", l)
		}
		r.statements(a.body.statements, inner)
	}
	if changedSince(r, over, start, false) {
		r.fail(`the loop changes what it loops over; add "| list" to loop over a copy`)
	}
	if l.index == 0 && a.otherwise != nil {
		r.statements(a.otherwise.statements, s.inner(a.otherwise.frame))
	}
}

// repack returns what was assigned to t, with tuples for what was unpacked.
func (t target) repack(s *scope) Value {
	if t.parts == nil {
		return s.vars[t.name]
	}
	return tuple(mapped(t.parts, func(part target) Value { return part.repack(s) }))
}

// has reports whether there is an item at index, filtering as far as needed.
func (l *loop) has(index int) bool {
	for len(l.accepted) <= index && len(l.rest) > 0 {
		next := l.rest[0]
		l.rest = l.rest[1:]
		if item, ok := l.keep(next); ok {
			l.accepted = append(l.accepted, item)
		}
	}
	return index < len(l.accepted)
}

func (l *loop) length() int {
	l.has(len(l.accepted) + len(l.rest))
	return len(l.accepted)
}

func (l *loop) attribute(r *run, name string) Value {
	if !l.has(l.index) {
		panic(r.unsupported("reading the loop variable after its loop"))
	}
	switch name {
	case "index":
		return Int(l.index + 1)
	case "index0":
		return Int(l.index)
	case "revindex":
		return Int(l.length() - l.index)
	case "revindex0":
		return Int(l.length() - l.index - 1)
	case "length":
		return Int(l.length())
	case "first":
		return Bool(l.index == 0)
	case "last":
		return Bool(!l.has(l.index + 1))
	case "previtem", "nextitem":
		if at := l.index + 1 - 2*count(name == "previtem"); at >= 0 && l.has(at) {
			return l.accepted[at]
		}
		return undefined{what: `"loop.` + name + `"`}
	}
	panic(r.unsupported("loop.%s", name))
}
