package review

import (
	"maps"
	"path"

	"portcullis/overrides/horizon"
	"portcullis/overrides/vet"
)

// Scene is what a new archive is judged against.
type Scene struct {
	// Options are those that the archive is checked with.
	vet.Options
	// InForce is the policy folder that is being read now.
	InForce horizon.Policies
}

// NewScene returns the scene in which the staged files, keyed as in
// vet.Result, are the overrides in force.
func NewScene(opts vet.Options, staged map[string][]byte) Scene {
	s := Scene{Options: opts}
	s.InForce = s.With(staged)
	return s
}

// Services lists those whose rules an archive can change.
func (s Scene) Services() []horizon.Service {
	if s.Service == "" {
		return s.Base.Services
	}
	if service, ok := s.Base.Service(s.Service); ok {
		return []horizon.Service{service}
	}
	return []horizon.Service{horizon.Named(s.Service)}
}

// With returns the policy folder as it is once staged, keyed as in
// vet.Result, are the only overrides.
func (s Scene) With(staged map[string][]byte) horizon.Policies {
	files, dirs, services := map[string][]byte{}, map[string]bool{}, s.Services()
	for name, data := range staged {
		if s.Service != "" {
			name = path.Join(services[0].Dir, name)
		}
		files[name], dirs[path.Dir(name)] = data, true
	}
	for _, service := range services {
		if dirs[service.Dir] {
			maps.Copy(files, s.Base.Support(service))
		}
	}
	return s.Base.With(files, nil)
}
