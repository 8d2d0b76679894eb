package firewalld

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/godbus/dbus/v5"
)

// reload is the only way to make firewalld take up or drop a policy or an ipset.
// It would also discard whatever others have set at runtime, which is put back.
func (b *bus) reload() {
	// A reload that fails can leave every port open.
	b.do(mainPath, "checkPermanentConfig")
	before := b.snapshot()
	b.do(mainPath, "reload")
	after := b.snapshot()
	if b.err != nil {
		return
	}
	if b.restore(before, after); b.err != nil {
		b.err = fmt.Errorf("some runtime settings of others' were lost in firewalld's reload: %w", b.err)
	}
}

// snapshot is firewalld's runtime configuration, less what is ours.
type snapshot struct {
	zones, policies map[string]settings
	ipsets          map[string][]string
	chains          []directChain
	rules           []directRule
	passthroughs    []passthrough
}

type (
	directChain struct{ Family, Table, Chain string }
	directRule  struct {
		Family, Table, Chain string
		Priority             int32
		Args                 []string
	}
	passthrough struct {
		Family string
		Args   []string
	}
)

func (b *bus) snapshot() snapshot {
	s := snapshot{
		zones: map[string]settings{}, policies: map[string]settings{}, ipsets: map[string][]string{},
		chains:       ask[[]directChain](b, mainPath, "direct.getAllChains"),
		rules:        ask[[]directRule](b, mainPath, "direct.getAllRules"),
		passthroughs: ask[[]passthrough](b, mainPath, "direct.getAllPassthroughs"),
	}
	for _, zone := range ask[[]string](b, mainPath, "zone.getZones") {
		s.zones[zone] = ask[settings](b, mainPath, "zone.getZoneSettings2", zone)
	}
	for _, name := range ask[[]string](b, mainPath, "policy.getPolicies") {
		if policy := b.runtimePolicy(name); !isOurs(policy) {
			s.policies[name] = policy
		}
	}
	for _, name := range ask[[]string](b, mainPath, "ipset.getIPSets") {
		if !isOurIPSet(name) {
			s.ipsets[name] = b.entries(name)
		}
	}
	return s
}

// restore puts back what still has a place. One failure does not stop the rest.
func (b *bus) restore(before, after snapshot) {
	var first error
	try := func(method string, args ...any) {
		if b.do(mainPath, method, args...); first == nil {
			first = b.err
		}
		b.err = nil
	}
	for name, now := range after.ipsets {
		if was, ok := before.ipsets[name]; ok && !sameItems(was, now) {
			try("ipset.setEntries", name, was)
		}
	}
	// An interface or a source can be in one zone only, so it leaves before it joins.
	for name, now := range after.zones {
		for _, key := range []string{keyInterfaces, keySources} {
			was, bound := setting[[]string](before.zones[name], key), setting[[]string](now, key)
			if kept := without(bound, without(bound, was)); before.zones[name] != nil && len(kept) < len(bound) {
				try("zone.setZoneSettings2", name, settings{key: dbus.MakeVariant(kept)})
			}
		}
	}
	for name, now := range after.zones {
		if lost := lostSettings(before.zones[name], now); len(lost) > 0 {
			try("zone.setZoneSettings2", name, lost)
		}
	}
	for name, now := range after.policies {
		if lost := lostSettings(before.policies[name], now); len(lost) > 0 {
			try("policy.setPolicySettings", name, lost)
		}
	}
	for _, c := range missing(before.chains, after.chains) {
		try("direct.addChain", c.Family, c.Table, c.Chain)
	}
	for _, r := range missing(before.rules, after.rules) {
		try("direct.addRule", r.Family, r.Table, r.Chain, r.Priority, r.Args)
	}
	for _, p := range missing(before.passthroughs, after.passthroughs) {
		try("direct.addPassthrough", p.Family, p.Args)
	}
	b.err = first
}

// lostSettings returns the update that turns now back into was, which is nil for something new.
func lostSettings(was, now settings) settings {
	type forwardPort struct{ Port, Protocol, ToPort, ToAddress string }
	lost := settings{}
	for _, all := range []settings{was, now} {
		for key, variant := range all {
			if was == nil || reflect.DeepEqual(was[key], now[key]) {
				continue
			}
			// A decoded structure has lost its type. Strings and numbers cannot be set at runtime.
			switch variant.Signature().String() {
			case "b":
				lost[key] = dbus.MakeVariant(setting[bool](was, key))
			case "as":
				lost[key] = dbus.MakeVariant(setting[[]string](was, key))
			case "a(ss)":
				lost[key] = dbus.MakeVariant(setting[[]port](was, key))
			case "a(ssss)":
				lost[key] = dbus.MakeVariant(setting[[]forwardPort](was, key))
			}
		}
	}
	return lost
}

func missing[T any](was, now []T) []T {
	return slices.DeleteFunc(slices.Clone(was), func(item T) bool {
		return slices.ContainsFunc(now, func(other T) bool { return reflect.DeepEqual(item, other) })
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
