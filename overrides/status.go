package overrides

import (
	"fmt"
	"maps"
	"slices"
	"strings"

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
	// Stale says that a sync would change something, and Reasons say why.
	Stale   bool     `json:"stale" yaml:"stale"`
	Reasons []string `json:"stale-reasons" yaml:"stale-reasons"`
}

// StatusPrefix is what leads a unit's status message: "PO:" after a good ZIP,
// "PO (broken): " and the cause after a bad one, and "" with overrides off.
func StatusPrefix(l *render.Tracker, unit string) string {
	switch n := readNote(l, unit); {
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
func Statuses(l *render.Tracker, applied unitstate.Overrides) ([]Status, error) {
	owners := l.Owners()
	for _, target := range applied.Targets() {
		if owner := (Direct{Target: target}).Owner(); !slices.Contains(owners, owner) {
			owners = append(owners, owner)
		}
	}
	statuses := []Status{}
	for _, owner := range owners {
		status, on, err := statusOf(l, owner, applied)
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

func statusOf(l *render.Tracker, owner string, applied unitstate.Overrides) (status Status, on bool, err error) {
	n := readNote(l, owner)
	status = Status{Target: n.Target, Units: []string{owner}, Files: []string{}, Reasons: []string{}}
	if n.Refused != nil {
		status.Broken = n.Refused.Cause
	}
	if target, direct := TargetOf(owner); direct {
		var wanted unitstate.Applied
		wanted, on = applied[target]
		status.Target, status.Units = target, []string{}
		status.compare(wanted, n, l.Rejection(owner))
	}
	if !on && !n.on() {
		return status, false, nil
	}
	status.Folder, status.Status = Folder(status.Target), statusText(status.Broken)
	if good := n.Good; good != nil {
		files, err := l.KeptFiles(good.Staged)
		if err != nil {
			return status, true, err
		}
		status.InForce, status.Source, status.SHA256, status.Rules = true, good.Source, good.Archive, good.Rules
		status.Files = slices.Sorted(maps.Keys(files))
		status.Reasons = append(status.Reasons, staleness(l, owner, n)...)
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

func staleness(l *render.Tracker, owner string, n note) []string {
	var reasons []string
	if n.Target == unitstate.Horizon {
		s := newStage(l, owner, n.Target)
		if s.findHorizon(); s.unavailable != nil {
			reasons = append(reasons, s.unavailable.Error())
		} else if s.packaged != n.Packaged {
			reasons = append(reasons, fmt.Sprintf("the package's files in %s have changed since they were copied", s.installation.ConfDir))
		}
	}
	for _, path := range l.Drifted(owner) {
		reasons = append(reasons, path+" has been changed or removed")
	}
	if l.Pending(owner) {
		reasons = append(reasons, "a reload is pending")
	}
	return reasons
}

// InForce returns the override files that a target has staged, keyed as in
// validate.Result, and what a new archive for it would be checked against. With no
// Horizon installed the error wraps horizon.ErrNotInstalled, unless the target
// is a service, which needs none.
func InForce(l *render.Tracker, target string) (validate.Options, map[string][]byte, error) {
	s, err := Direct{Tracker: l, Target: target}.stage(false)
	if err != nil {
		return validate.Options{}, nil, err
	}
	n := s.last
	if unit := charmOwner(l); unit != "" && target == unitstate.Horizon && !n.on() {
		n = readNote(l, unit)
		s.next.AllowProtected = n.AllowProtected
	}
	rendered, err := l.KeptFiles(n.Rendered)
	if err == nil && n.Good != nil {
		err = s.use(n.Good)
	}
	s.base = s.base.With(rendered, n.MainFiles)
	return s.options(), s.staged, err
}

// charmOwner returns a unit whose charm takes Horizon's overrides, or "" if there is none.
func charmOwner(l *render.Tracker) string {
	for _, owner := range l.Owners() {
		if _, direct := TargetOf(owner); !direct && l.Note(owner) != nil {
			return owner
		}
	}
	return ""
}
