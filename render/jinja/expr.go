package jinja

import "strconv"

type expr interface{ eval(r *run, s *scope) Value }

func (r *run) eval(e expr, s *scope) Value {
	r.enter()
	defer r.leave()
	value := e.eval(r, s)
	if text, ok := value.(String); ok {
		r.reserve(len(text)) // whatever uses it takes time and space in proportion
	}
	return value
}

func (r *run) evalAll(list []expr, s *scope) []Value {
	return mapped(list, func(e expr) Value { return r.eval(e, s) })
}

type (
	constant   struct{ value Value }
	nameExpr   string
	listExpr   []expr
	tupleExpr  []expr
	dictExpr   [][2]expr
	notExpr    struct{ value expr }
	choiceExpr struct{ then, test, otherwise expr }
	logicExpr  struct {
		left, right expr
		stopsAt     bool // the truth of left that makes it the result: true for "or"
	}
	signExpr struct {
		negative bool
		value    expr
	}
	binaryExpr struct {
		op          string
		left, right expr
	}
	// compareExpr is a chain such as a < b <= c.
	compareExpr struct {
		ops      []string
		operands []expr
	}
	attrExpr struct {
		of   expr
		name string
	}
	itemExpr  struct{ of, key expr }
	sliceExpr struct{ of, start, stop, step expr }
	callExpr  struct {
		callee expr
		args   argumentsExpr
	}
	methodExpr struct {
		of   expr
		name string
		args argumentsExpr
	}
	// filterExpr applies a filter or a test.
	filterExpr struct {
		name   string
		filter filter
		value  expr
		args   argumentsExpr
	}
	argumentsExpr struct {
		values []expr
		names  []string // of the last values
	}
)

func (e constant) eval(*run, *scope) Value      { return e.value }
func (e nameExpr) eval(r *run, s *scope) Value  { return r.noteName(string(e), r.lookup(string(e), s)) }
func (e listExpr) eval(r *run, s *scope) Value  { return NewList(r.evalAll(e, s)...) }
func (e tupleExpr) eval(r *run, s *scope) Value { return tuple(r.evalAll(e, s)) }
func (e notExpr) eval(r *run, s *scope) Value   { return Bool(!isTrue(r, r.eval(e.value, s))) }
func (e signExpr) eval(r *run, s *scope) Value  { return applySign(r, r.eval(e.value, s), e.negative) }
func (e attrExpr) eval(r *run, s *scope) Value {
	return r.note(getAttribute(r, r.eval(e.of, s), e.name))
}
func (e itemExpr) eval(r *run, s *scope) Value {
	return r.note(getItem(r, r.eval(e.of, s), r.eval(e.key, s)))
}

func (e dictExpr) eval(r *run, s *scope) Value {
	d := NewDict()
	r.spendItems(8 + 4*len(e))
	for _, entry := range e {
		dictPut(r, d, r.eval(entry[0], s), r.eval(entry[1], s))
	}
	return d
}

func (e choiceExpr) eval(r *run, s *scope) Value {
	if isTrue(r, r.eval(e.test, s)) {
		return r.eval(e.then, s)
	}
	return r.eval(e.otherwise, s)
}

func (e logicExpr) eval(r *run, s *scope) Value {
	if left := r.eval(e.left, s); isTrue(r, left) == e.stopsAt {
		return left
	}
	return r.eval(e.right, s)
}

func (e binaryExpr) eval(r *run, s *scope) Value {
	return applyOperator(r, e.op, r.eval(e.left, s), r.eval(e.right, s))
}

func (e compareExpr) eval(r *run, s *scope) Value {
	left := r.eval(e.operands[0], s)
	for i, op := range e.ops {
		right := r.eval(e.operands[i+1], s)
		if !compareValues(r, op, left, right) {
			return Bool(false)
		}
		left = right
	}
	return Bool(true)
}

func (e sliceExpr) eval(r *run, s *scope) Value {
	return getSlice(r, r.eval(e.of, s), r.eval(e.start, s), r.eval(e.stop, s), r.eval(e.step, s))
}

func (e callExpr) eval(r *run, s *scope) Value {
	name := "the function"
	if variable, ok := e.callee.(nameExpr); ok {
		name = strconv.Quote(string(variable))
	}
	return callValue(r, r.eval(e.callee, s), e.args.eval(r, s, name))
}

func (e methodExpr) eval(r *run, s *scope) Value {
	return callMethod(r, r.eval(e.of, s), e.name, e.args.eval(r, s, `"`+e.name+`"`))
}

func (e filterExpr) eval(r *run, s *scope) Value {
	noted := len(r.undefined)
	value := r.eval(e.value, s)
	if oneOf(e.name, "defined undefined default d") {
		r.undefined = r.undefined[:noted] // The author expects that it may be undefined.
	}
	return e.filter(r, value, e.args.eval(r, s, `"`+e.name+`"`))
}

func (e argumentsExpr) eval(r *run, s *scope, callee string) arguments {
	values := r.evalAll(e.values, s)
	split := len(values) - len(e.names)
	return arguments{callee: callee, plain: values[:split], names: e.names, named: values[split:]}
}
