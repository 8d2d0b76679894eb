package txn_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"portcullis/hooks/txn"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/store"
)

// part is a converger that notes its steps, and ends as it is told to.
type part struct {
	name    string
	rig     *rig
	outcome unitstate.Outcome
}

func (p *part) Part() string { return p.name }

func (p *part) Follows(kind unitstate.Kind) bool { return p.name == "inner" || !kind.FirewallOnly() }

func (p *part) Converge(_ context.Context, state *unitstate.State, _ unitstate.Kind) func() unitstate.Outcome {
	p.rig.steps <- p.name + " sees " + strings.Join(state.Spaces.Names()[1:], ",")
	return func() unitstate.Outcome {
		p.rig.steps <- p.name + " finishes"
		return p.outcome
	}
}

type guardFunc func(before, after *unitstate.State) error

func (g guardFunc) Check(_ context.Context, _ unitstate.Change, before, after *unitstate.State) error {
	return g(before, after)
}

type rig struct {
	*txn.Committer
	outer, inner *part
	steps        chan string
	out          strings.Builder
}

func newRig(t *testing.T, options store.Options) *rig {
	t.Helper()
	s, err := store.Open(filepath.Join(t.TempDir(), "state"), options)
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{steps: make(chan string, 1000)}
	r.outer, r.inner = &part{name: "outer", rig: r}, &part{name: "inner", rig: r}
	r.Committer = &txn.Committer{
		Store: s, Console: new(diag.Recorder), Out: &r.out, Convergers: []txn.Converger{r.outer, r.inner},
		InUse: func(*store.Store) ([]unitstate.Digest, error) { return nil, nil },
	}
	return r
}

func (r *rig) taken() string {
	var steps []string
	for len(r.steps) > 0 {
		steps = append(steps, <-r.steps)
	}
	return strings.Join(steps, "; ")
}

func addSpace(kind unitstate.Kind, name string) unitstate.Change {
	return unitstate.Change{Kind: kind, Reason: "add " + name, Edit: func(s *unitstate.State) error { return s.Spaces.Add(name, nil) }}
}

func TestTheKindOfAChangeDecidesWhatConverges(t *testing.T) {
	for kind, want := range map[unitstate.Kind]string{
		unitstate.Ordinary:    "outer sees x; inner sees x; inner finishes; outer finishes",
		unitstate.SetFirewall: "inner sees x; inner finishes",
		unitstate.Note:        "",
	} {
		r := newRig(t, store.Options{})
		result, err := r.Commit(t.Context(), addSpace(kind, "x"))
		if err != nil || result.Err() != nil || !result.Stored || len(result.Before.Spaces) != 0 || result.After.Commit.Kind != kind {
			t.Fatalf("%q: got %+v, %v", kind, result, err)
		}
		if got := r.taken(); got != want {
			t.Errorf("%q: the steps were %q, want %q", kind, got, want)
		}
	}
}

func TestAnErrorMeansThatNothingWasStored(t *testing.T) {
	r := newRig(t, store.Options{})
	if _, err := r.Commit(t.Context(), addSpace(unitstate.Ordinary, "Not A Name")); err == nil || r.Store.Exists() {
		t.Errorf("bad input gave %v, and made the folder: %t", err, r.Store.Exists())
	}
	refusal := errors.New("refused")
	r.Guards = []txn.Guard{guardFunc(func(before, after *unitstate.State) error {
		if len(after.Spaces) > len(before.Spaces) {
			return refusal
		}
		return nil
	})}
	if _, err := r.Commit(t.Context(), addSpace(unitstate.Ordinary, "x")); !errors.Is(err, refusal) {
		t.Errorf("got %v, want the guard's error", err)
	}
	if state, err := r.Store.Load(); err != nil || state.Commit.Generation != 0 || r.taken() != "" {
		t.Errorf("the state is %+v, %v, or something converged", state, err)
	}
}

