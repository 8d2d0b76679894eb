package unitstate

import (
	"maps"
	"net/netip"
	"slices"

	"portcullis/unitstate/expose"
	"portcullis/unitstate/ports"
)

// Clone returns a copy that shares nothing with s that can be changed.
func (s *State) Clone() *State {
	c := *s
	c.Applications = cloneMap(s.Applications, func(a *Application) *Application { return clonePointer(a, Application.clone) })
	c.Units = cloneMap(s.Units, func(u *Unit) *Unit { return clonePointer(u, Unit.clone) })
	c.Relations = cloneSlice(s.Relations, cloneRelation)
	c.Spaces = cloneSpaces(s.Spaces)
	c.Firewall = s.Firewall.clone()
	c.Overrides = maps.Clone(s.Overrides)
	c.SecretValues = s.SecretValues.clone()
	c.Undo = cloneSlice(s.Undo, Undo.clone)
	return &c
}

func (a Application) clone() Application {
	a.Charm.Endpoints = slices.Clone(a.Charm.Endpoints)
	a.Charm.Resources = maps.Clone(a.Charm.Resources)
	a.Charm.Storage = maps.Clone(a.Charm.Storage)
	a.Resources = maps.Clone(a.Resources)
	a.ResourceSources = maps.Clone(a.ResourceSources)
	a.Exposure = cloneExposure(a.Exposure)
	return a
}

func (u Unit) clone() Unit {
	names := make([]string, 0, len(u.Ports)) // one allocation serves thousands of ranges
	u.Ports = cloneSlice(u.Ports, func(e ports.Entry) ports.Entry {
		names = append(names[len(names):], e.Endpoints...)
		e.Endpoints = slices.Clip(names)
		return e
	})
	u.Guarded = slices.Clone(u.Guarded)
	u.Storage = slices.Clone(u.Storage)
	u.Pending = slices.Clone(u.Pending)
	u.Failure = clonePointer(u.Failure, func(f Failure) Failure { return f })
	u.Applied = clonePointer(u.Applied, func(in Inputs) Inputs {
		in.Resources = maps.Clone(in.Resources)
		return in
	})
	return u
}

func (f Firewall) clone() Firewall {
	f.Policy, f.Model = f.Policy.clone(), f.Model.Clone()
	f.Unconfirmed = clonePointer(f.Unconfirmed, func(p Unconfirmed) Unconfirmed {
		p.Earlier.Firewall = p.Earlier.Firewall.clone()
		p.Earlier.Spaces = cloneSpaces(p.Earlier.Spaces)
		p.Earlier.Exposure = cloneMap(p.Earlier.Exposure, cloneExposure)
		p.Earlier.Guarded = cloneMap(p.Earlier.Guarded, slices.Clone[ports.Set])
		p.Earlier.Undo = cloneSlice(p.Earlier.Undo, Undo.clone)
		return p
	})
	return f
}

func (p StoredPolicy) clone() StoredPolicy {
	p.Spaces = slices.Clone(p.Spaces)
	p.Names = cloneMap(p.Names, slices.Clone[[]netip.Addr])
	return p
}

func (u Undo) clone() Undo {
	u.Exposure = cloneMap(u.Exposure, cloneExposure)
	u.Spaces = clonePointer(u.Spaces, cloneSpaces)
	u.Policy = clonePointer(u.Policy, StoredPolicy.clone)
	return u
}

func cloneSpaces(s expose.Spaces) expose.Spaces { return cloneMap(s, slices.Clone[[]netip.Prefix]) }

func cloneExposure(s expose.Settings) expose.Settings {
	return cloneMap(s, func(e expose.Entry) expose.Entry {
		e.Spaces, e.CIDRs = slices.Clone(e.Spaces), slices.Clone(e.CIDRs)
		return e
	})
}

func cloneMap[M ~map[string]V, V any](m M, clone func(V) V) M {
	m = maps.Clone(m)
	for key, value := range m {
		m[key] = clone(value)
	}
	return m
}

func cloneSlice[S ~[]E, E any](s S, clone func(E) E) S {
	s = slices.Clone(s)
	for i := range s {
		s[i] = clone(s[i])
	}
	return s
}

func clonePointer[T any](p *T, clone func(T) T) *T {
	if p == nil {
		return nil
	}
	return new(clone(*p))
}
