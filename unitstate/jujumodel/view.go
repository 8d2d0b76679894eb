package jujumodel

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/expose"
	"portcullis/unitstate/ports"
)

// View is a model as one machine sees it, less the other machines. It stays
// small however large the model is. The zero View follows no model.
type View struct {
	Name    string `json:"name"`
	Machine string `json:"machine"`
	Trust   Trust  `json:"trust"`
	// Units are those on this machine, sorted by name.
	Units []Unit `json:"units,omitempty"`
	// Spaces has only the spaces that these units are exposed to.
	Spaces expose.Spaces `json:"spaces,omitempty"`
	// Warnings say where the verdicts may not be what the operator expects.
	Warnings []string `json:"warnings,omitempty"`
}

// Following reports whether the machine follows a model.
func (v View) Following() bool { return v.Machine != "" }

// Host is a machine or container of the model, as a source of packets.
type Host struct {
	ID        string       `json:"id" yaml:"id"`
	Addresses []netip.Addr `json:"addresses,omitempty" yaml:"addresses,omitempty"`
	// Applications have a unit on it.
	Applications []string `json:"applications,omitempty" yaml:"applications,omitempty"`
	// Trusted hosts may reach every port.
	Trusted bool `json:"trusted,omitempty" yaml:"trusted,omitempty"`
}

// String gives "machine 2 (keystone, nrpe)".
func (h Host) String() string {
	if len(h.Applications) == 0 {
		return "machine " + h.ID
	}
	return fmt.Sprintf("machine %s (%s)", h.ID, strings.Join(h.Applications, ", "))
}

// View returns the model as a machine sees it, and its hosts, sorted. The
// endpoints that last knew of are kept for the ranges that are still open.
func (m *Model) View(machine string, trust Trust, last View) (View, []Host, error) {
	own, found := m.Machines[machine]
	if !found {
		return View{}, nil, fmt.Errorf("model %q has no machine %q among its %s; check the ID with: juju machines",
			m.Name, machine, diag.Count(len(m.Machines), "machine"))
	}
	view := View{Name: m.Name, Machine: machine, Trust: trust}
	related := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(own.Units)) {
		app := m.Applications[applicationOf(name)]
		unit := Unit{Name: name, Ranges: own.Units[name], Exposure: app.Exposure, Endpoints: app.Endpoints}
		if i := last.find(name); i >= 0 {
			unit.setListed(last.Units[i].Listed)
		}
		view.Units = append(view.Units, unit)
		for _, other := range app.Related {
			related[other] = true
		}
	}
	for _, name := range applicationsOf(own) {
		view.addApplication(name, m)
	}
	for _, name := range slices.Sorted(maps.Keys(m.Applications)) {
		cause := m.Applications[name].Error
		if cause == "" {
			continue
		}
		// Without its units, this machine would shut out those who should get in.
		wasHere := slices.ContainsFunc(last.Units, func(u Unit) bool { return applicationOf(u.Name) == name })
		if wasHere || trust == TrustRelated && related[name] {
			return View{}, nil, fmt.Errorf("the controller cannot describe application %q: %s; see: juju status %[1]s", name, cause)
		}
		view.warn("the controller cannot describe application %q, so any port of it here is exposed to nobody: %s", name, cause)
	}
	return view.Clone(), m.hosts(machine, trust, related), nil
}

// addApplication takes the spaces that a local application is exposed to, and its warnings.
func (v *View) addApplication(name string, m *Model) {
	app := m.Applications[name]
	if app.Offered {
		v.warn(`application %q is offered to other models, whose addresses Juju does not tell; list its consumers under "trusted" in the policy, or expose it to them`, name)
	}
	var spaces, cidrs []string
	for _, entry := range app.Exposure {
		spaces, cidrs = append(spaces, entry.Spaces...), append(cidrs, entry.CIDRs...)
	}
	for _, space := range sortedSet(spaces) {
		if len(m.Spaces[space]) == 0 {
			v.warn("application %q is exposed to space %q, which has no subnets and so lets nobody in", name, space)
			continue
		}
		if v.Spaces == nil {
			v.Spaces = expose.Spaces{}
		}
		v.Spaces[space] = m.Spaces[space]
	}
	for _, cidr := range sortedSet(cidrs) {
		if _, err := expose.ParseCIDR(cidr); err != nil {
			v.warn("application %q is exposed to %q, which is not a CIDR and so lets nobody in", name, cidr)
		}
	}
}

func (v *View) warn(format string, args ...any) {
	v.Warnings = append(v.Warnings, fmt.Sprintf(format, args...))
}

func (m *Model) hosts(own string, trust Trust, related map[string]bool) []Host {
	hosts := make([]Host, 0, len(m.Machines))
	for id, machine := range m.Machines {
		apps := applicationsOf(machine)
		trusted := trust == TrustModel || id == own || slices.ContainsFunc(apps, func(app string) bool { return related[app] })
		hosts = append(hosts, Host{ID: id, Addresses: machine.Addresses, Applications: apps, Trusted: trusted})
	}
	slices.SortFunc(hosts, func(a, b Host) int { return cmp.Or(cmp.Compare(len(a.ID), len(b.ID)), cmp.Compare(a.ID, b.ID)) })
	return hosts
}

// SetListed takes the endpoints of a unit's ranges from its own list of ports.
// The controller decides which ranges are open, so the list adds none.
func (v *View) SetListed(unit string, listed ports.Opened) {
	if i := v.find(unit); i >= 0 {
		v.Units[i].setListed(listed)
	}
}

func (v View) find(unit string) int {
	return slices.IndexFunc(v.Units, func(u Unit) bool { return u.Name == unit })
}

// Clone returns a copy that shares nothing with v that can be changed.
func (v View) Clone() View {
	v.Units, v.Spaces, v.Warnings = slices.Clone(v.Units), maps.Clone(v.Spaces), slices.Clone(v.Warnings)
	for i := range v.Units {
		v.Units[i] = v.Units[i].clone()
	}
	for name, subnets := range v.Spaces {
		v.Spaces[name] = slices.Clone(subnets)
	}
	return v
}

func applicationOf(unit string) string {
	app, _, _ := strings.Cut(unit, "/")
	return app
}

func applicationsOf(machine Machine) []string {
	var apps []string
	for unit := range machine.Units {
		apps = append(apps, applicationOf(unit))
	}
	return sortedSet(apps)
}

// sortedSet sorts items in place, and removes repeats.
func sortedSet(items []string) []string {
	slices.Sort(items)
	return slices.Compact(items)
}
