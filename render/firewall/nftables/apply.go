package nftables

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/kernel"
	"portcullis/unitstate/policy"
)

// fits reports whether the table can be made into want in place.
func (l *live) fits(want table) bool {
	clashes := func(_ string, wanted kernel.Set) bool {
		have, exists := l.sets[wanted.Name]
		return exists && (have.KeyType != wanted.KeyType || (have.Flags^wanted.Flags)&^kernel.SetConcatenated != 0)
	}
	return !l.dormant && !slices.ContainsFunc(want.chains, func(c chain) bool {
		hook, exists := l.chains[c.name]
		return exists && hook != c.hook
	}) && !slices.ContainsFunc(want.sets, func(s set) bool { return clashes(s.describe()) }) &&
		!slices.ContainsFunc(want.expiring, func(s expiringSet) bool { return clashes(s.describe()) })
}

// edit is the way from the live table to a wanted one.
type edit struct {
	*live
	// stage fills new sets, which no packet sees until commit, a single transaction,
	// brings the rules that use them. Within one transaction the kernel would switch
	// to new rules a moment before it filled their sets, and let denied packets in.
	stage, commit kernel.Batch
	// handover comes between those two if open ports change sets. They may then be in stage too: see changeSets.
	handover kernel.Batch
	changed  []setChange
	// regrouped is the groups' chains that commit rewrites, and dropsGroups is set if they had rules.
	regrouped   []chain
	dropsGroups bool
	// counters adds the rules that only count afterwards, in a user namespace. There
	// they could make commit larger than a transaction can be.
	counters kernel.Batch
	actions  []string
	// structural is set if more changes than a port call can account for: the elements of sets, and the groups.
	structural bool
}

func newEdit(l *live) *edit {
	empty := kernel.Batch{Table: tableID()}
	return &edit{live: l, stage: empty, handover: empty, commit: empty, counters: empty}
}

func (e *edit) restructure(format string, args ...any) {
	e.actions, e.structural = append(e.actions, fmt.Sprintf(format, args...)), true
}

// reshape notes a change to a chain or a set, which is structural unless that is the groups'.
func (e *edit) reshape(action, name string, details ...string) {
	e.actions = append(e.actions, strings.Join(append([]string{action, name}, details...), " "))
	e.structural = e.structural || !isOfGroups(name)
}

func (e *edit) changes() []backend.Change {
	var changes []backend.Change
	for _, action := range e.actions {
		changes = append(changes, backend.Change{Object: "table " + tableID().String(), Action: action})
	}
	return changes
}

func (e *edit) run() error {
	if err := e.conn.CommitInParts(&e.stage); err != nil {
		return err
	}
	if err := e.conn.Commit(&e.handover); err != nil {
		return err
	}
	if err := e.conn.Commit(&e.commit); err != nil {
		return err
	}
	return e.conn.CommitInParts(&e.counters)
}

// fill adds a chain's rules.
func (e *edit) fill(c chain) {
	if c.countsOnly && kernel.BufferIsLimited() {
		addRules(&e.counters, c)
	} else {
		addRules(&e.commit, c)
	}
}

// create makes the table anew, in place of any that is there.
func (l *live) create(want table) *edit {
	e := newEdit(l)
	first := &e.stage
	if l.exists {
		first = &e.commit
		first.DeleteTable()
		e.restructure("replace")
	} else {
		e.restructure("create")
	}
	first.CreateTable()
	owner, others := want.chains[0], want.chains[1:] // so that even a half-made table is claimed
	first.AddChain(owner.name, owner.hook)
	addRules(first, owner)
	for _, s := range want.sets {
		addSet(first, s)
	}
	for _, s := range want.expiring {
		s.addTo(first)
	}
	for _, c := range others {
		e.commit.AddChain(c.name, c.hook)
	}
	for _, c := range others {
		e.fill(c)
	}
	return e
}

func addSet(batch *kernel.Batch, s set) {
	_, described := s.describe()
	batch.AddSet(described)
	batch.AddElements(s.name, s.elements(s.all))
}

func addRules(batch *kernel.Batch, c chain) {
	for _, rule := range c.rules {
		batch.AddRule(kernel.Rule{Chain: c.name, Code: encode(rule.code), Comment: rule.comment})
	}
}

