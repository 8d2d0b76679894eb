package nftables

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/kernel"
	"portcullis/unitstate/policy"
)

// halfVersion is raised whenever policyHalf would give another table for the same input.
const halfVersion = "3"

// halfID identifies a plan's policy half, in the kernel and in the name of its boot file.
func halfID(plan backend.Plan) string {
	id := plan.PolicyID + "-" + halfVersion
	if plan.Audit {
		return id + "-audit"
	}
	return id
}

// policyHalf returns the chains that the frame jumps to, and their sets. With
// an empty policy they only log.
func policyHalf(plan backend.Plan, p backend.Policy) table {
	b := policyBuilder{links: p.Links, named: map[string]bool{}, compiled: policy.Compile(p.Written, p.Bindings)}
	b.shared = policy.Share(b.compiled.AddressSets())
	b.counted, _ = p.Written.NamedRules()
	b.addChain(policyChain, note(halfID(plan)))
	for _, part := range logParts() {
		b.expiring = append(b.expiring, part.set())
	}
	for _, v := range views() {
		b.addView(v, !plan.Audit)
	}
	// The kernel cannot reject in postrouting.
	chain := b.compiled.Forward
	b.addChain(hairpinDeny, b.rules(slices.Concat(chain.Deny, chain.Reject), forwarded(), goTo(forward+denied))...)
	return b.table
}

func (b *policyBuilder) addView(v view, enforced bool) {
	chain := b.compiled.Chain(v.direction)
	b.addChain(v.name+denyRules, append(b.rules(chain.Deny, v, goTo(v.name+denied)), b.rules(chain.Reject, v, goTo(v.name+rejected))...)...)
	b.addChain(v.name+allowRules, b.rules(chain.Allow, v, goTo(v.name+allowed))...)
	b.addCounters(v, countDenied, policy.Deny, policy.Reject)
	b.addCounters(v, countAllowed, policy.Allow)
	b.addChain(v.name+logDenied, logRules(v, policy.Denied, enforced)...)
	if v.direction == policy.Forward {
		return
	}
	b.addChain(v.name+logClosed, logRules(v, policy.Closed, enforced)...)
	if chain.Closed {
		b.addChain(v.name+defaultRules, goTo(v.name+closed))
	} else {
		b.addChain(v.name + defaultRules)
	}
}

// policyChains returns the chains that every policy half has, with no rules.
func policyChains() table {
	var t table
	t.addChain(policyChain)
	t.addChain(hairpinDeny)
	for _, v := range views() {
		endings := []string{denyRules, allowRules, countDenied, countAllowed, logDenied}
		if v.direction != policy.Forward {
			endings = append(endings, logClosed, defaultRules)
		}
		for _, ending := range endings {
			t.addChain(v.name + ending)
		}
	}
	return t
}

// deletePolicyChains leaves, of a table's chains, those that are not the policy half's.
func deletePolicyChains(chains map[string]kernel.Hook) {
	for _, c := range policyChains().chains {
		delete(chains, c.name)
	}
	maps.DeleteFunc(chains, func(name string, _ kernel.Hook) bool { return isCounting(name) })
}

type policyBuilder struct {
	table
	compiled *policy.Sets
	counted  []policy.NamedRule
	shared   map[string]policy.Intersection
	links    map[string][]backend.Link
	named    map[string]bool
}

// use adds a set, unless it is there. Sets are named by their content, so a
// change of policy leaves those that it keeps untouched.
func (b *policyBuilder) use(s set) string {
	if !b.named[s.name] {
		b.named[s.name] = true
		b.sets = append(b.sets, s)
	}
	return s.name
}

// rules returns rules that run a statement on the packets that the matches match.
func (b *policyBuilder) rules(matches []policy.Match, v view, statement term) []term {
	var rules []term
	for _, m := range matches {
		remote, local := v.sides(m.Family)
		rest := join(b.among(remote, m.Family, m.Remote), b.among(local, m.Family, m.Local), b.service(m, remote, v.port(m.Protocol)), statement)
		if v.direction != policy.Forward {
			rules = append(rules, join(isFamily(m.Family), v.facing().among(m.Ingress+m.Egress), rest))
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
	}
	if pair, isShared := b.shared[addresses.ID]; isShared {
		return join(b.inSet(f, family, pair[0]), b.inSet(f, family, pair[1]))
	}
	return b.inSet(f, family, addresses)
}

func (b *policyBuilder) inSet(f field, family policy.Family, addresses *policy.AddressSet) term {
	return f.in(b.use(addressSet(addressesSet+addresses.ID, family, addresses.Ranges)))
}

func (b *policyBuilder) service(m policy.Match, remote, port field) term {
	var ports term
	switch {
	case m.ICMPType != "":
		ports = hasICMPType(m.Family, m.ICMPType)
	case m.Boxes != nil:
		// The cheap test first spares a packet the lookup in every set of boxes but one.
		ports = join(port.isPort(m.Boxes.Span()),
			concat(remote, port), lookup(b.use(boxSet(boxesSet+m.Boxes.ID, m.Family, m.Boxes.Boxes))))
	case len(m.Ports) == 1:
		ports = port.isPort(m.Ports[0])
	case len(m.Ports) > 1:
		sum := sha256.Sum256(fmt.Append(nil, m.Ports))
		ports = port.in(b.use(portSet(fmt.Sprintf("%s%x", portsSet, sum[:12]), m.Ports)))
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
