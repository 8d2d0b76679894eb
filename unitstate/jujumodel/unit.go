package jujumodel

import (
	"maps"
	"slices"

	"portcullis/unitstate/expose"
	"portcullis/unitstate/ports"
)

// Unit is a unit on this machine.
type Unit struct {
	Name string `json:"name"`
	// Ranges are open, on the controller's word. It does not tell their endpoints.
	Ranges []ports.Range `json:"ranges,omitempty"`
	// Listed has those of the ranges whose endpoints the unit itself has told.
	Listed ports.Opened `json:"listed,omitempty"`
	// Exposure and Endpoints are its application's.
	Exposure  expose.Settings `json:"exposure,omitempty"`
	Endpoints []string        `json:"endpoints,omitempty"`
}

func (u *Unit) setListed(listed ports.Opened) {
	u.Listed = slices.DeleteFunc(slices.Clone(listed), func(open ports.Entry) bool {
		_, found := slices.BinarySearchFunc(u.Ranges, open.Range, ports.Compare)
		return !found
	})
}

func (u Unit) clone() Unit {
	u.Ranges, u.Listed, u.Exposure, u.Endpoints = slices.Clone(u.Ranges), slices.Clone(u.Listed), maps.Clone(u.Exposure), slices.Clone(u.Endpoints)
	for i := range u.Listed {
		u.Listed[i].Endpoints = slices.Clone(u.Listed[i].Endpoints)
	}
	for endpoint, entry := range u.Exposure {
		u.Exposure[endpoint] = expose.Entry{Spaces: slices.Clone(entry.Spaces), CIDRs: slices.Clone(entry.CIDRs)}
	}
	return u
}

// Port is an open range, and who may reach it from outside the model.
type Port struct {
	Unit  string
	Range ports.Range
	// Endpoints is empty until the unit has told them.
	Endpoints []string
	// Exposed is whether its application is, on any endpoint.
	Exposed bool
	// Sources are CIDRs, sorted as text. Ports may share them.
	Sources []string
}

// Ports returns every open range on the machine, by unit and then by range.
func (v View) Ports() []Port {
	var all []Port
	for _, unit := range v.Units {
		listed := unit.Listed
		for i, r := range unit.Ranges {
			port := Port{Unit: unit.Name, Range: r, Exposed: len(unit.Exposure) > 0}
			if len(listed) > 0 && listed[0].Range == r {
				port.Endpoints, listed = listed[0].Endpoints, listed[1:]
			}
			switch {
			case i > 0 && slices.Equal(port.Endpoints, all[len(all)-1].Endpoints):
				port.Sources = all[len(all)-1].Sources
			case len(port.Endpoints) == 0:
				port.Sources = unit.exposedOnEveryEndpoint(v.Spaces)
			default:
				port.Sources = unit.exposedOn(v.Spaces, port.Endpoints...)
			}
			all = append(all, port)
		}
	}
	return all
}

// exposedOn returns the sources that may reach a range which is open on these endpoints.
func (u Unit) exposedOn(spaces expose.Spaces, endpoints ...string) []string {
	return slices.Clip(slices.DeleteFunc(u.Exposure.Sources(ports.Entry{Endpoints: endpoints}, spaces), func(source string) bool {
		_, err := expose.ParseCIDR(source)
		return err != nil
	}))
}

// exposedOnEveryEndpoint returns the sources that may reach a range whatever its endpoints are.
func (u Unit) exposedOnEveryEndpoint(spaces expose.Spaces) []string {
	endpoints := u.Endpoints
	if len(endpoints) == 0 {
		// The range may then be on one that has an entry, or on any other.
		endpoints = append(slices.Collect(maps.Keys(u.Exposure)), expose.AllEndpoints)
	}
	common := u.exposedOn(spaces, endpoints[0])
	for _, endpoint := range endpoints[1:] {
		// Two CIDRs that overlap are nested, so what they share is the narrower one.
		sources := u.exposedOn(spaces, endpoint)
		common = sortedSet(append(within(common, sources), within(sources, common)...))
	}
	return slices.Clip(common)
}

// within returns those of sources that lie inside one of others.
func within(sources, others []string) []string {
	beyond := expose.Beyond(sources, others)
	return slices.DeleteFunc(slices.Clone(sources), func(source string) bool { return slices.Contains(beyond, source) })
}
