package charm

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/yamlnode"
)

func hasMetadata(exists func(name string) bool) bool {
	return exists("metadata.yaml") || exists("charmcraft.yaml")
}

func notACharm(path string) error {
	return diag.Problem{File: path, Cause: "it has no metadata.yaml or charmcraft.yaml", Fix: "give the path of a charm's top folder, or of a .charm file"}
}

// readMetadata reads what a charm declares. read returns nil for a missing
// file. Keys that do not bear on this machine are passed over, as Juju adds more.
func readMetadata(source, shown string, read func(name string) ([]byte, error)) (unitstate.Charm, error) {
	var problems diag.Problems
	docs := map[string]yamlnode.Node{}
	for _, name := range []string{"metadata.yaml", "config.yaml", "charmcraft.yaml"} {
		if name == "charmcraft.yaml" && docs["metadata.yaml"].Present() && docs["config.yaml"].Present() {
			break // it says only how to build the charm
		}
		text, err := read(name)
		if problems.Add(err); text != nil {
			docs[name] = yamlnode.Document(filepath.Join(shown, name), text, &problems)
		}
	}
	if len(problems) > 0 {
		return unitstate.Charm{}, problems
	}
	if !hasMetadata(func(name string) bool { _, ok := docs[name]; return ok }) {
		return unitstate.Charm{}, notACharm(shown)
	}
	top, ok := docs["metadata.yaml"]
	if !ok {
		top = docs["charmcraft.yaml"]
	}
	fields, _ := top.Pick("name", "subordinate", "provides", "requires", "peers", "extra-bindings", "resources")
	c := unitstate.Charm{Name: fields["name"].Text(), Source: source, Subordinate: fields["subordinate"].Bool()}
	if c.Name == "" {
		top.Fail("the charm has no name", `add a "name:" line`)
	} else if !unitstate.ValidApplication(c.Name) {
		fields["name"].Fail(fmt.Sprintf("charm name %q is not valid", c.Name), unitstate.NameRule)
	}
	c.Endpoints = readEndpoints(c, fields)
	c.Resources = readResources(fields["resources"])
	config, ok := docs["config.yaml"]
	if !ok {
		craft, _ := docs["charmcraft.yaml"].Pick("config")
		config = craft["config"]
	}
	options, _ := config.Pick("options")
	c.Options = unitstate.NewLazy(readOptions(options["options"]))
	return c, problems.Err()
}

func readEndpoints(c unitstate.Charm, fields map[string]yamlnode.Node) unitstate.Endpoints {
	byName := map[string]unitstate.Endpoint{}
	for _, role := range []unitstate.Role{unitstate.Provider, unitstate.Requirer, unitstate.Peer} {
		for _, relation := range fields[string(role)].Pairs() {
			name, endpoint := relation.Name, readEndpoint(relation, role)
			switch reserved := name == "juju" || strings.HasPrefix(name, "juju-"); {
			case byName[name].Role != "":
				relation.Key.Fail(fmt.Sprintf("charm %q using a duplicated relation name: %q", c.Name, name), "rename one of them")
			case reserved && !strings.HasPrefix(c.Name, "juju-") && (!c.Subordinate || role != unitstate.Requirer || endpoint.Scope != unitstate.ContainerScope):
				relation.Key.Fail(fmt.Sprintf("charm %q using a reserved relation name: %q", c.Name, name), `choose one that does not start with "juju"`)
			}
			byName[checkEndpoint(relation)] = endpoint
		}
	}
	var clashes []string
	for _, binding := range fields["extra-bindings"].Pairs() {
		if byName[binding.Name].Role != "" {
			clashes = append(clashes, binding.Name)
		}
		byName[checkEndpoint(binding)] = unitstate.Endpoint{Name: binding.Name, Role: unitstate.ExtraBinding}
	}
	if len(clashes) > 0 {
		slices.Sort(clashes)
		fields["extra-bindings"].Fail(fmt.Sprintf("charm %q has invalid extra bindings: relation names (%s) cannot be used in extra bindings",
			c.Name, strings.Join(clashes, ", ")), "rename or remove them")
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b unitstate.Endpoint) int { return strings.Compare(a.Name, b.Name) })
}

// readEndpoint reads "name: interface" or the longer form. A value of the wrong kind
// is taken as not given, so that it never keeps a charm from deploying.
func readEndpoint(relation yamlnode.Pair, role unitstate.Role) unitstate.Endpoint {
	text := func(node yamlnode.Node) string {
		if node.IsMap() || node.IsList() {
			return ""
		}
		return node.Text()
	}
	endpoint := unitstate.Endpoint{Name: relation.Name, Role: role, Interface: text(relation.Value)}
	if relation.Value.IsMap() {
		fields, _ := relation.Value.Pick("interface", "scope", "limit")
		limit, _ := strconv.Atoi(text(fields["limit"]))
		endpoint.Interface, endpoint.Limit = text(fields["interface"]), max(limit, 0)
		if strings.EqualFold(text(fields["scope"]), string(unitstate.ContainerScope)) {
			endpoint.Scope = unitstate.ContainerScope
		}
	}
	return endpoint
}

// checkEndpoint refuses a name that could not be told apart in a list of endpoints.
func checkEndpoint(endpoint yamlnode.Pair) string {
	if !isWord(endpoint.Name) {
		endpoint.Key.Fail(fmt.Sprintf("endpoint name %q is not valid", endpoint.Name), "use letters, digits, dashes and underscores")
	}
	return endpoint.Name
}

func isWord(name string) bool {
	return name != "" && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789-_") == ""
}

func readResources(node yamlnode.Node) map[string]string {
	resources := map[string]string{}
	for _, resource := range node.Pairs() {
		fields, _ := resource.Value.Pick("filename")
		file := cmp.Or(fields["filename"].Text(), resource.Name)
		for _, name := range slices.Compact([]string{resource.Name, file}) {
			if !filepath.IsLocal(name) || name == "." || strings.Contains(name, "/") {
				resource.Key.Fail(fmt.Sprintf("resource %q: %q is not a plain file name", resource.Name, name), "leave out the folders")
			}
		}
		resources[resource.Name] = file
	}
	return resources
}

func readOptions(node yamlnode.Node) unitstate.Options {
	types := []string{string(unitstate.String), string(unitstate.Int), string(unitstate.Float), string(unitstate.Boolean), string(unitstate.Secret)}
	options := unitstate.Options{}
	for _, pair := range node.Pairs() {
		fields, _ := pair.Value.Pick("type", "default")
		kind := cmp.Or(strings.ToLower(fields["type"].Text()), string(unitstate.String))
		option := unitstate.Option{Type: unitstate.OptionType(kind)}
		if value := fields["default"]; !slices.Contains(types, kind) {
			fields["type"].Fail(fmt.Sprintf("option %q has unknown type %q", pair.Name, kind), diag.Suggest(kind, types))
		} else if !value.IsNull() {
			text := option.Type.Typed(value)
			parsed, ok := option.Type.Parse(text)
			if option.Default = parsed; !ok {
				value.Fail(fmt.Sprintf("option %q expected %s, got %q", pair.Name, kind, text), "make its default "+option.Type.Example())
			}
		}
		options[pair.Name] = option
	}
	return options
}
