package nftables

import (
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/google/nftables/expr"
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
	t := term{text: text}
	for _, e := range expressions {
		encoded, err := expr.Marshal(unix.NFPROTO_INET, e)
		if err != nil {
			panic(err) // only a constant of 64 KiB could fail
		}
		t.code = t.code.WithNested(unix.NFTA_LIST_ELEM, encoded)
	}
	return t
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

// field is a part of a packet, or of its connection, that rules match on.
type field struct {
	text string
	// Either the field lies in a header, or it is a key of the connection's original direction.
	base           expr.PayloadBase
	offset, length uint32
	original       expr.CtKey
}

func (f field) load(into uint32) term {
	if f.original == 0 {
		return newTerm(f.text, &expr.Payload{DestRegister: into, Base: f.base, Offset: f.offset, Len: f.length})
	}
	// expr.Ct gives no direction for an address, and one of the wrong width for a port.
	attrs := kernel.Attrs{}.WithNumber(unix.NFTA_CT_DREG, into).
		WithNumber(unix.NFTA_CT_KEY, uint32(f.original)).With(unix.NFTA_CT_DIRECTION, []byte{0})
	encoded := kernel.Attrs{}.WithText(unix.NFTA_EXPR_NAME, "ct").WithNested(unix.NFTA_EXPR_DATA, attrs)
	return term{text: f.text, code: kernel.Attrs{}.WithNested(unix.NFTA_LIST_ELEM, encoded)}
}

// between matches the values from one to another, which are spelt as text.
func (f field) between(text string, from, to []byte) term {
	if string(from) == string(to) {
		return join(f.load(register), newTerm(text, equals(from...)))
	}
	return join(f.load(register), newTerm(text, compare(expr.CmpOpGte, from...), compare(expr.CmpOpLte, to...)))
}

func (f field) isAddress(r netipx.IPRange) term {
	text := r.From().String()
	if r.From() != r.To() {
		text = r.String()
	}
	return f.between(text, r.From().AsSlice(), r.To().AsSlice())
}

func (f field) isPort(r policy.PortRange) term {
	return f.between(r.String(), binary.BigEndian.AppendUint16(nil, r.From), binary.BigEndian.AppendUint16(nil, r.To))
}

func lookup(name string) term {
	return newTerm("@"+name, &expr.Lookup{SourceRegister: register, SetName: name})
}

func (f field) in(set string) term { return join(f.load(register), lookup(set)) }

// pairIn matches an address and a port against a set of boxes.
func pairIn(address, port field, set string) term {
	after := uint32(unix.NFT_REG32_01)
	if address.length > 4 {
		after = unix.NFT_REG_2
	}
	return join(address.load(register), term{text: "."}, port.load(after), lookup(set))
}

func source(family policy.Family) field {
	if family == policy.IPv4 {
		return field{text: "ip saddr", base: expr.PayloadBaseNetworkHeader, offset: 12, length: 4}
	}
	return field{text: "ip6 saddr", base: expr.PayloadBaseNetworkHeader, offset: 8, length: 16}
}

func destination(family policy.Family) field {
	f := source(family)
	f.text, f.offset = strings.Replace(f.text, "saddr", "daddr", 1), f.offset+f.length
	return f
}

func originalDestination(family policy.Family) field {
	if family == policy.IPv4 {
		return field{text: "ct original ip daddr", original: unix.NFT_CT_DST_IP, length: 4}
	}
	return field{text: "ct original ip6 daddr", original: unix.NFT_CT_DST_IP6, length: 16}
}

func sourcePort(protocol policy.Protocol) field {
	return field{text: string(protocol) + " sport", base: expr.PayloadBaseTransportHeader, length: 2}
}

func destinationPort(protocol policy.Protocol) field {
	return field{text: string(protocol) + " dport", base: expr.PayloadBaseTransportHeader, offset: 2, length: 2}
}

func originalPort(policy.Protocol) field {
	return field{text: "ct original proto-dst", original: expr.CtKeyPROTODST, length: 2}
}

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

func isTCP() term { return isProtocol(policy.IPv4, policy.TCP) }

func icmpTypeField(family policy.Family) field {
	f := field{text: "icmp type", base: expr.PayloadBaseTransportHeader, length: 1}
	if family == policy.IPv6 {
		f.text = "icmpv6 type"
	}
	return f
}

// icmpType matches ICMP messages by comparing their type, spelt as text.
func icmpType(family policy.Family, text string, tests ...expr.Any) term {
	return join(isFamily(family), isProtocol(family, policy.ICMP), icmpTypeField(family).load(register), newTerm(text, tests...))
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
	flags := field{text: "tcp flags", base: expr.PayloadBaseTransportHeader, offset: 13, length: 1}
	return join(isTCP(), flags.load(register), newTerm("& syn == 0x0", bitwise([]byte{syn}, []byte{0}), equals(0)))
}

// side is the interface that a packet came in by, or will leave by.
type side struct {
	text        string
	index, name expr.MetaKey
}

func ingress() side { return side{"iif", expr.MetaKeyIIF, expr.MetaKeyIIFNAME} }
func egress() side  { return side{"oif", expr.MetaKeyOIF, expr.MetaKeyOIFNAME} }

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

func connectionBits(text string, key expr.CtKey, bits uint32) term {
	return newTerm(text, &expr.Ct{Key: key, Register: register}, bitwise(native(bits), native(0)), compare(expr.CmpOpNeq, native(0)...))
}

func isNew() term { return connectionBits("ct state new", expr.CtKeySTATE, expr.CtStateBitNEW) }

func isEstablished() term {
	return connectionBits("ct state established,related", expr.CtKeySTATE, expr.CtStateBitESTABLISHED|expr.CtStateBitRELATED)
}

// isRedirected matches packets whose destination DNAT has changed.
func isRedirected() term {
	const destinationNAT = 1 << 5
	return connectionBits("ct status dnat", expr.CtKeySTATUS, destinationNAT)
}

func isReply() term {
	return newTerm("ct direction reply", &expr.Ct{Key: expr.CtKeyDIRECTION, Register: register}, equals(1))
}

// isForHost matches packets to one of the host's own addresses or, given false, all others.
func isForHost(wanted bool) term {
	route := &expr.Fib{Register: register, FlagDADDR: true, ResultADDRTYPE: true}
	if wanted {
		return newTerm("fib daddr type local", route, equals(native(unix.RTN_LOCAL)...))
	}
	return newTerm("fib daddr type != local", route, compare(expr.CmpOpNeq, native(unix.RTN_LOCAL)...))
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

// note is a rule that only carries a comment, which must be short plain text.
func note(comment string) term {
	t := newTerm(`return comment "`+comment+`"`, &expr.Verdict{Kind: expr.VerdictReturn})
	t.comment = comment
	return t
}
