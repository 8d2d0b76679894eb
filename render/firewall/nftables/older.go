package nftables

import (
	"time"

	"golang.org/x/sys/unix"

	"portcullis/unitstate/policy"
)

// Connection tracking may begin with our table. It takes whoever sends the first
// packet that it sees for the client, which is wrong half of the time for a connection
// that is older. A denied client would then pass as a reply. So such connections are
// labelled, and their ports tell which side is the client.

const (
	labelOlderChain  = "label_older"
	passRepliesChain = "older_replies"
	olderRules       = "_older"

	// startingSet holds TCP and UDP for a while after the table is made: as long as
	// the kernel would remember a silent UDP flow.
	startingSet = "starting"
	startingFor = 3 * time.Minute
)

// Clients take their ports from the ephemeral range, and servers from below it.
const firstUnprivileged, firstEphemeral = 1024, 32768

func below(port uint16) policy.PortRange   { return policy.PortRange{From: 1, To: port - 1} }
func atLeast(port uint16) policy.PortRange { return policy.PortRange{From: port, To: 0xffff} }

func (t *table) addOlder() {
	t.expiring = append(t.expiring, expiringSet{
		name: startingSet, key: []dataType{protocolType()}, size: 2, timeout: startingFor,
		initial: [][]byte{{unix.IPPROTO_TCP}, {unix.IPPROTO_UDP}},
	})
	isStarting, isUDP := protocolField().in(startingSet), isProtocol(policy.IPv4, policy.UDP)

	// UDP has no handshake, so any flow that is first seen soon after the start may be older.
	t.addChain(labelOlderChain,
		join(isMidStream(), isNew(), setLabel(olderLabel)),
		join(isUDP, isStarting, setLabel(olderLabel)))

	// This chain accepts what a server sends, and returns with what a client may have sent.
	// Ports can be forged, so they excuse a TCP segment only at the start or once both
	// sides have spoken, and a datagram only if the kernel takes it for a reply too.
	fromTCPServer := join(isMidStream(),
		sourcePort(policy.TCP).isPort(below(firstEphemeral)), destinationPort(policy.TCP).isPort(atLeast(firstEphemeral)))
	toUDPServer := func(boundary uint16) term {
		return join(isUDP, destinationPort(policy.UDP).isPort(below(boundary)), sourcePort(policy.UDP).isPort(atLeast(boundary)))
	}
	t.addChain(passRepliesChain,
		join(fromTCPServer, isAnswered(), accept()),
		join(fromTCPServer, isStarting, accept()),
		join(isTCP(), back()),
		join(toUDPServer(firstUnprivileged), back()),
		join(toUDPServer(firstEphemeral), back()),
		join(isReply(), accept()))

	toUnit := join(isUDP, destinationPort(policy.UDP).in(guardedSet(policy.UDP)), sourcePort(policy.UDP).isPort(atLeast(firstEphemeral)))
	t.addChain(in+olderRules, join(toUnit, isReply(), goTo(in+denyRules)), jump(passRepliesChain), join(isReply(), goTo(in+denyRules)))
	t.addChain(out+olderRules, passSSH(), jump(passRepliesChain), join(isReply(), goTo(out+denyRules)))
	t.addChain(forward+olderRules, jump(passRepliesChain), join(isReply(), goTo(routedChain)))
}
