package jinja

import (
	"flag"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	randomSeed  = flag.Uint64("jinja.seed", 1, "seed of the random templates")
	randomCases = flag.Int("jinja.cases", 800, "how many random templates of each kind must render")
)

// TestRandomTemplatesNeverDifferSilently asks Jinja2 about every random template
// that renders here: it must render there too, to the same bytes.
func TestRandomTemplatesNeverDifferSilently(t *testing.T) {
	t.Parallel()
	for name, generate := range map[string]func(*generator) templates{
		"expressions": func(g *generator) templates { return templates{"main": "{{ " + g.expression(1+g.IntN(3)) + " }}"} },
		"formats":     func(g *generator) templates { return templates{"main": "{{ " + g.format() + " }}"} },
		"statements":  (*generator).templates,
		"mutations":   mutator(sameCases(t)),
		"tokens":      (*generator).soup,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, vars, wanted := newGenerator(*randomSeed), testVars(t), *randomCases
			if name == "statements" || name == "mutations" {
				wanted /= 5 // Jinja2 takes that much longer over one
			}
			var cases []templates
			var outputs []string
			for tries := 0; len(cases) < wanted; tries++ {
				if tries > 100*wanted {
					t.Fatalf("only %d of %d templates render", len(cases), tries)
				}
				set := generate(g)
				if output, err := set.render(vars); err == nil {
					cases, outputs = append(cases, set), append(outputs, output)
				}
			}
			for i, want := range jinja2(t, cases) {
				if want.Error != "" || want.Output != outputs[i] {
					t.Errorf("%q\n   got %q\nJinja2 %q %s", cases[i], outputs[i], want.Output, want.Error)
				}
			}
		})
	}
}

type generator struct{ *rand.Rand }

func newGenerator(seed uint64) *generator { return &generator{rand.New(rand.NewPCG(seed, 0))} }

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) word(words string) string { return g.pick(strings.Fields(words)...) }

// repeat joins up to limit results of part.
func (g *generator) repeat(limit int, separator string, part func() string) string {
	parts := make([]string, g.IntN(limit+1))
	for i := range parts {
		parts[i] = part()
	}
	return strings.Join(parts, separator)
}

// fill replaces each "@" in pattern with a result of part.
func fill(pattern string, part func() string) string {
	pieces := strings.Split(pattern, "@")
	for i := range pieces[1:] {
		pieces[i] += part()
	}
	return strings.Join(pieces, "")
}

func (g *generator) atom() string {
	switch g.IntN(4) {
	case 0:
		return g.word(`0 1 2 3 -1 -2 7 10 255 0.0 0.5 1.5 2.0 -2.5 0.1 2.675 1e16 1e-5 9007199254740993 true false none n ratio`)
	case 1:
		return "'" + g.repeat(4, "", func() string {
			return g.pick("a", "B", " ", ",", "1", "0", ".", "-", "_", "e", `\n`, `\r`, `\x1c`, `\'`, `"`, `\\`, "é", "<", "name", "id")
		}) + "'"
	}
	return g.word(`n ratio yes no nothing name empty words numbers units ports endpoints users unset 'name' 'id' 'a' ','`)
}

func (g *generator) expression(depth int) string {
	if depth == 0 || g.IntN(6) == 0 {
		return g.atom()
	}
	operand := func() string {
		e := g.expression(depth - 1)
		return g.pick(e, "("+e+")")
	}
	arguments := func(names string) string {
		args := g.repeat(2, ", ", g.atom)
		if g.IntN(4) == 0 {
			args = strings.TrimPrefix(args+", "+g.word(names)+"="+g.atom(), ", ")
		}
		return "(" + args + ")"
	}
	const filters = `abs capitalize count d default dictsort e escape first float format indent int items join last length
		list lower max min replace reverse round safe sort string sum title tojson trim unique upper`
	const tests = `boolean defined divisibleby eq equalto even false float ge greaterthan gt in integer iterable le lessthan
		lt mapping ne none number odd sameas sequence string true undefined`
	switch g.IntN(9) {
	case 0, 1:
		return operand() + " " + g.pick("+", "-", "*", "/", "//", "%", "**", "~", "==", "!=", "<", "<=", ">", ">=", "in", "not in", "and", "or") + " " + operand()
	case 2:
		return fill(g.pick("-@", "+@", "not @", "@ if @", "@ if @ else @", "[@, @]", "[@]", "(@, @)", "{@: @, @: @}", "@[@]", "@[@:]", "@[@:@:@]",
			"@[::@]", "@.name", "@.0", "range(n)", "range(@, 5)|list", "dict(@)", "dict(a=@)", "@|round(2, 'ceil')", "@|round(1, 'floor')"), operand)
	case 3:
		return operand() + "|" + g.word(filters)
	case 4:
		return operand() + "|" + g.word(filters) + arguments("attribute reverse case_sensitive default first blank start indent boolean count by d") + g.pick("", "|list")
	case 5:
		return operand() + g.pick(" is ", " is not ") + g.word(tests) + g.pick("", "", " "+g.atom(), arguments("num other"))
	case 6:
		last := g.pick("", "", ", "+g.atom())
		return operand() + "|" + g.pick("map('"+g.word(filters)+"'"+last+")", "map(attribute="+g.atom()+")", "map(attribute='a.0', default="+g.atom()+")",
			g.word("select reject")+g.pick("", "('"+g.word(tests)+"'"+last+")"),
			g.word("selectattr rejectattr")+"("+g.atom()+g.pick("", ", '"+g.word(tests)+"'"+last)+")") + g.pick("", "|list", "|list", "|join", "|first")
	}
	return operand() + "." + g.word(`append capitalize count endswith extend find format get index isdigit items join keys ljust lower lstrip
		partition removeprefix removesuffix replace rjust rsplit rstrip split splitlines startswith strip title update upper values`) +
		arguments("sep maxsplit") + g.pick("", "", "|list")
}

