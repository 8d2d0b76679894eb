package bundle

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"portcullis/hooks/charm"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/expose"
	"portcullis/unitstate/relation"
	"portcullis/unitstate/textfile"
	"portcullis/unitstate/yamlnode"
)

const (
	includeFile   = "include-file://"
	includeBase64 = "include-base64://"
)

// Plan is what deploying a bundle would change. Close it when done.
type Plan struct {
	Changes []Change
	// Relations are the pairs of endpoints to relate.
	Relations [][2]string
	// Steps describes the changes, in the words of Juju's progress.
	Steps    []string
	Warnings []string
	// Notes are what the user should know, and need not fix.
	Notes []string
}

// Change is what a bundle changes in one application.
type Change struct {
	Application string
	// Charm is nil for an application that is here already, as are Units, Resources and Storage.
	Charm     *charm.Charm
	Units     int
	Resources map[string]string
	// Storage has a folder, or "", for each instance that a unit gets.
	Storage map[string][]string
	// Config and Exposure hold only what differs from the application's own.
	Config   map[string]string
	Exposure expose.Settings
}

// Close closes the plan's charms.
func (p *Plan) Close() {
	for _, change := range p.Changes {
		if change.Charm != nil {
			change.Charm.Close()
		}
	}
}

// Plan verifies the bundle against its charms and the state. An *Error lists
// every fault that it has.
func (b *Bundle) Plan(state *unitstate.State) (*Plan, error) {
	plan := &Plan{}
	if len(b.apps) == 0 && len(b.problems) == 0 {
		b.failf(yamlnode.Node{}, `name one under "applications:", or to deploy a charm give its folder`, "at least one application must be specified")
	}
	for _, name := range b.names() {
		b.planApplication(plan, state, name)
	}
	b.verifyLayout()
	if err := b.err(b.path); err != nil {
		plan.Close()
		return nil, err
	}
	planRelations(b, plan, state)
	if len(b.ignored) > 0 {
		if b.ignored["to"] || b.ignored["placement"] {
			delete(b.ignored, "to")
			delete(b.ignored, "placement")
			b.ignored["placement (to)"] = true
		}
		b.warnings = append(b.warnings, "these keys mean nothing on one machine, and are ignored: "+strings.Join(slices.Sorted(maps.Keys(b.ignored)), ", "))
	}
	plan.Warnings = b.warnings
	return plan, nil
}

func (b *Bundle) names() []string { return slices.Sorted(maps.Keys(b.apps)) }

// units returns num_units. Left out, it is 1, for a subordinate too: a relation attaches that unit.
func (a *application) units() int {
	if a.values["num_units"].IsNull() {
		return 1
	}
	return a.values["num_units"].Int()
}

func (a *application) sorted(key string) []yamlnode.Pair {
	return slices.SortedFunc(maps.Values(a.maps[key]), func(x, y yamlnode.Pair) int { return strings.Compare(x.Name, y.Name) })
}

func (b *Bundle) planApplication(plan *Plan, state *unitstate.State, name string) {
	app, change := b.apps[name], Change{Application: name}
	if !unitstate.ValidApplication(name) {
		b.failf(app.at, unitstate.NameRule, "invalid application name %q", name)
	}
	switch units := app.units(); {
	case units < 0:
		b.failf(app.values["num_units"], "write 0 or more", "negative number of units specified on application %q", name)
	case units > unitstate.MaxUnits:
		app.values["num_units"].Fail(fmt.Sprintf("application %q has %d units", name, units), fmt.Sprintf("give it at most %d", unitstate.MaxUnits))
	}
	// here stays nil when the charm cannot be read, and what depends on it goes unchecked.
	here := state.Applications[name]
	if app.values["charm"].Text() == "" {
		b.failf(app.at, fmt.Sprintf(`give application %q a "charm:" line`, name), "empty charm path")
	} else if here == nil {
		if change.Charm = b.openCharm(name, app.values["charm"]); change.Charm != nil {
			here = &unitstate.Application{Charm: change.Charm.Charm}
			change.Units, change.Resources = app.units(), b.resources(app, here.Charm)
			change.Storage = planStorage(b, state, app, here.Charm)
			plan.Steps = append(plan.Steps, fmt.Sprintf("deploy application %s using %s", name, change.Charm.Source))
		}
	}
	if here != nil {
		change.Config = b.options(name, here)
		b.verifyBindings(name, here.Charm)
	}
	if change.Charm == nil && len(change.Config) > 0 {
		plan.Steps = append(plan.Steps, "set application options for "+name)
	}
	change.Exposure = b.exposure(plan, state, name, here)
	if change.Units > 1 {
		plan.Notes = append(plan.Notes, fmt.Sprintf("the %d units of %s share this machine's ports, so no two of them can open the same one", change.Units, name))
	}
	for i := range min(change.Units, unitstate.MaxUnits) {
		plan.Steps = append(plan.Steps, fmt.Sprintf("add unit %s/%d to existing machine 0", name, i))
	}
	if change.Charm != nil || len(change.Config)+len(change.Exposure) > 0 {
		plan.Changes = append(plan.Changes, change)
	}
}

