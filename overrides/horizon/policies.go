package horizon

import (
	"maps"
	"path"
	"slices"
	"strings"

	"portcullis/overrides/oslo"
	"portcullis/unitstate/diag"
)

const defaultsDir = "default_policies"

// Service is one entry of Horizon's POLICY_FILES. Its paths are relative to
// the policy folder.
type Service struct {
	Name     string // as Horizon calls it: "compute"
	Project  string // "nova"
	File     string // the main policy file, which need not exist
	Defaults string // the default rules; empty in the older JSON layout
	Dir      string // the folder of overrides, which need not exist
}

// Known lists the services that Horizon and its orchestration plug-in have
// policies for, installed or not, sorted by name.
func Known() []Service {
	return []Service{
		NewService("compute", "nova"), NewService("identity", "keystone"), NewService("image", "glance"),
		NewService("network", "neutron"), NewService("orchestration", "heat"), NewService("volume", "cinder"),
	}
}

// NewService returns a service with the usual file names and no defaults.
func NewService(name, project string) Service {
	return Service{Name: name, Project: project, File: project + "_policy.yaml", Dir: project + "_policy.d"}
}

// Is reports whether word is the service's name, project or folder, in any
// letter case.
func (s Service) Is(word string) bool {
	return strings.EqualFold(word, s.Name) || strings.EqualFold(word, s.Project) || strings.EqualFold(word, s.Dir)
}

// Named returns the known service that word stands for. Any other word is
// taken, in lower case, for a project that Horizon has no policies for.
func Named(word string) Service {
	for _, s := range Known() {
		if s.Is(word) {
			return s
		}
	}
	word = strings.ToLower(word)
	return NewService(word, word)
}

// Project returns the project that word stands for: "nova" for "compute".
func Project(word string) string { return Named(word).Project }

// Policies is a policy folder and the services that Horizon reads from it.
// It is a value: no method changes it.
type Policies struct {
	// Files holds the folder's contents by relative path.
	Files map[string][]byte
	// Services are those that are installed, sorted by name.
	Services []Service

	plugIn map[string][]byte // the orchestration plug-in's own folder
}

func newPolicies(files, plugIn map[string][]byte) Policies {
	p := Policies{Files: files, plugIn: plugIn}
	has := func(name string) bool {
		_, packaged := files[name]
		_, plugged := plugIn[name]
		return packaged || plugged
	}
	for _, s := range Known() {
		if old := s.Project + "_policy.json"; !has(s.File) && has(old) {
			s.File = old
		}
		if defaults := path.Join(defaultsDir, s.Project+".yaml"); has(defaults) {
			s.Defaults = defaults
		}
		if has(s.File) || s.Defaults != "" {
			p.Services = append(p.Services, s)
		}
	}
	return p
}

// With returns the policies with more files, which replace any of the same
// path, and with other main files for the services that mainFiles names.
func (p Policies) With(files map[string][]byte, mainFiles map[string]string) Policies {
	all := make(map[string][]byte, len(p.Files)+len(files))
	maps.Copy(all, p.Files)
	maps.Copy(all, files)
	with := Policies{Files: all, Services: slices.Clone(p.Services), plugIn: p.plugIn}
	for _, name := range slices.Sorted(maps.Keys(mainFiles)) {
		i := slices.IndexFunc(with.Services, func(s Service) bool { return s.Is(name) })
		if i < 0 {
			i, with.Services = len(with.Services), append(with.Services, Named(name))
		}
		with.Services[i].File = mainFiles[name]
	}
	slices.SortFunc(with.Services, func(a, b Service) int { return strings.Compare(a.Name, b.Name) })
	return with
}

// Service returns the installed service that word stands for.
func (p Policies) Service(word string) (Service, bool) {
	i := slices.IndexFunc(p.Services, func(s Service) bool { return s.Is(word) })
	if i < 0 {
		return Service{}, false
	}
	return p.Services[i], true
}

// Names lists the installed services.
func (p Policies) Names() []string {
	names := make([]string, len(p.Services))
	for i, s := range p.Services {
		names[i] = s.Name
	}
	return names
}

// PlugInFiles returns the files of s that its plug-in keeps outside the policy
// folder. Until they are copied in, Horizon enforces none of their rules.
func (p Policies) PlugInFiles(s Service) map[string][]byte {
	support := map[string][]byte{}
	for _, name := range []string{s.File, s.Defaults} {
		_, packaged := p.Files[name]
		if data, ok := p.plugIn[name]; ok && !packaged {
			support[name] = data
		}
	}
	return support
}

// Rules is what Horizon knows of one service.
type Rules struct {
	*oslo.Set
	// Defaults are the service's default rules; nil in the older JSON layout.
	Defaults []oslo.Default
	// Files are the policy files of the folder, in the order that they load.
	Files []*oslo.File
}

// Rules parses the files of s. The extra files, keyed by path, are taken to
// lie in the service's Dir as well.
func (p Policies) Rules(s Service, extra map[string]*oslo.File) (Rules, error) {
	var rules Rules
	var problems diag.Problems
	if data, ok := p.Files[s.Defaults]; ok {
		var err error
		rules.Defaults, err = oslo.ReadDefaults(s.Defaults, data)
		problems.Add(err)
	}
	names := slices.Collect(maps.Keys(extra))
	for name := range p.Files {
		if path.Dir(name) == s.Dir && extra[name] == nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	if _, ok := p.Files[s.File]; ok {
		names = slices.Insert(names, 0, s.File)
	}
	for _, name := range names {
		file := extra[name]
		if file == nil {
			var err error
			file, err = oslo.ReadFile(name, p.Files[name])
			problems.Add(err)
		}
		rules.Files = append(rules.Files, file)
	}
	rules.Set = oslo.NewSet(s.Defaults, rules.Defaults, rules.Files)
	return rules, problems.Err()
}
