package review

import (
	"slices"
	"strings"

	"portcullis/overrides/horizon"
	"portcullis/overrides/oslo"
)

// AnyOtherRole stands for every role that a rule does not name.
const AnyOtherRole = "*"

// The projects in which a AffectedUser holds.
const (
	OwnProject    = "own"
	OtherProjects = "other"
	AllProjects   = "all"
)

const (
	// maxTogether is how many roles one user is tried with at most, and
	// maxCombined the most roles that a rule may name for that to be done.
	maxTogether = 3
	maxCombined = 10
	// maxEvaluators bounds the evaluators that are kept for the next rule.
	maxEvaluators = 1000
)

// AffectedUser is a kind of user for whom a rule's verdict changes.
type AffectedUser struct {
	// Roles are held together. Several are listed only where none of them
	// changes in the same way by itself.
	Roles []string `json:"roles" yaml:"roles"`
	// Projects says on whose objects: OwnProject, OtherProjects or AllProjects.
	Projects string `json:"projects" yaml:"projects"`
}

// comparison holds one service's rules before and after.
type comparison struct {
	old, next *oslo.Set
	opts      Options
	byRoles   map[string]evaluators // by roles
}

// evaluators evaluates for one set of roles: in their own project and in another,
// before and after.
type evaluators [2]struct{ old, next *oslo.Evaluator }

// move is how a verdict changes.
type move uint8

const (
	stays move = iota
	gains
	loses
	unknown
)

// moves are a move in the user's own project, and one in another.
type moves [2]move

func newComparison(old, next *oslo.Set, opts Options) *comparison {
	return &comparison{old: old, next: next, opts: opts, byRoles: map[string]evaluators{}}
}

// affectedUsers tries the rule with the usual roles, with each role that it names
// before or after, and with combinations of the latter.
func (c *comparison) affectedUsers(name string) (gained, lost, undecided []AffectedUser) {
	named := sortedSet(namedRoles(c.old, name), namedRoles(c.next, name))
	var users [][]string
	for _, role := range append(sortedSet(named, []string{"admin", "member", "reader"}), AnyOtherRole) {
		users = append(users, []string{role})
	}
	if len(named) <= maxCombined {
		users = append(users, combinations(named)...)
	}
	affected := map[move][]AffectedUser{gains: {}, loses: {}, unknown: {}}
	for _, roles := range users {
		moved := c.try(name, roles)
		for _, m := range []move{gains, loses, unknown} {
			who := AffectedUser{Roles: roles, Projects: moved.projects(m)}
			if who.Projects != "" && !slices.ContainsFunc(affected[m], who.followsFrom) {
				affected[m] = append(affected[m], who)
			}
		}
	}
	return affected[gains], affected[loses], affected[unknown]
}

// followsFrom reports whether s only repeats what other says of fewer roles.
func (s AffectedUser) followsFrom(other AffectedUser) bool {
	return (other.Projects == AllProjects || other.Projects == s.Projects) &&
		!slices.ContainsFunc(other.Roles, func(role string) bool { return !slices.Contains(s.Roles, role) })
}

func (ms moves) projects(m move) string {
	switch {
	case ms[0] == m && ms[1] == m:
		return AllProjects
	case ms[0] == m:
		return OwnProject
	case ms[1] == m:
		return OtherProjects
	}
	return ""
}

func (c *comparison) try(name string, roles []string) moves {
	var moved moves
	for i, side := range c.evaluatorsFor(roles) {
		old, next := c.verdict(c.old, side.old, name), c.verdict(c.next, side.next, name)
		switch {
		case old == oslo.Unknown || next == oslo.Unknown:
			moved[i] = unknown
		case next > old:
			moved[i] = gains
		case next < old:
			moved[i] = loses
		}
	}
	return moved
}

func (c *comparison) verdict(set *oslo.Set, ev *oslo.Evaluator, name string) oslo.Verdict {
	if !c.opts.ForService && set.Resolve(name) == nil {
		return oslo.Allow // as Horizon does
	}
	return ev.Verdict(name)
}

func (c *comparison) evaluatorsFor(roles []string) evaluators {
	key := strings.Join(roles, " ")
	t, ok := c.byRoles[key]
	if ok {
		return t
	}
	if c.opts.Implied {
		roles = horizon.Implied(roles)
	}
	for i := range t {
		request := horizon.User{Roles: roles, Domain: c.opts.Domain, OtherProject: i == 1}.Request()
		t[i].old, t[i].next = c.old.Evaluator(request), c.next.Evaluator(request)
		if c.opts.ForService {
			t[i].old.Undefined, t[i].next.Undefined = oslo.Unknown, oslo.Unknown
		}
	}
	if len(c.byRoles) >= maxEvaluators {
		clear(c.byRoles)
	}
	c.byRoles[key] = t
	return t
}

// namedRoles lists the roles in a rule and in all that it refers to.
func namedRoles(set *oslo.Set, name string) []string {
	var roles []string
	seen := map[*oslo.Definition]bool{nil: true}
	for queue := []string{name}; len(queue) > 0; queue = queue[1:] {
		if def := set.Resolve(queue[0]); !seen[def] {
			seen[def] = true
			roles, queue = append(roles, def.Roles()...), append(queue, def.References()...)
		}
	}
	return slices.DeleteFunc(roles, func(role string) bool { return role == AnyOtherRole })
}

// combinations lists the sets of two to maxTogether of the sorted roles,
// smaller ones first.
func combinations(roles []string) [][]string {
	sets := slices.Collect(slices.Chunk(roles, 1))
	for i := 0; i < len(sets) && len(sets[i]) < maxTogether; i++ {
		for _, role := range roles {
			if set := sets[i]; role > set[len(set)-1] {
				sets = append(sets, append(slices.Clip(set), role))
			}
		}
	}
	return sets[len(roles):]
}

func sortedSet(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}
