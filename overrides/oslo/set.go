package oslo

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
)

// Default is a rule that a service registers in its code.
type Default struct {
	Rule
	// Old is the rule that this one replaced. Its Name is empty if there is
	// none, and is the same name if only the text changed.
	Old Rule
}

// Definition is the rule that holds for one name, once files and defaults are
// merged.
type Definition struct {
	*Rule
	File *File
	// Via is the deprecated name under which File sets this rule, if it does
	// not use Name.
	Via string

	parsed *Expr
	links  links
}

// Origin says where the definition was written.
func (d *Definition) Origin() string {
	origin := fmt.Sprintf("%s:%d", d.File.Name, d.Line)
	if d.Via != "" {
		origin += fmt.Sprintf(", under its old name %q", d.Via)
	}
	return origin
}

func (d *Definition) expr() Expr {
	if d.parsed == nil {
		expr := parseLeniently(d.Text)
		d.parsed = &expr
	}
	return *d.parsed
}

// Roles lists the roles that the definition itself names, in lower case.
func (d *Definition) Roles() []string {
	var roles []string
	for check := range d.expr().checks() {
		if kind, role := check.sides(); (kind == "role" || kind == "roles") && role != "" && !strings.Contains(role, "%") {
			roles = append(roles, strings.ToLower(role))
		}
	}
	return roles
}

// Set is all the rules of one service.
type Set struct {
	byName map[string]*Definition
	// all has each file's rules in a row, and then the defaults that hold. A walk
	// through it is far quicker than a lookup for each name in a large set.
	all    []Definition
	starts map[*File]int
	// contested holds the names that several files define.
	contested map[string]bool
}

// NewSet merges a service's rules as oslo.policy does. The last of files to
// define a name wins. Defaults, which were read from defaultsFile, fill the
// gaps: each takes the text that a file gives its deprecated name, or else
// allows what either its new or its deprecated text allows.
func NewSet(defaultsFile string, defaults []Default, files []*File) *Set {
	count := len(defaults)
	for _, file := range files {
		count += len(file.Rules)
	}
	s := &Set{byName: make(map[string]*Definition, count), starts: map[*File]int{}, contested: map[string]bool{}}
	s.all = make([]Definition, 0, count) // never grown, so pointers into it last
	for _, file := range files {
		s.starts[file] = len(s.all)
		for i := range file.Rules {
			s.define(Definition{Rule: &file.Rules[i], File: file})
		}
	}
	stock := &File{Name: defaultsFile}
	for _, d := range defaults {
		if s.byName[d.Name] != nil {
			continue
		}
		def := Definition{Rule: &Rule{Name: d.Name, Text: d.Text, Line: d.Line}, File: stock}
		if old := s.byName[d.Old.Name]; old != nil && old.File != stock && old.Via == "" && old.expr().String() != "rule:"+d.Name {
			def = Definition{Rule: &Rule{Name: d.Name, Text: old.Text, Line: old.Line}, File: old.File, Via: old.Name}
		} else if d.Old.Name != "" && d.Old.Text != d.Text {
			def.Text = either(d.Text, d.Old.Text)
		}
		s.define(def)
	}
	return s
}

func (s *Set) define(def Definition) {
	names := len(s.byName)
	s.all = append(s.all, def)
	if s.byName[def.Name] = &s.all[len(s.all)-1]; len(s.byName) == names {
		s.contested[def.Name] = true
	}
}

// winner returns the definition that holds for the name of the one at an index in all.
func (s *Set) winner(i int) *Definition {
	if name := s.all[i].Name; s.contested[name] {
		return s.byName[name]
	}
	return &s.all[i]
}

// Winners yields each rule of one of the set's files, and the definition that holds for its name.
func (s *Set) Winners(file *File) iter.Seq2[*Rule, *Definition] {
	return func(yield func(*Rule, *Definition) bool) {
		start := s.starts[file]
		for i := range file.Rules {
			if !yield(&file.Rules[i], s.winner(start+i)) {
				return
			}
		}
	}
}

// either writes the rule that holds when a or b does.
func either(a, b string) string {
	both := Expr{op: opOr}
	for _, side := range []Expr{parseLeniently(a), parseLeniently(b)} {
		if side.op == opOr {
			both.args = append(both.args, side.args...)
		} else {
			both.args = append(both.args, side)
		}
	}
	return both.String()
}

// Lookup returns the definition of name, or nil.
func (s *Set) Lookup(name string) *Definition { return s.byName[name] }

// Resolve returns the definition that decides for name: its own, or else that
// of the rule "default", or else nil.
func (s *Set) Resolve(name string) *Definition {
	if def := s.byName[name]; def != nil {
		return def
	}
	return s.byName["default"]
}

// Names lists the rules of the set, sorted.
func (s *Set) Names() []string { return slices.Sorted(maps.Keys(s.byName)) }
