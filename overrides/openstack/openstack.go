// Package openstack reads the policy of an OpenStack service, such as Nova, as
// oslo.policy loads it there: the defaults in the service's code, then the files
// that its configuration names.
package openstack

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/oslo"
	"portcullis/overrides/probe"
)

// Service is one service's policy on a machine.
type Service struct {
	// Policies has the one service, with whole paths. If its own defaults could
	// not be had, it has none and its Behavior is Partial: see WithDefaultsFrom.
	enforcer.Policies
	// Warnings say what could not be read, and what is unlikely to be meant.
	Warnings []string
}

// UsualFolder is where a project loads overrides from, unless policy_dirs says otherwise.
func UsualFolder(project string) string { return "/etc/" + project + "/policy.d" }

// Bare returns the policy of a project of which nothing is known.
func Bare(project string) enforcer.Policies {
	service := enforcer.ForAPI(project)
	service.File, service.Dir = "", UsualFolder(project)
	return enforcer.Policies{
		Files: map[string][]byte{}, Services: []enforcer.Service{service}, Behavior: enforcer.Behavior{API: true, Partial: true},
	}
}

// Read reads a project's policy. What cannot be read is left out, with a warning.
func Read(r *probe.Reader, project string) Service {
	packages := r.Packages()
	library := enforcer.Version(packages.Distribution("oslo.policy").Version)
	s := Service{Policies: Bare(project)}
	s.Behavior = enforcer.OsloBehavior(library)
	s.Behavior.API, s.Behavior.Partial = true, true

	usualFile := "policy.yaml"
	if defaults, err := readDefaults(r, packages, project); err != nil {
		s.Warnings = append(s.Warnings, fmt.Sprintf("cannot read the default rules of the installed %s, so going on without them: %v", project, err))
	} else if defaults != nil {
		s.Services[0].Defaults, s.Behavior.Partial = project+"'s defaults", false
		s.Files[s.Services[0].Defaults] = defaults.file()
		s.Behavior.NewDefaults = *cmp.Or(defaults.NewDefaults, &s.Behavior.NewDefaults)
		s.Behavior.EnforceScope = *cmp.Or(defaults.EnforceScope, &s.Behavior.EnforceScope)
		usualFile = cmp.Or(defaults.PolicyFile, usualFile)
	}

	c := readConfig(r, project)
	c.setBool(&s.Behavior.NewDefaults, "enforce_new_defaults")
	c.setBool(&s.Behavior.EnforceScope, "enforce_scope")
	s.Behavior.EnforceScope = s.Behavior.EnforceScope || enforcer.AlwaysEnforcesScope(library)
	if !library.AtLeast(4, 5) {
		c.sections = []string{"default", "oslo_policy"} // The options below once stood in DEFAULT.
	}
	s.Behavior.DefaultRule, _ = c.text("policy_default_rule")
	s.readMainFile(c, usualFile, !library.AtLeast(5))
	s.readFolders(c)
	s.Warnings = append(s.Warnings, c.warnings...)
	return s
}

// readMainFile reads policy_file. Before oslo.policy 5, policy.json stands in
// for a missing policy.yaml that no option asks for.
func (s *Service) readMainFile(c *config, usual string, jsonStandsIn bool) {
	name, set := c.text("policy_file")
	file, found := c.find(cmp.Or(name, usual))
	old, hasOld := c.find("policy.json")
	c.reader.Watch(old)
	switch {
	case !hasOld || old == file:
	case !found && !set && jsonStandsIn:
		file = old
	case found:
		s.Warnings = append(s.Warnings, fmt.Sprintf("%s is not read, as %s takes its place; move its rules there", old, file))
	default:
		s.Warnings = append(s.Warnings, fmt.Sprintf("%s is not read, as policy_file is %s; move its rules there", old, file))
	}
	data, err := c.reader.ReadFile(file)
	if c.warnUnread(err); data != nil {
		s.Files[file] = data
	}
	s.Services[0].File = file
}

// readFolders reads policy_dirs, and picks the one that overrides are staged in.
func (s *Service) readFolders(c *config) {
	service := &s.Services[0]
	names := []string{"policy.d"}
	if options := c.all("policy_dirs"); len(options) > 0 {
		names = nil
		for _, o := range options {
			names = append(names, c.expand(o))
		}
	}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "" }) {
		dir, _ := c.find(name)
		files, err := c.reader.ReadFolder(dir)
		c.warnUnread(err)
		for name, data := range files {
			s.Files[path.Join(dir, name)] = data
		}
		service.Dirs = append(service.Dirs, dir)
	}
	switch usual := service.Dir; {
	case slices.Contains(service.Dirs, usual):
	case len(service.Dirs) == 0:
		s.Warnings = append(s.Warnings, fmt.Sprintf("%s's policy_dirs names no folder, so it does not read %s; set policy_dirs = policy.d", service.Project, usual))
	default:
		service.Dir = service.Dirs[len(service.Dirs)-1]
	}
}

// WithDefaultsFrom returns a service's policy with Horizon's copy of its default
// rules, if horizon has one. The copy may be of another release, so the result is Partial.
func WithDefaultsFrom(service, horizon enforcer.Policies) enforcer.Policies {
	copied, ok := horizon.Service(service.Services[0].Project)
	if !ok {
		return service
	}
	files := horizon.With(horizon.InactiveFiles(copied), nil).Files
	name, data := copied.Defaults, files[copied.Defaults]
	if data == nil {
		// In the JSON layout the main file is the only copy.
		name, data = copied.File, asDefaults(copied.File, files[copied.File])
	}
	service = service.With(map[string][]byte{name: data}, nil)
	service.Services[0].Defaults, service.Behavior.Partial = name, true
	return service
}

// asDefaults rewrites a policy file as a file of defaults. One that cannot be read gives no rules.
func asDefaults(name string, data []byte) []byte {
	file, _ := oslo.ReadFile(name, data)
	var records installedDefaults
	for _, rule := range file.Rules {
		records.Rules = append(records.Rules, fmt.Sprintf(`{"name": %+q, "check_str": %+q}`, rule.Name, rule.Text))
	}
	return records.file()
}
