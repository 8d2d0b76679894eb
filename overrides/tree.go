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
		copied, held := s.base.enforced()
		_, unreadable := examineFiles(copied)
		s.next.Notices = slices.Concat(s.next.Notices, held, unreadable)
		maps.Copy(contents, copied.Files)
	}
	// Horizon reads a file that has a whole path from where it is.
	maps.DeleteFunc(contents, func(name string, _ []byte) bool { return path.IsAbs(name) })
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
