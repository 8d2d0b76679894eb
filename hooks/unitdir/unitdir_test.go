package unitdir_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"portcullis/integration/scratch"
	"portcullis/tools/host"
	"portcullis/unitstate"
)

func TestAMissingHookIsCopiedAgainAndAnAlteredOneIsNamed(t *testing.T) {
	h := scratch.New(t, host.Options{})
	h.Must(h.Deploy(1, map[string]string{"metadata.yaml": "name: a", "hooks/stop": "#!/bin/sh", "hooks/remove": "#!/bin/sh"}))
	dirs, digest := h.Runner.Dirs, h.State().Applications["a"].Charm.Digest
	stop := filepath.Join(dirs.CharmDir("a/0"), "hooks/stop")
	alteredAfter := func(again bool) []string {
		_, err := dirs.Prepare("a/0", unitstate.Charm{Digest: digest}, again)
		h.Must(err)
		return dirs.AlteredHooks("a/0", digest)
	}

	h.Must(os.WriteFile(stop, []byte("changed"), 0))
	if got := alteredAfter(false); !slices.Equal(got, []string{"hooks/stop"}) {
		t.Errorf("the altered hooks are %q", got)
	}
	if got := alteredAfter(true); len(got) > 0 {
		t.Errorf("after a new copy, %q are still altered", got)
	}
	h.Must(os.Remove(stop))
	alteredAfter(false)
	if _, err := os.Stat(stop); err != nil {
		t.Error(err)
	}
}
