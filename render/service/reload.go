package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

const (
	pollInterval = 100 * time.Millisecond
	// A reload is "done" once its signal is sent, so the service is watched for
	// minWatch more, and for up to maxWatch while it has yet to start new workers.
	minWatch = time.Second
	maxWatch = 5 * time.Second
)

// state is what systemd says of a unit.
type state struct {
	active, sub, result string
	oneshot             bool
	// stale means that the unit's file has changed since systemd read it.
	stale         bool
	pid, restarts uint32
}

func (st state) running() bool {
	return st.active == "active" || st.active == "reloading" || st.active == "refreshing"
}

// finished reports whether the unit is a oneshot that has succeeded.
func (st state) finished() bool {
	return st.oneshot && st.active == "inactive" && st.result == "success"
}

func (m *Systemd) state(ctx context.Context, s Service) (state, error) {
	var st state
	err := m.call(ctx, s, func(ctx context.Context) error {
		all, err := m.conn.GetAllPropertiesContext(ctx, s.Unit())
		st.active, _ = all["ActiveState"].(string)
		st.sub, _ = all["SubState"].(string)
		st.result, _ = all["Result"].(string)
		st.stale, _ = all["NeedDaemonReload"].(bool)
		st.pid, _ = all["MainPID"].(uint32)
		st.restarts, _ = all["NRestarts"].(uint32)
		st.oneshot = all["Type"] == "oneshot"
		return err
	})
	return st, err
}

// Running reports whether systemd runs the service, or is starting it. On a
// machine without systemd it runs none.
func (m *Systemd) Running(ctx context.Context, s Service) (bool, error) {
	if !booted() {
		return false, nil
	}
	st, err := m.state(ctx, s)
	return st.running() || st.active == "activating", err
}

// Reload makes the service read its files, and returns once it has stayed up.
// It restarts one that asks for that or cannot reload, and starts one that is
// stopped. An *UnhealthyError means that the service may now be down.
func (m *Systemd) Reload(ctx context.Context, s Service) error {
	before, err := m.state(ctx, s)
	if err != nil {
		return err
	}
	if before.stale {
		if err := m.call(ctx, s, m.conn.ReloadContext); err != nil {
			return err
		}
	}
	// A second reload would only queue behind one that hangs.
	restart := s.Restart || !before.running() || before.active == "reloading" && slices.Contains(m.hung, s.Unit())
	err = m.attempt(ctx, s, restart, before)
	var unhealthy *UnhealthyError
	if restart || !errors.As(err, &unhealthy) {
		return err
	}
	if after, stateErr := m.state(ctx, s); stateErr != nil || after.running() {
		return err
	}
	// The reload killed it. A start may yet work (apache cannot narrow a Listen
	// address while it holds the wide one), and if not, it says why in the
	// journal, where a reload only tells the service's own log file.
	return m.attempt(ctx, s, true, state{})
}

// attempt runs one job and watches what follows.
func (m *Systemd) attempt(ctx context.Context, s Service, restart bool, before state) error {
	began, verb, enqueue := time.Now(), "restart", m.conn.RestartUnitContext
	var workers []string
	if !restart {
		verb, enqueue, workers = "reload", m.conn.ReloadOrRestartUnitContext, children(before.pid)
	}
	// This clears the start limit, which would refuse a sixth start in ten seconds.
	// It fails for a unit that is not loaded; a failure that matters recurs below.
	_ = m.call(ctx, s, func(ctx context.Context) error { return m.conn.ResetFailedUnitContext(ctx, s.Unit()) })

	done := make(chan string, 1) // The library sends while it holds a lock.
	err := m.call(ctx, s, func(ctx context.Context) error {
		_, err := enqueue(ctx, s.Unit(), "replace", done)
		return err
	})
	if err == nil {
		err = m.await(ctx, s, verb, done)
	}
	if err == nil {
		err = m.watch(ctx, s, verb, workers)
	}
	var unhealthy *UnhealthyError
	if errors.As(err, &unhealthy) {
		unhealthy.Output = journal(ctx, s.Unit(), began)
	}
	return err
}

// await waits for a job's result, which is the only place where its failure shows.
func (m *Systemd) await(ctx context.Context, s Service, verb string, done <-chan string) error {
	deadline := time.After(s.timeout())
	for {
		select {
		case result := <-done:
			switch result {
			case "done":
				return nil
			case "canceled":
				return fmt.Errorf("another request to systemd cancelled the %s", verb)
			}
			return &UnhealthyError{Service: s.Name, Cause: fmt.Sprintf("did not %s (%s)", verb, result)}
		case <-deadline:
			if _, err := m.state(ctx, s); err != nil {
				return err
			}
			m.hung = append(m.hung, s.Unit())
			return &UnhealthyError{Service: s.Name, Cause: fmt.Sprintf("did not %s in %v", verb, s.timeout())}
		case <-time.After(time.Second):
			// If systemd still answers, it is only the service that is slow.
			if _, err := m.state(ctx, s); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// watch confirms that a service stays up. workers are its children from before a reload.
func (m *Systemd) watch(ctx context.Context, s Service, verb string, workers []string) error {
	began := time.Now()
	for {
		st, err := m.state(ctx, s)
		if err != nil || st.finished() {
			return err
		}
		if err := st.health(s, verb); err != nil {
			return err
		}
		renewed := len(workers) == 0 || slices.ContainsFunc(children(st.pid), func(pid string) bool {
			return !slices.Contains(workers, pid)
		})
		if waited := time.Since(began); waited >= maxWatch || waited >= minWatch && renewed {
			return nil
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

// health returns an *UnhealthyError if a service that should be up is not.
func (st state) health(s Service, verb string) error {
	switch {
	case !st.running() && !st.finished():
		return &UnhealthyError{Service: s.Name, Cause: fmt.Sprintf("stopped after its %s (%s, %s)", verb, st.sub, st.result)}
	case st.restarts > 0:
		return &UnhealthyError{Service: s.Name, Cause: "crashed after its " + verb}
	}
	return nil
}

// children lists a process's children, or nothing where the kernel does not say.
func children(pid uint32) []string {
	list, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))
	return strings.Fields(string(list))
}

func pause(ctx context.Context) error {
	select {
	case <-time.After(pollInterval):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
