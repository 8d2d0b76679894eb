package firewall_test

import (
	"strings"
	"testing"
	"time"

	"portcullis/integration/scratch"
	"portcullis/render/firewall/undotimer"
	"portcullis/tools/host"
	"portcullis/unitstate"
	"portcullis/unitstate/undo"
)

// waiting returns a host on which the new space "office" has that long to be
// confirmed, and no timer runs. Its reason is worded as a confirmation is.
func waiting(t *testing.T, left time.Duration) *scratch.Host {
	t.Helper()
	h := scratch.New(t, host.Options{})
	now, err := undotimer.Now()
	h.Must(err)
	_, err = h.Store.Update(t.Context(), unitstate.Change{Reason: "firewall confirm", Edit: func(s *unitstate.State) error {
		before := s.Clone()
		h.Must(s.Spaces.Add("office", nil))
		undo.AwaitConfirmation(s, before, "id", "add-space office", now.Add(left))
		return nil
	}})
	h.Must(err)
	return h
}

func hasOffice(h *scratch.Host) bool { return h.State().Spaces.Check("office") == nil }

func TestAChangeIsKeptIfItIsConfirmedInTime(t *testing.T) {
	h := waiting(t, time.Hour)
	_, err := h.Committer.Commit(t.Context(), unitstate.Change{Edit: func(s *unitstate.State) error { return s.Spaces.Add("other", nil) }})
	if err == nil || !strings.Contains(err.Error(), "an earlier change is waiting") {
		t.Errorf("a second change gave %v", err)
	}
	if _, err := h.Firewall.Confirm(t.Context(), "another"); err == nil {
		t.Error("it was confirmed under another name")
	}
	for range 2 { // a push may repeat it
		if reason, err := h.Firewall.Confirm(t.Context(), "id"); err != nil || reason != "add-space office" || !hasOffice(h) {
			t.Errorf("confirmed %q, %v", reason, err)
		}
	}
}

func TestWhateverComesNextUndoesAnOverdueChange(t *testing.T) {
	for name, next := range map[string]func(*scratch.Host){
		"confirm": func(h *scratch.Host) { _, _ = h.Firewall.Confirm(t.Context(), "id") },
		"sync":    func(h *scratch.Host) { h.Must(h.Firewall.WatchUnconfirmed(t.Context(), h.State())) },
		"a change worded as a confirmation": func(h *scratch.Host) {
			_, err := h.Committer.Commit(t.Context(), unitstate.Change{Reason: "firewall confirm", Edit: func(*unitstate.State) error { return nil }})
			h.Must(err)
		},
	} {
		h := waiting(t, -time.Second)
		next(h)
		if warnings := h.Console.Warnings(); hasOffice(h) || h.State().Firewall.Unconfirmed != nil || len(warnings) != 1 {
			t.Errorf("%s: the change stays, or the warnings are %q", name, warnings)
		}
		if reason, err := h.Firewall.Confirm(t.Context(), "id"); reason != "" || err == nil || !strings.Contains(err.Error(), "was undone at") {
			t.Errorf("%s: a later confirmation gave %q, %v", name, reason, err)
		}
	}
}
