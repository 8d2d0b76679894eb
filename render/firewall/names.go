package firewall

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/policy"
)

const (
	lookupTimeout   = 6 * time.Second // past the 5 s after which a resolver tries its next server
	lookupsTimeout  = 20 * time.Second
	parallelLookups = 64
)

// answer is the outcome of looking up one name. Each family is asked for on its
// own, so that a lost answer for one is not taken for "no addresses".
type answer struct{ ipv4, ipv6 familyAnswer }

type familyAnswer struct {
	addresses []netip.Addr
	err       error
}

// answers holds an answer for each name that was asked for.
type answers map[string]*answer

// lookUp asks for the addresses of every name, within lookupsTimeout.
func (a *Admin) lookUp(ctx context.Context, names []string) answers {
	if len(names) == 0 {
		return nil
	}
	defer a.Enforcer.Console.Progress("looking up DNS names")()
	ctx, cancel := context.WithTimeout(ctx, lookupsTimeout)
	defer cancel()
	resolver := a.Resolver
	if resolver == nil {
		resolver = &net.Resolver{StrictErrors: true}
	}

	all := answers{}
	slots := make(chan struct{}, parallelLookups)
	var running sync.WaitGroup
	for _, name := range names {
		all[name] = &answer{}
		for network, into := range map[string]*familyAnswer{"ip4": &all[name].ipv4, "ip6": &all[name].ipv6} {
			slots <- struct{}{}
			running.Go(func() {
				defer func() { <-slots }()
				ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
				defer cancel()
				into.addresses, into.err = resolver.LookupNetIP(ctx, network, name)
			})
		}
	}
	running.Wait()
	return all
}

// isEmpty reports whether the resolver said that there are no such addresses.
func (a familyAnswer) isEmpty() bool {
	dnsErr, isDNS := errors.AsType[*net.DNSError](a.err)
	_, otherFamilyOnly := errors.AsType[*net.AddrError](a.err)
	return otherFamilyOnly || isDNS && dnsErr.IsNotFound
}

// failure returns why the addresses of a family are not known, or nil if they
// are. A name has none in one family only on the word of an answer for the other.
func (a *answer) failure(family policy.Family) error {
	own, other := a.ipv4, a.ipv6
	if family == policy.IPv6 {
		own, other = other, own
	}
	if own.isEmpty() && other.err == nil {
		return nil
	}
	return own.err
}

// over returns the addresses of each name that was asked for: the fresh ones, or the last where the lookup failed.
func (all answers) over(last map[string][]netip.Addr) map[string][]netip.Addr {
	names := make(map[string][]netip.Addr, len(all))
	for name, a := range all {
		addresses := []netip.Addr{}
		for _, addr := range slices.Concat(a.ipv4.addresses, a.ipv6.addresses) {
			addresses = append(addresses, addr.Unmap().WithZone(""))
		}
		for _, addr := range last[name] {
			if a.failure(policy.FamilyOf(addr)) != nil {
				addresses = append(addresses, addr)
			}
		}
		slices.SortFunc(addresses, netip.Addr.Compare)
		names[name] = slices.Compact(addresses)
	}
	return names
}

func (all answers) warnOfFailures(console diag.Console, stored map[string][]netip.Addr) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		err := errors.Join(all[name].failure(policy.IPv4), all[name].failure(policy.IPv6))
		if err == nil {
			continue
		}
		cause := "no answer"
		if dnsErr, ok := errors.AsType[*net.DNSError](err); ok {
			cause = dnsErr.Err
		}
		if len(stored[name]) == 0 {
			console.Warn("cannot look up %q: %s; its rules match nothing until a sync finds its addresses", name, cause)
		} else {
			console.Warn("cannot look up %q: %s; its rules keep its last addresses", name, cause)
		}
	}
}

// RefreshNames looks up the DNS names of state's policy again, and stores and
// enforces any change. A failed lookup is a warning, not an error.
func (a *Admin) RefreshNames(ctx context.Context, state *unitstate.State) error {
	stored := state.Firewall.Policy
	answers := a.lookUp(ctx, slices.Sorted(maps.Keys(stored.Names)))
	fresh := answers.over(stored.Names)
	answers.warnOfFailures(a.Enforcer.Console, fresh)
	if maps.EqualFunc(fresh, stored.Names, slices.Equal) {
		return nil
	}
	result, err := a.Committer.Commit(ctx, unitstate.Change{
		Kind: unitstate.FollowDNS, Reason: "sync: DNS names changed",
		Edit: func(newest *unitstate.State) error {
			// Another policy, loaded meanwhile, has looked up its own names.
			if current := &newest.Firewall.Policy; current.Digest == stored.Digest {
				current.Names = answers.over(current.Names)
			}
			return nil
		},
	})
	return cmp.Or(err, result.Err())
}
