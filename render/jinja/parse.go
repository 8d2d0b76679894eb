package jinja

import (
	"slices"
	"strconv"
	"strings"
)

// maxNesting bounds how deep tags and brackets may be written.
const maxNesting = 100

// template is a parsed template.
type template struct {
	body
	blocks map[string]*body
	uses   []use
}

// use is a place where a template names another with a constant.
type use struct {
	position
	name   string
	always bool // it is under no condition, so the template must exist
}

type parser struct {
	position // of the token last read

	tokens    []token
	template  *template
	frame     *frame
	nesting   int
	open      []string // the tags that are not yet closed
	extended  bool     // extends has been read
	loopReads int      // how often the name "loop" has been read
}

func newParser(src Source) *parser {
	root := newFrame()
	return &parser{
		position: position{src.File, 1},
		tokens:   lex(src),
		template: &template{body: body{frame: root}, blocks: map[string]*body{}},
		frame:    root,
	}
}

func parse(src Source) *template {
	p := newParser(src)
	p.template.statements, _ = parseStatements(p)
	return p.template
}

func (p *parser) peek() token { return p.tokens[0] }

func (p *parser) next() token {
	t := p.tokens[0]
	if t.kind != endToken {
		p.tokens = p.tokens[1:]
	}
	p.line = t.line
	return t
}

// sees reports whether the next tokens are these symbols or keywords.
func (p *parser) sees(texts ...string) bool {
	for i, text := range texts {
		if t := p.tokens[i]; t.text != text || t.kind != symbolToken && t.kind != nameToken {
			return false
		}
	}
	return true
}

// accept reads the given symbols or keywords if they all come next.
func (p *parser) accept(texts ...string) bool {
	if !p.sees(texts...) {
		return false
	}
	for range texts {
		p.next()
	}
	return true
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.unexpected(strconv.Quote(text))
	}
}

func (p *parser) name() string {
	if p.peek().kind != nameToken {
		p.unexpected("a name")
	}
	return p.next().text
}

func (p *parser) unexpected(wanted string) {
	if p.peek().kind == endToken {
		p.fail("the template ends inside a tag; expected %s", wanted)
	}
	if p.sees("}}") || p.sees("%}") {
		p.next()
		p.fail("the tag or expression ends too soon; expected %s", wanted)
	}
	p.fail("unexpected %q; expected %s", p.next().text, wanted)
}

// nest guards the parser's own recursion; call the result when done.
func (p *parser) nest() func() {
	if p.nesting++; p.nesting > maxNesting {
		p.fail("nesting is deeper than %d; flatten the template", maxNesting)
	}
	return func() { p.nesting-- }
}

// parseStatements parses up to a tag with one of the given names, which it returns
// having read it. With no names, it parses to the end.
func parseStatements(p *parser, ends ...string) (list []statement, end string) {
	defer p.nest()()
	opened := p.position
	for {
		t := p.next()
		at := p.position
		var action action
		switch {
		case t.kind == endToken && len(ends) == 0:
			return list, ""
		case t.kind == endToken:
			opened.fail("%q is never closed; end it with {%% %s %%}", p.open[len(p.open)-1], ends[len(ends)-1])
		case t.kind == dataToken:
			action = p.output(constant{String(t.text)})
		case t.text == "{{":
			action = p.output(parseTuple(p, parseExpression))
			p.expect("}}")
		default:
			name := p.name()
			if slices.Contains(ends, name) {
				return list, name
			}
			action = parseTag(p, name)
		}
		if action != nil {
			list = append(list, statement{at, action})
		}
	}
}

// output prints value, unless the parent template does the printing.
func (p *parser) output(value expr) action {
	if p.extended && p.atTop() {
		return nil
	}
	return printAction{value}
}

// atTop reports whether the parser is in no scope but the template's own.
func (p *parser) atTop() bool { return p.frame == p.template.frame }

// parseScoped parses statements that have a scope of their own, in which params are set.
func parseScoped(p *parser, params []string, ends ...string) (b *body, end string) {
	b = &body{frame: newFrame(params...)}
	outer := p.frame
	p.frame = b.frame
	p.beginBody()
	b.statements, end = parseStatements(p, ends...)
	p.frame = outer
	return b, end
}

// beginBody reads the end of a tag that has a body, where Jinja2 allows Python's colon.
func (p *parser) beginBody() {
	p.accept(":")
	p.expect("%}")
}

// parseTag parses from after a tag's name to the end of its closing tag.
func parseTag(p *parser, name string) action {
	if p.extended && p.atTop() && oneOf(name, "for include with") {
		p.fail("%q after extends is outside every block; move it into one", name)
	}
	p.open = append(p.open, name)
	action := parseTagAction(p, name)
	p.open = p.open[:len(p.open)-1]
	p.expect("%}")
	return action
}

