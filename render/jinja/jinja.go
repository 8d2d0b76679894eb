// Package jinja renders the part of Jinja2 that charms use. A template gives
// the bytes that Jinja2's default environment would give, or an error: whatever
// is not tested against Jinja2 is refused by name. Unlike there,
// printing an undefined value is an error.
//
// No library is used, because the Go ports of Jinja2 silently differ from it: in
// the binding of "is" and "in", chained comparisons, None and the order of a dict.
//
// Inside the package a fault is a panic with an *Error; exported functions
// return it.
package jinja

import (
	"errors"
	"fmt"
	"io/fs"
)

// MaxSourceSize is the size, in bytes, of the largest template.
const MaxSourceSize = 1 << 20

// Source is the text of a template.
type Source struct {
	File string // what errors call it
	Text string
}

// A Loader finds a template by the name that Render, include, import or
// extends gave. It is a template's only way to the outside. Its error matches
// fs.ErrNotExist when there is no such template.
type Loader func(name string) (Source, error)

// Error is a fault at a line of a template.
type Error struct {
	File    string
	Line    int
	Message string // "cause; fix"
}

func (e *Error) Error() string {
	if e.File == "" {
		return e.Message
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Message)
}

// Render returns the output of src. It never changes vars, in which nil means
// undefined. As in Jinja2, one newline at the very end of a template is
// dropped. The error is an *Error.
func Render(src Source, load Loader, vars map[string]Value) (output string, err error) {
	defer catch(&err)
	r := newRun(load)
	r.template(parse(src), cloneAll(r, vars))
	return r.out.String(), nil
}

// Check parses src, and every template that it names with a constant, without
// running any. It returns the first fault of each faulty template. A missing
// template is a fault only where it is needed under no condition.
func Check(src Source, load Loader) []*Error {
	var faults []*Error
	seen := map[string]bool{}
	for queue := []Source{src}; len(queue) > 0; queue = queue[1:] {
		var fault *Error
		t, err := tryParse(queue[0])
		if errors.As(err, &fault) {
			faults = append(faults, fault)
			continue
		}
		for _, use := range t.uses {
			if seen[use.name] {
				continue
			}
			switch next, err := load(use.name); {
			case err == nil:
				queue = append(queue, next)
			case use.always || !errors.Is(err, fs.ErrNotExist):
				faults = append(faults, &Error{use.file, use.line, err.Error()})
			default:
				continue // A later use may need it.
			}
			seen[use.name] = true
		}
	}
	return faults
}

func tryParse(src Source) (t *template, err error) {
	defer catch(&err)
	return parse(src), nil
}

// Expression is what a template would hold between {{ and }}.
type Expression struct{ expr expr }

// ParseExpression parses an expression written without the braces.
func ParseExpression(text string) (e *Expression, err error) {
	defer catch(&err)
	p := newParser(Source{Text: "{{ " + text + " }}"})
	p.expect("{{")
	parsed := parseExpression(p)
	p.expect("}}")
	if p.peek().kind != endToken {
		p.unexpected("the end of the expression")
	}
	return &Expression{parsed}, nil
}

// Holds reports whether {% if %} would take the expression for true.
func (e *Expression) Holds(vars map[string]Value) (holds bool, err error) {
	defer catch(&err)
	r := newRun(nil)
	return isTrue(r, e.eval(r, vars)), nil
}

// Undefined describes each name that the expression reads but that has no value,
// as in `"tsl"`. It leaves out those under "is defined" or "default". Computed has
// what Undefined said of the vars that came from expressions, and stands in for them.
func (e *Expression) Undefined(vars map[string]Value, computed map[string][]string) (names []string, err error) {
	defer catch(&err)
	r := newRun(nil)
	r.undefined, r.computed = []string{}, computed
	e.eval(r, vars)
	return r.undefined, nil
}

// Value returns the expression's value, which must be one that can be printed,
// or nil if it is undefined.
func (e *Expression) Value(vars map[string]Value) (value Value, err error) {
	defer catch(&err)
	r := newRun(nil)
	result := e.eval(r, vars)
	if is[undefined](result) {
		return nil, nil // nil is how Render's vars say "undefined" too
	}
	toString(r, result)
	return result, nil
}

func (e *Expression) eval(r *run, vars map[string]Value) Value {
	return r.eval(e.expr, &scope{frame: &frame{}, page: newPage(cloneAll(r, vars))})
}

// position is the place that a fault is blamed on.
type position struct {
	file string
	line int
}

func (p position) fail(format string, args ...any) {
	panic(p.fault(format, args...))
}

func (p position) fault(format string, args ...any) *Error {
	return &Error{File: p.file, Line: p.line, Message: fmt.Sprintf(format, args...)}
}

// unsupported describes something that Jinja2 may accept but this package does not.
func (p position) unsupported(format string, args ...any) *Error {
	return p.fault("%s is not supported; write it another way, or compute the value in a hook and pass it with render-set",
		fmt.Sprintf(format, args...))
}

// catch, deferred, turns a fault into *err.
func catch(err *error) {
	switch fault := recover().(type) {
	case nil:
	case *Error:
		*err = fault
	default:
		panic(fault)
	}
}
