package jinja

import (
	"slices"
	"strings"
)

func (p *parser) macroTag() action {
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
			m.defaults = append(m.defaults, p.expression())
		} else if len(m.defaults) > 0 {
			p.fail("the parameter %q has no default but follows one that has; give it one", name)
		}
	}
	p.frame = p.template.frame
	m.body, _ = p.scoped(m.params, "endmacro")
	return m
}

// templateName parses the expression that names another template.
func (p *parser) templateName() expr {
	at := p.position
	name := p.expression()
	if c, ok := name.(constant); ok {
		if text, ok := c.value.(String); ok {
			always := len(p.open) == 1 && !p.sees("ignore")
			p.template.uses = append(p.template.uses, use{at, string(text), always})
		}
	}
	return name
}

func (p *parser) includeTag() action {
	action := includeAction{names: p.templateName(), optional: p.accept("ignore", "missing")}
	if p.sees("without") {
		panic(p.unsupported("include without context"))
	}
	p.accept("with", "context")
	return action
}

// withContext parses the optional end of an import.
func (p *parser) withContext() bool {
	return !p.accept("without", "context") && p.accept("with", "context")
}

func (p *parser) importTag() action {
	action := importAction{name: p.templateName()}
	p.expect("as")
	action.bindings = []binding{{as: p.newName()}}
	action.withContext = p.withContext()
	p.frame.assign(action.bindings[0].as)
	return action
}

func (p *parser) fromTag() action {
	action := importAction{name: p.templateName()}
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
	action.withContext = p.withContext()
	return action
}

func (p *parser) extendsTag() action {
	if len(p.open) > 1 || p.extended {
		p.fail("extends may come only once, and inside no other tag; choose the parent with an expression")
	}
	p.extended = true
	return extendsAction{p.templateName()}
}

func (p *parser) blockTag() action {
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
	b, _ := p.scoped(nil, "endblock")
	p.loopReads = reads // a block does not see the loop around it
	p.template.blocks[name] = b
	p.accept(name)
	if p.extended && p.atTop() {
		return nil
	}
	return blockAction(name)
}
