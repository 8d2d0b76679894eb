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

// Watch polls the controller until ctx ends, and follows each change of the model
// after request's. Every failure is a warning, and leaves the last rules in force.
func (f *Follower) Watch(ctx context.Context, locate controller.Locate, user controller.User, interval time.Duration, request Request) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { f.WatchEndpoints(ctx) }) // apart, so that a long hook delays no exposure

	var poller controller.Poller
	defer poller.Close()
	request.Listed = nil
	failures := Failures{Console: f.Committer.Console}
	for Sleep(ctx, poller.Wait(user, interval)) {
		next := request
		var err error
		if next.Model, err = poller.Poll(ctx, locate, user); err == nil && !reflect.DeepEqual(next.Model, request.Model) {
			if err = f.FollowChange(ctx, next); err == nil {
				request = next
			}
		}
		failures.Report(ctx, err)
	}
}

// FollowChange is Follow, with the warnings that are new.
func (f *Follower) FollowChange(ctx context.Context, request Request) error {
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
