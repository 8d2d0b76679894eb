// Package horizon finds an installed OpenStack dashboard, and reads its
// settings and the policy files that they name.
package horizon

import (
	"errors"
	"fmt"
	"io/fs"
	"path"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/probe"
	"portcullis/unitstate/disk"
)

// ErrNotInstalled is what Find wraps when the machine has no Horizon.
var ErrNotInstalled = errors.New("horizon is not installed")

// Installation is where Horizon lies. Paths are as the machine names them,
// with links followed.
type Installation struct {
	ConfDir      string // the packaged policy files
	SettingsDir  string // local_settings.d, which need not exist yet
	SettingsFile string // local_settings.py

	reader   *probe.Reader
	pkg      string            // the Python package openstack_dashboard
	packaged map[string][]byte // the files in ConfDir
}

// Find looks for Horizon at the paths of Debian's and Ubuntu's packages, and
// reads its packaged policy files. From then on r ignores the drop-in.
func Find(r *probe.Reader) (Installation, error) {
	packages := []string{probe.PackagesDir + "/openstack_dashboard", "/usr/share/openstack-dashboard/openstack_dashboard"}
	for _, pkg := range packages {
		info, err := r.Stat(pkg + "/conf")
		if errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
			continue
		}
		if err != nil {
			return Installation{}, fmt.Errorf("cannot look for Horizon: %w%s", err, disk.Fix(err))
		}
		return locate(r, pkg)
	}
	return Installation{}, fmt.Errorf("%w: neither %q nor %q has a conf folder; install the openstack-dashboard package",
		ErrNotInstalled, path.Join(r.Root.Dir(), packages[0]), path.Join(r.Root.Dir(), packages[1]))
}

func locate(r *probe.Reader, pkg string) (Installation, error) {
	found := Installation{
		ConfDir:      pkg + "/conf",
		SettingsDir:  pkg + "/local/local_settings.d",
		SettingsFile: pkg + "/local/local_settings.py",
		reader:       r,
		pkg:          pkg,
	}
	if _, err := r.Root.Stat(found.SettingsFile); err != nil {
		found.SettingsFile = "/etc/openstack-dashboard/local_settings.py"
	}
	var err error
	for _, p := range []*string{&found.ConfDir, &found.SettingsDir, &found.SettingsFile} {
		if *p, err = resolve(r, *p); err != nil {
			return Installation{}, fmt.Errorf("cannot look for Horizon: %w%s", err, disk.Fix(err))
		}
	}
	// Writing the drop-in may create its folder too.
	r.Ignore(path.Join(found.SettingsDir, DropInName), found.SettingsDir, pkg+"/local/local_settings.d")
	found.packaged, err = readTree(r, found.ConfDir)
	return found, err
}

// Packaged returns the policy in ConfDir, going by the names of its files.
func (i Installation) Packaged() enforcer.Policies {
	return enforcer.Policies{Files: i.packaged, Services: servicesIn(i.packaged)}
}

// resolve follows the links in a path, and gives the result as the machine names it.
func resolve(r *probe.Reader, p string) (string, error) {
	onDisk, err := r.Root.Resolve(p)
	return r.Root.Logical(onDisk), err
}
