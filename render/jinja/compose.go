package jinja

import (
	"errors"
	"io/fs"
	"strconv"
	"strings"
)

// template runs t and then those it extends. It takes over vars.
func (r *run) template(t *template, vars map[string]Value) *module {
	p := newPage(vars)
	p.addBlocks(t)
	for generation := 1; t != nil; generation++ {
		p.parent = nil
		r.statements(t.statements, &scope{frame: t.frame, page: p, generation: generation})
		t = p.parent
	}
	return &module{p.exports}
}

func (p *page) addBlocks(t *template) {
	for name, b := range t.blocks {
		p.blocks[name] = append(p.blocks[name], b)
	}
}

// find returns the first template of names that exists. If none does, it
// returns nil when that is allowed.
func (r *run) find(names []Value, optional bool) *template {
	missing := r.fault("the list of templates is empty; name one")
	for _, value := range names {
		name := asText(r, value, "name a template with")
		if t, ok := r.templates[name]; ok {
			return t
		}
		r.spend(maxWork / 10_000)
		src, err := r.load(name)
		if err == nil {
			r.spendItems(len(src.Text))
			r.templates[name] = parse(src)
			return r.templates[name]
		}
		if missing = r.fault("%s", err); !errors.Is(err, fs.ErrNotExist) {
			panic(missing)
		}
	}
	if !optional {
		panic(missing)
	}
	return nil
}

type includeAction struct {
	names    expr // one name, or a list to take the first of
	optional bool
}

func (a includeAction) do(r *run, s *scope) {
	names := []Value{r.eval(a.names, s)}
	if list, ok := sequence(names[0]); ok {
		names = list
	}
	if t := r.find(names, a.optional); t != nil {
		r.template(t, r.visible(s))
	}
}

type importAction struct {
	name        expr
	bindings    []binding
	withContext bool
}

// binding is one name that an import sets.
type binding struct {
	export string // "" for the whole template
	as     string
}

func (a importAction) do(r *run, s *scope) {
	name := asText(r, r.eval(a.name, s), "name a template with")
	t := r.find([]Value{String(name)}, false)
	m := r.modules[name]
	switch {
	case a.withContext:
		r.capture(func() { m = r.template(t, r.visible(s)) })
	case m == nil:
		r.capture(func() { m = r.template(t, map[string]Value{}) })
		r.modules[name] = m
	}
	for _, b := range a.bindings {
		var value Value = m
		if b.export != "" {
			value = m.export(b.export)
		}
		s.set(b.as, value)
		if s.generation > 0 {
			delete(s.page.exports, b.as)
		}
	}
}

func (m *module) export(name string) Value {
	if value, ok := m.exports[name]; ok && !strings.HasPrefix(name, "_") {
		return value
	}
	return undefined{what: "the imported name " + strconv.Quote(name)}
}

type extendsAction struct{ name expr }

func (a extendsAction) do(r *run, s *scope) {
	if s.generation > maxNesting {
		r.fail("extends goes on without end; look for a template that extends itself")
	}
	s.page.parent = r.find([]Value{r.eval(a.name, s)}, false)
	s.page.addBlocks(s.page.parent)
}

// blockAction prints the youngest version of the block that it names.
type blockAction string

func (a blockAction) do(r *run, s *scope) { r.block(s.page, s.page.blocks[string(a)]) }

// block runs the first of versions; super() runs the next.
func (r *run) block(p *page, versions []*body) {
	s := &scope{frame: versions[0].frame, page: p, super: undefined{what: "the parent block"}}
	if len(versions) > 1 {
		s.super = function(func(args arguments) Value {
			bindArguments(r, args, "")
			return r.capture(func() { r.block(p, versions[1:]) })
		})
	}
	r.statements(versions[0].statements, s)
}

type macro struct {
	name     string
	params   []string
	defaults []expr // of the last params
	body     *body
}

func (m *macro) do(r *run, s *scope) {
	s.set(m.name, function(func(args arguments) Value {
		values := matchArguments(r, args, m.params)
		inner := s.inner(m.body.frame)
		for i, name := range m.params {
			if values[i] == nil {
				inner.set(name, undefined{what: "the argument " + strconv.Quote(name)})
			} else {
				inner.set(name, values[i])
			}
		}
		first := len(m.params) - len(m.defaults)
		for i, fallback := range m.defaults {
			if values[first+i] == nil {
				inner.set(m.params[first+i], r.eval(fallback, inner))
			}
		}
		return r.capture(func() { r.statements(m.body.statements, inner) })
	}))
}
