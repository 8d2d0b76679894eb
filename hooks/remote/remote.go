// Package remote reads the other side of a relation from the output of "juju
// show-unit", or from as little of that as somebody cares to type.
package remote

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/expose"
	"portcullis/unitstate/relation"
	"portcullis/unitstate/yamlnode"
)

// MaxFile bounds the file that Parse is given.
const MaxFile = 16 << 20

type reader struct {
	warnings []string
}

// Parse returns the applications that the file relates to an endpoint, and warnings
// about their addresses. It reports all that is wrong at once.
func Parse(file string, text []byte, endpoint string) ([]relation.Remote, []string, error) {
	var problems diag.Problems
	var entries []yamlnode.Node
	for _, doc := range yamlnode.Documents(file, text, &problems) {
		entries = append(entries, entriesIn(doc)...)
	}
	var r reader
	var found []relation.Remote
	var others []string
	fromOtherSide := false
	for _, entry := range entries {
		fields := entry.Fields("relation-id", "endpoint", "cross-model", "related-endpoint", "related-application", "application-data", "local-unit", "related-units")
		if own := cmp.Or(fields["endpoint"].Text(), endpoint); own != endpoint {
			others, fromOtherSide = append(others, own), fromOtherSide || fields["related-endpoint"].Text() == endpoint
			continue
		}
		// Each unit that was shown lists the same relation.
		one := r.application(fields)
		if i := slices.IndexFunc(found, func(known relation.Remote) bool { return known.Application == one.Application }); i < 0 {
			found = append(found, one)
		} else if found[i].Endpoint != one.Endpoint {
			entry.Fail(fmt.Sprintf("application %q is related to endpoint %q twice", one.Application, endpoint), "keep one of the relations")
		} else {
			maps.Copy(found[i].Units, one.Units)
		}
	}
	if len(problems) == 0 && len(found) == 0 {
		problems.Add(noRelation(file, endpoint, others, fromOtherSide))
	}
	return found, slices.Compact(slices.Sorted(slices.Values(r.warnings))), problems.Err()
}

func noRelation(file, endpoint string, others []string, fromOtherSide bool) error {
	problem := diag.Problem{File: file, Cause: fmt.Sprintf("it has no relation on endpoint %q", endpoint),
		Fix: `give the output of "juju show-unit UNIT", or write "related-units: {APP/0: {data: {KEY: VALUE}}}"`}
	if fromOtherSide {
		problem.Fix = "it shows a unit of the other application; show one that is on this side of the relation"
	} else if len(others) > 0 {
		problem.Fix = "it has: " + strings.Join(slices.Compact(slices.Sorted(slices.Values(others))), ", ")
	}
	return problem
}

// entriesIn returns the items of relation-info under a node, which may hold units,
// one unit, that list, or one item.
func entriesIn(node yamlnode.Node) []yamlnode.Node {
	if node.IsList() {
		return node.List()
	}
	fields, others := node.Pick("relation-info", "related-units", "application-data", "endpoint")
	if fields["relation-info"].Present() {
		return fields["relation-info"].List()
	} else if len(fields) > 0 {
		return []yamlnode.Node{node}
	}
	var entries []yamlnode.Node
	for _, pair := range others {
		if _, _, isUnit := unitstate.SplitUnit(pair.Name); isUnit {
			entries = append(entries, entriesIn(pair.Value)...)
		} else if fix := diag.SuggestOr(pair.Name, []string{"relation-info", "related-units"}, ""); fix != "" {
			pair.Key.Fail(fmt.Sprintf("unknown key %q", pair.Name), fix)
		}
	}
	return entries
}

func (r *reader) application(fields map[string]yamlnode.Node) relation.Remote {
	app := relation.Remote{
		Application: fields["related-application"].Text(), Endpoint: fields["related-endpoint"].Text(),
		Data: readData(fields["application-data"]), Units: map[string]relation.RemoteUnit{},
	}
	if app.Application != "" && !unitstate.ValidApplication(app.Application) {
		fields["related-application"].Fail(fmt.Sprintf("invalid application name %q", app.Application), unitstate.NameRule)
	}
	if strings.ContainsFunc(app.Endpoint, func(c rune) bool { return c <= ' ' || c == ':' }) {
		fields["related-endpoint"].Fail(fmt.Sprintf("endpoint name %q is not valid", app.Endpoint), "use letters, digits, dashes and underscores")
	}
	units := fields["related-units"].Pairs()
	if len(units) > unitstate.MaxUnits {
		fields["related-units"].Fail(fmt.Sprintf("there are %d units", len(units)), fmt.Sprintf("give at most %d", unitstate.MaxUnits))
		return app
	}
	for _, pair := range units {
		name, _, valid := unitstate.SplitUnit(pair.Name)
		if !valid {
			pair.Key.Fail(fmt.Sprintf("invalid unit name %q", pair.Name), "write APP/NUMBER, such as keystone/0")
			continue
		}
		if app.Application = cmp.Or(app.Application, name); name != app.Application {
			pair.Key.Fail(fmt.Sprintf("unit %q is not of application %q", pair.Name, app.Application), "give each application an item of its own in relation-info")
		}
		unit, misplaced := pair.Value.Pick("in-scope", "data")
		for _, key := range misplaced {
			key.Key.Fail(fmt.Sprintf("unknown key %q", key.Name), `a unit has "in-scope", and its keys under "data"`)
		}
		if unit["in-scope"].IsNull() || unit["in-scope"].Bool() {
			app.Units[pair.Name] = relation.RemoteUnit{Data: readData(unit["data"]), Sources: r.sources(pair, unit["data"])}
		}
	}
	return app
}

func readData(node yamlnode.Node) relation.Data {
	data := relation.Data{}
	for _, pair := range node.Pairs() {
		if pair.Value.IsMap() || pair.Value.IsList() {
			pair.Value.Fail(fmt.Sprintf("the value of %q is not text, as all relation data is", pair.Name), "put it in quotes")
		} else if value := pair.Value.Text(); value != "" {
			data[pair.Name] = value
		}
	}
	if err := relation.CheckSize(data); err != nil {
		node.Fail(err.Error(), "")
	}
	return data
}

// sources returns the networks that a unit's data says it connects from. Names are not looked up.
func (r *reader) sources(unit yamlnode.Pair, data yamlnode.Node) (sources []string) {
	warn := func(format string, args ...any) {
		r.warnings = append(r.warnings, diag.Problem{File: unit.Key.File(), Cause: unit.Name + fmt.Sprintf(format, args...)}.Error())
	}
	for _, pair := range data.Pairs() {
		if !slices.Contains([]string{"egress-subnets", "ingress-address", "private-address"}, pair.Name) {
			continue
		}
		for text := range strings.FieldsSeq(strings.ReplaceAll(pair.Value.Raw().Value, ",", " ")) {
			if address, err := netip.ParseAddr(text); err == nil {
				text = netip.PrefixFrom(address, address.BitLen()).String()
			} else if pair.Name != "egress-subnets" || pair.Value.IsNull() {
				continue
			}
			network, err := expose.ParseCIDR(text)
			if err != nil {
				pair.Value.Fail(err.Error(), expose.CIDRHint)
				continue
			}
			if sources = append(sources, network.String()); !network.IsSingleIP() {
				warn(" has the egress subnet %s, so all of that network may reach the endpoint's ports", network)
			}
		}
	}
	if len(sources) == 0 {
		warn(" has no IP address in ingress-address, private-address or egress-subnets, so no port is opened to it")
	}
	return sources
}
