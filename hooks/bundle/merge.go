package bundle

import (
	"fmt"
	"slices"
	"strings"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/yamlnode"
)

const (
	exposedEndpoints = "exposed-endpoints"
	toSpaces         = "expose-to-spaces"
	toCIDRs          = "expose-to-cidrs"
)

func (b *Bundle) merge(doc yamlnode.Node, isBase bool) {
	meaningless := []string{"machines", "saas", "series", "default-base"}
	fields := b.pick(doc, slices.Concat(meaningless,
		[]string{"applications", "services", "relations", "bundle", "type", "name", "description", "tags", "docs", "issues", "source", "website", "variables"})...)
	b.ignore(fields, meaningless)
	for _, pair := range slices.Concat(fields["applications"].Pairs(), fields["services"].Pairs()) {
		b.mergeApplication(pair, isBase)
	}
	if fields["machines"].Present() {
		b.machines = fields["machines"].Pairs()
	}
	b.relations = append(b.relations, fields["relations"].List()...)
	for _, pair := range fields["saas"].Pairs() {
		b.saas = append(b.saas, pair.Name)
	}
}

// pick warns of unknown keys, as Juju does. A misspelt exposed-endpoints is
// refused instead: without that section, an application may be open to all.
func (b *Bundle) pick(node yamlnode.Node, known ...string) map[string]yamlnode.Node {
	fields, others := node.Pick(known...)
	for _, pair := range others {
		cause := fmt.Sprintf("unknown key %q", pair.Name)
		if diag.Nearest(pair.Name, []string{exposedEndpoints, toSpaces, toCIDRs}) != "" {
			pair.Key.Fail(cause, fmt.Sprintf("write %s and %s under an endpoint, in an application's %s", toSpaces, toCIDRs, exposedEndpoints))
			continue
		}
		b.warn(pair.Key, cause+" is ignored", diag.SuggestOr(pair.Name, known, ""))
	}
	return fields
}

func (b *Bundle) ignore(fields map[string]yamlnode.Node, keys []string) {
	for _, key := range keys {
		if !fields[key].IsNull() {
			b.ignored[key] = true
		}
	}
}

func (b *Bundle) mergeApplication(pair yamlnode.Pair, isBase bool) {
	if pair.Value.IsNull() {
		if isBase {
			b.failf(pair.Key, `give it a "charm:" line`, "base application %q has no body", pair.Name)
		}
		b.deleteApplication(pair.Name)
		return
	}
	merging := []string{"options", "resources", "bindings", "storage", exposedEndpoints}
	meaningless := []string{"to", "placement", "constraints", "bindings", "series", "base", "channel", "revision", "annotations", "devices", "trust", "offers", "plan"}
	known := slices.Concat(merging, meaningless, []string{"charm", "num_units", "scale", "expose"})
	fields := b.pick(pair.Value, known...)
	b.ignore(fields, meaningless)
	app, existed := b.apps[pair.Name]
	if !existed {
		app = &application{at: pair.Key, values: map[string]yamlnode.Node{}, maps: map[string]map[string]yamlnode.Pair{}}
		b.apps[pair.Name] = app
	}
	for _, key := range known {
		switch value := fields[key]; {
		case !value.Present():
		case isBase && (key == exposedEndpoints || key == "offers") && !value.IsNull():
			b.failf(value, `move it to a later document, after a "---" line, or to an --overlay file`,
				"applications.%s.%s can only appear in an overlay section", pair.Name, key)
		case key == "storage" && !value.IsMap() && !value.IsNull():
			b.ignored[key] = true
		case slices.Contains(merging, key):
			b.mergeMap(app, key, value, existed)
		default:
			app.values[strings.Replace(key, "scale", "num_units", 1)] = value
		}
	}
}

// mergeMap merges by key. Null clears the map, and a null value deletes its key.
// So does an endpoint's entry that names no source, except where the application
// is first named: there it lets everyone in.
func (b *Bundle) mergeMap(a *application, key string, value yamlnode.Node, existed bool) {
	if value.IsNull() || a.maps[key] == nil {
		a.maps[key] = map[string]yamlnode.Pair{}
	}
	for _, pair := range value.Pairs() {
		empty := pair.Value.IsNull()
		if key == exposedEndpoints {
			spaces, cidrs := sources(pair.Value)
			empty = existed && len(spaces)+len(cidrs) == 0
			if _, had := a.maps[key][pair.Name]; empty && !had {
				b.warn(pair.Key, fmt.Sprintf("endpoint %q names no source, so it neither opens nor shuts anything", pair.Name),
					fmt.Sprintf("give it %s or %s", toCIDRs, toSpaces))
			}
		}
		if a.maps[key][pair.Name] = pair; empty {
			delete(a.maps[key], pair.Name)
		}
	}
}

func sources(entry yamlnode.Node) (spaces, cidrs []yamlnode.Node) {
	fields := entry.Fields(toSpaces, toCIDRs)
	return fields[toSpaces].List(), fields[toCIDRs].List()
}

func (b *Bundle) deleteApplication(name string) {
	if app := b.apps[name]; app != nil {
		b.vacated = append(b.vacated, app.values["to"].Texts()...)
	}
	delete(b.apps, name)
	b.relations = slices.DeleteFunc(b.relations, func(relation yamlnode.Node) bool {
		return slices.ContainsFunc(relation.Texts(), func(end string) bool { return relatedApplication(end) == name })
	})
}

func relatedApplication(end string) string {
	app, _, _ := strings.Cut(end, ":")
	return app
}
