package nftables

import (
	"slices"

	"golang.org/x/sys/unix"

	"portcullis/render/firewall/kernel"
)

// instruction is one of a rule's expressions, without what differs between one
// kernel or version of nft and the next, or between one packet and the next.
// Every call compares hundreds of rules and few write any, so rules are kept in this form.
type instruction struct {
	name    string
	numbers [4]uint32
	// data is a constant, or the name of a set or a chain.
	data string
}

// register is where every term works.
const register = unix.NFT_REG_1

func compare(op uint32, value ...byte) instruction {
	return instruction{"cmp", [4]uint32{register, op}, string(value)}
}

func equals(value ...byte) instruction  { return compare(unix.NFT_CMP_EQ, value...) }
func differs(value ...byte) instruction { return compare(unix.NFT_CMP_NEQ, value...) }

func loadPayload(into, base, offset, length uint32) instruction {
	return instruction{name: "payload", numbers: [4]uint32{into, base, offset, length}}
}

func loadMeta(into, key uint32) instruction {
	return instruction{name: "meta", numbers: [4]uint32{key, into}}
}

func storeMeta(key uint32) instruction {
	return instruction{name: "meta", numbers: [4]uint32{key, 0, register}}
}

// loadConnection reads an address or a port as the connection's first packet had it.
func loadConnection(into, key uint32) instruction {
	return instruction{name: "ct", numbers: [4]uint32{key, into}}
}

func storeConnection(key uint32) instruction {
	return instruction{name: "ct", numbers: [4]uint32{key, 0, register}}
}

// loadAddressType asks the routing table about the address that a flag of NFTA_FIB_F_* picks.
func loadAddressType(flag uint32) instruction {
	return instruction{name: "fib", numbers: [4]uint32{register, unix.NFT_FIB_RESULT_ADDRTYPE, flag}}
}

func loadConstant(value []byte) instruction {
	return instruction{"immediate", [4]uint32{register}, string(value)}
}

// bitwise changes a register in place. Its data is the mask and then the xor, which are equally long.
func bitwise(in uint32, mask, xor []byte) instruction {
	return instruction{"bitwise", [4]uint32{in, in}, string(mask) + string(xor)}
}

func findIn(set string) instruction { return instruction{"lookup", [4]uint32{register}, set} }

func updateIn(set string, counted bool) instruction {
	update := instruction{"dynset", [4]uint32{register, unix.NFT_DYNSET_OP_UPDATE}, set}
	if counted {
		update.numbers[2] = 1
	}
	return update
}

func counter() instruction { return instruction{name: "counter"} }

func rejectWith(kind, code uint32) instruction {
	return instruction{name: "reject", numbers: [4]uint32{kind, code}}
}

// verdict takes a chain for a jump or a goto.
func verdict(code int32, chain string) instruction {
	return instruction{"immediate", [4]uint32{unix.NFT_REG_VERDICT, uint32(code)}, chain}
}

// encode returns instructions as the kernel takes them.
func encode(code []instruction) kernel.Attrs {
	var list kernel.Attrs
	for _, in := range code {
		list = list.WithNested(unix.NFTA_LIST_ELEM, in.expression())
	}
	return list
}

func (in instruction) expression() kernel.Attrs {
	return kernel.Attrs{}.WithText(unix.NFTA_EXPR_NAME, in.name).WithNested(unix.NFTA_EXPR_DATA, in.attrs())
}

func (in instruction) attrs() (a kernel.Attrs) {
	numbers := func(kinds ...uint16) {
		for i, kind := range kinds {
			a = a.WithNumber(kind, in.numbers[i])
		}
	}
	loadOrStore := func(key, into, from uint16) {
		if in.numbers[1] != 0 {
			numbers(key, into)
		} else {
			a = a.WithNumber(key, in.numbers[0]).WithNumber(from, in.numbers[2])
		}
	}
	switch in.name {
	case "cmp":
		numbers(unix.NFTA_CMP_SREG, unix.NFTA_CMP_OP)
		a = a.WithData(unix.NFTA_CMP_DATA, in.data)
	case "payload":
		numbers(unix.NFTA_PAYLOAD_DREG, unix.NFTA_PAYLOAD_BASE, unix.NFTA_PAYLOAD_OFFSET, unix.NFTA_PAYLOAD_LEN)
	case "meta":
		loadOrStore(unix.NFTA_META_KEY, unix.NFTA_META_DREG, unix.NFTA_META_SREG)
	case "ct":
		loadOrStore(unix.NFTA_CT_KEY, unix.NFTA_CT_DREG, unix.NFTA_CT_SREG)
		if key := in.numbers[0]; key == unix.NFT_CT_DST_IP || key == unix.NFT_CT_DST_IP6 || key == unix.NFT_CT_PROTO_DST {
			a = a.With(unix.NFTA_CT_DIRECTION, []byte{byte(in.numbers[3])})
		}
	case "fib":
		numbers(unix.NFTA_FIB_DREG, unix.NFTA_FIB_RESULT, unix.NFTA_FIB_FLAGS)
	case "bitwise":
		length := len(in.data) / 2
		numbers(unix.NFTA_BITWISE_SREG, unix.NFTA_BITWISE_DREG)
		a = a.WithNumber(unix.NFTA_BITWISE_LEN, uint32(length)).
			WithData(unix.NFTA_BITWISE_MASK, in.data[:length]).WithData(unix.NFTA_BITWISE_XOR, in.data[length:])
	case "lookup":
		numbers(unix.NFTA_LOOKUP_SREG)
		a = a.WithText(unix.NFTA_LOOKUP_SET, in.data)
	case "dynset":
		numbers(unix.NFTA_DYNSET_SREG_KEY, unix.NFTA_DYNSET_OP)
		if a = a.WithText(unix.NFTA_DYNSET_SET_NAME, in.data); in.numbers[2] != 0 {
			a = a.WithNested(unix.NFTA_DYNSET_EXPR, counter().expression())
		}
	case "reject":
		numbers(unix.NFTA_REJECT_TYPE)
		a = a.With(unix.NFTA_REJECT_ICMP_CODE, []byte{byte(in.numbers[1])})
	case "immediate":
		if numbers(unix.NFTA_IMMEDIATE_DREG); in.numbers[0] != unix.NFT_REG_VERDICT {
			return a.WithData(unix.NFTA_IMMEDIATE_DATA, in.data)
		}
		given := kernel.Attrs{}.WithNumber(unix.NFTA_VERDICT_CODE, in.numbers[1])
		if in.data != "" {
			given = given.WithText(unix.NFTA_VERDICT_CHAIN, in.data)
		}
		a = a.WithNested(unix.NFTA_IMMEDIATE_DATA, kernel.Attrs{}.WithNested(unix.NFTA_DATA_VERDICT, given))
	}
	return a
}

