package horizon

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/probe"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/disk"
)

const (
	defaultsDir = "default_policies"
	// maxTreeDepth stops a link that leads back up a folder.
	maxTreeDepth = 8
)

// ReadFolder reads a copy of Horizon's policy folder, or of just the
// default_policies folder in it, at a path as the user typed it.
func ReadFolder(dir string) (enforcer.Policies, error) {
	abs, err := filepath.Abs(dir)
	if err == nil {
		_, err = os.ReadDir(abs)
	}
	if err != nil {
		return enforcer.Policies{}, diag.Unreadable(dir, err)
	}
	files, err := readTree(probe.NewReader(disk.Root{}), abs)
	if err != nil {
		return enforcer.Policies{}, err
	}
	if services := servicesIn(files); len(services) > 0 {
		return enforcer.Policies{Files: files, Services: services}, nil
	}
	moved := map[string][]byte{}
	for name, data := range files {
		moved[path.Join(defaultsDir, name)] = data
	}
	// Only a known project's name shows that these are files of defaults.
	services := slices.DeleteFunc(servicesIn(moved), func(s enforcer.Service) bool {
		_, known := enforcer.Find(enforcer.Known(), s.Project)
		return !known
	})
	if len(services) > 0 {
		return enforcer.Policies{Files: moved, Services: services}, nil
	}
	return enforcer.Policies{}, diag.Problem{File: dir, Cause: "it holds none of Horizon's policy files",
		Fix: "name a copy of openstack_dashboard/conf, which has files such as nova_policy.yaml"}
}

// servicesIn lists the services that a policy folder has files for, going by
// their usual names, sorted by name.
func servicesIn(files map[string][]byte) []enforcer.Service {
	byName := map[string]enforcer.Service{}
	for name := range files {
		project, ok := enforcer.ProjectOfFile(name)
		if path.Dir(name) == defaultsDir {
			project, ok = strings.CutSuffix(path.Base(name), ".yaml")
		}
		if !ok || !enforcer.IsProjectName(project) {
			continue
		}
		s := enforcer.NewService(enforcer.Named(project).Name, project)
		if old := project + "_policy.json"; files[s.File] == nil && files[old] != nil {
			s.File = old
		}
		if defaults := path.Join(defaultsDir, project+".yaml"); files[defaults] != nil {
			s.Defaults = defaults
		}
		if files[s.File] != nil || s.Defaults != "" {
			byName[s.Name] = s
		}
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b enforcer.Service) int { return strings.Compare(a.Name, b.Name) })
}

// readTree reads the files below top by their paths in it, following links.
func readTree(r *probe.Reader, top string) (map[string][]byte, error) {
	files := map[string][]byte{}
	for dirs := []string{"."}; len(dirs) > 0; dirs = dirs[1:] {
		dir := path.Join(top, dirs[0])
		if strings.Count(dirs[0], "/") >= maxTreeDepth {
			return nil, diag.Problem{File: dir, Cause: "the policy folders nest too deeply", Fix: "remove any link that leads back up"}
		}
		names, err := r.List(dir)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			file := path.Join(dir, name)
			if info, err := r.Root.Stat(file); err == nil && info.IsDir() {
				dirs = append(dirs, path.Join(dirs[0], name))
			} else if data, err := r.ReadFile(file); err != nil {
				return nil, err
			} else if data != nil && name[0] != '.' {
				files[path.Join(dirs[0], name)] = data
			}
		}
	}
	return files, nil
}

// plugInFiles reads the policy files that dashboard plug-ins keep in their own packages.
func plugInFiles(r *probe.Reader, packages probe.Packages) (map[string][]byte, error) {
	all := map[string][]byte{}
	for _, name := range packages {
		if !isPlugIn(r, name) {
			continue
		}
		files, err := readTree(r, path.Join(probe.PackagesDir, name, "conf"))
		if err != nil {
			return nil, err
		}
		maps.Copy(all, files)
	}
	return all, nil
}

// isPlugIn reports whether a package is named like a plug-in, or has the folder
// "enabled" from which a plug-in adds its panels.
func isPlugIn(r *probe.Reader, name string) bool {
	switch {
	case name == "openstack_dashboard" || strings.Contains(name, "."):
		return false
	case strings.HasSuffix(name, "dashboard") || strings.HasSuffix(name, "ui") || strings.HasSuffix(name, "_horizon"):
		return true
	}
	_, err := r.Root.Stat(path.Join(probe.PackagesDir, name, "enabled")) // The list of packages is watched instead.
	return err == nil
}
