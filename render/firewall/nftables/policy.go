package nftables

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/kernel"
	"portcullis/unitstate/policy"
)

// view says where a packet shows the addresses and port that rules speak of.
type view struct {
	remote, local func(policy.Family) field
	port          func(policy.Protocol) field
	facing        side // the interface that leads to the remote side
}

// policyHalf returns the chains that the frame jumps to, and their sets. With
// an empty policy they are empty.
func policyHalf(id string, p backend.Policy) table {
	var (
		arriving   = view{source, destination, destinationPort, ingress()}
		leaving    = view{destination, source, destinationPort, egress()}
		redirected = view{source, originalDestination, originalPort, ingress()}
		answering  = view{destination, source, sourcePort, egress()}
	)
	b := policyBuilder{links: p.Links, named: map[string]bool{}}
	sets, regular := policy.Compile(p.Written, p.Bindings), kernel.Hook{}
	b.addChain(policyChain, regular, note(id))
	addDenies := func(name, direction string, chain policy.Chain, v view) {
		b.addChain(direction+name, regular, append(
			b.rules(chain.Deny, v, direction, denied), b.rules(chain.Reject, v, direction, rejected)...)...)
	}
	addDenies(redirectRules, in, sets.In, redirected)
	addDenies(resumeRules, in, policy.Chain{Deny: forTCP(sets.In.Deny), Reject: forTCP(sets.In.Reject)}, answering)
	for _, direction := range []string{in, out, forward} {
		chain, v := *sets.Chain(policy.Direction(direction)), arriving
		if direction == out {
			v = leaving
		}
		addDenies(denyRules, direction, chain, v)
		b.addChain(direction+allowRules, regular, b.rules(chain.Allow, v, direction, allowed)...)
		if chain.Closed {
			b.addChain(direction+defaultRules, regular, goTo(direction+closed))
		} else if direction != forward {
			b.addChain(direction+defaultRules, regular)
		}
	}
	return b.table
}

func forTCP(matches []policy.Match) []policy.Match {
	return slices.DeleteFunc(slices.Clone(matches), func(m policy.Match) bool {
		return m.Protocol != policy.TCP && m.Protocol != policy.AnyProtocol
	})
}

// policyChains returns the policy half's chains with no rules.
func policyChains() table {
	t := policyHalf("", backend.Policy{Written: &policy.Policy{}})
	for i := range t.chains {
		t.chains[i].rules = nil
	}
	return t
}

type policyBuilder struct {
	table
	links map[string][]backend.Link
	named map[string]bool
}

// use adds a set, unless it is there. Sets are named by their content, so a
// change of policy leaves those that it keeps untouched.
func (b *policyBuilder) use(s set) string {
	if !b.named[s.name] {
		b.named[s.name], s.hashed = true, true
		b.sets = append(b.sets, s)
	}
	return s.name
}

// rules returns rules that send what the matches match to a verdict's chain.
func (b *policyBuilder) rules(matches []policy.Match, v view, direction, verdict string) []term {
	var rules []term
	for _, m := range matches {
		remote, local := b.among(v.remote(m.Family), m.Family, m.Remote), b.among(v.local(m.Family), m.Family, m.Local)
		rest := join(remote, local, b.service(m, v), goTo(direction+verdict))
		if direction != forward {
			rules = append(rules, join(isFamily(m.Family), v.facing.among(m.Ingress+m.Egress), rest))
			continue
		}
		for _, from := range b.ways(ingress(), m.Ingress, m.Family, source) {
			for _, to := range b.ways(egress(), m.Egress, m.Family, destination) {
				rules = append(rules, join(isFamily(m.Family), from, to, rest))
			}
		}
	}
	return rules
}

// among matches some addresses; nil stands for all. One range needs no set.
func (b *policyBuilder) among(f field, family policy.Family, addresses *policy.AddressSet) term {
	switch {
	case addresses == nil:
		return term{}
	case len(addresses.Ranges) == 1:
		return f.isAddress(addresses.Ranges[0])
	default:
		return b.inSet(f, family, addresses)
	}
}

func (b *policyBuilder) inSet(f field, family policy.Family, addresses *policy.AddressSet) term {
	return f.in(b.use(addressSet("addresses_"+addresses.ID, family, addresses.Ranges)))
}

func (b *policyBuilder) service(m policy.Match, v view) term {
	var ports term
	switch port := v.port(m.Protocol); {
	case m.ICMPType != "":
		ports = hasICMPType(m.Family, m.ICMPType)
	case m.Boxes != nil:
		// The cheap test first spares a packet the lookup in every set of boxes but one.
		ports = join(port.isPort(m.Boxes.Span()),
			pairIn(v.remote(m.Family), port, b.use(boxSet("boxes_"+m.Boxes.ID, m.Family, m.Boxes.Boxes))))
	case len(m.Ports) == 1:
		ports = port.isPort(m.Ports[0])
	case len(m.Ports) > 1:
		sum := sha256.Sum256(fmt.Append(nil, m.Ports))
		ports = port.in(b.use(portSet(fmt.Sprintf("ports_%x", sum[:12]), m.Ports)))
	}
	return join(isProtocol(m.Family, m.Protocol), ports)
}

// ways returns a term for each way that an ingress or egress name stands for.
func (b *policyBuilder) ways(s side, name string, family policy.Family, farSide func(policy.Family) field) []term {
	links, mapped := b.links[name]
	if !mapped {
		return []term{s.among(name)}
	}
	var ways []term
	for _, link := range links {
		addresses := link.IPv4
		if family == policy.IPv6 {
			addresses = link.IPv6
		}
		if addresses == nil {
			continue
		}
		all := b.inSet(farSide(family), family, addresses)
		for _, name := range link.Interfaces {
			if link.Others {
				all = join(s.named(name, true), all)
			} else {
				ways = append(ways, join(s.named(name, false), all))
			}
		}
		if link.Others {
			ways = append(ways, all)
		}
	}
	return ways
}
