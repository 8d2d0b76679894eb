package enforcer

import (
	"slices"
	"strings"
)

// Service says where one service's rules are loaded from. Each path is a key of
// Policies.Files, or a folder of such keys, and need not exist.
type Service struct {
	Name     string // as Horizon calls it: "compute"
	Project  string // "nova"
	Alias    string // another word for it, or empty
	File     string // the main policy file
	Defaults string // the default rules; empty in the older JSON layout
	// Dir is the folder that overrides are staged in.
	Dir string
	// Dirs are the folders that load after File, in order. Dir follows them
	// unless it is among them.
	Dirs []string
}

// NewService returns a service with Horizon's usual file names and no defaults.
func NewService(name, project string) Service {
	return Service{Name: name, Project: project, File: project + "_policy.yaml", Dir: project + "_policy.d"}
}

// Core lists the services whose policies come with Horizon itself, sorted by name.
func Core() []Service {
	return services("compute=nova identity=keystone image=glance network=neutron volume=cinder")
}

// Known lists Core, and then the other OpenStack projects that use oslo.policy.
// Their names are those that their dashboard plug-ins use.
func Known() []Service {
	return append(Core(), services(`accelerator=cyborg alarming=aodh application-catalog=murano backup=freezer
		baremetal=ironic baremetal-introspection=ironic-inspector clustering=senlin container=zun container-infra=magnum
		data-processing=sahara database=trove dns=designate infra-optim=watcher instance-ha=masakari key-manager=barbican
		load-balancer=octavia messaging=zaqar metering=ceilometer metric=gnocchi nfv-orchestration=tacker
		orchestration=heat placement=placement rating=cloudkitty rca=vitrage reservation=blazar share=manila workflow=mistral`)...)
}

func services(pairs string) []Service {
	var list []Service
	for pair := range strings.FieldsSeq(pairs) {
		name, project, _ := strings.Cut(pair, "=")
		list = append(list, NewService(name, project))
	}
	return list
}

// Is reports whether word is the service's name, alias, project or usual folder,
// in any letter case.
func (s Service) Is(word string) bool {
	return strings.EqualFold(word, s.Name) || s.Alias != "" && strings.EqualFold(word, s.Alias) ||
		strings.EqualFold(word, s.Project) || strings.EqualFold(word, s.Project+"_policy.d")
}

// Find returns the first of services that word stands for.
func Find(services []Service, word string) (Service, bool) {
	i := slices.IndexFunc(services, func(s Service) bool { return s.Is(word) })
	if i < 0 {
		return Service{}, false
	}
	return services[i], true
}

// Named returns the known service that word stands for. Any other word is
// taken, in lower case, for the name of a project.
func Named(word string) Service {
	if s, ok := Find(Known(), word); ok {
		return s
	}
	word = strings.ToLower(word)
	return NewService(word, word)
}

// ForAPI returns the service that word stands for as the value of --service. Only
// Core and Heat go by Horizon's names there. Any other word is a project and its
// folder in /etc, even one such as "backup" that is a plug-in's name for another.
func ForAPI(word string) Service {
	known := Named(word)
	if _, core := Find(Core(), word); core || known.Project == "heat" {
		return known
	}
	word = strings.ToLower(word)
	s := NewService(word, word)
	if known.Project == word {
		s.Alias = known.Name
	}
	return s
}

// IsProjectName reports whether word can be a project's name, and so part of a path.
func IsProjectName(word string) bool {
	return word != "" && 'a' <= word[0] && word[0] <= 'z' && strings.Trim(word, "abcdefghijklmnopqrstuvwxyz0123456789-_") == ""
}

// ProjectOfFile returns the PROJECT in a file name of the form
// PROJECT_policy.EXT, which Horizon and Kolla use, in lower case.
func ProjectOfFile(name string) (string, bool) {
	project, _, found := strings.Cut(strings.ToLower(name), "_policy.")
	return project, found && IsProjectName(project)
}

// Folders lists the folders that load, in order.
func (s Service) Folders() []string {
	if slices.Contains(s.Dirs, s.Dir) {
		return s.Dirs
	}
	return append(slices.Clip(s.Dirs), s.Dir)
}
