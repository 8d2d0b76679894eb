package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/oslo"
)

// The values of a Row's Access, beside OwnProject, OtherProjects and AllProjects.
const (
	NoAccess      = "none"
	UnknownAccess = "unknown"
)

// maxCells bounds a matrix to what a browser or a spreadsheet could still open.
const maxCells = 10_000_000

// Matrix is who may do what.
type Matrix struct {
	// Enforcer is "horizon", or the project whose own policy this is.
	Enforcer string         `json:"enforcer" yaml:"enforcer"`
	Scope    enforcer.Scope `json:"scope" yaml:"scope"`
	Domain   string         `json:"domain" yaml:"domain"`
	Implied  bool           `json:"implied" yaml:"implied"`
	// Roles name the columns. Roles that one user holds together are joined by "+".
	Roles []string `json:"roles" yaml:"roles"`
	Rules []Row    `json:"rules" yaml:"rules"`
}

// Row is one rule of a Matrix.
type Row struct {
	Service string `json:"service" yaml:"service"`
	Rule    string `json:"rule" yaml:"rule"`
	Text    string `json:"text" yaml:"text"`
	// Changed says that the rule, or one that it refers to, differs from before.
	Changed bool `json:"changed" yaml:"changed"`
	// Access says, for each of the Matrix's Roles in order, on whose objects the rule passes.
	Access []string `json:"access" yaml:"access"`
}

// MatrixOptions pick the rows and columns of a Matrix.
type MatrixOptions struct {
	// User is what every user tried is like, but for their roles and projects.
	User enforcer.User
	// Roles are the columns. None means the usual roles and each that a row names.
	Roles [][]string
	// Patterns keep only the rules that one of them matches, as for Match. None keeps all.
	Patterns []string
	// OnlyChanged keeps only the rules that are Changed.
	OnlyChanged bool
}

// NewMatrix evaluates the rules of after. Before is what they are compared with.
func NewMatrix(before, after enforcer.Policies, opts MatrixOptions) (Matrix, error) {
	m := Matrix{
		Enforcer: "horizon", Scope: cmp.Or(opts.User.Scope, enforcer.ProjectScope), Domain: opts.User.Domain, Implied: opts.User.Implied, Rules: []Row{},
	}
	if after.Behavior.API {
		m.Enforcer = after.Services[0].Project
	}
	var named []string
	services, matched := map[string]*enforcer.Rules{}, map[string]bool{}
	for _, service := range after.Services {
		c, err := compare(before, after, service, opts.User)
		if err != nil {
			return m, err
		}
		names := opts.pick(c, matched)
		for _, name := range names {
			m.Rules = append(m.Rules, Row{Service: service.Name, Rule: name, Text: c.next.Lookup(name).Text, Changed: c.changed[name]})
		}
		services[service.Name], named = c.next, sortedSet(named, rolesIn(c.next.Reachable(names...)))
	}
	if i := slices.IndexFunc(opts.Patterns, func(pattern string) bool { return !matched[pattern] }); i >= 0 {
		return m, fmt.Errorf("no rule matches %q; check its spelling", opts.Patterns[i])
	}
	users := opts.Roles
	if len(users) == 0 {
		// The usual roles come first, so that a wide matrix shows them without scrolling.
		users = slices.Collect(slices.Chunk(slices.Concat(usualRoles(), without(named, usualRoles()), []string{AnyOtherRole}), 1))
	}
	if len(users)*len(m.Rules) > maxCells {
		return m, fmt.Errorf("%d rules by %d roles is more than %d cells; narrow it with --changed, --rule or --roles", len(m.Rules), len(users), maxCells)
	}
	for _, roles := range users {
		m.Roles = append(m.Roles, strings.Join(roles, "+"))
	}
	for name, rules := range services {
		m.evaluate(name, rules, opts.User, users)
	}
	return m, nil
}

// pick lists the rules of one service that get a row, and notes the patterns that match any.
func (opts MatrixOptions) pick(c *comparison, matched map[string]bool) []string {
	var names []string
	if len(opts.Patterns) == 0 {
		names = c.next.Names()
	}
	for _, pattern := range opts.Patterns {
		if found := Match(c.next, pattern); len(found) > 0 {
			names, matched[pattern] = sortedSet(names, found), true
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return opts.OnlyChanged && !c.changed[name] })
}

// evaluate fills in the rows of one service.
func (m Matrix) evaluate(service string, rules *enforcer.Rules, user enforcer.User, users [][]string) {
	own := rules.Verdicts(user, users)
	user.OtherProject = true
	other := rules.Verdicts(user, users)
	for i := range m.Rules {
		if row := &m.Rules[i]; row.Service == service {
			row.Access = accessOf(own(row.Rule), other(row.Rule), len(users))
		}
	}
}

func accessOf(own, other oslo.Verdicts, users int) []string {
	access := make([]string, users)
	for u := range access {
		inOwn, inOther := own.Of(u), other.Of(u)
		if access[u] = cmp.Or(projectsOf(inOwn == oslo.Allow, inOther == oslo.Allow), NoAccess); inOwn == oslo.Unknown || inOther == oslo.Unknown {
			access[u] = UnknownAccess
		}
	}
	return access
}
