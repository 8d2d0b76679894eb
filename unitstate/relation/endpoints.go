package relation

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"portcullis/unitstate"
	"portcullis/unitstate/diag"
)

// JujuInfo names the endpoint that every charm provides without declaring it, and its interface.
const JujuInfo = "juju-info"

// ErrExists refuses a relation that is there already.
var ErrExists = errors.New("already exists")

// end is an endpoint of a local application.
type end struct {
	app string
	unitstate.Endpoint
}

func (e end) implicit() bool {
	return e.Name == JujuInfo && e.Interface == JujuInfo && e.Role == unitstate.Provider
}

// Split reads "APP" or "APP:ENDPOINT".
func Split(name string) (app, endpoint string, err error) {
	app, endpoint, named := strings.Cut(name, ":")
	if app == "" || named && endpoint == "" {
		return "", "", diag.Hinted(fmt.Errorf("invalid endpoint %q", name), "write APP or APP:ENDPOINT")
	}
	return app, endpoint, nil
}

// ends returns the endpoints that "APP[:ENDPOINT]" may mean, of those that can be related to another application.
func ends(s *unitstate.State, name string) ([]end, error) {
	appName, wanted, err := Split(name)
	if err != nil {
		return nil, err
	}
	app, err := s.Application(appName)
	if err != nil {
		return nil, err
	}
	if err := unitstate.NotAdopted(appName, app); err != nil {
		return nil, err
	}
	var found []end
	var known []string
	for _, e := range app.Charm.Endpoints.With(unitstate.Endpoint{Name: JujuInfo, Role: unitstate.Provider, Interface: JujuInfo}) {
		if e.Role == unitstate.Peer && e.Name == wanted {
			return nil, diag.Hinted(errors.New("no relations found"), name+" is a peer endpoint, whose relation exists from deploy")
		}
		if e.Role != unitstate.Provider && e.Role != unitstate.Requirer {
			continue
		}
		if known = append(known, e.Name); wanted == "" || wanted == e.Name {
			found = append(found, end{appName, e})
		}
	}
	if len(found) == 0 {
		return nil, diag.Hinted(fmt.Errorf("application %q has no %q relation", appName, wanted), diag.Suggest(wanted, known))
	}
	return found, nil
}

// Add relates the two endpoints that a and b name, each as "APP[:ENDPOINT]". Update follows.
func Add(s *unitstate.State, a, b string) (*unitstate.Relation, error) {
	pair, err := infer(s, a, b)
	if err != nil {
		return nil, err
	}
	r := newRelation(pair[:]...)
	if err := checkNew(s, r, pair[:]...); err != nil {
		return nil, err
	}
	insert(s, r)
	return r, nil
}

// infer returns the one pair of endpoints that fits. juju-info is chosen only if no other does.
func infer(s *unitstate.State, a, b string) ([2]end, error) {
	first, err := ends(s, a)
	if err != nil {
		return [2]end{}, err
	}
	second, err := ends(s, b)
	if err != nil {
		return [2]end{}, err
	}
	var pairs, declared [][2]end
	var keys []string
	hint := fmt.Sprintf("one side must provide an interface that the other requires: %s; %s", describe(first), describe(second))
	for _, x := range first {
		for _, y := range second {
			if x.Interface == "" || x.Interface != y.Interface || x.Role == y.Role {
				continue
			}
			switch r := newRelation(x, y); {
			case x.app == y.app:
				hint = "an application cannot be related to itself; its units meet on a peer endpoint"
			case r.Scope == unitstate.ContainerScope && !s.Applications[x.app].Charm.Subordinate && !s.Applications[y.app].Charm.Subordinate:
				hint = fmt.Sprintf(`%q has "scope: container", so one of its applications must be a subordinate`, r)
			default:
				if pairs, keys = append(pairs, [2]end{x, y}), append(keys, fmt.Sprintf("%q", r)); !x.implicit() && !y.implicit() {
					declared = append(declared, [2]end{x, y})
				}
			}
		}
	}
	switch {
	case len(pairs) == 0:
		return [2]end{}, diag.Hinted(errors.New("no relations found"), hint)
	case len(pairs) == 1:
		return pairs[0], nil
	case len(declared) == 1:
		return declared[0], nil
	}
	return [2]end{}, ambiguous(a+" "+b, keys)
}

func ambiguous(query string, keys []string) error {
	slices.Sort(keys)
	return diag.Hinted(fmt.Errorf("ambiguous relation: %q could refer to %s", query, strings.Join(keys, "; ")), "name the endpoints, as APP:ENDPOINT")
}

