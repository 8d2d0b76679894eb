package jinja

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// varsJSON is what every template of these tests can see.
const varsJSON = `{
	"n": 3, "ratio": 2.5, "yes": true, "no": false, "nothing": null, "name": "Horizon", "empty": "",
	"words": ["b", "C", "a"], "numbers": [3, -1, 2, 3],
	"units": {"web/1": "10.0.0.2", "web/0": "10.0.0.1"},
	"ports": {"https": [443, 433], "http": [80, 70]},
	"endpoints": [["10.0.0.1", "a.example", 443, 433], ["10.0.0.2", "b.example", 80, 70]],
	"users": [{"name": "bo", "id": 2, "admin": true}, {"name": "Al", "id": 1, "admin": false}]
}`

func testVars(t testing.TB) map[string]Value {
	t.Helper()
	value, err := FromJSON([]byte(varsJSON))
	if err != nil {
		t.Fatal(err)
	}
	vars := map[string]Value{}
	for key, v := range value.(*Dict).values {
		vars[string(key.(String))] = v
	}
	return vars
}

// templates is a set of templates by name, of which "main" is rendered.
type templates map[string]string

// parseCase reads the notation of testdata/same.txt.
func parseCase(line string) templates {
	parts := strings.Split("main§ "+strings.ReplaceAll(line, "⏎", "\n"), " §")
	set := templates{}
	for _, part := range parts {
		name, text, _ := strings.Cut(part, "§ ")
		set[name] = text
	}
	return set
}

func (set templates) load(name string) (Source, error) {
	text, ok := set[name]
	if !ok {
		return Source{}, fmt.Errorf("no template %q: %w", name, fs.ErrNotExist)
	}
	return Source{File: name, Text: text}, nil
}

func (set templates) render(vars map[string]Value) (string, error) {
	return Render(Source{File: "main", Text: set["main"]}, set.load, vars)
}

func sameCases(t testing.TB) []templates {
	t.Helper()
	data, err := os.ReadFile("testdata/same.txt")
	if err != nil {
		t.Fatal(err)
	}
	var cases []templates
	for line := range strings.SplitSeq(string(data), "\n") {
		if line != "" && !strings.HasPrefix(line, "#") {
			cases = append(cases, parseCase(line))
		}
	}
	return cases
}

// python runs Debian's Python, and passes JSON both ways.
func python[In, Out any](t *testing.T, in In, args ...string) (out Out) {
	t.Helper()
	const program = "/usr/bin/python3"
	if err := exec.Command(program, "-c", "import jinja2").Run(); err != nil && os.Getenv("CI") != "true" {
		t.Skip("python3-jinja2 is not installed")
	}
	request, err := json.Marshal(in)
	if err != nil {
		t.Fatal(err)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(request), &stderr
	reply, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(reply, &out)
	}
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, &stderr)
	}
	return out
}

type outcome struct{ Output, Error string }

func jinja2(t *testing.T, cases []templates) []outcome {
	t.Helper()
	type request struct {
		Cases []templates `json:"cases"`
		Vars  string      `json:"vars"`
	}
	return python[request, []outcome](t, request{cases, varsJSON}, "testdata/jinja2_render.py")
}

func TestSameAsJinja2(t *testing.T) {
	t.Parallel()
	cases, vars := sameCases(t), testVars(t)
	for _, set := range sameCases(t) {
		for name, text := range set {
			set[name] = strings.ReplaceAll(text, "\n", "\r\n")
		}
		cases = append(cases, set)
	}
	for i, want := range jinja2(t, cases) {
		if got, err := cases[i].render(vars); err != nil || want.Error != "" || got != want.Output {
			t.Errorf("%q\n   got %q, %v\nJinja2 %q, %s", cases[i], got, err, want.Output, want.Error)
		}
	}
}

func TestPythonReadsBackWhatIsQuoted(t *testing.T) {
	t.Parallel()
	var characters strings.Builder
	for c := range rune(0x3000) {
		characters.WriteRune(c)
	}
	texts := []string{"", `'`, `"`, `'"`, `\`, `\'`, `'''`, "a\n", "'; import os #", "\ufeff😀\U0010ffff", characters.String()}
	g := newGenerator(1)
	for range 500 {
		texts = append(texts, g.repeat(8, "", func() string { return g.pick(`'`, `"`, `\`, "\n", "\r", "\x00", "é", "x", "N{", "😀") }))
	}
	values := append(mapped(texts, func(text string) string {
		data, _ := json.Marshal(text)
		return string(data)
	}), varsJSON, "[1e22, -0.0, 1e-7, -9223372036854775808]")

	var pairs [][2]string
	for _, data := range values {
		value, err := FromJSON([]byte(data))
		if err != nil {
			t.Fatal(err)
		}
		source, err := templates{"main": "{{ v | python }}"}.render(map[string]Value{"v": value})
		if direct, _ := pythonLiteral(value); err != nil || direct != source {
			t.Fatalf("the filter gives %q, %v; pythonLiteral gives %q", source, err, direct)
		}
		if strings.ContainsFunc(source, func(c rune) bool { return c < ' ' || c > '~' }) {
			t.Errorf("%q is not printable ASCII", source)
		}
		pairs = append(pairs, [2]string{source, data})
	}
	const script = `import ast, json, sys
json.dump([s for s, j in json.load(sys.stdin) if repr(ast.literal_eval(s)) != repr(json.loads(j))], sys.stdout)`
	if wrong := python[[][2]string, []string](t, pairs, "-c", script); len(wrong) > 0 {
		t.Errorf("Python reads other values from %q", wrong)
	}
	if _, err := pythonLiteral(String("\xff")); err == nil {
		t.Error("text that is not UTF-8 was quoted")
	}
}

func TestEveryAllowedCharacterChangesCaseAsInPython(t *testing.T) {
	t.Parallel()
	var text strings.Builder
	for c := range rune(0x20000) {
		if hasPlainCase(c) && c > '"' && c != '\\' {
			text.WriteString(string(c) + "a " + "a" + string(c) + " ")
		}
	}
	set := templates{"main": `{% set s = "` + text.String() + `" %}{{ s|upper }}{{ s|lower }}{{ s|title }}{{ s.title() }}`}
	want := jinja2(t, []templates{set})[0]
	if got, err := set.render(nil); err != nil || got != want.Output {
		t.Errorf("the outputs differ (errors: %v, %s)", err, want.Error)
	}
}

// The manual may promise only what TestSameAsJinja2 proves.
func TestEveryDocumentedNameIsCompared(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/reference/templates.md")
	if err != nil {
		t.Fatal(err)
	}
	compared := fmt.Sprint(sameCases(t))
	for row, before := range map[string]string{
		"filters": `\|`, "tests": "is ", "functions": "[ =]", "`loop.`": `loop\.`,
		"string methods": `\.`, "list methods": `\.`, "dict methods": `\.`,
	} {
		_, cell, found := strings.Cut(string(manual), "\n| "+row+" | ")
		if !found {
			t.Fatalf("the manual has no row %s", row)
		}
		cell, _, _ = strings.Cut(cell, " |\n")
		for name := range strings.SplitSeq(cell, ", ") {
			if name = strings.Trim(name, "`()"); !regexp.MustCompile(before + name + `\b`).MatchString(compared) {
				t.Errorf("%s: testdata/same.txt does not use %q", row, name)
			}
		}
	}
}
