package ufw

import (
	"context"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/kernel"
	"portcullis/render/firewall/nftables"
	"portcullis/unitstate/disk"
)

// DefaultMark is the bit that is tried first. It is also the one in use on a
// host that has the ufw backend and no stored bit.
const DefaultMark uint32 = 0x1000

// UsedMarks returns the bits of the packet mark that others on the host set or
// test, in nftables and iptables rules, routing rules and IPsec policies.
func UsedMarks(ctx context.Context) uint32 {
	return nftablesMarks() | iptablesMarks(ctx) | routingMarks()
}

// FreeMark returns a bit that is not in use or, if there is none, DefaultMark. It
// prefers those that are seldom taken later: kube-proxy uses 0xc000, and Calico
// and Tailscale the upper half.
func FreeMark(used uint32) uint32 {
	for _, preferred := range []uint32{DefaultMark, 0x2000, 0xff, math.MaxUint32} {
		if free := preferred &^ used; free != 0 {
			return 1 << bits.TrailingZeros32(free)
		}
	}
	return DefaultMark
}

// bitsOf returns the bits that a rule takes for itself. One that works on the
// whole mark is taken to need only those of its value, or none would be left.
func bitsOf(value, mask uint32) uint32 {
	if mask == math.MaxUint32 {
		return value
	}
	return value | mask
}

// iptablesMarks reads the rules as text, which covers iptables-legacy and the
// matches that iptables-nft hands to the kernel as they are.
func iptablesMarks(ctx context.Context) (used uint32) {
	for _, name := range []string{"iptables-save", "ip6tables-save", "iptables-legacy-save", "ip6tables-legacy-save"} {
		if program := backend.FindProgram(disk.Root{}, name); program != "" {
			listing, _ := backend.Run(ctx, program) // what cannot be listed is not in use
			used |= marksInListing(listing)
		}
	}
	return used
}

func marksInListing(listing string) (used uint32) {
	for line := range strings.Lines(listing) {
		if strings.Contains(line, "--comment "+comment+" ") {
			continue
		}
		words := strings.Fields(line)
		for i := 1; i < len(words); i++ {
			valueText, maskText, masked := strings.Cut(words[i], "/")
			value, err := strconv.ParseUint(valueText, 0, 32)
			mask, _ := strconv.ParseUint(maskText, 0, 32)
			if !masked {
				mask = math.MaxUint32
			}
			switch option := words[i-1]; {
			case err != nil:
			case option == "--nfmask":
				used |= bitsOf(0, uint32(value))
			case slices.Contains([]string{"--mark", "--set-xmark", "--tproxy-mark"}, option):
				used |= bitsOf(uint32(value), uint32(mask))
			}
		}
	}
	return used
}

// routingMarks reads the marks of routing rules, such as wg-quick's, and of
// IPsec policies, such as Cilium's.
func routingMarks() (used uint32) {
	number := func(value []byte, offset int) uint32 {
		if len(value) < offset+4 {
			return 0
		}
		return binary.NativeEndian.Uint32(value[offset:])
	}
	// A kernel that cannot list one of the two kinds has none of it.
	const ruleHeader = 12 // struct fib_rule_hdr
	_ = kernel.Dump(unix.NETLINK_ROUTE, unix.RTM_GETRULE, make([]byte, ruleHeader), func(body []byte) {
		attrs := kernel.Attrs(body[min(ruleHeader, len(body)):])
		used |= bitsOf(number(attrs.Get(unix.FRA_FWMARK), 0), number(attrs.Get(unix.FRA_FWMASK), 0))
	})
	const getPolicies, policyHeader, markAttr = 0x15, 168, 21 // XFRM_MSG_GETPOLICY, struct xfrm_userpolicy_info, XFRMA_MARK
	_ = kernel.Dump(unix.NETLINK_XFRM, getPolicies, nil, func(body []byte) {
		mark := kernel.Attrs(body[min(policyHeader, len(body)):]).Get(markAttr)
		used |= bitsOf(number(mark, 0), number(mark, 4))
	})
	return used
}

func nftablesMarks() (used uint32) {
	conn, err := kernel.Open()
	if err != nil {
		return 0 // enabling fails on that by itself
	}
	defer conn.Close()
	chains, _ := conn.Chains(kernel.AnyFamily)
	for _, chain := range chains {
		if chain.Table == (kernel.Table{Family: kernel.Inet, Name: nftables.TableName}) {
			continue
		}
		rules, _ := conn.Rules(chain.Table, chain.Name)
		for _, rule := range slices.DeleteFunc(rules, isOurs) {
			used |= marksInRule(rule, func(set string) []kernel.Element {
				elements, _ := conn.Elements(chain.Table, set)
				return elements
			})
		}
	}
	return used
}

// marksInRule follows the mark of a packet or a connection through a rule's
// expressions, and gathers the constants that meet it. The two marks count
// alike, since hosts copy one to the other.
func marksInRule(rule kernel.Rule, elementsOf func(set string) []kernel.Element) (used uint32) {
	word := func(value []byte) uint32 {
		if len(value) != 4 {
			return 0
		}
		return binary.NativeEndian.Uint32(value)
	}
	var (
		holdsMark bool
		constant  uint32 // the bits of what was last loaded, unless that is a mark
		masked    uint32 // the bits that a mask has kept of the mark
		changed   uint32 // the bits that a mask has changed in it
	)
	for name, attrs := range rule.Expressions {
		switch name {
		case "meta", "ct":
			isMark := name == "meta" && attrs.Number(unix.NFTA_META_KEY) == unix.NFT_META_MARK ||
				name == "ct" && attrs.Number(unix.NFTA_CT_KEY) == unix.NFT_CT_MARK
			if attrs.Get(unix.NFTA_META_DREG) != nil { // ct's attribute has the same number
				holdsMark, constant, masked, changed = isMark, 0, 0, 0
			} else if isMark {
				used |= constant | changed
			}
		case "immediate":
			holdsMark, constant, changed = false, word(attrs.Data(unix.NFTA_IMMEDIATE_DATA)), 0
		case "bitwise":
			if mask := word(attrs.Data(unix.NFTA_BITWISE_MASK)); holdsMark {
				// A mask either picks a few bits out, or keeps all but a few.
				if masked, changed = bitsOf(0, mask), mask; bits.OnesCount32(mask) > 16 {
					changed = ^mask
				}
				changed |= word(attrs.Data(unix.NFTA_BITWISE_XOR))
			}
		case "cmp":
			if holdsMark {
				used |= masked | word(attrs.Data(unix.NFTA_CMP_DATA))
			}
		case "lookup":
			if holdsMark {
				used |= masked
				for _, element := range elementsOf(attrs.Text(unix.NFTA_LOOKUP_SET)) {
					used |= word(element.Key)
				}
			}
		case "payload", "fib", "rt", "socket", "numgen", "hash":
			holdsMark, constant, changed = false, 0, 0
		}
	}
	return used
}
