package jinja

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/nikolalohinski/gonja/v2/config"
	"github.com/nikolalohinski/gonja/v2/tokens"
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

// lexer turns gonja's tokens into checked ones, drops comments and applies
// whitespace control.
type lexer struct {
	position
	text     string
	offset   int  // how much of text has been read
	trimNext bool // the last tag ended with "-"
	tokens   []token
}

func lex(src Source) []token {
	l := &lexer{position: position{src.File, 1}}
	if len(src.Text) > MaxSourceSize {
		l.fail("the template is larger than %d MiB; split it, and include the parts", MaxSourceSize>>20)
	}
	if !utf8.ValidString(src.Text) {
		l.fail("the template is not UTF-8; save it as UTF-8")
	}
	l.text = strings.ReplaceAll(strings.ReplaceAll(src.Text, "\r\n", "\n"), "\r", "\n")
	l.text = strings.TrimSuffix(l.text, "\n")

	inComment := false
	for stream := tokens.LexAll(mask(l.text), config.New()); !stream.EOF(); stream.Next() {
		t := stream.Current()
		if t.Type == tokens.Error {
			l.malformed(t, inComment)
		}
		l.skipTo(t.Pos)
		size := len(t.Val) + 2*count(t.Type == tokens.String) // Val lacks the quotes
		text := l.text[t.Pos : t.Pos+size]
		if t.Type != tokens.Data || !inComment {
			l.add(t.Type, text)
		}
		inComment = t.Type == tokens.CommentBegin || inComment && t.Type != tokens.CommentEnd
		l.offset += size
		l.line += strings.Count(text, "\n")
	}
	return append(l.tokens, token{kind: endToken, line: l.line})
}

// mask hides from gonja what it would misread: line breaks inside a tag, and
// escaped quotes and backslashes. Every byte keeps its place, so that each
// token's real text can be read from the original.
func mask(text string) string {
	masked := []byte(text)
	for i, c := range masked {
		switch {
		case c == '\n' || c == '\f' || c == '\v':
			masked[i] = ' '
		case c == '\\' && i+1 < len(masked) && strings.IndexByte(`\"'`, masked[i+1]) >= 0:
			masked[i], masked[i+1] = '_', '_'
		}
	}
	return string(masked)
}

// skipTo passes the space between two tokens, where gonja also skips any
// character that it does not know.
func (l *lexer) skipTo(offset int) {
	for _, c := range l.text[l.offset:offset] {
		if !isSpace(c) {
			l.fail("unexpected %q; remove it, or put it in quotes", string(c))
		}
		l.line += count(c == '\n')
	}
	l.offset = offset
}

func (l *lexer) malformed(t *tokens.Token, inComment bool) {
	rest := strings.TrimLeftFunc(l.text[l.offset:], isSpace)
	switch {
	case inComment:
		l.fail(`the comment is never closed; end it with "#}"`)
	case strings.Contains(t.Val, "raw closing"):
		l.fail(`"raw" is never closed; end it with {%% endraw %%}`)
	case rest == "":
		l.fail("a bracket is never closed; close it")
	case rest[0] == '"' || rest[0] == '\'':
		l.skipTo(len(l.text) - len(rest))
		l.fail("the string is never closed; end it with %c", rest[0])
	}
	l.skipTo(len(l.text) - len(rest))
	l.fail("unexpected %q; check the brackets, numbers and operators of the expression", l.text[l.offset:max(t.Pos, l.offset+1)])
}

func (l *lexer) add(kind tokens.Type, text string) {
	t := token{kind: symbolToken, text: text, line: l.line}
	trim := l.trimNext
	l.trimNext = false
	switch {
	case kind == tokens.Data:
		t.kind = dataToken
		if trim {
			t.text = strings.TrimLeftFunc(text, isSpace)
		}
	case kind == tokens.VariableBegin || kind == tokens.BlockBegin || kind == tokens.CommentBegin:
		t.text = text[:2]
		if last := len(l.tokens) - 1; text[2:] == "-" && last >= 0 && l.tokens[last].kind == dataToken {
			l.tokens[last].text = strings.TrimRightFunc(l.tokens[last].text, isSpace)
		}
		if kind == tokens.CommentBegin {
			t.kind, t.text = dataToken, "" // keeps a later "-" from the text before the comment
		}
	case text == "+" && strings.HasSuffix(l.text[:l.offset], "{{") && l.follows("{{"):
		return // part of the delimiter
	case oneOf(text, "#} -#} +#}"):
		l.trimNext = text[0] == '-'
		return
	case text == "+%}" && l.follows("{%", "raw"):
		l.fail(`"raw" cannot end with "+"; remove it`)
	case oneOf(text, "}} -}} %} -%} +%}"):
		l.trimNext = text[0] == '-'
		t.text = text[len(text)-2:]
	case oneOf(text, "+ - * / // % ** ~ | . , : = == != < <= > >= ( ) [ ] { }"):
	case kind == tokens.String:
		t.kind, t.value = literalToken, l.stringLiteral(text)
	case kind == tokens.Integer || kind == tokens.Float:
		t.kind, t.value = literalToken, l.numberLiteral(text)
	case text == "":
		return // a tag with no name, which the parser reports
	case IsName(text):
		t.kind = nameToken
	default:
		l.fail("unexpected %q; a name has only ASCII letters, digits and underscores, and text goes in quotes", text)
	}
	l.tokens = append(l.tokens, t)
}

// follows reports whether the last tokens have these texts.
func (l *lexer) follows(texts ...string) bool {
	last := l.tokens[max(0, len(l.tokens)-len(texts)):]
	return slices.EqualFunc(last, texts, func(t token, text string) bool { return t.text == text })
}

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
