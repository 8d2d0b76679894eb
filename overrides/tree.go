package overrides

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/horizon"
	"portcullis/overrides/oslo"
	"portcullis/render"
	"portcullis/unitstate/diag"
)

// TreePath is the folder that Horizon is pointed at.
const TreePath = horizon.TreePath

// policyMode lets the web user read a file, and only its owner write it.
const policyMode = 0o644

func inTree(path string) bool { return strings.HasPrefix(path, TreePath+"/") }

// tree is a copy of the site's policy files with the rendered ones and the
// overrides. Every service has its folder in it, used or not, so that one ZIP
// needs the same settings as the next. A change of ZIP then needs no reload,
// after each of which Horizon allows everything for a moment.
func (s *stage) tree(services []string) (render.Tree, error) {
	s.next.Packaged = s.base.fingerprint
	if err := s.keepSitesTree(); err != nil {
		return render.Tree{}, err
	}
	tree := render.Tree{Path: TreePath, Services: slices.Clone(services)}
	contents := map[string][]byte{}
	if s.overridesOnly {
		maps.Copy(contents, s.base.tree) // Horizon may be reading any of them.
	} else {
		maps.Copy(contents, s.base.Files)
	}
	// Horizon reads a file that has a whole path from where it is.
	maps.DeleteFunc(contents, func(name string, _ []byte) bool { return path.IsAbs(name) })
	s.next.Notices = append(s.next.Notices, holdBackUnreadable(s.tracker, s.base.Services, contents)...)
	live := map[string]bool{}
	for _, service := range s.base.Services {
		tree.Folders = append(tree.Folders, service.Dir)
		inactive := s.base.InactiveFiles(service)
		// Without defaults a service may have had no rule when Horizon started, and is then never
		// read again. And the oslo.policy of the JSON layout keeps a rule whose file has gone.
		live[service.Dir] = s.base.Files[service.Defaults] != nil || inactive[service.Defaults] != nil
		if s.overrides(service) {
			maps.Copy(contents, inactive)
		}
	}
	maps.Copy(contents, s.staged)
	reloads := map[string]bool{}
	for _, f := range s.rendered {
		delete(contents, f.Path)
		reloads[f.Path] = len(f.Services) > 0
		tree.Files, tree.Services = append(tree.Files, f), append(tree.Services, f.Services...)
	}
	for name, content := range contents {
		tree.Files = append(tree.Files, render.File{Path: name, Content: content, Mode: policyMode})
	}
	tree.Live = func(name string) bool { return live[path.Dir(name)] && !reloads[name] }
	return tree, nil
}

// holdBackUnreadable keeps out of a staged tree each change to the site's files that cannot
// be read, as Horizon would then allow everything. The tree keeps what it has under that name.
func holdBackUnreadable(t *render.Tracker, services []enforcer.Service, contents map[string][]byte) (notices []string) {
	if len(t.OwnersOf(TreePath)) == 0 {
		return nil // Horizon reads the site's own files so far, so a copy makes nothing worse.
	}
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		staged, err := t.Root.ReadFile(path.Join(TreePath, name))
		isStaged := err == nil
		if isStaged && bytes.Equal(staged, contents[name]) {
			continue
		}
		if err := checkReadable(services, name, contents[name]); err != nil {
			notices = append(notices, fmt.Sprintf("a policy file is not copied to %s until it can be read: %v", TreePath, err))
			if contents[name] = staged; !isStaged {
				delete(contents, name)
			}
		}
	}
	return notices
}

// checkReadable returns an error if one of the services loads a file, and cannot read it as a whole.
func checkReadable(services []enforcer.Service, name string, content []byte) (err error) {
	for _, service := range services {
		if service.Defaults == name {
			_, err = oslo.ReadDefaults(name, content)
		} else if service.File == name || slices.Contains(service.Dirs, path.Dir(name)) {
			_, err = oslo.ReadFile(name, content)
		}
	}
	return err
}

// keepSitesTree stores the files that are in TreePath, before they are first replaced.
func (s *stage) keepSitesTree() (err error) {
	if s.next.FromTree != "" || len(s.base.tree) == 0 {
		return nil
	}
	if s.base.site.InTree {
		s.warnings = append(s.warnings, fmt.Sprintf(
			"Horizon's settings name policy files in %s; they stay in force, but any edit there is undone, so turn the overrides off before making one", TreePath))
	}
	s.next.FromTree, err = s.tracker.KeepFiles(s.base.tree)
	return err
}

// overrides reports whether any override or rendered file is for service.
func (s *stage) overrides(service enforcer.Service) bool {
	names := slices.Collect(maps.Keys(s.staged))
	for _, f := range s.rendered {
		names = append(names, f.Path)
	}
	return slices.ContainsFunc(names, func(name string) bool { return path.Dir(name) == service.Dir })
}

// safePolicy returns a charm's rendered policy file in a form that Horizon is
// sure to read. A list of defaults is not a policy file, and passes as it is.
func safePolicy(name string, content []byte) ([]byte, error) {
	if path.Base(path.Dir(name)) == "default_policies" {
		_, err := oslo.ReadDefaults(name, content)
		return content, err
	}
	file, err := oslo.ReadFile(name, content)
	if err != nil {
		return nil, err
	}
	problems := file.Problems
	for _, rule := range file.Rules {
		if _, err := oslo.Parse(rule.Text); err != nil {
			problems.Add(diag.Problem{File: name, Line: rule.Line, Cause: fmt.Sprintf("as rendered, rule %q: %v", rule.Name, err)})
		}
	}
	if len(problems) > 0 {
		return nil, problems
	}
	// Plain JSON reads the same to every oslo.policy, and its name may promise JSON.
	if json.Valid(content) && !bytes.ContainsFunc(content, func(r rune) bool { return r > '~' || r == '\t' }) {
		return content, nil
	}
	return append([]byte{}, oslo.Marshal(file.Rules)...), nil
}
