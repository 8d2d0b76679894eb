package jinja

import (
	"math"
	"math/bits"
	"slices"
	"strings"
)

// applyOperator applies an arithmetic operator, or "~".
func applyOperator(r *run, op string, left, right Value) Value {
	if op == "~" {
		return String(toString(r, left) + toString(r, right))
	}
	if isNumber(left) && isNumber(right) {
		a, wholeLeft := asInt(left)
		b, wholeRight := asInt(right)
		if oneOf(op, "/ // %") && !isTrue(r, right) {
			r.fail("division by zero; test the divisor first")
		}
		if wholeLeft && wholeRight && op != "/" {
			return integerOperation(r, op, a, b)
		}
		return finiteFloat(r, floatOperation(r, op, asFloat(r, left), asFloat(r, right)))
	}
	if result := sequenceOperation(r, op, left, right); result != nil {
		return result
	}
	for _, v := range []Value{left, right} {
		if is[undefined](v) {
			panic(misuse(r, "compute with", v))
		}
	}
	panic(r.fault(`cannot apply %q to %s and %s; convert one with "| int", "| string" or "| list", or join text with "~"`,
		op, left.kind(), right.kind()))
}

// sequenceOperation applies op to strings, lists and tuples. It returns nil if it does not apply.
func sequenceOperation(r *run, op string, left, right Value) Value {
	if op == "*" && isNumber(left) {
		left, right = right, left
	}
	text, isText := left.(String)
	items, isSequence := sequence(left)
	_, isCount := asInt(right)
	switch {
	case op == "%" && isText:
		return percentFormat(r, string(text), right)
	case op == "+" && isText && is[String](right):
		return text + String(toString(r, right))
	case op == "+" && isSequence && left.kind() == right.kind():
		return sameKind(left, slices.Concat(itemsOf(r, left), itemsOf(r, right)))
	case op == "*" && isText && isCount:
		return String(repeat(r, string(text), asWhole(r, right)))
	case op == "*" && isSequence && isCount:
		times := max(0, asWhole(r, right))
		r.spendItems(len(items) * times)
		return sameKind(left, slices.Repeat(items, times*count(len(items) > 0)))
	}
	return nil
}

func repeat(r *run, text string, times int) string {
	times = max(0, times)
	r.reserve(len(text) * times)
	return strings.Repeat(text, times)
}

// integerOperation applies op as Python does. For a division, b is not 0.
func integerOperation(r *run, op string, a, b int64) Int {
	var result int64
	fits := true
	switch op {
	case "+":
		result = a + b
		fits = (result > a) == (b > 0)
	case "-":
		result = a - b
		fits = (result < a) == (b > 0)
	case "*":
		result = a * b
		high, low := bits.Mul64(magnitude(a), magnitude(b))
		fits = high == 0 && low <= math.MaxInt64
	case "//":
		result = a/b - int64(count(a%b != 0 && (a < 0) != (b < 0)))
		fits = a != math.MinInt64 || b != -1
	case "%":
		if result = a % b; result != 0 && (result < 0) != (b < 0) {
			result += b
		}
	default:
		return integerPower(r, a, b)
	}
	if !fits {
		panic(r.unsupported("an integer of more than 64 bits"))
	}
	return Int(result)
}

func integerPower(r *run, base, exponent int64) Int {
	// Jinja2 itself gets a negative base right only when the exponent is a constant.
	if base < 0 || exponent < 0 {
		panic(r.unsupported(`"**" with a negative number`))
	}
	result := Int(1)
	for range min(exponent, 64) {
		result = integerOperation(r, "*", int64(result), base)
	}
	return result
}

func magnitude(n int64) uint64 {
	if n < 0 {
		return -uint64(n)
	}
	return uint64(n)
}

// floatOperation applies op as Python does. For a division, b is not 0.
func floatOperation(r *run, op string, a, b float64) float64 {
	switch op {
	case "+":
		return a + b
	case "-":
		return a - b
	case "*":
		return a * b
	case "/":
		return a / b
	case "**":
		panic(r.unsupported(`"**" with a float`))
	}
	remainder := math.Mod(a, b)
	quotient := math.Round((a - remainder) / b)
	if math.Abs(quotient) >= 1<<50 {
		panic(r.unsupported("%q with floats this far apart", op))
	}
	if remainder != 0 && (remainder < 0) != (b < 0) {
		remainder, quotient = remainder+b, quotient-1
	}
	if op == "%" {
		return math.Copysign(remainder, b)
	}
	return math.Copysign(quotient, a/b)
}

func applySign(r *run, v Value, negative bool) Value {
	if f, ok := v.(Float); ok {
		return f * Float(1-2*count(negative))
	}
	n, ok := asInt(v)
	if !ok {
		panic(misuse(r, "put a sign on", v))
	}
	return integerOperation(r, "*", n, int64(1-2*count(negative)))
}

func asInt(v Value) (int64, bool) {
	switch v := v.(type) {
	case Int:
		return int64(v), true
	case Bool:
		return int64(count(v)), true
	}
	return 0, false
}

func isNumber(v Value) bool { return is[Int](v) || is[Bool](v) || is[Float](v) }

// asFloat returns the number v as a float, if that loses nothing.
func asFloat(r *run, v Value) float64 {
	if f, ok := v.(Float); ok {
		return float64(finiteFloat(r, float64(f)))
	}
	n, ok := asInt(v)
	if !ok {
		panic(misuse(r, "compute with", v))
	}
	if magnitude(n) > 1<<53 {
		panic(r.unsupported("using an integer of more than 53 bits as a float"))
	}
	return float64(n)
}

func isFinite(f float64) bool { return !math.IsInf(f, 0) && !math.IsNaN(f) }

func finiteFloat(r *run, f float64) Float {
	if !isFinite(f) {
		panic(r.unsupported("a float that is not finite"))
	}
	return Float(f)
}

// truncate is Python's int() of a float.
func truncate(r *run, f float64) Int {
	if math.Abs(f) < 1<<63 {
		return Int(f)
	}
	panic(r.unsupported("an integer of more than 64 bits"))
}
