package render

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"portcullis/render/service"
)

// Manager reloads services, as *service.Systemd does. A *service.UnhealthyError means
// that the service rejects the files on disk. Any other error means that the service
// could not be asked.
type Manager interface {
	Running(context.Context, service.Service) (bool, error)
	Check(context.Context, service.Service) error
	Reload(context.Context, service.Service) error
	Probe(context.Context, service.Service) error
}

// RejectedError reports that a service rejected a file set, so the earlier files were
// restored.
type RejectedError struct {
	// Cause is the service's own error.
	Cause string
	// Harmless means that every sync tries the file set again.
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

// PendingReloads lists the services that still need a reload, each once.
func (t *Tracker) PendingReloads() []service.Service {
	var pending []service.Service
	for _, unit := range t.record.pendingUnits() {
		pending = append(pending, t.record.merged(unit))
	}
	return pending
}

// Reload checks and then reloads, once, each service that needs it. If a service is
// not healthy, its earlier files are restored and it is reloaded again. If it cannot
// be reached, its reload stays pending.
func (t *Tracker) Reload(ctx context.Context, manager Manager) error {
	r := reloader{tracker: t, manager: manager, postponed: map[string]bool{}}
	// Every check comes first, so that no service is given files that another refuses.
	for _, unit := range t.record.pendingUnits() {
		r.check(ctx, unit)
	}
	for {
		units := slices.DeleteFunc(t.record.pendingUnits(), func(unit string) bool { return r.postponed[unit] })
		if len(units) == 0 {
			return errors.Join(append(r.errs, t.save())...)
		}
		r.reload(ctx, units[0])
	}
}

func (r *record) pendingUnits() []string {
	units := map[string]bool{}
	for _, rec := range r.Owners {
		if rec.Pending == nil || rec.Pending.interrupted() {
			continue
		}
		for unit, reload := range rec.Pending.Reloads {
			if !reload.Done {
				units[unit] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(units))
}

// waitingFor lists the owners whose changes wait for a reload of unit.
func (r *record) waitingFor(unit string) []string {
	return slices.DeleteFunc(r.names(), func(owner string) bool {
		p := r.Owners[owner].Pending
		if p == nil || p.interrupted() {
			return true
		}
		reload, ok := p.Reloads[unit]
		return !ok || reload.Done
	})
}

func (r *record) editReloads(unit string, edit func(*pendingReload)) {
	for _, owner := range r.waitingFor(unit) {
		reloads := r.Owners[owner].Pending.Reloads
		reload := reloads[unit]
		edit(&reload)
		reloads[unit] = reload
	}
}

// merged returns a way to reload unit that suits every owner that waits for it.
func (r *record) merged(unit string) service.Service {
	all := service.Service{IfRunning: true}
	r.editReloads(unit, func(reload *pendingReload) {
		all.Name, all.Timeout = reload.Service.Name, max(all.Timeout, reload.Service.Timeout)
		all.Restart = all.Restart || reload.Service.Restart
		all.IfRunning = all.IfRunning && reload.Service.IfRunning && !reload.WasUp
	})
	return all
}

// reloader is one run of Tracker.Reload.
type reloader struct {
	tracker *Tracker
	manager Manager
	// postponed are the units whose reloads stay pending.
	postponed map[string]bool
	errs      []error
}

// each calls do once for each distinct URL and check that owners give for unit.
func (r *reloader) each(ctx context.Context, unit string, do func(context.Context, service.Service) error) error {
	var specs []service.Service
	r.tracker.record.editReloads(unit, func(reload *pendingReload) {
		if !slices.ContainsFunc(specs, func(s service.Service) bool {
			return s.URL == reload.Service.URL && slices.Equal(s.Check, reload.Service.Check)
		}) {
			specs = append(specs, reload.Service)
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
	if s := r.tracker.record.merged(unit); s.IfRunning && s.Name != "" {
		if up, err := r.manager.Running(ctx, s); err == nil && !up {
			return
		}
	}
	err := r.each(ctx, unit, r.manager.Check)
	if _, unhealthy := errors.AsType[*service.UnhealthyError](err); unhealthy && r.reject(unit, err, true) {
		// The earlier files are back, and must pass too if a reload is still pending.
		r.check(ctx, unit)
	} else if err != nil {
		r.postpone(unit, err)
	}
}

// reload always makes progress: it finishes unit's reload, postpones it, or rejects
// the changes that wait for it.
func (r *reloader) reload(ctx context.Context, unit string) {
	s := r.tracker.record.merged(unit)
	up, err := r.manager.Running(ctx, s)
	if err == nil && !up && s.IfRunning {
		if len(r.unconfirmed(unit)) > 0 {
			r.tracker.Warn("service %q is not running under systemd, so it was not reloaded; it reads the new files when it next starts", s.Name)
		}
		r.finish(unit)
		return
	}
	if err == nil {
		r.tracker.record.editReloads(unit, func(reload *pendingReload) { reload.WasUp, reload.attempted = reload.WasUp || up, true })
		// New files are loaded only once the attempt is recorded. Restored files are loaded
		// even if it cannot be, as on a full disk.
		if saveErr := r.tracker.save(); len(r.unconfirmed(unit)) > 0 {
			err = saveErr
		}
	}
	if err == nil {
		err = r.reloadAndProbe(ctx, unit, s)
	}
	_, unhealthy := errors.AsType[*service.UnhealthyError](err)
	switch {
	case err == nil:
		r.finish(unit)
	case !unhealthy:
		r.postpone(unit, err)
	case !r.reject(unit, err, !up):
		r.restart(ctx, unit, s, err)
	}
}

func (r *reloader) reloadAndProbe(ctx context.Context, unit string, s service.Service) error {
	if err := r.manager.Reload(ctx, s); err != nil {
		return err
	}
	return r.each(ctx, unit, r.manager.Probe)
}

// restart is the last resort for a service that is still unhealthy after a reload of
// its earlier files. It is skipped unless a check says that the service would start.
func (r *reloader) restart(ctx context.Context, unit string, s service.Service, err error) {
	if !s.Restart && r.checked(unit) && r.each(ctx, unit, r.manager.Check) == nil {
		s.Restart = true
		err = r.reloadAndProbe(ctx, unit, s)
	}
	if _, unhealthy := errors.AsType[*service.UnhealthyError](err); err != nil && !unhealthy {
		r.postpone(unit, err)
		return
	}
	if err != nil {
		r.errs = append(r.errs, fmt.Errorf("even with the earlier files, %w\nsee: systemctl status %s", err, s.Name))
		if up, err := r.manager.Running(ctx, s); err == nil && !up {
			// Trying again now costs nothing, and may bring it up.
			for _, owner := range r.tracker.record.waitingFor(unit) {
				if rejected := r.tracker.record.Owners[owner].Rejection; rejected != nil {
					rejected.Harmless = true
				}
			}
		}
	}
	r.finish(unit)
}

// checked reports whether unit has a check. Without one, a restart could turn
// a service that refuses to reload, but serves, into one that is down.
func (r *reloader) checked(unit string) bool {
	found := false
	r.tracker.record.editReloads(unit, func(reload *pendingReload) { found = found || len(reload.Service.Check) > 0 })
	return found
}

func (r *reloader) finish(unit string) {
	r.tracker.record.editReloads(unit, func(reload *pendingReload) { reload.Done = true })
	_ = r.tracker.save() // Reload's last save reports a failure; at worst the reload is repeated.
}

func (r *reloader) postpone(unit string, err error) {
	r.postponed[unit] = true
	r.errs = append(r.errs, fmt.Errorf("service %q has not been reloaded: %w\nthe reload stays pending; make it with: portcullis sync", r.tracker.record.merged(unit).Name, err))
}

// unconfirmed lists the owners that wait for unit with their new files in place.
func (r *reloader) unconfirmed(unit string) []string {
	return slices.DeleteFunc(r.tracker.record.waitingFor(unit), func(owner string) bool { return r.tracker.record.Owners[owner].Pending.Phase != written })
}

// reject restores the files from before the changes that wait for unit, and reports
// whether there were any such changes.
func (r *reloader) reject(unit string, cause error, harmless bool) bool {
	unconfirmed := r.unconfirmed(unit)
	for _, owner := range unconfirmed {
		rec := r.tracker.record.Owners[owner]
		rec.Rejection = &rejection{Input: rec.Files.Input, Content: rec.Files.content(), Cause: cause.Error(), Harmless: harmless && !rec.Pending.noticed()}
		rec.Pending.Phase = undoing
	}
	_ = r.tracker.save() // The files must be restored even if this fails. undo saves again, and reports the error.
	for _, owner := range unconfirmed {
		rejection := r.tracker.Rejection(owner)
		if err := r.tracker.undo(owner); err != nil {
			rejection = fmt.Errorf("%w\nputting the earlier files back failed: %w\nfix the cause, then run: portcullis sync", cause, err)
		}
		r.errs = append(r.errs, NotInForce(owner, rejection))
	}
	return len(unconfirmed) > 0
}
