package trace

import (
	"bytes"
	"encoding/binary"
	"slices"

	"golang.org/x/sys/unix"

	"portcullis/render/firewall/kernel"
)

// registerBytes is the size of the kernel's registers for data, laid end to end.
const registerBytes = 64

// evaluation is one rule's work on one packet.
type evaluation struct {
	*Ruleset
	table  kernel.Table
	packet *packet

	registers [registerBytes]byte
	unknown   [registerBytes]bool
	// unsure is set once a condition has passed only because it could not be evaluated.
	unsure bool
	// selective is set once the rule has looked into the packet's headers.
	selective bool
	target    string // of a jump
	comment   string
}

// run returns what the rule does. A rule that does not match continues.
func (e *evaluation) run(rule kernel.Rule) outcome {
	for name, attrs := range rule.Expressions {
		matches, verdict := true, continued
		switch name {
		case "payload", "meta", "ct", "fib", "bitwise", "byteorder":
			e.load(name, attrs)
		case "cmp", "range":
			matches = e.compare(name, attrs)
		case "lookup":
			matches, verdict = e.lookUp(attrs)
		case "immediate":
			data := attrs.Get(unix.NFTA_IMMEDIATE_DATA)
			if verdict = e.verdict(data.Get(unix.NFTA_DATA_VERDICT)); attrs.Number(unix.NFTA_IMMEDIATE_DREG) != unix.NFT_REG_VERDICT {
				e.store(attrs.Number(unix.NFTA_IMMEDIATE_DREG), data.Get(unix.NFTA_DATA_VALUE))
			}
		case "match":
			matches = e.match(attrs.Text(unix.NFTA_MATCH_NAME), attrs.Number(unix.NFTA_MATCH_REV), attrs.Get(unix.NFTA_MATCH_INFO))
		case "target":
			verdict = e.hit(attrs.Text(unix.NFTA_TARGET_NAME), attrs.Number(unix.NFTA_TARGET_REV), attrs.Get(unix.NFTA_TARGET_INFO))
		case "reject":
			verdict = dropped
		case "nat", "redir":
			verdict = e.nat(name, attrs)
		case "tproxy", "queue", "synproxy":
			verdict = diverted
		case "counter", "log", "notrack", "masq":
		default:
			e.unsure = true
			e.store(unix.NFT_REG_1, nil)
		}
		if !matches || verdict != continued {
			return verdict
		}
	}
	return continued
}

// offset returns where a register starts. Each has one number in 16-byte steps or another in 4.
func offset(register uint64) int {
	if register >= unix.NFT_REG32_00 {
		return int(min(register-unix.NFT_REG32_00, registerBytes/4)) * 4
	}
	return min(max(int(register)-1, 0)*16, registerBytes)
}

// store fills a register. A nil value is not known.
func (e *evaluation) store(register uint64, value []byte) {
	start, length := offset(register), (len(value)+3)&^3
	if value == nil {
		length = 16
	}
	for i := start; i < min(start+length, registerBytes); i++ {
		e.registers[i], e.unknown[i] = 0, value == nil
	}
	copy(e.registers[start:], value)
}

// fetch returns the start of a register, or nil if that is not known.
func (e *evaluation) fetch(register uint64, length int) []byte {
	start := offset(register)
	if length <= 0 || start+length > registerBytes || slices.Contains(e.unknown[start:start+length], true) {
		return nil
	}
	return slices.Clone(e.registers[start : start+length])
}

func native(value uint32) []byte { return binary.NativeEndian.AppendUint32(nil, value) }

func (e *evaluation) load(name string, attrs kernel.Attrs) {
	switch name {
	case "payload":
		if attrs.Get(unix.NFTA_PAYLOAD_DREG) != nil {
			e.selective = true
			e.store(attrs.Number(unix.NFTA_PAYLOAD_DREG), e.packet.payload(attrs))
		}
	case "meta":
		key := attrs.Number(unix.NFTA_META_KEY)
		if attrs.Get(unix.NFTA_META_DREG) != nil {
			e.store(attrs.Number(unix.NFTA_META_DREG), e.packet.meta(key))
		} else if mark := e.fetch(attrs.Number(unix.NFTA_META_SREG), 4); key == unix.NFT_META_MARK && mark != nil && !e.unsure {
			e.packet.mark = binary.NativeEndian.Uint32(mark)
		}
	case "ct":
		if attrs.Get(unix.NFTA_CT_DREG) != nil {
			e.store(attrs.Number(unix.NFTA_CT_DREG), e.packet.connection(attrs.Number(unix.NFTA_CT_KEY)))
		}
	case "fib":
		e.store(attrs.Number(unix.NFTA_FIB_DREG), e.packet.fib(attrs))
	case "bitwise":
		mask, xor := attrs.Data(unix.NFTA_BITWISE_MASK), attrs.Data(unix.NFTA_BITWISE_XOR)
		value := e.fetch(attrs.Number(unix.NFTA_BITWISE_SREG), min(len(mask), len(xor))) // nil for a shift
		for i := range value {
			value[i] = value[i]&mask[i] ^ xor[i]
		}
		e.store(attrs.Number(unix.NFTA_BITWISE_DREG), value)
	case "byteorder":
		e.store(attrs.Number(unix.NFTA_BYTEORDER_DREG), nil)
	}
}

func (p *packet) payload(attrs kernel.Attrs) []byte {
	var header []byte
	switch attrs.Number(unix.NFTA_PAYLOAD_BASE) {
	case unix.NFT_PAYLOAD_NETWORK_HEADER:
		header = p.network
	case unix.NFT_PAYLOAD_TRANSPORT_HEADER:
		header = p.transport
	}
	start, length := attrs.Number(unix.NFTA_PAYLOAD_OFFSET), attrs.Number(unix.NFTA_PAYLOAD_LEN)
	if size := uint64(len(header)); start > size || length > size-start {
		return nil
	}
	return header[start : start+length]
}

