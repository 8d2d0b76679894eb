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
		bindArguments(r, args, "")
		return f(r, v)
	}
}

func textFilter(name string) filter {
	switch name {
	case "default", "d":
		return orDefault
	case "upper", "lower", "capitalize", "title":
		return plain(func(r *run, v Value) Value { return recase(r, plainText(r, v), caseRule(name, startsWord)) })
	case "string":
		return plain(func(r *run, v Value) Value { return String(plainText(r, v)) })
	case "safe":
		return plain(func(r *run, v Value) Value { return markup(toString(r, v)) })
	case "escape", "e":
		return plain(escapeHTML)
	case "python":
		return plain(func(r *run, v Value) Value { return String(repr(r, v, true)) })
	case "tojson":
		return toJSON
	case "fromjson":
		return plain(parseJSON)
	case "trim":
		return func(r *run, v Value, args arguments) Value {
			return stripText(r, plainText(r, v), bindArguments(r, args, "chars", None{})[0], true, true)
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

// plainText is toString for a filter that would keep markup as markup.
func plainText(r *run, v Value) string {
	if is[markup](v) {
		panic(misuse(r, "filter", v))
	}
	return toString(r, v)
}

func orDefault(r *run, v Value, args arguments) Value {
	a := bindArguments(r, args, "default_value boolean", String(""), Bool(false))
	if is[undefined](v) || isTrue(r, a[1]) && !isTrue(r, v) {
		return a[0]
	}
	return v
}

func escapeHTML(r *run, v Value) Value {
	if is[markup](v) {
		return v
	}
	escaper := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "'", "&#39;", `"`, "&#34;")
	return markup(escaper.Replace(toString(r, v)))
}

func replaceText(r *run, v Value, args arguments) Value {
	a := bindArguments(r, args, "old new count", None{})
	limit := -1
	if !isNone(a[2]) {
		limit = asWhole(r, a[2])
	}
	return replaceAll(r, plainText(r, v), toString(r, a[0]), toString(r, a[1]), limit)
}

func formatText(r *run, v Value, args arguments) Value {
	if len(args.names) == 0 {
		return percentFormat(r, plainText(r, v), tuple(args.plain))
	}
	bindArguments(r, arguments{callee: args.callee, plain: args.plain}, "")
	return percentFormat(r, plainText(r, v), updateDict(r, NewDict(), args))
}

func indentText(r *run, v Value, args arguments) Value {
	a := bindArguments(r, args, "width first blank", Int(4), Bool(false), Bool(false))
	if text, ok := v.(markup); ok && !is[String](a[0]) {
		return markup(toString(r, indentText(r, String(text), args)))
	}
	indent, ok := a[0].(String)
	if !ok {
		indent = String(repeat(r, " ", asWhole(r, a[0])))
	}
	var b strings.Builder
	for i, line := range splitLines(r, asText(r, v, "indent")+"\n") {
		if i > 0 {
			r.write(&b, "\n")
		}
		if i == 0 && isTrue(r, a[1]) || i > 0 && (line != "" || isTrue(r, a[2])) {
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
			return applySign(r, v, n < 0)
		})
	case "int":
		return toInt
	case "float":
		return func(r *run, v Value, args arguments) Value {
			fallback := bindArguments(r, args, "default", Float(0))[0]
			if f, ok := toFloat(r, v); ok {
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
func toFloat(r *run, v Value) (f float64, ok bool) {
	switch v := v.(type) {
	case String:
		text := strings.Trim(asciiText(r, string(v)), asciiSpace)
		if f, ok = parseDecimal(text); oneOf(strings.ToLower(strings.TrimLeft(text, "+-")), "inf infinity nan") {
			f = math.NaN()
		}
		return float64(finiteFloat(r, f)), ok
	case None, *List, *Dict, tuple:
		return 0, false
	}
	return asFloat(r, v), true
}

func toInt(r *run, v Value, args arguments) Value {
	fallback := bindArguments(r, args, "default", Int(0))[0]
	if n, ok := asInt(v); ok {
		return Int(n)
	}
	f, ok := toFloat(r, v)
	if !ok {
		return fallback
	}
	if text, ok := v.(String); ok {
		digits := strings.ReplaceAll(strings.Trim(string(text), asciiSpace), "_", "")
		if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
			return Int(n)
		}
	}
	return truncate(r, f)
}

func round(r *run, v Value, args arguments) Value {
	a := bindArguments(r, args, "precision method", Int(0), String("common"))
	precision, method := asWhole(r, a[0]), asText(r, a[1], "choose a way to round with")
	if precision < 0 || precision > 15 || !oneOf(method, "common ceil floor") {
		panic(r.unsupported("rounding to %d places by the method %q", precision, method))
	}
	f, scale := asFloat(r, v), math.Pow10(precision)
	if n, ok := asInt(v); ok && method == "common" {
		return Int(n)
	}
	switch method {
	case "ceil":
		return Float(asFloat(r, truncate(r, math.Ceil(f*scale))) / scale)
	case "floor":
		return Float(asFloat(r, truncate(r, math.Floor(f*scale))) / scale)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(f, 'f', precision, 64), 64)
	return Float(rounded)
}
