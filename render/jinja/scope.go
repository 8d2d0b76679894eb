package jinja

import (
	"maps"
	"slices"
	"strconv"
)

// frame is what the parser knows of a scope. Jinja2 binds names when it
// compiles: a name that a scope assigns before it reads it hides the caller's
// variable from the start of that scope, even from a loop or macro that runs
// before the assignment. The frame finds those names, so that such a read can
// be refused.
type frame struct {
	hides    map[string]bool // for every name mentioned: is it hidden from the start?
	order    []string        // those names, by first mention
	assigned []string        // the name of each assignment, in order
}

func newFrame(params ...string) *frame {
	f := &frame{hides: map[string]bool{}}
	for _, name := range params {
		f.read(name)
	}
	return f
}

func (f *frame) read(name string) { f.mention(name, false) }

func (f *frame) assign(names ...string) {
	for _, name := range names {
		f.mention(name, true)
	}
	f.assigned = append(f.assigned, names...)
}

func (f *frame) mention(name string, hides bool) {
	if _, ok := f.hides[name]; !ok {
		f.hides[name] = hides
		f.order = append(f.order, name)
	}
}

// mergeBranches ends an if tag, before which known names had been mentioned.
// A name that is new in it is hidden only if the if, an elif and the else all
// assign it. starts says where each branch's assignments begin.
func (f *frame) mergeBranches(known int, starts []int, hasElse bool) {
	for _, name := range f.order[known:] {
		f.hides[name] = false
		if hasElse && len(starts) > 2 {
			first, elif, last := starts[0], starts[1], starts[len(starts)-1]
			f.hides[name] = slices.Contains(f.assigned[first:elif], name) &&
				slices.Contains(f.assigned[elif:last], name) && slices.Contains(f.assigned[last:], name)
		}
	}
}

// page is what a template shares with those it extends.
type page struct {
	vars    map[string]Value   // the caller's variables, under the top-level assignments
	setBy   map[string]int     // which generation last assigned a name: 1 is the child, 2 its parent
	exports map[string]Value   // what an import of the template gets
	blocks  map[string][]*body // each block's versions, the child's first
	parent  *template          // the template to run next
}

func newPage(vars map[string]Value) *page {
	return &page{vars: vars, setBy: map[string]int{}, exports: map[string]Value{}, blocks: map[string][]*body{}}
}

// scope holds the variables of a template, a block, a macro call, a with tag
// or one iteration of a loop.
type scope struct {
	frame      *frame
	vars       map[string]Value
	outer      *scope // nil for a template or a block
	page       *page
	generation int   // of the template, for its top-level scope only
	super      Value // what that name means, for a block's scope only
}

func (s *scope) inner(f *frame) *scope { return &scope{frame: f, outer: s, page: s.page} }

func (s *scope) set(name string, value Value) {
	if s.vars == nil {
		s.vars = map[string]Value{}
	}
	s.vars[name] = value
	if s.generation > 0 {
		s.page.vars[name], s.page.setBy[name], s.page.exports[name] = value, s.generation, value
	}
}

func (r *run) lookup(name string, s *scope) Value {
	hidden := false
	for at := s; at != nil; at = at.outer {
		if value, ok := at.vars[name]; ok {
			return value
		}
		if name == "super" && at.super != nil {
			return at.super
		}
		if hides, mentioned := at.frame.hides[name]; mentioned {
			hidden = hides
		}
		if at.generation > 0 && s.page.setBy[name] > at.generation {
			r.fail("the macro reads %q, which a parent template sets; pass it as an argument", name)
		}
	}
	value, ok := s.page.vars[name]
	if !ok {
		value = builtin(r, name)
	}
	if value == nil {
		return undefined{what: strconv.Quote(name)}
	}
	if hidden {
		r.fail("%q is read before the template sets it, where Jinja2 would take it for undefined; set it earlier, or rename it", name)
	}
	return value
}

// visible returns a copy of all that s can see, for another template.
func (r *run) visible(s *scope) map[string]Value {
	var vars map[string]Value
	if s.outer != nil {
		vars = r.visible(s.outer)
	} else {
		vars = maps.Clone(s.page.vars)
		r.spendItems(len(vars))
	}
	maps.Copy(vars, s.vars)
	return vars
}
