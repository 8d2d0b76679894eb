package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"portcullis/render/jinja"
	"portcullis/render/manifest"
	"portcullis/render/service"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
)

// Unit is all that a unit's files are made from.
type Unit struct {
	Name   string
	Inputs unitstate.Inputs
	// Values is what render-set stored.
	Values  unitstate.Lazy[unitstate.Config]
	Related unitstate.Lazy[[]unitstate.Related]
}

// Renderer writes the files that one unit's render.yaml lists.
type Renderer struct {
	Tracker  *Tracker
	Unit     Unit
	Manifest *manifest.Manifest

	// leftOut holds, by canonical path, the warning to give if a file that Render
	// left out turns out to have been on disk.
	leftOut map[string]error
}

// NewRenderer reads the manifest of the unit's charm.
func NewRenderer(tracker *Tracker, unit Unit) (*Renderer, error) {
	var err error
	m := tracker.manifests[unit.Inputs.Charm]
	if m == nil {
		m, err = manifest.Load(tracker.store.Charms.Dir(unit.Inputs.Charm))
		tracker.manifests[unit.Inputs.Charm] = m
	}
	// A damaged charm must not be mistaken for one that no longer has files.
	if err != nil || len(m.Files) == 0 && len(tracker.record.owner(unit.Name).Files.Paths) > 0 {
		err = cmp.Or(tracker.store.Charms.Check(unit.Inputs.Charm), err)
	}
	if err != nil {
		return nil, err
	}
	return &Renderer{Tracker: tracker, Unit: unit, Manifest: m, leftOut: map[string]error{}}, nil
}

// WriteAll renders every file, changes those that differ, and reports what
// changed. If any template fails, no file changes.
func (r *Renderer) WriteAll() ([]Change, error) {
	if len(r.Manifest.Files) == 0 {
		if r.Tracker.record.Owners[r.Unit.Name] == nil {
			return nil, nil
		}
		return r.Tracker.Write(r.Unit.Name, FileSet{})
	}
	set := FileSet{Input: r.Input()}
	if current, err := r.Tracker.Current(r.Unit.Name, set.Input); current {
		return nil, err
	}
	files, err := r.Render(r.Manifest.Files, nil)
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		set.Items = append(set.Items, f)
	}
	return r.Write(set)
}

// Input is a Fingerprint of all that Render depends on.
func (r *Renderer) Input() string {
	unit, _ := json.Marshal(r.Unit) // It was read from JSON.
	return Fingerprint(string(unit), BuildID())
}

// Render renders some of the manifest's files, with extra variables, and leaves
// out those whose condition is false. It reports every template's error at once.
func (r *Renderer) Render(files []manifest.File, extra map[string]jinja.Value) ([]File, error) {
	context, err := r.context(extra)
	if err != nil {
		return nil, err
	}
	var rendered []File
	var problems diag.Problems
	for _, f := range files {
		content, wanted, err := r.Manifest.Render(f, context)
		switch {
		case err != nil:
			// An error in render.yaml's variables or release comes again for every file.
			if !slices.ContainsFunc(problems, func(p diag.Problem) bool { return p.Error() == err.Error() }) {
				problems.Add(err)
			}
		case !wanted:
			if path, err := r.Tracker.fsys.canonical(f.Path); err == nil {
				r.leftOut[path] = r.Manifest.UndefinedInCondition(f, context)
			}
		default:
			rendered = append(rendered, File{Path: f.Path, Content: content, Mode: f.Mode, Owner: f.Owner, Group: f.Group, Services: f.Services})
		}
	}
	return rendered, problems.Err()
}

// Write adds the manifest's services to set, and writes it as the unit's files. It
// fails if the stored charm is damaged.
func (r *Renderer) Write(set FileSet) ([]Change, error) {
	if err := r.Tracker.store.Charms.Check(r.Unit.Inputs.Charm); err != nil {
		return nil, err
	}
	context, err := r.context(nil)
	if err != nil {
		return nil, err
	}
	services, err := r.Manifest.ServicesFor(context)
	if err != nil {
		return nil, err
	}
	set.Services = map[string]service.Service{}
	for name, s := range services {
		set.Services[name] = service.Service{Name: name, Check: s.Check, Restart: s.Restart, URL: s.URL, Timeout: s.Timeout}
	}
	changes, err := r.Tracker.Write(r.Unit.Name, set)
	for _, c := range changes {
		if warning := r.leftOut[c.Path]; warning != nil {
			r.Tracker.Warn("%v", warning)
		}
	}
	return changes, err
}

func (r *Renderer) context(extra map[string]jinja.Value) (manifest.Context, error) {
	config, configErr := typedValues(r.Unit.Inputs.Config)
	values, valuesErr := typedValues(r.Unit.Values)
	related, err := r.Unit.Related.Load()
	return manifest.Context{Unit: r.Unit.Name, Related: related, Config: config, Values: values, Extra: extra}, cmp.Or(configErr, valuesErr, err)
}

func typedValues(stored unitstate.Lazy[unitstate.Config]) (map[string]jinja.Value, error) {
	encoded, err := stored.Load()
	if err != nil {
		return nil, err
	}
	values := map[string]jinja.Value{}
	for name, raw := range encoded {
		if values[name], err = jinja.FromJSON(raw); err != nil {
			return nil, fmt.Errorf("cannot read the value of %q: %w", name, err)
		}
	}
	return values, nil
}
