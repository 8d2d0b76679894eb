package report_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"portcullis/hooks/report"
	"portcullis/integration/scratch"
	"portcullis/tools/host"
	"portcullis/unitstate"
	"portcullis/unitstate/ports"
)

func tcp(port uint16) ports.Range { return ports.Range{Protocol: ports.TCP, From: port, To: port} }

func TestStatusShowsTheWorstUnitAndEveryGuardedPort(t *testing.T) {
	h := scratch.New(t, host.Options{})
	h.Must(h.Deploy(2, map[string]string{"metadata.yaml": "name: a"}))
	h.Edit(func(s *unitstate.State) error {
		s.Units["a/0"].Status, s.Units["a/1"].Status = unitstate.Status{Code: "active"}, unitstate.Status{Code: "blocked"}
		h.Must(s.OpenPort("a/0", tcp(80), nil))
		h.Must(s.OpenPort("a/1", tcp(90), nil))
		return s.ClosePort("a/1", tcp(90), nil)
	})
	status, err := h.Report.Status(t.Context(), h.State())
	if err != nil || status.Applications["a"].Status.Current != "blocked" || status.Firewall.Enforced {
		t.Fatalf("got %+v, %v", status, err)
	}
	if all := status.AllPorts; len(status.Ports) != 1 || len(all) != 2 || all[0].Notes[0] != "not exposed" || !all[1].Closed || all[1].Range != tcp(90) {
		t.Errorf("the ports are %+v", all)
	}
}

func TestDoctorNamesWhatTheStoreHasLostAndChangesNothing(t *testing.T) {
	h := scratch.New(t, host.Options{})
	h.Must(h.Deploy(1, map[string]string{"metadata.yaml": "name: a"}))
	h.Edit(func(s *unitstate.State) error {
		s.Units["a/0"].CharmState = unitstate.NewLazy(map[string]string{"k": strings.Repeat("v", 1000)})
		return nil
	})
	problems := func() (fixes []string) {
		for _, finding := range h.Report.Doctor(t.Context()) {
			if finding.Level == report.LevelProblem {
				fixes = append(fixes, strings.Join(strings.Fields(finding.Fix)[:2], " "))
			}
		}
		return fixes
	}
	if got := problems(); got != nil {
		t.Fatalf("a sound host needs %q", got)
	}
	before := h.Store.Stamp()
	for _, dir := range []string{"charms", "blobs", "history/values"} {
		h.Must(os.RemoveAll(filepath.Join(h.Store.Dir(), dir)))
	}
	if got, want := problems(), []string{"portcullis refresh", "portcullis remove-application"}; !slices.Equal(got, want) || h.Store.Stamp() != before {
		t.Errorf("the fixes are %q, want %q", got, want)
	}
	h.Lifecycle.Force = true
	h.Must(h.Lifecycle.RemoveApplications(t.Context(), []string{"a"}))
	if got := problems(); got != nil {
		t.Errorf("after the fix, the host needs %q", got)
	}
}
