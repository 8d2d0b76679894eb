package nftables

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"portcullis/render/firewall/kernel"
)

// expiringSet is a set that the kernel maintains: rules add to it, and its elements
// time out. So its elements are never compared, repaired or saved for boot.
type expiringSet struct {
	name    string
	key     []dataType
	size    int // the most elements that it takes
	timeout time.Duration
	initial func() [][]byte // the keys that it holds when we make it; nil for none
}

// collectEvery is how often the kernel frees expired elements, which takes a walk of the whole set.
const collectEvery = time.Minute

// describe returns the set's type in the nft language, and for the kernel.
func (s expiringSet) describe() (string, kernel.Set) {
	text, described := describeKey(s.name, s.key)
	described.Flags = unix.NFT_SET_EVAL | unix.NFT_SET_TIMEOUT
	described.Capacity, described.Timeout, described.CollectEvery = s.size, s.timeout, collectEvery
	return text, described
}

func (s expiringSet) appendText(text []byte) []byte {
	keyType, _ := s.describe()
	return fmt.Appendf(text, "\tset %s {\n\t\ttype %s\n\t\tsize %d\n\t\tflags dynamic,timeout\n\t\ttimeout %.0fs\n\t\tgc-interval %.0fs\n\t}\n",
		s.name, keyType, s.size, s.timeout.Seconds(), collectEvery.Seconds())
}

func (s expiringSet) addTo(batch *kernel.Batch) {
	_, described := s.describe()
	batch.AddSet(described)
	if s.initial == nil {
		return
	}
	keys := s.initial()
	batch.AddElements(s.name, func(yield func(kernel.Element) bool) {
		for _, key := range keys {
			if !yield(kernel.Element{Key: key}) {
				return
			}
		}
	})
}

// remember adds a packet's fields to an expiring set, or renews their element,
// which may count packets. If the set is full, the rest of the rule is skipped.
func remember(set string, counted bool, key ...field) term {
	end := "}"
	if counted {
		end = "counter }"
	}
	return join(term{text: "update @" + set + " {"}, concat(key...), newTerm(end, updateIn(set, counted)))
}
