package oslo

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/yamlnode"
)

// These bound a policy file. The YAML library holds several copies of its text,
// and a few hundred bytes for each value.
const (
	maxFileValues = 250_000
	maxFileBytes  = 16 << 20
	// A file that has one rule of ordinary length to a line may hold more.
	maxLineRules = 1_000_000
	maxLineBytes = 256
)

// countMarks counts the punctuation marks in text that can start a value.
func countMarks(text []byte) (marks int) {
	for _, mark := range []string{",", "[", "{", "?", ": ", ":\t", ":\n", "- ", "-\t", "-\n", "\u0085", "\u2028", "\u2029"} {
		marks += bytes.Count(text, []byte(mark))
	}
	return marks
}

// fits reports whether text, which has that many marks, is within the limits.
func fits(text []byte, marks int) bool {
	oneToALine := marks <= bytes.Count(text, []byte("\n"))+1 && len(text) <= marks*maxLineBytes
	return marks <= maxFileValues && len(text) <= maxFileBytes || oneToALine && marks <= maxLineRules
}

// CheckSize refuses a file of size bytes that has too few lines to be within the
// limits, so that it need not be read into memory. It calls lines only for a large one.
func CheckSize(name string, size int, lines func() int) error {
	least := size / 2 // it may be UTF-16
	if least > maxFileBytes && least > lines()*maxLineBytes {
		return tooLarge(name)
	}
	return nil
}

func tooLarge(name string) error {
	return diag.Problem{File: name, Cause: fmt.Sprintf("it has more than %d values or %s", maxFileValues, diag.Size(maxFileBytes)), Fix: "split it"}
}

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

// atRule gives a syntax error its line, the rule on that line, and the fix for the usual slips.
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

// nonText is a value that is not plainly text.
type nonText struct {
	what  string // for the message
	taken string // the rule that oslo.policy takes it for; empty if it raises
	fix   string // empty for the usual one
}

func (f *File) addNonText(rule Rule, o nonText) {
	cause := fmt.Sprintf("rule %q is %s", rule.Name, o.what)
	if o.taken == "@" {
		cause += `, which oslo.policy takes for "allow everyone"`
	}
	f.fail(rule, cause, cmp.Or(o.fix, `write it as text in double quotes: "!" allows nobody, "@" everyone`))
	rule.Text = cmp.Or(o.taken, "!")
	f.add(rule)
}

// nonTextYAML describes n, unless it is text.
func nonTextYAML(n *yaml.Node, bang bool) (nonText, bool) {
	kind := nodeKind(n)
	switch {
	case bang && n.Value == "":
		return nonText{what: `a "!" without quotes`, taken: "@"}, true
	case bang:
		return nonText{what: `marked with a "!" that YAML drops`, taken: n.Value, fix: `write "not" for the opposite of a check, and put the rule in double quotes`}, true
	case n.Kind == yaml.SequenceNode:
		o := nonText{what: kind, taken: listRule(n)}
		if len(n.Content) > 0 && o.taken != "" {
			o.fix = fmt.Sprintf("write it as text: %q", o.taken)
		}
		return o, true
	case kind == "" && n.Value == "" && n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) == 0:
		return nonText{what: "an empty block", taken: "@"}, true
	case kind == "":
		return nonText{}, false
	case n.Style&yaml.TaggedStyle == 0 && len(n.Content) == 0 && isFalsy(n.Value):
		return nonText{what: kind, taken: "@"}, true
	}
	return nonText{what: kind}, true
}

// nonTextJSON describes a JSON value that is not a string.
func nonTextJSON(raw []byte) nonText {
	var compact bytes.Buffer
	if len(raw) <= 4<<10 && json.Compact(&compact, raw) == nil {
		// The brackets keep a null from being taken for an empty document.
		for _, value := range yamlnode.Document("", fmt.Appendf(nil, "[%s]", &compact), new(diag.Problems)).List() {
			if o, ok := nonTextYAML(value.Raw(), false); ok {
				return o
			}
		}
	}
	return nonText{what: "not text"}
}

// listRule writes the list form of a rule as text: the outer list is "or", and
// the inner ones "and". It returns "" for lists that are no such rule.
func listRule(n *yaml.Node) string {
	if len(n.Content) == 0 {
		return "@"
	}
	var options []string
	for _, item := range n.Content {
		checks := []*yaml.Node{item}
		if item.Kind == yaml.SequenceNode {
			checks = item.Content
		}
		var words []string
		for _, check := range checks {
			if check.Kind != yaml.ScalarNode || check.Value == "" || span(check.Value, false) < len(check.Value) {
				return ""
			}
			words = append(words, check.Value)
		}
		if len(words) > 0 {
			options = append(options, strings.Join(words, " and "))
		}
	}
	return strings.Join(options, " or ")
}

// nodeKind names what PyYAML makes of n, or returns "" for text.
func nodeKind(n *yaml.Node) string {
	switch {
	case n.Kind == yaml.SequenceNode:
		return "a list"
	case n.Kind != yaml.ScalarNode:
		return "a mapping"
	case n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str":
		return fmt.Sprintf("the YAML tag %.40q", n.Tag)
	case n.Style != 0:
		return ""
	case n.Tag == "!!timestamp":
		return "a date"
	}
	return plainKind(n.Value)
}

// plainKind is nodeKind for an unquoted value. PyYAML follows YAML 1.1, where
// "no" is a boolean and "1:30" a number; the YAML library here follows 1.2.
func plainKind(s string) string {
	switch s {
	case "":
		return "empty"
	case "~", "null", "Null", "NULL":
		return "null"
	case "<<", "=":
		return "a special YAML key"
	case "yes", "Yes", "YES", "no", "No", "NO", "on", "On", "ON", "off", "Off", "OFF",
		"true", "True", "TRUE", "false", "False", "FALSE":
		return "a boolean"
	}
	if isNumber(s) {
		return "a number"
	}
	return ""
}

func isNumber(s string) bool {
	s = strings.TrimLeft(s, "+-")
	if s == "" || s[0] != '.' && (s[0] < '0' || s[0] > '9') {
		return false
	}
	_, notInteger := strconv.ParseInt(s, 0, 64)
	_, notFloat := strconv.ParseFloat(s, 64)
	return notInteger == nil || notFloat == nil || strings.Trim(s, "0123456789_:.") == "" ||
		strings.EqualFold(s, ".inf") || strings.EqualFold(s, ".nan")
}

// isFalsy reports whether Python takes the unquoted value for false.
func isFalsy(s string) bool {
	switch strings.ToLower(s) {
	case "", "~", "null", "no", "off", "false":
		return true
	}
	return strings.Trim(s, "+-0._") == ""
}
