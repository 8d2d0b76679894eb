package firewalld

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"go4.org/netipx"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/nftables"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/policy"
)

// zones is what firewalld has bound to each of its zones.
type zones struct {
	defaultZone string
	interfaces  map[string][]string // has every zone
	sources     map[string]*netipx.IPSet
}

func (b *bus) zones() zones {
	z := zones{ask[string](b, mainPath, "getDefaultZone"), map[string][]string{}, map[string]*netipx.IPSet{}}
	active := ask[map[string]map[string][]string](b, mainPath, "zone.getActiveZones")
	for _, name := range ask[[]string](b, mainPath, "zone.getZones") {
		z.interfaces[name] = nil
		for _, link := range slices.Sorted(slices.Values(active[name][keyInterfaces])) {
			if prefix, wild := strings.CutSuffix(link, "+"); wild {
				link = prefix + "*"
			}
			if nftables.ValidInterface(link) {
				z.interfaces[name] = append(z.interfaces[name], link)
			}
		}
		var sources netipx.IPSetBuilder
		for _, source := range active[name][keySources] {
			entries := []string{source}
			if ipset, ok := strings.CutPrefix(source, "ipset:"); ok {
				entries = b.entries(ipset)
			}
			for _, entry := range entries { // a MAC address is passed over
				if prefix, err := policy.ParsePrefix(entry); err == nil {
					sources.AddPrefix(prefix)
				} else if r, err := netipx.ParseIPRange(entry); err == nil {
					sources.AddRange(r)
				}
			}
		}
		z.sources[name], _ = sources.IPSet() // all that was added is valid
	}
	return z
}

// check refuses a name that is not a zone's.
func (z zones) check(origin policy.Origin, name string, others ...string) error {
	if _, known := z.interfaces[name]; known || slices.Contains(others, name) {
		return nil
	}
	all := slices.Sorted(maps.Keys(z.interfaces))
	return backend.Refuse(origin, "%q is not a zone, which is what a forward rule's ingress and egress name on firewalld; %s",
		name, diag.Suggest(name, all))
}

// isUnboundDefault reports whether one of names is the default zone, and that has
// no interface but by default. firewalld 1 leaves those out of a zone's policies.
func (z zones) isUnboundDefault(names ...string) bool {
	return slices.Contains(names, z.defaultZone) && len(z.interfaces[z.defaultZone]) == 0
}

// links says which packets firewalld takes to be each zone's: those of its
// sources and, from addresses that no zone has, those on its interfaces. The
// default zone has every interface that no other has.
func (z zones) links(wanted []string) map[string][]backend.Link {
	var rest netipx.IPSetBuilder
	rest.Complement()
	for _, sources := range z.sources {
		rest.RemoveSet(sources)
	}
	unbound, _ := rest.IPSet() // all that was removed is valid

	links := map[string][]backend.Link{}
	for _, name := range wanted {
		bySource, byInterface := link(z.sources[name]), link(unbound)
		bySource.Others, byInterface.Interfaces = true, z.interfaces[name]
		if name == z.defaultZone {
			byInterface.Interfaces, byInterface.Others = nil, true
			for _, other := range slices.Sorted(maps.Keys(z.interfaces)) {
				if other != name {
					byInterface.Interfaces = append(byInterface.Interfaces, z.interfaces[other]...)
				}
			}
		}
		links[name] = []backend.Link{bySource, byInterface}
	}
	return links
}

// Zoning returns a function that gives a forwarded packet its zones in place of its
// interfaces. That asks firewalld once, when it is first called, and leaves both unknown if it gets no answer.
func (b Backend) Zoning(ctx context.Context) func(policy.Packet) policy.Packet {
	read := sync.OnceValue(func() zones {
		bus, err := b.connect(ctx)
		if err != nil {
			return zones{}
		}
		defer bus.close()
		if z := bus.zones(); bus.err == nil {
			return z
		}
		return zones{}
	})
	return func(p policy.Packet) policy.Packet {
		p.Ingress, p.Egress = read().of(p.Ingress, p.Remote), read().of(p.Egress, p.Local)
		return p
	}
}

// of picks a zone as firewalld does: by source, then by interface, then the default.
func (z zones) of(link string, far netip.Addr) string {
	byInterface := z.defaultZone
	for _, zone := range slices.Sorted(maps.Keys(z.interfaces)) {
		if z.sources[zone].Contains(far) {
			return zone
		}
		if slices.ContainsFunc(z.interfaces[zone], func(pattern string) bool { return policy.MatchInterface(pattern, link) }) {
			byInterface = zone
		}
	}
	return byInterface
}

func link(addresses *netipx.IPSet) backend.Link {
	ofFamily := func(is func(netip.Addr) bool) *policy.AddressSet {
		ranges := slices.DeleteFunc(addresses.Ranges(), func(r netipx.IPRange) bool { return !is(r.From()) })
		if len(ranges) == 0 {
			return nil
		}
		sum := sha256.Sum256(fmt.Append(nil, ranges))
		return &policy.AddressSet{ID: fmt.Sprintf("%x", sum[:12]), Ranges: ranges}
	}
	if addresses == nil { // the zone has been deleted
		return backend.Link{}
	}
	return backend.Link{IPv4: ofFamily(netip.Addr.Is4), IPv6: ofFamily(netip.Addr.Is6)}
}

// zonesNamed returns the zones that the policy's forward rules name.
func zonesNamed(p *policy.Policy) []string {
	var named []string
	for i := range p.Rules {
		if rule := &p.Rules[i]; rule.Direction == policy.Forward {
			named = append(named, rule.Ingress, rule.Egress)
		}
	}
	slices.Sort(named)
	return without(slices.Compact(named), []string{""})
}