// update changes only what differs from want. If want is the whole table, all else is deleted.
func (l *live) update(want table, whole bool) (*edit, error) {
	if !l.exists || !l.fits(want) {
		return l.create(want), nil
	}
	e := newEdit(l)
	otherSets, otherChains := maps.Clone(l.sets), maps.Clone(l.chains)
	for _, s := range want.sets {
		delete(otherSets, s.name)
		if err := e.updateSet(s); err != nil {
			return nil, err
		}
	}
	for _, s := range want.expiring {
		delete(otherSets, s.name)
		if _, exists := l.sets[s.name]; !exists {
			s.addTo(&e.stage)
			e.restructure("add set %s", s.name)
		}
	}
	for _, c := range want.chains {
		delete(otherChains, c.name)
		if _, exists := l.chains[c.name]; !exists {
			e.commit.AddChain(c.name, c.hook)
		}
	}
	if whole {
		if err := l.readAllRules(); err != nil {
			return nil, err
		}
	}
	for _, c := range want.chains {
		if err := e.updateChain(c); err != nil {
			return nil, err
		}
	}
	if !whole {
		deletePolicyChains(otherChains)
		maps.DeleteFunc(otherSets, func(name string, _ kernel.Set) bool { return !isOfGroups(name) })
	}
	for name := range otherChains {
		e.commit.FlushChain(name)
	}
	for _, name := range slices.Sorted(maps.Keys(otherSets)) {
		e.commit.DeleteSet(name)
		e.reshape("delete set", name)
	}
	for _, name := range slices.Sorted(maps.Keys(otherChains)) {
		e.commit.DeleteChain(name)
		e.restructure("delete chain %s", name)
	}
	e.changeSets()
	return e, nil
}

func (e *edit) updateChain(c chain) error {
	rules, err := e.rulesOf(c.name)
	_, exists := e.chains[c.name]
	if err != nil || exists && c.matches(rules) {
		return err
	}
	if exists {
		e.commit.FlushChain(c.name)
	}
	if exists && isOfGroups(c.name) {
		e.regrouped, e.dropsGroups = append(e.regrouped, c), e.dropsGroups || len(rules) > 0
	}
	e.fill(c)
	e.reshape("rewrite chain", c.name)
	return nil
}

// mostReadBack is the size past which a set that is named by its content is only sampled.
const mostReadBack = 4096

func (e *edit) updateSet(s set) error {
	have, exists := e.sets[s.name]
	switch {
	case !exists:
		addSet(&e.stage, s)
		e.reshape("add set", s.name, "with", s.list(s.size, s.at))
		return nil
	case isHashed(s.name) && s.size > mostReadBack:
		intact, err := e.intact(s, have)
		if err == nil && !intact {
			e.stage.FlushSet(s.name)
			e.stage.AddElements(s.name, s.elements(s.all))
			e.restructure("refill set %s", s.name)
		}
		return err
	}
	elements, err := e.elementsOf(s.name)
	if err != nil {
		return err
	}
	missing, excess := s.difference(s.decode(elements))
	if len(excess) > 0 {
		e.actions = append(e.actions, "delete "+s.list(len(excess), func(i int) policy.Box { return excess[i] })+" from set "+s.name)
	}
	if len(missing) > 0 {
		e.actions = append(e.actions, "add "+s.list(len(missing), func(i int) policy.Box { return missing[i] })+" to set "+s.name)
	}
	switch change := (setChange{s, missing, excess}); {
	case len(missing)+len(excess) == 0:
	case isHashed(s.name):
		// This only repairs it. In a user namespace, a reload by hand leaves more to repair than one transaction takes.
		change.addTo(&e.stage)
	default:
		e.changed = append(e.changed, change)
	}
	return nil
}

// intact checks a large set by its size, where the kernel tells that, and by
// samples from its first range to its last, which is the last to be added.
func (e *edit) intact(s set, have kernel.Set) (bool, error) {
	last := s.at(s.size - 1)
	// The kernel counts pairs, so it may miss a range that has no stop.
	endless := !s.holdsBoxes() && !step(s.appendKey(nil, last.Addresses.To(), last.Ports.To), +1)
	if have.Count >= 0 && have.Count != s.size && (!endless || have.Count != s.size-1) {
		return false, nil
	}
	const samples = 32
	for i := range samples {
		box := s.at(i * (s.size - 1) / (samples - 1))
		if _, found, err := e.conn.Find(tableID(), s.name, s.appendKey(nil, box.Addresses.From(), box.Ports.From)); !found {
			return false, err
		}
	}
	return true, nil
}

// list names the first few of some ranges.
func (s set) list(size int, at func(int) policy.Box) string {
	const shown = 4
	var texts []string
	for i := range min(size, shown) {
		texts = append(texts, string(s.appendText(nil, at(i))))
	}
	if size > shown {
		texts = append(texts, fmt.Sprintf("and %d more", size-shown))
	}
	return "{" + strings.Join(texts, ", ") + "}"
}
