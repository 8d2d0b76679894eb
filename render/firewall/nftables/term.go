package nftables

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"portcullis/render/firewall/kernel"
	"portcullis/unitstate/policy"
)

// term is a part of a rule, in the nft language and as the code that nft compiles
// it to. Both are made in one place, so the boot file and the kernel always agree.
// The zero term matches any packet.
type term struct {
	text    string
	code    kernel.Attrs
	comment string
}

// join returns the terms one after another, such as a whole rule.
func join(terms ...term) term {
	var words []string
	var joined term
	for _, t := range terms {
		if t.text != "" {
			words, joined.code = append(words, t.text), append(joined.code, t.code...)
		}
	}
	joined.text = strings.Join(words, " ")
	return joined
}

func newTerm(text string, expressions ...expr.Any) term {
	return term{text: text, code: encode(expressions...)}
}

func encode(expressions ...expr.Any) kernel.Attrs {
	var code kernel.Attrs
	for _, e := range expressions {
		encoded, err := expr.Marshal(unix.NFPROTO_INET, e)
		if err != nil {
			panic(err) // only a constant of 64 KiB could fail
		}
		code = code.WithNested(unix.NFTA_LIST_ELEM, encoded)
	}
	return code
}

// register is where every term works.
const register = unix.NFT_REG_1

func compare(op expr.CmpOp, value ...byte) expr.Any {
	return &expr.Cmp{Op: op, Register: register, Data: value}
}

func equals(value ...byte) expr.Any { return compare(expr.CmpOpEq, value...) }

func meta(key expr.MetaKey) expr.Any { return &expr.Meta{Key: key, Register: register} }

func bitwise(mask, xor []byte) expr.Any {
	return &expr.Bitwise{SourceRegister: register, DestRegister: register, Len: uint32(len(mask)), Mask: mask, Xor: xor}
}

func native(value uint32) []byte { return binary.NativeEndian.AppendUint32(nil, value) }

func isFamily(family policy.Family) term {
	if family == policy.IPv4 {
		return newTerm("meta nfproto ipv4", meta(expr.MetaKeyNFPROTO), equals(unix.NFPROTO_IPV4))
	}
	return newTerm("meta nfproto ipv6", meta(expr.MetaKeyNFPROTO), equals(unix.NFPROTO_IPV6))
}

// isProtocol gives numbers, since nft looks names up in /etc/protocols, which a host may lack.
func isProtocol(family policy.Family, protocol policy.Protocol) term {
	if protocol == policy.AnyProtocol {
		return term{}
	}
	number := protocol.Number(family)
	return newTerm(fmt.Sprint("meta l4proto ", number), meta(expr.MetaKeyL4PROTO), equals(number))
}

func isOtherThan(protocol policy.Protocol) term {
	number := protocol.Number(policy.IPv4)
	return newTerm(fmt.Sprint("meta l4proto != ", number), meta(expr.MetaKeyL4PROTO), compare(expr.CmpOpNeq, number))
}

func isTCP() term { return isProtocol(policy.IPv4, policy.TCP) }

func icmpTypeField(family policy.Family) field {
	if family == policy.IPv4 {
		return headerField("icmp type", expr.PayloadBaseTransportHeader, 0, 1)
	}
	return headerField("icmpv6 type", expr.PayloadBaseTransportHeader, 0, 1)
}

// icmpType matches ICMP messages by comparing their type, spelt as text.
func icmpType(family policy.Family, text string, tests ...expr.Any) term {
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
	return icmpType(family, "!= echo-request", compare(expr.CmpOpNeq, EchoRequest(family)))
}

func isNeighbourDiscovery() term {
	return icmpType(policy.IPv6, "133-137", compare(expr.CmpOpGte, 133), compare(expr.CmpOpLte, 137))
}

