package oslo

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// Verdict is a rule's answer. The order of the values makes "and" their
// minimum and "or" their maximum.
type Verdict uint8

const (
	// Deny means that the rule is false.
	Deny Verdict = iota
	// Unknown means that the answer rests on something that is not evaluated
	// here: an http: check, an unusual % format, or a cycle.
	Unknown
	// Allow means that the rule is true.
	Allow
)

// String returns "deny", "unknown" or "allow".
func (v Verdict) String() string { return [...]string{"deny", "unknown", "allow"}[v] }

// MarshalText writes the verdict as String does.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

func verdictOf(holds bool) Verdict {
	if holds {
		return Allow
	}
	return Deny
}

// Request says who asks, and about what. Values are in Python's text form, as
// rules compare them: "True", "None", "1".
type Request struct {
	Roles       []string
	Credentials map[string]string // by dotted path, such as "token.domain.id"
	Target      map[string]string // by the name in %(name)s
	// IsAdmin, unless empty, is the rule whose verdict the credential is_admin
	// holds, such as "role:admin" or "rule:context_is_admin".
	IsAdmin string
	// LooseIsAdmin reads is_admin checks as Nova does: "true" in any letter case
	// asks for an administrator, and any other value for someone who is not.
	LooseIsAdmin bool
	// Undefined is the verdict of a name that nothing decides. It should be
	// Unknown when the set lacks some of the service's rules.
	Undefined Verdict
}

// Step is one part of a rule with its verdict, and the parts that led to it.
// Parts that oslo.policy would not reach are left out.
type Step struct {
	Check   string  `json:"check" yaml:"check"`
	Verdict Verdict `json:"verdict" yaml:"verdict"`
	Reason  string  `json:"reason,omitempty" yaml:"reason,omitempty"`
	Steps   []Step  `json:"steps,omitempty" yaml:"steps,omitempty"`
}

// All yields the step and those below it in order, each with its depth.
func (s Step) All() iter.Seq2[int, Step] {
	return func(yield func(int, Step) bool) { s.walk(0, yield) }
}

func (s Step) walk(depth int, yield func(int, Step) bool) bool {
	return yield(depth, s) && !slices.ContainsFunc(s.Steps, func(part Step) bool { return !part.walk(depth+1, yield) })
}

// Truth returns "true", "false" or "?", padded to one width.
func (s Step) Truth() string {
	return [...]string{Deny: "false", Unknown: "?    ", Allow: "true "}[s.Verdict]
}

// Summary returns the check, with its reason in brackets if it has one.
func (s Step) Summary() string {
	if s.Reason == "" {
		return s.Check
	}
	return s.Check + "  [" + s.Reason + "]"
}

// Evaluator answers for one request, and works each rule out only once. It is
// not safe for concurrent use, and neither are two evaluators of one Set.
type Evaluator struct {
	set     *Set
	request Request
	known   map[*Definition]Verdict
	depth   int
	isAdmin Verdict
	// assume, unless nil, gives the verdict of every check but "rule:", "@" and "!".
	assume func(check Expr) Verdict
}

// Evaluator returns an evaluator of the set's rules for request.
func (s *Set) Evaluator(request Request) *Evaluator {
	if request.Target == nil {
		request.Target = map[string]string{}
	}
	ev := &Evaluator{set: s, request: request, known: map[*Definition]Verdict{}}
	if request.IsAdmin != "" {
		ev.isAdmin = s.Evaluator(request.withoutIsAdmin()).evaluate(parseLeniently(request.IsAdmin), nil)
	}
	return ev
}

// IsAdmin returns the verdict of the request's IsAdmin, or Deny if it has none.
func (ev *Evaluator) IsAdmin() Verdict { return ev.isAdmin }

// withoutIsAdmin is the request as it is while is_admin is being worked out.
func (r Request) withoutIsAdmin() Request {
	r.IsAdmin = ""
	return r
}

// Verdict evaluates the rule called name. As in oslo.policy, a name that is
// not defined stands for the default rule, and is Undefined without one.
func (ev *Evaluator) Verdict(name string) Verdict {
	return ev.named(name, nil)
}

