package nftables

import (
	"fmt"

	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"portcullis/render/firewall/kernel"
	"portcullis/unitstate/policy"
)

// A direction's chains are named by it and one of these. The policy fills the
// first group. The second is where a verdict is counted and given.
const (
	denyRules     = "_deny"
	allowRules    = "_allow"
	defaultRules  = "_default"
	redirectRules = "_deny_redirected"
	resumeRules   = "_deny_resumed"

	denied   = "_denied"
	rejected = "_rejected"
	allowed  = "_allowed"
	closed   = "_closed"
)

const (
	in      = string(policy.In)
	out     = string(policy.Out)
	forward = string(policy.Forward)

	sshSet      = "ssh"
	newInbound  = "in_new"
	ownerChain  = "owner_id"  // its one rule names the state folder that the table follows
	policyChain = "policy_id" // its one rule names the policy that the table holds
)

func families() []policy.Family { return []policy.Family{policy.IPv4, policy.IPv6} }

// Our chains run before a front end's filter chains, at 0. Prerouting and output
// run after mangling and before DNAT, at -100, to see packets as they were sent.
const beforeNAT, beforeFilter = -110, -10

func at(hook uint32, priority int32) kernel.Hook {
	return kernel.Hook{Type: "filter", Number: hook, Priority: priority}
}

func hookText(hook kernel.Hook) string {
	name := [...]string{"prerouting", "input", "forward", "output"}[hook.Number]
	return fmt.Sprintf("type %s hook %s priority %d; policy accept;", hook.Type, name, hook.Priority)
}

// frame returns the half of the table that does not depend on the policy. Its
// chains do not depend on the units either, which only fill its sets.
func frame(owner string, mark uint32, units policy.UnitSets) table {
	var t table
	regular := kernel.Hook{}
	t.addChain(ownerChain, regular, note(owner))

	// Denies are tested on every packet, the rest only on a connection's first.
	// That one is judged before DNAT can send it to another port or to a container.
	t.addChain("prerouting", at(unix.NF_INET_PRE_ROUTING, beforeNAT),
		changeMark(mark, false),
		join(isEstablished(), accept()),
		join(ingress().isLoopback(), accept()),
		join(isForHost(true), goTo(newInbound)))
	t.addChain("input", at(unix.NF_INET_LOCAL_IN, beforeFilter),
		join(ingress().isLoopback(), accept()),
		join(isReply(), accept()),
		join(isNeighbourDiscovery(), accept()),
		join(isRedirected(), goTo(in+redirectRules)),
		jump(in+denyRules),
		join(isEstablished(), accept()),
		join(isForHost(false), goTo(newInbound))) // broadcast and multicast, above all
	t.addInbound(units)

	t.addChain("forward", at(unix.NF_INET_FORWARD, beforeFilter),
		join(isReply(), accept()),
		join(isNeighbourDiscovery(), accept()),
		join(isRedirected(), jump(in+redirectRules)),
		jump(forward+denyRules),
		join(isEstablished(), accept()),
		jump(forward+allowRules))

	output := []term{
		changeMark(mark, false),
		join(egress().isLoopback(), accept()),
		join(isReply(), accept()),
		join(isNeighbourDiscovery(), accept()),
		// An inbound connection that was not being tracked is taken for an outbound one
		// if the host speaks next. A denied peer would then pass as a reply, and an
		// outbound deny would stall an SSH session.
		join(isNew(), isMidStream(), jump(in+resumeRules)),
		join(isMidStream(), sourcePort(policy.TCP).in(sshSet), accept()),
		jump(out + denyRules),
		join(isEstablished(), accept()),
		jump(out + allowRules),
	}
	output = append(append(output, spared(policy.Out)...), jump(out+defaultRules))
	t.addChain("output", at(unix.NF_INET_LOCAL_OUT, beforeNAT), output...)

	for _, direction := range []string{in, out, forward} {
		t.addChain(direction+denied, regular, join(count(), drop()))
		t.addChain(direction+rejected, regular, count(), reset(), unreachable())
		t.addChain(direction+allowed, regular, join(count(), changeMark(mark, true), accept()))
		if direction != forward {
			t.addChain(direction+closed, regular, join(count(), drop()))
		}
	}
	return t
}

// addInbound adds the units' sets, and the chain that judges a new inbound connection.
func (t *table) addInbound(units policy.UnitSets) {
	add := func(s set) string {
		t.sets = append(t.sets, s)
		return s.name
	}
	rules := []term{join(isNeighbourDiscovery(), accept()), jump(in + denyRules), jump(in + allowRules)}
	var echoGuards []term
	for _, family := range families() {
		exposed, from := units.IPv4, source(family)
		if family == policy.IPv6 {
			exposed = units.IPv6
		}
		name := func(base string) string { return fmt.Sprintf("%s%d", base, family) }
		reaches := func(protocol policy.Protocol, boxes []policy.Box) term {
			return join(isFamily(family), isProtocol(family, protocol),
				pairIn(from, destinationPort(protocol), add(boxSet(name("exposed_"+string(protocol)), family, boxes))), goTo(in+allowed))
		}
		rules = append(rules, reaches(policy.TCP, exposed.TCP), reaches(policy.UDP, exposed.UDP),
			join(isEcho(family), from.in(add(addressSet(name("exposed_echo"), family, exposed.Echo))), goTo(in+allowed)))

		var guarded []netipx.IPRange
		if units.GuardedEcho {
			guarded = append(guarded, netipx.RangeOfPrefix(family.Everything()))
		}
		echoGuards = append(echoGuards, join(isEcho(family), from.in(add(addressSet(name("guarded_echo"), family, guarded))), goTo(in+closed)))
	}
	toPorts := func(protocol policy.Protocol, name string, ranges []policy.PortRange) term {
		return join(isProtocol(policy.IPv4, protocol), destinationPort(protocol).in(add(portSet(name, ranges))))
	}
	rules = append(append(rules, spared(policy.In)...),
		join(toPorts(policy.TCP, sshSet, units.SSH), accept()),
		join(toPorts(policy.TCP, "guarded_tcp", units.GuardedTCP), goTo(in+closed)),
		join(toPorts(policy.UDP, "guarded_udp", units.GuardedUDP), goTo(in+closed)))
	t.addChain(newInbound, kernel.Hook{}, append(append(rules, echoGuards...), jump(in+defaultRules))...)
}

// spared returns the rules that pass what is never closed: the ICMP and DHCP
// that a host needs, and connections that are older than their tracking.
func spared(direction policy.Direction) []term {
	rules := []term{join(isMidStream(), accept())}
	for _, family := range families() {
		dhcp := policy.DHCPPort(direction, family)
		rules = append(rules,
			join(isOtherICMP(family), accept()),
			join(isFamily(family), isProtocol(family, policy.UDP),
				destinationPort(policy.UDP).isPort(policy.PortRange{From: dhcp, To: dhcp}), accept()))
	}
	return rules
}
