package kernel

import (
	"encoding/binary"
	"errors"
	"iter"
	"slices"

	"github.com/google/nftables/userdata"
	"golang.org/x/sys/unix"
)

// Batch collects changes to one table.
type Batch struct {
	Table    Table
	messages []message
	size     int
}

type message struct {
	encoded []byte
	doing   string // for an error
}

// add asks for no acknowledgement. The kernel then answers only to refuse, so a
// full receive buffer can never make a committed batch look like a failed one.
func (b *Batch) add(doing string, kind, flags uint16, attrs Attrs) {
	h := request(kind, flags, b.Table.Family)
	h.sequence = uint32(len(b.messages) + 1)
	encoded := appendMessage(make([]byte, 0, messageStart+len(attrs)), h, attrs)
	b.messages = append(b.messages, message{encoded, doing})
	b.size += len(encoded)
}

// Size returns the length of its messages in bytes.
func (b *Batch) Size() int { return b.size }

// CreateTable adds the table, which must not exist.
func (b *Batch) CreateTable() {
	b.add("create", unix.NFT_MSG_NEWTABLE, unix.NLM_F_CREATE|unix.NLM_F_EXCL, Attrs{}.WithText(unix.NFTA_TABLE_NAME, b.Table.Name))
}

// DeleteTable deletes the table and all that it holds.
func (b *Batch) DeleteTable() {
	b.add("delete", unix.NFT_MSG_DELTABLE, 0, Attrs{}.WithText(unix.NFTA_TABLE_NAME, b.Table.Name))
}

func (b *Batch) chainAddress(name string) Attrs {
	return Attrs{}.WithText(unix.NFTA_CHAIN_TABLE, b.Table.Name).WithText(unix.NFTA_CHAIN_NAME, name)
}

// AddChain adds an empty chain. A base chain's policy is always to accept.
func (b *Batch) AddChain(name string, hook Hook) {
	attrs := b.chainAddress(name)
	if hook.Type != "" {
		at := Attrs{}.WithNumber(unix.NFTA_HOOK_HOOKNUM, hook.Number).WithNumber(unix.NFTA_HOOK_PRIORITY, uint32(hook.Priority))
		attrs = attrs.WithNested(unix.NFTA_CHAIN_HOOK, at).
			WithNumber(unix.NFTA_CHAIN_POLICY, Accept).WithText(unix.NFTA_CHAIN_TYPE, hook.Type)
	}
	b.add("add chain "+name+" to", unix.NFT_MSG_NEWCHAIN, unix.NLM_F_CREATE, attrs)
}

// FlushChain deletes a chain's rules.
func (b *Batch) FlushChain(name string) {
	b.add("empty chain "+name+" of", unix.NFT_MSG_DELRULE, 0, ruleAddress(b.Table, name))
}

// DeleteChain deletes a chain that no rule jumps to.
func (b *Batch) DeleteChain(name string) {
	b.add("delete chain "+name+" of", unix.NFT_MSG_DELCHAIN, 0, b.chainAddress(name))
}

func ruleAddress(table Table, chain string) Attrs {
	return Attrs{}.WithText(unix.NFTA_RULE_TABLE, table.Name).WithText(unix.NFTA_RULE_CHAIN, chain)
}

// AddRule appends a rule to its chain.
func (b *Batch) AddRule(rule Rule) {
	attrs := ruleAddress(b.Table, rule.Chain).WithNested(unix.NFTA_RULE_EXPRESSIONS, rule.Code)
	if rule.Comment != "" {
		attrs = attrs.With(unix.NFTA_RULE_USERDATA, userdata.AppendString(nil, userdata.TypeComment, rule.Comment))
	}
	b.add("add a rule to chain "+rule.Chain+" of", unix.NFT_MSG_NEWRULE, unix.NLM_F_CREATE|unix.NLM_F_APPEND, attrs)
}

func setAddress(table Table, set string) Attrs {
	return Attrs{}.WithText(unix.NFTA_SET_TABLE, table.Name).WithText(unix.NFTA_SET_NAME, set)
}

// AddSet adds an empty set.
func (b *Batch) AddSet(set Set) {
	length := set.Fields[0]
	var description Attrs
	if len(set.Fields) > 1 {
		var fields Attrs
		length = 0
		for _, field := range set.Fields {
			length += align(field)
			fields = fields.WithNested(unix.NFTA_LIST_ELEM, Attrs{}.WithNumber(setFieldLength, uint32(field)))
		}
		if set.Flags&SetConcatenated != 0 {
			description = description.WithNested(setDescConcat, fields)
		}
	}
	if set.Capacity > 0 {
		description = description.WithNumber(unix.NFTA_SET_DESC_SIZE, uint32(set.Capacity))
	}
	if description != nil {
		description = Attrs{}.WithNested(unix.NFTA_SET_DESC, description)
	}
	const bigEndian = 2 // tells nft how to print the keys
	attrs := setAddress(b.Table, set.Name).
		WithNumber(unix.NFTA_SET_FLAGS, set.Flags).
		WithNumber(unix.NFTA_SET_KEY_TYPE, set.KeyType).
		WithNumber(unix.NFTA_SET_KEY_LEN, uint32(length)).
		WithNumber(unix.NFTA_SET_ID, uint32(len(b.messages)+1)).
		With(unix.NFTA_SET_USERDATA, userdata.AppendUint32(nil, userdata.NFTNL_UDATA_SET_KEYBYTEORDER, bigEndian))
	if set.Timeout > 0 {
		attrs = attrs.With(unix.NFTA_SET_TIMEOUT, binary.BigEndian.AppendUint64(nil, uint64(set.Timeout.Milliseconds()))).
			WithNumber(unix.NFTA_SET_GC_INTERVAL, uint32(set.CollectEvery.Milliseconds()))
	}
	b.add("add set "+set.Name+" to", unix.NFT_MSG_NEWSET, unix.NLM_F_CREATE, append(attrs, description...))
}

