package firewalld

import (
	"fmt"
	"maps"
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
		b.err = fmt.Errorf("some runtime settings of others' were lost in firewalld's reload: %w; set them again", b.err)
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
		for _, update := range lostSettings(before.zones[name], now) {
			try("zone.setZoneSettings2", name, update)
		}
	}
	for name, now := range after.policies {
		for _, update := range lostSettings(before.policies[name], now) {
			try("policy.setPolicySettings", name, update)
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

// lostSettings returns the updates that turn now back into was, which is nil for something new.
func lostSettings(was, now settings) []settings {
	type forwardPort struct{ Port, Protocol, ToPort, ToAddress string }
	all := settings{}
	maps.Copy(all, now)
	maps.Copy(all, was)
	var updates []settings
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if was == nil || reflect.DeepEqual(was[key], now[key]) {
			continue
		}
		// A decoded structure has lost its type. Strings and numbers cannot be set at runtime.
		switch all[key].Signature().String() {
		case "b":
			updates = append(updates, settings{key: dbus.MakeVariant(setting[bool](was, key))})
		case "as":
			updates = append(updates, inOrder[string](key, was, now)...)
		case "a(ss)":
			updates = append(updates, inOrder[port](key, was, now)...)
		case "a(ssss)":
			updates = append(updates, inOrder[forwardPort](key, was, now)...)
		}
	}
	return updates
}

// inOrder returns the updates that restore a list. firewalld adds the items of
// one update in any order, so a short list gets an update for each.
func inOrder[T comparable](key string, was, now settings) []settings {
	const short = 50
	wanted := setting[[]T](was, key)
	lost := without(wanted, setting[[]T](now, key))
	var updates []settings
	for i := 1; i < len(lost) && len(lost) <= short; i++ {
		updates = append(updates, settings{key: dbus.MakeVariant(without(wanted, lost[i:]))})
	}
	return append(updates, settings{key: dbus.MakeVariant(wanted)})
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
