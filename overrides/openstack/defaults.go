package openstack

import (
	_ "embed"
	"strings"

	"portcullis/overrides/probe"
)

//go:embed read_defaults.py
var readDefaultsScript string

// installedDefaults is what read_defaults.py answers. An option is nil, or
// empty, where the library lacks it.
type installedDefaults struct {
	// Rules are JSON objects, as oslo.ReadDefaults takes them.
	Rules        []string `json:"rules"`
	NewDefaults  *bool    `json:"enforce_new_defaults"`
	EnforceScope *bool    `json:"enforce_scope"`
	PolicyFile   string   `json:"policy_file"`
}

type defaultsQuestion struct {
	Root     string `json:"root"`
	Packages string `json:"packages"`
	// Policies and Enforcer are entry points, as "module:name".
	Policies string `json:"policies"`
	Enforcer string `json:"enforcer"`
}

// readDefaults asks the project's installed package for its defaults. They are nil if there is none.
func readDefaults(r *probe.Reader, packages probe.Packages, project string) (*installedDefaults, error) {
	for _, name := range []string{project, "openstack_" + project} {
		metadata := packages.Distribution(name).Metadata
		if metadata == "" {
			continue
		}
		file := metadata + "/entry_points.txt"
		text, err := r.ReadFile(file)
		if err != nil {
			return nil, err
		}
		points := map[string]string{}
		for _, o := range parseINI(file, text) {
			// Ironic calls its entry point "ironic.api".
			if o.key == project || o.key == project+".api" || o.key == strings.ReplaceAll(project, "-", "_")+".api" {
				points[o.section] = o.value
			}
		}
		question := defaultsQuestion{
			Root: strings.TrimSuffix(r.Root.Dir(), "/"), Packages: probe.PackagesDir,
			Policies: points["oslo.policy.policies"], Enforcer: points["oslo.policy.enforcer"],
		}
		if question.Policies == "" {
			continue
		}
		script := probe.Script{Name: project + "-defaults", Source: readDefaultsScript, Inputs: []string{file}}
		if library := packages.Distribution("oslo.policy").Metadata; library != "" {
			script.Inputs = append(script.Inputs, library)
		}
		// The package's hundreds of modules count for the cache. An idle converge
		// need not look at them, as an upgrade replaces entry_points.txt too.
		quiet := probe.NewReader(r.Root)
		quiet.DryRun = r.DryRun
		r.Watch(script.Inputs...)
		return probe.Ask[*installedDefaults](quiet, script, question)
	}
	return nil, nil
}

// file returns the rules as a file for oslo.ReadDefaults, one to a line.
func (d *installedDefaults) file() []byte {
	return []byte("[" + strings.Join(d.Rules, ",\n") + "]\n")
}