// Explain evaluates as Verdict does, and shows the way to the answer. A rule
// that is reached twice is spelt out the first time only.
func (ev *Evaluator) Explain(name string) Step {
	clear(ev.known)
	step := Step{Check: "rule:" + name}
	step.Verdict = ev.named(name, &step)
	return step
}

// named evaluates a rule of the set, filling in step unless it is nil.
func (ev *Evaluator) named(name string, step *Step) Verdict {
	def := ev.set.Resolve(name)
	if def == nil {
		step.because("no such rule")
		return ev.request.Undefined
	}
	if verdict, ok := ev.known[def]; ok {
		step.because("as above")
		return verdict
	}
	if ev.depth > MaxDepth {
		step.because("nested too deeply")
		return Unknown
	}
	if step != nil {
		step.Reason = def.Origin()
		if def.Name != name {
			step.Reason = fmt.Sprintf("no such rule, so %q decides; %s", def.Name, step.Reason)
		}
	}
	ev.known[def] = Unknown // what a cycle comes back to
	ev.depth++
	verdict := ev.part(def.expr(), step)
	ev.depth--
	ev.known[def] = verdict
	return verdict
}

// part evaluates e, adding it to the steps of parent unless that is nil.
func (ev *Evaluator) part(e Expr, parent *Step) Verdict {
	if parent == nil {
		return ev.evaluate(e, nil)
	}
	step := Step{Check: e.String()}
	step.Verdict = ev.evaluate(e, &step)
	parent.Steps = append(parent.Steps, step)
	return step.Verdict
}

func (ev *Evaluator) evaluate(e Expr, step *Step) Verdict {
	switch e.op {
	case opAlways:
		step.because("everyone")
		return Allow
	case opNever:
		step.because("nobody")
		return Deny
	case opRule:
		_, name := e.sides()
		return ev.named(name, step)
	case opNot:
		return Allow - ev.part(e.args[0], step)
	case opAnd:
		verdict := Allow
		for i := 0; i < len(e.args) && verdict != Deny; i++ {
			verdict = min(verdict, ev.part(e.args[i], step))
		}
		return verdict
	case opOr:
		verdict := Deny
		for i := 0; i < len(e.args) && verdict != Allow; i++ {
			verdict = max(verdict, ev.part(e.args[i], step))
		}
		return verdict
	default:
		if ev.assume != nil {
			return ev.assume(e)
		}
		return ev.request.compare(e, ev.isAdmin, step)
	}
}

// compare evaluates a check that refers to no other rule.
func (r Request) compare(e Expr, isAdmin Verdict, step *Step) Verdict {
	if e.op == opRemote {
		step.because("the URL is not called")
		return Unknown
	}
	kind, format := e.sides()
	want, state := interpolate(format, r.Target)
	switch state {
	case formatMissing:
		step.because("the target has no such field")
		return Deny
	case formatUnusual, formatBroken:
		step.because("this % format is not evaluated")
		return Unknown
	case formatDone:
	}
	if e.op == opRole {
		want = strings.ToLower(want)
		return verdictOf(slices.ContainsFunc(r.Roles, func(role string) bool { return strings.ToLower(role) == want }))
	}
	if kind == "roles" {
		return verdictOf(slices.Contains(r.Roles, want))
	}
	have, ok := literal(kind)
	if !ok {
		have, ok = r.Credentials[kind]
	}
	if kind == "is_admin" && r.IsAdmin != "" {
		if isAdmin == Unknown {
			step.because("it rests on " + r.IsAdmin)
			return Unknown
		}
		if have, ok = pythonBool(isAdmin == Allow), true; r.LooseIsAdmin {
			want = pythonBool(strings.EqualFold(want, "true"))
		}
	}
	switch {
	case !ok:
		step.because("the user has no such credential")
	case step != nil && have == want:
		step.Reason = "both are " + have
	case step != nil:
		step.Reason = have + " is not " + want
	}
	return verdictOf(ok && have == want)
}

func pythonBool(value bool) string {
	if value {
		return "True"
	}
	return "False"
}

func (s *Step) because(reason string) {
	if s != nil {
		s.Reason = reason
	}
}
