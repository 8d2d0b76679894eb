package jinja

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind int

const (
	endToken     tokenKind = iota
	dataToken              // text outside the tags
	symbolToken            // an operator, or a tag's delimiter without its "-" or "+"
	nameToken              // a name or a keyword
	literalToken           // a string or a number
)

type token struct {
	kind  tokenKind
	text  string
	value Value // of a literal
	line  int
}

// lexer splits a template into tokens. It drops comments, turns raw blocks into
// data, and applies whitespace control.
type lexer struct {
	position
	rest   string // the text that is still to be read
	tokens []token
}

func lex(src Source) []token {
	l := &lexer{position: position{src.File, 1}}
	if len(src.Text) > MaxSourceSize {
		l.fail("the template is larger than %d MiB; split it, and include the parts", MaxSourceSize>>20)
	}
	if !utf8.ValidString(src.Text) {
		l.fail("the template is not UTF-8; save it as UTF-8")
	}
	l.rest = strings.ReplaceAll(strings.ReplaceAll(src.Text, "\r\n", "\n"), "\r", "\n")
	l.rest = strings.TrimSuffix(l.rest, "\n")

	for l.data(nextTag(l.rest)); l.rest != ""; l.data(nextTag(l.rest)) {
		switch rawSize := bareTag(l.rest, "raw", "-%}", "%}"); {
		case rawSize > 0:
			l.raw(rawSize)
		case l.rest[1] == '#':
			l.comment()
		case l.rest[1] == '%':
			l.tag("-%}", "+%}", "%}")
		default:
			l.tag("-}}", "}}")
		}
	}
	return append(l.tokens, token{kind: endToken, line: l.line})
}

// take reads size bytes.
func (l *lexer) take(size int) string {
	text := l.rest[:size]
	l.rest = l.rest[size:]
	l.line += strings.Count(text, "\n")
	return text
}

func (l *lexer) emit(kind tokenKind, text string, value Value) {
	l.tokens = append(l.tokens, token{kind: kind, text: text, value: value, line: l.line})
}

func (l *lexer) skipSpace() { l.take(len(l.rest) - len(trimLeadingSpace(l.rest))) }

// data reads size bytes of plain text, less their trailing space if the next tag starts with "-".
func (l *lexer) data(size int) {
	text := l.rest[:size]
	if tag := l.rest[size:]; len(tag) > 2 && tag[2] == '-' {
		text = strings.TrimRightFunc(text, isSpace)
	}
	if text != "" {
		l.emit(dataToken, text, nil)
	}
	l.take(size)
}

// closeTag reads size bytes that end with a closing delimiter, and the space
// after them if the delimiter has a "-".
func (l *lexer) closeTag(size int) {
	if text := l.take(size); size > 2 && text[size-3] == '-' {
		l.skipSpace()
	}
}

func (l *lexer) comment() {
	l.take(openingSize(l.rest))
	end := strings.Index(l.rest, "#}")
	if end < 0 {
		l.fail(`the comment is never closed; end it with "#}"`)
	}
	l.closeTag(end + 2)
}

// raw reads a raw block, whose opening tag has the given size.
func (l *lexer) raw(size int) {
	opened := l.position
	l.closeTag(size)
	for end := range len(l.rest) {
		if size := bareTag(l.rest[end:], "endraw", "-%}", "+%}", "%}"); size > 0 {
			l.data(end)
			l.closeTag(size)
			return
		}
	}
	opened.fail(`"raw" is never closed; end it with {%% endraw %%}`)
}

// tag reads a tag that ends with one of closers. Inside brackets those are only operators.
func (l *lexer) tag(closers ...string) {
	l.emit(symbolToken, l.take(openingSize(l.rest))[:2], nil)
	var expected []byte // the closing bracket for each open one
	for l.skipSpace(); l.rest != ""; l.skipSpace() {
		if closer := prefixOf(l.rest, closers...); closer != "" && len(expected) == 0 {
			l.emit(symbolToken, closer[len(closer)-2:], nil)
			l.closeTag(len(closer))
			return
		}
		c := l.rest[0]
		if i := strings.IndexByte("([{", c); i >= 0 {
			expected = append(expected, ")]}"[i])
		} else if strings.IndexByte(")]}", c) >= 0 {
			var matched bool
			if expected, matched = bytes.CutSuffix(expected, []byte{c}); !matched {
				l.fail("unexpected %q; check the brackets of the expression", string(c))
			}
		}
		l.expressionToken()
	}
	if len(expected) > 0 {
		l.fail("a bracket is never closed; close it")
	}
}

// expressionToken reads one operator, literal or name.
func (l *lexer) expressionToken() {
	c, _ := utf8.DecodeRuneInString(l.rest)
	var size int
	switch {
	case prefixOf(l.rest, "//", "**", "==", "!=", "<=", ">=") != "":
		size = 2
		l.emit(symbolToken, l.rest[:size], nil)
	case strings.ContainsRune("+-*/%~|.,:=<>()[]{}", c):
		size = 1
		l.emit(symbolToken, l.rest[:size], nil)
	case c == '"' || c == '\'':
		size = l.stringSize()
		l.emit(literalToken, l.rest[:size], l.stringLiteral(l.rest[:size]))
	case isDigit(c):
		size = numberSize(l.rest, l.tokens[len(l.tokens)-1].text == ".")
		l.emit(literalToken, l.rest[:size], l.numberLiteral(l.rest[:size]))
	case isWordPart(c):
		size = len(l.rest) - len(strings.TrimLeftFunc(l.rest, isWordPart))
		if !IsName(l.rest[:size]) {
			l.fail("unexpected %q; a name has only ASCII letters, digits and underscores, and text goes in quotes", l.rest[:size])
		}
		l.emit(nameToken, l.rest[:size], nil)
	default:
		l.fail("unexpected %q; remove it, or put it in quotes", string(c))
	}
	l.take(size)
}

// nextTag returns where the first tag or comment in text starts, or len(text).
func nextTag(text string) int {
	for i := range len(text) - 1 {
		if text[i] == '{' && strings.IndexByte("{%#", text[i+1]) >= 0 {
			return i
		}
	}
	return len(text)
}

// openingSize returns the size of the delimiter that starts text, with its "-" or "+".
func openingSize(text string) int { return 2 + len(prefixOf(text[2:], "-", "+")) }

// bareTag returns the size of the tag {% name %} if text starts with it, or else 0.
func bareTag(text, name string, closers ...string) int {
	if !strings.HasPrefix(text, "{%") {
		return 0
	}
	rest, named := strings.CutPrefix(trimLeadingSpace(text[openingSize(text):]), name)
	rest = trimLeadingSpace(rest)
	if closer := prefixOf(rest, closers...); named && closer != "" {
		return len(text) - len(rest) + len(closer)
	}
	return 0
}

// prefixOf returns the first of the prefixes that text starts with, or "".
func prefixOf(text string, prefixes ...string) string {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return prefix
		}
	}
	return ""
}

func isWordPart(c rune) bool { return c == '_' || unicode.IsLetter(c) || unicode.IsDigit(c) }

// IsName reports whether text can be written as a variable's name.
func IsName(text string) bool {
	for i, c := range text {
		if c != '_' && (c|0x20 < 'a' || c|0x20 > 'z') && (i == 0 || !isDigit(c)) {
			return false
		}
	}
	return text != ""
}

// oneOf reports whether word is among the space-separated words.
func oneOf(word, words string) bool {
	for candidate := range strings.SplitSeq(words, " ") {
		if candidate == word {
			return true
		}
	}
	return false
}
