package bundle

import (
	"slices"
	"strconv"
	"strings"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/yamlnode"
)

// verifyLayout checks machines, placement and the form of relations. The first two are
// not acted on, but a bundle that Juju would refuse for them is refused here too.
func (b *Bundle) verifyLayout() {
	used := map[string]bool{}
	for _, placement := range b.vacated {
		used[placementTarget(placement)] = true
	}
	for _, name := range b.names() {
		app := b.apps[name]
		to := app.values["to"].List()
		if units := app.units(); len(to) > units && units >= 0 {
			b.failf(app.values["to"], `raise num_units, or shorten "to"`, "too many units specified in unit placement for application %q", name)
		}
		for _, placement := range to {
			used[b.verifyPlacement(placement)] = true
		}
	}
	for _, machine := range b.machines {
		if !used[machine.Name] {
			b.failf(machine.Key, `remove it, or name it in a "to" list`, "machine %q is not referred to by a placement directive", machine.Name)
		}
	}
	for _, relation := range b.relations {
		ends := relation.Texts()
		if len(ends) != 2 {
			b.failf(relation, `write it as ["app:endpoint", "other:endpoint"]`, "relation %q has %d endpoint(s), not 2", ends, len(ends))
		}
		for _, end := range ends {
			if app := relatedApplication(end); b.apps[app] == nil && !slices.Contains(b.saas, app) {
				b.failf(relation, diag.Suggest(app, b.names()), "relation %q refers to application %q not defined in this bundle", ends, app)
			}
		}
	}
}

// placementTarget returns a directive such as "lxd:0" less its kind of container.
func placementTarget(text string) string { return text[strings.LastIndex(text, ":")+1:] }

// verifyPlacement returns the machine that a directive such as "lxd:0" names, if any.
func (b *Bundle) verifyPlacement(placement yamlnode.Node) string {
	text := placement.Text()
	target := placementTarget(text)
	app, _, _ := strings.Cut(target, "/")
	_, notNumber := strconv.ParseUint(target, 10, 32)
	switch {
	case notNumber == nil:
		if !slices.ContainsFunc(b.machines, func(machine yamlnode.Pair) bool { return machine.Name == target }) {
			b.failf(placement, `add it under "machines"`, "placement %q refers to a machine not defined in this bundle", text)
		}
	case slices.Contains([]string{"new", "lxd", "kvm"}, target), strings.Contains(target, "="):
	case b.apps[app] == nil:
		b.failf(placement, diag.Suggest(app, b.names()), "placement %q refers to an application not defined in this bundle", text)
	}
	return target
}
