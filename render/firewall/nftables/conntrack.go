package nftables

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"portcullis/render/firewall/kernel"
)

func connectionBits(text string, key uint32, bits []byte) term {
	none := make([]byte, len(bits))
	return newTerm(text, loadConnection(register, key), bitwise(register, bits, none), differs(none...))
}

func isNew() term { return connectionBits("ct state new", unix.NFT_CT_STATE, native(kernel.StateNew)) }

func isEstablished() term {
	return connectionBits("ct state established,related", unix.NFT_CT_STATE, native(kernel.StateEstablished|kernel.StateRelated))
}

// isAnswered matches a connection on which both sides have sent.
func isAnswered() term {
	const seenReply = 1 << 1
	return connectionBits("ct status seen-reply", unix.NFT_CT_STATUS, native(seenReply))
}

// isRedirected matches packets whose destination DNAT has changed.
func isRedirected() term {
	const destinationNAT = 1 << 5
	return connectionBits("ct status dnat", unix.NFT_CT_STATUS, native(destinationNAT))
}

func isReply() term {
	return newTerm("ct direction reply", loadConnection(register, unix.NFT_CT_DIRECTION), equals(1))
}

// label is one of the 128 flags that the kernel keeps for each connection. Unlike
// a bit of the packet mark, it has no effect on routing.
type label uint

const (
	servedLabel  label = 28 // the connection was first seen as a datagram from a server that is older than the table
	seenLabel    label = 29 // the table was there when its tracking began
	forHostLabel label = 30 // it was made to one of the host's addresses
	olderLabel   label = 31 // it may be older than its tracking
)

// bits returns the flags as nft writes them: as one number in the host's byte order.
func (l label) bits() []byte {
	word, rest := native(1<<l), make([]byte, 12)
	if littleEndian := native(1)[0] == 1; littleEndian {
		return slices.Concat(word, rest)
	}
	return slices.Concat(rest, word)
}

func hasLabel(l label) term {
	return connectionBits(fmt.Sprint("ct label ", l), unix.NFT_CT_LABELS, l.bits())
}

func setLabel(l label) term {
	return newTerm(fmt.Sprint("ct label set ", l), loadConstant(l.bits()), storeConnection(unix.NFT_CT_LABELS))
}
