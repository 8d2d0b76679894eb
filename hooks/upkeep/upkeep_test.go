package upkeep_test

import (
	"os"
	"path/filepath"
	"testing"

	"portcullis/integration/scratch"
	"portcullis/tools/host"
	"portcullis/unitstate"
)

func TestSyncRemovesLeftoversAndRestoreBringsBackTheState(t *testing.T) {
	h := scratch.New(t, host.Options{})
	if changed, err := h.Upkeep.Sync(t.Context(), unitstate.Sync); changed || err != nil || h.Store.Exists() {
		t.Errorf("a sync with no state made the folder, or returned %t, %v", changed, err)
	}
	h.Must(h.Deploy(1, map[string]string{"metadata.yaml": "name: a"}))
	leftovers := []string{"units/gone-0", "charms/.new-1"}
	for _, name := range leftovers {
		h.Must(os.Mkdir(filepath.Join(h.Store.Dir(), name), 0o700))
	}
	h.Must(os.WriteFile(filepath.Join(h.Store.Dir(), "state.json"), []byte("damaged"), 0o600))
	if _, err := h.Upkeep.Sync(t.Context(), unitstate.Sync); err == nil {
		t.Error("a damaged state was synced")
	}

	done, err := h.Upkeep.Restore(t.Context())
	if err != nil || done.From == nil || h.State().Units["a/0"] == nil {
		t.Fatalf("restored %+v, %v", done, err)
	}
	for _, name := range leftovers {
		if _, err := os.Stat(filepath.Join(h.Store.Dir(), name)); err == nil {
			t.Errorf("%s is left", name)
		}
	}
}
