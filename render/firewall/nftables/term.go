package nftables

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"

	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"portcullis/render/firewall/kernel"
	"portcullis/unitstate/policy"
)

// term is a part of a rule, in the nft language and as the code that nft compiles
// it to. Both are made in one place, so the boot file and the kernel always agree.
// The zero term matches any packet.
type term struct {
	text    string
	code    []instruction
	comment string
}

// join returns the terms one after another, such as a whole rule.
func join(terms ...term) term {
	var text strings.Builder
	letters, instructions := 0, 0
	for _, t := range terms {
		letters, instructions = letters+len(t.text)+1, instructions+len(t.code)
	}
	text.Grow(letters)
	code := make([]instruction, 0, instructions)
	for _, t := range terms {
		if text.Len() > 0 && t.text != "" {
			text.WriteByte(' ')
		}
		text.WriteString(t.text)
		code = append(code, t.code...)
	}
	return term{text: text.String(), code: code}
}

func newTerm(text string, code ...instruction) term { return term{text: text, code: code} }

func native(value uint32) []byte { return binary.NativeEndian.AppendUint32(nil, value) }

func isFamily(family policy.Family) term {
	if family == policy.IPv4 {
		return newTerm("meta nfproto ipv4", loadMeta(register, unix.NFT_META_NFPROTO), equals(unix.NFPROTO_IPV4))
	}
	return newTerm("meta nfproto ipv6", loadMeta(register, unix.NFT_META_NFPROTO), equals(unix.NFPROTO_IPV6))
}

// isProtocol gives numbers, since nft looks names up in /etc/protocols, which a host may lack.
func isProtocol(family policy.Family, protocol policy.Protocol) term {
	if protocol == policy.AnyProtocol {
		return term{}
	}
	number := protocol.Number(family)
	return newTerm(fmt.Sprint("meta l4proto ", number), loadMeta(register, unix.NFT_META_L4PROTO), equals(number))
}

func isOtherThan(protocol policy.Protocol) term {
	number := protocol.Number(policy.IPv4)
	return newTerm(fmt.Sprint("meta l4proto != ", number), loadMeta(register, unix.NFT_META_L4PROTO), differs(number))
}

func isTCP() term { return isProtocol(policy.IPv4, policy.TCP) }

func icmpTypeField(family policy.Family) field {
	if family == policy.IPv4 {
		return headerField("icmp type", unix.NFT_PAYLOAD_TRANSPORT_HEADER, 0, 1)
	}
	return headerField("icmpv6 type", unix.NFT_PAYLOAD_TRANSPORT_HEADER, 0, 1)
}

// icmpType matches ICMP messages by comparing their type, spelt as text.
func icmpType(family policy.Family, text string, tests ...instruction) term {
	return join(isFamily(family), isProtocol(family, policy.ICMP), icmpTypeField(family).load(), newTerm(text, tests...))
}

// hasICMPType matches one type among packets that are known to be the family's ICMP.
func hasICMPType(family policy.Family, wanted policy.ICMPType) term {
	number, _ := wanted.Number(family)
	return icmpTypeField(family).between(fmt.Sprint(number), []byte{number}, []byte{number})
}

// EchoRequest returns the ICMP type of a ping.
func EchoRequest(family policy.Family) uint8 {
	if family == policy.IPv4 {
		return 8
	}
	return 128
}

func isEcho(family policy.Family) term {
	return icmpType(family, "echo-request", equals(EchoRequest(family)))
}

func isOtherICMP(family policy.Family) term {
	return icmpType(family, "!= echo-request", differs(EchoRequest(family)))
}

func isNeighbourDiscovery() term {
	return icmpType(policy.IPv6, "133-137", compare(unix.NFT_CMP_GTE, 133), compare(unix.NFT_CMP_LTE, 137))
}

// isMidStream matches TCP segments that cannot begin a connection.
func isMidStream() term {
	const syn = 0x02
	flags := headerField("tcp flags", unix.NFT_PAYLOAD_TRANSPORT_HEADER, 13, 1)
	return join(isTCP(), flags.load(), newTerm("& syn == 0x0", bitwise(register, []byte{syn}, []byte{0}), equals(0)))
}

// side is the interface that a packet came in by, or will leave by.
type side struct {
	text        string
	index, name uint32
}

