package jinja

// body is the statements of one scope.
type body struct {
	frame      *frame
	statements []statement
}

type statement struct {
	position
	action
}

// action is what a tag, or a piece of output, does.
type action interface{ do(r *run, s *scope) }

func (r *run) statements(list []statement, s *scope) {
	r.enter()
	defer r.leave()
	caller := r.position
	for _, st := range list {
		r.position = st.position
		r.spend(stepWork)
		st.do(r, s)
	}
	r.position = caller
}

type printAction struct{ value expr }

func (a printAction) do(r *run, s *scope) {
	text := toString(r, r.eval(a.value, s))
	r.write(r.out, text)
}

type ifAction []branch

type branch struct {
	position
	test       expr // nil for else
	statements []statement
}

func (a ifAction) do(r *run, s *scope) {
	for _, b := range a {
		r.position = b.position
		if b.test == nil || isTrue(r, r.eval(b.test, s)) {
			r.statements(b.statements, s)
			return
		}
	}
}

// target is a name, or several targets that a sequence is unpacked into.
type target struct {
	name  string
	parts []target
}

func (t target) assign(r *run, s *scope, value Value) {
	if t.parts == nil {
		s.set(t.name, value)
		return
	}
	items := itemsOf(r, value)
	if len(items) != len(t.parts) {
		r.fail("cannot unpack %d values into %d names; give one name for each value", len(items), len(t.parts))
	}
	for i, part := range t.parts {
		part.assign(r, s, items[i])
	}
}

type setAction struct {
	target target
	value  expr
}

func (a setAction) do(r *run, s *scope) { a.target.assign(r, s, r.eval(a.value, s)) }

// captured is the value of a set block: its output.
type captured struct{ *body }

func (e captured) eval(r *run, s *scope) Value {
	return r.capture(func() { r.statements(e.statements, s.inner(e.frame)) })
}

type setAttrAction struct {
	of    expr
	attr  string
	value expr
}

func (a setAttrAction) do(r *run, s *scope) {
	ns, ok := r.eval(a.of, s).(namespace)
	if !ok {
		r.fail("cannot set the attribute %q; make the variable with namespace() first", a.attr)
	}
	ns.attrs.Set(a.attr, r.eval(a.value, s))
	touch(r, &ns.attrs.stamp)
}

type withAction struct {
	sets []setAction
	body *body
}

func (a withAction) do(r *run, s *scope) {
	inner := s.inner(a.body.frame)
	for _, set := range a.sets {
		set.target.assign(r, inner, r.eval(set.value, s))
	}
	r.statements(a.body.statements, inner)
}
