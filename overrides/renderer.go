// Package overrides stages policy overrides for Horizon, and for plain
// oslo.policy services, so that no archive can leave them with a policy that
// they cannot read: an archive is taken whole or not at all, and the last good
// one stays in force.
package overrides

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"portcullis/render"
	"portcullis/render/jinja"
	"portcullis/render/manifest"
	"portcullis/unitstate"
)

// Renderer writes the files of a unit whose render.yaml has an overrides section.
type Renderer struct {
	render.Renderer
	// FileName is the charm's name for the unit's ZIP.
	FileName string
	// AttachedPath is the ZIP's path as it was typed, if the running command attached
	// it. A bad one is then refused even if it has been seen before.
	AttachedPath string
}

// RefusedError is an archive that failed its check when it first came. The
// rest of the converge went on without it.
type RefusedError struct {
	Source string
	// Kept says that earlier overrides stay in force.
	Kept bool
	Err  error
}

func (e *RefusedError) Error() string {
	outcome := "no overrides are in force"
	if e.Kept {
		outcome = "the last good overrides stay in force"
	}
	return fmt.Sprintf("%v\n%s was refused; %s", e.Err, e.Source, outcome)
}

func (e *RefusedError) Unwrap() error { return e.Err }

// WriteAll is render.Renderer's, with the overrides staged between the other
// files and the settings. A *RefusedError comes with the changes that were made
// all the same, and is not returned again unless AttachedPath is set.
func (r *Renderer) WriteAll() ([]render.Change, error) {
	spec := r.Manifest.Overrides
	if spec == nil {
		return r.Renderer.WriteAll()
	}
	config, err := r.Unit.Inputs.Config.Load()
	if err != nil {
		return nil, err
	}
	on := string(config[spec.Option]) == "true"
	s := newStage(r.Tracker, r.Unit.Name, unitstate.Horizon)
	s.justAttached = r.AttachedPath != ""
	input := r.Input()
	if current, err := r.Tracker.Current(r.Unit.Name, render.Fingerprint(input, s.last.stamp(r.Tracker.Root))); current && !s.mustRestage() {
		return nil, err
	}
	if on || slices.ContainsFunc(r.Manifest.Files, func(f manifest.File) bool { return inTree(f.Path) }) {
		r.ignoreOwnSettings(s)
		s.readBase()
	}
	set := render.FileSet{Input: render.Fingerprint(input, s.base.reader.Stamp())}

	// 1. Render every file but the settings.
	isSettings := func(f manifest.File) bool { return f.Path == spec.Settings }
	files, err := r.Render(slices.DeleteFunc(slices.Clone(r.Manifest.Files), isSettings), nil)
	if err != nil {
		return nil, err
	}
	if set.Items, err = s.takePolicyFiles(files, spec.PolicyFiles); err != nil {
		return nil, err
	}

	// 2. Check the ZIP against the packaged and rendered policies.
	s.next.AllowProtected = spec.AllowProtected
	if on {
		if err := r.check(s); err != nil {
			return nil, err
		}
	}

	// 3. Build the tree.
	settings := r.Manifest.Files[slices.IndexFunc(r.Manifest.Files, isSettings)]
	extra := map[string]jinja.Value{}
	if s.next.Good != nil || len(s.rendered) > 0 {
		if s.base.err != nil {
			return nil, s.base.err
		}
		tree, err := s.tree(settings.Services)
		if err != nil {
			return nil, err
		}
		set.Items = append(set.Items, tree)
		extra["policy"] = s.variable()
	}

	// 4. Render the settings last.
	if files, err = r.Render([]manifest.File{settings}, extra); err != nil {
		return nil, err
	}
	if extra["policy"] != nil {
		if err := s.checkSettings(settings, files); err != nil {
			return nil, err
		}
	}
	for _, f := range files {
		set.Items = append(set.Items, f)
	}
	set.Note = s.next.encode()
	changes, err := r.Write(set)
	return changes, s.report(err)
}

