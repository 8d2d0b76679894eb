package nftables

import (
	"fmt"
	"time"

	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/kernel"
	"portcullis/unitstate/policy"
)

const (
	sshSet     = "ssh"
	bridgesSet = "bridges"

	ownerChain  = "owner_id"  // its one rule names the state folder that the table follows
	policyChain = "policy_id" // its one rule names the policy that the table holds

	routedChain  = "forward_routed"
	hairpinChain = "hairpin"
	hairpinDeny  = hairpinChain + denyRules // the policy half fills it
)

// Our chains run before a front end's filter chains, at 0. Prerouting and output
// run after mangling and before DNAT, at -100, to see packets as they were sent.
const beforeMangle, beforeNAT, beforeFilter = -160, -110, -10

func hookText(hook kernel.Hook) string {
	name := [...]string{"prerouting", "input", "forward", "output", "postrouting"}[hook.Number]
	return fmt.Sprintf("type %s hook %s priority %d; policy accept;", hook.Type, name, hook.Priority)
}

// frame returns the half of the table that does not depend on the policy. Its
// chains, but for those of the groups, do not depend on the units either, which only fill its sets.
//
// Denies are tested on every packet, and the rest only on a connection's first.
func frame(owner string, plan backend.Plan) table {
	var t table
	t.addChain(ownerChain, note(owner))
	t.addInput(plan.Mark)
	t.addForward(plan.Mark)
	t.addOutput(plan.Mark)
	if plan.Mark != 0 {
		// ufw has seen the bit by now. Others compare the whole mark, as wg-quick does, and any bit would spoil that.
		t.addBaseChain("unmark", unix.NF_INET_POST_ROUTING, beforeMangle, changeMark(plan.Mark, false))
	}
	t.addOlder(plan.UDPListeners)
	t.addUnitSets(plan.Units)
	t.addSparedSets(plan.Units)
	t.addInbound(inbound())
	t.addInbound(beforeDNAT())
	t.addGroups(plan.Units, inbound(), beforeDNAT())
	for _, v := range views() {
		t.addVerdicts(v, plan)
	}
	return t
}

// addInput adds the hooks that a packet for the host passes. Nothing is judged in
// prerouting, since br_netfilter also shows it the packets that only cross a bridge,
// and nothing tells those apart there. It only notes what DNAT is about to hide.
func (t *table) addInput(mark uint32) {
	t.addBaseChain("prerouting", unix.NF_INET_PRE_ROUTING, beforeNAT,
		join(isEstablished(), accept()),
		join(ingress().isLoopback(), accept()),
		jump(labelOlderChain),
		join(isForHost(), setLabel(forHostLabel)))
	t.addBaseChain("input", unix.NF_INET_LOCAL_IN, beforeFilter,
		changeMark(mark, false),
		join(ingress().isLoopback(), accept()),
		join(hasLabel(olderLabel), jump(in+olderRules)),
		join(isReply(), goTo(in+replyRules)),
		join(isNeighbourDiscovery(), accept()),
		join(isRedirected(), jump(original+denyRules)),
		jump(in+denyRules),
		join(isEstablished(), accept()),
		join(isRedirected(), jump(original+admitRules)),
		jump(in+admitRules),
		join(isRedirected(), hasLabel(forHostLabel), jump(original+closeRules)),
		jump(in+closeRules))
}

// addForward adds the hooks that a packet passes on its way through the host.
//
// br_netfilter shows the forward hook bridged packets too, as coming from and going
// to the same bridge. So does a packet that is routed back out of the bridge that it
// came from: a hairpin. The two differ only in postrouting, where a bridged packet
// has no input interface, so hairpins meet the denies there.
func (t *table) addForward(mark uint32) {
	t.addBaseChain("forward", unix.NF_INET_FORWARD, beforeFilter,
		changeMark(mark, false),
		join(hasLabel(olderLabel), jump(forward+olderRules)),
		join(isReply(), goTo(forward+replyRules)),
		join(isNeighbourDiscovery(), accept()),
		join(isRedirected(), jump(original+denyRules)),
		jump(routedChain),
		join(isEstablished(), accept()),
		join(isRedirected(), hasLabel(forHostLabel), jump(original+admitRules)),
		join(isRedirected(), hasLabel(forHostLabel), jump(original+closeRules)),
		jump(forward+allowRules))

	// A rule cannot compare two interfaces, but it can look them up in a set that pairs each bridge with itself.
	from, to := ingress().key(), egress().key()
	t.expiring = append(t.expiring, expiringSet{name: bridgesSet, key: []dataType{interfaceType(), interfaceType()}, size: 4096, timeout: time.Minute})
	sameBridge := join(concat(from, to), lookup(bridgesSet))
	t.addChain(routedChain,
		join(isRedirected(), goTo(forward+denyRules)),
		join(isFromBridge(), remember(bridgesSet, false, from, from), sameBridge, back()),
		goTo(forward+denyRules))

	t.addBaseChain("postrouting", unix.NF_INET_POST_ROUTING, beforeFilter,
		join(isFromBridge(), sameBridge, isFromElsewhere(), goTo(hairpinChain)))
	t.addChain(hairpinChain,
		join(isRedirected(), accept()),  // the forward hook has judged it
		join(isUnaddressed(), accept()), // the host's own MLD, which names the bridge as its input too
		join(hasLabel(olderLabel), jump(passRepliesChain)),
		join(hasLabel(olderLabel), goTo(hairpinDeny)),
		join(isReply(), goTo(hairpinChain+replyRules)),
		join(isNeighbourDiscovery(), accept()),
		goTo(hairpinDeny))
}

