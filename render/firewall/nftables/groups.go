package nftables

import (
	"slices"
	"strings"

	"portcullis/unitstate/policy"
)

// Many ranges, or those that are exposed to many sources, have a rule for each [policy.SourceGroup],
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
	for g, group := range units.Groups {
		name := groupSetPrefix + group.Sources.ID
		sources := addressSet(name+sourcesSet+string(group.Protocol), group.Family, group.Sources.Ranges)
		t.sets = append(t.sets, sources)
		// The two families of one exposure have the same ports, and share a set of them.
		first := slices.IndexFunc(units.Groups, func(other policy.SourceGroup) bool {
			return other.Protocol == group.Protocol && slices.Equal(other.Ports, group.Ports)
		})
		ports := groupSetPrefix + units.Groups[first].Sources.ID + "_to_" + string(group.Protocol)
		if first == g {
			t.sets = append(t.sets, portSet(ports, group.Ports))
		}
		for i, v := range views {
			rules[i] = append(rules[i], join(isFamily(group.Family), isProtocol(group.Family, group.Protocol),
				v.port(group.Protocol).in(ports), v.source(group.Family).in(sources.name), goTo(v.name+allowed)))
		}
	}
	for i, v := range views {
		t.addChain(v.name+groupRules, rules[i]...)
	}
}
