package rulespec

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"go4.org/netipx"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/policy"
)

const downloadAgain = "download it again"

// listParser reads a list as its publisher serves it. A line is a JSON object with a "cidr", or
// a row whose first column is an address, a CIDR or a range. The first row may be a header.
type listParser struct {
	file     string
	line     int
	prefixes []netip.Prefix
	warnings []string

	headerError error // what to say if no entry follows the header; nil if there is none
	namesLast   bool  // the header calls the second column a range's last address
	columns     int   // how many every row so far has had; -1 if they differ
	pairs       bool  // the row before had a range's first and last address

	// Spamhaus ends a list with a line that counts its records.
	records, announced int
	fromSpamhaus       bool
}

// parse returns the list's prefixes, sorted. It stops at the first bad line, or at the first entry that there is no room for.
func (p *listParser) parse(text string, room int) ([]netip.Prefix, error) {
	start := p.line
	p.prefixes = make([]netip.Prefix, 0, min(strings.Count(text, "\n")+1, room))
	for line := range strings.Lines(text) {
		p.line++
		if err := p.parseLine(line); err != nil {
			if len(p.prefixes) == 0 && p.headerError != nil && p.columns <= 1 {
				return nil, p.headerError // it was the start of an error page
			}
			return nil, err
		}
		if len(p.prefixes) > room {
			return nil, p.problem(fmt.Sprintf("the policy's lists pass the limit of %d addresses", policy.MaxAddresses), "use fewer, wider CIDRs")
		}
	}
	switch p.line = start; {
	case len(p.prefixes) == 0 && p.headerError != nil:
		return nil, p.headerError
	case len(p.prefixes) == 0:
		return nil, p.problem("the list is empty", "check that it was downloaded whole, or remove its rule")
	case p.records < p.announced:
		return nil, p.problem(fmt.Sprintf("the list says that it has %d records, and it has %d", p.announced, p.records), downloadAgain)
	case p.fromSpamhaus && p.announced == 0:
		p.warn(`the list lacks the "metadata" line that Spamhaus ends with, so it may be cut off; ` + downloadAgain)
	}
	return policy.SortPrefixes(p.prefixes), nil
}

func (p *listParser) problem(cause, fix string) error {
	return diag.Problem{File: p.file, Line: p.line, Cause: cause, Fix: fix}
}

func (p *listParser) warn(warning string) {
	const most = 5
	if len(p.warnings) < most {
		p.warnings = append(p.warnings, p.problem(warning, "").Error())
	}
}

func (p *listParser) notAnAddress(text, fix string) error {
	const shown = 60
	return p.problem(fmt.Sprintf("%.*q is not an address or a CIDR", shown, text), fix)
}

func (p *listParser) parseLine(line string) error {
	ended := strings.HasSuffix(line, "\n")
	// Lists that were joined with cat have byte order marks inside.
	line = strings.TrimLeftFunc(strings.TrimPrefix(line, "\ufeff"), unicode.IsSpace)
	if strings.HasPrefix(line, "{") {
		return p.parseJSON(line)
	}
	line, _, _ = strings.Cut(line, "#")
	if cut := strings.IndexAny(line, "\t,;"); cut >= 0 {
		return p.parseRow(line, cut, ended)
	}
	if line = unquote(line); line == "" {
		return nil
	}
	if err := p.countColumns(1, ended); err != nil {
		return err
	}
	return p.addOrSkipHeader(line, nil)
}

func unquote(cell string) string {
	return strings.TrimFunc(cell, func(r rune) bool { return r == '"' || unicode.IsSpace(r) })
}

func (p *listParser) parseJSON(line string) error {
	var record struct {
		CIDR, SBLID, Type string
		Records           int
	}
	switch err := json.Unmarshal([]byte(line), &record); {
	case err != nil:
		return p.problem("the line is not one whole JSON object", "check that the list was downloaded whole, and has one object on each line")
	case strings.EqualFold(record.Type, "metadata"):
		p.announced += record.Records
		return nil
	case record.CIDR == "":
		return p.problem(`the JSON object has no "cidr"`, "check that this is the list, and not an error from its server")
	}
	p.records++
	p.fromSpamhaus = p.fromSpamhaus || record.SBLID != ""
	return p.add(strings.TrimSpace(record.CIDR))
}

// parseRow reads a line whose first separator is at cut.
func (p *listParser) parseRow(line string, cut int, ended bool) error {
	separator := line[cut : cut+1]
	// A semicolon also begins a comment. It is a separator only straight after a column.
	if separator == ";" && (cut == 0 || line[cut-1] == ' ') {
		return p.parseLine(line[:cut] + "\n")
	}
	if separator != ";" {
		line, _, _ = strings.Cut(line, ";")
	}
	cells := strings.Split(strings.TrimRightFunc(line, unicode.IsSpace), separator)
	for i := range cells {
		cells[i] = unquote(cells[i])
	}
	if strings.Join(cells, "") == "" {
		return nil
	}
	rest := cells[1:]
	r, err := p.rangeOf(cells[0], rest)
	// What follows a semicolon is a comment, and so may be anything, unless a header makes it a last address.
	if separator == ";" && (!p.namesLast || !r.IsValid()) {
		if err != nil || r.IsValid() {
			p.warn(fmt.Sprintf("%q is taken for a comment; write a range as FIRST-LAST", rest[0]))
		}
		return p.addOrSkipHeader(cells[0], rest)
	}
	if err == nil {
		err = p.countColumns(len(cells), ended)
	}
	switch {
	case err != nil:
		return err
	case r.IsValid():
		p.prefixes, p.pairs = r.AppendPrefixes(p.prefixes), true
		return nil
	case p.pairs && !ended:
		return p.cutOff()
	}
	p.pairs = false
	return p.addOrSkipHeader(cells[0], rest)
}

