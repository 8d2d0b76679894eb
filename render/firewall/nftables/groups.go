package nftables

import (
	"crypto/sha256"
	"fmt"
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
	portSets := make([]string, len(units.Groups))
	for g, group := range units.Groups {
		sources := addressSet(groupSetPrefix+group.Sources.ID+sourcesSet+string(group.Protocol), group.Family, group.Sources.Ranges)
		t.sets = append(t.sets, sources)
		if portSets[g] == "" {
			nameSharedPorts(units.Groups[g:], portSets[g:])
			t.sets = append(t.sets, portSet(portSets[g], group.Ports))
		}
		for i, v := range views {
			rules[i] = append(rules[i], join(isFamily(group.Family), isProtocol(group.Family, group.Protocol),
				v.port(group.Protocol).in(portSets[g]), v.source(group.Family).in(sources.name), goTo(v.name+allowed)))
		}
	}
	for i, v := range views {
		t.addChain(v.name+groupRules, rules[i]...)
	}
}

// nameSharedPorts names one set for all groups that have the ports of the first, as the two families
// of one exposure do. The name stands for all of their sources. If a group could join or leave a set that is
// in use, its rule would change a moment apart from the set, and open the other groups' ports to it.
func nameSharedPorts(groups []policy.SourceGroup, names []string) {
	var sharing []int
	var sources []byte
	for g, group := range groups {
		if group.Protocol == groups[0].Protocol && slices.Equal(group.Ports, groups[0].Ports) {
			sharing, sources = append(sharing, g), append(sources, group.Sources.ID...)
		}
	}
	sum := sha256.Sum256(sources)
	for _, g := range sharing {
		names[g] = fmt.Sprintf("%s%x_to_%s", groupSetPrefix, sum[:12], groups[0].Protocol)
	}
}
