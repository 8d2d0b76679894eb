package oslo

import (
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
}

// Step is one part of a rule with its verdict, and the parts that led to it.
// Parts that oslo.policy would not reach are left out.
type Step struct {
	Check   string  `json:"check" yaml:"check"`
	Verdict Verdict `json:"verdict" yaml:"verdict"`
	Reason  string  `json:"reason,omitempty" yaml:"reason,omitempty"`
	Steps   []Step  `json:"steps,omitempty" yaml:"steps,omitempty"`
}

// Evaluator answers for one request, and works each rule out only once. It is
// not safe for concurrent use, and neither are two evaluators of one Set.
type Evaluator struct {
	// Undefined is the verdict of a name that nothing decides. Set it to Unknown
	// when the set lacks some of the service's rules.
	Undefined Verdict

	set     *Set
	request Request
	known   map[*Definition]Verdict
	depth   int
}

// Evaluator returns an evaluator of the set's rules for request.
func (s *Set) Evaluator(request Request) *Evaluator {
	if request.Target == nil {
		request.Target = map[string]string{}
	}
	return &Evaluator{set: s, request: request, known: map[*Definition]Verdict{}}
}

// Verdict evaluates the rule called name. As in oslo.policy, a name that is
// not defined stands for the rule "default", and is Undefined without one.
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
		return ev.Undefined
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
			step.Reason = `no such rule, so "default" decides; ` + step.Reason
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
	case opRemote:
		step.because("the URL is not called")
		return Unknown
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
		return ev.compare(e, step)
	}
}

// compare evaluates a role check or a generic one.
func (ev *Evaluator) compare(e Expr, step *Step) Verdict {
	kind, format := e.sides()
	want, state := interpolate(format, ev.request.Target)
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
		return verdictOf(slices.ContainsFunc(ev.request.Roles, func(role string) bool { return strings.ToLower(role) == want }))
	}
	if kind == "roles" {
		return verdictOf(slices.Contains(ev.request.Roles, want))
	}
	have, ok := literal(kind)
	if !ok {
		have, ok = ev.request.Credentials[kind]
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

func (s *Step) because(reason string) {
	if s != nil {
		s.Reason = reason
	}
}