// describe says what the endpoints of one application provide and require.
func describe(ends []end) string {
	var parts []string
	for _, e := range ends {
		if !e.implicit() || len(ends) == 1 {
			parts = append(parts, fmt.Sprintf("%s:%s %s %q", e.app, e.Name, e.Role, e.Interface))
		}
	}
	return strings.Join(parts, ", ")
}

func newRelation(ends ...end) *unitstate.Relation {
	r := &unitstate.Relation{Interface: ends[0].Interface}
	for _, e := range ends {
		r.Sides = append(r.Sides, &unitstate.Side{Application: e.app, Endpoint: e.Name, Role: e.Role})
		if e.Scope == unitstate.ContainerScope {
			r.Scope = e.Scope
		}
	}
	if r.Sides[0].Role == unitstate.Provider {
		slices.Reverse(r.Sides)
	}
	return r
}

// checkNew refuses a relation that exists, or that is one too many for a local endpoint.
func checkNew(s *unitstate.State, r *unitstate.Relation, local ...end) error {
	for _, other := range s.Relations {
		if other.String() != r.String() {
			continue
		}
		if other.Removing {
			return diag.Hinted(fmt.Errorf("cannot add relation %q: relation %[1]s is dying, but not yet removed", r),
				"see which unit holds it up with: portcullis status")
		}
		return fmt.Errorf("cannot add relation %q: relation %[1]s %w", r, ErrExists)
	}
	for _, e := range local {
		if e.Limit > 0 && len(on(s, e.app, e.Name)) >= e.Limit {
			return diag.Hinted(fmt.Errorf("cannot add relation %q: establishing a new relation for %s:%s would exceed its maximum relation limit of %d", r, e.app, e.Name, e.Limit),
				"remove one first, with: portcullis remove-relation")
		}
	}
	return nil
}

func insert(s *unitstate.State, r *unitstate.Relation) {
	r.ID = s.NextRelation
	s.NextRelation++
	s.Relations = append(s.Relations, r)
}

// Named returns the relation that the arguments of remove-relation mean: two of
// "APP[:ENDPOINT]", or an ID.
func Named(s *unitstate.State, names ...string) (*unitstate.Relation, error) {
	var found []*unitstate.Relation
	var keys []string
	for _, r := range s.Relations {
		if isNamed(r, names) {
			found, keys = append(found, r), append(keys, fmt.Sprintf("%q", r))
		}
	}
	switch query := strings.Join(names, " "); {
	case len(found) == 0:
		return nil, diag.Hinted(fmt.Errorf("relation matching %q not found", query), "list the relations with: portcullis status")
	case len(found) > 1:
		return nil, ambiguous(query, keys)
	case found[0].IsPeer():
		return nil, diag.Hinted(fmt.Errorf("cannot destroy relation %q: is a peer relation", found[0]), "it goes with its application")
	}
	return found[0], nil
}

func isNamed(r *unitstate.Relation, names []string) bool {
	if len(names) == 1 {
		id, err := ParseID(names[0])
		return err == nil && id == r.ID
	}
	is := func(side int, name string) bool {
		return name == r.Sides[side].Application || name == r.Sides[side].String()
	}
	return !r.IsPeer() && (is(0, names[0]) && is(1, names[1]) || is(0, names[1]) && is(1, names[0]))
}

// FitCharm prepares the application's relations for another version of its charm.
// Peer relations that it lacks are dropped; any other that it would break is an error.
func FitCharm(s *unitstate.State, app string, charm unitstate.Charm) error {
	var dropped []*unitstate.Relation
	for _, r := range s.Relations {
		own, _ := r.SidesOf(app)
		if own == nil {
			continue
		}
		fits := own.Endpoint == JujuInfo && own.Role == unitstate.Provider || slices.ContainsFunc(charm.Endpoints, func(e unitstate.Endpoint) bool {
			return e.Name == own.Endpoint && e.Role == own.Role && (r.IsPeer() || e.Interface == r.Interface)
		})
		switch {
		case r.IsPeer() && !fits:
			dropped = append(dropped, r)
		case !fits, !r.IsPeer() && charm.Subordinate != s.Applications[app].Charm.Subordinate:
			return diag.Hinted(fmt.Errorf("cannot upgrade application %q to charm %q: would break relation %q", app, charm.Name, r),
				"remove it first, with: portcullis remove-relation "+r.String())
		}
	}
	s.Relations = slices.DeleteFunc(s.Relations, func(r *unitstate.Relation) bool { return slices.Contains(dropped, r) })
	forgetFailures(s)
	return nil
}
