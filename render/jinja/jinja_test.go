package jinja

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

// refusals pairs templates, in the notation of testdata/same.txt, with the
// start of their error.
var refusals = [][2]string{
	// Undefined values, which Jinja2 prints as nothing.
	{`a⏎{{ unset }}`, `main:2: "unset" is undefined; give it a value`},
	{`{{ "a" ~ unset }}`, `main:1: "unset" is undefined`},
	{`{{ [unset] }}`, `main:1: "unset" is undefined`},
	{`{{ [unset]|join }}`, `main:1: "unset" is undefined`},
	{`{{ unset|upper }}`, `main:1: "unset" is undefined`},
	{`{{ unset|python }}`, `main:1: "unset" is undefined`},
	{`{{ "{}".format(unset) }}`, `main:1: "unset" is undefined`},
	{`{{ units.unset }}`, `main:1: "unset" of a dict is undefined`},
	{`{{ words[7] }}`, `main:1: item 7 of a list is undefined`},
	{`{% if unset.a %}{% endif %}`, `main:1: "unset" is undefined`},
	{`{% if no %}⏎{% elif unset > 1 %}{% endif %}`, `main:2: "unset" is undefined`},
	{`{% macro m(a) %}⏎{{ a }}{% endmacro %}⏎{{ m() }}`, `main:2: the argument "a" is undefined`},
	{`{% macro m() %}⏎{{ 1 }}{% endmacro %}⏎{{ m() ~ unset }}`, `main:3: "unset" is undefined`},
	{`{% include "part" %} §part§ ⏎⏎{{ unset }}`, `part:3: "unset" is undefined`},

	// Syntax.
	{`⏎{% if yes %}⏎a`, `main:2: "if" is never closed; end it with {% endif %}`},
	{`{% for a in words %}{% endif %}`, `main:1: unexpected "endif"; close the open "for" first`},
	{`{% endfor %}`, `main:1: unexpected "endfor"; remove it`},
	{`{{ n`, `main:1: the template ends inside a tag; expected "}}"`},
	{`{{ (n`, `main:1: a bracket is never closed`},
	{`{{ n] }}`, `main:1: unexpected "]"`},
	{`{{ !n }}`, `main:1: unexpected "!"`},
	{`{{ n && yes }}`, `main:1: unexpected "&"`},
	{`{{ $n }}`, `main:1: unexpected "$"`},
	{`{{ naïve }}`, `main:1: unexpected "naïve"; a name has only ASCII`},
	{`{{ (n }}`, `main:1: unexpected "}"; check the brackets`},
	{`{{ }}`, `main:1: the tag or expression ends too soon; expected a value`},
	{`{% %}`, `main:1: the tag or expression ends too soon; expected a name`},
	{`⏎{{ "a }}⏎`, `main:2: the string is never closed; end it with "`},
	{`⏎{# a⏎b`, `main:2: the comment is never closed`},
	{`{% raw %}a`, `main:1: "raw" is never closed`},
	{`{% raw +%}{% endraw %}`, `main:1: "raw" cannot end with "+"`},
	{`{{ 007 }}`, `main:1: "007" is not a number`},
	{`{{ "\x4" }}`, `main:1: the escape \x is cut short`},
	{`{% set loop = 1 %}`, `main:1: "loop" cannot be given a value`},
	{`{% block a %}{% endblock %}{% block a %}{% endblock %}`, `main:1: the block "a" is defined twice`},
	{"\xff", `main:1: the template is not UTF-8`},

	// Errors in Jinja2 too.
	{`{{ name + 1 }}`, `main:1: cannot apply "+" to a string and an integer; convert one`},
	{`{{ name > 1 }}`, `main:1: cannot order a string and an integer`},
	{`{{ 1 // 0 }}`, `main:1: division by zero`},
	{`{% for a, b in endpoints %}{% endfor %}`, `main:1: cannot unpack 4 values into 2 names`},
	{`{% for a in nothing %}{% endfor %}`, `main:1: cannot loop over None`},
	{`{{ units.iteritems() }}`, `main:1: a dict has no method "iteritems" in Python 3`},
	{`{{ name|upper(1) }}`, `main:1: "upper" is given 1 arguments; it takes at most 0`},
	{`{{ name|replace("a") }}`, `main:1: "replace" lacks the argument "new"`},
	{`{{ words|sort(up=true) }}`, `main:1: "sort" cannot take the argument "up"`},
	{`{% set n.a = 1 %}`, `main:1: cannot set the attribute "a"`},
	{`⏎{% include "gone" %}`, `main:2: no template "gone"`},
	{`{{ fail("too few; add " ~ n) }}`, `main:1: too few; add 3`},
	{`{{ "[1"|fromjson }}`, `main:1: the value is not JSON`},

	// What Jinja2 can do, and this package cannot.
	{`{% if no %}{{ name|wordwrap }}{% endif %}`, `main:1: the filter "wordwrap" is not supported`},
	{`{{ name is lower }}`, `main:1: the test "lower" is not supported`},
	{`{{ name.zfill(9) }}`, `main:1: the method "zfill" of a string is not supported`},
	{`{% call m() %}{% endcall %}`, `main:1: the tag "call" is not supported`},
	{`{% for a in words recursive %}{% endfor %}`, `main:1: a recursive loop is not supported`},
	{`{% block a scoped %}{% endblock %}`, `main:1: a scoped block is not supported`},
	{`{{ "{:>4}".format(n) }}`, `main:1: the field "{:>4}" in this format is not supported`},
	{`{{ "%e" % ratio }}`, `main:1: the format "%e" is not supported`},
	{`{{ 2 ** 64 }}`, `main:1: an integer of more than 64 bits is not supported`},
	{`{{ "ß"|upper }}`, `main:1: changing or ignoring the case of "ß" is not supported`},
	{`{{ joiner() }}`, `main:1: the function "joiner" is not supported`},
	{`{{ name.__class__ }}`, `main:1: "__class__" is Python's own attribute of a string`},

	// Where Jinja2 would surprise, and the plain reading would differ from it.
	{`{{ {"items": 1}.items }}`, `main:1: "items" is Python's own attribute of a dict`},
	{`{{ "<" + name|tojson }}`, `main:1: cannot apply "+" to a string and the result of tojson`},
	{`{{ units.keys() }}`, `main:1: cannot print the result of keys(); add "| list"`},
	{`{% set g = words|map("upper") %}{{ g|join }}{{ g|join }}`, `main:1: the result of map is read twice`},
	{`{% set g = users|selectattr("admin") %}{% set _ = users[1].update(admin=1) %}{{ g|list }}`, `main:1: the result of selectattr is read twice, or after`},
	{`{% for w in words %}{{ words.append(1) if loop.first }}{% endfor %}`, `main:1: the loop changes what it loops over`},
	{`{% for w in words %}{{ n }}{% endfor %}{% set n = 1 %}`, `main:1: "n" is read before the template sets it`},
	{`{% extends "base" %}{% macro m() %}{{ n }}{% endmacro %} §base§ {% set n = 1 %}{{ m() }}`, `main:1: the macro reads "n", which a parent`},
	{`{% extends "base" %}{% include "base" %}`, `main:1: "include" after extends is outside every block`},
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	vars := testVars(t)
	for _, c := range refusals {
		output, err := parseCase(c[0]).render(vars)
		if err == nil || !strings.HasPrefix(err.Error(), c[1]) || output != "" {
			t.Errorf("%s\n got %q, %v\nwant %s", c[0], output, err, c[1])
		}
	}
}

