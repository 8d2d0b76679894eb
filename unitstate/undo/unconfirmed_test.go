package undo

import (
	"net/netip"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"portcullis/unitstate"
	"portcullis/unitstate/expose"
	"portcullis/unitstate/jujumodel"
	"portcullis/unitstate/ports"
)

func tcpRange(from, to uint16) ports.Range { return ports.Range{Protocol: "tcp", From: from, To: to} }

// exposed has an exposed application whose unit once opened 80-90/tcp.
func exposed() *unitstate.State {
	s := unitstate.New()
	s.Applications["web"] = &unitstate.Application{Charm: unitstate.Charm{Endpoints: unitstate.Endpoints{{Name: "db"}}}, Exposure: expose.Settings{"db": {}}}
	s.Units["web/0"] = &unitstate.Unit{Guarded: ports.Set{tcpRange(80, 90)}}
	s.Firewall = unitstate.Firewall{Backend: "ufw", Policy: unitstate.StoredPolicy{Digest: "old"}}
	return s
}

// unconfirmed makes an edit as a commit with --confirm-within does.
func unconfirmed(before *unitstate.State, reason string, edit func(*unitstate.State)) *unitstate.State {
	after := before.Clone()
	edit(after)
	Remember(after, before, unitstate.Change{Reason: reason})
	AwaitConfirmation(after, before, reason, reason, unitstate.Moment{})
	return after.Clone()
}

func operatorEdits() map[string]func(*unitstate.State) {
	return map[string]func(*unitstate.State){
		"load":     func(s *unitstate.State) { s.Firewall.Policy.Digest = "new" },
		"audit":    func(s *unitstate.State) { s.Firewall.Audit = true },
		"follow":   func(s *unitstate.State) { s.Firewall.Model.Machine = "1" },
		"disable":  func(s *unitstate.State) { s.Firewall.Backend = "" },
		"unexpose": func(s *unitstate.State) { s.Applications["web"].Exposure = nil },
		"space":    func(s *unitstate.State) { s.Spaces["lan"] = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")} },
		"release":  func(s *unitstate.State) { _, _ = s.Release(tcpRange(85, 85)) },
	}
}

func TestAnyTwoUnconfirmedChangesAreUndoneTogether(t *testing.T) {
	for first, editFirst := range operatorEdits() {
		if !AccessChanged(unconfirmed(exposed(), first, editFirst), exposed()) {
			t.Errorf("%s is not seen as a change of access", first)
		}
		for second, editSecond := range operatorEdits() {
			s := unconfirmed(unconfirmed(exposed(), first, editFirst), second, editSecond)
			before := s.Clone()
			if _, err := Rollback(s); err != nil {
				t.Fatal(err)
			}
			Remember(s, before, unitstate.Change{Kind: unitstate.Rollback})
			if diff := cmp.Diff(exposed(), s, cmpopts.EquateEmpty(), cmpopts.IgnoreTypes(unitstate.Content{})); diff != "" {
				t.Errorf("%s, %s, undo (-want +got):\n%s", first, second, diff)
			}
		}
	}
}

func TestWhatHooksDoIsNeitherRefusedNorUndone(t *testing.T) {
	before := unconfirmed(exposed(), "release", operatorEdits()["release"])
	s := before.Clone()
	for _, r := range []ports.Range{tcpRange(70, 79), tcpRange(443, 443)} {
		if err := s.OpenPort("web/0", r, nil); err != nil {
			t.Fatal(err)
		}
	}
	if AccessChanged(s, before) {
		t.Error("opening a port is seen as a change of access")
	}
	Revert(s)
	unit := s.Units["web/0"]
	if diff := cmp.Diff(ports.Set{tcpRange(70, 90), tcpRange(443, 443)}, unit.Guarded); diff != "" || len(unit.Ports) != 2 {
		t.Errorf("open ports = %v; guarded (-want +got):\n%s", unit.Ports, diff)
	}
}

func TestUndoDoesNotExposeANewApplicationOfTheSameName(t *testing.T) {
	s := unconfirmed(exposed(), "unexpose", operatorEdits()["unexpose"])
	app := s.Applications["web"]
	clear(s.Applications)
	clear(s.Units)
	Remember(s, s.Clone(), unitstate.Change{})
	s.Applications["web"] = app
	if Revert(s); len(app.Exposure) > 0 {
		t.Errorf("exposure = %v", app.Exposure)
	}
}

func TestOnlyUptimeAndRebootsMoveADeadline(t *testing.T) {
	deadline := unitstate.Moment{Boot: "a", Uptime: time.Hour}.Add(time.Minute)
	for now, want := range map[unitstate.Moment]time.Duration{
		{Boot: "a", Uptime: time.Hour, Wall: time.Now()}: time.Minute,
		{Boot: "a", Uptime: 2 * time.Hour}:               0,
		{Boot: "b", Uptime: time.Second}:                 0,
	} {
		if got := now.Until(deadline); got != want {
			t.Errorf("%v: %s left, want %s", now, got, want)
		}
	}
}

// Or an undo would bring back an exposure that Juju has since taken away.
func TestAnUndoKeepsWhatTheFollowedModelHasDoneSince(t *testing.T) {
	before := exposed()
	before.Firewall.Model.View = jujumodel.View{Machine: "1", Units: []jujumodel.Unit{{Name: "db/0", Exposure: expose.Settings{"": {}}}}}
	s := unconfirmed(before, "load", operatorEdits()["load"])
	waiting := s.Clone()
	if s.Firewall.Model.Units[0].Exposure = nil; AccessChanged(s, waiting) {
		t.Error("a change in the model has to wait for the confirmation")
	}
	if Revert(s); s.Firewall.Model.Units[0].Exposure != nil || s.Firewall.Policy.Digest != "old" {
		t.Errorf("got %+v", s.Firewall)
	}
}