// isMidStream matches TCP segments that cannot begin a connection.
func isMidStream() term {
	const syn = 0x02
	flags := headerField("tcp flags", expr.PayloadBaseTransportHeader, 13, 1)
	return join(isTCP(), flags.load(), newTerm("& syn == 0x0", bitwise([]byte{syn}, []byte{0}), equals(0)))
}

// side is the interface that a packet came in by, or will leave by.
type side struct {
	text        string
	index, name expr.MetaKey
}

func ingress() side { return side{"iif", expr.MetaKeyIIF, expr.MetaKeyIIFNAME} }
func egress() side  { return side{"oif", expr.MetaKeyOIF, expr.MetaKeyOIFNAME} }

// key returns the interface's index, as a part of a set's key.
func (s side) key() field { return metaField(s.text, s.index, 4) }

// isFromBridge matches packets that came in by a bridge.
func isFromBridge() term {
	const kind = 26 // NFT_META_IIFKIND, which package expr lacks
	value := make([]byte, unix.IFNAMSIZ)
	copy(value, "bridge")
	return newTerm(`meta iifkind "bridge"`, meta(kind), equals(value...))
}

func (s side) isLoopback() term {
	const loopbackIndex = 1
	return newTerm(s.text+` "lo"`, meta(s.index), equals(native(loopbackIndex)...))
}

// named matches an interface by a name that validInterface accepts, or all others.
func (s side) named(name string, others bool) term {
	value := make([]byte, unix.IFNAMSIZ)
	copy(value, name)
	if prefix, wild := strings.CutSuffix(name, "*"); wild {
		value = []byte(prefix)
	}
	if others {
		return newTerm(s.text+`name != "`+name+`"`, meta(s.name), compare(expr.CmpOpNeq, value...))
	}
	return newTerm(s.text+`name "`+name+`"`, meta(s.name), equals(value...))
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
	return newTerm("fib daddr type local", &expr.Fib{Register: register, FlagDADDR: true, ResultADDRTYPE: true}, equals(native(unix.RTN_LOCAL)...))
}

// isFromElsewhere matches packets whose source is none of the host's own addresses.
func isFromElsewhere() term {
	return newTerm("fib saddr type != local", &expr.Fib{Register: register, FlagSADDR: true, ResultADDRTYPE: true},
		compare(expr.CmpOpNeq, native(unix.RTN_LOCAL)...))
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
	return newTerm("meta mark set meta mark "+text, meta(expr.MetaKeyMARK), bitwise(native(^bit), native(xor)),
		&expr.Meta{Key: expr.MetaKeyMARK, SourceRegister: true, Register: register})
}

func count() term  { return newTerm("counter", &expr.Counter{}) }
func accept() term { return newTerm("accept", &expr.Verdict{Kind: expr.VerdictAccept}) }
func drop() term   { return newTerm("drop", &expr.Verdict{Kind: expr.VerdictDrop}) }

// back returns to the chain that jumped to this one.
func back() term { return newTerm("return", &expr.Verdict{Kind: expr.VerdictReturn}) }

func jump(chain string) term {
	return newTerm("jump "+chain, &expr.Verdict{Kind: expr.VerdictJump, Chain: chain})
}

func goTo(chain string) term {
	return newTerm("goto "+chain, &expr.Verdict{Kind: expr.VerdictGoto, Chain: chain})
}

// reset refuses TCP at once, where an ICMPv6 error would take the client a second.
func reset() term {
	return join(isTCP(), newTerm("reject with tcp reset", &expr.Reject{Type: unix.NFT_REJECT_TCP_RST}))
}

func unreachable() term {
	return newTerm("reject", &expr.Reject{Type: unix.NFT_REJECT_ICMPX_UNREACH, Code: unix.NFT_REJECT_ICMPX_PORT_UNREACH})
}

// withComment gives a whole rule a comment, which must be short plain text.
func withComment(rule term, comment string) term {
	rule.text, rule.comment = rule.text+` comment "`+comment+`"`, comment
	return rule
}

// note is a rule that only carries a comment.
func note(comment string) term { return withComment(back(), comment) }
