package nftables

import (
	"slices"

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

// matches reports whether the kernel's rules are the chain's. It compares code, so
// a rule that was edited by hand differs whatever its comment says.
func (c chain) matches(rules []kernel.Rule) bool {
	const usual = 16
	code := make([]instruction, 0, usual)
	return slices.EqualFunc(c.rules, rules, func(want term, have kernel.Rule) bool {
		return want.comment == have.Comment && slices.Equal(want.code, decode(code, have))
	})
}
