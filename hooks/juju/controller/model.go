package controller

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"portcullis/unitstate"
	"portcullis/unitstate/expose"
	"portcullis/unitstate/jujumodel"
	"portcullis/unitstate/ports"
)

// PeerInterface is the interface of our own charm's peer relation. The charm is
// left out of a model, since it would relate every machine to every other.
const PeerInterface = "portcullis-model"

// Model returns the part of the replies that bears on firewalls. It is pure.
func (r *Replies) Model() (*jujumodel.Model, error) {
	if r.Status.Machines == nil || r.Status.Applications == nil {
		return nil, errors.New(`the status is incomplete: it needs both "machines" and "applications"`)
	}
	m := &jujumodel.Model{
		Name: r.Status.Model.Name, Machines: make(map[string]jujumodel.Machine, len(r.Status.Machines)),
		Applications: map[string]jujumodel.Application{}, Spaces: expose.Spaces{},
	}
	addMachines(m, r.Status.Machines)
	related, ours := relationsOf(r.Status.Relations)
	offered := map[string]bool{}
	for _, offer := range r.Status.Offers {
		offered[offer.Application] = true
	}
	for name, app := range r.Status.Applications {
		if ours[name] {
			continue
		}
		described := jujumodel.Application{Exposure: exposureOf(app), Related: sortedSet(related[name]), Offered: offered[name]}
		if app.Err != nil {
			described.Error = cmp.Or(app.Err.Message, "no reason was given")
		}
		if app.Exposed {
			endpoints := slices.AppendSeq(slices.Collect(maps.Keys(app.Bindings)), maps.Keys(app.ExposedEndpoints))
			if len(app.Bindings) > 0 { // without them, an entry's name is not all of the endpoints
				described.Endpoints = slices.DeleteFunc(sortedSet(endpoints), func(name string) bool { return name == expose.AllEndpoints })
			}
		}
		m.Applications[name] = described
		if err := errors.Join(addUnits(m, app.Units, "", ours), addSpaces(m, described.Exposure, r.Spaces)); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func addMachines(m *jujumodel.Model, machines map[string]machine) {
	for id, machine := range machines {
		addresses := appendAddresses(nil, machine.Addresses)
		for _, link := range machine.Interfaces {
			addresses = appendAddresses(addresses, link.Addresses)
		}
		slices.SortFunc(addresses, netip.Addr.Compare)
		m.Machines[id] = jujumodel.Machine{Addresses: slices.Compact(addresses)}
		addMachines(m, machine.Containers)
	}
}

// appendAddresses leaves out what no packet from another machine comes from,
// such as the host name by which a manual machine was added.
func appendAddresses(to []netip.Addr, texts []string) []netip.Addr {
	for _, text := range texts {
		addr, _ := netip.ParseAddr(text)
		if addr = addr.Unmap().WithZone(""); addr.IsGlobalUnicast() || addr.IsLinkLocalUnicast() {
			to = append(to, addr)
		}
	}
	return to
}

// relationsOf returns the applications that each one can see on other machines, and those that are our charm.
func relationsOf(relations []relation) (related map[string][]string, ours map[string]bool) {
	related, ours = map[string][]string{}, map[string]bool{}
	for _, r := range relations {
		if len(r.Endpoints) == 0 || r.Scope == "container" {
			continue
		}
		a, b := r.Endpoints[0].Application, r.Endpoints[len(r.Endpoints)-1].Application
		related[a], related[b] = append(related[a], b), append(related[b], a)
		if r.Interface == PeerInterface && len(r.Endpoints) == 1 {
			ours[a] = true
		}
	}
	return related, ours
}

func exposureOf(app application) expose.Settings {
	switch {
	case !app.Exposed:
		return nil
	case len(app.ExposedEndpoints) == 0:
		return expose.Settings{expose.AllEndpoints: {CIDRs: []string{expose.AnyIPv4, expose.AnyIPv6}}}
	}
	settings := expose.Settings{}
	for endpoint, to := range app.ExposedEndpoints {
		settings[endpoint] = expose.Entry{Spaces: sortedSet(to.Spaces), CIDRs: sortedSet(to.CIDRs)}
	}
	return settings
}

// addUnits puts units on their machines. Subordinates go on their principal's.
func addUnits(m *jujumodel.Model, units map[string]unit, principal string, ours map[string]bool) error {
	for name, u := range units {
		app, _, valid := unitstate.SplitUnit(name)
		if !valid {
			return fmt.Errorf("the status has a unit named %q, which Juju would not allow", name)
		}
		id := cmp.Or(principal, u.Machine)
		machine, placed := m.Machines[id]
		if !placed || ours[app] {
			continue
		}
		var ranges []ports.Range
		for _, text := range u.OpenedPorts {
			r, err := ports.Parse(text)
			if err != nil {
				return fmt.Errorf("the status has a bad port for %s: %w", name, err)
			}
			ranges = append(ranges, r)
		}
		slices.SortFunc(ranges, ports.Compare)
		if machine.Units == nil {
			machine.Units = map[string][]ports.Range{}
			m.Machines[id] = machine
		}
		machine.Units[name] = slices.Compact(ranges)
		if err := addUnits(m, u.Subordinates, id, ours); err != nil {
			return err
		}
	}
	return nil
}

// addSpaces adds the subnets of the spaces that an application is exposed to.
func addSpaces(m *jujumodel.Model, settings expose.Settings, spaces Spaces) error {
	for _, entry := range settings {
		if len(entry.Spaces) > 0 && len(spaces.Results) == 0 { // every model has at least one
			return fmt.Errorf("the list of spaces is missing, and an application is exposed to space %q", entry.Spaces[0])
		}
		for _, space := range spaces.Results {
			if !slices.Contains(entry.Spaces, space.Name) {
				continue
			}
			if space.Err != nil {
				return fmt.Errorf("the controller cannot list the subnets of space %q: %s", space.Name, space.Err.Message)
			}
			subnets := make([]netip.Prefix, len(space.Subnets))
			for i, subnet := range space.Subnets {
				var err error
				if subnets[i], err = expose.ParseCIDR(subnet.CIDR); err != nil {
					return fmt.Errorf("space %q has a bad subnet: %w", space.Name, err)
				}
			}
			slices.SortFunc(subnets, netip.Prefix.Compare)
			m.Spaces[space.Name] = slices.Compact(subnets)
		}
	}
	return nil
}

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }
