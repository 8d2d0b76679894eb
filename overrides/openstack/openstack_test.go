package openstack_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/openstack"
	"portcullis/overrides/probe"
	"portcullis/unitstate/disk"
)

type files = map[string]string

func read(t *testing.T, project string, tree files) openstack.Service {
	t.Helper()
	root, err := disk.NewRoot(t.TempDir())
	for name, text := range tree {
		if err == nil {
			_, err = disk.EnsureFile(root.Dir()+name, []byte(text), disk.Attrs{Mode: 0o644})
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return openstack.Read(probe.NewReader(root), project)
}

func library(version string) string {
	return probe.PackagesDir + "/oslo.policy-" + version + ".egg-info/PKG-INFO"
}

func TestConfiguration(t *testing.T) {
	const conf = "/etc/glance/glance-api.conf"
	for _, tc := range []struct {
		tree files
		want string // new defaults, scope, file, folders, the folder for overrides, warnings
	}{
		{nil, "false false /etc/glance/policy.yaml [/etc/glance/policy.d] /etc/glance/policy.d []"},
		{files{library("4.4.0"): ""}, "true true "},
		{files{library("4.4.0"): "", conf: "[Oslo_Policy]\r\n#enforce_scope=true\r\nenforce_scope: 'No'\r\n[other]\r\nenforce_new_defaults=0"}, "true false "},
		{files{library("6.0.0"): "", conf: "[oslo_policy]\nenforce_scope = false"}, "true true "},
		{files{conf: "[oslo_policy]\nenforce_scope=1\nenforce_new_defaults=1", conf + ".d/1.conf": "[oslo_policy]\nenforce_scope=off", conf + ".d/2.bak": "[oslo_policy]\nenforce_scope=on"}, "true false "},
		{files{conf: "[oslo_policy]\nenforce_scope = maybe"}, conf + `:2: enforce_scope is "maybe"`},
		{files{conf: "[DEFAULT]\npolicy_file = old.json\nbase = /srv"}, " /etc/glance/old.json "},
		{files{library("4.5.0"): "", conf: "[DEFAULT]\npolicy_file = old.json"}, " /etc/glance/policy.yaml "},
		{files{conf: "[DEFAULT]\nbase = /srv\n[oslo_policy]\npolicy_file = $base/p.yaml"}, " /srv/p.yaml "},
		{files{conf: "[oslo_policy]\npolicy_dirs = policy.d\npolicy_dirs = /srv/late"}, "[/etc/glance/policy.d /srv/late] /etc/glance/policy.d []"},
		{files{conf: "[oslo_policy]\npolicy_dirs = a.d\npolicy_dirs = b.d"}, "[/etc/glance/a.d /etc/glance/b.d] /etc/glance/b.d []"},
		{files{conf: "[oslo_policy]\npolicy_dirs ="}, "policy_dirs names no folder"},
		{files{"/etc/glance/policy.json": "{}"}, "/etc/glance/policy.json [/etc/glance/policy.d] /etc/glance/policy.d []"},
		{files{"/etc/glance/policy.json": "{}", "/etc/glance/policy.yaml": ""}, "/etc/glance/policy.json is not read, as /etc/glance/policy.yaml takes its place"},
		{files{"/etc/glance/policy.json": "{}", library("5.0.0"): ""}, "/etc/glance/policy.json is not read, as policy_file is /etc/glance/policy.yaml"},
		{files{"/etc/glance/policy.json": "{}", conf: "[oslo_policy]\npolicy_file = policy.yaml"}, "/etc/glance/policy.json is not read"},
	} {
		s := read(t, "glance", tc.tree)
		service := s.Services[0]
		got := fmt.Sprintln(s.Behavior.NewDefaults, s.Behavior.EnforceScope, service.File, service.Dirs, service.Dir, s.Warnings)
		if !strings.Contains(got, tc.want) {
			t.Errorf("%q:\ngot  %swant %s", tc.tree, got, tc.want)
		}
	}
}

func TestRulesLoadInOsloPolicysOrder(t *testing.T) {
	installed := files{
		probe.PackagesDir + "/openstack_acme-1.0.egg-info/entry_points.txt": "[oslo.policy.policies]\nother = x:y\nacme = acme.policies:list_rules\n",
		probe.PackagesDir + "/acme/__init__.py":                             "",
		probe.PackagesDir + "/acme/policies.py": `from types import SimpleNamespace as Rule
def list_rules():
    return (Rule(name=name, check_str="role:default", scope_types=["system"]) for name in "abcd")`,
	}
	tree := files{
		"/etc/acme/acme.conf":       "[oslo_policy]\npolicy_dirs = policy.d\npolicy_dirs = early.d",
		"/etc/acme/policy.yaml":     "b: role:main\nc: role:main\nd: role:main",
		"/etc/acme/policy.d/10.txt": "c: role:ten\nd: role:ten", "/etc/acme/policy.d/9": "c: role:nine", "/etc/acme/policy.d/.z": "c: role:hidden",
		"/etc/acme/early.d/0.yaml": "d: role:last",
	}
	maps.Copy(tree, installed)
	s := read(t, "acme", tree)
	rules, err := s.Rules(s.Services[0], nil)
	if err != nil || s.Behavior.Partial || len(s.Warnings) > 0 {
		t.Fatalf("got %+v, %v", s, err)
	}
	for name, want := range (files{"a": "role:default", "b": "role:main", "c": "role:nine", "d": "role:last"}) {
		if got := rules.Lookup(name).Text; got != want || rules.Default(name).Scopes[0] != "system" {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}

	tree[probe.PackagesDir+"/acme/policies.py"] = "import absent_library"
	if s := read(t, "acme", tree); !s.Behavior.Partial || !strings.Contains(fmt.Sprint(s.Warnings), "absent_library") {
		t.Errorf("with a broken package: %+v", s)
	}
}

func TestHorizonsJSONFileStandsInForDefaults(t *testing.T) {
	nova := enforcer.Named("nova")
	nova.File = "nova_policy.json"
	horizon := enforcer.Policies{Files: map[string][]byte{nova.File: []byte(`{"é": "role:\"a\""}`)}, Services: []enforcer.Service{nova}}
	p := openstack.WithDefaultsFrom(openstack.Bare("nova"), horizon)
	if rules, err := p.Rules(p.Services[0], nil); err != nil || rules.Default("é").Text != `role:"a"` {
		t.Errorf("got %v, %v", rules, err)
	}
}
