package overrides

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"portcullis/overrides/archive"
	"portcullis/overrides/validate"
	"portcullis/render"
	"portcullis/unitstate"
)

// Status says which overrides one target has in force.
type Status struct {
	// Target is "horizon" or a project such as "nova".
	Target string `json:"target" yaml:"target"`
	// Units take the overrides from their charm. With none, "overrides apply" staged them.
	Units  []string `json:"units" yaml:"units"`
	Folder string   `json:"folder" yaml:"folder"`
	// Status is "PO:", or "PO (broken): " and the cause.
	Status string `json:"status" yaml:"status"`
	// ByCharm is set if the charm's own code staged them, so that we have neither checked nor kept them.
	ByCharm bool `json:"staged-by-charm,omitempty" yaml:"staged-by-charm,omitempty"`
	// InForce is false when no archive has passed yet.
	InForce bool `json:"in-force" yaml:"in-force"`
	// Source and SHA256 identify the archive in force.
	Source string           `json:"source,omitempty" yaml:"source,omitempty"`
	SHA256 unitstate.Digest `json:"sha256,omitempty" yaml:"sha256,omitempty"`
	// Files are the overrides, by their paths in Folder.
	Files []string `json:"files" yaml:"files"`
	Rules int      `json:"rules" yaml:"rules"`
	// Broken is why the newest archive is not the one in force.
	Broken string `json:"broken,omitempty" yaml:"broken,omitempty"`
	// Stale says that a sync would change something, or will once a policy file
	// of the site's is fixed. Reasons say why.
	Stale   bool     `json:"stale" yaml:"stale"`
	Reasons []string `json:"stale-reasons" yaml:"stale-reasons"`
	// Warnings say what keeps the overrides from deciding, or may, that no sync repairs.
	Warnings []string `json:"warnings,omitempty" yaml:"warnings,omitempty"`
}

// StatusPrefix is what leads a unit's status message: "PO:" after a good ZIP,
// "PO (broken): " and the cause after a bad one, and "" with overrides off.
func StatusPrefix(t *render.Tracker, unit string) string {
	switch n := readNote(t, unit); {
	case n.Refused != nil:
		return statusText(n.Refused.Cause)
	case n.Good != nil:
		return statusText("")
	}
	return ""
}

func statusText(broken string) string {
	if broken == "" {
		return "PO:"
	}
	return "PO (broken): " + broken
}

// Statuses describes every target that has overrides on, Horizon first.
func Statuses(t *render.Tracker, applied unitstate.Overrides) ([]Status, error) {
	owners := t.Owners()
	for _, target := range applied.Targets() {
		if owner := (Direct{Target: target}).Owner(); !slices.Contains(owners, owner) {
			owners = append(owners, owner)
		}
	}
	statuses := []Status{}
	for _, owner := range owners {
		status, on, err := statusOf(t, owner, applied)
		if err != nil {
			return nil, err
		}
		twin := slices.IndexFunc(statuses, func(s Status) bool {
			return len(s.Units) > 0 && len(status.Units) > 0 && s.SHA256 == status.SHA256 && s.Status == status.Status
		})
		if on && twin >= 0 {
			statuses[twin].Units = append(statuses[twin].Units, owner)
		} else if on {
			statuses = append(statuses, status)
		}
	}
	order := func(s Status) string { return strings.TrimPrefix(s.Target, unitstate.Horizon) }
	slices.SortStableFunc(statuses, func(a, b Status) int { return strings.Compare(order(a), order(b)) })
	return statuses, nil
}

