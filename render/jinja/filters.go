package jinja

import (
	"math"
	"strconv"
	"strings"
)

// filter is a filter or, when it returns a Bool, a test.
type filter func(r *run, v Value, args arguments) Value

// findFilter returns the filter of that name, or fails at the given place.
func findFilter(at position, name string) filter {
	for _, find := range [...]func(string) filter{textFilter, numberFilter, listFilter} {
		if f := find(name); f != nil {
			return f
		}
	}
	panic(at.unsupported("the filter %q", name))
}

// plain makes a filter that takes no arguments.
func plain(f func(r *run, v Value) Value) filter {
	return func(r *run, v Value, args arguments) Value {
		r.bind(args, "")
		return f(r, v)
	}
}

func textFilter(name string) filter {
	switch name {
	case "default", "d":
		return orDefault
	case "upper", "lower", "capitalize", "title":
		return plain(func(r *run, v Value) Value { return r.recase(r.plainText(v), caseRule(name, startsWord)) })
	case "string":
		return plain(func(r *run, v Value) Value { return String(r.plainText(v)) })
	case "safe":
		return plain(func(r *run, v Value) Value { return markup(r.str(v)) })
	case "escape", "e":
		return plain(escapeHTML)
	case "python":
		return plain(func(r *run, v Value) Value { return String(r.repr(v, true)) })
	case "tojson":
		return toJSON
	case "fromjson":
		return plain(parseJSON)
	case "trim":
		return func(r *run, v Value, args arguments) Value {
			return r.strip(r.plainText(v), r.bind(args, "chars", None{})[0], true, true)
		}
	case "replace":
		return replaceText
	case "format":
		return formatText
	case "indent":
		return indentText
	}
	return nil
}

// plainText is str for a filter that would keep markup as markup.
func (r *run) plainText(v Value) string {
	if is[markup](v) {
		panic(r.misuse("filter", v))
	}
	return r.str(v)
}

func orDefault(r *run, v Value, args arguments) Value {
	a := r.bind(args, "default_value boolean", String(""), Bool(false))
	if is[undefined](v) || r.truth(a[1]) && !r.truth(v) {
		return a[0]
	}
	return v
}

func escapeHTML(r *run, v Value) Value {
	if is[markup](v) {
		return v
	}
	escaper := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "'", "&#39;", `"`, "&#34;")
	return markup(escaper.Replace(r.str(v)))
}

func replaceText(r *run, v Value, args arguments) Value {
	a := r.bind(args, "old new count", None{})
	limit := -1
	if !isNone(a[2]) {
		limit = r.whole(a[2])
	}
	return r.replace(r.plainText(v), r.str(a[0]), r.str(a[1]), limit)
}

func formatText(r *run, v Value, args arguments) Value {
	if len(args.names) == 0 {
		return r.percent(r.plainText(v), tuple(args.plain))
	}
	r.bind(arguments{callee: args.callee, plain: args.plain}, "")
	return r.percent(r.plainText(v), r.update(NewDict(), args))
}

func indentText(r *run, v Value, args arguments) Value {
	a := r.bind(args, "width first blank", Int(4), Bool(false), Bool(false))
	if text, ok := v.(markup); ok && !is[String](a[0]) {
		return markup(r.str(indentText(r, String(text), args)))
	}
	indent, ok := a[0].(String)
	if !ok {
		indent = String(r.repeat(" ", r.whole(a[0])))
	}
	var b strings.Builder
	for i, line := range r.splitLines(r.text(v, "indent") + "\n") {
		if i > 0 {
			r.write(&b, "\n")
		}
		if i == 0 && r.truth(a[1]) || i > 0 && (line != "" || r.truth(a[2])) {
			r.write(&b, string(indent))
		}
		r.write(&b, line)
	}
	return String(b.String())
}

func numberFilter(name string) filter {
	switch name {
	case "abs":
		return plain(func(r *run, v Value) Value {
			if f, ok := v.(Float); ok {
				return Float(math.Abs(float64(f)))
			}
			n, _ := asInt(v)
			return r.sign(v, n < 0)
		})
	case "int":
		return toInt
	case "float":
		return func(r *run, v Value, args arguments) Value {
			fallback := r.bind(args, "default", Float(0))[0]
			if f, ok := r.toFloat(v); ok {
				return Float(f)
			}
			return fallback
		}
	case "round":
		return round
	}
	return nil
}

const asciiSpace = " \t\n\r\v\f"

// toFloat is Python's float(); ok is false where that would raise an error
// that Jinja2 answers with the default.
func (r *run) toFloat(v Value) (f float64, ok bool) {
	switch v := v.(type) {
	case String:
		text := strings.Trim(r.ascii(string(v)), asciiSpace)
		if f, ok = parseDecimal(text); oneOf(strings.ToLower(strings.TrimLeft(text, "+-")), "inf infinity nan") {
			f = math.NaN()
		}
		return float64(r.finite(f)), ok
	case None, *List, *Dict, tuple:
		return 0, false
	}
	return r.float(v), true
}

func toInt(r *run, v Value, args arguments) Value {
	fallback := r.bind(args, "default", Int(0))[0]
	if n, ok := asInt(v); ok {
		return Int(n)
	}
	f, ok := r.toFloat(v)
	if !ok {
		return fallback
	}
	if text, ok := v.(String); ok {
		digits := strings.ReplaceAll(strings.Trim(string(text), asciiSpace), "_", "")
		if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
			return Int(n)
		}
	}
	return r.truncate(f)
}

func round(r *run, v Value, args arguments) Value {
	a := r.bind(args, "precision method", Int(0), String("common"))
	precision, method := r.whole(a[0]), r.text(a[1], "choose a way to round with")
	if precision < 0 || precision > 15 || !oneOf(method, "common ceil floor") {
		panic(r.unsupported("rounding to %d places by the method %q", precision, method))
	}
	f, scale := r.float(v), math.Pow10(precision)
	if n, ok := asInt(v); ok && method == "common" {
		return Int(n)
	}
	switch method {
	case "ceil":
		return Float(r.float(r.truncate(math.Ceil(f*scale))) / scale)
	case "floor":
		return Float(r.float(r.truncate(math.Floor(f*scale))) / scale)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(f, 'f', precision, 64), 64)
	return Float(rounded)
}