// FlushSet deletes a set's elements.
func (b *Batch) FlushSet(name string) {
	b.add("empty set "+name+" of", unix.NFT_MSG_DELSETELEM, 0, setAddress(b.Table, name))
}

// DeleteSet deletes a set that no rule uses.
func (b *Batch) DeleteSet(name string) {
	b.add("delete set "+name+" of", unix.NFT_MSG_DELSET, 0, setAddress(b.Table, name))
}

// AddElements adds any number of elements to a set. None is kept after it is yielded.
func (b *Batch) AddElements(set string, elements iter.Seq[Element]) {
	b.changeElements("add to set "+set+" of", unix.NFT_MSG_NEWSETELEM, unix.NLM_F_CREATE, set, elements)
}

// DeleteElements deletes elements, which must be there, from a set.
func (b *Batch) DeleteElements(set string, elements iter.Seq[Element]) {
	b.changeElements("delete from set "+set+" of", unix.NFT_MSG_DELSETELEM, 0, set, elements)
}

func (b *Batch) changeElements(doing string, kind, flags uint16, set string, elements iter.Seq[Element]) {
	const full = 48 << 10 // the list is one attribute, which holds under 64 KiB
	var list Attrs
	flush := func() {
		if len(list) > 0 {
			b.add(doing, kind, flags, setAddress(b.Table, set).WithNested(unix.NFTA_SET_ELEM_LIST_ELEMENTS, list))
		}
		list = list[:0]
	}
	for element := range elements {
		if len(list) > full && !element.Stop { // a range's start and stop travel together
			flush()
		}
		list = appendElement(list, element)
	}
	flush()
}

func appendElement(list Attrs, element Element) Attrs {
	key := func(list Attrs, kind uint16, value []byte) Attrs {
		list, start := list.open(kind | unix.NLA_F_NESTED)
		return list.With(unix.NFTA_DATA_VALUE, value).close(start)
	}
	list, start := list.open(unix.NFTA_LIST_ELEM | unix.NLA_F_NESTED)
	list = key(list, unix.NFTA_SET_ELEM_KEY, element.Key)
	if element.KeyEnd != nil {
		list = key(list, elementKeyEnd, element.KeyEnd)
	}
	if element.Stop {
		list = list.WithNumber(unix.NFTA_SET_ELEM_FLAGS, unix.NFT_SET_ELEM_INTERVAL_END)
	}
	return list.close(start)
}

// mostParts is how many buffers one system call takes: UIO_MAXIOV. More have to be copied into one.
const mostParts = 1024

// Commit makes a batch's changes in one transaction. After an error, nothing has changed.
func (c *Conn) Commit(b *Batch) error {
	c.growBuffer(b.size)
	return c.transact(b, b.messages)
}

// Room returns how many bytes Commit can send at once, after trying to make room for b.
func (c *Conn) Room(b *Batch) int { return c.growBuffer(b.size) }

// CommitInParts is Commit for changes on which no verdict depends. It uses several
// transactions if one would not fit, so after an error the earlier ones stand.
func (c *Conn) CommitInParts(b *Batch) error {
	const mostMessages = mostParts - 2 // transact adds a beginning and an end
	room := c.growBuffer(b.size)
	for rest := b.messages; len(rest) > 0; {
		count, size := 1, len(rest[0].encoded)
		for ; count < min(len(rest), mostMessages) && size+len(rest[count].encoded) <= room; count++ {
			size += len(rest[count].encoded)
		}
		if err := c.transact(b, rest[:count]); err != nil {
			return err
		}
		rest = rest[count:]
	}
	return nil
}

func (c *Conn) transact(b *Batch, messages []message) error {
	if len(messages) == 0 {
		return nil
	}
	parts := [][]byte{appendMessage(nil, header{kind: unix.NFNL_MSG_BATCH_BEGIN, resource: unix.NFNL_SUBSYS_NFTABLES}, nil)}
	for _, m := range messages {
		parts = append(parts, m.encoded)
	}
	parts = append(parts, appendMessage(nil, header{kind: unix.NFNL_MSG_BATCH_END, resource: unix.NFNL_SUBSYS_NFTABLES}, nil))
	if len(parts) > mostParts {
		parts = [][]byte{slices.Concat(parts...)}
	}
	c.committed = true
	err := c.send(parts...)
	if err == nil {
		_, err = c.drain()
	}
	doing := "change"
	if r, ok := errors.AsType[refusal](err); ok && r.sequence > 0 && int(r.sequence) <= len(b.messages) {
		doing = b.messages[r.sequence-1].doing
	}
	return explain(doing+" nftables table "+b.Table.String(), err)
}
