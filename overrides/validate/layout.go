package validate

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"portcullis/overrides/archive"
	"portcullis/overrides/horizon"
	"portcullis/unitstate/diag"
)

// maxFileName leaves room, within the kernel's 255 bytes, for a temporary name.
const maxFileName = 200

// place decides the service and the staged path of each entry.
func (c *checker) place(entries []archive.Entry) []*override {
	services := c.services()
	// Charms of services other than Horizon take their files at the top of the ZIP.
	flat := c.opts.Service != "" && !slices.ContainsFunc(entries, func(e archive.Entry) bool {
		return isPolicyFile(e.Path) && strings.Contains(e.Path, "/")
	})
	var overrides []*override
	taken := map[string]string{}
	for _, entry := range entries {
		if !isPolicyFile(entry.Path) {
			c.skip(entry.Path)
			continue
		}
		service, ok := serviceOf(entry.Path, services)
		if flat {
			service, ok = services[0], true
		}
		if !ok {
			c.refuseOutsideServices(entry.Path, services)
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
		case packaged && c.opts.Service == "":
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

// services lists those that the archive may have folders for. With a Service,
// that one comes first.
func (c *checker) services() []horizon.Service {
	if c.opts.Service == "" {
		return c.opts.Base.Services
	}
	own, ok := c.opts.Base.Service(c.opts.Service)
	if !ok {
		own = horizon.Named(c.opts.Service)
	}
	others := slices.DeleteFunc(horizon.Known(), func(s horizon.Service) bool { return s.Name == own.Name })
	return append([]horizon.Service{own}, others...)
}

func isPolicyFile(name string) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".yaml", ".yml", ".json":
		return true
	}
	return false
}

// serviceOf finds the service by the outermost folder that names one. Folders
// above it are wrappers, and those below it are flattened.
func serviceOf(name string, services []horizon.Service) (horizon.Service, bool) {
	for folder := range strings.SplitSeq(path.Dir(name), "/") {
		if i := slices.IndexFunc(services, func(s horizon.Service) bool { return s.Is(folder) }); i >= 0 {
			return services[i], true
		}
	}
	return horizon.Service{}, false
}

func (c *checker) skip(name string) {
	switch strings.ToLower(path.Ext(name)) {
	case ".j2", ".tmpl", ".tpl":
		c.warn(name, "skipped, as templates are not rendered", "put the finished YAML in its place")
	default:
		c.warn(name, "skipped, as its name does not end in .yaml, .yml or .json", "")
	}
}

func (c *checker) refuseOutsideServices(name string, services []horizon.Service) {
	var folders, spellings []string
	for _, s := range services {
		folders, spellings = append(folders, s.Name+"/"), append(spellings, s.Name, s.Project)
	}
	slices.Sort(folders)
	fix := "put it under one of " + strings.Join(folders, ", ")
	if absent, ok := serviceOf(name, horizon.Known()); ok {
		c.refuse(name, fmt.Sprintf("this Horizon has no policies for %q", absent.Name), "install its plug-in or leave the folder out: the services here are "+strings.Join(folders, ", "))
		return
	}
	var near string
	for folder := range strings.SplitSeq(path.Dir(name), "/") {
		near = cmp.Or(near, diag.Nearest(folder, spellings))
	}
	if near != "" {
		fix += fmt.Sprintf(" (did you mean %q?)", near)
	}
	c.refuse(name, "it is in no service's folder", fix)
}
