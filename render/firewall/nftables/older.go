package nftables

import (
	"encoding/binary"
	"time"

	"golang.org/x/sys/unix"

	"portcullis/unitstate/policy"
)

// Connection tracking may begin with our table. It takes whoever sends the first
// packet that it sees for the client, which is wrong half of the time for a connection
// that is older. A denied client would then pass as a reply. So such connections are
// labelled, and their ports tell which side is the client.
//
// Tracking that began before our table, as under ufw, can have made the same mistake.
// Those connections cannot be labelled, so they are known by having no label at all.

const (
	labelOlderChain  = "label_older"
	passRepliesChain = "older_replies"
	olderRules       = "_older"
	replyRules       = "_reply"

	// startingSet holds TCP and UDP for a while after the table is made: as long as
	// the kernel would remember a silent UDP flow.
	startingSet = "starting"
	startingFor = 3 * time.Minute
	// servingSet holds, for as long, the ports of the UDP servers that were there by then.
	servingSet = "serving_udp"
)

// Clients take their ports from the ephemeral range, and servers from below it.
const firstUnprivileged, firstEphemeral = 1024, 32768

func below(port uint16) policy.PortRange   { return policy.PortRange{From: 1, To: port - 1} }
func atLeast(port uint16) policy.PortRange { return policy.PortRange{From: port, To: 0xffff} }

// toServer matches packets from a port at or above a boundary to one below it.
func toServer(protocol policy.Protocol, boundary uint16) term {
	return join(isProtocol(policy.IPv4, protocol), destinationPort(protocol).isPort(below(boundary)), sourcePort(protocol).isPort(atLeast(boundary)))
}

// addReplies adds the chain for what the kernel takes for a reply. If that is plainly a
// client's packet, on a connection that was tracked before the table, it meets the denies.
func (t *table) addReplies(prefix, denies string, first ...term) {
	t.addChain(prefix+replyRules, append(first,
		join(hasLabel(seenLabel), accept()),
		join(toServer(policy.TCP, firstEphemeral), goTo(denies)),
		join(toServer(policy.UDP, firstEphemeral), goTo(denies)),
		accept())...)
}

// labelServed notes an outbound datagram that may go to an older server's client, though
// that has a fixed port too. A privileged port is taken for another server's, as in NTP.
func labelServed() term {
	return join(isNew(), isProtocol(policy.IPv4, policy.UDP), sourcePort(policy.UDP).in(servingSet),
		destinationPort(policy.UDP).isPort(atLeast(firstUnprivileged)), setLabel(servedLabel))
}

// serverKeys returns the keys of the ports that no client would have been given.
func serverKeys(listeners func() []uint16) (keys [][]byte) {
	if listeners == nil {
		return nil
	}
	for _, port := range listeners() {
		if port < firstEphemeral {
			keys = append(keys, binary.BigEndian.AppendUint16(nil, port))
		}
	}
	return keys
}

func (t *table) addOlder(udpListeners func() []uint16) {
	t.expiring = append(t.expiring, expiringSet{
		name: startingSet, key: []dataType{protocolType()}, size: 2, timeout: startingFor,
		initial: func() [][]byte { return [][]byte{{unix.IPPROTO_TCP}, {unix.IPPROTO_UDP}} },
	}, expiringSet{
		name: servingSet, key: []dataType{portType()}, size: firstEphemeral, timeout: startingFor,
		initial: func() [][]byte { return serverKeys(udpListeners) },
	})
	isStarting, isUDP := protocolField().in(startingSet), isProtocol(policy.IPv4, policy.UDP)

	// UDP has no handshake, so any flow that is first seen soon after the start may be older.
	t.addChain(labelOlderChain,
		setLabel(seenLabel),
		join(isMidStream(), isNew(), setLabel(olderLabel)),
		join(isUDP, isStarting, setLabel(olderLabel)))

	// This chain accepts what a server sends, and returns with what a client may have sent.
	// Ports can be forged, so they excuse a TCP segment only at the start or once both
	// sides have spoken, and a datagram only if the kernel takes it for a reply too.
	fromTCPServer := join(isMidStream(),
		sourcePort(policy.TCP).isPort(below(firstEphemeral)), destinationPort(policy.TCP).isPort(atLeast(firstEphemeral)))
	t.addChain(passRepliesChain,
		join(fromTCPServer, isAnswered(), accept()),
		join(fromTCPServer, isStarting, accept()),
		join(isTCP(), back()),
		join(toServer(policy.UDP, firstUnprivileged), back()),
		join(toServer(policy.UDP, firstEphemeral), back()),
		join(isReply(), accept()))

	toUnit := join(isUDP, destinationPort(policy.UDP).in(guardedSet(policy.UDP)), sourcePort(policy.UDP).isPort(atLeast(firstEphemeral)))
	t.addChain(in+olderRules,
		join(toUnit, isReply(), goTo(in+denyRules)),
		join(isUDP, hasLabel(servedLabel), isReply(), goTo(in+denyRules)),
		jump(passRepliesChain),
		join(isReply(), goTo(in+denyRules)))
	t.addChain(out+olderRules, passSSH(), jump(passRepliesChain), join(isReply(), goTo(out+denyRules)))
	t.addChain(forward+olderRules, jump(passRepliesChain), join(isReply(), goTo(routedChain)))

	t.addReplies(in, in+denyRules)
	t.addReplies(out, out+denyRules, passSSH())
	t.addReplies(forward, routedChain)
	t.addReplies(hairpinChain, hairpinDeny)
}
