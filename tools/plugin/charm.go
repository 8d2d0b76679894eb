package plugin

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"portcullis/tools/subordinate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/disk"
)

// hasCharmFor reports whether the charm is deployed for a base, or can be. One that was given is left to Juju to judge.
func (j *client) hasCharmFor(m *model, base string) bool {
	return j.call.String("charm") != "" ||
		slices.ContainsFunc(m.ours(), func(app string) bool { return m.Applications[app].base() == base }) ||
		slices.ContainsFunc(subordinate.Releases(j.hasSecrets()), func(r subordinate.Release) bool { return base == r.Series || base == "ubuntu@"+r.Version })
}

// charm returns the absolute path of the charm to deploy, and a function to call when it has been.
// Juju would look a bare file name up in Charmhub.
func (j *client) charm(m *model, p plan) (path string, remove func(), err error) {
	remove = func() {}
	if given := j.call.String("charm"); given != "" {
		if _, err := os.Stat(given); err != nil {
			return "", nil, diag.Unreadable(given, err)
		}
		path, err = filepath.Abs(given)
		return path, remove, err
	}
	for _, h := range m.hosts() {
		joins := slices.ContainsFunc(h.principals, func(app string) bool { return p.deploy[p.relate[app]] != "" })
		if joins && h.architecture != "" && h.architecture != runtime.GOARCH {
			return "", nil, fmt.Errorf(`machine %s is %s, and this program is for %s; pack the charm for both with "make charm", and give it with --charm`, h.id, h.architecture, runtime.GOARCH)
		}
	}
	// Juju's snap cannot read /tmp, but every client reads its own folder.
	env := j.call.Env
	dir := cmp.Or(env.Get("JUJU_DATA"), filepath.Join(cmp.Or(env.Get("XDG_DATA_HOME"), filepath.Join(env.Get("HOME"), ".local/share")), "juju"))
	if path, err = filepath.Abs(filepath.Join(dir, fmt.Sprintf("portcullis-%d.charm", os.Getpid()))); err != nil || j.dryRun {
		return path, remove, err
	}
	self, err := os.Executable()
	if err == nil {
		err = subordinate.Pack(path, map[string]string{runtime.GOARCH: self}, j.hasSecrets())
	}
	remove = func() { _ = os.Remove(path) } // nothing else will read it
	if err != nil {
		remove()
		return "", nil, fmt.Errorf("cannot pack the charm: %w%s", err, disk.Fix(err))
	}
	return path, remove, nil
}
