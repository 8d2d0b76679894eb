package jinja

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// isSpace is Python's str.isspace.
func isSpace(c rune) bool { return unicode.IsSpace(c) || c >= 0x1c && c <= 0x1f }

func trimLeadingSpace(text string) string { return strings.TrimLeftFunc(text, isSpace) }

// recase changes the case of each letter: to upper where wantUpper, which is
// given the character before (-1 at the start), says so.
func recase(r *run, text string, wantUpper func(previous rune) bool) String {
	r.spend(len(text))
	previous := rune(-1)
	return String(strings.Map(func(c rune) rune {
		if !hasPlainCase(c) {
			panic(r.unsupported("changing or ignoring the case of %q", string(c)))
		}
		upper := wantUpper(previous)
		previous = c
		if upper {
			return unicode.ToUpper(c)
		}
		return unicode.ToLower(c)
	}, text))
}

// hasPlainCase reports whether Python maps the case of c as Go does: one
// character to one, whatever its neighbours.
func hasPlainCase(c rune) bool {
	latin := c < 0x130 && !strings.ContainsRune("ªµºß", c) || c > 0x131 && c < 0x17f && c != 0x149
	cyrillic := c >= 0x400 && c < 0x460
	caseless := c >= 0x2000 && c < 0x2070 || c >= 0x2e80 && c < 0xa000 || c >= 0x1f300 && c < 0x1fb00
	return latin || cyrillic || caseless
}

func always(rune) bool           { return true }
func never(rune) bool            { return false }
func atStart(previous rune) bool { return previous < 0 }

// startsWord is how the filter title finds words; afterUncased is how the method does.
func startsWord(previous rune) bool {
	return previous < 0 || isSpace(previous) || strings.ContainsRune("-({[<", previous)
}

func afterUncased(previous rune) bool {
	return !unicode.IsUpper(previous) && !unicode.IsLower(previous)
}

// stripText is Python's strip, lstrip or rstrip; chars is None for white space.
func stripText(r *run, text string, chars Value, left, right bool) String {
	unwanted := isSpace
	if !isNone(chars) {
		set := asText(r, chars, "strip")
		unwanted = func(c rune) bool {
			r.spend(len(set))
			return strings.ContainsRune(set, c)
		}
	}
	if left {
		text = strings.TrimLeftFunc(text, unwanted)
	}
	if right {
		text = strings.TrimRightFunc(text, unwanted)
	}
	return String(text)
}

// splitText is Python's str.split; a negative limit means none.
func splitText(r *run, text string, separator Value, limit int) []string {
	r.spendItems(len(text) / 2)
	if !isNone(separator) {
		sep := asText(r, separator, "split at")
		if sep == "" {
			r.fail("the separator is empty; give one, or none to split at white space")
		}
		if limit < 0 {
			return strings.Split(text, sep)
		}
		return strings.SplitN(text, sep, limit+1)
	}
	var words []string
	for text = trimLeadingSpace(text); text != ""; text = trimLeadingSpace(text) {
		end := strings.IndexFunc(text, isSpace)
		if end < 0 || len(words) == limit {
			end = len(text)
		}
		words, text = append(words, text[:end]), text[end:]
	}
	return words
}

// splitFromRight is Python's str.rsplit.
func splitFromRight(r *run, text string, separator Value, limit int) []string {
	if sep, ok := separator.(String); ok {
		separator = String(reversed(string(sep)))
	}
	words := mapped(splitText(r, reversed(text), separator, limit), reversed)
	slices.Reverse(words)
	return words
}

func reversed(text string) string {
	chars := []rune(text)
	slices.Reverse(chars)
	return string(chars)
}

// splitLines is Python's str.splitlines.
func splitLines(r *run, text string) []string {
	var lines []string
	for text = strings.ReplaceAll(text, "\r\n", "\n"); text != ""; {
		r.spendItems(2)
		end := strings.IndexAny(text, "\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029")
		if end < 0 {
			return append(lines, text)
		}
		_, size := utf8.DecodeRuneInString(text[end:])
		lines, text = append(lines, text[:end]), text[end+size:]
	}
	return lines
}

// replaceAll is Python's str.replace; a negative limit means none.
func replaceAll(r *run, text, old, replacement string, limit int) String {
	times := strings.Count(text, old)
	if limit >= 0 {
		times = min(times, limit)
	}
	r.reserve(len(text) + times*(len(replacement)-len(old)))
	return String(strings.Replace(text, old, replacement, limit))
}

func joinText(r *run, items []Value, separator string, text func(Value) string) String {
	var b strings.Builder
	for i, item := range items {
		if i > 0 {
			r.write(&b, separator)
		}
		r.write(&b, text(item))
	}
	return String(b.String())
}
