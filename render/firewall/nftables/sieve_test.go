package nftables

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"go4.org/netipx"

	"portcullis/unitstate/policy"
)

// scattered returns a list of single addresses all over a family, with some networks.
func scattered(t *testing.T, family policy.Family, size int, networks ...string) []netipx.IPRange {
	t.Helper()
	random := rand.New(rand.NewPCG(1, uint64(size)))
	var list netipx.IPSetBuilder
	for range size {
		key := family.Everything().Addr().AsSlice()
		for i := range key {
			key[i] = byte(random.UintN(256))
		}
		addr, _ := netip.AddrFromSlice(key)
		list.Add(addr)
	}
	for _, r := range addresses(networks...) {
		list.AddRange(r)
	}
	set, err := list.IPSet()
	if err != nil {
		t.Fatal(err)
	}
	return set.Ranges()
}

func TestSieveHoldsExactlyTheNetworksThatItsListTouches(t *testing.T) {
	for _, c := range []struct {
		family   policy.Family
		size     int
		networks []string
		bits     int
	}{
		{policy.IPv4, 5000, []string{"0.0.0.0/22", "9.9.9.0/26", "9.9.9.128/25", "9.9.10.0/25", "255.255.254.0/23"}, 24},
		{policy.IPv4, 5000, []string{"10.0.0.0/8"}, 20},
		{policy.IPv4, 20_000, []string{"224.0.0.0/3"}, 16},
		{policy.IPv4, 5000, []string{"0.0.0.0/4", "224.0.0.0/3"}, 0},
		{policy.IPv4, 100, nil, 0},
		{policy.IPv6, 5000, []string{"::/47", "ffff:ffff:fffc::/46"}, 48},
		{policy.IPv6, 5000, []string{"2001:db8::/32"}, 44},
		{policy.IPv6, 5000, []string{"fc00::/7"}, 0},
	} {
		ranges := scattered(t, c.family, c.size, c.networks...)
		s := newSieve(c.family, ranges)
		if s.bits != c.bits {
			t.Errorf("%v: a sieve of /%d", c, s.bits)
		}
		var want, got []netip.Addr
		for i := 0; i < len(ranges) && s.bits > 0; i++ {
			for addr := ranges[i].From(); addr.IsValid() && addr.Compare(ranges[i].To()) <= 0; {
				network := netip.PrefixFrom(addr, s.bits).Masked()
				want, addr = append(want, network.Addr()), netipx.PrefixLastIP(network).Next()
			}
		}
		for box := range s.set("").all {
			got = append(got, box.Addresses.From())
		}
		if want = slices.Compact(want); !slices.Equal(want, got) {
			t.Errorf("%v: %d networks, which are not the %d wanted", c, len(got), len(want))
		}
	}
}