// beside returns a path that is written in node, relative to node's own file.
func beside(node yamlnode.Node, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(node.File()), path)
}

func (b *Bundle) openCharm(name string, node yamlnode.Node) *charm.Charm {
	text := node.Text()
	path := beside(node, strings.TrimPrefix(text, "local:"))
	_, err := os.Stat(path)
	missing := errors.Is(err, fs.ErrNotExist)
	switch inStore := charm.IsStoreName(text) || missing && !strings.ContainsAny(text, "./"); {
	case inStore && b.Charms != "":
		if path, err = charm.Find(b.Charms, text); err != nil {
			node.Fail(fmt.Sprintf("cannot find the charm of application %q: %v", name, err), "")
			return nil
		}
	case inStore:
		node.Fail(fmt.Sprintf("application %q is not here, and its charm %q is in a store, which is never fetched", name, text),
			`get it with "juju download", and give the path of the .charm file, or its folder with --charms`)
		return nil
	case missing:
		abs, _ := filepath.Abs(path) // it fails only with no working folder
		b.failf(node, "a relative path starts from this file's folder", "charm path in application %q does not exist: %s", name, abs)
		return nil
	}
	opened, err := charm.Open(path)
	b.problems.Add(err)
	return opened
}

func (b *Bundle) resources(app *application, declared unitstate.Charm) map[string]string {
	files := map[string]string{}
	for _, pair := range app.sorted("resources") {
		if pair.Value.Raw().ShortTag() == "!!int" {
			b.ignored["resource revisions"] = true
			continue
		}
		files[pair.Name] = beside(pair.Value, pair.Value.Text())
		if err := declared.CheckResource(pair.Name); err != nil {
			pair.Key.Fail(err.Error(), "")
		} else if info, err := os.Stat(files[pair.Name]); err != nil {
			pair.Value.Fail(diag.Unreadable(files[pair.Name], err).Error(), "")
		} else if info.IsDir() {
			pair.Value.Fail(files[pair.Name]+" is a directory", "give a file")
		}
	}
	return files
}

// options returns the options whose values are not the application's already.
func (b *Bundle) options(name string, here *unitstate.Application) map[string]string {
	changed := map[string]string{}
	options, config, err := here.LoadConfig()
	if err != nil {
		b.apps[name].at.Fail(err.Error(), "")
		return nil
	}
	for _, pair := range b.apps[name].sorted("options") {
		if here.Adopted {
			pair.Key.Fail(fmt.Sprintf("application %q is run by Juju, and only adopted here", name), "set its options with juju config")
			break
		}
		text := included(pair.Value, options[pair.Name].Type)
		if value, err := options.Parse(pair.Name, text); err != nil {
			pair.Key.Fail(fmt.Sprintf("cannot validate application %q: %v", name, err), "")
		} else if !bytes.Equal(value, config[pair.Name]) {
			changed[pair.Name] = text
		}
	}
	return changed
}

// included returns an option's text, or that of the file which it includes.
// A value with an explicit tag, such as !!str, is taken as it stands.
func included(node yamlnode.Node, kind unitstate.OptionType) string {
	text := kind.Typed(node)
	if node.Raw().Style&yaml.TaggedStyle != 0 {
		return text
	}
	if path, ok := strings.CutPrefix(text, includeFile); ok {
		data, err := textfile.ReadFile(beside(node, path), maxFile)
		if err != nil {
			node.Fail("cannot include "+err.Error(), "")
		}
		return string(data)
	}
	if path, ok := strings.CutPrefix(text, includeBase64); ok {
		data, err := textfile.ReadBytes(beside(node, path), maxFile)
		if err != nil {
			node.Fail("cannot include "+err.Error(), "")
		}
		return base64.StdEncoding.EncodeToString(data)
	}
	return text
}

func (b *Bundle) verifyBindings(name string, declared unitstate.Charm) {
	for _, pair := range b.apps[name].sorted("bindings") {
		if pair.Name != "" && pair.Name != relation.JujuInfo && !declared.Endpoints.Has(pair.Name) {
			b.failf(pair.Key, diag.Suggest(pair.Name, declared.Endpoints.Names()),
				"application %q wants to bind endpoint %q to space %q, but the endpoint is not defined by the charm", name, pair.Name, pair.Value.Text())
		}
	}
}