func (t *table) addOutput(mark uint32) {
	t.addBaseChain("output", unix.NF_INET_LOCAL_OUT, beforeNAT,
		changeMark(mark, false),
		join(egress().isLoopback(), accept()),
		join(isNew(), jump(labelOlderChain)),
		labelServed(),
		join(hasLabel(olderLabel), jump(out+olderRules)),
		join(isReply(), goTo(out+replyRules)),
		join(isNeighbourDiscovery(), accept()),
		passSSH(),
		jump(out+denyRules),
		join(isEstablished(), accept()),
		jump(out+allowRules),
		jump(out+closeRules))
	t.addChain(out+closeRules, append(spared(outbound()), jump(out+defaultRules))...)
}

// passSSH accepts the host's half of an SSH session, whatever is known of its
// connection, so that an outbound deny never stalls one.
func passSSH() term { return join(isMidStream(), sourcePort(policy.TCP).in(sshSet), accept()) }

const exposedSetPrefix = "exposed_"

func exposedSet(protocol policy.Protocol, family policy.Family) string {
	return fmt.Sprintf("%s%s%d", exposedSetPrefix, protocol, family)
}

func guardedSet(protocol policy.Protocol) string { return "guarded_" + string(protocol) }
func exposedEchoSet(family policy.Family) string { return exposedSet("echo", family) }
func guardedEchoSet(family policy.Family) string { return fmt.Sprintf("guarded_echo%d", family) }

func (t *table) addUnitSets(units policy.UnitSets) {
	for _, family := range families() {
		exposed := units.IPv4
		if family == policy.IPv6 {
			exposed = units.IPv6
		}
		var guarded []netipx.IPRange
		if units.GuardedEcho {
			guarded = append(guarded, netipx.RangeOfPrefix(family.Everything()))
		}
		t.sets = append(t.sets,
			boxSet(exposedSet(policy.TCP, family), family, exposed.TCP),
			boxSet(exposedSet(policy.UDP, family), family, exposed.UDP),
			addressSet(exposedEchoSet(family), family, exposed.Echo),
			addressSet(guardedEchoSet(family), family, guarded))
	}
	t.sets = append(t.sets, portSet(sshSet, units.SSH),
		portSet(guardedSet(policy.TCP), units.GuardedTCP), portSet(guardedSet(policy.UDP), units.GuardedUDP))
}

// addInbound adds the chains that allow and close a new inbound connection.
func (t *table) addInbound(v view) {
	allow, shut := goTo(v.name+allowed), goTo(v.name+closed)
	toPorts := func(protocol policy.Protocol, set string) term {
		return join(isProtocol(policy.IPv4, protocol), v.port(protocol).in(set))
	}
	admit := []term{jump(v.name + allowRules), jump(v.name + groupRules)}
	guard := append(spared(v),
		join(toPorts(policy.TCP, sshSet), back()),
		join(toPorts(policy.TCP, guardedSet(policy.TCP)), shut),
		join(toPorts(policy.UDP, guardedSet(policy.UDP)), shut))
	for _, family := range families() {
		from := v.source(family)
		for _, protocol := range []policy.Protocol{policy.TCP, policy.UDP} {
			admit = append(admit, join(isFamily(family), isProtocol(family, protocol),
				concat(from, v.port(protocol)), lookup(exposedSet(protocol, family)), allow))
		}
		admit = append(admit, join(isEcho(family), from.in(exposedEchoSet(family)), allow))
		guard = append(guard, join(isEcho(family), from.in(guardedEchoSet(family)), shut))
	}
	t.addChain(v.name+admitRules, admit...)
	t.addChain(v.name+closeRules, append(guard, jump(v.name+defaultRules))...)
}

// spared returns the rules that leave a chain with what is never closed: the ICMP,
// IGMP and DHCP that a host needs, Juju, and connections that are older than their tracking.
func spared(v view) []term {
	rules := []term{join(isMidStream(), back()), join(isFamily(policy.IPv4), isProtocol(policy.IPv4, policy.IGMP), back())}
	for _, family := range families() {
		dhcp := policy.DHCPPort(v.direction, family)
		remote, _ := v.sides(family)
		rules = append(rules,
			join(isFamily(family), isTCP(), concat(remote, v.port(policy.TCP)), lookup(sparedSet(v.direction, family)), back()),
			join(isOtherICMP(family), back()),
			join(isFamily(family), isProtocol(family, policy.UDP),
				v.port(policy.UDP).isPort(policy.PortRange{From: dhcp, To: dhcp}), back()))
	}
	return rules
}

// addVerdicts adds the only chains that drop, reject or mark a packet. In audit
// mode they count it and accept it, which leaves it to the host's own firewall.
func (t *table) addVerdicts(v view, plan backend.Plan) {
	discard, refuse := drop(), []term{reset(), unreachable()}
	if plan.Audit {
		discard, refuse = accept(), []term{accept()}
	}
	logIt, countIt := jump(v.name+logDenied), jump(v.name+countDenied)
	t.addChain(v.name+denied, logIt, countIt, join(count(), discard))
	t.addChain(v.name+rejected, append([]term{logIt, countIt, count()}, refuse...)...)
	t.addChain(v.name+allowed, jump(v.name+countAllowed), join(count(), changeMark(plan.Mark, true), accept()))
	if v.direction != policy.Forward {
		t.addChain(v.name+closed, jump(v.name+logClosed), join(count(), discard))
	}
}
