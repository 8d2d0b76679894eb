package unitstate

import (
	"net/netip"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"portcullis/unitstate/expose"
	"portcullis/unitstate/ports"
)

func tcpRange(from, to uint16) ports.Range { return ports.Range{Protocol: "tcp", From: from, To: to} }

// settled has an exposed application whose unit once opened 80-90/tcp.
func settled() *State {
	s := New()
	s.Applications["web"] = &Application{Charm: Charm{Endpoints: []string{"db"}}, Exposure: expose.Settings{"db": {}}}
	s.Units["web/0"] = &Unit{Guarded: ports.Set{tcpRange(80, 90)}}
	s.Firewall = Firewall{Backend: "ufw", Policy: StoredPolicy{Digest: "old"}}
	return s
}

// pend makes an edit as a commit with --confirm-within does.
func pend(before *State, reason string, edit func(*State)) *State {
	after := before.Clone()
	edit(after)
	after.Remember(before, reason)
	after.AwaitConfirmation(before, reason, reason, Moment{})
	return after.Clone()
}

func operatorEdits() map[string]func(*State) {
	return map[string]func(*State){
		"load":     func(s *State) { s.Firewall.Policy.Digest = "new" },
		"disable":  func(s *State) { s.Firewall.Backend = "" },
		"unexpose": func(s *State) { s.Applications["web"].Exposure = nil },
		"space":    func(s *State) { s.Spaces["lan"] = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")} },
		"release":  func(s *State) { _, _ = s.Release(tcpRange(85, 85)) },
	}
}

func TestAnyTwoPendingChangesAreUndoneTogether(t *testing.T) {
	for first, editFirst := range operatorEdits() {
		if !pend(settled(), first, editFirst).SettingsChanged(settled()) {
			t.Errorf("%s is not seen as a change of settings", first)
		}
		for second, editSecond := range operatorEdits() {
			s := pend(pend(settled(), first, editFirst), second, editSecond)
			before := s.Clone()
			if _, err := s.Rollback(); err != nil {
				t.Fatal(err)
			}
			s.Remember(before, "rollback")
			if diff := cmp.Diff(settled(), s, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("%s, %s, undo (-want +got):\n%s", first, second, diff)
			}
		}
	}
}

func TestWhatHooksDoIsNeitherRefusedNorUndone(t *testing.T) {
	before := pend(settled(), "release", operatorEdits()["release"])
	s := before.Clone()
	for _, r := range []ports.Range{tcpRange(70, 79), tcpRange(443, 443)} {
		if err := s.OpenPort("web/0", r, nil); err != nil {
			t.Fatal(err)
		}
	}
	if s.SettingsChanged(before) {
		t.Error("opening a port is seen as a change of settings")
	}
	s.UndoPending()
	unit := s.Units["web/0"]
	if diff := cmp.Diff(ports.Set{tcpRange(70, 90), tcpRange(443, 443)}, unit.Guarded); diff != "" || len(unit.Ports) != 2 {
		t.Errorf("open ports = %v; guarded (-want +got):\n%s", unit.Ports, diff)
	}
}

func TestUndoDoesNotExposeANewApplicationOfTheSameName(t *testing.T) {
	s := pend(settled(), "unexpose", operatorEdits()["unexpose"])
	app := s.Applications["web"]
	clear(s.Applications)
	clear(s.Units)
	s.TrimPending()
	s.Applications["web"] = app
	if s.UndoPending(); len(app.Exposure) > 0 {
		t.Errorf("exposure = %v", app.Exposure)
	}
}

func TestOnlyUptimeAndRebootsMoveADeadline(t *testing.T) {
	deadline := Moment{Boot: "a", Uptime: time.Hour}.Add(time.Minute)
	for now, want := range map[Moment]time.Duration{
		{Boot: "a", Uptime: time.Hour, Wall: time.Now()}: time.Minute,
		{Boot: "a", Uptime: 2 * time.Hour}:               0,
		{Boot: "b", Uptime: time.Second}:                 0,
	} {
		if got := now.Until(deadline); got != want {
			t.Errorf("%v: %s left, want %s", now, got, want)
		}
	}
}
