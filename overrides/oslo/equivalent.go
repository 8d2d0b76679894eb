package oslo

import "strings"

// maxEquivalentChecks bounds Equivalent, which tries every mix of true and false checks.
const maxEquivalentChecks = 14

// Equivalent reports whether two rules give the same verdict to everyone, with
// their references followed in the set. It treats different checks as
// independent, and gives up on rules that have many, so false only means that
// they were not shown to be the same.
func (s *Set) Equivalent(a, b string) bool {
	first, second := parseLeniently(a), parseLeniently(b)
	if first.String() == second.String() {
		return true
	}
	// Each check gets a bit of truths when it is first reached. A higher bit is
	// false until then, so the loop has covered it once it ends.
	bits, truths := map[string]int{}, 0
	ev := s.Evaluator(Request{Undefined: Unknown})
	ev.assume = func(check Expr) Verdict {
		word := check.word
		if check.op == opRole && !strings.Contains(word, "%") {
			word = strings.ToLower(word)
		}
		if _, seen := bits[word]; !seen {
			bits[word] = len(bits)
		}
		return verdictOf(truths>>bits[word]&1 == 1)
	}
	for ; truths < 1<<len(bits); truths++ {
		clear(ev.known)
		verdict := ev.evaluate(first, nil)
		if verdict == Unknown || verdict != ev.evaluate(second, nil) || len(bits) > maxEquivalentChecks {
			return false
		}
	}
	return true
}
