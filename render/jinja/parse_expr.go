package jinja

import "slices"

// The functions of this file are in order of precedence, loosest first.

// parseTuple parses one element, or several with commas and no brackets.
func parseTuple(p *parser, element func(*parser) expr) expr {
	first := element(p)
	if !p.sees(",") {
		return first
	}
	items := tupleExpr{first}
	for p.accept(",") && !p.sees("}}") && !p.sees("%}") && !p.sees(")") {
		items = append(items, element(p))
	}
	return items
}

func parseExpression(p *parser) expr {
	defer p.nest()()
	value := parseOr(p)
	for p.accept("if") {
		choice := choiceExpr{then: value, test: parseOr(p), otherwise: constant{undefined{"an inline if with no else", true}}}
		if p.accept("else") {
			choice.otherwise = parseExpression(p)
		}
		value = choice
	}
	return value
}

func parseOr(p *parser) expr {
	left := parseAnd(p)
	for p.accept("or") {
		left = logicExpr{left, parseAnd(p), true}
	}
	return left
}

func parseAnd(p *parser) expr {
	left := parseNot(p)
	for p.accept("and") {
		left = logicExpr{left, parseNot(p), false}
	}
	return left
}

func parseNot(p *parser) expr {
	if p.accept("not") {
		defer p.nest()()
		return notExpr{parseNot(p)}
	}
	return parseComparison(p)
}

func parseComparison(p *parser) expr {
	chain := compareExpr{operands: []expr{parseSum(p)}}
	for {
		op := p.operator("== != < <= > >= in")
		if op == "" && p.accept("not", "in") {
			op = "not in"
		}
		if op == "" {
			break
		}
		chain.ops, chain.operands = append(chain.ops, op), append(chain.operands, parseSum(p))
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

func parseBinary(p *parser, ops string, operand func(*parser) expr) expr {
	left := operand(p)
	for op := p.operator(ops); op != ""; op = p.operator(ops) {
		left = binaryExpr{op, left, operand(p)}
	}
	return left
}

func parseSum(p *parser) expr     { return parseBinary(p, "+ -", parseConcat) }
func parseConcat(p *parser) expr  { return parseBinary(p, "~", parseProduct) }
func parseProduct(p *parser) expr { return parseBinary(p, "* / // %", parsePower) }
func parsePower(p *parser) expr   { return parseBinary(p, "**", parseFiltered) }

func parseFiltered(p *parser) expr {
	value := parseSigned(p)
	for {
		switch {
		case p.accept("|"):
			value = parseFilter(p, value)
		case p.accept("is", "not"):
			value = notExpr{parseTest(p, value)}
		case p.accept("is"):
			value = parseTest(p, value)
		default:
			return value
		}
	}
}

func parseFilter(p *parser, value expr) expr {
	name := p.name()
	e := filterExpr{name: name, filter: findFilter(p.position, name), value: value}
	if p.accept("(") {
		e.args = parseArguments(p)
	}
	return e
}

func parseTest(p *parser, value expr) expr {
	name := p.name()
	e := filterExpr{name: name, filter: findTest(p.position, name), value: value}
	t := p.peek()
	switch {
	case p.accept("("):
		e.args = parseArguments(p)
	case p.sees("is") || p.sees("if"):
		p.fail("%q follows the test %q; put the test in brackets", t.text, name)
	case t.kind == literalToken || p.sees("[") || p.sees("{") || t.kind == nameToken && !oneOf(t.text, "else or and"):
		e.args.values = []expr{parsePostfix(p, parsePrimary(p))}
	}
	return e
}

func parseSigned(p *parser) expr {
	if op := p.operator("- +"); op != "" {
		defer p.nest()()
		return signExpr{op == "-", parseSigned(p)}
	}
	return parsePostfix(p, parsePrimary(p))
}

func parsePostfix(p *parser, value expr) expr {
	for {
		switch {
		case p.accept("."):
			value = parseAttribute(p, value)
		case p.accept("["):
			value = parseSubscript(p, value)
			p.expect("]")
		case p.accept("("):
			value = callExpr{value, parseArguments(p)}
		default:
			return value
		}
	}
}

func parseAttribute(p *parser, of expr) expr {
	if index, ok := p.peek().value.(Int); ok {
		p.next()
		return itemExpr{of, constant{index}}
	}
	name := p.name()
	if p.accept("(") {
		return methodExpr{of, name, parseArguments(p)}
	}
	return attrExpr{of, name}
}

func parseSubscript(p *parser, of expr) expr {
	bound := func() expr {
		if p.sees(":") || p.sees("]") {
			return constant{None{}}
		}
		return parseExpression(p)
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

// parseArguments parses from after the opening bracket of a call.
func parseArguments(p *parser) argumentsExpr {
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
		args.values = append(args.values, parseExpression(p))
	})
	return args
}

func parsePrimary(p *parser) expr {
	switch t := p.peek(); {
	case t.kind == nameToken:
		return parseVariable(p, p.name())
	case t.kind == literalToken:
		return parseLiteral(p)
	case p.accept("(", ")"):
		return tupleExpr{}
	case p.accept("("):
		value := parseTuple(p, parseExpression)
		p.expect(")")
		return value
	case p.accept("["):
		var items listExpr
		p.separated("]", func() { items = append(items, parseExpression(p)) })
		return items
	case p.accept("{"):
		var entries dictExpr
		p.separated("}", func() {
			key := parseExpression(p)
			p.expect(":")
			entries = append(entries, [2]expr{key, parseExpression(p)})
		})
		return entries
	}
	p.unexpected("a value")
	return nil
}

// parseLiteral parses a number, or strings that are written side by side.
func parseLiteral(p *parser) expr {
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

func parseVariable(p *parser, name string) expr {
	switch name {
	case "true", "True", "false", "False":
		return constant{Bool(oneOf(name, "true True"))}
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
