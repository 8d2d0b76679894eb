package nftables

import (
	"fmt"
	"slices"

	"github.com/google/nftables/expr"
)

func connectionBits(text string, key expr.CtKey, bits []byte) term {
	none := make([]byte, len(bits))
	return newTerm(text, &expr.Ct{Key: key, Register: register}, bitwise(bits, none), compare(expr.CmpOpNeq, none...))
}

func isNew() term { return connectionBits("ct state new", expr.CtKeySTATE, native(expr.CtStateBitNEW)) }

func isEstablished() term {
	return connectionBits("ct state established,related", expr.CtKeySTATE, native(expr.CtStateBitESTABLISHED|expr.CtStateBitRELATED))
}

// isAnswered matches a connection on which both sides have sent.
func isAnswered() term {
	const seenReply = 1 << 1
	return connectionBits("ct status seen-reply", expr.CtKeySTATUS, native(seenReply))
}

// isRedirected matches packets whose destination DNAT has changed.
func isRedirected() term {
	const destinationNAT = 1 << 5
	return connectionBits("ct status dnat", expr.CtKeySTATUS, native(destinationNAT))
}

func isReply() term {
	return newTerm("ct direction reply", &expr.Ct{Key: expr.CtKeyDIRECTION, Register: register}, equals(1))
}

// label is one of the 128 flags that the kernel keeps for each connection. Unlike
// a bit of the packet mark, it has no effect on routing.
type label uint

const (
	forHostLabel label = 30 // the connection was made to one of the host's addresses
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
	return connectionBits(fmt.Sprint("ct label ", l), expr.CtKeyLABELS, l.bits())
}

func setLabel(l label) term {
	return newTerm(fmt.Sprint("ct label set ", l), &expr.Immediate{Register: register, Data: l.bits()},
		&expr.Ct{Key: expr.CtKeyLABELS, Register: register, SourceRegister: true})
}
