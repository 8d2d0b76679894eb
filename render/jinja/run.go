package jinja

import (
	"slices"
	"strings"
)

// The limits that end a runaway template. Work is counted, not timed, so that a
// template passes or fails the same on every machine.
const (
	maxText  = 16 << 20  // bytes in the output or in one string
	maxDepth = 1000      // nesting of calls, includes, expressions and values
	maxWork  = 128 << 20 // in bytes handled
	stepWork = 32        // the work of one step
	itemWork = 32        // the work of handling one item of a list
)

// run is the state of one rendering.
type run struct {
	position // of the statement that is running

	load      Loader
	templates map[string]*template
	modules   map[string]*module // those imported without context, which Jinja2 runs once
	out       *strings.Builder
	work      int
	depth     int
	changes   int // how often any list, dict or namespace has been changed

	// undefined, unless nil, collects the names that were read and had no value.
	undefined []string
	// computed has, by variable, the undefined names that went into its value.
	computed map[string][]string
}

func newRun(load Loader) *run {
	return &run{load: load, templates: map[string]*template{}, modules: map[string]*module{}, out: &strings.Builder{}}
}

func (r *run) spend(work int) {
	if r.work += work; r.work > maxWork {
		r.fail("the template does too much work; look for a runaway loop or recursion")
	}
}

func (r *run) spendItems(n int) { r.spend(min(n, maxWork) * itemWork) }

// reserve must be called before a string of the given size is made.
func (r *run) reserve(size int) {
	if size > maxText {
		r.fail("the text grows past %d MiB; look for a runaway loop or recursion", maxText>>20)
	}
	r.spend(size)
}

// enter begins a step that may recurse, and leave ends it.
func (r *run) enter() {
	r.spend(stepWork)
	if r.depth++; r.depth > maxDepth {
		r.fail("nesting is too deep; look for a macro, template or list that includes itself")
	}
}

func (r *run) leave() { r.depth-- }

// write appends to b, within the limits.
func (r *run) write(b *strings.Builder, texts ...string) {
	for _, text := range texts {
		if b.Len()+len(text) > maxText {
			r.reserve(b.Len() + len(text))
		}
		r.spend(len(text))
		b.WriteString(text)
	}
}

// capture returns what render prints, instead of printing it.
func (r *run) capture(render func()) String {
	outer := r.out
	r.out = &strings.Builder{}
	render()
	text := r.out.String()
	r.out = outer
	return String(text)
}

// noteName is note for the value of a variable.
func (r *run) noteName(name string, v Value) Value {
	behind, computed := r.computed[name]
	if !computed {
		return r.note(v)
	}
	for _, what := range behind {
		r.note(undefined{what: what})
	}
	return v
}

// note returns v, having added it to r.undefined if it belongs there.
func (r *run) note(v Value) Value {
	if u, ok := v.(undefined); ok && r.undefined != nil && !slices.Contains(r.undefined, u.what) {
		r.undefined = append(r.undefined, u.what)
	}
	return v
}
