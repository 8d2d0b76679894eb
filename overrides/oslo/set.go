package oslo

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
)

// Default is a rule that a service registers in its code.
type Default struct {
	Rule
	// Old is the rule that this one replaced. Its Name is empty if there is
	// none, and is the same name if only the text changed.
	Old Rule
	// Scopes are the token scopes that the rule is meant for. None means any.
	Scopes []string
	// ForRemoval says that a later release will drop the rule.
	ForRemoval bool
	// Base says that the rule is declared to guard no API call of its own.
	Base bool
}

// Options are the settings and versions of oslo.policy that change how rules merge.
// The zero Options are those of version 4.0.
type Options struct {
	// NewDefaults is enforce_new_defaults: a default's deprecated text is dropped.
	NewDefaults bool
	// DefaultRule is policy_default_rule. Empty means "default".
	DefaultRule string
	// IgnoreOldText is how version 5 differs: a file that gives a deprecated name
	// its deprecated text does not set the rule that replaced it.
	IgnoreOldText bool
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
func (d *Definition) Roles() []string { return d.expr().Roles() }

// Credentials lists what the definition itself asks of a token, apart from its roles.
func (d *Definition) Credentials() []string {
	var names []string
	for check := range d.expr().checks() {
		if kind, _ := check.sides(); check.op == opMatch {
			names = append(names, kind)
		}
	}
	return names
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
	// defaultRule decides for names that are not defined.
	defaultRule string
}

// NewSet merges a service's rules as oslo.policy does. The last of files to
// define a name wins. Defaults, which were read from defaultsFile, fill the
// gaps: each takes the text that a file gives its deprecated name, or else
// allows what either its new or its deprecated text allows, as opts permit.
func NewSet(defaultsFile string, defaults []Default, files []*File, opts Options) *Set {
	count := len(defaults)
	for _, file := range files {
		count += len(file.Rules)
	}
	s := &Set{byName: make(map[string]*Definition, count), starts: map[*File]int{}, contested: map[string]bool{}}
	s.defaultRule = cmp.Or(opts.DefaultRule, "default")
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
		if old := s.byName[d.Old.Name]; old != nil && old.File != stock && opts.inherits(d, old) {
			def = Definition{Rule: &Rule{Name: d.Name, Text: old.Text, Line: old.Line}, File: old.File, Via: old.Name}
		} else if !opts.NewDefaults && d.Old.Name != "" && d.Old.Text != d.Text {
			def.Text = either(d.Text, d.Old.Text)
		}
		s.define(def)
	}
	return s
}

// inherits reports whether d takes the text that a file gives its deprecated name.
func (o Options) inherits(d Default, old *Definition) bool {
	text := old.expr().String()
	return old.Via == "" && text != "rule:"+d.Name && (!o.IgnoreOldText || text != parseLeniently(d.Old.Text).String())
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
// of the default rule, or else nil.
func (s *Set) Resolve(name string) *Definition {
	if def := s.byName[name]; def != nil {
		return def
	}
	return s.byName[s.defaultRule]
}

// Reachable lists the definitions that decide for names, and then all that they
// refer to at any remove, nearest first.
func (s *Set) Reachable(names ...string) []*Definition {
	var found []*Definition
	seen := map[*Definition]bool{nil: true}
	for queue := slices.Clone(names); len(queue) > 0; queue = queue[1:] {
		if def := s.Resolve(queue[0]); !seen[def] {
			seen[def] = true
			found, queue = append(found, def), append(queue, def.References()...)
		}
	}
	return found
}

// Fields lists the fields of the target that any rule of the set asks for.
func (s *Set) Fields() []string {
	fields := map[string]bool{}
	for i := range s.all {
		for _, field := range Fields(s.all[i].Text) {
			fields[field] = true
		}
	}
	return slices.Sorted(maps.Keys(fields))
}

// Names lists the rules of the set, sorted.
func (s *Set) Names() []string { return slices.Sorted(maps.Keys(s.byName)) }
