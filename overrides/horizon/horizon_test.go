package horizon_test

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/horizon"
	"portcullis/overrides/probe"
	"portcullis/unitstate/disk"
)

const (
	debian   = "/usr/lib/python3/dist-packages/openstack_dashboard"
	ubuntu   = "/usr/share/openstack-dashboard/openstack_dashboard"
	heat     = "/usr/lib/python3/dist-packages/heat_dashboard"
	etc      = "/etc/openstack-dashboard"
	defaults = "- {name: start, check_str: 'role:member'}\n"
)

// rootWith makes a root of files, and of links where the text starts with "->".
func rootWith(t *testing.T, tree map[string]string) disk.Root {
	t.Helper()
	root, err := disk.NewRoot(t.TempDir())
	for name, text := range tree {
		path := filepath.Join(root.Dir(), name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, ok := strings.CutPrefix(text, "->"); ok {
			err = errors.Join(err, os.Symlink(target, path))
		} else {
			err = errors.Join(err, os.WriteFile(path, []byte(text), 0o644))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func installed(t *testing.T, tree map[string]string) (horizon.Installation, horizon.Site) {
	t.Helper()
	found, err := horizon.Find(probe.NewReader(rootWith(t, tree)))
	if err != nil {
		t.Fatal(err)
	}
	settings, err := found.Settings()
	if err != nil {
		t.Fatal(err)
	}
	site, err := found.Site(settings, nil)
	if err != nil {
		t.Fatal(err)
	}
	return found, site
}

func TestDebianLinksIntoEtc(t *testing.T) {
	found, policies := installed(t, map[string]string{
		debian + "/conf":                              "->" + etc + "/policy",
		debian + "/local/local_settings.d":            "->" + etc + "/local_settings.d",
		etc + "/policy/default_policies/nova.yaml":    defaults,
		etc + "/policy/nova_policy.d/linked.yaml":     "->/srv/rules.yaml",
		etc + "/policy/nova_policy.d/dangling.yaml":   "->/absent",
		etc + "/policy/nova_policy.d/.rules.yaml.swp": "",
		"/srv/rules.yaml":                             "a: '@'",
	})
	got := []string{found.ConfDir, found.SettingsDir, found.SettingsFile}
	got = append(got, slices.Sorted(maps.Keys(policies.Files))...)
	want := []string{etc + "/policy", etc + "/local_settings.d", etc + "/local_settings.py", "default_policies/nova.yaml", "nova_policy.d/linked.yaml"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	services := []enforcer.Service{{Name: "compute", Project: "nova", File: "nova_policy.yaml", Defaults: "default_policies/nova.yaml", Dir: "nova_policy.d", Dirs: []string{"nova_policy.d"}}}
	if diff := cmp.Diff(services, policies.Services); diff != "" {
		t.Error(diff)
	}
}

func TestUbuntuWithTheJSONLayout(t *testing.T) {
	found, policies := installed(t, map[string]string{
		ubuntu + "/conf/cinder_policy.json":         `{"open": [], "listed": [["role:a", "role:b"]], "last": "role:main"}`,
		ubuntu + "/conf/cinder_policy.d/10.yaml":    "last: role:ten",
		ubuntu + "/conf/cinder_policy.d/9.txt":      "last: role:nine",
		ubuntu + "/conf/cinder_policy.d/sub/z.yaml": "last: role:unread",
		ubuntu + "/conf/heat_policy.json":           "{}",
	})
	if found.SettingsDir != ubuntu+"/local/local_settings.d" || !slices.Equal(policies.Names(), []string{"orchestration", "volume"}) {
		t.Fatalf("got %+v with %v", found, policies.Names())
	}
	volume, _ := policies.Service("Cinder")
	rules, err := policies.Rules(volume, nil)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"open": "@", "listed": "role:a and role:b", "last": "role:nine"} {
		if got := rules.Lookup(name).Text; got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestPlugInsFilesAreOfferedButNotLoaded(t *testing.T) {
	const packages = "/usr/lib/python3/dist-packages/"
	_, site := installed(t, map[string]string{
		debian + "/conf/nova_policy.yaml":                                    "",
		debian + "/conf/octavia_policy.json":                                 "{}", // No settings name it.
		heat + "/conf/heat_policy.yaml":                                      "",
		heat + "/conf/default_policies/heat.yaml":                            defaults,
		packages + "manila_ui/conf/default_policies/manila.yaml":             defaults,
		packages + "designatedashboard/conf/default_policies/designate.yaml": defaults,
		packages + "horizon/conf/not_a_plugin_policy.yaml":                   "",
		packages + "monitoring/enabled/_50_panel.py":                         "",
		packages + "monitoring/conf/monitoring_policy.yaml":                  "",
		packages + "acme_dashboard/conf/acme_policy.yaml":                    "",
		debian + "/local/local_settings.d/_90_acme.py":                       "from django.conf import settings\nsettings.POLICY_FILES.update({'widgets': 'acme_policy.yaml'})",
	})
	got := map[string]int{}
	for _, service := range site.Services {
		files := site.InactiveFiles(service)
		got[service.Name+" "+service.Dir] = len(files)
		if again := site.With(files, nil).InactiveFiles(service); len(again) > 0 {
			t.Errorf("still offered: %v", again)
		}
	}
	want := map[string]int{
		"compute nova_policy.d": 0, "orchestration heat_policy.d": 2, "share manila_policy.d": 1, "monitoring monitoring_policy.d": 1,
		"dns designate_policy.d": 1, "load-balancer octavia_policy.d": 1, "widgets acme_policy.d": 1,
	}
	if diff := cmp.Diff(want, got); diff != "" || len(site.Files) != 1 {
		t.Errorf("loaded %v\n%s", site.Files, diff)
	}
}

func TestNoHorizon(t *testing.T) {
	if _, err := horizon.Find(probe.NewReader(rootWith(t, nil))); !errors.Is(err, horizon.ErrNotInstalled) {
		t.Errorf("got %v", err)
	}
}

func TestReadFolderTakesEitherLevel(t *testing.T) {
	dir := rootWith(t, map[string]string{"conf/default_policies/nova.yaml": defaults, "other/x": "", "loop/up": "->."}).Dir()
	for _, sub := range []string{"/conf", "/conf/default_policies"} {
		if p, err := horizon.ReadFolder(dir + sub); err != nil || string(p.Files["default_policies/nova.yaml"]) != defaults {
			t.Errorf("%s: got %v, %v", sub, p, err)
		}
	}
	for sub, want := range map[string]string{"/other": "none of Horizon's policy files", "/absent": "no such file", "/loop": "nest too deeply"} {
		if _, err := horizon.ReadFolder(dir + sub); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", sub, err, want)
		}
	}
}
