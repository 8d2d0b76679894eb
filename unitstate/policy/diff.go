package policy

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Difference is what came and went between two policies. Its slices are never nil.
type Difference struct {
	Added   []Entry      `json:"added" yaml:"added"`
	Removed []Entry      `json:"removed" yaml:"removed"`
	Lists   []ListChange `json:"lists" yaml:"lists"`
}

// Entry is one statement of a policy.
type Entry struct {
	// Kind is "default", "default-out", "trusted", "port", "rule", "firewalld-policy" or "unit".
	Kind string `json:"kind" yaml:"kind"`
	Name string `json:"name,omitempty" yaml:"name,omitempty"`
	Text string `json:"text" yaml:"text"`
}

// ListChange tells how the copy of a list file changed.
type ListChange struct {
	File    string `json:"file" yaml:"file"`
	Added   int    `json:"added" yaml:"added"`
	Removed int    `json:"removed" yaml:"removed"`
	Total   int    `json:"total" yaml:"total"` // entries now

	firstAdded, firstRemoved []string
}

// Diff compares two policies. The order of rules, and where they were written, make no difference.
func Diff(before, after *Policy) Difference {
	old, now := before.entries(), after.entries()
	difference := Difference{Added: missingFrom(old, now), Removed: missingFrom(now, old), Lists: []ListChange{}}

	oldLists, nowLists := before.listed(), after.listed()
	files := slices.AppendSeq(slices.Collect(maps.Keys(oldLists)), maps.Keys(nowLists))
	slices.Sort(files)
	for _, file := range slices.Compact(files) {
		change := ListChange{File: file, Total: len(nowLists[file])}
		change.Added, change.firstAdded = onlyIn(nowLists[file], oldLists[file])
		change.Removed, change.firstRemoved = onlyIn(oldLists[file], nowLists[file])
		if change.Added+change.Removed > 0 {
			difference.Lists = append(difference.Lists, change)
		}
	}
	return difference
}

// String gives a line for each change: "-" for what went, then "+" for what came.
func (d Difference) String() string {
	var text strings.Builder
	for _, entry := range d.Removed {
		fmt.Fprintf(&text, "- %s\n", entry)
	}
	for _, entry := range d.Added {
		fmt.Fprintf(&text, "+ %s\n", entry)
	}
	for _, list := range d.Lists {
		if list.Removed > 0 {
			fmt.Fprintf(&text, "- file %s: %s\n", Printable(list.File), sample(list.firstRemoved, list.Removed))
		}
		if list.Added > 0 {
			fmt.Fprintf(&text, "+ file %s: %s\n", Printable(list.File), sample(list.firstAdded, list.Added))
		}
	}
	return text.String()
}

// String gives the entry on one line.
func (e Entry) String() string {
	if e.Name == "" {
		return e.Kind + ": " + e.Text
	}
	return e.Kind + " " + Printable(e.Name) + ": " + e.Text
}

// Printable returns a user's text as it is if that is plain, and otherwise
// quoted, so that it cannot pass for other output or control a terminal.
func Printable(text string) string {
	if quoted := strconv.Quote(text); len(quoted) != len(text)+2 || strings.ContainsAny(text, " ,:") {
		return quoted
	}
	return text
}

func (p *Policy) entries() []Entry {
	var entries []Entry
	if p.DenyIn {
		entries = append(entries, Entry{Kind: defaultName, Text: string(Deny)})
	}
	if p.DenyOut {
		entries = append(entries, Entry{Kind: defaultOutName, Text: string(Deny)})
	}
	for _, item := range p.Trusted.items() {
		entries = append(entries, Entry{Kind: trustedName, Text: item})
	}
	for _, service := range p.Ports {
		entries = append(entries, Entry{Kind: "port", Text: service.String()})
	}
	for i := range p.Rules {
		entries = append(entries, Entry{Kind: "rule", Name: p.Rules[i].Name, Text: p.Rules[i].Fields()})
	}
	for _, zone := range p.ZonePolicies {
		entries = append(entries, Entry{Kind: "firewalld-policy", Name: zone.Name, Text: zone.String()})
	}
	return entries
}

// Outline returns a hash that two policies share if they differ only in what their
// lists hold, and in what [Diff] passes over. It is empty for a policy with no lists.
func (p *Policy) Outline() string {
	if len(p.Lists()) == 0 {
		return ""
	}
	sum := newDigest()
	for _, entry := range slices.Compact(slices.Sorted(slices.Values(texts(p.entries())))) {
		sum.text(entry)
	}
	return sum.id()
}

// missingFrom returns, once each, the entries that known lacks.
func missingFrom(known, entries []Entry) []Entry {
	seen := make(map[Entry]bool, len(known))
	for _, entry := range known {
		seen[entry] = true
	}
	missing := []Entry{}
	for _, entry := range entries {
		if !seen[entry] {
			seen[entry] = true
			missing = append(missing, entry)
		}
	}
	return missing
}

// listed returns the sorted content of the policy's lists, by file name.
func (p *Policy) listed() map[string][]netip.Prefix {
	byFile := map[string][]netip.Prefix{}
	for _, list := range p.Lists() {
		if other, found := byFile[list.File]; found {
			byFile[list.File] = SortPrefixes(slices.Concat(other, list.Prefixes))
		} else {
			byFile[list.File] = list.Prefixes
		}
	}
	return byFile
}

// onlyIn counts the prefixes that others lacks, and spells the first few. Both must be sorted.
func onlyIn(prefixes, others []netip.Prefix) (count int, first []string) {
	for _, prefix := range prefixes {
		for len(others) > 0 && comparePrefixes(others[0], prefix) < 0 {
			others = others[1:]
		}
		if len(others) == 0 || others[0] != prefix {
			if count++; count <= shownItems {
				first = append(first, FormatPrefix(prefix))
			}
		}
	}
	return count, first
}

// Entries describes the units' ranges as Diff describes a policy: who may reach
// each exposed one, then what is closed to everyone else.
func (u Units) Entries() []Entry {
	var entries []Entry
	for _, r := range u.Exposed {
		if len(r.Sources) > 0 {
			sources := Hosts{Prefixes: r.Sources}.describe(len(r.Sources))
			entries = append(entries, Entry{Kind: "unit", Name: r.Unit, Text: fmt.Sprintf("allow %s from %s", r.Service, sources)})
		}
	}
	ssh := sshRanges(u.SSHPorts)
	for _, r := range u.Guarded {
		entry := Entry{Kind: "unit", Name: r.Unit, Text: fmt.Sprintf("close %s to whoever is not allowed", r.Service)}
		for _, port := range ssh {
			if r.Service.Protocol == TCP && r.Service.Ports.Contains(port.From) {
				entry.Text += fmt.Sprintf(", but for SSH on %s", port)
			}
		}
		entries = append(entries, entry)
	}
	return entries
}
