package firewalld

import "github.com/godbus/dbus/v5"

// snapshot is one of firewalld's two configurations, less what is ours.
type snapshot struct {
	Zones, Policies map[string]options
	IPSets          map[string][]string
	Chains          []directChain
	Rules           []directRule
	Passthroughs    []passthrough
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
	forwardPort struct{ Port, Protocol, ToPort, ToAddress string }
)

// options are those settings of a zone or a policy that can be changed at runtime, by type.
type options struct {
	Switches map[string]bool
	Words    map[string][]string
	Ports    map[string][]port
	Forwards map[string][]forwardPort
}

func optionsOf(s settings) options {
	o := options{map[string]bool{}, map[string][]string{}, map[string][]port{}, map[string][]forwardPort{}}
	for key, variant := range s {
		switch variant.Signature().String() {
		case "b":
			o.Switches[key] = setting[bool](s, key)
		case "as":
			o.Words[key] = setting[[]string](s, key)
		case "a(ss)":
			o.Ports[key] = setting[[]port](s, key)
		case "a(ssss)":
			o.Forwards[key] = setting[[]forwardPort](s, key)
		}
	}
	return o
}

// newSnapshot starts one with the direct rules, which both configurations give alike.
func (b *bus) newSnapshot(path dbus.ObjectPath, direct string) snapshot {
	return snapshot{
		Zones: map[string]options{}, Policies: map[string]options{}, IPSets: map[string][]string{},
		Chains:       ask[[]directChain](b, path, direct+".getAllChains"),
		Rules:        ask[[]directRule](b, path, direct+".getAllRules"),
		Passthroughs: ask[[]passthrough](b, path, direct+".getAllPassthroughs"),
	}
}

func (b *bus) runtimeSnapshot() snapshot {
	s := b.newSnapshot(mainPath, "direct")
	for _, zone := range ask[[]string](b, mainPath, "zone.getZones") {
		s.Zones[zone] = optionsOf(ask[settings](b, mainPath, "zone.getZoneSettings2", zone))
	}
	for _, name := range b.policyNames().runtime {
		if policy := b.runtimePolicy(name); !isOurs(policy) {
			s.Policies[name] = optionsOf(policy)
		}
	}
	for _, name := range b.ipsetNames().runtime {
		if !isOurIPSet(name) {
			s.IPSets[name] = b.entries(name)
		}
	}
	return s
}

func (b *bus) permanentSnapshot() snapshot {
	s := b.newSnapshot(configPath, "config.direct")
	for _, zone := range ask[[]string](b, configPath, "config.getZoneNames") {
		path := ask[dbus.ObjectPath](b, configPath, "config.getZoneByName", zone)
		s.Zones[zone] = optionsOf(ask[settings](b, path, "config.zone.getSettings2"))
	}
	for _, name := range b.policyNames().permanent {
		if _, policy := b.permanentPolicy(name); !isOurs(policy) {
			s.Policies[name] = optionsOf(policy)
		}
	}
	for _, name := range b.ipsetNames().permanent {
		if !isOurIPSet(name) {
			s.IPSets[name] = b.permanentEntries(name)
		}
	}
	return s
}
