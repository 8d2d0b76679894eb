package render

import (
	"errors"
	"fmt"
	"slices"

	"portcullis/render/service"
	"portcullis/unitstate/disk"
)

// phase is how far a trial has come. Each is stored before its work starts.
type phase string

const (
	writing phase = "writing" // the files may be any mix of old and new
	written phase = "written" // the new files are in place
	undoing phase = "undoing" // as writing, on the way back
	undone  phase = "undone"  // the earlier files are in place
)

// trial is a change to an owner's files that its services have yet to accept.
// Changes that follow before they have done so join it.
type trial struct {
	Phase phase `json:"phase"`
	// Before is the form to go back to.
	Before summary `json:"before,omitzero"`
	// Undo is what each path held, in the order in which they were changed.
	Undo []undo `json:"undo,omitempty"`
	// Debts are keyed by systemd unit.
	Debts map[string]debt `json:"reloads,omitempty"`

	// fresh means that this process began the trial, and so knows which
	// services have been given its files.
	fresh bool
}

type undo struct {
	Path string `json:"path"`
	saved
}

// debt is a reload that a trial owes.
type debt struct {
	Service service.Service `json:"service"`
	// WasUp means that it was running when its reload began, so it must end up running.
	WasUp bool `json:"was-up,omitempty"`
	Paid  bool `json:"paid,omitempty"`

	attempted bool
}

func (t *trial) interrupted() bool { return t.Phase == writing || t.Phase == undoing }

func (t *trial) over() bool {
	for _, d := range t.Debts {
		if !d.Paid {
			return false
		}
	}
	return !t.interrupted()
}

// felt reports whether a running service has noticed the trial: by a reload, or
// by the change of a tree that it reads as it goes.
func (t *trial) felt() bool {
	for _, d := range t.Debts {
		if d.attempted && d.WasUp {
			return true
		}
	}
	return slices.ContainsFunc(t.Undo, func(u undo) bool { return t.Before.Claims[u.Path].Tree })
}

func (t *trial) covers(path string) bool {
	return slices.ContainsFunc(t.Undo, func(u undo) bool { return u.Path == path })
}

// specIn returns how form wants a service treated. If form no longer names it,
// the service is not ours to start, and its URL and check, which were for our
// files, are dropped. The check stays where a failure would mean downtime.
func specIn(form summary, s service.Service) service.Service {
	if named, ok := form.Services[s.Name]; ok {
		return named
	}
	s.IfRunning, s.URL = true, ""
	if !s.Restart {
		s.Check = nil
	}
	return s
}

// try carries out steps as a trial, and makes next the owner's form.
func (l *Ledger) try(owner string, next summary, steps []step) error {
	t, err := l.begin(owner, next, steps)
	if err != nil {
		return err
	}
	if l.DryRun {
		for _, s := range steps {
			l.rehearsed[s.path] = s.want
		}
	} else if len(steps) > 0 {
		if err := l.enter(owner, account{Form: next, Trial: t}); err != nil {
			return err
		}
		if err := l.place(steps); err != nil {
			return errors.Join(err, l.undo(owner))
		}
	}
	for path, c := range next.Claims {
		c.Stamp = stamp(l.locate(path))
		next.Claims[path] = c
	}
	t.Phase = written
	l.books.Accounts[owner] = &account{Form: next, Trial: t}
	return l.save()
}

// begin returns the owner's trial, extended with how to undo steps and the reloads that they need.
func (l *Ledger) begin(owner string, next summary, steps []step) (*trial, error) {
	a := l.peek(owner)
	t := &trial{Phase: writing, Before: a.Form, Debts: map[string]debt{}, fresh: a.Trial == nil}
	if a.Trial != nil {
		for unit, d := range a.Trial.Debts {
			d.Service = specIn(next, d.Service)
			t.Debts[unit] = d
		}
		if a.Trial.Phase == written {
			t.Before, t.Undo = a.Trial.Before, slices.Clone(a.Trial.Undo)
		}
	}
	owe := func(names []string) {
		for _, name := range names {
			s := a.Form.Services[name]
			s.Name = name
			s = specIn(next, s)
			if !l.NoServices {
				t.Debts[s.Unit()] = debt{Service: s, WasUp: t.Debts[s.Unit()].WasUp}
			}
		}
	}
	for _, s := range steps {
		owe(s.services)
		if t.covers(s.path) {
			continue
		}
		earlier, err := l.keep(s)
		if err != nil {
			return nil, err
		}
		t.Undo = append(t.Undo, undo{Path: s.path, saved: earlier})
	}
	// A shared file that another owner has just changed is on trial for this one too.
	for path, c := range next.Claims {
		if !c.agrees(a.Form.Claims[path]) && l.onTrial(path, owner) {
			owe(c.Services)
		}
	}
	return t, nil
}

// onTrial reports whether path is part of a trial other than the owner's.
func (l *Ledger) onTrial(path, owner string) bool {
	for other, a := range l.books.Accounts {
		if other != owner && a.Trial != nil && a.Trial.covers(path) {
			return true
		}
	}
	return false
}

// undo puts back what the owner's trial changed. Services that may have read
// the new files are owed a reload again.
func (l *Ledger) undo(owner string) error {
	a := l.books.Accounts[owner]
	t := a.Trial
	var steps []step
	for _, u := range slices.Backward(t.Undo) {
		if err := disk.RemoveAll(spare(l.locate(u.Path))); err != nil {
			return err
		}
		if _, claimed := t.Before.Claims[u.Path]; u.Tree && !claimed {
			continue // Services may be reading it, so CleanUp removes it after their reload.
		}
		s, err := l.restoring(u.Path, u.saved)
		if err != nil {
			return err
		}
		if !s.have.meets(s.want) {
			steps = append(steps, s)
		}
	}
	if err := l.place(steps); err != nil {
		return err
	}
	for unit, d := range t.Debts {
		d.Service, d.Paid = specIn(t.Before, d.Service), t.fresh && !d.attempted
		d.Service.IfRunning = true
		t.Debts[unit] = d
	}
	a.Form, t.Phase = t.Before, undone
	return l.save()
}

// Recover undoes the changes that a killed converge left half made, so that
// Write starts from whole forms.
func (l *Ledger) Recover() error {
	var errs []error
	for _, owner := range l.Owners() {
		switch t := l.peek(owner).Trial; {
		case t == nil || !t.interrupted():
		case l.DryRun:
			t.Phase, l.books.Accounts[owner].Form.Input = written, ""
		default:
			if err := l.undo(owner); err != nil {
				errs = append(errs, fmt.Errorf("cannot undo an interrupted change to the files of %s: %w", owner, err))
			}
		}
	}
	return errors.Join(errs...)
}
