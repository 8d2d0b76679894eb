package render

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"portcullis/render/service"
)

// Manager reloads services. A *service.UnhealthyError is its verdict against
// the files on disk; any other error is no verdict. *service.Systemd is one.
type Manager interface {
	Running(context.Context, service.Service) (bool, error)
	Check(context.Context, service.Service) error
	Reload(context.Context, service.Service) error
	Probe(context.Context, service.Service) error
}

// RejectedError is a form that a service would not run on, and that was taken back.
type RejectedError struct {
	// Cause is the service's own error.
	Cause string
	// Harmless means that every sync tries the form again.
	Harmless bool
}

func (e *RejectedError) Error() string {
	command := "portcullis sync --retry"
	if e.Harmless {
		command = "portcullis sync"
	}
	return fmt.Sprintf("%s\nthe earlier files stay in place; correct the change, or fix the cause and run: %s", e.Cause, command)
}

// NotInForce says whose files an error is about.
func NotInForce(owner string, err error) error {
	return fmt.Errorf("the new files of %s are not in force: %w", owner, err)
}

// Owed lists the services that are owed a reload, each once.
func (l *Ledger) Owed() []service.Service {
	var owed []service.Service
	for _, unit := range l.owedUnits() {
		owed = append(owed, l.merged(unit))
	}
	return owed
}

// Reload checks and then reloads each service that is owed it, once. If one is
// not healthy, the files that it was given are taken back and it is reloaded
// again. If one cannot be reached, its reload stays owed.
func (l *Ledger) Reload(ctx context.Context, manager Manager) error {
	r := reloader{Ledger: l, manager: manager, stuck: map[string]bool{}}
	// Every check comes first, so that no service is given files that another refuses.
	for _, unit := range l.owedUnits() {
		r.check(ctx, unit)
	}
	for {
		units := slices.DeleteFunc(l.owedUnits(), func(unit string) bool { return r.stuck[unit] })
		if len(units) == 0 {
			return errors.Join(append(r.errs, l.save())...)
		}
		r.reload(ctx, units[0])
	}
}

