// Package oslo reads and evaluates the rules of oslo.policy, the library that
// OpenStack services and Horizon take their access decisions from.
//
// It follows oslo.policy 4.0.0, and later versions through [Options], with one difference: where that library
// quietly turns a faulty rule into "deny", or raises an exception the first
// time the rule is asked, [Parse] returns an error. It does no I/O, and in
// particular never calls the URL of an http: check.
package oslo

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// MaxRuleBytes is the longest rule that Parse reads.
	MaxRuleBytes = 64 << 10
	// MaxDepth is how deeply a rule may nest, the rules that it refers to
	// included. Python's stack overflows at a few hundred levels.
	MaxDepth = 100
)

type operator uint8

const (
	opNever  operator = iota // !
	opAlways                 // @
	opRole                   // role:NAME
	opRule                   // rule:NAME
	opRemote                 // http:... and https:...
	opMatch                  // any other KIND:VALUE
	opNot
	opAnd
	opOr
)

// Expr is a parsed rule.
type Expr struct {
	op   operator
	word string // a check as it was written; empty for not, and, or
	args []Expr
}

// Parse reads one rule. The empty rule allows everyone. It fails for a rule
// that oslo.policy cannot parse, raises on, or holds a word that is no check.
func Parse(text string) (Expr, error) {
	p := parser{rest: text}
	expr, err := p.rule()
	if err = cmp.Or(p.badCheck, err); err != nil {
		return Expr{}, err
	}
	return expr, nil
}

// parseLeniently reads a rule that is already installed, as oslo.policy would:
// a faulty check is false, and a rule that does not parse denies everyone.
func parseLeniently(text string) Expr {
	p := parser{rest: text}
	expr, err := p.rule()
	if err != nil {
		return Expr{op: opNever, word: "!"}
	}
	return expr
}

// String returns the rule with only the parentheses that show its structure.
func (e Expr) String() string {
	if len(e.args) == 0 {
		return e.word
	}
	parts := make([]string, len(e.args))
	for i, arg := range e.args {
		parts[i] = arg.String()
		if arg.op == opAnd || arg.op == opOr {
			parts[i] = "(" + parts[i] + ")"
		}
	}
	switch e.op {
	case opNot:
		return "not " + parts[0]
	case opAnd:
		return strings.Join(parts, " and ")
	default:
		return strings.Join(parts, " or ")
	}
}

// checks yields the leaves of the rule from left to right.
func (e Expr) checks() iter.Seq[Expr] {
	return func(yield func(Expr) bool) { e.walk(yield) }
}

func (e Expr) walk(yield func(Expr) bool) bool {
	if len(e.args) == 0 {
		return yield(e)
	}
	for _, arg := range e.args {
		if !arg.walk(yield) {
			return false
		}
	}
	return true
}

// sides splits a check at its first colon.
func (e Expr) sides() (kind, value string) {
	kind, value, _ = strings.Cut(e.word, ":")
	return kind, value
}

type tokenKind uint8

const (
	tokenEnd tokenKind = iota
	tokenOpen
	tokenClose
	tokenAnd
	tokenOr
	tokenNot
	tokenQuoted
	tokenCheck
)

type token struct {
	kind tokenKind
	text string
}

// parser descends this grammar:
//
//	rule  = all {"or" all}
//	all   = unary {"and" unary}
//	unary = "not" unary | "(" rule ")" | check
type parser struct {
	rest       string // input not yet read
	closing    int    // ")" peeled off the last word and not yet returned
	last, next token
	depth      int
	badCheck   error // the first check that is faulty in itself
}

func (p *parser) rule() (Expr, error) {
	switch {
	case p.rest == "":
		return Expr{op: opAlways, word: "@"}, nil
	case len(p.rest) > MaxRuleBytes:
		return Expr{}, fmt.Errorf("it is longer than %d KiB; split it into rules joined by \"rule:\"", MaxRuleBytes>>10)
	}
	if p.advance(); p.next.kind == tokenEnd {
		return Expr{}, errors.New(`it holds only white space; write "@" to allow everyone or "!" to allow nobody`)
	}
	expr, err := p.series(opOr)
	if err == nil && p.next.kind != tokenEnd {
		err = p.unexpected()
	}
	return expr, err
}

