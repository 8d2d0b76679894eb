package bundle

import (
	"fmt"
	"strings"

	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/expose"
	"portcullis/unitstate/yamlnode"
)

// everyone is Juju's words for an entry that names no source.
const everyone = "CIDRs " + expose.AnyIPv4 + " and " + expose.AnyIPv6

// exposure returns the entries that the application does not have already, and
// adds their steps to the plan. here is nil if its charm could not be read.
func (b *Bundle) exposure(plan *Plan, state *unitstate.State, name string, here *unitstate.Application) expose.Settings {
	app := b.apps[name]
	pairs := app.sorted(exposedEndpoints)
	if flag := app.values["expose"]; flag.Bool() {
		if len(pairs) > 0 {
			b.failf(flag, "", `exposed-endpoints cannot be specified together with "exposed:true" in application %q`+
				" as this poses a security risk when deploying bundles to older controllers", name)
		} else {
			pairs = []yamlnode.Pair{{Name: expose.AllEndpoints}}
		}
	}
	changed := expose.Settings{}
	var order []string
	sharing := map[string][]string{}
	for _, pair := range pairs {
		entry, from := b.entry(state, name, pair)
		if here == nil {
			continue
		}
		if pair.Name != expose.AllEndpoints && !here.Charm.Endpoints.Has(pair.Name) {
			b.failf(pair.Key, fmt.Sprintf("in application %q; %s", name, diag.Suggest(pair.Name, here.Charm.Endpoints.Names())), "endpoint %q not found", pair.Name)
		}
		old, had := here.Exposure[pair.Name]
		if had && old.Equal(entry) {
			continue
		}
		changed[pair.Name] = entry
		if had && !pair.Value.Present() {
			b.warnings = append(b.warnings, fmt.Sprintf(`"expose: true" opens application %q to everyone, where it let in only %s; to undo this: portcullis rollback`, name, old))
		}
		if pair.Name == expose.AllEndpoints {
			plan.Steps = append(plan.Steps, fmt.Sprintf("expose all endpoints of %s and allow access from %s", name, from))
			continue
		}
		if sharing[from] == nil {
			order = append(order, from)
		}
		sharing[from] = append(sharing[from], pair.Name)
	}
	for _, from := range order {
		noun := "endpoint"
		if len(sharing[from]) > 1 {
			noun = "endpoints"
		}
		plan.Steps = append(plan.Steps, fmt.Sprintf("override expose settings for %s %s of %s and allow access from %s", noun, strings.Join(sharing[from], ","), name, from))
	}
	return changed
}

// entry reads one endpoint's entry, and says in words whom it lets in.
func (b *Bundle) entry(state *unitstate.State, name string, pair yamlnode.Pair) (expose.Entry, string) {
	spaceNodes, cidrNodes := sources(pair.Value)
	var spaces, cidrs []string
	for _, node := range spaceNodes {
		if spaces = append(spaces, node.Text()); state.Spaces.Check(node.Text()) != nil {
			b.failf(node, fmt.Sprintf("make it with: portcullis add-space %s CIDR...", node.Text()), "space %q not found", node.Text())
		}
	}
	for _, node := range cidrNodes {
		cidr := strings.TrimSpace(node.Text())
		if _, err := expose.ParseCIDR(cidr); err != nil {
			b.failf(node, expose.CIDRHint, "invalid CIDR %q for expose to CIDRs field for endpoint %q in application %q", cidr, pair.Name, name)
		}
		cidrs = append(cidrs, cidr)
	}
	entry, _ := expose.NewEntry(spaces, cidrs) // a bad CIDR has failed the bundle above
	if len(spaces)+len(cidrs) == 0 {
		return entry, everyone
	}
	return entry, entry.String()
}
