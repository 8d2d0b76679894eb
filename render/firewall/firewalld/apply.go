package firewalld

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/godbus/dbus/v5"

	"portcullis/render/firewall/backend"
	"portcullis/unitstate/disk"
)

// session changes firewalld's runtime and permanent configurations side by
// side, so that a small change needs no reload and none is lost by one.
type session struct {
	*bus
	root disk.Root
	backend.Options
	runtime, permanent layout
	paths              map[string]dbus.ObjectPath // of our permanent policies
	foreign            []string                   // the names of others' policies
	changes            []backend.Change
}

func newSession(b *bus, root disk.Root, options backend.Options) *session {
	return &session{bus: b, root: root, Options: options, runtime: newLayout(), permanent: newLayout(), paths: map[string]dbus.ObjectPath{}}
}

// change makes a change, unless this is a dry run. One that is made to both configurations is noted once.
func (s *session) change(object, action string, do func()) {
	if !s.DryRun {
		do()
	}
	if change := (backend.Change{Object: "firewalld " + object, Action: action}); s.err == nil && !slices.Contains(s.changes, change) {
		s.changes = append(s.changes, change)
	}
}

// readPolicies reads our policies, among all or among those named.
func (s *session) readPolicies(only ...string) {
	all := s.policyNames()
	skip := func(name string) bool { return len(only) > 0 && !slices.Contains(only, name) }
	ours := func(name string, policy settings) bool {
		if strings.HasPrefix(name, namePrefix) || isOurs(policy) {
			return true
		}
		s.foreign = append(s.foreign, name)
		return false
	}
	for _, name := range slices.DeleteFunc(all.runtime, skip) {
		if policy := s.runtimePolicy(name); ours(name, policy) {
			s.runtime.policies[name] = contentOf(policy)
		}
	}
	for _, name := range slices.DeleteFunc(all.permanent, skip) {
		if path, policy := s.permanentPolicy(name); ours(name, policy) {
			s.paths[name], s.permanent.policies[name] = path, contentOf(policy)
		}
	}
}

func (s *session) read() {
	s.runtime, s.permanent = newLayout(), newLayout()
	s.readPolicies()
	all := s.ipsetNames()
	for _, name := range all.runtime {
		if isOurIPSet(name) {
			s.runtime.ipsets[name] = s.entries(name)
		}
	}
	for _, name := range all.permanent {
		if isOurIPSet(name) {
			s.permanent.ipsets[name] = s.permanentEntries(name)
		}
	}
}

// apply makes firewalld hold what is wanted. firewalld changes one rule at a
// time, so all that is new comes before anything goes.
func (s *session) apply(want layout) {
	s.create(want)
	for _, name := range slices.Sorted(maps.Keys(want.ipsets)) {
		if entries := want.ipsets[name]; entries != nil {
			s.setEntries(name, entries)
		}
	}
	names := slices.Sorted(maps.Keys(want.policies))
	if s.runtime.tooFarFrom(want.policies) && s.canReload() {
		for _, name := range names {
			s.setPermanent(name, want.policies[name])
		}
		if s.warnAndReload(); !s.DryRun {
			s.read()
		}
	}
	for _, name := range names {
		s.addMissing(name, want.policies[name])
	}
	for _, name := range names {
		s.setExactly(name, want.policies[name])
	}
	s.dropUnwanted(want)
	for _, name := range slices.Sorted(maps.Keys(want.ipsets)) {
		if want.ipsets[name] == nil {
			s.setEntries(name, nil)
		}
	}
}

// create makes the policies and ipsets that are missing, empty, with one reload at most.
func (s *session) create(want layout) {
	type ipsetSettings struct {
		Version, Short, Description, Type string
		Options                           map[string]string
		Entries                           []string
	}
	reload := false
	for _, name := range slices.Sorted(maps.Keys(want.ipsets)) {
		if _, exists := s.permanent.ipsets[name]; !exists {
			set := ipsetSettings{Description: signature, Type: "hash:net", Options: map[string]string{"family": "inet"}}
			if strings.HasPrefix(name, namePrefix+"v6") {
				set.Options["family"] = "inet6"
			}
			if strings.HasSuffix(name, interfaceIPSetSuffix) {
				set.Type = interfaceIPSetType
			}
			s.change("ipset "+name, "create", func() { s.do(configPath, "config.addIPSet", name, set) })
		}
		_, exists := s.runtime.ipsets[name]
		reload = reload || !exists
	}
	for _, name := range slices.Sorted(maps.Keys(want.policies)) {
		wanted := want.policies[name]
		if have, exists := s.permanent.policies[name]; !exists {
			initial := content{target: wanted.target}.permanent()
			initial[keyDescription] = dbus.MakeVariant(signature)
			if strings.HasPrefix(name, namePrefix) {
				initial["priority"] = dbus.MakeVariant(int32(priority))
			}
			s.change("policy "+name, "create", func() { s.do(configPath, "config.addPolicy", name, initial) })
		} else if have.target != wanted.target {
			s.change("policy "+name, "set target "+wanted.target, func() {
				s.do(s.paths[name], "config.policy.update", content{target: wanted.target}.permanent())
			})
		}
		reload = reload || s.runtime.policies[name].target != wanted.target
	}
	if reload {
		s.warnAndReload()
	}
	if len(s.changes) > 0 && !s.DryRun {
		s.read()
	}
}

