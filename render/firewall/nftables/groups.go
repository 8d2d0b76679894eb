package nftables

import (
	"strings"

	"portcullis/unitstate/policy"
)

// The ranges that are exposed to many sources have a rule for each [policy.SourceGroup],
// over one set of its sources and one of its ports. Unlike the rest of the frame, those
// rules and sets come and go with port calls.
const (
	groupRules     = "_groups" // the ending of a view's chain
	groupSetPrefix = "group_"
)

// isOfGroups reports whether a chain or a set is one that port calls may rewrite, add or delete.
func isOfGroups(name string) bool {
	return strings.HasPrefix(name, groupSetPrefix) || strings.HasSuffix(name, groupRules)
}

// addGroups adds the groups' sets, and their chain in each of some views.
func (t *table) addGroups(units policy.UnitSets, views ...view) {
	rules := make([][]term, len(views))
	for _, group := range units.Groups {
		name := groupSetPrefix + group.Sources.ID
		sources := addressSet(name+"_from_"+string(group.Protocol), group.Family, group.Sources.Ranges)
		ports := portSet(name+"_to_"+string(group.Protocol), group.Ports)
		sources.hashed = true
		t.sets = append(t.sets, sources, ports)
		for i, v := range views {
			rules[i] = append(rules[i], join(isFamily(group.Family), isProtocol(group.Family, group.Protocol),
				v.port(group.Protocol).in(ports.name), v.source(group.Family).in(sources.name), goTo(v.name+allowed)))
		}
	}
	for i, v := range views {
		t.addChain(v.name+groupRules, rules[i]...)
	}
}
