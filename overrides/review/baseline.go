package review

import (
	"maps"
	"path"

	"portcullis/overrides/horizon"
	"portcullis/overrides/validate"
)

// Baseline is what a new archive is judged against.
type Baseline struct {
	// Options are those that the archive is checked with.
	validate.Options
	// InForce is the policy folder that is being read now.
	InForce horizon.Policies
}

// NewBaseline returns the baseline in which the staged files, keyed as in
// validate.Result, are the overrides in force.
func NewBaseline(opts validate.Options, staged map[string][]byte) Baseline {
	s := Baseline{Options: opts}
	s.InForce = s.With(staged)
	return s
}

// Services lists those whose rules an archive can change.
func (s Baseline) Services() []horizon.Service {
	if s.Service == "" {
		return s.Base.Services
	}
	if service, ok := s.Base.Service(s.Service); ok {
		return []horizon.Service{service}
	}
	return []horizon.Service{horizon.Named(s.Service)}
}

// With returns the policy folder as it is once staged, keyed as in
// validate.Result, are the only overrides.
func (s Baseline) With(staged map[string][]byte) horizon.Policies {
	files, dirs, services := map[string][]byte{}, map[string]bool{}, s.Services()
	for name, data := range staged {
		if s.Service != "" {
			name = path.Join(services[0].Dir, name)
		}
		files[name], dirs[path.Dir(name)] = data, true
	}
	for _, service := range services {
		if dirs[service.Dir] {
			maps.Copy(files, s.Base.PlugInFiles(service))
		}
	}
	return s.Base.With(files, nil)
}
