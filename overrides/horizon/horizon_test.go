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

	"portcullis/overrides/horizon"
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

func installed(t *testing.T, tree map[string]string) (horizon.Installation, horizon.Policies) {
	t.Helper()
	found, err := horizon.Find(rootWith(t, tree))
	if err != nil {
		t.Fatal(err)
	}
	policies, err := found.Policies()
	if err != nil {
		t.Fatal(err)
	}
	return found, policies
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
	services := []horizon.Service{{Name: "compute", Project: "nova", File: "nova_policy.yaml", Defaults: "default_policies/nova.yaml", Dir: "nova_policy.d"}}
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

func TestThePlugInsFilesAreOfferedButNotLoaded(t *testing.T) {
	_, policies := installed(t, map[string]string{
		debian + "/conf/nova_policy.yaml":         "",
		heat + "/conf/heat_policy.yaml":           "",
		heat + "/conf/default_policies/heat.yaml": defaults,
	})
	service, ok := policies.Service("orchestration")
	support := policies.PlugInFiles(service)
	if !ok || len(support) != 2 || len(policies.Files) != 1 {
		t.Fatalf("got %v and %v", policies, support)
	}
	if again := policies.With(support, nil).PlugInFiles(service); len(again) > 0 {
		t.Errorf("still offered: %v", again)
	}
}

func TestNoHorizon(t *testing.T) {
	if _, err := horizon.Find(rootWith(t, nil)); !errors.Is(err, horizon.ErrNotInstalled) {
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