func statusOf(t *render.Tracker, owner string, applied unitstate.Overrides) (status Status, on bool, err error) {
	n := readNote(t, owner)
	status = Status{Target: n.Target, Units: []string{owner}, Files: []string{}, Reasons: []string{}}
	if n.Refused != nil {
		status.Broken = n.Refused.Cause
	}
	if target, direct := TargetOf(owner); direct {
		var wanted unitstate.Applied
		wanted, on = applied[target]
		status.Target, status.Units = target, []string{}
		status.compare(wanted, n, t.Rejection(owner))
	}
	if !on && !n.on() {
		return status, false, nil
	}
	status.Folder, status.Status = cmp.Or(n.Folder, Folder(status.Target)), statusText(status.Broken)
	if good := n.Good; good != nil {
		files, err := t.KeptFiles(good.Staged)
		if err != nil {
			return status, true, err
		}
		status.InForce, status.Source, status.SHA256, status.Rules = true, good.Source, good.Archive, good.Rules
		status.Files = slices.Sorted(maps.Keys(files))
		s := newStage(t, owner, n.Target)
		s.base.reader.Ignore(n.Ignored...)
		s.readBase()
		_ = addLastRendered(s) // Only warnings rest on it, and a sync makes it anew.
		enforced, held := s.base.enforced()
		status.Reasons = append(append(status.Reasons, staleness(s, owner)...), held...)
		_, unreadable := examineFiles(enforced)
		status.Warnings = slices.Concat(s.next.Notices, unreadable, idleOverrides(s))
	}
	status.Stale = len(status.Reasons) > 0
	return status, true, nil
}

// compare notes how what was applied with no charm differs from what is on disk.
func (s *Status) compare(wanted unitstate.Applied, n note, held error) {
	switch staged := n.Good != nil && n.Good.Archive == wanted.Archive; {
	case wanted.Refused != "":
		s.Broken = wanted.Refused
	case held != nil:
		s.Broken, _, _ = strings.Cut(held.Error(), "\n")
		s.Broken = strings.TrimSuffix(s.Broken, ":")
	case wanted.Archive == "":
		s.Reasons = append(s.Reasons, "they were cleared, but are still on disk")
	case !staged:
		s.Broken = wanted.Source + " is applied but not yet staged"
		s.Reasons = append(s.Reasons, s.Broken)
	}
}

func (s *stage) changedSinceCopy() string {
	if s.base.site.Folder == s.base.installation.ConfDir && reflect.DeepEqual(s.last.Settings, s.next.Settings) {
		return fmt.Sprintf("the package's files in %s have changed since they were copied", s.base.site.Folder)
	}
	return fmt.Sprintf("Horizon's settings, or the policy files in %s, have changed since they were copied", s.base.site.Folder)
}

// misplaced says so if a service's overrides are not in the folder where its
// policy_dirs now wants them. Otherwise it is empty.
func misplaced(last, next note) string {
	if last.Good == nil || last.folder() == next.folder() {
		return ""
	}
	return fmt.Sprintf("the overrides are in %s, and %s's policy_dirs now wants them in %s", last.folder(), next.Target, next.folder())
}

// idleOverrides lists the overrides in force that decide nothing beside the policy as it is now.
func idleOverrides(s *stage) []string {
	data, err := s.tracker.Store().Blobs.Open(s.last.Good.Archive, archive.MaxBytes)
	if err != nil {
		return []string{"cannot check the archive again: " + err.Error()}
	}
	defer data.Close()
	result, _ := validate.Archive(s.last.Good.Source, data, s.options()) // A refusal is for the next sync to record.
	var idle []string
	for _, warning := range result.Idle() {
		idle = append(idle, warning.Error())
	}
	return idle
}

func staleness(s *stage, owner string) []string {
	var reasons []string
	t, n := s.tracker, s.last
	switch elsewhere := misplaced(s.last, s.next); {
	case elsewhere != "":
		reasons = append(reasons, elsewhere)
	case n.Target != unitstate.Horizon: // A service reads its own files, not a copy.
	case s.base.err != nil:
		reasons = append(reasons, s.base.err.Error())
	case s.base.fingerprint != n.Packaged:
		reasons = append(reasons, s.changedSinceCopy())
	}
	for _, path := range t.Drifted(owner) {
		reasons = append(reasons, path+" has been changed or removed")
	}
	if t.Pending(owner) {
		reasons = append(reasons, "a reload is pending")
	}
	return reasons
}
