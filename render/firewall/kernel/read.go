package kernel

import (
	"bytes"
	"errors"
	"strconv"
	"time"

	"github.com/google/nftables/userdata"
	"golang.org/x/sys/unix"
)

// Family is the kind of packet that a table sees.
type Family uint8

// Inet tables see both IPv4 and IPv6.
const (
	AnyFamily Family = unix.NFPROTO_UNSPEC
	Inet      Family = unix.NFPROTO_INET
	IPv4      Family = unix.NFPROTO_IPV4
	IPv6      Family = unix.NFPROTO_IPV6
)

// String returns the family's name in the nft language.
func (f Family) String() string {
	switch f {
	case Inet:
		return "inet"
	case IPv4:
		return "ip"
	case IPv6:
		return "ip6"
	default:
		return "family " + strconv.Itoa(int(f))
	}
}

// Table names a table.
type Table struct {
	Family Family
	Name   string
}

func (t Table) String() string { return t.Family.String() + " " + t.Name }

// Hook is where a base chain sees packets. The zero value marks a regular chain.
type Hook struct {
	Type     string // filter, nat or route
	Number   uint32 // one of NF_INET_*
	Priority int32
	Drops    bool // the policy, for a packet that no rule decides
}

// Chain describes a chain.
type Chain struct {
	Table Table
	Name  string
	Hook  Hook
	Bound bool // it is part of a rule, and goes when that does
}

// Rule is a rule as the kernel holds it.
type Rule struct {
	Chain   string
	Handle  uint64
	Code    Attrs // a list of expressions
	Comment string
}

// Expressions yields the name and attributes of each of the rule's expressions.
func (r Rule) Expressions(yield func(string, Attrs) bool) {
	for _, e := range r.Code.All {
		if !yield(e.Text(unix.NFTA_EXPR_NAME), e.Get(unix.NFTA_EXPR_DATA)) {
			return
		}
	}
}

// Set describes a set.
type Set struct {
	Name    string
	Flags   uint32 // NFT_SET_*
	KeyType uint32
	// KeyLength is in bytes. Adding a set works it out from Fields.
	KeyLength int
	// Fields holds the length in bytes of each part of the key. Reading a set leaves it out.
	Fields []int
	// Capacity, unless 0, is the most elements that it takes. Timeout is how long an element
	// lasts, and CollectEvery how often expired ones are freed. Reading a set leaves all three out.
	Capacity              int
	Timeout, CollectEvery time.Duration
	// Count is the number of values or ranges. It is -1 on kernels that do not tell.
	Count int
}

// Element is an element of a set. In a set of ranges of one field, it is where a range starts or stops.
type Element struct {
	Key    []byte
	KeyEnd []byte // the inclusive end, in a set of ranges of a concatenation
	Stop   bool   // Key is the first value past a range
	attrs  Attrs  // as it was read
}

// Verdict returns what an element of a verdict map gives.
func (e Element) Verdict() Attrs {
	return e.attrs.Get(unix.NFTA_SET_ELEM_DATA).Get(unix.NFTA_DATA_VERDICT)
}

// Value returns what an element of any other map gives.
func (e Element) Value() []byte { return e.attrs.Data(unix.NFTA_SET_ELEM_DATA) }

// Packets returns the element's counter, or 0 if it has none.
func (e Element) Packets() uint64 {
	return e.attrs.Get(unix.NFTA_SET_ELEM_EXPR).Get(unix.NFTA_EXPR_DATA).Number(unix.NFTA_COUNTER_PACKETS)
}

// What x/sys/unix lacks of linux/netfilter/nf_tables.h.
const (
	SetConcatenated = 0x80 // a flag of a Set's

	// Verdicts, beside NFT_JUMP and the like.
	Drop   = 0
	Accept = 1

	// Bits of NFT_CT_STATE.
	StateEstablished = 1 << 1
	StateRelated     = 1 << 2
	StateNew         = 1 << 3

	chainFlags     = 10
	chainBinding   = 4
	setDescConcat  = 2
	setFieldLength = 1
	setCount       = 20
	elementKeyEnd  = 10
)

const reading = "read the kernel's firewall"

// list returns every object of a kind. What does not exist has none.
func (c *Conn) list(message uint16, family Family, filter Attrs) ([]reply, error) {
	replies, err := c.ask(request(message, unix.NLM_F_DUMP, family), filter)
	if errors.Is(err, unix.ENOENT) {
		return nil, nil
	}
	return replies, explain(reading, err)
}

// get returns one object, or nil if it does not exist.
func (c *Conn) get(message uint16, family Family, name Attrs) (Attrs, error) {
	replies, err := c.ask(request(message, 0, family), name)
	if errors.Is(err, unix.ENOENT) {
		return nil, nil
	}
	if err != nil || len(replies) == 0 {
		return nil, explain(reading, err)
	}
	return replies[0].Attrs, nil
}

// Generation returns a number that changes with every transaction, whoever makes it.
func (c *Conn) Generation() (uint32, error) {
	attrs, err := c.get(unix.NFT_MSG_GETGEN, AnyFamily, nil)
	return uint32(attrs.Number(unix.NFTA_GEN_ID)), err
}

// Lookup reports whether a table exists, and whether it is dormant: switched off.
func (c *Conn) Lookup(table Table) (exists, dormant bool, err error) {
	attrs, err := c.get(unix.NFT_MSG_GETTABLE, table.Family, Attrs{}.WithText(unix.NFTA_TABLE_NAME, table.Name))
	return attrs != nil, attrs.Number(unix.NFTA_TABLE_FLAGS)&unix.NFT_TABLE_F_DORMANT != 0, err
}

