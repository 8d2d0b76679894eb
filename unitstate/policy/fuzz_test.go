package policy_test

import (
	"strconv"
	"testing"

	"portcullis/unitstate/policy"
)

// A protocol or an ICMP type means the same by its name and by its number.
func FuzzNamesAgreeWithNumbers(f *testing.F) {
	for _, seed := range []string{" VRRP", "006", "icmpv6", "255", "Echo-Request", "packet-too-big"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, family := range []policy.Family{policy.IPv4, policy.IPv6} {
			if protocol, err := policy.ParseProtocol(text); err == nil && protocol != policy.AnyProtocol {
				byName, nameErr := policy.ParseProtocol(string(protocol))
				byNumber, numberErr := policy.ParseProtocol(strconv.Itoa(int(protocol.Number(family))))
				if nameErr != nil || numberErr != nil || byName != protocol || byNumber.In(family) != protocol.In(family) {
					t.Errorf("protocol %q is %q by name and %q by number", protocol, byName, byNumber)
				}
			}
			kind, err := policy.ParseICMPType(text)
			if number, exists := kind.Number(family); err == nil && exists {
				if byNumber, err := policy.ParseICMPType(strconv.Itoa(int(number))); err != nil || byNumber.In(family) != kind.In(family) {
					t.Errorf("ICMP type %q is %q by number", kind, byNumber)
				}
			}
		}
	})
}