// ignoreOwnSettings keeps the Python that the charm renders from counting as the site's settings.
func (r *Renderer) ignoreOwnSettings(s *stage) {
	root := r.Tracker.Root
	for _, f := range r.Manifest.Files {
		if onDisk, err := root.Resolve(f.Path); err == nil && path.Ext(f.Path) == ".py" {
			s.base.reader.Ignore(root.Logical(onDisk))
		}
	}
}

func (r *Renderer) check(s *stage) error {
	// A new unit shares the tree with the others of its application, and so their last good ZIP.
	application := unitstate.ApplicationOf(r.Unit.Name)
	for _, other := range r.Tracker.OwnersOf(TreePath) {
		if !s.last.on() && unitstate.ApplicationOf(other) == application {
			s.last = readNote(r.Tracker, other)
		}
	}
	resource := r.Manifest.Overrides.Resource
	digest := r.Unit.Inputs.Resources[resource]
	if digest != "" {
		return s.check(cmp.Or(r.AttachedPath, s.last.sourceOf(digest), r.FileName, resource), digest, s.last.Good)
	}
	return s.refuse("", "", fmt.Errorf("resource %q is not attached; run: portcullis attach-resource %s %s=FILE", resource, application, resource))
}

// checkSettings keeps a tree that Horizon would never read from passing for one in force.
func (s *stage) checkSettings(settings manifest.File, rendered []render.File) error {
	if len(rendered) == 0 || !bytes.Contains(rendered[0].Content, []byte(path.Base(TreePath))) {
		return fmt.Errorf(`%s would not point Horizon at %s; have its template print "{{ policy.settings }}"`, settings.Path, TreePath)
	}
	root, read := s.tracker.Root, s.base.installation.SettingsDir
	written, err := root.Resolve(path.Dir(settings.Path))
	if _, missing := root.Stat(read); err == nil && missing == nil && path.Base(written) == path.Base(read) && root.Logical(written) != read {
		s.warnings = append(s.warnings, fmt.Sprintf("this Horizon reads the settings in %s, so %s has no effect; correct its path in render.yaml", read, settings.Path))
	}
	return nil
}

// takePolicyFiles sorts rendered files into those of the tree, which join the
// policies that a ZIP is checked against, and the rest, which it returns.
func (s *stage) takePolicyFiles(files []render.File, mainFiles map[string]string) ([]render.Item, error) {
	var others []render.Item
	contents := map[string][]byte{}
	for _, f := range files {
		if !inTree(f.Path) {
			others = append(others, f)
			// The copy must hold a file that the charm writes among the package's own.
			if name, ok := s.inPackage(f.Path); ok {
				contents[name] = f.Content
			}
			continue
		}
		var err error
		if f.Content, err = safePolicy(f.Path, f.Content); err != nil {
			return nil, err
		}
		f.Path = strings.TrimPrefix(f.Path, TreePath+"/")
		s.rendered, contents[f.Path] = append(s.rendered, f), f.Content
	}
	// A main file that nobody provides would leave its service with no rules.
	s.next.MainFiles = map[string]string{}
	for service, name := range mainFiles {
		if _, packaged := s.base.Files[name]; packaged || contents[name] != nil {
			s.next.MainFiles[service] = name
		}
	}
	s.base.Policies = s.base.With(contents, s.next.MainFiles)
	if len(contents) == 0 {
		return others, nil
	}
	var err error
	s.next.Rendered, err = s.tracker.KeepFiles(contents)
	return others, err
}

func (s *stage) inPackage(file string) (string, bool) {
	if s.base.installation.ConfDir == "" {
		return "", false
	}
	onDisk, err := s.tracker.Root.Locate(file)
	if err != nil {
		return "", false
	}
	return strings.CutPrefix(s.tracker.Root.Logical(onDisk), s.base.installation.ConfDir+"/")
}