func (p *listParser) cutOff() error {
	return p.problem("the file is cut off inside its last row", downloadAgain+", or end the row with a line break if it is whole")
}

// countColumns refuses a last line that has no end and is shorter than every row before it.
func (p *listParser) countColumns(columns int, ended bool) error {
	switch {
	case !ended && columns < p.columns:
		return p.cutOff()
	case p.columns == 0:
		p.columns = columns
	case p.columns != columns:
		p.columns = -1
	}
	return nil
}

// rangeOf returns the range of a row that has its first and last address in two columns, or else the
// zero range. It refuses a row with addresses that are no such pair, unless a header says what they are.
func (p *listParser) rangeOf(first string, rest []string) (netipx.IPRange, error) {
	if len(rest) == 0 || !isAddress(rest[0]) {
		return netipx.IPRange{}, nil
	}
	r, _ := parseRange(unpad(first), unpad(rest[0]))
	if p.headerError != nil && !p.namesLast {
		if r.IsValid() && r.From() != r.To() && isLikelyRange(r) {
			p.warn(fmt.Sprintf(`only %q is read, since the header does not call %q a last address; if it is one, title its column "end"`, first, rest[0]))
		}
		return netipx.IPRange{}, nil
	}
	if r.IsValid() && (p.namesLast || (len(rest) == 1 || !isAddress(rest[1])) && isLikelyRange(r)) {
		return r, nil
	}
	return netipx.IPRange{}, p.problem(fmt.Sprintf("%.60q and %q do not look like the first and last address of a range", first, rest[0]),
		"put each address on a line of its own, write a range as FIRST-LAST, or name the columns in a header row")
}

func isAddress(cell string) bool {
	_, err := policy.ParsePrefix(unpad(cell))
	return err == nil
}

// isLikelyRange tells a range from two unrelated addresses, and from an address and its netmask.
func isLikelyRange(r netipx.IPRange) bool {
	from, to := r.From().AsSlice(), r.To().AsSlice()
	_, isBlock := r.Prefix()
	return isBlock || from[0] == to[0] || from[len(from)-1] == 0 && to[len(to)-1] == 0xff && to[0] != 0xff
}

// addOrSkipHeader adds a row's first column, unless the row is the list's header.
func (p *listParser) addOrSkipHeader(first string, rest []string) error {
	err := p.add(first)
	switch {
	case err == nil:
		return nil
	case slices.ContainsFunc(rest, isAddress):
		return p.notAnAddress(first, "put one in the first column of each row")
	case len(p.prefixes) > 0 || p.headerError != nil || !isHeader(first, rest):
		return err
	}
	p.headerError = p.notAnAddress(first, "check that this is the list, and that its addresses follow at most one header row")
	p.namesLast = len(rest) > 0 && isLastTitle(rest[0])
	return nil
}

// isHeader reports whether a row names columns. A mistyped address or the text of an error must not pass for one.
func isHeader(first string, rest []string) bool {
	const maxWords = 4
	title := words(first)
	if len(title) == 0 || len(title) > maxWords || strings.ContainsAny(first, ".:<>") || unicode.IsDigit(rune(first[0])) {
		return false
	}
	return len(rest) > 0 || slices.ContainsFunc(title, func(word string) bool {
		return slices.ContainsFunc([]string{"ip", "addr", "cidr", "net", "subnet", "prefix", "range", "host", "source", "src", "indicator"},
			func(start string) bool { return strings.HasPrefix(word, start) })
	})
}

func words(cell string) []string {
	return strings.FieldsFunc(strings.ToLower(cell), func(r rune) bool { return !unicode.IsLetter(r) })
}

// isLastTitle reports whether a column's title is one such as "End", "ip_to" or "LastAddress".
func isLastTitle(title string) bool {
	title = strings.NewReplacer("address", " ", "addr", " ", "range", " ", "ip", " ").Replace(strings.ToLower(title))
	return slices.ContainsFunc(words(title), func(word string) bool {
		return slices.Contains([]string{"end", "ending", "last", "to", "stop", "max", "high"}, word)
	})
}

func (p *listParser) add(text string) error {
	known := len(p.prefixes)
	var err error
	if p.prefixes, err = appendAddresses(p.prefixes, text); err != nil {
		if p.prefixes, err = appendAddresses(p.prefixes, unpad(text)); err != nil {
			return p.notAnAddress(text, `put one on each line, and begin a comment with "#" or ";"`)
		}
	}
	if p.prefixes[known].Bits() < policy.WidestLikelyPrefix {
		if warning := policy.WidenedPrefix(text); warning != "" {
			p.warn(warning)
		}
	}
	return nil
}

// unpad takes the zeros out of an address such as 192.000.002.010, as DShield writes some. Any
// other leading zero is left to be refused, since some programs read it as octal.
func unpad(text string) string {
	var a, b, c, d uint8
	if len(text) == len("000.000.000.000") {
		if _, err := fmt.Sscanf(text, "%3d.%3d.%3d.%3d", &a, &b, &c, &d); err == nil && text == fmt.Sprintf("%03d.%03d.%03d.%03d", a, b, c, d) {
			return netip.AddrFrom4([4]byte{a, b, c, d}).String()
		}
	}
	return text
}
