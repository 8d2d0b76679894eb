package charm_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"portcullis/hooks/charm"
	"portcullis/unitstate"
)

func FuzzSettings(f *testing.F) {
	for _, seed := range []string{"web: {port: 0x50, name: ~}", "port: 80\nname: [a]\n", "other: {port: 1}", "\xff\xfea\x00"} {
		f.Add(seed)
	}
	path := filepath.Join(f.TempDir(), "settings.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		set, reset, err := charm.ReadSettings(path, "web", map[string]unitstate.Option{"port": {Type: unitstate.Int}})
		if err != nil && !strings.Contains(err.Error(), path) {
			t.Errorf("the error for %q does not name the file: %v", text, err)
		}
		for _, name := range reset {
			if _, both := set[name]; both && err == nil {
				t.Errorf("%q both sets and resets %q", text, name)
			}
		}
	})
}
