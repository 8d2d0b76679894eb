package report

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"portcullis/hooks/files"
	"portcullis/hooks/txn"
	"portcullis/overrides"
	"portcullis/overrides/horizon"
	"portcullis/overrides/probe"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/disk"
)

func (r Reporter) examineFiles() []Finding {
	e := examination{check: "files"}
	tracker, err := r.Files.Tracker()
	if err != nil {
		e.failed(err)
		return e.findings
	}
	for _, problem := range txn.Problems(r.Store, files.Part) {
		e.problem("portcullis sync --retry", "not in force: %s", problem.Cause)
	}
	owners := tracker.Owners()
	for _, owner := range owners {
		for _, file := range tracker.Drifted(owner) {
			e.problem(syncFix, "%s has been changed or removed since it was written for %s", file, owner)
		}
	}
	for _, service := range tracker.PendingReloads() {
		e.problem(syncFix, "%s has not been reloaded since its files changed", service.Name)
	}
	if len(owners) == 0 {
		return e.findings
	}
	return e.otherwise("all are as they were written, and no reload is pending")
}

// examineHorizon looks at the package's own policy files. Horizon answers one
// that it cannot read by allowing everything, so nothing else would tell.
func (r Reporter) examineHorizon(state *unitstate.State) []Finding {
	const install, reinstall = "apt-get install openstack-dashboard", "apt-get install --reinstall openstack-dashboard python3-django-horizon"
	e := examination{check: "horizon"}
	installation, err := horizon.Find(probe.NewReader(r.Root))
	if errors.Is(err, horizon.ErrNotInstalled) {
		if _, applied := state.Overrides[unitstate.Horizon]; applied {
			e.problem(install, "overrides are applied, but Horizon is not installed")
		}
		return e.findings
	}
	if err != nil {
		e.problem(reinstall, "%v", err)
		return e.findings
	}
	policies := installation.Packaged()
	if len(policies.Services) == 0 {
		e.problem(reinstall, "%s holds no policy file that is known, so Horizon may allow everything", installation.ConfDir)
	}
	layout := "JSON"
	for _, service := range policies.Services {
		if service.Defaults != "" {
			layout = "YAML"
		}
		if _, err := policies.Rules(service, nil); err != nil {
			e.problem(reinstall, "the %s policy in %s cannot be read, so Horizon may allow everything: %v", service.Name, installation.ConfDir, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(policies.Files)) {
		file := path.Join(installation.ConfDir, name)
		if resolved, err := r.Root.Resolve(file); err == nil && r.onlyRootReads(file) {
			e.problem("chmod a+r "+shellWord(resolved), "the web server cannot read %s, so Horizon may allow everything", file)
		}
	}
	return e.otherwise("%s has the %s layout, with policies for %s", installation.ConfDir, layout, diag.Count(len(policies.Services), "service"))
}

func (r Reporter) onlyRootReads(file string) bool {
	info, err := r.Root.Stat(file)
	if err != nil {
		return false
	}
	attrs := disk.AttrsOf(info)
	byGroup := attrs.Mode&0o040 != 0 && attrs.Owner.GID != 0
	return attrs.Mode&0o004 == 0 && !byGroup && disk.Trusted(attrs.Owner.UID)
}

func (r Reporter) examineOverrides(state *unitstate.State) []Finding {
	statuses, err := r.Files.OverridesStatus()
	if err != nil {
		e := examination{check: "overrides"}
		e.failed(err)
		return e.findings
	}
	var findings []Finding
	for _, status := range statuses {
		e := examination{check: "overrides"}
		if status.Broken != "" && !slices.Contains(status.Reasons, status.Broken) {
			e.problem(r.brokenFix(state, status), "the newest overrides for %s are not in force: %s", status.Target, status.Broken)
		}
		for _, reason := range status.Reasons {
			e.problem(syncFix, "the overrides for %s are stale: %s", status.Target, reason)
		}
		for _, warning := range status.Warnings {
			text, fix := diag.SplitFix(warning)
			e.warn(fix, "the overrides for %s may not hold: %s", status.Target, text)
		}
		findings = append(findings, e.otherwise("%s has %s in force, from %s", status.Target, diag.Count(status.Rules, "rule"), status.Source)...)
	}
	return findings
}

func (r Reporter) brokenFix(state *unitstate.State, status overrides.Status) string {
	if status.ByCharm {
		return fmt.Sprintf("portcullis attach-resource %s %s=FILE", unitstate.ApplicationOf(status.Units[0]), overrides.CharmResource)
	}
	if application, spec := r.Files.OverridesCharm(state); spec != nil && len(status.Units) > 0 {
		return fmt.Sprintf("portcullis attach-resource %s %s=FILE", application, spec.Resource)
	}
	return applyFix(status.Target, "FILE")
}

func applyFix(target, source string) string {
	fix := "portcullis overrides apply " + shellWord(source)
	if target != unitstate.Horizon {
		fix += " --service " + target
	}
	return fix
}
