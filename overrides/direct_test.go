package overrides

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zip"

	"portcullis/overrides/horizon"
	"portcullis/render"
	"portcullis/render/service"
	"portcullis/unitstate"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/store"
)

const (
	python   = "/usr/lib/python3/dist-packages"
	conf     = python + "/openstack_dashboard/conf"
	defaults = "- {name: a, check_str: '@'}\n"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// install returns a root that has the files, and a Direct for its Horizon.
func install(t testing.TB, files map[string]string) (string, Direct) {
	dir := t.TempDir()
	for name, content := range files {
		must(disk.EnsureFile(dir+name, []byte(content), disk.Attrs{Mode: 0o644}))
	}
	s := must(store.Open(dir+"/state", store.Options{}))
	t.Cleanup(func() { _ = s.Close() })
	return dir, Direct{Tracker: must(render.Open(s, render.Options{Root: must(disk.NewRoot(dir))})), Target: unitstate.Horizon}
}

func zipOf(files map[string]string) *bytes.Reader {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, content := range files {
		must(must(archive.Create(name)).Write([]byte(content)))
	}
	must(0, archive.Close())
	return bytes.NewReader(data.Bytes())
}

// stopped is a service manager that runs nothing, and so is asked for nothing else.
type stopped struct{ render.Manager }

func (stopped) Running(context.Context, service.Service) (bool, error) { return false, nil }

// apply stages one file, and reports whether a reload of apache is then pending.
func apply(d Direct, name string) (reloads bool) {
	must(d.WriteAll(must(d.Accept("policy.zip", zipOf(map[string]string{name: "a: '!'"}), AcceptOptions{})).Applied))
	reloads = len(d.Tracker.PendingReloads()) > 0
	must(0, d.Tracker.Reload(context.Background(), stopped{}))
	return reloads
}

func TestApacheIsReloadedOnlyWhenHorizonWouldNotNotice(t *testing.T) {
	dir, d := install(t, map[string]string{
		conf + "/default_policies/nova.yaml":                       defaults,
		conf + "/default_policies/glance.yaml":                     defaults,
		python + "/heat_dashboard/conf/default_policies/heat.yaml": defaults,
	})
	for _, step := range []struct {
		why, entry string
		before     func()
		want       bool
	}{
		{why: "turned on", entry: "compute/x.yaml", want: true},
		{why: "another service", entry: "image/y.yaml"},
		{why: "the plug-in's defaults come", entry: "orchestration/x.yaml", want: true},
		{why: "another file of the plug-in", entry: "orchestration/y.yaml"},
		{why: "new defaults", entry: "orchestration/y.yaml", want: true, before: func() {
			must(0, os.WriteFile(dir+python+"/heat_dashboard/conf/default_policies/heat.yaml", []byte(defaults+"\n"), 0o644))
		}},
	} {
		if step.before != nil {
			step.before()
		}
		if got := apply(d, step.entry); got != step.want {
			t.Errorf("%s: reload is %v", step.why, got)
		}
	}
	if got := string(must(os.ReadFile(dir + TreePath + "/default_policies/heat.yaml"))); got != defaults+"\n" {
		t.Errorf("the copy of the plug-in's defaults is %q", got)
	}

	_, old := install(t, map[string]string{conf + "/nova_policy.json": `{"a": "@"}`})
	if apply(old, "compute/x.yaml"); !apply(old, "compute/y.yaml") {
		t.Error("a Horizon of the JSON layout was not reloaded")
	}

	_, bare := install(t, packaged(`POLICY_FILES_PATH = "/srv"`, map[string]string{conf + "/default_policies/glance.yaml": defaults}))
	if apply(bare, "compute/x.yaml"); !apply(bare, "image/y.yaml") {
		t.Error("Horizon was not reloaded for a service's first rule")
	}
}

func TestAJujuCharmsHorizonIsRefused(t *testing.T) {
	const agent = "/var/lib/juju/agents/unit-web-ui-12/charm"
	for _, c := range []struct{ file, content, application string }{
		{agent + "/metadata.yaml", "summary: x\r\nname: \"openstack-dashboard\"\r\n", "web-ui"},
		{agent + "/templates/ocata/local_settings.py", "", "web-ui"},
		{"/etc/openstack-dashboard/local_settings.py", "# Configuration file maintained by Juju.\n", "openstack-dashboard"},
		{agent + "/metadata.yaml", "name: ubuntu\n", ""},
	} {
		_, d := install(t, map[string]string{conf + "/default_policies/nova.yaml": defaults, c.file: c.content})
		_, err := d.Accept("p.zip", zipOf(map[string]string{"compute/x.yaml": "a: '!'"}), AcceptOptions{})
		if (err == nil) != (c.application == "") || err != nil && !strings.Contains(err.Error(), "juju config "+c.application+" ") {
			t.Errorf("%s: got %v", c.file, err)
		}
	}
}

func TestOnlyHorizonsOverridesNeedHorizon(t *testing.T) {
	dir, d := install(t, nil)
	if _, err := d.Accept("p.zip", zipOf(map[string]string{"compute/x.yaml": "a: '!'"}), AcceptOptions{}); !errors.Is(err, horizon.ErrNotInstalled) {
		t.Errorf("got %v", err)
	}
	d.Target = "nova"
	if apply(d, "compute/x.yaml") {
		t.Error("a reload of a plain service was pending")
	}
	baseline, err := ReadBaseline(d.Tracker, "nova")
	const file = "/etc/nova/policy.d/x.yaml"
	if onDisk := must(os.ReadFile(dir + file)); err != nil || baseline.Base.Files[file] != nil || !bytes.Equal(baseline.InForce.Files[file], onDisk) {
		t.Errorf("got %v, %v", baseline, err)
	}
}

func TestGlanceNeedsARestartOnlyToLoseARule(t *testing.T) {
	_, d := install(t, map[string]string{"/etc/glance/glance-api.conf": ""})
	restarts := 0
	d.Target, d.Tracker.Warn = "glance", func(format string, _ ...any) { restarts += strings.Count(format, "restart glance-api") }
	if apply(d, "image/x.yaml"); restarts != 0 {
		t.Error("the first overrides need a restart")
	}
	apply(d, "image/y.yaml")
	if must(d.Clear()); restarts != 2 {
		t.Errorf("a change and a clear asked for %d restarts", restarts)
	}
}

func TestARenderedPolicyFileIsMadeSafeOrRefused(t *testing.T) {
	for content, want := range map[string]string{
		`{"a": "@"}`:               `{"a": "@"}`,
		"{\n\t\"a\": \"@\"}":       `"a": "@"` + "\n",
		"\ufeff# é\r\na: role:x\n": `"a": "role:x"` + "\n",
		"a: !\n":                   "refused",
		"a: role:x or\n":           "refused",
		"- a\n":                    "refused",
	} {
		got, err := safePolicy("p.yaml", []byte(content))
		if err != nil {
			got = []byte("refused")
		}
		if string(got) != want {
			t.Errorf("%q: got %q, %v", content, got, err)
		}
	}
}

func FuzzTarget(f *testing.F) {
	for _, seed := range []string{"", "Horizon", "compute", "nova_policy.d", "../x", "openstack-dashboard", "a/b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, word string) {
		target, err := Target(word)
		if folder := Folder(target); err == nil && (filepath.Dir(filepath.Dir(folder)) != "/etc" || (folder == TreePath) != (target == unitstate.Horizon)) {
			t.Fatalf("%q is staged in %q", word, folder)
		}
	})
}

// BenchmarkStaging checks and stages a new ZIP of 500 files of 200 rules.
func BenchmarkStaging(b *testing.B) {
	_, d := install(b, map[string]string{conf + "/default_policies/nova.yaml": defaults})
	d.Tracker.NoServices = true
	for round := 0; b.Loop(); round++ {
		b.StopTimer()
		files := map[string]string{}
		for file := range 500 {
			var rules strings.Builder
			for rule := range 200 {
				fmt.Fprintf(&rules, "rule_%d_%d: role:r%d or (role:member and project_id:%%(project_id)s)\n", file, rule, round)
			}
			files[fmt.Sprintf("compute/%d.yaml", file)] = rules.String()
		}
		data := zipOf(files)
		b.StartTimer()
		if changes := must(d.WriteAll(must(d.Accept("p.zip", data, AcceptOptions{})).Applied)); len(changes) < 500 {
			b.Fatalf("%d files changed", len(changes))
		}
	}
}
