package jinja

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// stringSize returns the size of the quoted string that comes next.
func (l *lexer) stringSize() int {
	for i := 1; i < len(l.rest); i++ {
		switch l.rest[i] {
		case '\\':
			i++
		case l.rest[0]:
			return i + 1
		}
	}
	panic(l.fault("the string is never closed; end it with %c", l.rest[0]))
}

// stringLiteral decodes a quoted string with Python's escapes.
func (l *lexer) stringLiteral(quoted string) String {
	var b strings.Builder
	for rest := quoted[1 : len(quoted)-1]; ; {
		plain, escape, found := strings.Cut(rest, `\`)
		b.WriteString(plain)
		if !found {
			return String(b.String())
		}
		rest = l.escape(&b, escape)
	}
}

// escape decodes what follows a backslash, and returns the text after it.
func (l *lexer) escape(b *strings.Builder, text string) string {
	const letters, meanings = `\'"abfnrtv`, "\\'\"\a\b\f\n\r\t\v"
	c := text[0]
	if i := strings.IndexByte(letters, c); i >= 0 {
		b.WriteByte(meanings[i])
		return text[1:]
	}
	switch {
	case c == '\n':
		return text[1:]
	case c >= '0' && c <= '7':
		size := min(3, len(text)-len(strings.TrimLeft(text, "01234567")))
		code, _ := strconv.ParseInt(text[:size], 8, 32)
		b.WriteRune(rune(code))
		return text[size:]
	case c == 'x' || c == 'u' || c == 'U':
		code, _, rest, err := strconv.UnquoteChar(`\`+text, 0)
		if err != nil {
			l.fail(`the escape \%c is cut short or names no character; complete it, or double the backslash`, c)
		}
		b.WriteRune(code)
		return rest
	case c == 'N' || c >= utf8.RuneSelf:
		l.fail(`the escape \%c is not supported; write the character itself, or double the backslash`, []rune(text)[0])
	}
	b.WriteByte('\\')
	return text
}

// numberSize returns the size of the number that starts text. After a dot it is
// an index, as in pairs.0.1, and so has no fraction or exponent.
func numberSize(text string, afterDot bool) int {
	const decimal, hexadecimal = "0123456789_", "0123456789_abcdefABCDEF"
	// part returns where the digits end if one of marks and some digits come at start.
	part := func(start int, digits string, marks ...string) int {
		mark := prefixOf(text[start:], marks...)
		rest := text[start+len(mark):]
		if after := strings.TrimLeft(rest, digits); mark != "" && len(after) < len(rest) {
			return len(text) - len(after)
		}
		return start
	}
	if size := part(0, hexadecimal, "0b", "0B", "0o", "0O", "0x", "0X"); size > 0 {
		return size
	}
	size := len(text) - len(strings.TrimLeft(text, decimal))
	if afterDot {
		return size
	}
	return part(part(size, decimal, "."), decimal, "e+", "e-", "e", "E+", "E-", "E")
}

func (l *lexer) numberLiteral(text string) Value {
	digits := strings.ReplaceAll(text, "_", "")
	prefixed := len(text) > 2 && text[0] == '0' && strings.IndexByte("bBoOxX", text[1]) >= 0
	if !prefixed && strings.ContainsAny(text, ".eE") {
		if f, ok := parseDecimal(text); ok && isDigit(rune(text[0])) && isDigit(rune(text[len(text)-1])) && isFinite(f) {
			return Float(f)
		}
	} else if prefixed || digits[0] != '0' || strings.Trim(digits, "0") == "" {
		if n, err := strconv.ParseInt(text, 0, 64); err == nil {
			return Int(n)
		}
	}
	panic(l.fault("%q is not a number of at most 64 bits; correct it, or put it in quotes", text))
}

// parseDecimal reads a number as Python's float() does, except for the words
// inf and nan. One that is too large is infinite.
func parseDecimal(text string) (float64, bool) {
	if strings.Trim(text, "0123456789_.eE+-") != "" {
		return 0, false
	}
	f, err := strconv.ParseFloat(text, 64)
	return f, err == nil || !isFinite(f)
}

func isDigit(c rune) bool { return c >= '0' && c <= '9' }

func allDigits(text string) bool { return text != "" && strings.TrimFunc(text, isDigit) == "" }