// Chains returns the chains of every table of a family.
func (c *Conn) Chains(family Family) ([]Chain, error) {
	replies, err := c.list(unix.NFT_MSG_GETCHAIN, family, nil)
	chains := make([]Chain, len(replies))
	for i, r := range replies {
		chains[i] = Chain{
			Table: Table{r.family, r.Text(unix.NFTA_CHAIN_TABLE)},
			Name:  r.Text(unix.NFTA_CHAIN_NAME),
			Bound: r.Number(chainFlags)&chainBinding != 0,
		}
		if hook := r.Get(unix.NFTA_CHAIN_HOOK); hook != nil {
			chains[i].Hook = Hook{
				Type:     r.Text(unix.NFTA_CHAIN_TYPE),
				Number:   uint32(hook.Number(unix.NFTA_HOOK_HOOKNUM)),
				Priority: int32(hook.Number(unix.NFTA_HOOK_PRIORITY)),
				Drops:    r.Number(unix.NFTA_CHAIN_POLICY) == Drop,
			}
		}
	}
	return chains, err
}

// Rules returns the rules of a chain, in order.
func (c *Conn) Rules(table Table, chain string) ([]Rule, error) {
	return c.rules(table.Family, ruleAddress(table, chain))
}

// AllRules returns the rules of a table by chain, in order.
func (c *Conn) AllRules(table Table) (map[string][]Rule, error) {
	rules, err := c.rules(table.Family, Attrs{}.WithText(unix.NFTA_RULE_TABLE, table.Name))
	byChain := map[string][]Rule{}
	for _, rule := range rules {
		byChain[rule.Chain] = append(byChain[rule.Chain], rule)
	}
	return byChain, err
}

func (c *Conn) rules(family Family, filter Attrs) ([]Rule, error) {
	replies, err := c.list(unix.NFT_MSG_GETRULE, family, filter)
	rules := make([]Rule, len(replies))
	for i, r := range replies {
		rules[i] = Rule{
			Chain:   r.Text(unix.NFTA_RULE_CHAIN),
			Handle:  r.Number(unix.NFTA_RULE_HANDLE),
			Code:    r.Get(unix.NFTA_RULE_EXPRESSIONS),
			Comment: comment(r.Get(unix.NFTA_RULE_USERDATA)),
		}
	}
	return rules, err
}

// comment finds the comment in a rule's user data, which any program may have filled with anything.
func comment(data []byte) string {
	for len(data) >= 2 && len(data) >= 2+int(data[1]) {
		value := data[2 : 2+int(data[1])]
		if userdata.Type(data[0]) == userdata.TypeComment {
			return string(bytes.TrimRight(value, "\x00"))
		}
		data = data[2+len(value):]
	}
	return ""
}

// Sets returns the sets of a table.
func (c *Conn) Sets(table Table) ([]Set, error) {
	replies, err := c.list(unix.NFT_MSG_GETSET, table.Family, Attrs{}.WithText(unix.NFTA_SET_TABLE, table.Name))
	sets := make([]Set, len(replies))
	for i, r := range replies {
		sets[i] = Set{
			Name:      r.Text(unix.NFTA_SET_NAME),
			Flags:     uint32(r.Number(unix.NFTA_SET_FLAGS)),
			KeyType:   uint32(r.Number(unix.NFTA_SET_KEY_TYPE)),
			KeyLength: int(r.Number(unix.NFTA_SET_KEY_LEN)),
			Count:     -1,
		}
		if r.Get(setCount) != nil {
			sets[i].Count = int(r.Number(setCount))
		}
	}
	return sets, err
}

// Elements returns the elements of a set, in no order. The kernel takes time in
// the square of their number: seconds for 100,000.
func (c *Conn) Elements(table Table, set string) ([]Element, error) {
	replies, err := c.list(unix.NFT_MSG_GETSETELEM, table.Family, setAddress(table, set))
	count := 0
	for _, r := range replies {
		for range r.Get(unix.NFTA_SET_ELEM_LIST_ELEMENTS).All {
			count++
		}
	}
	elements := make([]Element, 0, count)
	for _, r := range replies {
		for _, item := range r.Get(unix.NFTA_SET_ELEM_LIST_ELEMENTS).All {
			elements = append(elements, decodeElement(item))
		}
	}
	return elements, err
}

// Find returns the element of a set that holds a value, if one does.
func (c *Conn) Find(table Table, set string, value []byte) (Element, bool, error) {
	wanted := appendElement(nil, Element{Key: value})
	attrs, err := c.get(unix.NFT_MSG_GETSETELEM, table.Family,
		setAddress(table, set).WithNested(unix.NFTA_SET_ELEM_LIST_ELEMENTS, wanted))
	return decodeElement(attrs.Get(unix.NFTA_SET_ELEM_LIST_ELEMENTS).Get(unix.NFTA_LIST_ELEM)), attrs != nil, err
}

func decodeElement(item Attrs) Element {
	return Element{
		Key:    item.Data(unix.NFTA_SET_ELEM_KEY),
		KeyEnd: item.Data(elementKeyEnd),
		Stop:   item.Number(unix.NFTA_SET_ELEM_FLAGS)&unix.NFT_SET_ELEM_INTERVAL_END != 0,
		attrs:  item,
	}
}
