package oslo

import "strings"

// Verdicts are one rule's verdicts for the users of a Group.
type Verdicts struct {
	// usual is the verdict of every user who is not in except.
	usual  Verdict
	except map[int]Verdict
}

// Everyone returns the Verdicts in which all users get v.
func Everyone(v Verdict) Verdicts { return Verdicts{usual: v} }

// Of returns the verdict of the user at an index in the Group.
func (v Verdicts) Of(user int) Verdict {
	if verdict, ok := v.except[user]; ok {
		return verdict
	}
	return v.usual
}

func (v *Verdicts) set(user int, verdict Verdict) {
	if verdict == v.usual {
		return
	}
	if v.except == nil {
		v.except = map[int]Verdict{}
	}
	v.except[user] = verdict
}

// apply returns the Verdicts with f applied to each.
func (v Verdicts) apply(f func(Verdict) Verdict) Verdicts {
	out := Everyone(f(v.usual))
	for user, verdict := range v.except {
		out.set(user, f(verdict))
	}
	return out
}

// Or gives each user the more allowing of their verdicts in v and in other.
func (v Verdicts) Or(other Verdicts) Verdicts {
	out := Everyone(max(v.usual, other.usual))
	for _, except := range []map[int]Verdict{v.except, other.except} {
		for user := range except {
			out.set(user, max(v.Of(user), other.Of(user)))
		}
	}
	return out
}

// Group evaluates for many users who differ only in their roles. A check costs
// nothing for the users who lack its role, so a rule that names n roles takes
// time in proportion to n for n users, where an Evaluator for each would take n².
// It is not safe for concurrent use.
type Group struct {
	set     *Set
	request Request
	users   [][]string
	holders map[string][]int // users by role, in lower case
	known   map[*Definition]Verdicts
	depth   int
	isAdmin *Verdicts // nil until a check needs it
}

// Group returns a Group of users, who each make request with their own roles.
func (s *Set) Group(request Request, users [][]string) *Group {
	if request.Roles = nil; request.Target == nil {
		request.Target = map[string]string{}
	}
	g := &Group{set: s, request: request, users: users, holders: map[string][]int{}, known: map[*Definition]Verdicts{}}
	for user, roles := range users {
		for _, role := range roles {
			role = strings.ToLower(role)
			g.holders[role] = append(g.holders[role], user)
		}
	}
	return g
}

// Verdicts gives each user what Evaluator.Verdict would.
func (g *Group) Verdicts(name string) Verdicts {
	def := g.set.Resolve(name)
	if def == nil {
		return Everyone(g.request.Undefined)
	}
	if verdicts, ok := g.known[def]; ok {
		return verdicts
	}
	if g.depth > MaxDepth {
		return Everyone(Unknown)
	}
	g.known[def] = Everyone(Unknown) // what a cycle comes back to
	g.depth++
	verdicts := g.evaluate(def.expr())
	g.depth--
	g.known[def] = verdicts
	return verdicts
}

// IsAdmin gives each user the verdict of the request's IsAdmin, which must not be empty.
func (g *Group) IsAdmin() Verdicts {
	if g.isAdmin == nil {
		g.isAdmin = new(g.set.Group(g.request.withoutIsAdmin(), g.users).evaluate(parseLeniently(g.request.IsAdmin)))
	}
	return *g.isAdmin
}

func (g *Group) evaluate(e Expr) Verdicts {
	switch e.op {
	case opAlways:
		return Everyone(Allow)
	case opNever:
		return Everyone(Deny)
	case opRule:
		_, name := e.sides()
		return g.Verdicts(name)
	case opNot:
		return g.evaluate(e.args[0]).apply(func(v Verdict) Verdict { return Allow - v })
	case opAnd:
		return g.combine(e.args, Deny)
	case opOr:
		return g.combine(e.args, Allow)
	default:
		return g.compare(e)
	}
}

// combine evaluates "and", in which one Deny decides, or "or", in which one Allow does.
func (g *Group) combine(parts []Expr, decisive Verdict) Verdicts {
	// usual counts the parts by their usual verdict, and changes corrects that for each user.
	var usual [3]int
	changes := map[int][3]int{}
	for _, part := range parts {
		verdicts := g.evaluate(part)
		usual[verdicts.usual]++
		for user, verdict := range verdicts.except {
			change := changes[user]
			change[verdicts.usual]--
			change[verdict]++
			changes[user] = change
		}
	}
	outcome := func(change [3]int) Verdict {
		switch {
		case usual[decisive]+change[decisive] > 0:
			return decisive
		case usual[Unknown]+change[Unknown] > 0:
			return Unknown
		}
		return Allow - decisive
	}
	combined := Everyone(outcome([3]int{}))
	for user, change := range changes {
		combined.set(user, outcome(change))
	}
	return combined
}

func (g *Group) compare(e Expr) Verdicts {
	kind, format := e.sides()
	if kind == "is_admin" && g.request.IsAdmin != "" {
		return g.IsAdmin().apply(func(isAdmin Verdict) Verdict { return g.request.compare(e, isAdmin, nil) })
	}
	verdicts := Everyone(g.request.compare(e, Deny, nil))
	if kind == "role" || kind == "roles" {
		role, _ := interpolate(format, g.request.Target)
		request := g.request
		for _, user := range g.holders[strings.ToLower(role)] {
			request.Roles = g.users[user]
			verdicts.set(user, request.compare(e, Deny, nil))
		}
	}
	return verdicts
}