func parseTagAction(p *parser, name string) action {
	switch name {
	case "if":
		return parseIfTag(p)
	case "for":
		return parseForTag(p)
	case "set":
		return parseSetTag(p)
	case "with":
		return parseWithTag(p)
	case "raw":
		// The lexer has read every well-formed raw block.
		p.fail(`"raw" cannot end with "+" or take arguments; write {%% raw %%}`)
	case "macro":
		return parseMacroTag(p)
	case "include":
		return parseIncludeTag(p)
	case "import":
		return parseImportTag(p)
	case "from":
		return parseFromTag(p)
	case "extends":
		return parseExtendsTag(p)
	case "block":
		return parseBlockTag(p)
	}
	if !strings.HasPrefix(name, "end") && !oneOf(name, "else elif") {
		p.fail("the tag %q is not supported; the tags are if, for, set, with, raw, macro, include, import, from, extends and block", name)
	}
	if len(p.open) > 1 {
		p.fail("unexpected %q; close the open %q first", name, p.open[len(p.open)-2])
	}
	panic(p.fault("unexpected %q; remove it, or add the tag that it belongs to", name))
}

func parseIfTag(p *parser) action {
	var action ifAction
	test := parseTuple(p, parseOr)
	var starts []int // where, among the frame's assignments, each branch begins
	known := len(p.frame.order)
	for end := "elif"; end != "endif"; {
		at := p.position
		starts = append(starts, len(p.frame.assigned))
		ends := []string{"elif", "else", "endif"}
		if end == "else" {
			test, ends = nil, ends[2:]
		} else if len(action) > 0 {
			test = parseTuple(p, parseOr)
		}
		p.beginBody()
		var list []statement
		list, end = parseStatements(p, ends...)
		action = append(action, branch{at, test, list})
	}
	p.frame.mergeBranches(known, starts, test == nil)
	return action
}

func parseForTag(p *parser) action {
	var names []string
	action := &forAction{target: parseTargets(p, &names)}
	p.expect("in")
	action.over = parseTuple(p, parseOr)
	if p.accept("if") {
		outer := p.frame
		p.frame = newFrame(names...)
		action.filter = parseExpression(p)
		p.frame = outer
	}
	if p.sees("recursive") {
		panic(p.unsupported("a recursive loop"))
	}
	reads := p.loopReads
	var end string
	action.body, end = parseScoped(p, names, "else", "endfor")
	action.readsLoop = p.loopReads > reads
	if end == "else" {
		action.otherwise, _ = parseScoped(p, nil, "endfor")
	}
	return action
}

// parseTargets parses what is assigned to: a name, or several to unpack into. It
// adds them to names.
func parseTargets(p *parser, names *[]string) target {
	defer p.nest()()
	var parts []target
	for {
		var part target
		if p.accept("(") {
			part = parseTargets(p, names)
			p.expect(")")
		} else {
			part.name = p.newName()
			*names = append(*names, part.name)
		}
		parts = append(parts, part)
		if !p.accept(",") {
			break
		}
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return target{parts: parts}
}

// newName parses a name that is being given a value.
func (p *parser) newName() string {
	name := p.name()
	if oneOf(name, "true false none True False None loop self super caller varargs kwargs") {
		p.fail("%q cannot be given a value; choose another name", name)
	}
	return name
}

func parseSetTag(p *parser) action {
	if p.peek().kind == nameToken && p.sees(p.peek().text, ".") {
		action := setAttrAction{of: parseVariable(p, p.name())}
		p.expect(".")
		action.attr = p.name()
		p.expect("=")
		action.value = parseTuple(p, parseExpression)
		return action
	}
	var names []string
	action := setAction{target: parseTargets(p, &names)}
	switch {
	case p.accept("="):
		action.value = parseTuple(p, parseExpression)
	case p.sees("|"):
		panic(p.unsupported("a filter on a set block"))
	default:
		b, _ := parseScoped(p, nil, "endset")
		action.value = captured{b}
	}
	p.frame.assign(names...)
	return action
}

func parseWithTag(p *parser) action {
	var action withAction
	var names []string
	for !p.sees("%}") {
		if len(action.sets) > 0 {
			p.expect(",")
		}
		set := setAction{target: parseTargets(p, &names)}
		p.expect("=")
		set.value = parseExpression(p)
		action.sets = append(action.sets, set)
	}
	action.body, _ = parseScoped(p, names, "endwith")
	return action
}
