package oslo

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/yamlnode"
)

// nonText is a value that is not plainly text.
type nonText struct {
	what  string // for the message
	taken string // the rule that oslo.policy takes it for; empty if there is none
	fix   string // empty for the usual one
	// raises says that oslo.policy is sure to fail the whole file over it.
	raises bool
}

func (f *File) addNonText(rule Rule, o nonText) {
	cause := fmt.Sprintf("rule %q is %s", rule.Name, o.what)
	if o.taken == "@" {
		cause += `, which oslo.policy takes for "allow everyone"`
	}
	f.fail(rule, cause, cmp.Or(o.fix, `write it as text in double quotes: "!" allows nobody, "@" everyone`))
	if o.raises {
		f.raisesAt = cmp.Or(f.raisesAt, rule.Line)
	}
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
	return nonText{what: kind, raises: n.Kind == yaml.ScalarNode}, true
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
