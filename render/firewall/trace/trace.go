// Package trace finds the rules in other tables that stop or translate a packet.
//
// It reads every other nftables table, which includes what ufw, firewalld and
// iptables-nft have written, and runs made-up packets through them. Nothing is
// sent. A condition that it cannot evaluate is taken in the packet's favour, so
// it can miss a rule but does not accuse one falsely.
package trace

import (
	"cmp"
	"fmt"
	"slices"

	"portcullis/render/firewall/kernel"
	"portcullis/render/firewall/nftables"
)

// Place is a rule of somebody else's, or the policy of a chain.
type Place struct {
	Table string `json:"table" yaml:"table"`
	Chain string `json:"chain" yaml:"chain"`
	// Handle is what "nft --handle list ruleset" shows. It is 0 for the chain's policy.
	Handle  uint64 `json:"handle" yaml:"handle"`
	Comment string `json:"comment,omitempty" yaml:"comment,omitempty"`
}

func (p Place) String() string {
	switch text := fmt.Sprintf("table %s, chain %s", p.Table, p.Chain); {
	case p.Handle == 0:
		return text + ", policy drop"
	case p.Comment != "":
		return fmt.Sprintf("%s, handle %d (%s)", text, p.Handle, p.Comment)
	default:
		return fmt.Sprintf("%s, handle %d", text, p.Handle)
	}
}

// Ruleset is the kernel's other tables. It looks into their sets as it needs
// to, so it must be closed.
type Ruleset struct {
	conn  *kernel.Conn
	bases []kernel.Chain // by priority; ours among them
	rules map[name][]kernel.Rule
	sets  map[name]kernel.Set
	found map[lookup]*kernel.Element
	links []link
}

// name is a chain's or a set's.
type name struct {
	table kernel.Table
	name  string
}

type lookup struct {
	set name
	key string
}

func isOurs(table kernel.Table) bool {
	return table == kernel.Table{Family: kernel.Inet, Name: nftables.TableName}
}

// Read reads the ruleset of the caller's network namespace.
func Read() (*Ruleset, error) {
	conn, err := kernel.Open()
	if err != nil {
		return nil, err
	}
	r := &Ruleset{conn: conn, rules: map[name][]kernel.Rule{}, sets: map[name]kernel.Set{}, found: map[lookup]*kernel.Element{}, links: readLinks()}
	if err := r.read(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close releases the ruleset's socket.
func (r *Ruleset) Close() { _ = r.conn.Close() }

func (r *Ruleset) read() error {
	chains, err := r.conn.Chains(kernel.AnyFamily)
	if err != nil {
		return err
	}
	active := map[kernel.Table]bool{}
	for _, c := range chains {
		if !slices.Contains([]kernel.Family{kernel.Inet, kernel.IPv4, kernel.IPv6}, c.Table.Family) {
			continue
		}
		if _, seen := active[c.Table]; !seen {
			if active[c.Table], err = r.readTable(c.Table); err != nil {
				return err
			}
		}
		if active[c.Table] && c.Hook.Type != "" {
			r.bases = append(r.bases, c)
		}
		if active[c.Table] && !isOurs(c.Table) {
			if r.rules[name{c.Table, c.Name}], err = r.conn.Rules(c.Table, c.Name); err != nil {
				return err
			}
		}
	}
	slices.SortStableFunc(r.bases, func(a, b kernel.Chain) int { return cmp.Compare(a.Hook.Priority, b.Hook.Priority) })
	return nil
}

func (r *Ruleset) readTable(table kernel.Table) (active bool, err error) {
	exists, dormant, err := r.conn.Lookup(table)
	if err != nil || !exists || dormant {
		return false, err
	}
	sets, err := r.conn.Sets(table)
	for _, set := range sets {
		r.sets[name{table, set.Name}] = set
	}
	return true, err
}

// find looks a key up in a set, and returns nil if it is not there.
func (r *Ruleset) find(set name, key []byte) (*kernel.Element, error) {
	if element, known := r.found[lookup{set, string(key)}]; known {
		return element, nil
	}
	element, found, err := r.conn.Find(set.table, set.name, key)
	if err != nil {
		return nil, err
	}
	if r.found[lookup{set, string(key)}] = nil; found && !element.Stop {
		r.found[lookup{set, string(key)}] = &element
	}
	return r.found[lookup{set, string(key)}], nil
}
