package unitstate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/expose"
	"portcullis/unitstate/policy"
)

// Expose replaces the entry of each endpoint, or the one for all endpoints when
// none is given. It returns warnings where the result may not be what was
// meant. On error nothing has changed.
func (s *State) Expose(name string, endpoints, spaces, cidrs []string) ([]string, error) {
	app, err := s.Application(name)
	if err != nil {
		return nil, err
	}
	for _, space := range spaces {
		if err := s.Spaces.Check(space); err != nil {
			return nil, err
		}
	}
	if err := app.Charm.CheckEndpoints(endpoints); err != nil {
		return nil, err
	}
	entry, err := expose.NewEntry(spaces, cidrs)
	if err != nil {
		return nil, diag.Hinted(err, expose.CIDRHint)
	}
	if len(endpoints) == 0 {
		endpoints = []string{expose.AllEndpoints}
	}
	if app.Exposure == nil {
		app.Exposure = expose.Settings{}
	}
	for _, endpoint := range endpoints {
		app.Exposure[endpoint] = entry
	}
	return ExposureWarnings(s, name, endpoints), nil
}

// ExposureWarnings says where the entries of these endpoints may not do what was meant.
func ExposureWarnings(s *State, name string, endpoints []string) []string {
	if s.Applications[name] == nil {
		return nil
	}
	var warnings []string
	for _, endpoint := range endpoints {
		for _, cidr := range s.Applications[name].Exposure[endpoint].CIDRs {
			if warning := policy.WidenedPrefix(cidr); warning != "" && !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
			}
		}
		for _, empty := range emptySpacesOf(s, name, endpoint) {
			warnings = append(warnings, empty.String())
		}
		warnings = append(warnings, reachWarnings(s, name, endpoint)...)
	}
	return warnings
}

// RemoveSpace removes a space, unless the firewall policy trusts it: that may
// be all that lets its operators in.
func (s *State) RemoveSpace(name string) error {
	if slices.Contains(s.Firewall.Policy.Spaces, name) {
		return fmt.Errorf("the firewall policy trusts space %q; load a policy without it first", name)
	}
	return s.Spaces.Remove(name)
}

// EmptySpace is an exposure that lets nobody in, as its space has no subnets or is gone.
type EmptySpace struct {
	Application, Endpoint, Space string
	Gone                         bool
}

// Cause says what is wrong.
func (e EmptySpace) Cause() string {
	subject, fault := fmt.Sprintf("endpoint %q of application %q is", e.Endpoint, e.Application), "contains no subnets"
	if e.Endpoint == expose.AllEndpoints {
		subject = fmt.Sprintf("all endpoints of application %q are", e.Application)
	}
	if e.Gone {
		fault = "no longer exists"
	}
	return fmt.Sprintf("%s exposed to space %q which %s; it lets nobody in", subject, e.Space, fault)
}

// Fix returns the command that gives the space a subnet.
func (e EmptySpace) Fix() string {
	if e.Gone {
		return "portcullis add-space " + e.Space + " CIDR"
	}
	return "portcullis move-to-space " + e.Space + " CIDR"
}

func (e EmptySpace) String() string { return e.Cause() + " until: " + e.Fix() }

// EmptySpaces returns every exposure to a space that is empty or gone.
func EmptySpaces(s *State) []EmptySpace {
	var all []EmptySpace
	for _, name := range s.ApplicationNames() {
		for _, endpoint := range slices.Sorted(maps.Keys(s.Applications[name].Exposure)) {
			all = append(all, emptySpacesOf(s, name, endpoint)...)
		}
	}
	return all
}

func emptySpacesOf(s *State, name, endpoint string) []EmptySpace {
	var empty []EmptySpace
	for _, space := range s.Applications[name].Exposure[endpoint].Spaces {
		if len(s.Spaces[space]) == 0 {
			empty = append(empty, EmptySpace{Application: name, Endpoint: endpoint, Space: space, Gone: s.Spaces.Check(space) != nil})
		}
	}
	return empty
}

// reachWarnings tells of an entry that covers no open range, and of ranges on
// all endpoints that stay open to more than a named entry lets in.
func reachWarnings(s *State, name, endpoint string) []string {
	exposure := s.Applications[name].Exposure
	named := endpoint != expose.AllEndpoints
	var wider, beyond []string
	covered := false
	for _, rule := range ingressOf(s, name) {
		covered = covered || !named || rule.OnAll() || slices.Contains(rule.Endpoints, endpoint)
		if named && rule.OnAll() {
			if beyond = expose.Beyond(rule.Sources, exposure[endpoint].Sources(s.Spaces)); len(beyond) > 0 {
				wider = append(wider, rule.Range.String())
			}
		}
	}
	switch {
	case !covered && named:
		return []string{fmt.Sprintf("application %q has no port open on endpoint %q; the setting takes effect when its charm opens one", name, endpoint)}
	case !covered:
		return []string{fmt.Sprintf("application %q has no open port; the setting takes effect when its charm opens one", name)}
	case len(wider) > 0:
		return []string{fmt.Sprintf("%s: open on all endpoints, so still reachable from %s whatever endpoint %q allows; narrow the application's other entries too",
			strings.Join(wider, ", "), strings.Join(beyond, ","), endpoint)}
	}
	return nil
}

// Unexpose removes the entries of the endpoints, or all entries when none is
// given. It warns of each range that more addresses can now reach, because the
// entry for all endpoints took it over. On error nothing has changed.
func (s *State) Unexpose(name string, endpoints []string) ([]string, error) {
	app, err := s.Application(name)
	if err != nil {
		return nil, err
	}
	if err := app.Charm.CheckEndpoints(endpoints); err != nil {
		return nil, err
	}
	for _, endpoint := range endpoints {
		if _, ok := app.Exposure[endpoint]; !ok {
			return nil, diag.Hinted(fmt.Errorf("endpoint %q is not exposed", endpoint),
				"it has no entry of its own; see the entries with: portcullis show-application "+name)
		}
	}
	before := ingressOf(s, name)
	maps.DeleteFunc(app.Exposure, func(endpoint string, _ expose.Entry) bool {
		return len(endpoints) == 0 || slices.Contains(endpoints, endpoint)
	})
	var warnings []string
	for i, rule := range ingressOf(s, name) {
		if gained := expose.Beyond(rule.Sources, before[i].Sources); len(gained) > 0 {
			warnings = append(warnings, fmt.Sprintf("%s is now reachable from %s, as the entry for all endpoints covers it; to undo this: portcullis rollback",
				rule.Range, strings.Join(gained, ",")))
		}
	}
	return warnings, nil
}

func ingressOf(s *State, app string) []Ingress {
	return slices.DeleteFunc(s.Ingress(), func(rule Ingress) bool { return ApplicationOf(rule.Unit) != app })
}

// WhyUnreachable says why exposure lets nobody reach a range that has no sources.
func WhyUnreachable(s *State, rule Ingress) string {
	exposure := s.Applications[ApplicationOf(rule.Unit)].Exposure
	if len(exposure) == 0 {
		return "not exposed"
	}
	var empty []string
	for _, entry := range exposure.Entries(rule.Entry) {
		empty = append(empty, entry.Spaces...)
	}
	if len(empty) > 0 {
		slices.Sort(empty)
		return "no subnets in space " + strings.Join(slices.Compact(empty), ", ")
	}
	return "not exposed on endpoint " + strings.Join(rule.Endpoints, ", ")
}
