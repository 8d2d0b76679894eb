package oslo

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

// readSimple reads a file in which every line is blank, a comment, or one
// whole entry in printable ASCII with no escapes, and reports whether the file
// was like that. Nearly all are, and the YAML library would take ten times as
// long and fifty times the memory. Anything else is left to that library.
func (f *File) readSimple(text []byte) bool {
	started := false
	for number := 1; ; number++ {
		// Blank lines and comments are not copied, and cost little, however many they are.
		indent := 0
		for ; len(text) > 0 && (text[0] == '\n' || text[0] == ' ' || text[0] == '\t'); text = text[1:] {
			if indent++; text[0] == '\n' {
				number, indent = number+1, 0
			}
		}
		var raw []byte
		raw, text, _ = bytes.Cut(text, []byte("\n"))
		switch {
		case len(raw) == 0:
			return true
		case isComment(raw):
			continue
		case indent > 0 || len(raw) > maxYAMLBytes:
			return false
		}
		line := string(bytes.TrimRight(raw, " \t"))
		if line == "---" && !started {
			started = true
			continue
		}
		started = true
		name, rest, ok := cutScalar(line, true)
		if !ok || !strings.HasPrefix(rest, ": ") {
			return false
		}
		value, rest, ok := cutScalar(strings.TrimLeft(rest[1:], " "), false)
		if !ok || rest != "" && (rest[0] != ' ' || !isComment([]byte(strings.TrimLeft(rest, " ")))) {
			return false
		}
		if f.add(Rule{Name: name, Text: value, Line: number}); f.full() {
			return true
		}
	}
}

// isComment leaves out comments that hold one of YAML's other line breaks.
func isComment(s []byte) bool {
	if s[0] != '#' {
		return false
	}
	for i, c := range s {
		if c >= utf8.RuneSelf {
			return !bytes.Contains(s[i:], []byte("\u0085")) && !bytes.Contains(s[i:], []byte("\u2028")) && !bytes.Contains(s[i:], []byte("\u2029"))
		}
	}
	return true
}

// cutScalar takes a leading key or value off s, if it is certainly text.
func cutScalar(s string, isKey bool) (text, rest string, ok bool) {
	if s == "" {
		return "", "", false
	}
	if quote := s[0]; quote == '"' || quote == '\'' {
		for i := 1; i < len(s) && isPrintable(s[i]) && s[i] != '\\'; i++ {
			if s[i] == quote {
				return s[1:i], s[i+1:], true
			}
		}
		return "", "", false
	}
	if c := s[0] | ('a' - 'A'); (c < 'a' || c > 'z') && s[0] != '(' {
		return "", "", false
	}
	end := 0
	for ; end < len(s) && isPrintable(s[end]); end++ {
		if s[end] == ':' && (end+1 == len(s) || s[end+1] == ' ' || s[end+1] == '\t') ||
			s[end] == ' ' && (isKey || strings.HasPrefix(s[end:], " #")) {
			break
		}
	}
	text = strings.TrimRight(s[:end], " ")
	return text, s[len(text):], plainKind(text) == ""
}

func isPrintable(c byte) bool { return ' ' <= c && c <= '~' }
