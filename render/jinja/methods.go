package jinja

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// callMethod is v.name(args).
func callMethod(r *run, v Value, name string, args arguments) Value {
	var result Value
	switch v := v.(type) {
	case String:
		if result = reshapeString(r, string(v), name, args); result == nil {
			result = inspectString(r, string(v), name, args)
		}
	case *List:
		result = listMethod(r, v, name, args)
	case *Dict:
		result = dictMethod(r, v, name, args)
	case *loop:
		if name == "cycle" && len(args.plain) > 0 && len(args.names) == 0 {
			result = args.plain[asWhole(r, v.attribute(r, "index0"))%len(args.plain)]
		}
	}
	if result != nil {
		return result
	}
	if isPythonAttribute(r, v, name) {
		panic(r.unsupported("the method %q of %s", name, v.kind()))
	}
	callee := getAttribute(r, v, name)
	if is[undefined](callee) && !is[*module](v) {
		r.fail("%s has no method %q in Python 3; check its name and the value's type", v.kind(), name)
	}
	return callValue(r, callee, args)
}

// reshapeString runs a method that makes a string of a string. Like its
// siblings, it returns nil if name is not one of its methods.
func reshapeString(r *run, text, name string, args arguments) Value {
	switch name {
	case "upper", "lower", "capitalize", "title":
		bindArguments(r, args, "")
		return recase(r, text, caseRule(name, afterUncased))
	case "strip", "lstrip", "rstrip":
		return stripText(r, text, bindArguments(r, args, "/chars", None{})[0], name != "rstrip", name != "lstrip")
	case "removeprefix":
		return String(strings.TrimPrefix(text, asText(r, bindArguments(r, args, "/prefix")[0], "remove")))
	case "removesuffix":
		return String(strings.TrimSuffix(text, asText(r, bindArguments(r, args, "/suffix")[0], "remove")))
	case "replace":
		a := bindArguments(r, args, "/old new count", Int(-1))
		return replaceAll(r, text, asText(r, a[0], "replace"), asText(r, a[1], "replace with"), asWhole(r, a[2]))
	case "ljust", "rjust":
		a := bindArguments(r, args, "/width fillchar", String(" "))
		fill := asText(r, a[1], "fill with")
		if utf8.RuneCountInString(fill) != 1 {
			r.fail("cannot fill with %q; give one character", fill)
		}
		return String(pad(r, text, fill, asWhole(r, a[0]), name == "ljust"))
	case "join":
		return joinText(r, itemsOf(r, bindArguments(r, args, "/iterable")[0]), text, func(item Value) string { return asText(r, item, "join") })
	case "format":
		return braceFormat(r, text, args)
	}
	return nil
}

// caseRule returns the rule for recase that a filter or method's name asks for.
func caseRule(name string, title func(rune) bool) func(rune) bool {
	switch name {
	case "upper":
		return always
	case "lower":
		return never
	case "capitalize":
		return atStart
	}
	return title
}

// inspectString runs a method that searches or splits a string.
func inspectString(r *run, text, name string, args arguments) Value {
	switch name {
	case "split":
		a := bindArguments(r, args, "sep maxsplit", None{}, Int(-1))
		return Strings(splitText(r, text, a[0], asWhole(r, a[1])))
	case "rsplit":
		a := bindArguments(r, args, "sep maxsplit", None{}, Int(-1))
		return Strings(splitFromRight(r, text, a[0], asWhole(r, a[1])))
	case "splitlines":
		bindArguments(r, args, "")
		return Strings(splitLines(r, text))
	case "partition":
		sep := String(asText(r, bindArguments(r, args, "/sep")[0], "split at"))
		if parts := splitText(r, text, sep, 1); len(parts) == 2 {
			return tuple{String(parts[0]), sep, String(parts[1])}
		}
		return tuple{String(text), String(""), String("")}
	case "startswith":
		return hasAffix(r, text, args, strings.HasPrefix)
	case "endswith":
		return hasAffix(r, text, args, strings.HasSuffix)
	case "count":
		return Int(strings.Count(text, asText(r, bindArguments(r, args, "/sub")[0], "search a string for")))
	case "find":
		at := strings.Index(text, asText(r, bindArguments(r, args, "/sub")[0], "search a string for"))
		return Int(min(at, utf8.RuneCountInString(text[:max(at, 0)])))
	case "isdigit":
		bindArguments(r, args, "")
		return Bool(allDigits(asciiText(r, text)))
	}
	return nil
}

func hasAffix(r *run, text string, args arguments, has func(text, affix string) bool) Bool {
	wanted := bindArguments(r, args, "/affix")[0]
	affixes, ok := wanted.(tuple)
	if !ok {
		affixes = tuple{wanted}
	}
	return Bool(slices.ContainsFunc(itemsOf(r, affixes), func(affix Value) bool {
		return has(text, asText(r, affix, "search a string for"))
	}))
}

// asciiText returns text, which is about to be read as a number. Python knows the
// digits and spaces of every script.
func asciiText(r *run, text string) string {
	if strings.ContainsFunc(text, func(c rune) bool { return c >= utf8.RuneSelf }) {
		panic(r.unsupported("reading text that is not ASCII as a number"))
	}
	return text
}

func listMethod(r *run, list *List, name string, args arguments) Value {
	switch name {
	case "append", "extend":
		added := bindArguments(r, args, "/value")
		if name == "extend" {
			added = itemsOf(r, added[0])
		}
		list.items = append(list.items, added...)
		touch(r, &list.stamp)
		return None{}
	case "index":
		wanted := bindArguments(r, args, "/value")[0]
		at := slices.IndexFunc(list.items, func(item Value) bool { return equal(r, item, wanted) })
		if at < 0 {
			r.fail(`the value is not in the list; test it with "in" first`)
		}
		return Int(at)
	}
	return nil
}

func dictMethod(r *run, d *Dict, name string, args arguments) Value {
	switch name {
	case "items":
		bindArguments(r, args, "")
		return dictView(r, "items()", d, dictPairs(r, d))
	case "keys":
		bindArguments(r, args, "")
		return dictView(r, "keys()", d, d.keys)
	case "values":
		bindArguments(r, args, "")
		return dictView(r, "values()", d, mapped(itemsOf(r, d), func(key Value) Value { return d.values[dictKey(r, key)] }))
	case "get":
		a := bindArguments(r, args, "/key default", None{})
		if value, ok := dictGet(r, d, a[0]); ok {
			return value
		}
		return a[1]
	case "update":
		touch(r, &updateDict(r, d, args).stamp)
		return None{}
	}
	return nil
}
