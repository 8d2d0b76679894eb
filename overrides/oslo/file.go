package oslo

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/textfile"
)

const (
	// MaxNameBytes is the longest name of a rule. Escaped, such a name still
	// fits the 1,024 characters that PyYAML allows a key.
	MaxNameBytes = 255

	// maxProblems bounds what is kept about input that is wrong throughout.
	maxProblems = 1000
)

// Rule is one entry of a policy file.
type Rule struct {
	Name string
	Text string
	Line int

	shape shape
}

// Parse parses the rule's text, and keeps what References and Set.Faults need
// of it, which is far smaller than the Expr.
func (r *Rule) Parse() (Expr, error) {
	expr, err := Parse(r.Text)
	if err == nil {
		r.shape = shapeOf(expr)
	}
	return expr, err
}

// References lists the names in the rule's rule: checks, in order. The caller
// must not change the list.
func (r *Rule) References() []string { return r.measured().names() }

// garbled reports whether decoding the file lost some of the rule's characters.
func garbled(r Rule) bool {
	return strings.Contains(r.Name, "\ufffd") || strings.Contains(r.Text, "\ufffd")
}

func (r *Rule) measured() shape {
	if r.shape.depth == 0 {
		r.shape = shapeOf(parseLeniently(r.Text))
	}
	return r.shape
}

// File is a policy file: a mapping from names to rules.
type File struct {
	Name string
	// Rules are in the file's order, each name once. An entry that is not
	// text appears as the rule that oslo.policy would take it for.
	Rules []Rule
	// Problems are the entries that are not plainly one name and one text.
	Problems diag.Problems
	// Values is how many values were read or weighed to get this far. It lets a
	// caller bound the work over many files.
	Values int

	places   map[string]int // index into Rules
	raisesAt int            // the line of the first value that oslo.policy raises on, or 0
}

// ReadFile reads a policy file in YAML or JSON, in UTF-8 or UTF-16.
// It does not parse the rules. The error, a diag.Problem,
// is for a file that cannot be read as a whole; the File is never nil.
func ReadFile(name string, data []byte) (*File, error) {
	decode := textfile.DecodeLossy
	if len(data) > maxFileBytes {
		decode = textfile.Decode // which copies less
	}
	text, err := decode(name, data)
	if err != nil {
		return &File{Name: name}, err
	}
	return readText(name, text)
}

func readText(name string, text []byte) (*File, error) {
	f := &File{Name: name}
	var err error
	likely := min(bytes.Count(text, []byte("\n"))+1, 1<<10)
	f.Rules, f.places = make([]Rule, 0, likely), make(map[string]int, likely)
	switch {
	case len(text) > maxFileBytes && !fits(text, countMarks(text)):
		err = tooLarge(name)
	case len(text) <= maxFileBytes && bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) && json.Valid(text):
		err = f.readJSON(text)
	default:
		if err = f.readYAML(text); err != nil && strings.EqualFold(path.Ext(name), ".json") {
			err = cmp.Or(jsonSyntax(name, text), err)
		}
	}
	if err == nil && f.full() {
		err = tooLarge(name)
	}
	if i := slices.IndexFunc(f.Rules, garbled); err == nil && i >= 0 {
		err = diag.Problem{File: name, Line: f.Rules[i].Line, Cause: "the text is not UTF-8 or UTF-16", Fix: "save the file as UTF-8"}
	}
	if f.places = nil; err != nil {
		f.Rules, f.Problems = nil, nil
	}
	return f, err
}

func (f *File) full() bool { return f.Values > maxLineRules }

// add records an entry. As in oslo.policy, the last one of a name wins.
func (f *File) add(rule Rule) {
	f.Values++
	if rule.Name == "" || len(rule.Name) > MaxNameBytes {
		f.fail(rule, fmt.Sprintf("rule name %.40q has %d bytes", rule.Name, len(rule.Name)), fmt.Sprintf("use 1 to %d", MaxNameBytes))
		return
	}
	i, twice := f.places[rule.Name]
	if !twice {
		f.places[rule.Name] = len(f.Rules)
		f.Rules = append(f.Rules, rule)
	} else if first := f.Rules[i]; first.Text != rule.Text {
		f.fail(rule, fmt.Sprintf("rule %q has another value on line %d", rule.Name, first.Line), "keep one of them")
		f.Rules[i] = rule
	}
}

// RuleError is the Err of a diag.Problem that is about one rule: its name.
type RuleError string

func (e RuleError) Error() string { return "rule " + strconv.Quote(string(e)) }

func (f *File) fail(rule Rule, cause, fix string) {
	if len(f.Problems) < maxProblems {
		f.Problems = append(f.Problems, diag.Problem{File: f.Name, Line: rule.Line, Cause: cause, Fix: fix, Err: RuleError(rule.Name)})
	}
}

// jsonSyntax returns what is wrong with text as JSON, if anything is.
func jsonSyntax(name string, text []byte) error {
	syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, &struct{}{}))
	if !ok {
		return nil
	}
	line := 1 + bytes.Count(bytes.TrimRight(text[:syntax.Offset], "\n"), []byte("\n"))
	return diag.Problem{File: name, Line: line, Cause: "invalid JSON: " + syntax.Error(), Fix: "check its quotes and commas, and remove any comment"}
}

// readJSON reads a valid JSON object.
func (f *File) readJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	_, err := decoder.Token()
	for line, counted := 1, int64(0); err == nil && decoder.More() && !f.full(); {
		var key json.Token
		if key, err = decoder.Token(); err != nil {
			break
		}
		line += bytes.Count(text[counted:decoder.InputOffset()], []byte("\n"))
		counted = decoder.InputOffset()
		var raw json.RawMessage
		if err = decoder.Decode(&raw); err != nil {
			break
		}
		rule := Rule{Line: line}
		rule.Name, _ = key.(string)
		if raw[0] != '"' {
			f.addNonText(rule, nonTextJSON(raw))
		} else if err = json.Unmarshal(raw, &rule.Text); err == nil {
			f.add(rule)
		}
	}
	if err != nil {
		return diag.Problem{File: f.Name, Cause: "cannot read it as JSON: " + err.Error(), Fix: "write it as YAML"}
	}
	return nil
}

// Marshal writes rules as the one form that every version of oslo.policy
// reads alike in every locale: a single ASCII document, sorted by name, with
// each name and rule double-quoted on one line.
func Marshal(rules []Rule) []byte {
	size, sorted := 0, make([]*Rule, len(rules))
	for i, rule := range rules {
		sorted[i] = &rules[i]
		size += len(rule.Name) + len(rule.Text) + len(`"": ""`+"\n")
	}
	slices.SortFunc(sorted, func(a, b *Rule) int { return strings.Compare(a.Name, b.Name) })
	out := make([]byte, 0, size)
	for _, rule := range sorted {
		out = append(appendQuoted(out, rule.Name), ": "...)
		out = append(appendQuoted(out, rule.Text), '\n')
	}
	return out
}

// appendQuoted relies on every escape that Go writes for valid UTF-8 meaning
// the same in YAML.
func appendQuoted(out []byte, s string) []byte {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			return strconv.AppendQuoteToASCII(out, s)
		}
	}
	return append(append(append(out, '"'), s...), '"')
}