func ingress() side { return side{"iif", unix.NFT_META_IIF, unix.NFT_META_IIFNAME} }
func egress() side  { return side{"oif", unix.NFT_META_OIF, unix.NFT_META_OIFNAME} }

// key returns the interface's index, as a part of a set's key.
func (s side) key() field { return metaField(s.text, s.index, 4) }

// isFromBridge matches packets that came in by a bridge.
func isFromBridge() term {
	const kind = 26 // NFT_META_IIFKIND, which x/sys/unix lacks
	value := make([]byte, unix.IFNAMSIZ)
	copy(value, "bridge")
	return newTerm(`meta iifkind "bridge"`, loadMeta(register, kind), equals(value...))
}

func (s side) isLoopback() term {
	const loopbackIndex = 1
	return newTerm(s.text+` "lo"`, loadMeta(register, s.index), equals(native(loopbackIndex)...))
}

// named matches an interface by a name that validInterface accepts, or all others.
func (s side) named(name string, others bool) term {
	value := make([]byte, unix.IFNAMSIZ)
	copy(value, name)
	if prefix, wild := strings.CutSuffix(name, "*"); wild {
		value = []byte(prefix)
	}
	if others {
		return newTerm(s.text+`name != "`+name+`"`, loadMeta(register, s.name), differs(value...))
	}
	return newTerm(s.text+`name "`+name+`"`, loadMeta(register, s.name), equals(value...))
}

// among matches the interfaces that a rule names; "" stands for all.
func (s side) among(pattern string) term {
	if pattern == "" {
		return term{}
	}
	return s.named(pattern, false)
}

// isForHost matches packets to one of the host's own addresses.
func isForHost() term {
	return newTerm("fib daddr type local", loadAddressType(unix.NFTA_FIB_F_DADDR), equals(native(unix.RTN_LOCAL)...))
}

// isFromElsewhere matches packets whose source is none of the host's own addresses.
func isFromElsewhere() term {
	return newTerm("fib saddr type != local", loadAddressType(unix.NFTA_FIB_F_SADDR), differs(native(unix.RTN_LOCAL)...))
}

// isUnaddressed matches IPv6 packets whose sender has no address yet. Those are never routed.
func isUnaddressed() term {
	none := netip.IPv6Unspecified()
	return join(isFamily(policy.IPv6), source(policy.IPv6).isAddress(netipx.IPRangeFrom(none, none)))
}

// changeMark sets or clears one bit of the packet mark. With no bit, it does nothing.
func changeMark(bit uint32, on bool) term {
	if bit == 0 {
		return term{}
	}
	text, xor := fmt.Sprintf("& 0x%08x", ^bit), uint32(0)
	if on {
		text, xor = fmt.Sprintf("| 0x%08x", bit), bit
	}
	return newTerm("meta mark set meta mark "+text, loadMeta(register, unix.NFT_META_MARK), bitwise(register, native(^bit), native(xor)),
		storeMeta(unix.NFT_META_MARK))
}

func count() term  { return newTerm("counter", counter()) }
func accept() term { return newTerm("accept", verdict(kernel.Accept, "")) }
func drop() term   { return newTerm("drop", verdict(kernel.Drop, "")) }

// back returns to the chain that jumped to this one.
func back() term { return newTerm("return", verdict(unix.NFT_RETURN, "")) }

func jump(chain string) term {
	return newTerm("jump "+chain, verdict(unix.NFT_JUMP, chain))
}

func goTo(chain string) term {
	return newTerm("goto "+chain, verdict(unix.NFT_GOTO, chain))
}

// reset refuses TCP at once, where an ICMPv6 error would take the client a second.
func reset() term {
	return join(isTCP(), newTerm("reject with tcp reset", rejectWith(unix.NFT_REJECT_TCP_RST, 0)))
}

func unreachable() term {
	return newTerm("reject", rejectWith(unix.NFT_REJECT_ICMPX_UNREACH, unix.NFT_REJECT_ICMPX_PORT_UNREACH))
}

// withComment gives a whole rule a comment, which must be short plain text.
func withComment(rule term, comment string) term {
	rule.text, rule.comment = rule.text+` comment "`+comment+`"`, comment
	return rule
}

// note is a rule that only carries a comment.
func note(comment string) term { return withComment(back(), comment) }