func TestRunawayTemplatesEnd(t *testing.T) {
	t.Parallel()
	const (
		deep  = "nesting is too deep"
		work  = "the template does too much work"
		large = "the text grows past 16 MiB"
	)
	grow := func(start, step, use string) string {
		return "{% set ns = namespace(v=" + start + ") %}{% for i in range(60) %}{% set ns.v = " + step + " %}{% endfor %}" + use
	}
	for _, c := range [][2]string{
		{`{% include "main" %}`, deep},
		{`{% import "main" as me %}`, deep},
		{`{% extends "main" %}`, "extends goes on without end"},
		{`{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}`, deep},
		{`{% macro m(a=m()) %}{% endmacro %}{{ m() }}`, deep},
		{`{% set l = [] %}{{ l.append(l) }}{{ l }}`, deep},
		{`{% set l = [] %}{{ l.append(l) }}{{ l|tojson }}`, deep},
		{"{{ 1" + strings.Repeat("+1", 5000) + " }}", deep},
		{"{{ " + strings.Repeat("(", 5000) + "1" + strings.Repeat(")", 5000) + " }}", "nesting is deeper than 100"},
		{strings.Repeat("{% if 1 %}", 5000), "nesting is deeper than 100"},
		{strings.Repeat("a", MaxSourceSize+1), "the template is larger than 1 MiB"},
		{`{% for a in range(10 ** 18) %}{% endfor %}`, work},
		{`{% set r = range(9999)|list %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}`, work},
		{`{% macro m(i) %}{% if i %}{{ m(i - 1) }}{{ m(i - 1) }}{% endif %}{% endmacro %}{{ m(99) }}`, work},
		{`{% for i in range(99999) %}{% include i|string ignore missing %}{% endfor %}`, work},
		{`{{ [1] * 10 ** 18 }}`, work},
		{grow("[1]", "ns.v + ns.v", ""), work},
		{grow("[]", "[ns.v, ns.v]", "{{ ns.v == ns.v }}"), work},
		{grow("'a'", "ns.v ~ ns.v", ""), large},
		{grow("'aa'", "ns.v|replace('a', ns.v)", ""), large},
		{`{{ "a" * 10 ** 18 }}`, large},
		{`{{ "a".ljust(10 ** 18) }}`, large},
		{`{{ "a"|indent(10 ** 18) }}`, large},
		{`{% for i in range(99) %}{{ "a" * 1000000 }}{% endfor %}`, large},
	} {
		if _, err := parseCase(c[0]).render(nil); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.100s\n got %v\nwant %s", c[0], err, c[1])
		}
	}
}

