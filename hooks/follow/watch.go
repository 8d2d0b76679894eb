package follow

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"portcullis/hooks/juju/controller"
	"portcullis/unitstate/diag"
)

// endpointsInterval is how often the agent's log is looked at. The look costs Juju nothing.
const endpointsInterval = time.Second

// Source says where the controller is now, and whom to log in as.
type Source func() (controller.Target, controller.User, error)

// Watch polls the controller until ctx ends, and follows each change of the model
// after request's. Every failure is a warning, and leaves the last rules in force.
func (f *Follower) Watch(ctx context.Context, source Source, interval time.Duration, request Request) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { f.WatchEndpoints(ctx) }) // apart, so that a long hook delays no exposure

	var poller controller.Poller
	defer poller.Close()
	request.Listed = nil
	poll := func() (time.Duration, error) {
		target, user, err := source()
		if err != nil {
			return interval, err
		}
		next := request
		if next.Model, err = poller.Poll(ctx, target, user); err == nil && !reflect.DeepEqual(next.Model, request.Model) {
			if err = f.followChange(ctx, next); err == nil {
				request = next
			}
		}
		return poller.Wait(user, interval), err
	}
	failures := Failures{Console: f.Committer.Console}
	for wait := time.Duration(0); Sleep(ctx, wait); {
		var err error
		wait, err = poll()
		failures.Report(ctx, err)
	}
}

// followChange is Follow, with the warnings that are new.
func (f *Follower) followChange(ctx context.Context, request Request) error {
	result, err := f.Follow(ctx, request)
	if result.Stored {
		given := Warnings(result.Before)
		diag.WarnAll(f.Committer.Console, slices.DeleteFunc(Warnings(result.After), func(w string) bool { return slices.Contains(given, w) }))
	}
	return err
}

// WatchEndpoints calls RefreshEndpoints until ctx ends.
func (f *Follower) WatchEndpoints(ctx context.Context) {
	const afterFailure = 30 * time.Second
	failures := Failures{Console: f.Committer.Console}
	for wait := endpointsInterval; Sleep(ctx, wait); {
		err := f.RefreshEndpoints(ctx)
		if failures.Report(ctx, err); err != nil {
			wait = min(2*wait, afterFailure)
		} else {
			wait = endpointsInterval
		}
	}
}

// Failures warns of the errors of a step that is repeated, without repeating itself.
type Failures struct {
	Console diag.Console
	last    string
}

// Report takes the outcome of one more try. An error that comes of ctx ending is none.
func (f *Failures) Report(ctx context.Context, err error) {
	switch {
	case err == nil:
		f.last = ""
	case ctx.Err() == nil && err.Error() != f.last:
		f.last = err.Error()
		f.Console.Warn("%s; the last rules stay", f.last)
	}
}

// Sleep waits that long, and reports false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
