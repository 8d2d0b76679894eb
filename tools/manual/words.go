package manual

import "strings"

// splitLine cuts an unfinished command line into words, as a shell would, and
// expands nothing. The last word is the one under way, and may be empty.
func splitLine(line string) []string {
	var words []string
	var word strings.Builder
	var quote byte
	begun := false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\' && quote != '\'':
			if i++; i < len(line) && line[i] != '\n' {
				word.WriteByte(line[i])
				begun = true
			}
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote, begun = c, true
		case quote == 0 && (c == ' ' || c == '\t' || c == '\n'):
			if begun {
				words, begun = append(words, word.String()), false
				word.Reset()
			}
		default:
			word.WriteByte(c)
			begun = true
		}
	}
	return append(words, word.String())
}

// placeholder returns the word that stands for argument n in a usage such as
// "APP [KEY | KEY=VALUE...]". Of alternatives it takes the first, except that a
// repeated one at the end stands for all that follow.
func placeholder(usage string, n int) string {
	var firsts []string
	last, alternative := "", false
	for word := range strings.FieldsSeq(usage) {
		last = strings.Trim(word, "[].")
		if word == "|" || word == "or" {
			alternative = true
		} else if !alternative {
			firsts = append(firsts, last)
		}
	}
	if n < len(firsts) {
		return firsts[n]
	}
	return last
}
