package nftables

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"portcullis/render/firewall/kernel"
	"portcullis/unitstate/policy"
)

// Counter counts the packets that were given a verdict, carried out or not.
// Only a connection's first packets are allowed or closed.
type Counter struct {
	Direction policy.Direction `json:"direction" yaml:"direction"`
	// Verdict is "deny", "reject", "allow" or "closed".
	Verdict string `json:"verdict" yaml:"verdict"`
	// Rule is set if only the packets that match the rules with this name are counted.
	Rule    string `json:"rule,omitempty" yaml:"rule,omitempty"`
	Packets uint64 `json:"packets" yaml:"packets"`
	Bytes   uint64 `json:"bytes" yaml:"bytes"`
}

func (c *Counter) add(rule kernel.Rule) {
	for name, attrs := range rule.Expressions {
		if name == "counter" {
			c.Packets += attrs.Number(unix.NFTA_COUNTER_PACKETS)
			c.Bytes += attrs.Number(unix.NFTA_COUNTER_BYTES)
		}
	}
}

// counterID is the comment on the kernel rules that count for a name. The name itself may be any text.
func counterID(named policy.NamedRule) string {
	sum := sha256.Sum256(fmt.Append(nil, named.Direction, " ", named.Action, " ", named.Name))
	return fmt.Sprintf("%x", sum[:8])
}

// addCounters adds a chain that counts packets for the named rules with some actions.
// It runs once the verdict is known, so the rules that decide that stay merged.
func (b *policyBuilder) addCounters(v view, ending string, actions ...policy.Action) {
	add := func(name string, rules []term) {
		b.chains = append(b.chains, chain{name: name, rules: rules, countsOnly: true})
	}
	var all []term
	for _, named := range b.counted {
		if named.Direction != v.direction || !slices.Contains(actions, named.Action) {
			continue
		}
		matches, id := b.compiled.Named[named], counterID(named)
		rulesThat := func(statement term) []term {
			rules := b.rules(matches, v, statement)
			for i := range rules {
				rules[i] = withComment(rules[i], id)
			}
			return rules
		}
		if !mayOverlap(matches) {
			all = append(all, rulesThat(count())...)
			continue
		}
		own := v.name + counting + id // where the first match ends the counting
		add(own, rulesThat(join(count(), back())))
		all = append(all, jump(own))
	}
	add(v.name+ending, all)
}

// mayOverlap reports whether a packet might meet two of the matches.
func mayOverlap(matches []policy.Match) bool {
	seen := map[policy.Family][]policy.Protocol{}
	for _, m := range matches {
		if slices.ContainsFunc(seen[m.Family], func(p policy.Protocol) bool {
			return p == m.Protocol || p == policy.AnyProtocol || m.Protocol == policy.AnyProtocol
		}) {
			return true
		}
		seen[m.Family] = append(seen[m.Family], m.Protocol)
	}
	return false
}

// isCounting reports whether a chain is one that addCounters adds.
func isCounting(chain string) bool { return strings.Contains(chain, counting) }

// Counters reads a counter for each direction and verdict, and one for each of
// some named rules. With no table there are none.
func (b Backend) Counters(named []policy.NamedRule) (byVerdict, byRule []Counter, err error) {
	err = b.withLive(func(l *live) error {
		if !l.exists {
			return nil
		}
		if byVerdict, err = l.verdictCounters(); err == nil {
			byRule, err = l.ruleCounters(named)
		}
		return err
	})
	return byVerdict, byRule, err
}

func (l *live) verdictCounters() ([]Counter, error) {
	var counters []Counter
	for _, v := range views() {
		for _, c := range v.verdictChains() {
			i := slices.IndexFunc(counters, func(other Counter) bool { return other.Direction == v.direction && other.Verdict == c.verdict })
			if i < 0 {
				i, counters = len(counters), append(counters, Counter{Direction: v.direction, Verdict: c.verdict})
			}
			rules, err := l.rulesOf(v.name + c.ending)
			if err != nil {
				return nil, err
			}
			for _, rule := range rules {
				counters[i].add(rule)
			}
		}
	}
	return counters, nil
}

func (l *live) ruleCounters(named []policy.NamedRule) ([]Counter, error) {
	counters, byID := make([]Counter, len(named)), map[string]*Counter{}
	for i, n := range named {
		counters[i] = Counter{Direction: n.Direction, Verdict: string(n.Action), Rule: n.Name}
		byID[counterID(n)] = &counters[i]
	}
	for chain := range l.chains {
		if !isCounting(chain) {
			continue
		}
		rules, err := l.rulesOf(chain)
		if err != nil {
			return nil, err
		}
		for _, rule := range rules {
			if counter := byID[rule.Comment]; counter != nil {
				counter.add(rule)
			}
		}
	}
	return counters, nil
}