func TestAFailedPartIsInTheResultAndInStatusUntilItSucceeds(t *testing.T) {
	r := newRig(t, store.Options{})
	badZIP := errors.New("bad ZIP")
	r.outer.outcome = unitstate.Outcome{NotInForce: syscall.ENOSPC, Refused: badZIP}
	result, err := r.Commit(t.Context(), addSpace(unitstate.Ordinary, "x"))
	if err != nil || !result.Stored || !errors.Is(result.NotInForce, syscall.ENOSPC) || !errors.Is(result.Refused, badZIP) {
		t.Fatalf("got %+v, %v", result, err)
	}
	if !strings.Contains(result.Err().Error(), "the change is stored") || !strings.Contains(r.taken(), "inner finishes") {
		t.Errorf("the error is %q, or the other part did not run", result.Err())
	}
	want := []txn.Problem{{Part: "outer", Cause: syscall.ENOSPC.Error()}}
	if got := txn.Problems(r.Store, "outer", "inner"); !slices.Equal(got, want) {
		t.Errorf("the problems are %v, want %v", got, want)
	}
	r.outer.outcome = unitstate.Outcome{}
	if err := r.Converge(t.Context(), unitstate.Sync).Err(); err != nil || txn.Problems(r.Store, "outer") != nil {
		t.Errorf("after a sync: %v, %v", err, txn.Problems(r.Store, "outer"))
	}
}

func TestAFailureBeforeTheFirstStateDoesNotPassForALostOne(t *testing.T) {
	r := newRig(t, store.Options{})
	r.outer.outcome = unitstate.Outcome{NotInForce: syscall.ENOSPC}
	result, err := r.Commit(t.Context(), unitstate.Change{Edit: func(*unitstate.State) error { return nil }})
	if err != nil || result.Stored || !errors.Is(result.NotInForce, syscall.ENOSPC) {
		t.Fatalf("got %+v, %v", result, err)
	}
	if _, err := r.Store.Load(); err != nil {
		t.Error(err)
	}
}

func TestALaterPartDoesNotWaitForAnEarlierOnesLock(t *testing.T) {
	r := newRig(t, store.Options{})
	unlock := r.Store.Locks.TryLock("outer")
	var running sync.WaitGroup
	running.Go(func() {
		if _, err := r.Commit(t.Context(), addSpace(unitstate.Ordinary, "x")); err != nil {
			t.Error(err)
		}
	})
	if got := <-r.steps + "; " + <-r.steps; got != "inner sees x; inner finishes" {
		t.Errorf("while the lock was held, the steps were %q", got)
	}
	unlock()
	if running.Wait(); !strings.HasPrefix(r.taken(), "outer sees x") {
		t.Error("the earlier part never converged")
	}
}

func TestADryRunPrintsAndStoresNothing(t *testing.T) {
	r := newRig(t, store.Options{DryRun: true})
	result, err := r.Commit(t.Context(), addSpace(unitstate.Ordinary, "x"))
	if err != nil || result.Stored || r.Store.Exists() || r.out.String() != "+ space x\n" || !strings.HasPrefix(r.taken(), "outer sees x") {
		t.Errorf("got %+v, %v, and printed %q", result, err, &r.out)
	}
}

func TestValuesThatTheHistoryHasDroppedLeaveTheDisk(t *testing.T) {
	r := newRig(t, store.Options{})
	for i := range 60 {
		_, err := r.Commit(t.Context(), unitstate.Change{Kind: unitstate.Note, Edit: func(s *unitstate.State) error {
			s.Applications["a"] = &unitstate.Application{LeaderSettings: unitstate.NewLazy(map[string]string{"k": strings.Repeat("v", 1000+i)})}
			return nil
		}})
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, dir := range []string{"blobs", "history/values"} {
		if kept, err := os.ReadDir(filepath.Join(r.Store.Dir(), dir)); err != nil || len(kept) != len(r.Store.History()) {
			t.Errorf("%s has %d files and %v, want one for each state in the history", dir, len(kept), err)
		}
	}
}
