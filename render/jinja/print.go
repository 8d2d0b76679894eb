package jinja

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// toString is Python's str().
func toString(r *run, v Value) string {
	switch v := v.(type) {
	case String:
		return string(v)
	case markup:
		return string(v)
	case undefined:
		if v.blank {
			return ""
		}
	}
	return repr(r, v, false)
}

// repr is Python's repr() or, with ascii, its ascii().
func repr(r *run, v Value, ascii bool) string {
	p := &printer{run: r, ascii: ascii}
	p.value(v)
	return p.text.String()
}

type printer struct {
	*run
	ascii bool
	text  strings.Builder
}

func (p *printer) print(texts ...string) { p.write(&p.text, texts...) }

func (p *printer) value(v Value) {
	p.enter()
	defer p.leave()
	switch v := v.(type) {
	case None:
		p.print("None")
	case Bool:
		p.print([...]string{"False", "True"}[count(v)])
	case Int:
		p.print(strconv.FormatInt(int64(v), 10))
	case Float:
		p.print(formatFloat(asFloat(p.run, v)))
	case String:
		p.quote(string(v))
	case *List:
		p.list("[", v.items, p.value, "]")
	case tuple:
		p.list("(", v, p.value, strings.Repeat(",", count(len(v) == 1))+")")
	case *Dict:
		p.list("{", v.keys, func(key Value) {
			value, _ := dictGet(p.run, v, key)
			p.value(key)
			p.print(": ")
			p.value(value)
		}, "}")
	default:
		panic(misuse(p.run, "print", v))
	}
}

func (p *printer) list(opening string, items []Value, printItem func(Value), closing string) {
	p.print(opening)
	for i, item := range items {
		if i > 0 {
			p.print(", ")
		}
		printItem(item)
	}
	p.print(closing)
}

func (p *printer) quote(text string) {
	if !utf8.ValidString(text) {
		p.fail("cannot quote text that is not UTF-8; correct the value")
	}
	quote := "'"
	if strings.Contains(text, "'") && !strings.Contains(text, `"`) {
		quote = `"`
	}
	p.print(quote)
	for _, c := range text {
		switch i := strings.IndexRune("\t\n\r", c); {
		case c == '\\' || c == rune(quote[0]):
			p.print(`\`, string(c))
		case i >= 0:
			p.print(`\`, "tnr"[i:i+1])
		case unicode.IsPrint(c) && (c < utf8.RuneSelf || !p.ascii):
			p.print(string(c))
		case c <= 0xff:
			p.print(fmt.Sprintf(`\x%02x`, c))
		case c <= 0xffff:
			p.print(fmt.Sprintf(`\u%04x`, c))
		default:
			p.print(fmt.Sprintf(`\U%08x`, c))
		}
	}
	p.print(quote)
}

// formatFloat is Python's repr() of a finite float.
func formatFloat(f float64) string {
	if size := math.Abs(f); size != 0 && (size < 1e-4 || size >= 1e16) {
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	text := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}
