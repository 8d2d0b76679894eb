package rulespec

import (
	"cmp"
	"fmt"
	"strings"

	"portcullis/unitstate/policy"
	"portcullis/unitstate/yamlnode"
)

// ZonePolicies reads a mapping of names to firewalld policies, as Cargoship writes them.
func (r *Reader) ZonePolicies(node yamlnode.Node) []policy.ZonePolicy {
	var policies []policy.ZonePolicy
	for _, pair := range node.Pairs() {
		policies = append(policies, r.zonePolicy(pair))
	}
	return policies
}

func (r *Reader) zonePolicy(pair yamlnode.Pair) policy.ZonePolicy {
	known := len(r.Problems)
	fields := Fields(pair.Value, "target", "ingress", "egress", "ports")
	zone := func(key string) string { return strings.TrimSpace(Fields(fields[key], "name")["name"].Text()) }
	zonePolicy := policy.ZonePolicy{
		Name:    pair.Name,
		Origin:  OriginOf(pair.Key),
		Target:  cmp.Or(strings.ToUpper(Word(fields["target"])), "CONTINUE"),
		Ingress: zone("ingress"),
		Egress:  zone("egress"),
		Ports:   r.Services(fields["ports"]),
	}
	if len(r.Problems) == known {
		Check(pair.Key, zonePolicy.Check())
	}
	if zonePolicy.Target == "ACCEPT" && len(zonePolicy.Ports) > 0 {
		r.Warn(pair.Key, fmt.Sprintf("policy %q passes every port, as its target is ACCEPT", pair.Name),
			"use CONTINUE to pass only those listed")
	}
	return zonePolicy
}
