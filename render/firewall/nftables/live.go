package nftables

import (
	"golang.org/x/sys/unix"

	"portcullis/render/firewall/kernel"
)

// live is the table that the kernel holds: its outline, and as much of its content
// as has been asked for. So a port call never reads a long policy.
type live struct {
	conn            *kernel.Conn
	exists, dormant bool
	chains          map[string]kernel.Hook
	sets            map[string]kernel.Set

	rules    map[string][]kernel.Rule
	allRules bool // a chain that is not in rules has none
	elements map[string][]kernel.Element
}

func readLive(conn *kernel.Conn) (*live, error) {
	l := &live{
		conn: conn, chains: map[string]kernel.Hook{}, sets: map[string]kernel.Set{},
		rules: map[string][]kernel.Rule{}, elements: map[string][]kernel.Element{},
	}
	var err error
	if l.exists, l.dormant, err = conn.Lookup(tableID()); err != nil || !l.exists {
		return l, err
	}
	chains, err := conn.Chains(kernel.Inet)
	if err != nil {
		return nil, err
	}
	for _, c := range chains {
		if c.Table == tableID() && !c.Bound {
			l.chains[c.Name] = c.Hook
		}
	}
	sets, err := conn.Sets(tableID())
	for _, s := range sets {
		if s.Flags&unix.NFT_SET_ANONYMOUS == 0 {
			l.sets[s.Name] = s
		}
	}
	return l, err
}

// readAllRules is quicker than rulesOf each chain, where all are wanted.
func (l *live) readAllRules() error {
	if l.allRules {
		return nil
	}
	rules, err := l.conn.AllRules(tableID())
	if err == nil {
		l.rules, l.allRules = rules, true
	}
	return err
}

func (l *live) rulesOf(chain string) (rules []kernel.Rule, err error) {
	if rules, read := l.rules[chain]; read || l.allRules {
		return rules, nil
	}
	if rules, err = l.conn.Rules(tableID(), chain); err == nil {
		l.rules[chain] = rules
	}
	return rules, err
}

func (l *live) elementsOf(set string) (elements []kernel.Element, err error) {
	if elements, read := l.elements[set]; read {
		return elements, nil
	}
	if elements, err = l.conn.Elements(tableID(), set); err == nil {
		l.elements[set] = elements
	}
	return elements, err
}

// note returns the comment that a chain carries, or "".
func (l *live) note(chain string) (string, error) {
	rules, err := l.rulesOf(chain)
	for _, rule := range rules {
		if rule.Comment != "" {
			return rule.Comment, nil
		}
	}
	return "", err
}
