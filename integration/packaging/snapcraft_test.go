package packaging_test

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
)

// The snap is described twice: for snapcraft, and for "snap pack".
func TestSnapDescriptionsAgree(t *testing.T) {
	t.Parallel()
	read := func(path string) (text string, keys map[string]any) {
		data, err := os.ReadFile(path)
		if err == nil {
			err = yaml.Unmarshal(data, &keys)
		}
		if err != nil {
			t.Fatal(err)
		}
		return string(data), keys
	}
	recipe, craft := read("../../snap/snapcraft.yaml")
	_, pack := read("../../snap/local/snap.yaml")

	for _, key := range []string{"adopt-info", "build-base", "compression", "parts", "platforms"} {
		if craft[key] == nil {
			t.Errorf("snapcraft.yaml has no %s", key)
		}
		delete(craft, key)
	}
	if diff := cmp.Diff(craft, pack); diff != "" {
		t.Errorf("-snapcraft.yaml +snap.yaml:\n%s", diff)
	}
	// Both take their files and their version from the same place.
	for _, step := range []string{`make install PREFIX="$CRAFT_PART_INSTALL"`, `version="$(scripts/version)"`} {
		if !strings.Contains(recipe, step) {
			t.Errorf("snapcraft.yaml does not build with %s", step)
		}
	}

	if pack["confinement"] != "classic" {
		t.Errorf("confinement is %v", pack["confinement"])
	}
}
