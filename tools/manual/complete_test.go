package manual_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/tools/manual"
	"portcullis/unitstate"
	"portcullis/unitstate/environ"
)

const shop = "testdata/shop"

// deployed returns a root with two applications and two spaces.
func deployed(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for _, line := range []string{
		"deploy " + shop + " -n 2 --no-hooks", "deploy ../../docs/examples/dashboard --no-hooks",
		"add-space dmz 10.1.0.0/24", "add-space office 10.2.0.0/24",
	} {
		var out bytes.Buffer
		if cmdline.Main(t.Context(), root(), append(strings.Fields(line), "--root", dir), cmdline.Process{Stdout: &out, Stderr: &out}) != 0 {
			t.Fatalf("%s: %s", line, &out)
		}
	}
	return dir
}

// offers writes a completion as its kind and the whole words that it leads to.
func offers(line string, env ...string) string {
	c := manual.Complete(root(), line, env)
	words := []string{string(c.Kind) + ":"}
	if c.Kind == manual.Files || c.Kind == manual.Folders {
		words = append(words, c.Typed)
	}
	for _, offer := range c.Offers {
		words = append(words, c.Kept+offer.Text)
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

func TestComplete(t *testing.T) {
	dir := deployed(t)
	for line, want := range map[string]string{
		"portcullis remove-":              "words: remove-unit remove-application remove-relation remove-secret remove-subnet remove-space",
		"portcullis upg":                  "words: upgrade-charm",
		"portcullis man":                  "words:",
		"portcullis firewall di":          "words: disable",
		"portcullis help firewall di":     "words: disable",
		"portcullis help expose ":         "words:",
		"portcullis --ro":                 "words: --root",
		"portcullis --root ":              "folders:",
		"portcullis nonsense ":            "words:",
		"portcullis completion ":          "words: bash fish zsh",
		"portcullis version ":             "words: --format --root --help",
		"portcullis expose shop --to":     "words: --to-spaces --to-cidrs",
		"portcullis expose shop --mod":    "words:",
		"portcullis run --app":            "words: --application",
		"portcullis run --wa":             "words: --wait",
		"portcullis run -- --a":           "files: --a",
		"portcullis status --format ":     "words: tabular json yaml",
		"portcullis status --format=j":    "words: --format=json",
		"portcullis sync --dry-run=":      "words:",
		"portcullis expose ":              "words: dashboard shop",
		"portcullis expose -m ours s":     "words: shop",
		"portcullis expose --dry-run 'sh": "words: shop",
		"portcullis remove-unit shop/0 s": "words: shop/1",
		"portcullis exec -u shop/0,s":     "words: shop/0,shop/1",
		"portcullis move-to-space ":       "words: alpha dmz office",

		"portcullis expose shop --endpoints ":      "words: db db-admin",
		"portcullis expose shop --endpoints=db,":   "words: --endpoints=db,db-admin",
		"portcullis expose --endpoints ":           "words: db db-admin identity website",
		"portcullis expose absent --endpoints ":    "words:",
		"portcullis expose shop --to-spaces dmz,o": "words: dmz,office",
		"portcullis expose shop --to-cidrs ":       "words:",
		"open-port 80 --endpoints ":                "words: db db-admin",
		"/usr/bin/close-port --e":                  "words: --endpoints",
		"opened-ports --format y":                  "words: yaml",
		"open-port ":                               "words:",
		"portcullis config-get ":                   "words: debug port",
		"portcullis network-get db-":               "words: db-admin",

		"portcullis config shop ":                         "stems: debug port",
		"portcullis config shop port=1 d":                 "stems: debug=",
		"portcullis config shop debug=":                   "words: debug=false debug=true",
		"portcullis config shop --reset port,":            "words: port,debug",
		"portcullis attach-resource shop ":                "stems: catalogue=",
		"portcullis attach-resource shop catalogue=a/b":   "files: a/b",
		"portcullis deploy testdata/shop --config p":      "stems: port=",
		"portcullis deploy testdata/shop --config=./site": "files: ./site",
		"portcullis deploy testdata/shop --resource ":     "stems: catalogue=",
		"portcullis deploy testdata/shop s":               "words:",
		"portcullis hook shop/0 d":                        "words: db-relation-joined",
		"portcullis hook shop/0 up":                       "words: update-status upgrade-charm",
		`portcullis firewall load a.yaml my\ p`:           "files: my p",
		"portcullis overrides can a b c --target ":        "stems:",
	} {
		if got := offers(line, "PORTCULLIS_ROOT="+dir, "JUJU_UNIT_NAME=shop/0"); got != want {
			t.Errorf("%q gives %q, want %q", line, got, want)
		}
	}
}

func TestCompleteFindsTheRoot(t *testing.T) {
	dir := deployed(t)
	env := []string{"PORTCULLIS_ROOT=" + t.TempDir(), "HOME=" + filepath.Dir(dir), "R=" + dir}
	for _, start := range []string{
		"portcullis --root " + dir + " expose", "portcullis expose --root=" + dir, `portcullis expose --root "$R"`,
		"portcullis expose --root ~/" + filepath.Base(dir), "PORTCULLIS_ROOT=" + dir + " portcullis expose",
	} {
		if got := offers(start+" s", env...); got != "words: shop" {
			t.Errorf("%q gives %q", start, got)
		}
	}
}

func TestCompleteOnlyLooks(t *testing.T) {
	empty := t.TempDir()
	if got := offers("portcullis expose ", "PORTCULLIS_ROOT="+empty); got != "words:" {
		t.Errorf("an empty root gives %q", got)
	}
	if made, _ := os.ReadDir(empty); len(made) > 0 {
		t.Errorf("completion made %v", made)
	}

	dir := deployed(t)
	m, err := host.Open(host.Options{Root: dir})
	if err != nil {
		t.Fatal(err)
	}
	defer m.Store.Close()
	_, err = m.Committer.Commit(t.Context(), unitstate.Change{Kind: unitstate.Note, Edit: func(*unitstate.State) error {
		if got := offers("portcullis expose s", "PORTCULLIS_ROOT="+dir); got != "words: shop" {
			t.Errorf("during a commit, completion gives %q", got)
		}
		return nil
	}})
	if err != nil {
		t.Fatal(err)
	}

	if err := os.WriteFile(filepath.Join(m.Store.Dir(), "state.json"), []byte("damaged"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := offers("portcullis expose ", "PORTCULLIS_ROOT="+dir); got != "words:" {
		t.Errorf("damaged state gives %q", got)
	}
}

func FuzzComplete(f *testing.F) {
	for _, line := range []string{"", "A=1 ", "portcullis config shop debug=", `portcullis expose "a\`, "open-port --endpoints=db,", "portcullis run -- '\n"} {
		f.Add(line)
	}
	top, env := root(), environ.Vars{"PORTCULLIS_ROOT=" + deployed(f)}
	f.Fuzz(func(t *testing.T, line string) {
		if strings.Contains(line, "--root") || strings.Contains(line, "ROOT=") || strings.Contains(line, "deploy") {
			return // these name a folder to read, which could be any
		}
		c := manual.Complete(top, line, env)
		lines := strings.Split(strings.TrimSuffix(c.String(), "\n"), "\n")
		if len(lines) < 3 {
			t.Fatalf("the answer %q has no head", lines)
		}
		for _, offer := range lines[3:] {
			if !strings.HasPrefix(offer, lines[2]) {
				t.Errorf("offer %q does not go on from %q", offer, lines[2])
			}
		}
	})
}
