package jinja

import "slices"

// The functions of this file are in order of precedence, loosest first.

// tuple parses one element, or several with commas and no brackets.
func (p *parser) tuple(element func() expr) expr {
	first := element()
	if !p.sees(",") {
		return first
	}
	items := tupleExpr{first}
	for p.accept(",") && !p.sees("}}") && !p.sees("%}") && !p.sees(")") {
		items = append(items, element())
	}
	return items
}

func (p *parser) expression() expr {
	defer p.nest()()
	value := p.or()
	for p.accept("if") {
		choice := choiceExpr{then: value, test: p.or(), otherwise: constant{undefined{"an inline if with no else", true}}}
		if p.accept("else") {
			choice.otherwise = p.expression()
		}
		value = choice
	}
	return value
}

func (p *parser) or() expr {
	left := p.and()
	for p.accept("or") {
		left = logicExpr{left, p.and(), true}
	}
	return left
}

func (p *parser) and() expr {
	left := p.not()
	for p.accept("and") {
		left = logicExpr{left, p.not(), false}
	}
	return left
}

func (p *parser) not() expr {
	if p.accept("not") {
		defer p.nest()()
		return notExpr{p.not()}
	}
	return p.comparison()
}

func (p *parser) comparison() expr {
	chain := compareExpr{operands: []expr{p.sum()}}
	for {
		op := p.operator("== != < <= > >= in")
		if op == "" && p.accept("not", "in") {
			op = "not in"
		}
		if op == "" {
			break
		}
		chain.ops, chain.operands = append(chain.ops, op), append(chain.operands, p.sum())
	}
	if len(chain.ops) == 0 {
		return chain.operands[0]
	}
	return chain
}

// operator reads and returns the next token if it is one of ops.
func (p *parser) operator(ops string) string {
	if text := p.peek().text; oneOf(text, ops) && p.accept(text) {
		return text
	}
	return ""
}

func (p *parser) binary(ops string, operand func() expr) expr {
	left := operand()
	for op := p.operator(ops); op != ""; op = p.operator(ops) {
		left = binaryExpr{op, left, operand()}
	}
	return left
}

func (p *parser) sum() expr     { return p.binary("+ -", p.concat) }
func (p *parser) concat() expr  { return p.binary("~", p.product) }
func (p *parser) product() expr { return p.binary("* / // %", p.power) }
func (p *parser) power() expr   { return p.binary("**", p.filtered) }

func (p *parser) filtered() expr {
	value := p.signed()
	for {
		switch {
		case p.accept("|"):
			value = p.filter(value)
		case p.accept("is", "not"):
			value = notExpr{p.test(value)}
		case p.accept("is"):
			value = p.test(value)
		default:
			return value
		}
	}
}

func (p *parser) filter(value expr) expr {
	name := p.name()
	e := filterExpr{name: name, filter: findFilter(p.position, name), value: value}
	if p.accept("(") {
		e.args = p.arguments()
	}
	return e
}

func (p *parser) test(value expr) expr {
	name := p.name()
	e := filterExpr{name: name, filter: findTest(p.position, name), value: value}
	t := p.peek()
	switch {
	case p.accept("("):
		e.args = p.arguments()
	case p.sees("is") || p.sees("if"):
		p.fail("%q follows the test %q; put the test in brackets", t.text, name)
	case t.kind == literalToken || p.sees("[") || p.sees("{") || t.kind == nameToken && !oneOf(t.text, "else or and"):
		e.args.values = []expr{p.postfix(p.primary())}
	}
	return e
}

func (p *parser) signed() expr {
	if op := p.operator("- +"); op != "" {
		defer p.nest()()
		return signExpr{op == "-", p.signed()}
	}
	return p.postfix(p.primary())
}

func (p *parser) postfix(value expr) expr {
	for {
		switch {
		case p.accept("."):
			value = p.attribute(value)
		case p.accept("["):
			value = p.subscript(value)
			p.expect("]")
		case p.accept("("):
			value = callExpr{value, p.arguments()}
		default:
			return value
		}
	}
}

func (p *parser) attribute(of expr) expr {
	if index, ok := p.peek().value.(Int); ok {
		p.next()
		return itemExpr{of, constant{index}}
	}
	name := p.name()
	if p.accept("(") {
		return methodExpr{of, name, p.arguments()}
	}
	return attrExpr{of, name}
}

func (p *parser) subscript(of expr) expr {
	bound := func() expr {
		if p.sees(":") || p.sees("]") {
			return constant{None{}}
		}
		return p.expression()
	}
	if p.sees("]") {
		p.unexpected("a key or an index")
	}
	start := bound()
	if !p.accept(":") {
		return itemExpr{of, start}
	}
	slice := sliceExpr{of, start, bound(), constant{None{}}}
	if p.accept(":") {
		slice.step = bound()
	}
	return slice
}

// separated parses elements with commas between them, up to the closing bracket.
func (p *parser) separated(closing string, element func()) {
	for !p.accept(closing) {
		element()
		if !p.sees(closing) && !p.accept(",") {
			p.unexpected(`"," or "` + closing + `"`)
		}
	}
}

// arguments parses from after the opening bracket of a call.
func (p *parser) arguments() argumentsExpr {
	var args argumentsExpr
	p.separated(")", func() {
		switch t := p.peek(); {
		case p.sees("*") || p.sees("**"):
			panic(p.unsupported("unpacking arguments with %q", t.text))
		case t.kind == nameToken && p.accept(t.text, "="):
			if slices.Contains(args.names, t.text) {
				p.fail("the argument %q is given twice; remove one", t.text)
			}
			args.names = append(args.names, t.text)
		case len(args.names) > 0:
			p.fail("an argument with no name follows a named one; move it forward")
		}
		args.values = append(args.values, p.expression())
	})
	return args
}

func (p *parser) primary() expr {
	switch t := p.peek(); {
	case t.kind == nameToken:
		return p.variable(p.name())
	case t.kind == literalToken:
		return p.literal()
	case p.accept("(", ")"):
		return tupleExpr{}
	case p.accept("("):
		value := p.tuple(p.expression)
		p.expect(")")
		return value
	case p.accept("["):
		var items listExpr
		p.separated("]", func() { items = append(items, p.expression()) })
		return items
	case p.accept("{"):
		var entries dictExpr
		p.separated("}", func() {
			key := p.expression()
			p.expect(":")
			entries = append(entries, [2]expr{key, p.expression()})
		})
		return entries
	}
	p.unexpected("a value")
	return nil
}

// literal parses a number, or strings that are written side by side.
func (p *parser) literal() expr {
	first := p.next().value
	text, isString := first.(String)
	if !isString {
		return constant{first}
	}
	joined := []byte(text)
	for more, ok := p.peek().value.(String); ok; more, ok = p.peek().value.(String) {
		joined = append(joined, more...)
		p.next()
	}
	return constant{String(joined)}
}

func (p *parser) variable(name string) expr {
	switch name {
	case "true", "True", "false", "False":
		return constant{Bool(name[1] == 'r')}
	case "none", "None":
		return constant{None{}}
	case "self", "caller", "varargs", "kwargs":
		panic(p.unsupported("the special name %q", name))
	case "loop":
		p.loopReads++
	}
	p.frame.read(name)
	return nameExpr(name)
}
