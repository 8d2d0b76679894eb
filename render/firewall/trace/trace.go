// Package trace finds the rules of others' that stop packets which our table allows.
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

	"golang.org/x/sys/unix"

	"portcullis/render/firewall/kernel"
	"portcullis/render/firewall/nftables"
	"portcullis/unitstate/policy"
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
	awake := map[kernel.Table]bool{}
	for _, c := range chains {
		if !slices.Contains([]kernel.Family{kernel.Inet, kernel.IPv4, kernel.IPv6}, c.Table.Family) {
			continue
		}
		if _, seen := awake[c.Table]; !seen {
			if awake[c.Table], err = r.readTable(c.Table); err != nil {
				return err
			}
		}
		if awake[c.Table] && c.Hook.Type != "" {
			r.bases = append(r.bases, c)
		}
		if awake[c.Table] && !isOurs(c.Table) {
			if r.rules[name{c.Table, c.Name}], err = r.conn.Rules(c.Table, c.Name); err != nil {
				return err
			}
		}
	}
	slices.SortStableFunc(r.bases, func(a, b kernel.Chain) int { return cmp.Compare(a.Hook.Priority, b.Hook.Priority) })
	return nil
}

func (r *Ruleset) readTable(table kernel.Table) (awake bool, err error) {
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

// Stop returns what would drop or reject the first packet of a connection, or
// nil. mark is what our table gives the packet.
func (r *Ruleset) Stop(p policy.Packet, mark uint32) *Place {
	hooks := []uint32{unix.NF_INET_PRE_ROUTING, unix.NF_INET_LOCAL_IN}
	switch p.Direction {
	case policy.Out:
		hooks = []uint32{unix.NF_INET_LOCAL_OUT}
	case policy.Forward:
		hooks[1] = unix.NF_INET_FORWARD
	case policy.In:
	}
	packet := r.build(p)
	for _, hook := range hooks {
		for _, base := range r.bases {
			if base.Hook.Number != hook || base.Table.Family != kernel.Inet && base.Table.Family != packet.family {
				continue
			}
			if isOurs(base.Table) {
				if hook != unix.NF_INET_PRE_ROUTING {
					packet.mark |= mark
				}
				continue
			}
			switch verdict, place := r.run(packet, name{base.Table, base.Name}); {
			case verdict == dropped:
				return place
			case verdict == diverted:
				return nil
			case verdict == returned && base.Hook.Drops:
				return &Place{Table: base.Table.String(), Chain: base.Name}
			}
		}
	}
	return nil
}

// outcome is what a rule or a chain does with a packet.
type outcome int

const (
	continued outcome = iota
	returned
	accepted
	dropped
	diverted // by NAT or to a queue, where it cannot be followed
	jumped
	wentTo
)

// run takes a packet through a chain. The kernel refuses loops, so it ends.
func (r *Ruleset) run(packet *packet, chain name) (outcome, *Place) {
	for _, rule := range r.rules[chain] {
		e := evaluation{Ruleset: r, table: chain.table, packet: packet}
		verdict := e.run(rule)
		place := &Place{chain.table.String(), chain.name, rule.Handle, cmp.Or(rule.Comment, e.comment)}
		if verdict == jumped || verdict == wentTo {
			inner, innerPlace := r.run(packet, name{chain.table, e.target})
			if inner == returned && (verdict == jumped || e.unsure) {
				continue
			}
			// A chain that only drops says less than the rule that chose it.
			if verdict = inner; innerPlace != nil && (!e.selective || len(r.rules[name{chain.table, e.target}]) > 2) {
				place = innerPlace
			}
		}
		if verdict == continued || e.unsure && (verdict == dropped || verdict == diverted) {
			continue
		}
		return verdict, place
	}
	return returned, nil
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
