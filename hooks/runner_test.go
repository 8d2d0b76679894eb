package hooks_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"portcullis/hooks"
	"portcullis/hooks/toolapi"
	"portcullis/integration/scratch"
	"portcullis/tools/host"
	"portcullis/unitstate/ports"
)

func openPort(port uint16) toolapi.Change {
	return toolapi.Change{Open: &toolapi.Port{Range: ports.Range{Protocol: ports.TCP, From: port, To: port}}}
}

// inHook runs a hook of a/0 that waits for tools, in which the test stands for
// the hook's tools, and then exits with status.
func inHook(t *testing.T, h *scratch.Host, status int, tools func(toolapi.Client)) error {
	t.Helper()
	pipe := filepath.Join(h.Root, "pipe")
	_ = os.Remove(pipe)
	h.Must(syscall.Mkfifo(pipe, 0o600))
	ended := make(chan error)
	go func() { ended <- h.Runner.Hook(t.Context(), "a/0", "update-status", hooks.InRelation{}) }()
	id, err := os.ReadFile(pipe)
	h.Must(err)
	tools(toolapi.Client{ID: toolapi.ContextID(id)})
	h.Must(os.WriteFile(pipe, fmt.Append(nil, status), 0))
	return <-ended
}

func newUnit(t *testing.T) *scratch.Host {
	t.Helper()
	h := scratch.New(t, host.Options{})
	h.Must(h.Deploy(1, map[string]string{
		"metadata.yaml":       "name: a",
		"hooks/update-status": "#!/bin/sh\ncd $PORTCULLIS_ROOT; printf %s $JUJU_CONTEXT_ID >pipe; exit $(cat pipe)",
	}))
	return h
}

func TestADraftIsCommittedOnlyIfItsHookSucceeds(t *testing.T) {
	h := newUnit(t)
	var late toolapi.Client
	for status := range 2 {
		err := inHook(t, h, status, func(tools toolapi.Client) {
			late = tools
			_, err := tools.Apply(openPort(uint16(80 + status)))
			h.Must(err)
			view, err := tools.View(toolapi.PortsPart)
			if committed := h.State().Units["a/0"].Ports; err != nil || len(view.Ports) != len(committed)+1 {
				t.Errorf("the hook sees %v, %v, while %v is committed", view.Ports, err, committed)
			}
		})
		_, failed := errors.AsType[*hooks.HookError](err)
		if unit := h.State().Units["a/0"]; failed != (status != 0) || (unit.Failure != nil) != failed || len(unit.Ports) != 1 {
			t.Errorf("exit %d: got %v and %+v", status, err, unit)
		}
	}
	if _, err := late.Apply(openPort(90)); err == nil || !strings.Contains(err.Error(), "has ended") {
		t.Errorf("a call after the hook gave %v", err)
	}
}

func TestADraftIsReplayedOnWhatOthersCommittedMeanwhile(t *testing.T) {
	h := newUnit(t)
	other := scratch.New(t, host.Options{Root: h.Root})
	h.Must(inHook(t, h, 0, func(tools toolapi.Client) {
		_, err := tools.Apply(openPort(80))
		h.Must(err)
		_, err = other.Runner.Session(t.Context(), "a/0").Apply(openPort(81))
		h.Must(err)

		inside := scratch.New(t, host.Options{Root: h.Root, Env: []string{"JUJU_CONTEXT_ID=" + string(tools.ID)}})
		if state, err := inside.Runner.View(); err != nil || len(state.Units["a/0"].Ports) != 2 {
			t.Errorf("a report inside the hook does not see both ports: %v", err)
		}
		if _, nested := errors.AsType[*hooks.NestedError](inside.Runner.Resolve(t.Context(), "a/0", true)); !nested {
			t.Error("a command that runs hooks was not refused inside one")
		}
	}))
	if got := h.State().Units["a/0"].Ports; len(got) != 2 {
		t.Errorf("the open ports are %v", got)
	}
}

func TestPendingHooksWaitBehindAFailedOne(t *testing.T) {
	h := scratch.New(t, host.Options{})
	err := h.Deploy(1, map[string]string{
		"metadata.yaml":        "name: a",
		"hooks/config-changed": "#!/bin/sh\necho config; exit 3",
		"hooks/start":          "#!/bin/sh\necho start",
	})
	if failed, ok := errors.AsType[*hooks.HookError](err); !ok || failed.Status != 3 || h.State().Units["a/0"].Applied != nil {
		t.Fatalf("got %v and %+v", err, h.State().Units["a/0"])
	}
	if h.Runner.Resolve(t.Context(), "a/0", true) == nil || h.Printed() != "config config" {
		t.Error("a retry did not run the failed hook alone")
	}
	h.Must(h.Runner.Resolve(t.Context(), "a/0", false))
	if unit := h.State().Units["a/0"]; h.Printed() != "start" || unit.Failure != nil || len(unit.Pending) > 0 || unit.Applied == nil {
		t.Errorf("after skipping it, the unit is %+v", unit)
	}
}

func TestAHookThatOutlastsItsTimeoutFails(t *testing.T) {
	h := scratch.New(t, host.Options{Timeout: 100 * time.Millisecond})
	err := h.Deploy(1, map[string]string{"metadata.yaml": "name: a", "hooks/install": "#!/bin/sh\nexec sleep 600"})
	if err == nil || !strings.Contains(h.State().Units["a/0"].Failure.Cause, "timed out after 100ms") {
		t.Errorf("got %v", err)
	}
}
