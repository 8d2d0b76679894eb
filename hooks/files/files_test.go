package files_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"portcullis/hooks/lifecycle"
	"portcullis/integration/scratch"
	"portcullis/tools/host"
	"portcullis/unitstate"
)

func renders(name, path, template string) map[string]string {
	return map[string]string{
		"metadata.yaml": "name: " + name, "config.yaml": "options: {motd: {type: string, default: hello}}",
		"render.yaml": "files: [{template: t, path: " + path + "}]", "templates/t": template,
	}
}

func read(h *scratch.Host, path string) string {
	data, _ := os.ReadFile(filepath.Join(h.Root, path))
	return strings.TrimSpace(string(data))
}

func TestFilesFollowConfigOfAnySize(t *testing.T) {
	h := scratch.New(t, host.Options{})
	h.Must(h.Deploy(1, renders("a", "/etc/a.conf", "{{ config.motd }}")))
	for _, motd := range []string{strings.Repeat("long", 1000), strings.Repeat("other", 1000), "short"} {
		h.Must(h.Lifecycle.Revise(t.Context(), "config", &lifecycle.Revision{Application: "a", Config: map[string]string{"motd": motd}}))
		if got := read(h, "etc/a.conf"); got != motd {
			t.Errorf("the file has %.20q, want %.20q", got, motd)
		}
	}
}

func TestOneUnitsFailureStopsNoOthersFiles(t *testing.T) {
	h := scratch.New(t, host.Options{})
	if err := h.Deploy(1, renders("a", "/etc/a.conf", "{{ missing }}")); err == nil || !strings.Contains(err.Error(), "missing") {
		t.Fatalf("got %v", err)
	}
	_ = h.Deploy(1, renders("b", "/etc/b.conf", "b")) // it reports a's failure too
	h.Must(os.Remove(filepath.Join(h.Root, "etc/b.conf")))
	if outcome := h.Committer.Converge(t.Context(), unitstate.SetFirewall); outcome.Err() != nil || read(h, "etc/b.conf") != "" {
		t.Errorf("a change to the firewall converged files: %v", outcome.Err())
	}
	if outcome := h.Committer.Converge(t.Context(), unitstate.Sync); outcome.NotInForce == nil || outcome.Refused != nil || read(h, "etc/b.conf") != "b" {
		t.Errorf("a sync gave %+v, and b's file has %q", outcome, read(h, "etc/b.conf"))
	}
}
