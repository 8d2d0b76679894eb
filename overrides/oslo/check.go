package oslo

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// parseCheck reads one word of a rule. With an error it returns a check that
// is always false.
func parseCheck(word string) (Expr, error) {
	kind, value, found := strings.Cut(word, ":")
	op := opMatch
	switch {
	case word == "@":
		return Expr{op: opAlways, word: word}, nil
	case word == "!":
		return Expr{op: opNever, word: word}, nil
	case !found:
		return Expr{word: word}, fmt.Errorf(`%q is not a check; write KIND:VALUE (such as "role:admin"), "@" for everyone or "!" for nobody`, word)
	case kind == "rule":
		return Expr{op: opRule, word: word}, nil
	case kind == "role":
		op = opRole
	case kind == "http", kind == "https":
		op = opRemote
	default:
		if err := checkLeftSide(word, kind); err != nil {
			return Expr{word: word}, err
		}
	}
	if _, state := interpolate(value, nil); state == formatBroken {
		return Expr{word: word}, fmt.Errorf(`%q has a "%%" that oslo.policy would raise on; write %%(name)s for a field of the target, or %%%% for a percent sign`, word)
	}
	return Expr{op: op, word: word}, nil
}

// checkLeftSide checks what precedes the colon of a generic check. oslo.policy
// hands it to Python's parser, and looks it up in the credentials if it turns
// out to be an expression but no literal.
func checkLeftSide(word, kind string) error {
	if _, ok := literal(kind); ok {
		return nil
	}
	if !isAttribute(kind) {
		fix := "before the colon write role, rule, a credential such as project_id, or a quoted word"
		if i := strings.IndexByte(kind, '('); i > 0 {
			fix = fmt.Sprintf(`put a space between %q and "("`, kind[:i])
		} else if strings.HasPrefix(kind, "!") {
			fix = fmt.Sprintf("write %q", "not "+word[1:])
		}
		return fmt.Errorf("%q starts with %q, which is neither a name nor a plain value in Python; %s", word, kind, fix)
	}
	owner, _, dotted := strings.Cut(kind, ".")
	if before, _, found := strings.Cut(kind, ".id."); found {
		owner = before + ".id"
	} else if !dotted || !isFlatCredential(owner) {
		return nil
	}
	return fmt.Errorf("%q asks for a field of %q, which has none, so oslo.policy would raise; compare %q itself", word, owner, owner)
}

// isFlatCredential reports whether name is a credential with no fields of its own.
func isFlatCredential(name string) bool {
	switch name {
	case "user_id", "username", "project_id", "tenant_id", "project_name", "domain_id", "is_admin", "roles":
		return true
	}
	return false
}

// literal returns Python's text form of a constant: a quoted word, a decimal
// number, True, False or None.
func literal(s string) (string, bool) {
	if s == "True" || s == "False" || s == "None" {
		return s, true
	}
	if quoted := strings.TrimPrefix(s, "u"); isQuoted(quoted) {
		inner := quoted[1 : len(quoted)-1]
		return inner, !strings.ContainsAny(inner, "\\\x00"+quoted[:1])
	}
	whole, fraction, isFloat := strings.Cut(strings.TrimPrefix(s, "-"), ".")
	const exactDigits = 15 // what a float64 holds
	switch {
	case !isInteger(whole) || len(s) > exactDigits:
		return "", false
	case !isFloat && whole == "0":
		return whole, true
	case !isFloat:
		return s, true
	case strings.Trim(fraction, "0123456789") != "":
		return "", false
	}
	number, _ := strconv.ParseFloat(s, 64) // its form was checked above
	if number == float64(int64(number)) {
		return strconv.FormatFloat(number, 'f', 1, 64), true
	}
	if -1e-4 < number && number < 1e-4 {
		return strconv.FormatFloat(number, 'e', -1, 64), true
	}
	return strconv.FormatFloat(number, 'f', -1, 64), true
}

func isInteger(s string) bool {
	return s == "0" || s != "" && s[0] != '0' && strings.Trim(s, "0123456789") == ""
}

const arithmetic = "-+*/|&"

// isAttribute reports whether s is a dotted name, or such names joined by
// what Python takes for arithmetic, as in "project-id".
func isAttribute(s string) bool {
	for first := true; ; first = false {
		end := strings.IndexAny(s, arithmetic)
		if end < 0 {
			end = len(s)
		}
		if !isDottedName(s[:end]) && (first || !isInteger(s[:end])) {
			return false
		}
		if end == len(s) {
			return true
		}
		s = s[end+1:]
	}
}

func isDottedName(s string) bool {
	for name := range strings.SplitSeq(s, ".") {
		if name == "" || isKeyword(name) {
			return false
		}
		for i, r := range name {
			if r != '_' && !unicode.IsLetter(r) && (i == 0 || r < '0' || r > '9') {
				return false
			}
		}
	}
	return true
}

func isKeyword(name string) bool {
	switch name {
	case "False", "None", "True", "and", "as", "assert", "async", "await", "break", "class", "continue", "def",
		"del", "elif", "else", "except", "finally", "for", "from", "global", "if", "import", "in", "is",
		"lambda", "nonlocal", "not", "or", "pass", "raise", "return", "try", "while", "with", "yield":
		return true
	}
	return false
}

