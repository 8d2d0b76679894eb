package bundle_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"portcullis/hooks/bundle"
	"portcullis/unitstate"
)

// deployed returns a state with one application, so that no charm need be read.
func deployed() *unitstate.State {
	state := unitstate.New()
	state.Applications["a"] = &unitstate.Application{Charm: unitstate.Charm{
		Name: "a", Source: "ch:a", Endpoints: unitstate.Endpoints{{Name: "db"}}, Options: unitstate.NewLazy(unitstate.Options{"text": {Type: unitstate.String}}),
	}}
	return state
}

func plan(t *testing.T, text string) (*bundle.Plan, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "bundle.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	b, err := bundle.Read(path, nil)
	if err != nil {
		return nil, err
	}
	return b.Plan(deployed())
}

const clean = `applications:
  a:
    charm: ch:a
    options:
      text: |
        two
        lines
--- # overlay.yaml
applications:
  a:
    exposed-endpoints:
      db:
        expose-to-cidrs: [10.0.0.0/8]
`

func TestReadsTheSameHoweverItWasSaved(t *testing.T) {
	want, err := plan(t, clean)
	if err != nil || want.Changes[0].Config["text"] != "two\nlines\n" || len(want.Changes[0].Exposure) != 1 {
		t.Fatalf("got %+v, %v", want, err)
	}
	for name, text := range map[string]string{
		"Windows":       "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":        "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"extra markers": "\n---\n" + clean + "\n---\n",
		"capitals":      strings.NewReplacer("applications", "Applications", "expose-to", "EXPOSE-TO").Replace(clean),
	} {
		if got, err := plan(t, text); !cmp.Equal(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func FuzzExportedTextComesBack(f *testing.F) {
	for _, text := range []string{"", "yes", "1:30", "~", " a\tb\r\n", "\n\n x", "include-file://x", "\u2028", "\x00", "<<"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		state := deployed()
		if !utf8.ValidString(text) || state.Applications["a"].Configure(map[string]string{"text": text}, nil) != nil {
			return
		}
		base, _, _ := bundle.Export(state, false)
		exported, err := yaml.Marshal(base)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := plan(t, string(exported)); err != nil || len(got.Changes) != 1 || got.Changes[0].Config["text"] != text {
			t.Errorf("%q was exported as\n%s\nand gives %+v, %v", text, exported, got, err)
		}
	})
}

func FuzzPlan(f *testing.F) {
	f.Add(clean)
	f.Add("applications: {a: {charm: x, to: [lxd:0], expose: true}}\nmachines: {0: }\nrelations: [[a, b]]\n---\napplications: {a: }")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "include-") {
			return // it would read files that are not the test's
		}
		got, err := plan(t, text)
		if err != nil {
			return
		}
		defer got.Close()
		for _, change := range got.Changes {
			for endpoint, entry := range change.Exposure {
				if _, err := deployed().Expose("a", strings.Fields(endpoint), entry.Spaces, entry.CIDRs); err != nil {
					t.Errorf("the bundle passed, but cannot be applied: %v", err)
				}
			}
		}
	})
}
