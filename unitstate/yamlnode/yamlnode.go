// Package yamlnode is the one YAML reader. It keeps the line of every value, and
// bounds what aliases may expand to.
package yamlnode

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"portcullis/unitstate/diag"
)

// Node is a YAML value that knows its file and line. Its readers record a
// Problem when the value is not what they ask for and return a zero value, so
// that a whole file can be read before its problems are looked at. The zero
// Node is an absent value, which reads like null: empty, with no problem.
type Node struct {
	node     *yaml.Node
	file     string
	what     string // the key that led here, for messages
	problems *diag.Problems
}

// Pair is one entry of a mapping.
type Pair struct {
	Name       string
	Key, Value Node
}

// Documents parses decoded text and returns its documents, leaving out empty
// ones. Problems, now and from the nodes later, are added to problems.
func Documents(file string, text []byte, problems *diag.Problems) []Node {
	if line := longTagDirective(text); line > 0 {
		problems.Add(diag.Problem{File: file, Line: line, Cause: "the %TAG directive is too long", Fix: "remove it"})
		return nil
	}
	var docs []Node
	aliases := newAliasBudget(len(text))
	decoder := yaml.NewDecoder(bytes.NewReader(rewriteEscapes(text)))
	for {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return docs
		} else if err != nil {
			problems.Add(syntaxProblem(file, err))
			return nil
		}
		if _, excess := aliases.spend(&doc); excess != nil {
			problems.Add(diag.Problem{File: file, Line: excess.Line, Cause: "its aliases expand without bound", Fix: "repeat less, or write the values out"})
			return nil
		}
		top := Node{file: file, problems: problems}.child(doc.Content[0], "the document")
		if !top.IsNull() {
			docs = append(docs, top)
		}
	}
}

// Document is Documents for a file that holds at most one.
func Document(file string, text []byte, problems *diag.Problems) Node {
	docs := Documents(file, text, problems)
	if len(docs) == 0 {
		return Node{file: file, problems: problems}
	}
	if len(docs) > 1 {
		docs[1].Fail("the file has a second document", `join the two, removing the "---" between them`)
	}
	return docs[0]
}

// syntaxProblem turns an error from the YAML parser into a Problem.
func syntaxProblem(file string, err error) diag.Problem {
	p := diag.Problem{File: file, Fix: "check the quotes and indentation (spaces, not tabs)"}
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	if number, rest, ok := strings.Cut(strings.TrimPrefix(cause, "line "), ": "); ok {
		if line, err := strconv.Atoi(number); err == nil {
			p.Line, cause = line, rest
		}
	}
	p.Cause = "invalid YAML: " + cause
	return p
}

func (n Node) child(node *yaml.Node, what string) Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return Node{node: node, file: n.file, what: what, problems: n.problems}
}

// File returns the name of the file that the value is in.
func (n Node) File() string { return n.file }

// Line returns the value's line, or 0 for an absent one.
func (n Node) Line() int {
	if n.node == nil {
		return 0
	}
	return n.node.Line
}

// Raw returns the parser's own node, or nil for an absent value.
func (n Node) Raw() *yaml.Node { return n.node }

// Present reports whether the value was written, even as null.
func (n Node) Present() bool { return n.node != nil }

// IsNull reports whether the value is absent, empty or null.
func (n Node) IsNull() bool { return n.node == nil || n.node.ShortTag() == "!!null" }

// IsMap reports whether the value is a mapping.
func (n Node) IsMap() bool { return n.node != nil && n.node.Kind == yaml.MappingNode }

// IsList reports whether the value is a list.
func (n Node) IsList() bool { return n.node != nil && n.node.Kind == yaml.SequenceNode }

// Problem returns a problem at the value's line, without recording it.
func (n Node) Problem(cause, fix string) diag.Problem {
	return diag.Problem{File: n.file, Line: n.Line(), Cause: cause, Fix: fix}
}

// Fail records a problem at the value's line. It must not be called on the zero
// Node: report a missing key at the mapping that lacks it. If Text has just
// refused the value, Fail adds nothing, since the caller is judging Text's "".
func (n Node) Fail(cause, fix string) { n.record(cause, fix, nil) }

func (n Node) record(cause, fix string, err error) {
	if all := *n.problems; len(all) == 0 || !errors.Is(all[len(all)-1].Err, notScalarError{n.node}) {
		n.problems.Add(diag.Problem{File: n.file, Line: n.Line(), Cause: cause, Fix: fix, Err: err})
	}
}

// notScalarError marks the problem that Text records for a list or a mapping.
type notScalarError struct{ node *yaml.Node }

