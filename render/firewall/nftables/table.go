package nftables

import (
	"slices"

	"golang.org/x/sys/unix"

	"portcullis/render/firewall/kernel"
)

// TableName is the name of our table, in the inet family.
const TableName = "portcullis"

func tableID() kernel.Table { return kernel.Table{Family: kernel.Inet, Name: TableName} }

// table is our table or a half of it: the one model from which both the netlink
// messages and the boot file are made.
type table struct {
	sets     []set
	expiring []expiringSet
	chains   []chain
}

type chain struct {
	name  string
	hook  kernel.Hook
	rules []term
	// countsOnly is set if no verdict depends on the rules.
	countsOnly bool
}

// addChain adds a chain, leaving out rules that do nothing.
func (t *table) addChain(name string, rules ...term) {
	t.chains = append(t.chains, chain{name: name, rules: slices.DeleteFunc(rules, func(rule term) bool { return rule.text == "" })})
}

// addBaseChain adds a chain that the kernel runs at a hook.
func (t *table) addBaseChain(name string, hook uint32, priority int32, rules ...term) {
	t.addChain(name, rules...)
	t.chains[len(t.chains)-1].hook = kernel.Hook{Type: "filter", Number: hook, Priority: priority}
}

func (t table) with(other table) table {
	return table{slices.Concat(t.sets, other.sets), slices.Concat(t.expiring, other.expiring), slices.Concat(t.chains, other.chains)}
}

// appendText appends the table in the nft language. Loading it adds to what the table holds.
func (t table) appendText(text []byte) []byte {
	add := func(words ...string) {
		for _, word := range words {
			text = append(text, word...)
		}
	}
	const usualLine = len("\t\t\t192.168.100.0/24,\n")
	lines := 0
	for _, s := range t.sets {
		lines += s.size
	}
	text = slices.Grow(text, lines*usualLine)
	add("table ", tableID().String(), " {\n")
	for _, s := range t.sets {
		keyType, _ := s.describe()
		add("\tset ", s.name, " {\n\t\ttype ", keyType, "\n\t\tflags interval\n")
		if s.size > 0 {
			add("\t\telements = {\n")
			for box := range s.all {
				text = append(s.appendText(append(text, "\t\t\t"...), box), ",\n"...)
			}
			add("\t\t}\n")
		}
		add("\t}\n")
	}
	for _, s := range t.expiring {
		text = s.appendText(text)
	}
	for _, c := range t.chains {
		add("\tchain ", c.name, " {\n")
		if c.hook.Type != "" {
			add("\t\t", hookText(c.hook), "\n")
		}
		for _, rule := range c.rules {
			add("\t\t", rule.text, "\n")
		}
		add("\t}\n")
	}
	add("}\n")
	return text
}

// sameRule reports whether the kernel's rule is the wanted one. It compares
// code, so a rule that was edited by hand differs whatever its comment says.
func sameRule(want term, have kernel.Rule) bool {
	return want.comment == have.Comment && slices.Equal(meaning(kernel.Rule{Code: want.code}), meaning(have))
}

// instruction is what an expression means, without what differs between one
// kernel or version of nft and the next, or between one packet and the next.
type instruction struct {
	name    string
	numbers [4]uint64
	data    [2]string
}

func meaning(rule kernel.Rule) []instruction {
	const usual = 10
	all := make([]instruction, 0, usual)
	for name, attrs := range rule.Expressions {
		add := func(data [2]string, kinds ...uint16) {
			in := instruction{name: name, data: data}
			for i, kind := range kinds {
				in.numbers[i] = attrs.Number(kind)
			}
			all = append(all, in)
		}
		data := func(kind uint16) string { return string(attrs.Data(kind)) }
		switch name {
		case "cmp":
			add([2]string{data(unix.NFTA_CMP_DATA)}, unix.NFTA_CMP_SREG, unix.NFTA_CMP_OP)
		case "range":
			from := attrs.Number(unix.NFTA_RANGE_SREG)
			if attrs.Number(unix.NFTA_RANGE_OP) != unix.NFT_RANGE_EQ {
				name = "outside"
			} else {
				name = "cmp"
			}
			all = append(all,
				instruction{name, [4]uint64{from, unix.NFT_CMP_GTE}, [2]string{data(unix.NFTA_RANGE_FROM_DATA)}},
				instruction{name, [4]uint64{from, unix.NFT_CMP_LTE}, [2]string{data(unix.NFTA_RANGE_TO_DATA)}})
		case "payload":
			add([2]string{}, unix.NFTA_PAYLOAD_DREG, unix.NFTA_PAYLOAD_BASE, unix.NFTA_PAYLOAD_OFFSET, unix.NFTA_PAYLOAD_LEN)
		case "meta":
			add([2]string{}, unix.NFTA_META_DREG, unix.NFTA_META_KEY, unix.NFTA_META_SREG)
		case "ct":
			add([2]string{}, unix.NFTA_CT_DREG, unix.NFTA_CT_KEY, unix.NFTA_CT_DIRECTION, unix.NFTA_CT_SREG)
		case "fib":
			add([2]string{}, unix.NFTA_FIB_DREG, unix.NFTA_FIB_RESULT, unix.NFTA_FIB_FLAGS)
		case "bitwise":
			add([2]string{data(unix.NFTA_BITWISE_MASK), data(unix.NFTA_BITWISE_XOR)}, unix.NFTA_BITWISE_SREG, unix.NFTA_BITWISE_DREG)
		case "lookup":
			add([2]string{attrs.Text(unix.NFTA_LOOKUP_SET)}, unix.NFTA_LOOKUP_SREG, unix.NFTA_LOOKUP_FLAGS)
		case "dynset":
			add([2]string{attrs.Text(unix.NFTA_DYNSET_SET_NAME)}, unix.NFTA_DYNSET_SREG_KEY, unix.NFTA_DYNSET_OP)
		case "reject":
			add([2]string{}, unix.NFTA_REJECT_TYPE, unix.NFTA_REJECT_ICMP_CODE)
		case "immediate":
			value := data(unix.NFTA_IMMEDIATE_DATA)
			attrs = attrs.Get(unix.NFTA_IMMEDIATE_DATA).Get(unix.NFTA_DATA_VERDICT)
			add([2]string{attrs.Text(unix.NFTA_VERDICT_CHAIN), value}, unix.NFTA_VERDICT_CODE)
		default: // a counter, or nothing that we write
			add([2]string{})
		}
	}
	return splitPair(all)
}

// splitPair undoes an optimisation that nft may make: testing for one IPv4 source and
// one destination in a single load.
func splitPair(all []instruction) []instruction {
	load := func(offset, length uint64) instruction {
		return instruction{name: "payload", numbers: [4]uint64{register, unix.NFT_PAYLOAD_NETWORK_HEADER, offset, length}}
	}
	i := slices.Index(all, load(12, 8))
	if i < 0 || i+1 == len(all) || len(all[i+1].data[0]) != 8 || all[i+1].numbers[1] != unix.NFT_CMP_EQ {
		return all
	}
	from, to := all[i+1], all[i+1]
	from.data[0], to.data[0] = from.data[0][:4], to.data[0][4:]
	return slices.Replace(all, i, i+2, load(12, 4), from, load(16, 4), to)
}
