package subordinate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"portcullis/hooks/follow"
	"portcullis/hooks/juju"
	"portcullis/hooks/juju/controller"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate/diag"
)

const (
	// lookInterval is how soon the service sees that a hook has made a unit here the leader.
	lookInterval = time.Second
	// patience is how many polls in a row must fail before the other units hear
	// of it, so that a controller's restart costs no hook.
	patience = 3
)

// watch is the service. It runs until it is told to stop.
func watch(c *cmdline.Call) error {
	ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM)
	defer stop()
	return host.Use(host.OptionsOf(c), func(h *host.Host) error {
		var running sync.WaitGroup
		defer running.Wait()
		running.Go(func() { h.Follower.WatchEndpoints(ctx) })

		s := &scheduler{juju: h.Adopter.Juju, console: c.Console, readers: map[string]*reader{}}
		failures := follow.Failures{Console: c.Console}
		for wait := time.Duration(0); follow.Sleep(ctx, wait); {
			var err error
			wait, err = s.step(ctx)
			failures.Report(ctx, err)
		}
		return nil
	})
}

// scheduler keeps a reader for each application whose leader is on this machine: as a rule, none or one.
type scheduler struct {
	juju    juju.Juju
	console diag.Console
	readers map[string]*reader
}

// step makes the polls that are due, and returns the time until it should be called again.
func (s *scheduler) step(ctx context.Context) (time.Duration, error) {
	m, err := loadMachine(s.juju.Root)
	if err != nil {
		return lookInterval, err
	}
	for app, r := range s.readers {
		if m.Leaders[app].Term != r.term {
			r.poller.Close()
			delete(s.readers, app)
		}
	}
	wait := lookInterval
	for app, leader := range m.Leaders {
		r := s.readers[app]
		if r == nil {
			r = &reader{term: leader.Term, since: time.Now(), log: follow.Failures{Console: s.console}}
			s.readers[app] = r
		}
		if r.poller.Wait(leader.User, leader.Interval) == 0 {
			r.log.Report(ctx, s.poll(ctx, m, app, r))
		}
		wait = min(wait, r.poller.Wait(leader.User, leader.Interval))
	}
	return wait, nil
}

// poll reads the model, and runs the leader's hook if there is anything new to tell it.
func (s *scheduler) poll(ctx context.Context, m *machine, app string, r *reader) error {
	leader := m.Leaders[app]
	var encoded string
	model, err := r.poller.Poll(ctx, func() (controller.Target, error) {
		agent, err := controller.ReadAgent(s.juju.Root)
		return agent.Target, err
	}, leader.User)
	if err == nil {
		encoded, err = encodeModel(model)
	}
	next, isNews := r.note(encoded, err, time.Now())
	if !isNews || ctx.Err() != nil {
		return err
	}
	if writeErr := m.writeJSON(reportFile(app), next); writeErr != nil {
		return writeErr
	}
	// There is no time limit, since a call that was given up would still be queued in the agent.
	var said strings.Builder
	status, execErr := s.juju.Pass(ctx, juju.Call{
		Names: juju.Runners(), Args: []string{leader.Unit, "JUJU_DISPATCH_PATH=hooks/" + modelRead + " ./dispatch"}, Stderr: &said,
	})
	switch {
	case execErr != nil:
	case status != 0:
		execErr = fmt.Errorf("cannot hand the model to %s: %s", leader.Unit, strings.TrimSpace(said.String()))
	default:
		r.told = next
	}
	return errors.Join(err, execErr)
}

// reader polls for one term of a leader.
type reader struct {
	term   string
	poller controller.Poller
	log    follow.Failures

	told     report    // the last that the leader's hook took
	since    time.Time // when the model was last read, or else the term began
	failures int       // in a row
}

// note takes the outcome of a poll, and returns the report on it, with whether the leader needs to hear it.
func (r *reader) note(model string, err error, now time.Time) (report, bool) {
	if err == nil {
		r.since, r.failures = now, 0
		return report{Model: model}, r.told != report{Model: model}
	}
	r.failures++
	next := report{Error: oneLine(err), Since: r.since}
	return next, next != r.told && (r.told.Model == "" || r.failures >= patience)
}
