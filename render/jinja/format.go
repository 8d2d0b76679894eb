package jinja

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// percentFormat is Python's format % values, for the conversions s, r, d, i, o, x, X and f.
func percentFormat(r *run, format string, values Value) Value {
	queue, ok := values.(tuple)
	if !ok {
		queue = tuple{values}
	}
	var b strings.Builder
	for {
		plain, rest, found := strings.Cut(format, "%")
		r.write(&b, plain)
		if !found {
			break
		}
		if format, found = strings.CutPrefix(rest, "%"); found {
			r.write(&b, "%")
			continue
		}
		var value Value
		if named, ok := strings.CutPrefix(rest, "("); ok {
			value, rest = namedValue(r, values, named)
			queue = nil
		} else if len(queue) > 0 {
			value, queue = queue[0], queue[1:]
		} else {
			r.fail("the format has more fields than values; add a value, or write %%%% for a percent sign")
		}
		format = conversion(r, &b, rest, value)
	}
	if len(queue) > 0 && !is[*Dict](values) {
		r.fail("the format has fewer fields than values; remove a value")
	}
	return String(b.String())
}

// namedValue reads the "name)" of a field, and returns its value and the rest.
func namedValue(r *run, values Value, format string) (Value, string) {
	name, rest, _ := strings.Cut(format, ")")
	if d, ok := values.(*Dict); ok && !strings.Contains(name, "(") {
		if value, ok := dictGet(r, d, String(name)); ok {
			return value, rest
		}
	}
	panic(r.fault("the format's field %q has no value; pass a dict with that key", name))
}

// conversion writes value as the flags, width, precision and letter at the
// start of format ask, and returns the rest.
func conversion(r *run, b *strings.Builder, format string, value Value) string {
	rest := strings.TrimLeft(format, "-+0 ")
	flags := format[:len(format)-len(rest)]
	width, rest := leadingNumber(r, rest)
	precision := -1
	if after, ok := strings.CutPrefix(rest, "."); ok {
		precision, rest = leadingNumber(r, after)
	}
	letter, size := utf8.DecodeRuneInString(rest)
	var text string
	switch {
	case letter == 's' || letter == 'r':
		if text = toString(r, value); letter == 'r' {
			text = repr(r, value, false)
		}
		if chars := []rune(text); precision >= 0 && precision < len(chars) {
			text = string(chars[:precision])
		}
		text = pad(r, text, " ", width, strings.Contains(flags, "-"))
	case letter == 'f':
		text = fmt.Sprintf("%"+flags+"*.*f", width, precision+7*count(precision < 0), asFloat(r, value))
	case strings.ContainsRune("dioxX", letter) && precision < 0:
		if letter == 'i' {
			letter = 'd'
		}
		if f, ok := value.(Float); ok && letter == 'd' {
			value = truncate(r, float64(f))
		}
		n, ok := asInt(value)
		if !ok {
			panic(misuse(r, "format as an integer", value))
		}
		text = fmt.Sprintf("%"+flags+"*"+string(letter), width, n)
	default:
		panic(r.unsupported("the format %q", "%"+format[:len(format)-len(rest)+size]))
	}
	r.write(b, text)
	return rest[size:]
}

// leadingNumber splits a width or precision off text. No digits mean 0.
func leadingNumber(r *run, text string) (int, string) {
	rest := strings.TrimLeftFunc(text, isDigit)
	if len(text)-len(rest) > 4 {
		panic(r.unsupported("a width or precision of more than 4 digits"))
	}
	n, _ := strconv.Atoi(text[:len(text)-len(rest)])
	return n, rest
}

// pad fills text out to width characters, after it or before.
func pad(r *run, text, fill string, width int, after bool) string {
	padding := repeat(r, fill, width-utf8.RuneCountInString(text))
	if after {
		return text + padding
	}
	return padding + text
}

// braceFormat is Python's str.format, for the fields {}, {0} and {name}.
func braceFormat(r *run, format string, args arguments) Value {
	var b strings.Builder
	next, numbered := 0, false
	for {
		i := strings.IndexAny(format, "{}")
		if i < 0 {
			r.write(&b, format)
			return String(b.String())
		}
		r.write(&b, format[:i])
		brace, rest := format[i:i+1], format[i+1:]
		if after, doubled := strings.CutPrefix(rest, brace); doubled {
			r.write(&b, brace)
			format = after
			continue
		}
		field, after, closed := strings.Cut(rest, "}")
		if brace == "}" || !closed {
			r.fail("the format has a lone %q; double it", brace)
		}
		values, index := args.plain, next
		switch {
		case field == "" && !numbered:
			next++
		case allDigits(field) && next == 0:
			index, _ = leadingNumber(r, field)
			numbered = true
		case IsName(field):
			values, index = args.named, slices.Index(args.names, field)
		default:
			panic(r.unsupported("the field %q in this format", "{"+field+"}"))
		}
		if index < 0 || index >= len(values) {
			r.fail("the format's field %q has no value; pass one", "{"+field+"}")
		}
		r.write(&b, toString(r, values[index]))
		format = after
	}
}
