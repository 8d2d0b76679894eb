package unitstate_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"portcullis/unitstate"
)

func openStore(t testing.TB, dir string) *unitstate.Store {
	t.Helper()
	store, err := unitstate.Open(dir)
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

func addSpace(store *unitstate.Store, name string) error {
	_, err := store.Update(context.Background(), "add "+name, func(s *unitstate.State) error { return s.Spaces.Add(name, nil) })
	return err
}

func TestEveryConcurrentUpdateLands(t *testing.T) {
	const writers = 60
	dir := filepath.Join(t.TempDir(), "state")
	var wg sync.WaitGroup
	for i := range writers {
		store := openStore(t, dir)
		wg.Go(func() {
			if err := addSpace(store, fmt.Sprint("s", i)); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	store := openStore(t, dir)
	state, err := store.Load()
	must(t, err)
	if len(state.Spaces) != writers || state.Commit.Generation != writers {
		t.Errorf("%d spaces in generation %d, want %d", len(state.Spaces), state.Commit.Generation, writers)
	}
	if history := store.History(); len(history) != 50 || history[49].Commit != state.Commit {
		t.Errorf("the history has %d states, want the last 50", len(history))
	}
}

func TestUpdateStoresNothingUnlessItChangesSomething(t *testing.T) {
	store := openStore(t, t.TempDir())
	must(t, addSpace(store, "one"))
	stamp := store.Stamp()
	_, err := store.Update(t.Context(), "nothing", func(*unitstate.State) error { return nil })
	must(t, err)
	refused := errors.New("refused")
	if _, err := store.Update(t.Context(), "half", func(s *unitstate.State) error { clear(s.Spaces); return refused }); !errors.Is(err, refused) {
		t.Errorf("got %v, want the callback's error", err)
	}
	must(t, addSpace(store.Rehearse(), "two"))
	if store.Stamp() != stamp {
		t.Error("something was stored")
	}
	if must(t, addSpace(store, "two")); store.Stamp() == stamp {
		t.Error("the stamp missed a commit")
	}
}

func TestCollectKeepsWhatIsReferredToOrBeingAdded(t *testing.T) {
	dir := t.TempDir()
	store, other := openStore(t, dir), openStore(t, dir)
	put := func(s *unitstate.Store, content string) unitstate.Digest {
		digest, err := s.PutBlob([]byte(content))
		must(t, err)
		return digest
	}
	inHistory, inState, inRecord, inFlight := put(store, "a"), put(store, "b"), put(store, "c"), put(other, "d")
	for _, digest := range []unitstate.Digest{inHistory, inState} {
		_, err := store.Update(t.Context(), "load", func(s *unitstate.State) error { s.Firewall.Policy.Digest = digest; return nil })
		must(t, err)
	}
	must(t, unitstate.NewRecord[unitstate.Digest](store, "part").Save(inRecord))
	must(t, store.Collect())
	_, err := store.Blob(inFlight)
	must(t, err)

	must(t, other.Close())
	must(t, store.Collect())
	for digest, want := range map[unitstate.Digest]bool{inHistory: true, inState: true, inRecord: true, inFlight: false} {
		if _, err := store.Blob(digest); (err == nil) != want {
			t.Errorf("blob %s: %v, want kept: %v", digest.Short(), err, want)
		}
	}
}

func TestWaitingForALockNamesItsHolderAndCanBeGivenUp(t *testing.T) {
	dir := t.TempDir()
	holder, waiter := openStore(t, dir), openStore(t, dir)
	unlock, err := holder.LockAs(t.Context(), "hook", "deploy web")
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	told := ""
	waiter.Waiting = func(_, who string) { told = who; cancel() }
	if _, err := waiter.Lock(ctx, "hook"); !errors.Is(err, context.Canceled) || !strings.HasPrefix(told, "deploy web, process ") {
		t.Errorf("got %v, and was told %q", err, told)
	}
	unlock()
	waiter.Waiting = nil
	unlock, err = waiter.Lock(t.Context(), "hook")
	must(t, err)
	unlock()
}

// No change to the state file may pass for another state, or for none.
func FuzzLoad(f *testing.F) {
	store := openStore(f, f.TempDir())
	must(f, addSpace(store, "one"))
	path := filepath.Join(store.Dir(), "state.json")
	sound, err := os.ReadFile(path)
	must(f, err)
	for _, seed := range []string{string(sound), "", "{}", "null", string(sound[:len(sound)/2]), strings.Replace(string(sound), `"one"`, `"onf"`, 1)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		must(t, os.WriteFile(path, file, 0o600))
		if state, err := store.Load(); err == nil && (len(state.Spaces) != 1 || state.Spaces.Check("one") != nil) {
			t.Errorf("%q was read as %+v", file, state)
		}
	})
}
