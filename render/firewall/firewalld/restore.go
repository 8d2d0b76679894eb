package firewalld

import (
	"maps"
	"reflect"
	"slices"

	"github.com/godbus/dbus/v5"
)

// restore undoes a reload, which turned was into base. Whatever has been set
// since, which is where now differs from base, stays. So does a zone, policy or
// ipset that was lacks. One failure does not stop the rest.
func (b *bus) restore(was, base, now snapshot) {
	var first error
	try := func(method string, args ...any) {
		if b.do(mainPath, method, args...); first == nil {
			first = b.err
		}
		b.err = nil
	}
	for name, have := range now.IPSets {
		if had, ok := was.IPSets[name]; ok {
			if wanted := merge(had, base.IPSets[name], have); !sameItems(wanted, have) {
				try("ipset.setEntries", name, wanted)
			}
		}
	}
	// An interface or a source can be in one zone only, so it leaves before it joins.
	for name, have := range now.Zones {
		for _, key := range []string{keyInterfaces, keySources} {
			had, ok := was.Zones[name]
			bound := have.Words[key]
			if leaving := without(bound, merge(had.Words[key], base.Zones[name].Words[key], bound)); ok && len(leaving) > 0 {
				try("zone.setZoneSettings2", name, settings{key: dbus.MakeVariant(without(bound, leaving))})
			}
		}
	}
	update := func(method string, was, base, now map[string]options) {
		for name, have := range now {
			if had, ok := was[name]; ok {
				for _, lost := range lostSettings(had, base[name], have) {
					try(method, name, lost)
				}
			}
		}
	}
	update("zone.setZoneSettings2", was.Zones, base.Zones, now.Zones)
	update("policy.setPolicySettings", was.Policies, base.Policies, now.Policies)
	for _, c := range missing(was.Chains, base.Chains, now.Chains) {
		try("direct.addChain", c.Family, c.Table, c.Chain)
	}
	for _, r := range missing(was.Rules, base.Rules, now.Rules) {
		try("direct.addRule", r.Family, r.Table, r.Chain, r.Priority, r.Args)
	}
	for _, p := range missing(was.Passthroughs, base.Passthroughs, now.Passthroughs) {
		try("direct.addPassthrough", p.Family, p.Args)
	}
	b.err = first
}

// lostSettings returns the updates that restore one zone or policy.
func lostSettings(was, base, now options) []settings {
	var updates []settings
	for _, key := range keysOf(was.Switches, base.Switches) {
		if on := was.Switches[key]; on != base.Switches[key] && on != now.Switches[key] {
			updates = append(updates, settings{key: dbus.MakeVariant(on)})
		}
	}
	return slices.Concat(updates, lostItems(was.Words, base.Words, now.Words),
		lostItems(was.Ports, base.Ports, now.Ports), lostItems(was.Forwards, base.Forwards, now.Forwards))
}

// lostItems returns the updates that restore some lists. firewalld adds the items
// of one update in any order, so a short list gets an update for each.
func lostItems[T comparable](was, base, now map[string][]T) (updates []settings) {
	const short = 50
	for _, key := range keysOf(was, base) {
		wanted := merge(was[key], base[key], now[key])
		lost := without(wanted, now[key])
		for i := 1; i < len(lost) && len(lost) <= short; i++ {
			updates = append(updates, settings{key: dbus.MakeVariant(without(wanted, lost[i:]))})
		}
		if !sameItems(wanted, now[key]) {
			updates = append(updates, settings{key: dbus.MakeVariant(wanted)})
		}
	}
	return updates
}

// merge returns was, with the changes that turn base into now.
func merge[T comparable](was, base, now []T) []T {
	return append(without(was, without(base, now)), without(without(now, base), was)...)
}

func keysOf[T any](a, b map[string]T) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// missing returns the items that only was has.
func missing[T any](was, base, now []T) []T {
	others := slices.Concat(base, now)
	return slices.DeleteFunc(slices.Clone(was), func(item T) bool {
		return slices.ContainsFunc(others, func(other T) bool { return reflect.DeepEqual(item, other) })
	})
}

// without returns the items that are not among others.
func without[T comparable](items, others []T) []T {
	drop := make(map[T]bool, len(others))
	for _, other := range others {
		drop[other] = true
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return drop[item] })
}

func sameItems[T comparable](a, b []T) bool { return len(without(a, b))+len(without(b, a)) == 0 }
