package store_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"portcullis/unitstate"
	"portcullis/unitstate/store"
)

func openStore(t testing.TB, dir string) *store.Store {
	t.Helper()
	st, err := store.Open(dir, store.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, st.Close()) })
	return st
}

func addSpace(st *store.Store, name string) error {
	_, err := st.Update(context.Background(), unitstate.Change{Reason: "add " + name, Edit: func(s *unitstate.State) error { return s.Spaces.Add(name, nil) }})
	return err
}

func TestEveryConcurrentUpdateLands(t *testing.T) {
	const writers = 60
	dir := filepath.Join(t.TempDir(), "state")
	var wg sync.WaitGroup
	for i := range writers {
		st := openStore(t, dir)
		wg.Go(func() {
			if err := addSpace(st, fmt.Sprint("s", i)); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	st := openStore(t, dir)
	state, err := st.Load()
	must(t, err)
	if len(state.Spaces) != writers || state.Commit.Generation != writers {
		t.Errorf("%d spaces in generation %d, want %d", len(state.Spaces), state.Commit.Generation, writers)
	}
	if history := st.History(); len(history) != 50 || history[49].Commit != state.Commit {
		t.Errorf("the history has %d states, want the last 50", len(history))
	}
}

func TestUpdateStoresNothingUnlessItChangesSomething(t *testing.T) {
	st := openStore(t, t.TempDir())
	must(t, addSpace(st, "one"))
	stamp := st.Stamp()
	_, err := st.Update(t.Context(), unitstate.Change{Reason: "nothing", Edit: func(*unitstate.State) error { return nil }})
	must(t, err)
	refused := errors.New("refused")
	if _, err := st.Update(t.Context(), unitstate.Change{Reason: "half", Edit: func(s *unitstate.State) error { clear(s.Spaces); return refused }}); !errors.Is(err, refused) {
		t.Errorf("got %v, want the callback's error", err)
	}
	dryRun, err := store.Open(st.Dir(), store.Options{DryRun: true})
	must(t, err)
	must(t, addSpace(dryRun, "two"))
	if st.Stamp() != stamp {
		t.Error("something was stored")
	}
	if must(t, addSpace(st, "two")); st.Stamp() == stamp {
		t.Error("the stamp missed a commit")
	}
}

func TestCollectKeepsWhatIsReferredToOrBeingAdded(t *testing.T) {
	dir := t.TempDir()
	st, other := openStore(t, dir), openStore(t, dir)
	put := func(s *store.Store, content string) unitstate.Digest {
		digest, err := s.Blobs.Put([]byte(content))
		must(t, err)
		return digest
	}
	inHistory, inState, inRecord, inFlight := put(st, "a"), put(st, "b"), put(st, "c"), put(other, "d")
	for _, digest := range []unitstate.Digest{inHistory, inState} {
		_, err := st.Update(t.Context(), unitstate.Change{Reason: "load", Edit: func(s *unitstate.State) error { s.Firewall.Policy.Digest = digest; return nil }})
		must(t, err)
	}
	inUse := func(*store.Store) ([]unitstate.Digest, error) { return []unitstate.Digest{inRecord}, nil }
	// Text that happens to hold a digest is no reference.
	must(t, addSpace(st, "a"+string(inFlight)))
	must(t, st.Collect(inUse))
	_, err := st.Blobs.Get(inFlight)
	must(t, err)

	must(t, other.Close())
	must(t, st.Collect(inUse))
	for digest, want := range map[unitstate.Digest]bool{inHistory: true, inState: true, inRecord: true, inFlight: false} {
		if _, err := st.Blobs.Get(digest); (err == nil) != want {
			t.Errorf("blob %s: %v, want kept: %v", digest.Short(), err, want)
		}
	}
}

func TestWaitingForALockNamesItsHolderAndCanBeGivenUp(t *testing.T) {
	dir := t.TempDir()
	holder := openStore(t, dir)
	unlock, err := holder.Locks.LockAs(t.Context(), "hook", "deploy web")
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var told store.Holder
	waiter, err := store.Open(dir, store.Options{Waiting: func(_ string, who store.Holder) { told = who; cancel() }})
	must(t, err)
	if _, err := waiter.Locks.Lock(ctx, "hook"); !errors.Is(err, context.Canceled) || told != (store.Holder{Command: "deploy web", PID: os.Getpid()}) {
		t.Errorf("got %v, and was told %q", err, told)
	}
	unlock()
	unlock, err = openStore(t, dir).Locks.Lock(t.Context(), "hook")
	must(t, err)
	unlock()
}

// No change to the state file may pass for another state, or for none.
func FuzzLoad(f *testing.F) {
	st := openStore(f, f.TempDir())
	must(f, addSpace(st, "one"))
	path := filepath.Join(st.Dir(), "state.json")
	sound, err := os.ReadFile(path)
	must(f, err)
	for _, seed := range []string{string(sound), "", "{}", "null", string(sound[:len(sound)/2]), strings.Replace(string(sound), `"one"`, `"onf"`, 1)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		must(t, os.WriteFile(path, file, 0o600))
		if state, err := openStore(t, st.Dir()).Load(); err == nil && (len(state.Spaces) != 1 || state.Spaces.Check("one") != nil) {
			t.Errorf("%q was read as %+v", file, state)
		}
	})
}

func TestEveryLoadIsOfTheFileAsItIsNow(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	st := openStore(t, dir)
	spaces := func() string {
		state, err := st.Load()
		must(t, err)
		defer clear(state.Spaces) // it is the caller's to change
		return strings.Join(state.Spaces.Names(), " ")
	}
	for _, step := range [][2]string{{"one", "alpha one"}, {"two", "alpha one two"}} {
		must(t, addSpace(openStore(t, dir), step[0]))
		for range 3 {
			if got := spaces(); got != step[1] {
				t.Fatalf("loaded spaces %q, want %q", got, step[1])
			}
		}
	}

	path := filepath.Join(dir, "state.json")
	file, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, []byte(strings.Replace(string(file), `"two"`, `"owt"`, 1)), 0o600))
	must(t, os.Chtimes(path, time.Time{}, time.Now().Add(time.Second))) // the kernel's clock for files may not have ticked
	if _, err := st.Load(); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("loading a file that was damaged since the last load: %v", err)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
