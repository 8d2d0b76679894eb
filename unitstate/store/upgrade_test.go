package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"portcullis/unitstate"
	"portcullis/unitstate/store"
)

func nothingInUse(*store.Store) ([]unitstate.Digest, error) { return nil, nil }

func charmState(t *testing.T, s *store.Store) (string, error) {
	t.Helper()
	state, err := s.Load()
	must(t, err)
	values, err := state.Units["a/0"].CharmState.Load()
	return values["k"], err
}

func TestFormat1IsReadWholeAndConvertedByItsFirstCommit(t *testing.T) {
	dir, large := t.TempDir(), strings.Repeat("v", 100_000)
	data := fmt.Sprintf(`{"commit":{"generation":7,"time":"2026-01-01T00:00:00Z","reason":"firewall confirm"},
"applications":{"a":{"charm":{"name":"a","digest":"d","endpoints":["db","gone"]}}},"firewall":{"policy":{"digest":"p"}},
"units":{"a/0":{"charm-state":{"k":%q},"pending":["config-changed","start"],"failure":{"hook":"config-changed","cause":"x"}}}}`, large)
	old := fmt.Appendf(nil, `{"format":1,"sha256":%q,"data":%s}`+"\n", unitstate.DigestOf([]byte(data)), data)
	path := filepath.Join(dir, "state.json")
	must(t, os.WriteFile(path, old, 0o600))
	db := unitstate.Endpoint{Name: "db", Role: unitstate.Requirer, Interface: "mysql"}
	s, err := store.Open(dir, store.Options{Endpoints: func(string) (unitstate.Endpoints, error) { return unitstate.Endpoints{db}, nil }})
	must(t, err)

	check := func(s *store.Store, outdated bool) *unitstate.State {
		t.Helper()
		state, err := s.Load()
		must(t, err)
		unit, failed := state.Units["a/0"], unitstate.Event{Kind: unitstate.ConfigChanged}
		value, err := charmState(t, s)
		if err != nil || value != large || state.Outdated != outdated || unit.Failure.Event != failed ||
			!slices.Equal(unit.Pending, []unitstate.Event{failed, {Kind: unitstate.Start}}) ||
			!slices.Equal(state.Applications["a"].Charm.Endpoints, unitstate.Endpoints{db, {Name: "gone"}}) {
			t.Fatalf("got %v, and %+v in %+v", err, unit.Pending, state.Applications["a"].Charm.Endpoints)
		}
		return state
	}
	if kind := check(s, true).Commit.Kind; kind != unitstate.Confirm {
		t.Errorf("the commit is of kind %q", kind)
	}
	stored, err := s.Update(t.Context(), unitstate.Change{Edit: func(*unitstate.State) error { return nil }})
	if now, _ := os.ReadFile(path); stored || err != nil || !bytes.Equal(now, old) {
		t.Fatalf("an edit that changes nothing converted the state: %t, %v", stored, err)
	}

	_, err = s.Update(t.Context(), unitstate.Change{Edit: func(s *unitstate.State) error { s.Firewall.Policy.Digest = ""; return nil }})
	must(t, err)
	check(openStore(t, dir), false)
	now, _ := os.ReadFile(path)
	kept, _ := os.ReadFile(filepath.Join(dir, "state.format-1.json"))
	if !bytes.HasPrefix(now, []byte(`{"format":2,`)) || len(now) > 1000 || !bytes.Equal(kept, old) {
		t.Errorf("the state is %.1000s, and the copy has %d bytes", now, len(kept))
	}
}

func TestTheCopyOfFormat1KeepsItsBlobs(t *testing.T) {
	s := openStore(t, t.TempDir())
	policy, err := s.Blobs.Put([]byte("the old policy"))
	must(t, err)
	must(t, addSpace(s, "one"))
	data := fmt.Sprintf(`{"firewall":{"policy":{"digest":%q}}}`, policy)
	kept := filepath.Join(s.Dir(), "state.format-1.json")
	must(t, os.WriteFile(kept, fmt.Appendf(nil, `{"format":1,"sha256":%q,"data":%s}`, unitstate.DigestOf([]byte(data)), data), 0o600))
	must(t, s.Collect(nothingInUse))
	must(t, s.Blobs.Copy(io.Discard, policy))
	must(t, os.Remove(kept))
	if must(t, s.Collect(nothingInUse)); s.Blobs.Copy(io.Discard, policy) == nil {
		t.Error("the blob outlasted the copy")
	}
}

func TestALargeValueHasASecondCopy(t *testing.T) {
	s, large := openStore(t, t.TempDir()), strings.Repeat("v", 1000)
	value := unitstate.NewLazy(map[string]string{"k": large})
	_, err := s.Update(t.Context(), unitstate.Change{Edit: func(s *unitstate.State) error {
		s.Units["a/0"] = &unitstate.Unit{CharmState: value}
		return nil
	}})
	must(t, err)
	must(t, os.WriteFile(filepath.Join(s.Dir(), "blobs", string(value.Blob())), []byte(`{"k":"other"}`), 0o600))
	if got, err := charmState(t, openStore(t, s.Dir())); err != nil || got != large {
		t.Errorf("with its blob damaged, the value is %.20q, %v", got, err)
	}
	must(t, os.RemoveAll(filepath.Join(s.Dir(), "history", "values")))
	_, err = charmState(t, openStore(t, s.Dir()))
	if _, damaged := errors.AsType[*store.DamagedError](err); !damaged {
		t.Errorf("with both gone, got %v", err)
	}
}

func TestAStreamIsStoredWholeOrNotAtAll(t *testing.T) {
	for _, dryRun := range []bool{false, true} {
		s, err := store.Open(filepath.Join(t.TempDir(), "state"), store.Options{DryRun: dryRun})
		must(t, err)
		cut := errors.New("cut off")
		if _, err := s.Blobs.PutFrom(io.MultiReader(strings.NewReader("half"), iotest.ErrReader(cut))); !errors.Is(err, cut) {
			t.Errorf("got %v, want the reader's error", err)
		}
		digest, err := s.Blobs.PutFrom(strings.NewReader("whole"))
		must(t, err)
		var got strings.Builder
		must(t, s.Blobs.Copy(&got, digest))
		files, _ := os.ReadDir(filepath.Join(s.Dir(), "blobs"))
		if got.String() != "whole" || digest != unitstate.DigestOf([]byte("whole")) || s.Exists() == dryRun || len(files) > 1 {
			t.Errorf("dry run %t: read %q back, from among %v", dryRun, &got, files)
		}
		must(t, s.Close())
	}
}
