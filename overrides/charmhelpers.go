package overrides

import (
	"io/fs"
	"os"
	"strings"

	"portcullis/overrides/horizon"
	"portcullis/overrides/oslo"
	"portcullis/overrides/probe"
	"portcullis/unitstate"
	"portcullis/unitstate/disk"
)

// The OpenStack charms stage overrides with code of their own, from charmhelpers, under these names.
const (
	CharmOption   = "use-policyd-override"
	CharmResource = "policyd-override"
)

// StagedByCharm describes the overrides of an application whose own code stages them,
// and reports whether it has them on. It goes by the files on disk, since the
// charm's status can say "PO:" after a bad ZIP has removed them all.
func StagedByCharm(root disk.Root, state *unitstate.State, name string) (status Status, on bool, err error) {
	app := state.Applications[name]
	options, config, err := app.LoadConfig()
	if err != nil {
		return status, false, err
	}
	_, declared := options[CharmOption]
	if on = string(options.WithDefaults(config)[CharmOption]) == "true" || !declared && app.Resources[CharmResource] != ""; !on {
		return status, false, nil
	}
	status = Status{
		Target: charmTarget(app.Charm.Name), Units: state.UnitsOf(name), ByCharm: true, Files: []string{}, Reasons: []string{},
		Source: app.ResourceSources[CharmResource], SHA256: app.Resources[CharmResource],
	}
	status.Folder = Folder(status.Target)
	if err := status.readFolder(root); err != nil {
		return status, false, err
	}
	if status.InForce = len(status.Files) > 0; !status.InForce {
		status.Broken, status.Source, status.SHA256 = "the charm's own code has staged nothing; its log says why", "", ""
	}
	status.Status = statusText(status.Broken)
	return status, len(status.Units) > 0, nil
}

// charmTarget goes by a charm's name: keystone, nova-cloud-controller and neutron-api each start with their project's.
func charmTarget(charm string) string {
	if strings.Contains(charm, "dashboard") {
		return unitstate.Horizon
	}
	project, _, _ := strings.Cut(charm, "-")
	return project
}

// readFolder fills in Files and Rules. Horizon's folder also has a copy of the package's files, which are no overrides.
func (s *Status) readFolder(root disk.Root) error {
	dir, err := root.Resolve(s.Folder)
	if err != nil {
		return err
	}
	pattern, packaged := "[^.]*", map[string][]byte{}
	if s.Target == unitstate.Horizon {
		installation, _ := horizon.Find(probe.NewReader(root)) // with no package, nothing is a copy of it
		pattern, packaged = "*_policy.d/"+pattern, installation.Packaged().Files
	}
	folder := os.DirFS(dir)
	names, err := fs.Glob(folder, pattern)
	for _, name := range names {
		if info, err := fs.Stat(folder, name); err != nil || !info.Mode().IsRegular() || packaged[name] != nil {
			continue
		}
		s.Files = append(s.Files, name)
		data, _ := fs.ReadFile(folder, name) // a file that cannot be read or parsed has no rules to count
		if file, err := oslo.ReadFile(name, data); err == nil {
			s.Rules += len(file.Rules)
		}
	}
	return err
}
