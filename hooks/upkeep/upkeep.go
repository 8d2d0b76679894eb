// Package upkeep repairs a machine: sync brings it into line with the state, and
// restore brings back a state that is damaged.
package upkeep

import (
	"context"
	"errors"
	"fmt"

	"portcullis/hooks"
	"portcullis/hooks/adopt"
	"portcullis/hooks/follow"
	"portcullis/hooks/report"
	"portcullis/hooks/txn"
	"portcullis/render/firewall"
	"portcullis/unitstate"
	"portcullis/unitstate/store"
)

// Upkeep holds the parts that have something to repair.
type Upkeep struct {
	Committer *txn.Committer
	Runner    *hooks.Runner
	Adopter   *adopt.Adopter
	Follower  *follow.Follower
	Firewall  *firewall.Admin
}

// Sync brings the machine into line with the state, repairs drift, and removes
// what killed commands left behind. With nothing to do it writes nothing. kind
// is unitstate.Sync or unitstate.SyncRetry. It reports whether it changed the
// state, a file, a service or the firewall.
func (u Upkeep) Sync(ctx context.Context, kind unitstate.Kind) (changed bool, err error) {
	state, err := u.Committer.Store.Load()
	if err != nil {
		return false, err
	}
	if state.Commit.Generation == 0 {
		u.Committer.Console.Note("nothing to do: no state is stored in %s", u.Committer.Store.Dir())
		return false, u.Committer.Collect()
	}
	err = errors.Join(
		u.Firewall.WatchUnconfirmed(ctx, state), // first, since somebody may be locked out
		u.Adopter.Refresh(ctx, state),
	)
	timerChanged := make(chan bool, 1)
	go func() { timerChanged <- hooks.KeepTimer(ctx, u.Runner, true) }() // it only waits for systemd
	outcome := u.Committer.Converge(ctx, kind)
	err = errors.Join(err, outcome.Err(), u.Follower.RefreshEndpoints(ctx), u.Firewall.RefreshNames(ctx, state), u.Runner.Tidy(), u.Committer.Collect())
	rescheduled := <-timerChanged
	now, loadErr := u.Committer.Store.Load()
	return outcome.Changed || rescheduled || loadErr == nil && now.Commit != state.Commit, err
}

// Restore brings back the state and the records that are damaged, and converges
// on them. Large things are stored only once, so it names those that the
// operator must give again.
func (u Upkeep) Restore(ctx context.Context) (store.Restored, error) {
	s := u.Committer.Store
	done, err := u.Committer.Restore(ctx)
	if err != nil {
		return done, err
	}
	state, err := s.Load()
	if err != nil {
		return done, err
	}
	if done.Any() && !s.DryRun() {
		_, err = u.Sync(ctx, unitstate.Sync)
	}
	for _, lost := range report.LostCopies(s, state) {
		err = errors.Join(err, fmt.Errorf("%s, and has no second; give it again with: %s", lost.Text, lost.Fix))
	}
	return done, err
}
