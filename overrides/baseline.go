package overrides

import (
	"maps"
	"os"
	"path"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/horizon"
	"portcullis/overrides/openstack"
	"portcullis/overrides/validate"
	"portcullis/render"
	"portcullis/unitstate"
)

// Baseline is what a new archive is judged against.
type Baseline struct {
	// Options are those that the archive is checked with.
	validate.Options
	// InForce is the policy that is being enforced now.
	InForce enforcer.Policies
	// Warnings say what could not be read, or is unlikely to be meant.
	Warnings []string
	// ForeignTree says that InForce has overrides that this state did not stage.
	// They are a Juju charm's, or root's while someone else is asking.
	ForeignTree bool
	// Stale, unless empty, says why InForce holds only after the next converge.
	Stale string

	clashes func(validate.Result) error
}

// Clashes returns the refusal that apply would give an archive for replacing a
// service's own files. It is nil too where there is no telling whose they are.
func (b Baseline) Clashes(result validate.Result) error {
	if b.clashes == nil {
		return nil
	}
	return b.clashes(result)
}

// BaselineOf returns the baseline of a target with no overrides, on a machine
// that has only the copy of Horizon's policy folder at dir.
func BaselineOf(dir, target string) (Baseline, error) {
	copied, err := horizon.ReadFolder(dir)
	base := copied
	if target != unitstate.Horizon {
		base = openstack.WithDefaultsFrom(openstack.Bare(target), copied)
	}
	return Baseline{Options: validate.Options{Base: base, Horizon: func() enforcer.Policies { return copied }}, InForce: base}, err
}

// ReadBaseline returns the baseline of a target on this machine. With no Horizon
// installed the error wraps horizon.ErrNotInstalled, unless the target is a
// service, which needs none.
func ReadBaseline(t *render.Tracker, target string) (Baseline, error) {
	d := Direct{Tracker: t, Target: target}
	s := d.newStage(false)
	if unit := charmOwner(t); unit != "" && target == unitstate.Horizon && !s.last.on() {
		s.last = readNote(t, unit)
		s.next.AllowProtected = s.last.AllowProtected
		s.base.reader.Ignore(s.last.Ignored...)
	}
	if s.readBase(); s.base.err != nil {
		return Baseline{}, s.base.err
	}
	err := addLastRendered(s)
	if err == nil && s.last.Good != nil {
		err = s.use(s.last.Good)
	}
	if err != nil {
		return Baseline{}, err
	}
	enforced, held := s.base.enforced()
	if len(held) == 0 {
		enforced = s.base.Policies // It means the same, and has the lines as the site wrote them.
	}
	b := Baseline{Options: s.options(), InForce: enforced.WithOverrides(s.staged), Warnings: append(s.next.Notices, held...)}
	if b.Stale = misplaced(s.last, s.next); s.last.Packaged != "" && s.last.Packaged != s.base.fingerprint {
		b.Stale = "Horizon reads a stale copy of the site's policy"
	}
	// Another user has a state of their own, which does not list the files that root staged.
	if t.Root.Scratch() || os.Geteuid() == 0 {
		b.clashes = func(result validate.Result) error { return d.clashes(s, result) }
	}
	if target == unitstate.Horizon && len(t.OwnersOf(TreePath)) == 0 && s.base.treeHoldsOverrides() {
		tree, err := s.base.installation.Tree()
		b.InForce, b.ForeignTree = s.base.With(tree, nil), len(tree) > 0
		if b.ForeignTree && s.base.settings != nil && s.base.installation.HasDropIn() {
			// Horizon reads nothing but the copy, which lacks any file that the site has added since.
			maps.DeleteFunc(b.InForce.Files, func(name string, _ []byte) bool { return !path.IsAbs(name) && tree[name] == nil })
		}
		return b, err
	}
	return b, nil
}

// charmOwner returns a unit whose charm takes Horizon's overrides, or "" if there is none.
func charmOwner(t *render.Tracker) string {
	for _, owner := range t.Owners() {
		if _, direct := TargetOf(owner); !direct && t.Note(owner) != nil {
			return owner
		}
	}
	return ""
}