func TestLargeHonestTemplateFitsTheLimits(t *testing.T) {
	t.Parallel()
	output, err := parseCase(`{% for i in range(100000) %}server s{{ i }} 10.0.0.{{ i % 256 }}⏎{% endfor %}`).render(nil)
	if lines := strings.Count(output, "\n"); err != nil || lines != 100000 {
		t.Errorf("got %d lines, %v", lines, err)
	}
}

func TestRenderLeavesItsVariablesAlone(t *testing.T) {
	t.Parallel()
	vars := testVars(t)
	set := parseCase(`{% set _ = ports.http.append(1) %}{% set n = n + 1 %}{{ ports.http }} {{ n }}`)
	for range 2 {
		if got, err := set.render(vars); err != nil || got != "[80, 70, 1] 4" {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestCheckFollowsConstantNames(t *testing.T) {
	t.Parallel()
	set := parseCase(`{% include "a" %}{% if x %}{% import "b" as b %}{% include "maybe" %}{% include "gone" %}{% endif %}⏎` +
		`{% include "optional" ignore missing %}{% include x %}{% include "gone" %}` +
		` §a§ {% include "main" %}{% include "c" %} §b§ {{ x|nope }} §c§ ⏎{% if %}`)
	var got []string
	for _, fault := range Check(Source{File: "main", Text: set["main"]}, set.load) {
		cause, _, _ := strings.Cut(fault.Error(), ";")
		got = append(got, cause)
	}
	want := []string{`main:2: no template "gone": file does not exist`, `b:1: the filter "nope" is not supported`, `c:2: the tag or expression ends too soon`}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestExpression(t *testing.T) {
	t.Parallel()
	vars := testVars(t)
	for _, c := range []struct {
		text  string
		holds bool
		value string // "" for undefined
	}{
		{`n > 2 and name`, true, `'Horizon'`},
		{`empty`, false, `''`},
		{`unset`, false, ``},
		{`'{"b": [1, 2.0, null], "a": true}' | fromjson`, true, `{'b': [1, 2.0, None], 'a': True}`},
	} {
		e, err := ParseExpression(c.text)
		if err != nil {
			t.Fatal(err)
		}
		holds, holdsErr := e.Holds(vars)
		value, err := e.Value(vars)
		printed := ""
		if value != nil {
			printed, _ = pythonLiteral(value)
		}
		if err = errors.Join(holdsErr, err); err != nil || holds != c.holds || printed != c.value {
			t.Errorf("%s: got %v, %s, %v", c.text, holds, printed, err)
		}
	}
	for _, text := range []string{"", "n n", "n }} {{ n", "n }}{# "} {
		if _, err := ParseExpression(text); err == nil {
			t.Errorf("%q was parsed", text)
		}
	}
}

// Every error says where it is, and any text comes out of a raw block or a string literal as it went in.
func FuzzRender(f *testing.F) {
	for _, set := range sameCases(f) {
		f.Add(set["main"])
	}
	for _, c := range refusals {
		f.Add(parseCase(c[0])["main"])
	}
	vars := testVars(f)
	f.Fuzz(func(t *testing.T, text string) {
		_, err := templates{"main": text, "part": "{{ n }}", "base": "{% block a %}{% endblock %}"}.render(vars)
		var fault *Error
		if err != nil && (!errors.As(err, &fault) || fault.File == "" || fault.Line < 1) {
			t.Errorf("the error has no place: %v", err)
		}
		if !utf8.ValidString(text) || strings.Contains(text, "\r") || strings.Contains(text, "endraw") || len(text) > MaxSourceSize/16 {
			return
		}
		literal, _ := pythonLiteral(String(text)) // A failure shows below.
		for _, source := range []string{"{% raw %}" + text + "{% endraw %}", "{{ " + literal + " }}"} {
			if got, err := (templates{"main": source}).render(nil); err != nil || got != text {
				t.Errorf("%q gives %q, %v", source, got, err)
			}
		}
	})
}

func BenchmarkRender(b *testing.B) {
	set := templates{"main": strings.Repeat("# a line of text\n{% if yes %}key = {{ name }}{% endif %}\n"+
		"{% for unit, address in units.items() %}server {{ unit }} {{ address }}\n{% endfor %}", 100)}
	vars := testVars(b)
	for b.Loop() {
		if _, err := set.render(vars); err != nil {
			b.Fatal(err)
		}
	}
}

// pythonLiteral prints v as the filter "python" does.
func pythonLiteral(v Value) (source string, err error) {
	defer catch(&err)
	return repr(newRun(nil), v, true), nil
}