func (l *Ledger) owedUnits() []string {
	units := map[string]bool{}
	for _, a := range l.books.Accounts {
		if a.Trial == nil || a.Trial.interrupted() {
			continue
		}
		for unit, d := range a.Trial.Debts {
			if !d.Paid {
				units[unit] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(units))
}

// debtors lists the owners that owe unit a reload.
func (l *Ledger) debtors(unit string) []string {
	return slices.DeleteFunc(l.Owners(), func(owner string) bool {
		t := l.books.Accounts[owner].Trial
		if t == nil || t.interrupted() {
			return true
		}
		d, ok := t.Debts[unit]
		return !ok || d.Paid
	})
}

func (l *Ledger) editDebts(unit string, edit func(*debt)) {
	for _, owner := range l.debtors(unit) {
		debts := l.books.Accounts[owner].Trial.Debts
		d := debts[unit]
		edit(&d)
		debts[unit] = d
	}
}

// merged returns one way to reload unit that serves all its debtors.
func (l *Ledger) merged(unit string) service.Service {
	all := service.Service{IfRunning: true}
	l.editDebts(unit, func(d *debt) {
		all.Name, all.Timeout = d.Service.Name, max(all.Timeout, d.Service.Timeout)
		all.Restart = all.Restart || d.Service.Restart
		all.IfRunning = all.IfRunning && d.Service.IfRunning && !d.WasUp
	})
	return all
}

// reloader is one run of Ledger.Reload.
type reloader struct {
	*Ledger
	manager Manager
	// stuck are the units whose reloads stay owed.
	stuck map[string]bool
	errs  []error
}

// each calls do once for each different way in which the debtors of unit describe it.
func (r *reloader) each(ctx context.Context, unit string, do func(context.Context, service.Service) error) error {
	var specs []service.Service
	r.editDebts(unit, func(d *debt) {
		if !slices.ContainsFunc(specs, func(s service.Service) bool {
			return s.URL == d.Service.URL && slices.Equal(s.Check, d.Service.Check)
		}) {
			specs = append(specs, d.Service)
		}
	})
	for _, s := range specs {
		if err := do(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// check runs the checks of a service that is going to be reloaded.
func (r *reloader) check(ctx context.Context, unit string) {
	if s := r.merged(unit); s.IfRunning && s.Name != "" {
		if up, err := r.manager.Running(ctx, s); err == nil && !up {
			return
		}
	}
	err := r.each(ctx, unit, r.manager.Check)
	if _, unhealthy := errors.AsType[*service.UnhealthyError](err); unhealthy && r.reject(unit, err, true) {
		// The files are now other ones, which matters if the reload is still owed.
		r.check(ctx, unit)
	} else if err != nil {
		r.postpone(unit, err)
	}
}

// reload leaves unit paid, stuck, or with fewer owners on trial.
func (r *reloader) reload(ctx context.Context, unit string) {
	s := r.merged(unit)
	up, err := r.manager.Running(ctx, s)
	if err == nil && !up && s.IfRunning {
		if len(r.suspects(unit)) > 0 {
			r.Warn("service %q is not running under systemd, so it was not reloaded; it reads the new files when it next starts", s.Name)
		}
		r.pay(unit)
		return
	}
	if err == nil {
		r.editDebts(unit, func(d *debt) { d.WasUp, d.attempted = d.WasUp || up, true })
		// New files wait for the record. Bringing a service back does not, even on a full disk.
		if saveErr := r.save(); len(r.suspects(unit)) > 0 {
			err = saveErr
		}
	}
	if err == nil {
		err = r.cycle(ctx, unit, s)
	}
	_, unhealthy := errors.AsType[*service.UnhealthyError](err)
	switch {
	case err == nil:
		r.pay(unit)
	case !unhealthy:
		r.postpone(unit, err)
	case !r.reject(unit, err, !up):
		r.lastResort(ctx, unit, s, err)
	}
}

func (r *reloader) cycle(ctx context.Context, unit string, s service.Service) error {
	if err := r.manager.Reload(ctx, s); err != nil {
		return err
	}
	return r.each(ctx, unit, r.manager.Probe)
}

// lastResort restarts a service that a reload of its earlier files did not
// bring back, unless its check says that it would not start.
func (r *reloader) lastResort(ctx context.Context, unit string, s service.Service, err error) {
	if !s.Restart && r.checked(unit) && r.each(ctx, unit, r.manager.Check) == nil {
		s.Restart = true
		err = r.cycle(ctx, unit, s)
	}
	if _, unhealthy := errors.AsType[*service.UnhealthyError](err); err != nil && !unhealthy {
		r.postpone(unit, err)
		return
	}
	if err != nil {
		r.errs = append(r.errs, fmt.Errorf("even with the earlier files, %w\nsee: systemctl status %s", err, s.Name))
		if up, err := r.manager.Running(ctx, s); err == nil && !up {
			// Trying again now costs nothing, and may bring it up.
			for _, owner := range r.debtors(unit) {
				if h := r.books.Accounts[owner].Hold; h != nil {
					h.Harmless = true
				}
			}
		}
	}
	r.pay(unit)
}

// checked reports whether unit has a check. Without one, a restart could turn
// a service that refuses to reload, but serves, into one that is down.
func (r *reloader) checked(unit string) bool {
	found := false
	r.editDebts(unit, func(d *debt) { found = found || len(d.Service.Check) > 0 })
	return found
}

func (r *reloader) pay(unit string) {
	r.editDebts(unit, func(d *debt) { d.Paid = true })
	_ = r.save() // Reload's last save reports a failure; at worst the reload is repeated.
}

func (r *reloader) postpone(unit string, err error) {
	r.stuck[unit] = true
	r.errs = append(r.errs, fmt.Errorf("service %q has not been reloaded: %w\nthe reload stays owed; make it with: portcullis sync", r.merged(unit).Name, err))
}

// suspects lists the debtors of unit whose new files are in place.
func (r *reloader) suspects(unit string) []string {
	return slices.DeleteFunc(r.debtors(unit), func(owner string) bool { return r.books.Accounts[owner].Trial.Phase != written })
}

// reject takes back the new files that unit was to read, and reports whether there were any.
func (r *reloader) reject(unit string, cause error, harmless bool) bool {
	suspects := r.suspects(unit)
	for _, owner := range suspects {
		a := r.books.Accounts[owner]
		a.Hold = &hold{Input: a.Form.Input, Content: a.Form.content(), Cause: cause.Error(), Harmless: harmless && !a.Trial.felt()}
		a.Trial.Phase = undoing
	}
	_ = r.save() // The service matters more than the record: undo saves it again, and reports.
	for _, owner := range suspects {
		rejection := r.Held(owner)
		if err := r.undo(owner); err != nil {
			rejection = fmt.Errorf("%w\nputting the earlier files back failed: %w\nfix the cause, then run: portcullis sync", cause, err)
		}
		r.errs = append(r.errs, NotInForce(owner, rejection))
	}
	return len(suspects) > 0
}
