package oslo

import "slices"

// MaxChecks is how many checks one rule may come to once its references are
// followed. oslo.policy remembers no answer, so a few dozen rules that each
// use the next one twice would keep it busy for years.
const MaxChecks = 100_000

// FaultKind is a way in which references go wrong.
type FaultKind uint8

const (
	// Cycle is a ring of rules that refer to each other.
	Cycle FaultKind = iota
	// TooDeep is a rule that nests more than MaxDepth levels.
	TooDeep
	// TooLarge is a rule that comes to more than MaxChecks checks.
	TooLarge
)

// Fault is a rule whose references oslo.policy would raise or hang on.
type Fault struct {
	Kind FaultKind
	// Rules is the ring of a Cycle, in order. For the other kinds it is the
	// chain of references that leads to the excess, which is in the last.
	Rules []*Definition
}

// links is what Faults has found out about one definition.
type links struct {
	state         uint8
	depth, checks int32
}

const (
	unvisited = iota
	visiting
	sound
	faulty // already reported, or refers to a rule that was
)

// Faults follows the references of the rules in files, which must be among
// the set's, and then those of every other rule. It looks inside "not" too.
// Each fault is returned once, by the first call that finds it; rules
// that only lead to a fault are not listed.
func (s *Set) Faults(files []*File) []Fault {
	w := linkWalk{set: s}
	for _, file := range files {
		for _, def := range s.Winners(file) {
			if len(w.faults) >= maxProblems {
				return w.faults
			}
			w.visit(def)
		}
	}
	var rest []string
	for i := range s.all {
		if def := &s.all[i]; def.links.state == unvisited && len(w.faults) < maxProblems && s.winner(i) == def {
			rest = append(rest, def.Name)
		}
	}
	slices.Sort(rest)
	for _, name := range rest {
		w.visit(s.byName[name])
	}
	return w.faults
}

type linkWalk struct {
	set    *Set
	path   []*Definition
	faults []Fault
}

func (w *linkWalk) visit(def *Definition) links {
	switch {
	case def.links.state == visiting:
		w.faults = append(w.faults, Fault{Cycle, slices.Clone(w.path[slices.Index(w.path, def):])})
		return links{state: faulty}
	case def.links.state != unvisited:
		return def.links
	}
	w.path = append(w.path, def)
	def.links.state = visiting
	found := links{state: sound, depth: MaxDepth + 1}
	if len(w.path) <= MaxDepth {
		found = w.follow(def.measured())
	}
	if found.state == sound && (found.depth > MaxDepth || found.checks > MaxChecks) {
		kind := TooLarge
		if found.depth > MaxDepth {
			kind = TooDeep
		}
		w.faults = append(w.faults, Fault{kind, slices.Clone(w.path)})
		found.state = faulty
	}
	w.path = w.path[:len(w.path)-1]
	def.links = found
	return found
}

// follow adds to a rule's own size that of the rules that it refers to.
func (w *linkWalk) follow(own shape) links {
	total := links{state: sound, checks: own.checks}
	for _, name := range own.names() {
		if def := w.set.Resolve(name); def != nil {
			part := w.visit(def)
			total = links{max(total.state, part.state), max(total.depth, part.depth), min(total.checks+part.checks, MaxChecks+1)}
		}
	}
	total.depth += own.depth
	return total
}

// shape is the size of one rule, not counting those that it refers to. The
// zero shape is one not yet measured.
type shape struct {
	references    *[]string // a pointer is smaller than a slice, and most rules have none
	depth, checks int32
}

func (s shape) names() []string {
	if s.references == nil {
		return nil
	}
	return *s.references
}

func shapeOf(e Expr) shape {
	var s shape
	s.measure(e, 1)
	return s
}

func (s *shape) measure(e Expr, depth int32) {
	s.depth = max(s.depth, depth)
	if len(e.args) == 0 {
		s.checks++
	}
	if e.op == opRule {
		_, name := e.sides()
		if s.references == nil {
			s.references = new([]string)
		}
		*s.references = append(*s.references, name)
	}
	for _, arg := range e.args {
		s.measure(arg, depth+1)
	}
}