func (p *packet) meta(key uint64) []byte {
	interfaceName := func(l link) []byte { return append([]byte(l.name), make([]byte, unix.IFNAMSIZ)...)[:unix.IFNAMSIZ] }
	switch key {
	case unix.NFT_META_NFPROTO:
		return []byte{byte(p.family)}
	case unix.NFT_META_L4PROTO:
		return []byte{p.protocol}
	case unix.NFT_META_MARK:
		return native(p.mark)
	case unix.NFT_META_IIF:
		return native(uint32(p.ingress.index))
	case unix.NFT_META_OIF:
		return native(uint32(p.egress.index))
	case unix.NFT_META_IIFNAME:
		return interfaceName(p.ingress)
	case unix.NFT_META_OIFNAME:
		return interfaceName(p.egress)
	case unix.NFT_META_PKTTYPE:
		return []byte{unix.PACKET_HOST}
	default:
		return nil
	}
}

// connection returns what is known of a connection that has only just begun.
func (p *packet) connection(key uint64) []byte {
	const destinationNAT = 1 << 5
	switch {
	case key == unix.NFT_CT_STATE:
		return native(kernel.StateNew)
	case key == unix.NFT_CT_STATUS && p.path.Translation != nil:
		return native(destinationNAT)
	case key == unix.NFT_CT_DIRECTION, key == unix.NFT_CT_STATUS, key == unix.NFT_CT_MARK:
		return native(0)
	}
	return nil
}

// fib answers for an address's type, and passes a check that the packet came in by the way back to its source.
func (p *packet) fib(attrs kernel.Attrs) []byte {
	flags := attrs.Number(unix.NFTA_FIB_FLAGS)
	switch result := attrs.Number(unix.NFTA_FIB_RESULT); {
	case result == unix.NFT_FIB_RESULT_ADDRTYPE:
		return native(p.addressType(flags&unix.NFTA_FIB_F_DADDR != 0))
	case result != unix.NFT_FIB_RESULT_OIF || flags&unix.NFTA_FIB_F_SADDR == 0:
		return nil
	case flags&unix.NFTA_FIB_F_PRESENT != 0:
		return []byte{1}
	}
	return native(uint32(max(p.ingress.index, 1)))
}

// assumeMatch passes a condition that cannot be evaluated.
func (e *evaluation) assumeMatch() bool {
	e.unsure = true
	return true
}

func (e *evaluation) compare(name string, attrs kernel.Attrs) bool {
	if name == "range" {
		from, to := attrs.Data(unix.NFTA_RANGE_FROM_DATA), attrs.Data(unix.NFTA_RANGE_TO_DATA)
		value := e.fetch(attrs.Number(unix.NFTA_RANGE_SREG), len(from))
		if value == nil {
			return e.assumeMatch()
		}
		inside := bytes.Compare(from, value) <= 0 && bytes.Compare(value, to) <= 0
		return inside == (attrs.Number(unix.NFTA_RANGE_OP) == unix.NFT_RANGE_EQ)
	}
	constant := attrs.Data(unix.NFTA_CMP_DATA)
	value := e.fetch(attrs.Number(unix.NFTA_CMP_SREG), len(constant))
	if value == nil {
		return e.assumeMatch()
	}
	switch order := bytes.Compare(value, constant); attrs.Number(unix.NFTA_CMP_OP) {
	case unix.NFT_CMP_EQ:
		return order == 0
	case unix.NFT_CMP_NEQ:
		return order != 0
	case unix.NFT_CMP_LT:
		return order < 0
	case unix.NFT_CMP_LTE:
		return order <= 0
	case unix.NFT_CMP_GT:
		return order > 0
	default:
		return order >= 0
	}
}

func (e *evaluation) lookUp(attrs kernel.Attrs) (matches bool, verdict outcome) {
	set := name{e.table, attrs.Text(unix.NFTA_LOOKUP_SET)}
	isMap := attrs.Get(unix.NFTA_LOOKUP_DREG) != nil
	isVerdictMap := isMap && attrs.Number(unix.NFTA_LOOKUP_DREG) == unix.NFT_REG_VERDICT
	key := e.fetch(attrs.Number(unix.NFTA_LOOKUP_SREG), e.sets[set].KeyLength)
	var element *kernel.Element
	var err error
	if key != nil {
		element, err = e.find(set, key)
	}
	switch {
	case (key == nil || err != nil) && isVerdictMap:
		return e.assumeMatch(), accepted
	case key == nil || err != nil:
		return e.assumeMatch(), continued
	case element != nil && isVerdictMap:
		return true, e.verdict(element.Verdict())
	case element != nil && isMap:
		e.store(attrs.Number(unix.NFTA_LOOKUP_DREG), element.Value())
	}
	return (element != nil) != (attrs.Number(unix.NFTA_LOOKUP_FLAGS)&unix.NFT_LOOKUP_F_INV != 0), continued
}

func (e *evaluation) verdict(attrs kernel.Attrs) outcome {
	if attrs == nil {
		return continued
	}
	e.target = attrs.Text(unix.NFTA_VERDICT_CHAIN)
	switch int32(attrs.Number(unix.NFTA_VERDICT_CODE)) {
	case kernel.Drop:
		return dropped
	case kernel.Accept:
		return accepted
	case unix.NFT_JUMP:
		return jumped
	case unix.NFT_GOTO:
		return wentTo
	case unix.NFT_RETURN:
		return returned
	case unix.NFT_CONTINUE, unix.NFT_BREAK:
		return continued
	default:
		return diverted
	}
}