// formatState is how Python's % operator ends. A later state outranks an earlier one.
type formatState uint8

const (
	formatDone    formatState = iota
	formatUnusual             // valid, but more than %(name)s and %%
	formatMissing             // the target lacks a field, which makes a check false
	formatBroken              // raises, at least for a field that is text
)

// interpolate applies Python's % operator to format and target. The text is
// meaningful only with formatDone. A nil target only checks the format.
func interpolate(format string, target map[string]string) (string, formatState) {
	if !strings.Contains(format, "%") {
		return format, formatDone
	}
	var out []byte
	state, first := formatDone, true
	for {
		before, after, found := strings.Cut(format, "%")
		if target != nil {
			out = append(out, before...)
		}
		if !found {
			return string(out), state
		}
		if strings.HasPrefix(after, "%") {
			out, format = append(out, '%'), after[1:]
			continue
		}
		key, keyed, after := cutKey(after)
		conversion, rest, ok := cutConversion(after)
		// Without a key the whole target is formatted, which works only once.
		if !ok || !keyed && !first {
			return "", formatBroken
		}
		if !keyed || conversion != "s" {
			state = max(state, formatUnusual)
		}
		value, present := target[key]
		if keyed && !present && target != nil {
			state = formatMissing
		}
		out, format, first = append(out, value...), rest, false
	}
}

// Fields lists the names that a rule's text has in the form %(name)s, in order.
func Fields(text string) []string {
	var fields []string
	for {
		_, after, found := strings.Cut(text, "%")
		if !found {
			return fields
		}
		key, keyed, rest := cutKey(after)
		if text = strings.TrimPrefix(rest, "%"); keyed {
			fields = append(fields, key)
		} else if strings.HasPrefix(after, "(") {
			return fields // The parenthesis is never closed.
		}
	}
}

// Roles lists the roles that the rule itself names, in lower case.
func (e Expr) Roles() []string {
	var roles []string
	for check := range e.checks() {
		if kind, role := check.sides(); (kind == "role" || kind == "roles") && role != "" && !strings.Contains(role, "%") {
			roles = append(roles, strings.ToLower(role))
		}
	}
	return roles
}

// cutKey takes a leading "(name)" off s. Parentheses nest within the name.
func cutKey(s string) (key string, found bool, rest string) {
	if !strings.HasPrefix(s, "(") {
		return "", false, s
	}
	depth := 0
	for i := range len(s) {
		switch s[i] {
		case '(':
			depth++
		case ')':
			if depth--; depth == 0 {
				return s[1:i], true, s[i+1:]
			}
		}
	}
	return "", false, s
}

// cutConversion takes flags, width, precision and a letter off s, if they can
// format text.
func cutConversion(s string) (conversion, rest string, ok bool) {
	const digits, longest = "0123456789", len("-999.999")
	rest = strings.TrimLeft(strings.TrimLeft(s, "-+#0"), digits)
	if strings.HasPrefix(rest, ".") {
		rest = strings.TrimLeft(rest[1:], digits)
	}
	n := len(s) - len(rest)
	if rest == "" || n > longest || !strings.ContainsAny(rest[:1], "sra") {
		return "", "", false
	}
	return s[:n+1], rest[1:], true
}

// Warnings describes each check that oslo.policy accepts but that is unlikely
// to do what its author meant, as "cause; fix".
func (e Expr) Warnings() []string {
	var warnings []string
	e.walk(func(check Expr) bool {
		if warning := check.warning(); warning != "" {
			warnings = append(warnings, fmt.Sprintf("%q %s", check.word, warning))
		}
		return true
	})
	return warnings
}

func (e Expr) warning() string {
	if e.op == opRemote {
		return "makes every check post the user's credentials to that URL and wait for it; portcullis never calls it, so test it yourself"
	}
	if e.op != opRole && e.op != opMatch {
		return ""
	}
	kind, value := e.sides()
	_, state := interpolate(value, nil)
	switch {
	case state == formatUnusual:
		return "formats its value in an unusual way; write %(name)s for a field of the target"
	case strings.ContainsFunc(value, func(r rune) bool { return !unicode.IsPrint(r) }):
		return "holds an invisible character; type it again"
	case value == "":
		return "compares with nothing; put the value straight after the colon"
	case isQuoted(value):
		return "compares with the quotes as well; remove them"
	case e.op == opRole && !strings.Contains(value, "%") && strings.ContainsAny(value, "(),*"):
		return `names one role, punctuation and all; join roles with "or", with a space on each side`
	case e.op == opRole:
		return ""
	case strings.EqualFold(kind, "role"), strings.EqualFold(kind, "rule"):
		return fmt.Sprintf("is never true, as letter case matters before the colon; write %q", strings.ToLower(kind)+":"+value)
	case kind == "is_admin" && (value == "true" || value == "false"):
		return "is never true, as Python spells its booleans True and False; write it so"
	case strings.ContainsAny(kind, arithmetic) && isAttribute(kind):
		return "is never true, as no credential has such a name; check its spelling"
	}
	return ""
}