// decode appends the instructions of a rule that the kernel holds. It is the inverse
// of encode, and also undoes the other ways in which nft may compile our boot file.
func decode(code []instruction, rule kernel.Rule) []instruction {
	for name, attrs := range rule.Expressions {
		add := func(data string, kinds ...uint16) {
			in := instruction{name: name, data: data}
			for i, kind := range kinds {
				in.numbers[i] = uint32(attrs.Number(kind))
			}
			code = append(code, in)
		}
		switch name {
		case "cmp":
			add(string(attrs.Data(unix.NFTA_CMP_DATA)), unix.NFTA_CMP_SREG, unix.NFTA_CMP_OP)
		case "range":
			if attrs.Number(unix.NFTA_RANGE_OP) == unix.NFT_RANGE_EQ && attrs.Number(unix.NFTA_RANGE_SREG) == register {
				code = append(code, compare(unix.NFT_CMP_GTE, attrs.Data(unix.NFTA_RANGE_FROM_DATA)...), compare(unix.NFT_CMP_LTE, attrs.Data(unix.NFTA_RANGE_TO_DATA)...))
			} else {
				add("")
			}
		case "payload":
			add("", unix.NFTA_PAYLOAD_DREG, unix.NFTA_PAYLOAD_BASE, unix.NFTA_PAYLOAD_OFFSET, unix.NFTA_PAYLOAD_LEN)
		case "meta":
			add("", unix.NFTA_META_KEY, unix.NFTA_META_DREG, unix.NFTA_META_SREG)
		case "ct":
			add("", unix.NFTA_CT_KEY, unix.NFTA_CT_DREG, unix.NFTA_CT_SREG, unix.NFTA_CT_DIRECTION)
		case "fib":
			add("", unix.NFTA_FIB_DREG, unix.NFTA_FIB_RESULT, unix.NFTA_FIB_FLAGS)
		case "bitwise":
			add(string(attrs.Data(unix.NFTA_BITWISE_MASK))+string(attrs.Data(unix.NFTA_BITWISE_XOR)), unix.NFTA_BITWISE_SREG, unix.NFTA_BITWISE_DREG)
		case "lookup":
			add(attrs.Text(unix.NFTA_LOOKUP_SET), unix.NFTA_LOOKUP_SREG, unix.NFTA_LOOKUP_FLAGS)
		case "dynset":
			if add(attrs.Text(unix.NFTA_DYNSET_SET_NAME), unix.NFTA_DYNSET_SREG_KEY, unix.NFTA_DYNSET_OP); attrs.Get(unix.NFTA_DYNSET_EXPR) != nil {
				code[len(code)-1].numbers[2] = 1
			}
		case "reject":
			add("", unix.NFTA_REJECT_TYPE, unix.NFTA_REJECT_ICMP_CODE)
		case "immediate":
			if given := attrs.Get(unix.NFTA_IMMEDIATE_DATA).Get(unix.NFTA_DATA_VERDICT); given != nil {
				code = append(code, verdict(int32(given.Number(unix.NFTA_VERDICT_CODE)), given.Text(unix.NFTA_VERDICT_CHAIN)))
			} else {
				add(string(attrs.Data(unix.NFTA_IMMEDIATE_DATA)), unix.NFTA_IMMEDIATE_DREG)
			}
		default: // a counter, or nothing that we write
			add("")
		}
	}
	return splitPair(code)
}

// splitPair undoes an optimisation that nft may make: testing for one IPv4 source and
// one destination in a single load.
func splitPair(code []instruction) []instruction {
	load := func(offset, length uint32) instruction {
		return loadPayload(register, unix.NFT_PAYLOAD_NETWORK_HEADER, offset, length)
	}
	i := slices.Index(code, load(12, 8))
	if i < 0 || i+1 == len(code) || len(code[i+1].data) != 8 || code[i+1].numbers[1] != unix.NFT_CMP_EQ {
		return code
	}
	from, to := code[i+1], code[i+1]
	from.data, to.data = from.data[:4], to.data[4:]
	return slices.Replace(code, i, i+2, load(12, 4), from, load(16, 4), to)
}