func (notScalarError) Error() string { return "not a single value" }

// Text returns a single value as it was written, so that 080 stays "080".
func (n Node) Text() string {
	if n.IsNull() {
		return ""
	}
	if n.node.Kind != yaml.ScalarNode {
		n.record(n.what+" is a list or a mapping", "give it a single value", notScalarError{n.node})
		return ""
	}
	return n.node.Value
}

// Bool reads true or false, also spelt yes, no, on or off, in any letter case.
func (n Node) Bool() bool {
	text := n.Text()
	value, ok := ParseBool(text)
	if !ok && text != "" {
		n.Fail(fmt.Sprintf("%s is %q", n.what, text), "write true or false")
	}
	return value
}

// ParseBool reads a boolean as Node.Bool does, and reports whether it is one.
func ParseBool(text string) (value, ok bool) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}

// Int reads a whole decimal number.
func (n Node) Int() int {
	text := n.Text()
	value, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil && text != "" {
		n.Fail(fmt.Sprintf("%s is %q", n.what, text), "write a whole number")
		return 0
	}
	return value
}

// List returns a list's items. Any other value is read as a list of one.
func (n Node) List() []Node {
	if n.IsNull() {
		return nil
	}
	if !n.IsList() {
		return []Node{n}
	}
	items := make([]Node, len(n.node.Content))
	what := "an item of " + n.what
	for i, item := range n.node.Content {
		items[i] = n.child(item, what)
	}
	return items
}

// Texts returns the Text of each item of List.
func (n Node) Texts() []string {
	var texts []string
	for _, item := range n.List() {
		texts = append(texts, item.Text())
	}
	return texts
}

// Pairs returns a mapping's entries in order, followed by those that its merge
// keys ("<<") add. A key written twice is a problem.
func (n Node) Pairs() []Pair {
	pairs, sources := ownPairs(n)
	if len(sources) == 0 {
		return pairs
	}
	taken := map[string]bool{}
	return slices.DeleteFunc(appendMerged(pairs, sources), func(pair Pair) bool {
		shadowed := taken[pair.Name]
		taken[pair.Name] = true
		return shadowed
	})
}

// appendMerged appends the entries of merged mappings, in order of precedence.
func appendMerged(pairs []Pair, sources []Node) []Pair {
	for _, source := range sources {
		own, inner := ownPairs(source)
		pairs = appendMerged(append(pairs, own...), inner)
	}
	return pairs
}

// ownPairs returns the entries that are written in a mapping, and the mappings that it merges.
func ownPairs(n Node) (pairs []Pair, sources []Node) {
	if n.IsNull() {
		return nil, nil
	}
	if !n.IsMap() {
		n.Fail(n.what+" is not a mapping", `write it as "key: value" lines`)
		return nil, nil
	}
	lines := make(map[string]int, len(n.node.Content)/2)
	for entry := range slices.Chunk(n.node.Content, 2) {
		key := n.child(entry[0], "a key")
		name := key.Text()
		// Every problem with the value repeats this, so it is kept short.
		value := n.child(entry[1], strconv.Quote(name[:min(len(name), maxQuotedKey)]))
		if first, twice := lines[name]; twice {
			key.Fail(fmt.Sprintf("key %q is also on line %d", name, first), "keep one of them")
		} else if key.node.ShortTag() == "!!merge" {
			sources = append(sources, value.List()...)
		} else {
			lines[name] = key.Line()
			pairs = append(pairs, Pair{Name: name, Key: key, Value: value})
		}
	}
	return pairs, sources
}

// Fields returns a mapping's values under the names in known, which match keys
// in any letter case. Any other key is a problem.
func (n Node) Fields(known ...string) map[string]Node {
	fields, others := n.Pick(known...)
	for _, pair := range others {
		pair.Key.Fail(fmt.Sprintf("unknown key %q", pair.Name), diag.Suggest(pair.Name, known))
	}
	return fields
}

// Pick is Fields for a format that is not ours to define: it returns the other
// entries too, and does not report them.
func (n Node) Pick(known ...string) (fields map[string]Node, others []Pair) {
	fields = map[string]Node{}
	for _, pair := range n.Pairs() {
		i := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, pair.Name) })
		switch {
		case i < 0:
			others = append(others, pair)
		case fields[known[i]].Present():
			pair.Key.Fail(fmt.Sprintf("key %q is given twice", known[i]), "keep one of them")
		default:
			fields[known[i]] = pair.Value
		}
	}
	return fields, others
}
