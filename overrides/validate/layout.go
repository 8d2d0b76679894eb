package validate

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"portcullis/overrides/archive"
	"portcullis/overrides/enforcer"
	"portcullis/unitstate/diag"
)

// maxFileName leaves room, within the kernel's 255 bytes, for a temporary name.
const maxFileName = 200

// place decides the service and the staged path of each entry.
func (c *checker) place(entries []archive.Entry) []*override {
	api := c.opts.Base.Behavior.API
	// Charms of services other than Horizon take their files at the top of the ZIP.
	flat := api && !slices.ContainsFunc(entries, func(e archive.Entry) bool {
		return isPolicyFile(e.Path) && strings.Contains(e.Path, "/")
	})
	var overrides []*override
	taken, skipped, known := map[string]string{}, map[string]bool{}, enforcer.Known()
	for _, entry := range entries {
		if !isPolicyFile(entry.Path) {
			c.skip(entry.Path)
			continue
		}
		service, ok := c.serviceOf(entry.Path, known)
		// There only a project's name gives a file to another: Cinder's backup_policy.yaml is not for the service "backup".
		if project, _ := enforcer.ProjectOfFile(entry.Path); flat && (!ok || project != service.Project) {
			service, ok = c.opts.Base.Services[0], true
		}
		if !ok {
			c.refuseOutsideServices(entry.Path, known)
			continue
		}
		if _, installed := c.opts.Base.Service(service.Name); !installed && !api {
			if !skipped[service.Name] {
				c.warn(entry.Path, fmt.Sprintf("skipped with all else for %s, as this Horizon has no policies for %q", service.Project, service.Name),
					fmt.Sprintf("install its dashboard plug-in, or stage these rules with --service %s", service.Project))
			}
			skipped[service.Name] = true
			continue
		}
		name := strings.TrimSuffix(path.Base(entry.Path), path.Ext(entry.Path)) + ".yaml"
		o := &override{entry: entry, service: service, path: service.Dir + "/" + name}
		_, packaged := c.opts.Base.Files[o.path]
		other, clash := taken[o.path]
		switch {
		case len(name) > maxFileName:
			c.refuse(entry.Path, fmt.Sprintf("the name is longer than %d bytes", maxFileName), "shorten it")
		case clash:
			c.refuse(entry.Path, fmt.Sprintf("it and %q would both be staged as %q", other, o.path), "rename one of them")
		case packaged && !api:
			c.refuse(entry.Path, fmt.Sprintf("it would replace the packaged file %q", o.path), "rename it")
		}
		if clash {
			o.path += fmt.Sprint(len(overrides)) // so that its rules are checked too
		}
		taken[o.path] = entry.Path
		overrides = append(overrides, o)
	}
	return overrides
}

func isPolicyFile(name string) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".yaml", ".yml", ".json":
		return true
	}
	return false
}

// serviceOf finds the service by the outermost folder that names one. Folders
// above it are wrappers, and those below it are flattened. Failing that, a name
// of the form PROJECT_policy.yaml tells, as in Kolla's layout.
func (c *checker) serviceOf(name string, known []enforcer.Service) (enforcer.Service, bool) {
	folders := strings.Split(path.Dir(name), "/")
	if project, ok := enforcer.ProjectOfFile(path.Base(name)); ok {
		folders = append(folders, project)
	}
	// A wrapper may happen to have the name of a project that is not one of the main ones.
	for _, services := range [][]enforcer.Service{slices.Concat(c.opts.Base.Services, enforcer.Core()), known} {
		for _, folder := range folders {
			if service, ok := enforcer.Find(services, folder); ok {
				return service, true
			}
		}
	}
	return enforcer.Service{}, false
}

func (c *checker) skip(name string) {
	switch strings.ToLower(path.Ext(name)) {
	case ".j2", ".tmpl", ".tpl":
		c.warn(name, "skipped, as templates are not rendered", "put the finished YAML in its place")
	default:
		c.warn(name, "skipped, as its name does not end in .yaml, .yml or .json", "")
	}
}

func (c *checker) refuseOutsideServices(name string, known []enforcer.Service) {
	var folders, spellings []string
	for _, s := range c.opts.Base.Services {
		folders = append(folders, s.Name+"/")
	}
	for _, s := range slices.Concat(c.opts.Base.Services, known) {
		spellings = append(spellings, s.Name, s.Project)
	}
	fix := "put it under one of " + strings.Join(folders, ", ")
	var near string
	for folder := range strings.SplitSeq(path.Dir(name), "/") {
		near = cmp.Or(near, diag.Nearest(folder, spellings))
	}
	if project, ok := enforcer.ProjectOfFile(path.Base(name)); ok {
		near = cmp.Or(near, diag.Nearest(project, spellings))
	}
	if near != "" {
		fix += fmt.Sprintf(" (did you mean %q?)", near)
	}
	c.refuse(name, "it is in no service's folder", fix)
}
