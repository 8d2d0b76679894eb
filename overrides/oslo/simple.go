package oslo

import "strings"

// readSimple reads a file in which every line is blank, a comment, or one
// whole entry in printable ASCII with no escapes, and reports whether the file
// was like that. Nearly all are, and the YAML library would take ten times as
// long and fifty times the memory. Anything else is left to that library.
func (f *File) readSimple(text string) bool {
	number, started := 0, false
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimRight(line, " \t\n")
		if rest := strings.TrimLeft(line, " \t"); rest == "" || isComment(rest) {
			continue
		}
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
		if !ok || rest != "" && (rest[0] != ' ' || !isComment(strings.TrimLeft(rest, " "))) {
			return false
		}
		if f.add(Rule{Name: name, Text: value, Line: number}); f.full() {
			break
		}
	}
	return true
}

// isComment leaves out comments that hold one of YAML's other line breaks.
func isComment(s string) bool {
	return s[0] == '#' && !strings.Contains(s, "\u0085") && !strings.Contains(s, "\u2028") && !strings.Contains(s, "\u2029")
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
