package jinja

import (
	"slices"
	"strings"
)

func parseMacroTag(p *parser) action {
	if !p.atTop() {
		p.fail("a macro inside %q is not supported; move it to the top level", p.open[len(p.open)-2])
	}
	m := &macro{name: p.newName()}
	p.frame.assign(m.name)
	p.expect("(")
	p.frame = newFrame() // what the defaults read is not read by the template
	for !p.accept(")") {
		if len(m.params) > 0 {
			p.expect(",")
		}
		name := p.newName()
		if slices.Contains(m.params, name) {
			p.fail("the parameter %q is named twice; rename one", name)
		}
		m.params = append(m.params, name)
		if p.accept("=") {
			m.defaults = append(m.defaults, parseExpression(p))
		} else if len(m.defaults) > 0 {
			p.fail("the parameter %q has no default but follows one that has; give it one", name)
		}
	}
	p.frame = p.template.frame
	m.body, _ = parseScoped(p, m.params, "endmacro")
	return m
}

// parseTemplateName parses the expression that names another template.
func parseTemplateName(p *parser) expr {
	at := p.position
	name := parseExpression(p)
	if c, ok := name.(constant); ok {
		if text, ok := c.value.(String); ok {
			always := len(p.open) == 1 && !p.sees("ignore")
			p.template.uses = append(p.template.uses, use{at, string(text), always})
		}
	}
	return name
}

func parseIncludeTag(p *parser) action {
	action := includeAction{names: parseTemplateName(p), optional: p.accept("ignore", "missing")}
	if p.sees("without") {
		panic(p.unsupported("include without context"))
	}
	p.accept("with", "context")
	return action
}

// parseWithContext parses the optional end of an import.
func parseWithContext(p *parser) bool {
	return !p.accept("without", "context") && p.accept("with", "context")
}

func parseImportTag(p *parser) action {
	action := importAction{name: parseTemplateName(p)}
	p.expect("as")
	action.bindings = []binding{{as: p.newName()}}
	action.withContext = parseWithContext(p)
	p.frame.assign(action.bindings[0].as)
	return action
}

func parseFromTag(p *parser) action {
	action := importAction{name: parseTemplateName(p)}
	p.expect("import")
	for more := true; more; more = p.accept(",") {
		name := p.newName()
		if strings.HasPrefix(name, "_") {
			p.fail("%q cannot be imported; rename it without the underscore", name)
		}
		as := name
		if p.accept("as") {
			as = p.newName()
		}
		p.frame.assign(as)
		action.bindings = append(action.bindings, binding{name, as})
	}
	action.withContext = parseWithContext(p)
	return action
}

func parseExtendsTag(p *parser) action {
	if len(p.open) > 1 || p.extended {
		p.fail("extends may come only once, and inside no other tag; choose the parent with an expression")
	}
	p.extended = true
	return extendsAction{parseTemplateName(p)}
}

func parseBlockTag(p *parser) action {
	name := p.name()
	if p.sees("scoped") || p.sees("required") {
		panic(p.unsupported("a %s block", p.next().text))
	}
	if slices.Contains(p.open, "macro") || slices.Contains(p.open, "set") {
		panic(p.unsupported("a block inside a macro or a set"))
	}
	if _, ok := p.template.blocks[name]; ok {
		p.fail("the block %q is defined twice; rename one", name)
	}
	p.template.blocks[name] = nil
	reads := p.loopReads
	b, _ := parseScoped(p, nil, "endblock")
	p.loopReads = reads // a block does not see the loop around it
	p.template.blocks[name] = b
	p.accept(name)
	if p.extended && p.atTop() {
		return nil
	}
	return blockAction(name)
}
