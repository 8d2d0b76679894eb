// Package rulespec reads the values that the policy formats share: rules,
// ports, addresses and list files.
package rulespec

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/policy"
	"portcullis/unitstate/textfile"
	"portcullis/unitstate/yamlnode"
)

// Parsed YAML takes many times the room of its text, so a file is measured
// first. These leave room for the largest policy that is allowed,
// written out in one file or as a list with a comment on each line.
const (
	maxFileSize = 128 << 20
	maxKeys     = 20 * policy.MaxRules
	maxItems    = policy.MaxAddresses + maxKeys
)

// Reader reads the files of one policy. Its methods record what is wrong and
// carry on, so their results mean nothing unless Problems stays empty. The zero
// value is ready to use.
type Reader struct {
	Problems diag.Problems
	Warnings []string

	lists  map[listKey]*policy.List // so that each file is read once
	listed int                      // the CIDRs in all lists and ranges
}

// ReadFile returns the bytes of a policy file, which may be a pipe.
func ReadFile(path string) ([]byte, error) { return textfile.ReadBytes(path, maxFileSize) }

// Documents returns the YAML documents in a file's bytes. A file with none is a problem.
func (r *Reader) Documents(path string, data []byte) []yamlnode.Node {
	text, err := textfile.Decode(path, data)
	if err != nil {
		r.Problems.Add(err)
		return nil
	}
	if keys, items := measure(text); keys > maxKeys || items > maxItems {
		r.Problems.Add(diag.Problem{File: path,
			Cause: fmt.Sprintf("the file holds far more than the limits of %d rules and %d addresses", policy.MaxRules, policy.MaxAddresses),
			Fix:   "put the addresses of like rules in one list file"})
		return nil
	}
	known := len(r.Problems)
	documents := yamlnode.Documents(path, text, &r.Problems)
	if len(documents) == 0 && len(r.Problems) == known {
		r.Problems.Add(diag.Problem{File: path, Cause: "the file is empty", Fix: `for a policy with no rules, write "rules: []"`})
	}
	return documents
}

// measure estimates, from its punctuation, how many keys and list items some YAML has.
func measure(text []byte) (keys, items int) {
	for i := 1; i < len(text); i++ {
		previous, blank := text[i-1], text[i] == ' ' || text[i] == '\n'
		switch {
		case previous == ':' && (blank || i > 1 && text[i-2] == '"'):
			keys++
		case previous == ',', previous == '-' && blank:
			items++
		}
	}
	return keys, items
}

// Err returns the problems in the order of their lines within each file, or nil if there are none.
func (r *Reader) Err() error {
	order := map[string]int{}
	for _, problem := range r.Problems {
		if _, seen := order[problem.File]; !seen {
			order[problem.File] = len(order)
		}
	}
	slices.SortStableFunc(r.Problems, func(a, b diag.Problem) int {
		if a.File != b.File {
			return order[a.File] - order[b.File]
		}
		return a.Line - b.Line
	})
	r.Problems = slices.CompactFunc(r.Problems, func(a, b diag.Problem) bool { return a.Error() == b.Error() })
	return r.Problems.Err()
}

// Warn records something that is allowed but probably not meant.
func (r *Reader) Warn(at yamlnode.Node, cause, fix string) {
	r.Warnings = append(r.Warnings, at.Problem(cause, fix).Error())
}

// Check records err, if there is one, as a problem at the node, and reports
// whether there was none. Its text is "cause; fix".
func Check(at yamlnode.Node, err error) bool {
	if err != nil {
		at.Fail(diag.SplitFix(err.Error()))
	}
	return err == nil
}

// OriginOf returns where the node was written.
func OriginOf(node yamlnode.Node) policy.Origin {
	return policy.Origin{File: node.File(), Line: node.Line()}
}

// Word returns a single value, trimmed and in lower case.
func Word(node yamlnode.Node) string { return strings.ToLower(strings.TrimSpace(node.Text())) }

// Choice returns the one of choices that the node names in any letter case, or
// the first if the node is absent or names none, which is a problem.
func Choice(node yamlnode.Node, key string, choices ...string) string {
	word := Word(node)
	if slices.Contains(choices, word) {
		return word
	}
	if node.Present() && !node.IsList() && !node.IsMap() {
		node.Fail(fmt.Sprintf("%s %q is not known", key, node.Text()), diag.Suggest(word, choices))
	}
	return choices[0]
}

// Item is one word of a value, and where it was written.
type Item struct {
	Text string
	At   yamlnode.Node
}

// Items returns the words of a value or a list, split at commas. A blank item of a list is a problem.
func Items(node yamlnode.Node) []Item {
	var items []Item
	for _, entry := range node.List() {
		known := len(items)
		for word := range strings.SplitSeq(entry.Text(), ",") {
			if word = strings.TrimSpace(word); word != "" {
				items = append(items, Item{word, entry})
			}
		}
		if len(items) == known && node.IsList() && !entry.IsList() && !entry.IsMap() {
			entry.Fail("an item of the list is blank", "fill it in or remove it")
		}
	}
	return items
}

// Fields is Node.Fields, but it passes over keys that begin with "x-", under which a file may keep its YAML anchors.
func Fields(node yamlnode.Node, known ...string) map[string]yamlnode.Node {
	fields, others := node.Pick(known...)
	for _, pair := range others {
		if !strings.HasPrefix(strings.ToLower(pair.Name), "x-") {
			pair.Key.Fail(fmt.Sprintf("unknown key %q", pair.Name), diag.Suggest(pair.Name, known))
		}
	}
	return fields
}

// Entries returns the items of a list of rules or ports. Past the policy's limit
// it records a problem and returns none, so that they are not read in vain.
func Entries(node yamlnode.Node) []yamlnode.Node {
	entries := node.List()
	if len(entries) > policy.MaxRules {
		entries[policy.MaxRules].Fail(fmt.Sprintf("the list has %d entries, over the limit of %d rules and ports", len(entries), policy.MaxRules),
			"put the addresses of like rules in one list")
		return nil
	}
	return entries
}

// Peek returns the value of a mapping's key, in any letter case, or nil. It
// records no problem, so it can tell formats apart before one is read.
func Peek(node yamlnode.Node, key string) *yaml.Node {
	if !node.IsMap() {
		return nil
	}
	for entry := range slices.Chunk(node.Raw().Content, 2) {
		if strings.EqualFold(entry[0].Value, key) {
			return entry[1]
		}
	}
	return nil
}
