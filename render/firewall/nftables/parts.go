package nftables

import (
	"bytes"
	"cmp"
	"slices"

	"portcullis/render/firewall/boot"
	"portcullis/unitstate/policy"
)

// In a user namespace nft cannot enlarge its socket's buffer, so it fails on a
// transaction of more than about 200 KiB. The boot files are then written in
// parts, each of which is loaded as a transaction of its own.
const (
	// partSize bounds a later part, in bytes of netlink messages. It is near the
	// limit because each transaction costs the kernel a pass over the sets that it changes.
	partSize = 150 << 10
	// The first parts of both files share a transaction, which may hold the admin's
	// ruleset too. The frame's has this much room beside its chains.
	firstFrameRoom = 24 << 10
	// The policy's has enough for a short policy, with its log.
	firstPolicyRoom = 80 << 10
	// messageSize bounds a message that declares a set or a chain, and what a
	// rule's message adds to its code.
	messageSize = 256
)

// splitter divides a table's contents into parts.
type splitter struct {
	parts []table
	room  int // what is left in the last part
}

// reserve returns a part that has room for size more bytes.
func (s *splitter) reserve(size int) *table {
	if size > s.room {
		s.parts, s.room = append(s.parts, table{}), partSize
	}
	s.room -= size
	return &s.parts[len(s.parts)-1]
}

func (s *splitter) declare(t table) {
	for _, whole := range t.sets {
		part := s.reserve(messageSize)
		part.sets = append(part.sets, whole.slice(0, 0))
	}
	for _, whole := range t.expiring {
		part := s.reserve(messageSize)
		part.expiring = append(part.expiring, whole)
	}
	for _, c := range t.chains {
		part := s.reserve(messageSize)
		part.chains = append(part.chains, chain{name: c.name, hook: c.hook})
	}
}

func (s *splitter) addRules(c chain) {
	for _, rule := range c.rules {
		part := s.reserve(messageSize + len(encode(rule.code)) + len(rule.comment))
		i := slices.IndexFunc(part.chains, func(have chain) bool { return have.name == c.name })
		if i < 0 {
			i, part.chains = len(part.chains), append(part.chains, chain{name: c.name, hook: c.hook})
			s.room -= messageSize
		}
		part.chains[i].rules = append(part.chains[i].rules, rule)
	}
}

// addElements starts with the smallest sets, so that a long list never holds up the SSH ports.
func (s *splitter) addElements(sets []set) {
	for _, whole := range slices.SortedStableFunc(slices.Values(sets), func(a, b set) int { return cmp.Compare(a.size, b.size) }) {
		for done := 0; done < whole.size; {
			each := whole.rangeSize()
			part := s.reserve(2*messageSize + each)
			count := min(whole.size-done, 1+s.room/each)
			part.sets = slices.DeleteFunc(part.sets, func(declared set) bool { return declared.name == whole.name })
			part.sets = append(part.sets, whole.slice(done, count))
			s.room -= (count - 1) * each
			done += count
		}
	}
}

// slice returns the set with only count of its ranges.
func (s set) slice(first, count int) set {
	at := s.at
	s.size, s.at = count, func(i int) policy.Box { return at(first + i) }
	return s
}

// rangeSize bounds the bytes of netlink attributes that one range takes.
func (s set) rangeSize() int {
	const headers = 32 // for two elements, one of which has flags
	box := s.at(0)
	return headers + 2*max(len(s.appendKey(nil, box.Addresses.From(), box.Ports.From)), 4)
}

// frameParts splits the frame. Its fixed chains all stay in the first part, since
// half a chain could close what the whole one spares. There may be any number of
// groups, so they come last.
func frameParts(frame table) []table {
	var fixed []set
	var groups table
	first := table{expiring: frame.expiring}
	for _, whole := range frame.sets {
		if isOfGroups(whole.name) {
			groups.sets = append(groups.sets, whole)
		} else {
			fixed, first.sets = append(fixed, whole), append(first.sets, whole.slice(0, 0))
		}
	}
	for _, c := range frame.chains {
		if isOfGroups(c.name) {
			groups.chains, c.rules = append(groups.chains, c), nil
		}
		first.chains = append(first.chains, c)
	}
	s := splitter{parts: []table{first}, room: firstFrameRoom}
	s.addElements(fixed)
	s.declare(table{sets: groups.sets})
	s.addElements(groups.sets)
	for _, c := range groups.chains {
		s.addRules(c)
	}
	return s.parts
}

// policyParts splits the policy half. The rule that names the policy comes last,
// so that a port call completes a table whose later parts were not loaded.
func policyParts(half table) []table {
	s := splitter{parts: []table{{}}, room: firstPolicyRoom}
	s.declare(half)
	var id chain
	for _, c := range half.chains {
		if c.name == policyChain {
			id = c
		} else {
			s.addRules(c)
		}
	}
	s.addElements(half.sets)
	s.addRules(id)
	return s.parts
}

// appendParts appends the first part as nft reads it, and the others as comments
// for the restore script. Each of those declares its sets again, because nft
// would read a whole set back before it obeyed "add element".
func appendParts(text []byte, parts []table) []byte {
	text = parts[0].appendText(text)
	for _, part := range parts[1:] {
		for line := range bytes.Lines(part.appendText(nil)) {
			text = append(append(text, boot.LaterPart...), line...)
		}
	}
	return text
}
