package overrides

import (
	"errors"
	"fmt"
	"slices"

	"portcullis/overrides/archive"
	"portcullis/overrides/validate"
	"portcullis/render"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/spool"
)

// stage works out which overrides one owner's next files hold.
type stage struct {
	tracker    *render.Tracker
	last, next note

	base base
	// overridesOnly says that the tree is to add to the site's policy, as that is
	// not known well enough to be copied.
	overridesOnly bool
	// rendered are a charm's files for the tree, by their paths in it.
	rendered []render.File

	// justAttached means that the running command attached the archive.
	justAttached bool
	// staged are the files of next.Good.
	staged map[string][]byte
	// refused and warnings wait for report, so that they are told only once.
	refused  error
	warnings []string
}

func newStage(t *render.Tracker, owner, target string) *stage {
	return &stage{tracker: t, last: readNote(t, owner), next: note{Target: target}, base: newBase(t)}
}

// readBase reads the base, and notes what it came from.
func (s *stage) readBase() {
	b := &s.base
	b.read(s.next.Target, s.last)
	s.next.Watched, s.next.Ignored = b.reader.Watched(), b.reader.Ignored()
	s.next.Settings, s.next.FromTree, s.next.Folder, s.next.Notices = b.settings, b.fromTree, b.folder, b.notices
}

// addLastRendered adds to the base what a charm rendered for the files that are on disk.
func addLastRendered(s *stage) error {
	rendered, err := s.tracker.KeptFiles(s.last.Rendered)
	s.base.Policies = s.base.With(rendered, s.last.MainFiles)
	return err
}

// mustRestage reports whether to stage again although the files on disk are current.
func (s *stage) mustRestage() bool {
	if s.justAttached && s.last.Refused != nil {
		return true
	}
	return (s.justAttached || s.tracker.Thorough) && s.last.damaged(s.tracker)
}

func (s *stage) options() validate.Options {
	return validate.Options{Base: s.base.Policies, AllowProtected: s.next.AllowProtected, Horizon: s.base.packaged}
}

// basis identifies all that a check's result depends on, but for the archive.
func (s *stage) basis() string {
	return render.Fingerprint(s.base.fingerprint, fmt.Sprint(s.next.Rendered, s.next.MainFiles, s.next.AllowProtected), render.BuildID())
}

// check puts a stored archive in force if it passes, and otherwise keeps the
// last good one. An earlier result for it, among known, spares the work.
func (s *stage) check(source string, blob unitstate.Digest, known ...*unitstate.Accepted) error {
	if s.base.err != nil {
		return s.refuse(source, blob, s.base.err)
	}
	basis := s.basis()
	for _, a := range known {
		if a != nil && a.Archive == blob && a.Basis == basis && s.use(a) == nil {
			s.next.Good.Source = source
			return nil
		}
	}
	data, err := s.tracker.Store().Blobs.Open(blob, archive.MaxBytes)
	if errors.Is(err, spool.ErrTooLarge) { // a resource may be far larger
		return s.refuse(source, blob, archive.TooLarge(source))
	} else if err != nil {
		return err
	}
	defer data.Close()
	result, err := validate.Archive(source, data, s.options())
	if err != nil {
		return s.refuse(source, blob, err)
	}
	warnings := result.Warnings
	if s.last.sourceOf(blob) != "" {
		warnings = result.Idle() // They were all told once, but the policy has changed under it since.
	}
	for _, w := range warnings {
		s.warnings = append(s.warnings, w.Error())
	}
	return s.accept(source, blob, result)
}

func (s *stage) accept(source string, archive unitstate.Digest, result validate.Result) error {
	blob, err := s.tracker.KeepFiles(result.Files)
	s.staged = result.Files
	s.next.Good = &unitstate.Accepted{
		Source: source, Archive: archive, Basis: s.basis(), Staged: blob, Files: len(result.Files), Rules: result.Rules,
	}
	return err
}

func (s *stage) use(a *unitstate.Accepted) (err error) {
	if s.staged, err = s.tracker.KeptFiles(a.Staged); err == nil {
		s.next.Good = new(*a)
	}
	return err
}

// refuse records why an archive is not in force, and keeps the last good one.
func (s *stage) refuse(source string, archive unitstate.Digest, cause error) error {
	s.next.Refused = &refusal{Archive: archive, Source: source, Cause: Summary(cause)}
	switch {
	case archive != "" && (s.justAttached || s.last.sourceOf(archive) == ""):
		s.refused = &RefusedError{Source: source, Kept: s.last.Good != nil, Err: cause}
	case s.last.Refused == nil || *s.last.Refused != *s.next.Refused:
		// This command did not attach it: the package or the charm has changed under it.
		s.warnings = append(s.warnings, "policy overrides are broken: "+s.next.Refused.Cause)
	}
	if s.last.Good == nil {
		return nil
	}
	return s.use(s.last.Good)
}

// report tells what the check found, given how the write ended.
func (s *stage) report(writeErr error) error {
	if _, again := errors.AsType[*render.ConflictError](writeErr); again {
		return writeErr
	}
	for _, notice := range s.next.Notices {
		if !slices.Contains(s.last.Notices, notice) {
			s.tracker.Warn("%s", notice)
		}
	}
	for _, warning := range s.warnings {
		s.tracker.Warn("%s", warning)
	}
	if writeErr != nil {
		return writeErr
	}
	return s.refused
}

// Summary gives a refusal on one line, for a status: its first problem, and how many more it has.
func Summary(refusal error) string {
	var problems diag.Problems
	problems.Add(refusal)
	if len(problems) == 1 {
		return problems[0].Error()
	}
	return fmt.Sprintf("%v (and %d more)", problems[0], len(problems)-1)
}
