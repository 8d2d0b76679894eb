package policy_test

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"go4.org/netipx"

	"portcullis/unitstate/policy"
)

// randomSets returns sets of three networks each, drawn from so many /24s of each family in turn.
// A third of those of IPv4 also have one address in common.
func randomSets(count, networks int) []*policy.AddressSet {
	random := rand.New(rand.NewPCG(uint64(count), uint64(networks)))
	p := &policy.Policy{}
	for i := range count {
		rule := policy.Rule{Action: policy.Deny, Direction: policy.In}
		for range 3 {
			n, bits := random.IntN(networks), 24+random.IntN(2)
			addr := netip.AddrFrom4([4]byte{byte(n >> 16), byte(n >> 8), byte(n)})
			if i%2 == 1 {
				addr = netip.AddrFrom16([16]byte{byte(n >> 16), byte(n >> 8), byte(n)})
			}
			rule.Destination.Prefixes = append(rule.Destination.Prefixes, netip.PrefixFrom(addr, bits))
		}
		if i%6 == 0 {
			rule.Destination.Prefixes = append(rule.Destination.Prefixes, netip.MustParsePrefix("255.255.255.255/32"))
		}
		p.Rules = append(p.Rules, rule)
	}
	var sets []*policy.AddressSet
	for _, m := range policy.Compile(p, policy.Bindings{}).In.Deny {
		sets = append(sets, m.Local)
	}
	return sets
}

func ipSet(set *policy.AddressSet) *netipx.IPSetBuilder {
	var builder netipx.IPSetBuilder
	for _, r := range set.Ranges {
		builder.AddRange(r)
	}
	return &builder
}

func TestSharedSetsHoldExactlyTheSameAddresses(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ sets, networks, leastKernelSets, mostKernelSets int }{
		{100, 1 << 24, 100, 100},  // too few to share
		{2000, 1 << 24, 128, 180}, // scattered
		{600, 1 << 13, 100, 500},  // some overlap
		{600, 40, 500, 700},       // nearly all overlap
	} {
		sets := randomSets(c.sets, c.networks)
		shared, inKernel := policy.Share(sets), map[string]bool{}
		for _, set := range sets {
			pair, isShared := shared[set.ID]
			if !isShared {
				inKernel[set.ID] = true
				continue
			}
			inKernel[pair[0].ID], inKernel[pair[1].ID] = true, true
			both := ipSet(pair[0])
			both.Intersect(must(ipSet(pair[1]).IPSet()))
			if got := must(both.IPSet()).Ranges(); !slices.Equal(got, set.Ranges) {
				t.Fatalf("%+v: %v became %v", c, set.Ranges, got)
			}
		}
		if len(inKernel) < c.leastKernelSets || len(inKernel) > c.mostKernelSets {
			t.Errorf("%+v: the kernel would hold %d sets", c, len(inKernel))
		}
	}
}