func (g *generator) format() string {
	if g.IntN(4) == 0 {
		return "'" + g.repeat(4, "", func() string { return g.word("{} {0} {1} {a} {{ }} { } x {00}") }) + fill("'.format(@, @, a=@)", g.atom)
	}
	field := func() string {
		return "%" + g.pick("", "", "", "(a)") + g.repeat(2, "", func() string { return g.pick("-", "+", "0", " ") }) +
			g.pick("", "1", "7") + g.pick("", "", ".", ".0", ".2") + g.word("s r d i o x X f f %")
	}
	return fill(g.pick("'@'", "'@|@'"), field) + " % " + fill(g.pick("@", "@", "(@, @)", "{'a': @}"), g.atom)
}

// templates makes a page, its parent, a part and a library. They share a few
// names with each other and with the caller's variables, to try the scopes.
func (g *generator) templates() templates {
	return templates{
		"main": g.pick("", "", "{% extends 'base' %}") + g.statements(2, true) + g.statements(1, true),
		"base": g.statements(1, true) + "{% block b %}" + g.statements(1, false) + "{% endblock %}",
		"part": "{{ n|d('-') }}{{ x|d('-') }}{{ loop is defined }}{% set x = 'p' %}\n",
		"lib":  "{% set x = 'l' %}{% macro m(x=x) %}{{ n|d('-') }}{{ x|d('-') }}{% endmacro %}",
	}
}

func (g *generator) statements(depth int, top bool) string {
	return g.repeat(4, "", func() string {
		patterns := []string{
			"<< $|d('-') >>", "<< $|d('-') >>", "<% set $ = # %>", "<% set $ = # %>", " \n", "t ", "{#- c #}", "<% include 'part' %>",
			"<< m(#) if m is defined >>", "<< m() if m is defined >>", "<< loop.index ~ loop.last if loop is defined >>", "<< super() if super is defined >>",
			"<% from 'lib' import m, x %>", "<% from 'lib' import m with context %>", "<% set _ = words.append(1) %>",
		}
		if depth > 0 {
			patterns = append(patterns, "<% if # %>@<% endif %>", "<% if # %>@<% else %>@<% endif %>", "<% if # %>@<% elif # %>@<% else %>@<% endif %>",
				"<% for $ in [1, 2] %>@<% endfor %>", "<% for $ in words if # %>@<% else %>@<% endfor %>", "<% with $ = # %>@<% endwith %>",
				"<% set $ %>@<% endset %>", "<% block b %>@<% endblock %>")
		}
		if top {
			patterns = append(patterns, "<% macro m($=#) %>@<% endmacro %>")
		}
		pattern := strings.NewReplacer("<<", g.word("{{ {{-"), ">>", g.word("}} -}}"), "<%", g.word("{% {%-"), "%>", g.word("%} -%}"),
			"$", g.word("x n n"), "{#- c #}", "{#- c #}", "#", g.word("0 1 5 x|d(7) n|d(8) x|d(0)==1 words|length<5")).Replace(g.pick(patterns...))
		return fill(pattern, func() string { return g.statements(max(0, depth-1), false) })
	})
}

// soup strings tokens together with no regard for grammar, to try the lexer.
func (g *generator) soup() templates {
	inner := func() string {
		return g.repeat(4, "", func() string {
			return g.pick("1", "0", "n", "e", "_", ".", " ", " ", "\n", "\t", "\u00a0", "-", "+", "'", "'a'", `\`, `"`, "(", ")", "[", "]", ",", ":", "{", "}", "%", "$", "!", "x", "in", " if ", "or", "*")
		})
	}
	return templates{"main": g.repeat(3, "", func() string {
		return fill(g.pick("{{@}}", "{{ 1@}}", "{{ 1@}}", "{{ '@' }}", "{{ n@ }}", "{#@#}", "@", "{% if 1@%} {%@endif %}", "{% raw@%}@{% endraw@%}", " \x1c{{- 1 -}}\u2003 "), inner)
	}) + fill(g.pick("{{@}}", "{{ 1@}}", "{{ '@' }}"), inner)}
}

// mutator makes near misses of sound templates: it drops, adds or replaces a
// word, a mark or a whole tag.
func mutator(sound []templates) func(*generator) templates {
	splitters := []*regexp.Regexp{
		regexp.MustCompile(`(?s)'[^']*'|\w+|\s+|\{[{%]|[%}]\}|.`),
		regexp.MustCompile(`(?s)\{[{%].*?[%}]\}|[^{]+|.`),
	}
	return func(g *generator) templates {
		set := maps.Clone(sound[g.IntN(len(sound))])
		name, splitter := g.pick(slices.Sorted(maps.Keys(set))...), splitters[g.IntN(2)]
		pieces := splitter.FindAllString(set[name], -1)
		spares := slices.Concat(pieces, splitter.FindAllString(sound[g.IntN(len(sound))]["main"], -1))
		for range 1 + g.IntN(2) {
			at, spare := g.IntN(len(pieces)), g.pick(spares...)
			pieces[at] = g.pick("", spare, spare, spare+pieces[at])
		}
		set[name] = strings.Join(pieces, "")
		return set
	}
}
