package policy

import (
	"fmt"
	"net/netip"
)

// The most that one policy may hold.
const (
	MaxRules     = 20_000    // rules, ports and firewalld policies together
	MaxAddresses = 2_000_000 // addresses and CIDRs, as Policy.Addresses counts them
	MaxNames     = 1_000     // distinct DNS names
	MaxLists     = 32        // list files on one side of one rule
)

// Addresses counts the policy's addresses and CIDRs. A list that rules share
// counts once for each distinct "except" that they give it, as it does in the kernel.
func (p *Policy) Addresses() int {
	total := 0
	counted := map[listUse]bool{}
	count := func(hosts Hosts, except []netip.Prefix) {
		total += len(hosts.Prefixes) + len(except)
		for _, list := range hosts.Lists {
			if use := useOf(list, except); !counted[use] {
				counted[use] = true
				total += len(list.Prefixes)
			}
		}
	}
	count(p.Trusted, nil)
	for i := range p.Rules {
		remote, local := p.Rules[i].Sides()
		count(remote, p.Rules[i].Except)
		count(local, nil)
	}
	return total
}

// CheckLimits returns an error if the policy is too large to enforce.
func (p *Policy) CheckLimits() error {
	if rules := len(p.Rules) + len(p.Ports) + len(p.ZonePolicies); rules > MaxRules {
		return fmt.Errorf("the policy has %d rules and ports, over the limit of %d; put the addresses of like rules in one list", rules, MaxRules)
	}
	if addresses := p.Addresses(); addresses > MaxAddresses {
		return fmt.Errorf("the policy has %d addresses, over the limit of %d; use fewer, wider CIDRs, and one \"except\" for each list", addresses, MaxAddresses)
	}
	if names := len(p.Names()); names > MaxNames {
		return fmt.Errorf("the policy has %d DNS names, over the limit of %d; use addresses for some", names, MaxNames)
	}
	return nil
}