// series reads operands joined by op, which is opOr or opAnd.
func (p *parser) series(op operator) (Expr, error) {
	var args []Expr
	for {
		arg, joiner, err := p.operand(op)
		switch {
		case err != nil:
			return Expr{}, err
		case p.next.kind == joiner:
			if args == nil {
				args = make([]Expr, 0, 2)
			}
			args = append(args, arg)
			p.advance()
		case args == nil:
			return arg, nil
		default:
			return Expr{op: op, args: append(args, arg)}, nil
		}
	}
}

// operand reads one operand of op, and names the token that joins it to another.
func (p *parser) operand(op operator) (Expr, tokenKind, error) {
	if op == opOr {
		arg, err := p.series(opAnd)
		return arg, tokenOr, err
	}
	p.depth++
	arg, err := p.unary()
	p.depth--
	return arg, tokenAnd, err
}

func (p *parser) unary() (Expr, error) {
	if p.depth > MaxDepth {
		return Expr{}, fmt.Errorf("it nests more than %d levels deep; flatten it", MaxDepth)
	}
	switch p.next.kind {
	case tokenCheck:
		check, err := parseCheck(p.next.text)
		if p.badCheck == nil {
			p.badCheck = err
		}
		p.advance()
		return check, nil
	case tokenNot:
		p.advance()
		arg, _, err := p.operand(opAnd)
		return Expr{op: opNot, args: []Expr{arg}}, err
	case tokenOpen:
		p.advance()
		inner, err := p.series(opOr)
		if err == nil && p.next.kind != tokenClose {
			err = p.unexpected()
		}
		p.advance()
		return inner, err
	case tokenQuoted:
		return Expr{}, fmt.Errorf("%s is in quotes of its own, which oslo.policy cannot parse; remove them", p.next.text)
	case tokenEnd:
		return Expr{}, fmt.Errorf("it ends after %q; add the check that is missing, or remove that word", p.last.text)
	default:
		return Expr{}, fmt.Errorf("%q has no check before it; add one, or remove that word", p.next.text)
	}
}

// unexpected explains a token that follows a complete operand.
func (p *parser) unexpected() error {
	switch p.next.kind {
	case tokenEnd:
		return errors.New(`a "(" is never closed; add the ")"`)
	case tokenClose:
		return errors.New(`a ")" closes nothing; remove it, or add the "("`)
	default:
		if strings.HasSuffix(p.last.text, ":") {
			return fmt.Errorf("a space splits %q from %q; remove it", p.last.text, p.next.text)
		}
		return fmt.Errorf(`%q cannot follow %q; join checks with "and" or "or", with a space on each side`, p.next.text, p.last.text)
	}
}

// advance reads the next token. Words are split at white space; "(" counts
// only at the start of a word and ")" only at its end.
func (p *parser) advance() {
	p.last = p.next
	if p.closing > 0 {
		p.closing--
		p.next = token{tokenClose, ")"}
		return
	}
	p.rest = p.rest[span(p.rest, true):]
	if p.rest == "" {
		p.next = token{}
		return
	}
	if p.rest[0] == '(' {
		p.rest, p.next = p.rest[1:], token{tokenOpen, "("}
		return
	}
	word := p.rest[:span(p.rest, false)]
	bare := strings.TrimRight(word, ")")
	p.rest, p.closing = p.rest[len(word):], len(word)-len(bare)
	switch {
	case bare == "":
		p.closing--
		p.next = token{tokenClose, ")"}
	case len(bare) <= len("and") && strings.EqualFold(bare, "and"):
		p.next = token{tokenAnd, bare}
	case len(bare) <= len("or") && strings.EqualFold(bare, "or"):
		p.next = token{tokenOr, bare}
	case len(bare) <= len("not") && strings.EqualFold(bare, "not"):
		p.next = token{tokenNot, bare}
	case isQuoted(word):
		p.next = token{tokenQuoted, word}
	default:
		p.next = token{tokenCheck, bare}
	}
}

func isQuoted(s string) bool {
	return len(s) >= 2 && (s[0] == '"' || s[0] == '\'') && s[len(s)-1] == s[0]
}

// span measures the run of white space, or of anything else, that starts s.
// White space is Python's, which also counts the separators U+001C to U+001F.
func span(s string, space bool) int {
	for i, r := range s {
		isSpace := r == ' '
		if r < ' ' || r >= utf8.RuneSelf {
			isSpace = unicode.IsSpace(r) || 0x1c <= r && r <= 0x1f
		}
		if isSpace != space {
			return i
		}
	}
	return len(s)
}
