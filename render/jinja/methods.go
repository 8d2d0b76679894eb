package jinja

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// method is v.name(args).
func (r *run) method(v Value, name string, args arguments) Value {
	var result Value
	switch v := v.(type) {
	case String:
		if result = r.reshapeString(string(v), name, args); result == nil {
			result = r.inspectString(string(v), name, args)
		}
	case *List:
		result = r.listMethod(v, name, args)
	case *Dict:
		result = r.dictMethod(v, name, args)
	case *loop:
		if name == "cycle" && len(args.plain) > 0 && len(args.names) == 0 {
			result = args.plain[r.whole(v.attribute(r, "index0"))%len(args.plain)]
		}
	}
	if result != nil {
		return result
	}
	if r.isPythonAttribute(v, name) {
		panic(r.unsupported("the method %q of %s", name, v.kind()))
	}
	callee := r.attribute(v, name)
	if is[undefined](callee) && !is[*module](v) {
		r.fail("%s has no method %q in Python 3; check its name and the value's type", v.kind(), name)
	}
	return r.call(callee, args)
}

// reshapeString runs a method that makes a string of a string. Like its
// siblings, it returns nil if name is not one of its methods.
func (r *run) reshapeString(text, name string, args arguments) Value {
	switch name {
	case "upper", "lower", "capitalize", "title":
		r.bind(args, "")
		return r.recase(text, caseRule(name, afterUncased))
	case "strip", "lstrip", "rstrip":
		return r.strip(text, r.bind(args, "/chars", None{})[0], name != "rstrip", name != "lstrip")
	case "removeprefix":
		return String(strings.TrimPrefix(text, r.text(r.bind(args, "/prefix")[0], "remove")))
	case "removesuffix":
		return String(strings.TrimSuffix(text, r.text(r.bind(args, "/suffix")[0], "remove")))
	case "replace":
		a := r.bind(args, "/old new count", Int(-1))
		return r.replace(text, r.text(a[0], "replace"), r.text(a[1], "replace with"), r.whole(a[2]))
	case "ljust", "rjust":
		a := r.bind(args, "/width fillchar", String(" "))
		fill := r.text(a[1], "fill with")
		if utf8.RuneCountInString(fill) != 1 {
			r.fail("cannot fill with %q; give one character", fill)
		}
		return String(r.pad(text, fill, r.whole(a[0]), name == "ljust"))
	case "join":
		return r.join(r.items(r.bind(args, "/iterable")[0]), text, func(item Value) string { return r.text(item, "join") })
	case "format":
		return r.braces(text, args)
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
func (r *run) inspectString(text, name string, args arguments) Value {
	switch name {
	case "split":
		a := r.bind(args, "sep maxsplit", None{}, Int(-1))
		return Strings(r.split(text, a[0], r.whole(a[1])))
	case "rsplit":
		a := r.bind(args, "sep maxsplit", None{}, Int(-1))
		return Strings(r.splitFromRight(text, a[0], r.whole(a[1])))
	case "splitlines":
		r.bind(args, "")
		return Strings(r.splitLines(text))
	case "partition":
		sep := String(r.text(r.bind(args, "/sep")[0], "split at"))
		if parts := r.split(text, sep, 1); len(parts) == 2 {
			return tuple{String(parts[0]), sep, String(parts[1])}
		}
		return tuple{String(text), String(""), String("")}
	case "startswith":
		return r.hasAffix(text, args, strings.HasPrefix)
	case "endswith":
		return r.hasAffix(text, args, strings.HasSuffix)
	case "count":
		return Int(strings.Count(text, r.text(r.bind(args, "/sub")[0], "search a string for")))
	case "find":
		at := strings.Index(text, r.text(r.bind(args, "/sub")[0], "search a string for"))
		return Int(min(at, utf8.RuneCountInString(text[:max(at, 0)])))
	case "isdigit":
		r.bind(args, "")
		return Bool(allDigits(r.ascii(text)))
	}
	return nil
}

func (r *run) hasAffix(text string, args arguments, has func(text, affix string) bool) Bool {
	wanted := r.bind(args, "/affix")[0]
	affixes, ok := wanted.(tuple)
	if !ok {
		affixes = tuple{wanted}
	}
	return Bool(slices.ContainsFunc(r.items(affixes), func(affix Value) bool {
		return has(text, r.text(affix, "search a string for"))
	}))
}

// ascii returns text, which is about to be read as a number. Python knows the
// digits and spaces of every script.
func (r *run) ascii(text string) string {
	if strings.ContainsFunc(text, func(c rune) bool { return c >= utf8.RuneSelf }) {
		panic(r.unsupported("reading text that is not ASCII as a number"))
	}
	return text
}

func (r *run) listMethod(list *List, name string, args arguments) Value {
	switch name {
	case "append", "extend":
		added := r.bind(args, "/value")
		if name == "extend" {
			added = r.items(added[0])
		}
		list.items = append(list.items, added...)
		r.touch(&list.stamp)
		return None{}
	case "index":
		wanted := r.bind(args, "/value")[0]
		at := slices.IndexFunc(list.items, func(item Value) bool { return r.equal(item, wanted) })
		if at < 0 {
			r.fail(`the value is not in the list; test it with "in" first`)
		}
		return Int(at)
	}
	return nil
}

func (r *run) dictMethod(d *Dict, name string, args arguments) Value {
	switch name {
	case "items":
		r.bind(args, "")
		return r.dictView("items()", d, r.pairs(d))
	case "keys":
		r.bind(args, "")
		return r.dictView("keys()", d, d.keys)
	case "values":
		r.bind(args, "")
		return r.dictView("values()", d, mapped(r.items(d), func(key Value) Value { return d.values[r.dictKey(key)] }))
	case "get":
		a := r.bind(args, "/key default", None{})
		if value, ok := r.get(d, a[0]); ok {
			return value
		}
		return a[1]
	case "update":
		r.touch(&r.update(d, args).stamp)
		return None{}
	}
	return nil
}
