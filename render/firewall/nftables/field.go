package nftables

import (
	"encoding/binary"
	"strings"

	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"portcullis/render/firewall/kernel"
	"portcullis/unitstate/policy"
)

// field is a part of a packet, or of what the kernel knows of it, that rules match on.
type field struct {
	text   string
	length uint32
	// code returns the instructions that put the field in a register.
	code func(into uint32) []instruction
}

func (f field) load() term { return term{text: f.text, code: f.code(register)} }

func headerField(text string, base, offset, length uint32) field {
	return field{text, length, func(into uint32) []instruction { return []instruction{loadPayload(into, base, offset, length)} }}
}

func metaField(text string, key, length uint32) field {
	return field{text, length, func(into uint32) []instruction { return []instruction{loadMeta(into, key)} }}
}

// originalField is a field of the connection's first packet, before any translation.
func originalField(text string, key, length uint32) field {
	return field{"ct original " + text, length, func(into uint32) []instruction { return []instruction{loadConnection(into, key)} }}
}

// between matches the values from one to another, which are spelt as text.
func (f field) between(text string, from, to []byte) term {
	if string(from) == string(to) {
		return join(f.load(), newTerm(text, equals(from...)))
	}
	return join(f.load(), newTerm(text, compare(unix.NFT_CMP_GTE, from...), compare(unix.NFT_CMP_LTE, to...)))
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

// lookup matches if a set holds what has just been loaded.
func lookup(name string) term {
	return newTerm("@"+name, findIn(name))
}

func (f field) in(set string) term { return join(f.load(), lookup(set)) }

// concat loads fields end to end, each padded to 4 bytes, as the key of a set.
func concat(fields ...field) term {
	var texts []string
	code := make([]instruction, 0, len(fields))
	var words uint32
	for _, f := range fields {
		into := unix.NFT_REG32_00 + words
		if words%4 == 0 { // the kernel lists such a register by its older number
			into = unix.NFT_REG_1 + words/4
		}
		texts, code, words = append(texts, f.text), append(code, f.code(into)...), words+(f.length+3)/4
	}
	return term{text: strings.Join(texts, " . "), code: code}
}

func source(family policy.Family) field {
	if family == policy.IPv4 {
		return headerField("ip saddr", unix.NFT_PAYLOAD_NETWORK_HEADER, 12, 4)
	}
	return headerField("ip6 saddr", unix.NFT_PAYLOAD_NETWORK_HEADER, 8, 16)
}

func destination(family policy.Family) field {
	if family == policy.IPv4 {
		return headerField("ip daddr", unix.NFT_PAYLOAD_NETWORK_HEADER, 16, 4)
	}
	return headerField("ip6 daddr", unix.NFT_PAYLOAD_NETWORK_HEADER, 24, 16)
}

func originalDestination(family policy.Family) field {
	if family == policy.IPv4 {
		return originalField("ip daddr", unix.NFT_CT_DST_IP, 4)
	}
	return originalField("ip6 daddr", unix.NFT_CT_DST_IP6, 16)
}

// anyTransport is nft's name for the header of whichever protocol a packet has.
const anyTransport policy.Protocol = "th"

func sourcePort(protocol policy.Protocol) field {
	return headerField(string(protocol)+" sport", unix.NFT_PAYLOAD_TRANSPORT_HEADER, 0, 2)
}

func destinationPort(protocol policy.Protocol) field {
	return headerField(string(protocol)+" dport", unix.NFT_PAYLOAD_TRANSPORT_HEADER, 2, 2)
}

func originalPort(policy.Protocol) field { return originalField("proto-dst", unix.NFT_CT_PROTO_DST, 2) }

// noPort is a port that is always 0. nft takes no constant in a key that a rule adds to a set.
func noPort() field {
	return field{"th dport & 0", 2, func(into uint32) []instruction {
		zero := []byte{0, 0}
		return append(destinationPort(anyTransport).code(into), bitwise(into, zero, zero))
	}}
}

func protocolField() field { return metaField("meta l4proto", unix.NFT_META_L4PROTO, 1) }

// dataType is the type of a part of a set's key, as nft names and numbers it.
type dataType struct {
	name   string
	number uint32
	length int
}

func addressType(family policy.Family) dataType {
	if family == policy.IPv4 {
		return dataType{"ipv4_addr", 7, 4}
	}
	return dataType{"ipv6_addr", 8, 16}
}

func protocolType() dataType  { return dataType{"inet_proto", 12, 1} }
func portType() dataType      { return dataType{"inet_service", 13, 2} }
func interfaceType() dataType { return dataType{"iface_index", 20, 4} }

// describeKey returns a key's type in the nft language, and a set with that key. A key has at most five parts.
func describeKey(name string, key []dataType) (string, kernel.Set) {
	const typeBits = 6
	var names []string
	described := kernel.Set{Name: name}
	for _, part := range key {
		names = append(names, part.name)
		described.KeyType = described.KeyType<<typeBits | part.number
		described.Fields = append(described.Fields, part.length)
	}
	return strings.Join(names, " . "), described
}
