package lifecycle_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"portcullis/hooks/lifecycle"
	"portcullis/integration/scratch"
	"portcullis/tools/host"
	"portcullis/unitstate"
)

// deployed returns a host with two units of "a", whose hooks print their unit and name.
func deployed(t *testing.T) *scratch.Host {
	t.Helper()
	h := scratch.New(t, host.Options{})
	h.Must(h.Deploy(2, map[string]string{
		"metadata.yaml": "name: a\nresources: {data: {filename: data.bin}}",
		"config.yaml":   "options: {port: {type: int, default: 80}}",
		"dispatch":      "#!/bin/sh\ncase $JUJU_HOOK_NAME in leader-settings-changed) ;; *) echo ${JUJU_UNIT_NAME#a/}:$JUJU_HOOK_NAME; esac",
	}))
	return h
}

func TestEachChangeRunsItsHooks(t *testing.T) {
	h := deployed(t)
	ran := func(want string, err error) {
		t.Helper()
		if got := h.Printed(); err != nil || got != want {
			t.Errorf("got %v and hooks %q, want %q", err, got, want)
		}
	}
	ran("0:install 0:leader-elected 0:config-changed 0:start 1:install 1:config-changed 1:start", nil)
	ran("0:config-changed 1:config-changed",
		h.Lifecycle.Revise(t.Context(), "config", &lifecycle.Revision{Application: "a", Config: map[string]string{"port": "81"}}))
	ran("0:stop 0:remove 1:leader-elected", h.Lifecycle.RemoveUnits(t.Context(), []string{"a/0"}))
	ran("1:upgrade-charm 1:config-changed",
		h.Lifecycle.Revise(t.Context(), "attach-resource", &lifecycle.Revision{Application: "a", Resources: map[string]string{"data": os.DevNull}}))
	ran("1:stop 1:remove", h.Lifecycle.RemoveApplications(t.Context(), []string{"a"}))
	if state := h.State(); len(state.Applications)+len(state.Units) > 0 {
		t.Errorf("%+v is left", state)
	}
}

// sparse returns a file of zeros that takes no room.
func sparse(h *scratch.Host, size int64) string {
	path := filepath.Join(h.Folder(map[string]string{"big": ""}), "big")
	h.Must(os.Truncate(path, size))
	return path
}

func TestAllThatIsWrongIsReportedAndNothingChanges(t *testing.T) {
	h := deployed(t)
	before := h.Store.Stamp()
	err := h.Lifecycle.Revise(t.Context(), "refresh", &lifecycle.Revision{
		Application: "a", Config: map[string]string{"port": "x"},
		Resources: map[string]string{"data": sparse(h, 1<<30+1), "other": h.Root},
	})
	for _, want := range []string{"over the limit of 1 GiB", "is a directory", `no resource "other"`, `"port" expected int`} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v does not say %s", err, want)
		}
	}
	if h.Store.Stamp() != before {
		t.Error("something was stored")
	}
}

func TestAResourceIsNeverHeldInMemory(t *testing.T) {
	const size = 64 << 20
	h := deployed(t)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	h.Must(h.Lifecycle.Revise(t.Context(), "attach-resource", &lifecycle.Revision{Application: "a", Resources: map[string]string{"data": sparse(h, size)}}))
	path, err := h.Runner.Session(t.Context(), "a/0").Resource("data")
	h.Must(err)
	h.Report.Doctor(t.Context())
	runtime.ReadMemStats(&after)
	if info, err := os.Stat(path); err != nil || info.Size() != size || after.TotalAlloc-before.TotalAlloc > size/2 {
		t.Errorf("the unit's copy is %v, %v, and %d MiB were allocated", info, err, (after.TotalAlloc-before.TotalAlloc)>>20)
	}
}

func TestRollbackTakesBackASpaceThatLetNobodyIn(t *testing.T) {
	h := deployed(t)
	h.Edit(func(s *unitstate.State) error {
		h.Must(s.Spaces.Add("office", nil))
		_, err := s.Expose("a", nil, []string{"office"}, nil)
		return err
	})
	h.Must(lifecycle.ChangeSpaces(t.Context(), h.Committer, "remove-space office", func(s *unitstate.State) error { return s.RemoveSpace("office") }))
	if got := h.Console.Warnings(); len(got) != 1 || !strings.Contains(got[0], "no longer exists") {
		t.Errorf("the warnings are %q", got)
	}
	reason, result, err := lifecycle.Rollback(t.Context(), h.Committer)
	if err != nil || reason != "remove-space office" || result.After.Spaces.Check("office") != nil || len(result.After.Undo) != 1 {
		t.Errorf("rolled back %q, %v", reason, err)
	}
}