func (s *session) setEntries(name string, entries []string) {
	action := fmt.Sprintf("hold %d entries", len(entries))
	if !sameItems(s.runtime.ipsets[name], entries) {
		s.change("ipset "+name, action, func() { s.do(mainPath, "ipset.setEntries", name, entries) })
	}
	if !sameItems(s.permanent.ipsets[name], entries) {
		s.change("ipset "+name, action, func() { s.do(s.permanentIPSet(name), "config.ipset.setEntries", entries) })
	}
}

func (s *session) setRuntime(name string, c content) {
	if !s.DryRun {
		s.do(mainPath, "policy.setPolicySettings", name, c.runtime())
	}
}

// addMissing adds the rules that a policy lacks at runtime, a few in each call so that none takes long.
func (s *session) addMissing(name string, wanted content) {
	const atOnce = 100
	have := s.runtime.policies[name]
	if len(without(wanted.rules, have.rules)) == 0 {
		return
	}
	if !have.sameZones(wanted) { // its old rules must not apply between its new zones
		s.setRuntime(name, content{})
		have = content{target: have.target, ingress: wanted.ingress, egress: wanted.egress}
	}
	added := without(wanted.rules, have.rules)
	for some := range slices.Chunk(added, atOnce) {
		have.rules = append(have.rules, some...)
		s.setRuntime(name, have)
	}
	s.change("policy "+name, "add "+summary(added), func() {})
	s.runtime.policies[name] = have
}

// setExactly makes a policy exactly as wanted, at runtime and then permanently.
func (s *session) setExactly(name string, wanted content) {
	if have := s.runtime.policies[name]; !have.equal(wanted) {
		s.change("policy "+name, have.actionFor(wanted), func() { s.setRuntime(name, wanted) })
	}
	s.setPermanent(name, wanted)
}

func (s *session) setPermanent(name string, wanted content) {
	if have := s.permanent.policies[name]; !have.equal(wanted) {
		s.change("policy "+name, have.actionFor(wanted), func() { s.do(s.paths[name], "config.policy.update", wanted.permanent()) })
	}
}

// actionFor describes the change from c to wanted.
func (c content) actionFor(wanted content) string {
	if gone := without(c.rules, wanted.rules); len(gone) > 0 {
		return "remove " + summary(gone)
	}
	if added := without(wanted.rules, c.rules); len(added) > 0 {
		return "add " + summary(added)
	}
	return "set zones and ports"
}

// dropUnwanted removes our policies that are no longer wanted. At runtime one is
// only made inactive, which spares a reload.
func (s *session) dropUnwanted(want layout) {
	for _, name := range without(slices.Sorted(maps.Keys(s.runtime.policies)), slices.Collect(maps.Keys(want.policies))) {
		if !s.runtime.policies[name].sameZones(content{}) {
			s.change("policy "+name, "remove", func() { s.setRuntime(name, content{}) })
		}
	}
	for _, name := range without(slices.Sorted(maps.Keys(s.permanent.policies)), slices.Collect(maps.Keys(want.policies))) {
		s.change("policy "+name, "remove", func() { s.do(s.paths[name], "config.policy.remove") })
	}
}

// removeAll removes every policy and ipset of ours.
func (s *session) removeAll() {
	s.dropUnwanted(newLayout())
	for _, name := range slices.Sorted(maps.Keys(s.permanent.ipsets)) {
		s.change("ipset "+name, "remove", func() { s.do(s.permanentIPSet(name), "config.ipset.remove") })
	}
	if len(s.runtime.policies)+len(s.runtime.ipsets) > 0 {
		s.warnAndReload()
	}
}

func summary(rules []string) string {
	if len(rules) == 1 {
		return rules[0]
	}
	return fmt.Sprintf("%s, and %d more", rules[0], len(rules)-1)
}
