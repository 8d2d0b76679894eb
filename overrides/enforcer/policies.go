// Package enforcer models how Horizon, or an OpenStack service, loads its
// policy and decides a request. It does no I/O: packages horizon and openstack
// read a machine into a Policies.
package enforcer

import (
	"maps"
	"path"
	"slices"
	"strings"

	"portcullis/overrides/oslo"
	"portcullis/unitstate/diag"
)

// Policies is a set of policy files and the services that are read from them.
// It is a value: no method changes it.
type Policies struct {
	// Files holds contents by path. For Horizon a relative path is in its policy folder.
	Files map[string][]byte
	// Services are sorted by name.
	Services []Service
	// Inactive holds files that are installed where Horizon does not load them,
	// such as those of Debian's dashboard plug-ins.
	Inactive map[string][]byte
	Behavior Behavior
}

// With returns the policies with more files, which replace any of the same
// path, and with other main files for the services that mainFiles names.
func (p Policies) With(files map[string][]byte, mainFiles map[string]string) Policies {
	all := make(map[string][]byte, len(p.Files)+len(files))
	maps.Copy(all, p.Files)
	maps.Copy(all, files)
	p.Files, p.Services = all, slices.Clone(p.Services)
	for _, name := range slices.Sorted(maps.Keys(mainFiles)) {
		i := slices.IndexFunc(p.Services, func(s Service) bool { return s.Is(name) })
		if i < 0 {
			i, p.Services = len(p.Services), append(p.Services, Named(name))
		}
		p.Services[i].File = mainFiles[name]
	}
	slices.SortFunc(p.Services, func(a, b Service) int { return strings.Compare(a.Name, b.Name) })
	return p
}

// WithOverrides returns the policies once the staged files are in place, along
// with the inactive files of their services. A service's own overrides are
// keyed by bare name, and Horizon's by their paths in its policy folder.
func (p Policies) WithOverrides(staged map[string][]byte) Policies {
	files, dirs := map[string][]byte{}, map[string]bool{}
	for name, data := range staged {
		if p.Behavior.API {
			name = path.Join(p.Services[0].Dir, name)
		}
		files[name], dirs[path.Dir(name)] = data, true
	}
	for _, service := range p.Services {
		if dirs[service.Dir] {
			maps.Copy(files, p.InactiveFiles(service))
		}
	}
	return p.With(files, nil)
}

// Service returns the installed service that word stands for.
func (p Policies) Service(word string) (Service, bool) { return Find(p.Services, word) }

// Names lists the installed services.
func (p Policies) Names() []string {
	names := make([]string, len(p.Services))
	for i, s := range p.Services {
		names[i] = s.Name
	}
	return names
}

// InactiveFiles returns the inactive files of s. Until they are copied into the
// policy folder, Horizon enforces none of their rules.
func (p Policies) InactiveFiles(s Service) map[string][]byte {
	files := map[string][]byte{}
	for _, name := range []string{s.File, s.Defaults} {
		_, active := p.Files[name]
		if data, ok := p.Inactive[name]; ok && !active {
			files[name] = data
		}
	}
	return files
}

// Rules parses the files of s. The extra files, keyed by path, are taken to lie
// in the service's Dir as well. With an error come the rules that could be read.
func (p Policies) Rules(s Service, extra map[string]*oslo.File) (*Rules, error) {
	var defaults []oslo.Default
	var problems diag.Problems
	if data, ok := p.Files[s.Defaults]; ok {
		var err error
		defaults, err = oslo.ReadDefaults(s.Defaults, data)
		problems.Add(err)
	}
	var files []*oslo.File
	for _, name := range p.loadOrder(s, extra) {
		file := extra[name]
		if file == nil {
			var err error
			file, err = oslo.ReadFile(name, p.Files[name])
			problems.Add(err)
		}
		files = append(files, file)
	}
	return newRules(s, p.Behavior, defaults, files), problems.Err()
}

func (p Policies) loadOrder(s Service, extra map[string]*oslo.File) []string {
	var order []string
	if _, ok := p.Files[s.File]; ok {
		order = append(order, s.File)
	}
	for _, dir := range s.Folders() {
		start := len(order)
		if dir == s.Dir {
			order = slices.AppendSeq(order, maps.Keys(extra))
		}
		for name := range p.Files {
			if path.Dir(name) == dir && extra[name] == nil {
				order = append(order, name)
			}
		}
		slices.Sort(order[start:])
	}
	return order
}
