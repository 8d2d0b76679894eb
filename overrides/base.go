package overrides

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/horizon"
	"portcullis/overrides/openstack"
	"portcullis/overrides/probe"
	"portcullis/render"
	"portcullis/unitstate"
)

// base is the policy that a target has without overrides: what an archive is
// checked against, and what the tree copies.
type base struct {
	enforcer.Policies
	tracker *render.Tracker
	reader  *probe.Reader

	// err is why the policy could not be read, if it could not.
	err error
	// fingerprint changes when the policy that was read does.
	fingerprint string
	// notices say what could not be read, or is unlikely to be meant.
	notices []string

	// These are for Horizon. With no settings, the packaged ones were assumed.
	installation horizon.Installation
	settings     *horizon.Settings
	site         horizon.Site
	// tree holds the files that were in TreePath before any overrides, and
	// fromTree is their blob once they have been replaced.
	tree     map[string][]byte
	fromTree unitstate.Digest

	// folder is where a service's overrides belong.
	folder string
}

func newBase(t *render.Tracker) base {
	b := base{tracker: t, reader: probe.NewReader(t.Root)}
	b.reader.DryRun = t.DryRun
	return b
}

// read reads the target's policy. Last is the note of the overrides that it has now.
func (b *base) read(target string, last note) {
	if target == unitstate.Horizon {
		b.err = b.readHorizon(last)
	} else {
		b.err = b.readService(target, last)
	}
	quirks, _ := examineFiles(b.Policies) // The rest are reported wherever their rules are needed.
	b.fingerprint, b.notices = fingerprint(b.Policies), append(b.notices, quirks...)
}

func (b *base) readHorizon(last note) (err error) {
	if b.installation, err = horizon.Find(b.reader); err != nil {
		return err
	}
	holder := last
	if owners := b.tracker.OwnersOf(TreePath); len(owners) > 0 {
		holder = readNote(b.tracker, owners[0])
	}
	settings := b.readSettings(holder.Settings)
	if !b.treeHoldsOverrides() {
		b.tree, err = b.installation.Tree()
	} else if b.fromTree = holder.FromTree; b.fromTree != "" {
		b.tree, err = b.tracker.KeptFiles(b.fromTree)
	}
	if err != nil {
		return err
	}
	b.site, err = b.installation.Site(settings, b.tree)
	if err == nil && len(b.site.Files) == 0 {
		b.notice("none of the policy files that Horizon's settings name exists, so it allows all that no override denies; check POLICY_FILES_PATH, which is %s", settings.Path)
	}
	if b.Policies = b.site.Policies; b.settings == nil {
		// Horizon may be reading the files in the folders that overrides go to, so they stay.
		beside := maps.Clone(b.tree)
		maps.DeleteFunc(beside, func(name string, _ []byte) bool {
			return !slices.ContainsFunc(b.Services, func(s enforcer.Service) bool { return s.Dir == path.Dir(name) })
		})
		b.Policies = b.With(beside, nil)
	}
	return err
}

// readSettings returns the site's settings. If they cannot be read it says so,
// and returns the last that could be, or else the packaged ones.
func (b *base) readSettings(last *horizon.Settings) horizon.Settings {
	settings, err := b.installation.Settings()
	switch {
	case err == nil:
		b.settings = &settings
		for _, cause := range settings.Skipped {
			b.notice("Horizon passes over the rest of a file in %s, and so do these answers: %s", b.installation.SettingsDir, cause)
		}
	case last != nil:
		b.settings, settings = last, *last
		b.notice("cannot read Horizon's settings (%v), so going by what they said last time", err)
	default:
		settings = b.installation.StockSettings()
		b.notice("cannot read Horizon's settings (%v), so going by the packaged policy; any that the site has of its own stays in force", err)
	}
	if settings.Unchecked {
		b.notice("POLICY_CHECK_FUNCTION is empty in Horizon's settings, so it allows everything, whatever the rules say; remove that setting")
	}
	for _, file := range b.installation.SnippetsAfterDropIn() {
		b.notice("%s runs after %s, so its policy settings can undo the overrides; give it a name that sorts earlier", file, horizon.DropInName)
	}
	return settings
}

// treeHoldsOverrides reports whether what is in TreePath was staged, by
// Portcullis or by Juju's charm, and so is not the site's own policy.
func (b *base) treeHoldsOverrides() bool {
	if len(b.tracker.OwnersOf(TreePath)) > 0 || b.installation.HasDropIn() {
		return true
	}
	_, juju := jujuApplication(b.tracker.Root, b.installation)
	return juju
}

func (b *base) readService(target string, last note) error {
	if last.Good != nil {
		if staged, err := b.tracker.KeptFiles(last.Good.Staged); err == nil {
			b.reader.Ignore(pathsIn(last.folder(), staged)...)
		}
	}
	service := openstack.Read(b.reader, target)
	b.Policies, b.notices = service.Policies, service.Warnings
	if b.folder = b.Services[0].Dir; b.folder != Folder(target) {
		b.notice("%s's policy_dirs leaves out %s, so its overrides belong in %s", target, Folder(target), b.folder)
	}
	if !b.Behavior.Partial {
		return nil
	}
	// A service needs no dashboard, but the dashboard's copy of its rules makes the check stricter.
	installation, err := horizon.Find(b.reader)
	if errors.Is(err, horizon.ErrNotInstalled) {
		return nil
	} else if err != nil {
		return err
	}
	site, err := installation.Site(installation.StockSettings(), nil)
	b.Policies = openstack.WithDefaultsFrom(b.Policies, site.Policies)
	return err
}

// packaged returns the policy of Horizon's package, or none if that cannot be read.
// It is not watched, as it only tells a warning from a refusal.
func (b *base) packaged() enforcer.Policies {
	installation, err := horizon.Find(probe.NewReader(b.tracker.Root))
	if err != nil {
		return enforcer.Policies{}
	}
	site, _ := installation.Site(installation.StockSettings(), nil) // with what could be read
	return site.Policies
}

func (b *base) notice(format string, args ...any) {
	b.notices = append(b.notices, fmt.Sprintf(format, args...))
}

// pathsIn lists, sorted, the paths that files have in a folder.
func pathsIn(folder string, files map[string][]byte) []string {
	paths := slices.Sorted(maps.Keys(files))
	for i, name := range paths {
		paths[i] = path.Join(folder, name)
	}
	return paths
}

// fingerprint identifies a set of policies, with those of plug-ins.
func fingerprint(p enforcer.Policies) string {
	parts := [][]byte{fmt.Append(nil, p.Behavior)}
	add := func(files map[string][]byte) {
		for _, name := range slices.Sorted(maps.Keys(files)) {
			parts = append(parts, []byte(name), files[name])
		}
	}
	add(p.Files)
	for _, s := range p.Services {
		parts = append(parts, fmt.Append(nil, s))
		add(p.InactiveFiles(s))
	}
	return render.Fingerprint(parts...)
}
