package jinja

// findTest returns the test of that name, or fails at the given place.
func findTest(at position, name string) filter {
	if holds := typeTest(name); holds != nil {
		return plain(func(r *run, v Value) Value {
			if (is[*view](v) || is[*loop](v)) && oneOf(name, "sequence iterable") {
				panic(misuse(r, "test the type of", v))
			}
			return Bool(holds(v))
		})
	}
	if op := comparisonTest(name); op != "" {
		return func(r *run, v Value, args arguments) Value {
			return Bool(compareValues(r, op, v, bindArguments(r, args, "/other")[0]))
		}
	}
	switch name {
	case "even", "odd":
		return plain(func(r *run, v Value) Value { return hasRemainder(r, v, Int(2), count(name == "odd")) })
	case "divisibleby":
		return func(r *run, v Value, args arguments) Value {
			return hasRemainder(r, v, bindArguments(r, args, "num")[0], 0)
		}
	case "sameas":
		return func(r *run, v Value, args arguments) Value {
			other := bindArguments(r, args, "other")[0]
			if !isNone(other) && !is[Bool](other) {
				panic(r.unsupported("sameas with %s", other.kind()))
			}
			return Bool(v == other)
		}
	}
	panic(at.unsupported("the test %q", name))
}

// hasRemainder reports whether dividing v leaves the given remainder.
func hasRemainder(r *run, v, divisor Value, remainder int) Bool {
	if !isNumber(v) {
		panic(misuse(r, "divide", v))
	}
	return Bool(equal(r, applyOperator(r, "%", v, divisor), Int(remainder)))
}

func typeTest(name string) func(Value) bool {
	switch name {
	case "defined":
		return func(v Value) bool { return !is[undefined](v) }
	case "undefined":
		return is[undefined]
	case "none":
		return isNone
	case "boolean":
		return is[Bool]
	case "true", "false":
		return func(v Value) bool { return v == Bool(name == "true") }
	case "integer":
		return is[Int]
	case "float":
		return is[Float]
	case "number":
		return isNumber
	case "string":
		return func(v Value) bool { return is[String](v) || is[markup](v) }
	case "mapping":
		return is[*Dict]
	case "sequence", "iterable":
		return func(v Value) bool {
			return is[String](v) || is[markup](v) || is[*List](v) || is[tuple](v) || is[*Dict](v) || is[undefined](v)
		}
	}
	return nil
}

// comparisonTest returns the operator that a test stands for, or "".
func comparisonTest(name string) string {
	for _, names := range [...][2]string{
		{"==", "eq equalto"}, {"!=", "ne"}, {"<", "lt lessthan"}, {"<=", "le"}, {">", "gt greaterthan"}, {">=", "ge"}, {"in", "in"},
	} {
		if name == names[0] || oneOf(name, names[1]) {
			return names[0]
		}
	}
	return ""
}
