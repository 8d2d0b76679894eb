package render

import (
	"errors"
	"fmt"
	"slices"

	"portcullis/render/service"
	"portcullis/unitstate/disk"
)

// phase is how far a pending change has come. It is stored before the work that it
// describes starts.
type phase string

const (
	writing phase = "writing" // the files may be any mix of old and new
	written phase = "written" // the new files are in place
	undoing phase = "undoing" // the earlier files are being restored, and may be mixed with the new
	undone  phase = "undone"  // the earlier files are in place
)

// pendingChange is a change to an owner's files that its services have not yet
// accepted. Further changes are merged into it until they have.
type pendingChange struct {
	Phase phase `json:"phase"`
	// Before is the file set to go back to.
	Before summary `json:"before,omitzero"`
	// Undo is what each path held, in the order in which they were changed.
	Undo []undo `json:"undo,omitempty"`
	// Reloads are keyed by systemd unit.
	Reloads map[string]pendingReload `json:"reloads,omitempty"`

	// fresh means that this process began the change, and so knows which services have
	// been reloaded with it.
	fresh bool
}

type undo struct {
	Path string `json:"path"`
	backup
}

// pendingReload is a reload that a pendingChange needs.
type pendingReload struct {
	Service service.Service `json:"service"`
	// WasUp means that it was running when its reload began, so it must end up running.
	WasUp bool `json:"was-up,omitempty"`
	Done  bool `json:"paid,omitempty"`

	attempted bool
}

func (p *pendingChange) interrupted() bool { return p.Phase == writing || p.Phase == undoing }

func (p *pendingChange) finished() bool {
	for _, reload := range p.Reloads {
		if !reload.Done {
			return false
		}
	}
	return !p.interrupted()
}

// noticed reports whether a running service has seen the change, either because it was
// reloaded or because it reads a changed tree without a reload.
func (p *pendingChange) noticed() bool {
	for _, reload := range p.Reloads {
		if reload.attempted && reload.WasUp {
			return true
		}
	}
	return slices.ContainsFunc(p.Undo, func(u undo) bool { return p.Before.Paths[u.Path].Tree })
}

func (p *pendingChange) covers(path string) bool {
	return slices.ContainsFunc(p.Undo, func(u undo) bool { return u.Path == path })
}

// specIn returns the description of s in set. If set no longer has the service, it
// must not be started, and its URL and check are dropped because they tested files
// that are gone. A service that is restarted keeps its check, since a failed restart
// would leave it down.
func specIn(set summary, s service.Service) service.Service {
	if named, ok := set.Services[s.Name]; ok {
		return named
	}
	s.IfRunning, s.URL = true, ""
	if !s.Restart {
		s.Check = nil
	}
	return s
}

// apply records the pending change, carries out steps, and makes next the owner's file
// set. If a step fails, it restores the earlier files.
func (w write) apply(steps []step) error {
	p, err := w.begin(steps)
	if err != nil {
		return err
	}
	if w.tracker.DryRun {
		for _, s := range steps {
			w.tracker.fsys.simulated[s.path] = s.want
		}
	} else if len(steps) > 0 {
		old := w.tracker.record.owner(w.owner)
		w.tracker.record.Owners[w.owner] = &ownerRecord{Files: w.next, Pending: p}
		if err := w.tracker.save(); err != nil {
			w.tracker.record.Owners[w.owner] = &old
			return err
		}
		if err := w.tracker.fsys.place(steps); err != nil {
			return errors.Join(err, w.tracker.undo(w.owner))
		}
	}
	for path, c := range w.next.Paths {
		c.Stamp = stamp(w.tracker.fsys.locate(path))
		w.next.Paths[path] = c
	}
	p.Phase = written
	w.tracker.record.Owners[w.owner] = &ownerRecord{Files: w.next, Pending: p}
	return w.tracker.save()
}

// begin returns the owner's pending change, extended with how to undo steps and the reloads that they need.
func (w write) begin(steps []step) (*pendingChange, error) {
	rec := w.tracker.record.owner(w.owner)
	p := &pendingChange{Phase: writing, Before: rec.Files, Reloads: map[string]pendingReload{}, fresh: rec.Pending == nil}
	if rec.Pending != nil {
		for unit, reload := range rec.Pending.Reloads {
			reload.Service = specIn(w.next, reload.Service)
			p.Reloads[unit] = reload
		}
		if rec.Pending.Phase == written {
			p.Before, p.Undo = rec.Pending.Before, slices.Clone(rec.Pending.Undo)
		}
	}
	needReload := func(names []string) {
		for _, name := range names {
			s := rec.Files.Services[name]
			s.Name = name
			s = specIn(w.next, s)
			if !w.tracker.NoServices {
				p.Reloads[s.Unit()] = pendingReload{Service: s, WasUp: p.Reloads[s.Unit()].WasUp}
			}
		}
	}
	for _, s := range steps {
		needReload(s.services)
		if p.covers(s.path) {
			continue
		}
		earlier, err := backUp(w.tracker.store, s)
		if err != nil {
			return nil, err
		}
		p.Undo = append(p.Undo, undo{Path: s.path, backup: earlier})
	}
	// If another owner has just changed a file that this one shares, this one must wait
	// for the reload too.
	for path, c := range w.next.Paths {
		if !c.agrees(rec.Files.Paths[path]) && w.tracker.record.changedByOther(path, w.owner) {
			needReload(c.Services)
		}
	}
	return p, nil
}

// changedByOther reports whether path is part of a pending change other than the owner's.
func (r *record) changedByOther(path, owner string) bool {
	for other, rec := range r.Owners {
		if other != owner && rec.Pending != nil && rec.Pending.covers(path) {
			return true
		}
	}
	return false
}

// undo restores the files from before the owner's pending change. Services that may
// have read the new files need another reload.
func (t *Tracker) undo(owner string) error {
	rec := t.record.Owners[owner]
	p := rec.Pending
	var steps []step
	for _, u := range slices.Backward(p.Undo) {
		if err := disk.RemoveAll(stagingPath(t.fsys.locate(u.Path))); err != nil {
			return err
		}
		if _, owned := p.Before.Paths[u.Path]; u.Tree && !owned {
			continue // Services may be reading it, so CleanUp removes it after their reload.
		}
		s, err := t.restoring(u.Path, u.backup)
		if err != nil {
			return err
		}
		if !s.have.matches(s.want) {
			steps = append(steps, s)
		}
	}
	if err := t.fsys.place(steps); err != nil {
		return err
	}
	for unit, reload := range p.Reloads {
		reload.Service, reload.Done = specIn(p.Before, reload.Service), p.fresh && !reload.attempted
		reload.Service.IfRunning = true
		p.Reloads[unit] = reload
	}
	rec.Files, p.Phase = p.Before, undone
	return t.save()
}

// Recover undoes the changes that a killed converge left half made. Call it before
// Write.
func (t *Tracker) Recover() error {
	var errs []error
	for _, owner := range t.Owners() {
		switch p := t.record.owner(owner).Pending; {
		case p == nil || !p.interrupted():
		case t.DryRun:
			p.Phase, t.record.Owners[owner].Files.Input = written, ""
		default:
			if err := t.undo(owner); err != nil {
				errs = append(errs, fmt.Errorf("cannot undo an interrupted change to the files of %s: %w", owner, err))
			}
		}
	}
	return errors.Join(errs...)
}
