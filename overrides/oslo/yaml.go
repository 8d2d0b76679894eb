package oslo

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/yamlnode"
)

// parseYAML returns the one document in text, and the number of punctuation
// marks in it that can start a value.
func parseYAML(name string, text []byte) (yamlnode.Node, int, error) {
	marks := countMarks(text)
	if !fits(text, marks) {
		return yamlnode.Node{}, marks, tooLarge(name)
	}
	var problems diag.Problems
	doc := yamlnode.Document(name, text, &problems)
	if len(problems) > 0 {
		return yamlnode.Node{}, marks, problems[0]
	}
	return doc, marks, nil
}

// atRule gives a syntax error its line, the rule on that line, and the fix for the usual mistakes.
func atRule(p diag.Problem, text []byte) diag.Problem {
	if !strings.HasPrefix(p.Cause, "invalid YAML") || strings.Contains(p.Cause, "control characters") {
		return p
	}
	if _, rest, ok := strings.Cut(p.Cause, "unknown anchor '"); ok {
		anchor, _, _ := strings.Cut(rest, "'")
		before, _, _ := bytes.Cut(text, []byte("*"+anchor))
		p.Line = 1 + bytes.Count(before, []byte("\n"))
	}
	p.Line = max(p.Line, 1) // which the library leaves unsaid
	for range p.Line - 1 {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	line, _, _ := bytes.Cut(text, []byte("\n"))
	name, value, ok := strings.Cut(strings.TrimSpace(string(line)), ": ")
	name = strings.Trim(name, `"'`)
	// The library may blame a sound line that lies near the faulty one.
	if !ok || len(name) > MaxNameBytes || isYAML(line) {
		return p
	}
	p.Cause, p.Err = RuleError(name).Error()+": "+p.Cause, RuleError(name)
	switch value = strings.TrimSpace(value); {
	case strings.Contains(p.Cause, "escape"):
		p.Fix = "write the character itself, with no backslash"
	case value == "@":
		p.Fix = `put "@" in double quotes`
	case value != "" && value[0] != '"' && value[0] != '\'':
		p.Fix = "put the rule in double quotes"
	}
	return p
}

func isYAML(text []byte) bool {
	var problems diag.Problems
	yamlnode.Documents("", text, &problems)
	return len(problems) == 0
}

func onlyComments(text []byte) bool {
	for line := range bytes.Lines(text) {
		if line = bytes.TrimSpace(line); len(line) > 0 && line[0] != '#' {
			return false
		}
	}
	return true
}

// normalize removes what editors and PyYAML put up with but the YAML library does
// not: tabs at the end of a line, and a "%YAML 1.2" directive.
func normalize(text []byte) []byte {
	if before, after, ok := bytes.Cut(text, []byte("%YAML 1.2")); ok && (len(before) == 0 || before[len(before)-1] == '\n') {
		// It is a directive only where nothing but comments comes before it.
		if onlyComments(before) {
			text = slices.Concat(before, after)
		}
	}
	if bytes.IndexByte(text, '\t') < 0 {
		return text
	}
	out := make([]byte, 0, len(text))
	for line := range bytes.Lines(text) {
		out = append(out, bytes.TrimRight(line, " \t\n")...)
		if line[len(line)-1] == '\n' {
			out = append(out, '\n')
		}
	}
	return out
}

// readYAML reads the entries as PyYAML would type them.
func (f *File) readYAML(text []byte) error {
	text = normalize(text)
	doc, marks, err := parseYAML(f.Name, text)
	defer func() { f.Values = min(max(f.Values, marks), maxLineRules) }()
	if p, ok := errors.AsType[diag.Problem](err); ok {
		return atRule(p, text)
	}
	if err != nil || doc.IsNull() {
		return err
	}
	if !doc.IsMap() {
		return diag.Problem{File: f.Name, Line: doc.Line(), Cause: "it is not a mapping of names to rules", Fix: `write each rule as "name": "rule"`}
	}
	source := cursor{rest: text, line: 1, column: 1}
	aliased := 0
	for entry := range slices.Chunk(doc.Raw().Content, 2) {
		key, value := target(entry[0]), target(entry[1])
		rule := Rule{Name: key.Value, Text: value.Value, Line: entry[0].Line}
		if entry[1].Kind == yaml.AliasNode {
			aliased += len(value.Value)
		}
		if aliased > maxAliasedBytes(len(text)) {
			return diag.Problem{File: f.Name, Line: rule.Line, Cause: "its aliases expand without bound", Fix: `refer to a shared rule with "rule:NAME"`}
		}
		if kind := nodeKind(key); kind != "" {
			f.fail(rule, fmt.Sprintf("rule name %.40q is %s to oslo.policy", key.Value, kind), "write each name as text in double quotes")
		} else if nonText, ok := nonTextYAML(value, source.bangAt(entry[1])); ok {
			f.addNonText(rule, nonText)
		} else {
			f.add(rule)
		}
	}
	return nil
}

// maxAliasedBytes is how much text aliases may add to a file of this size.
func maxAliasedBytes(size int) int { return min(32*size, 8<<20) }

func target(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// cursor moves forward through a file to the places of its nodes.
type cursor struct {
	rest         []byte
	line, column int
}

// bangAt reports whether n carries the bare tag "!", of which the YAML library
// keeps no trace: it reads `! role:a` as `role:a`.
func (c *cursor) bangAt(n *yaml.Node) bool {
	for len(c.rest) > 0 && (c.line < n.Line || c.line == n.Line && c.column < n.Column) {
		r, size := utf8.DecodeRune(c.rest)
		c.rest, c.column = c.rest[size:], c.column+1
		if r == '\n' || r == '\u0085' || r == '\u2028' || r == '\u2029' {
			c.line, c.column = c.line+1, 1
		}
	}
	rest := c.rest
	if n.Anchor != "" {
		rest = bytes.TrimLeft(bytes.TrimPrefix(rest, []byte("&"+n.Anchor)), " \t\n")
	}
	return n.Style&yaml.TaggedStyle == 0 && bytes.HasPrefix(rest, []byte("!"))
}
