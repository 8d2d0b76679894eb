package overrides

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"portcullis/overrides/horizon"
	"portcullis/unitstate/disk"
)

const (
	python3      = "/usr/bin/python3"
	settingsFile = "/etc/openstack-dashboard/local_settings.py"
	dropInFile   = python + "/openstack_dashboard/local/local_settings.d/" + horizon.DropInName
)

// loadAsHorizon runs the settings and the drop-in under a root, and prints the
// rules that each service's files then come to. It runs on Python 2 as well.
const loadAsHorizon = `
import json, os, re, sys
root, conf = sys.argv[1:3]
isdir = os.path.isdir
os.path.isdir = lambda path: isdir(root + path)
s = {"POLICY_FILES_PATH": conf, "POLICY_FILES": {"compute": "nova_policy.yaml"}, "POLICY_DIRS": {"compute": ["nova_policy.d"]},
     "DEFAULT_POLICY_FILES": {"compute": "default_policies/nova.yaml"}}
for name in sys.argv[3:]:
    if os.path.exists(root + name):
        exec(open(root + name).read(), s)
rules = {}
for service, main in s["POLICY_FILES"].items():
    where = lambda name: root + os.path.normpath(os.path.join(s["POLICY_FILES_PATH"], name))
    files = [where(main)]
    for folder in filter(isdir, map(where, s["POLICY_DIRS"].get(service, []))):
        files += [os.path.join(folder, name) for name in sorted(next(os.walk(folder))[2])]
    if os.path.exists(where(s["DEFAULT_POLICY_FILES"].get(service, "none"))):
        rules[service + " a"] = "@"
    for name in filter(os.path.exists, files):
        rules.update((service + " " + rule, text) for rule, text in re.findall(r'(\w+)"?: "?([^"\n]+)', open(name).read()))
print(json.dumps(rules))
`

func horizonLoads(t *testing.T, interpreter, dir string) map[string]string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), interpreter, "-c", loadAsHorizon, dir, conf, settingsFile, dropInFile).CombinedOutput()
	var rules map[string]string
	if err != nil || json.Unmarshal(out, &rules) != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return rules
}

func weLoad(d Direct) map[string]string {
	inForce, rules := must(ReadBaseline(d.Tracker, d.Target)).InForce, map[string]string{}
	for _, service := range inForce.Services {
		set := must(inForce.Rules(service, nil))
		for _, name := range set.Names() {
			rules[service.Name+" "+name] = set.Lookup(name).Text
		}
	}
	return rules
}

func packaged(settings string, more map[string]string) map[string]string {
	files := map[string]string{
		conf + "/default_policies/nova.yaml": defaults, conf + "/nova_policy.d/api.yaml": "b: role:packaged", settingsFile: settings,
	}
	maps.Copy(files, more)
	return files
}

func same(t *testing.T, what string, want, got map[string]string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s:\n%s", what, diff)
	}
}

// Whatever the site has, applying changes only the rule that is overridden, and clearing changes it back.
func TestTheSitesPolicyIsKept(t *testing.T) {
	for name, site := range map[string]struct {
		settings string
		files    map[string]string
	}{
		"stock":      {},
		"own folder": {`POLICY_FILES_PATH = "/srv/p/"`, map[string]string{"/srv/p/nova_policy.yaml": "b: role:site", "/srv/p/nova_policy.d/z": "c: role:site"}},
		"the folder of the settings": {`POLICY_FILES_PATH = "/etc/openstack-dashboard"`,
			map[string]string{"/etc/openstack-dashboard/nova_policy.yaml": "b: role:site"}},
		"the tree's own place": {`POLICY_FILES_PATH = "` + TreePath + `"`,
			map[string]string{TreePath + "/default_policies/nova.yaml": defaults, TreePath + "/nova_policy.d/site.yaml": "b: role:site"}},
		"a folder in the tree": {`POLICY_DIRS = {"compute": ["nova_policy.d", "` + TreePath + `/site"]}`, map[string]string{TreePath + "/site/s": "b: role:site"}},
		"the top of the tree": {`import pathlib; POLICY_DIRS = {"compute": [pathlib.Path("` + TreePath + `")]}`,
			map[string]string{TreePath + "/10.yaml": "b: role:site", conf + "/nova_policy.yaml": "b: role:main"}},
		"a file that the tree lacks": {`POLICY_FILES = {"compute": "` + TreePath + `/nova_policy.yaml"}`, map[string]string{conf + "/nova_policy.yaml": "c: role:unread"}},
		"a later folder":             {`POLICY_DIRS = {"compute": ["nova_policy.d", "/srv/d"]}`, map[string]string{"/srv/d/s": "a: role:site\nb: role:site"}},
		"no packaged folder":         {`POLICY_DIRS = {}`, nil},
		"other files": {`POLICY_FILES = {"compute": "../mine.json", "odd name": "/srv/odd"}`,
			map[string]string{path.Dir(conf) + "/mine.json": "c: role:site", "/srv/odd": "d: role:site"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, d := install(t, packaged(site.settings, site.files))
			before := horizonLoads(t, python3, dir)
			same(t, "before", before, weLoad(d))
			want := maps.Clone(before)
			want["compute a"] = "!"
			for _, entry := range []string{"compute/x.yaml", "compute/y.yaml"} {
				apply(d, entry)
				same(t, "in Horizon", want, horizonLoads(t, python3, dir))
				same(t, "in our answers", want, weLoad(d))
			}
			if _, err := os.Stat(dir + TreePath + "/local_settings.py"); err == nil {
				t.Error("the settings were copied")
			}
			must(d.Clear())
			must(0, errors.Join(d.Tracker.Reload(t.Context(), stopped{}), d.Tracker.CleanUp()))
			same(t, "cleared", before, horizonLoads(t, python3, dir))
		})
	}
}

func TestASitesPrivateFileIsNotCopied(t *testing.T) {
	for _, closed := range []string{"/srv/nova_policy.yaml", "/srv"} {
		dir, d := install(t, packaged(`POLICY_FILES_PATH = "/srv"`, map[string]string{"/srv/nova_policy.yaml": "b: role:secret"}))
		must(0, os.Chmod(dir+closed, 0o750))
		apply(d, "compute/x.yaml")
		same(t, "in Horizon", map[string]string{"compute a": "!", "compute b": "role:secret"}, horizonLoads(t, python3, dir))
		if _, err := os.Stat(dir + TreePath + "/nova_policy.yaml"); err == nil {
			t.Errorf("it was copied, though %s is closed", closed)
		}
	}
}

// Horizon allows everything if it cannot read a file, so a sync must not put such a one in a tree that works.
func TestASitesBrokenFileIsNotCopiedOverAWorkingTree(t *testing.T) {
	for _, name := range []string{"nova_policy.yaml", "default_policies/nova.yaml", "nova_policy.d/new.yaml"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, d := install(t, packaged("", map[string]string{conf + "/nova_policy.yaml": "c: role:site"}))
			var warnings []string
			d.Tracker.Warn = func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
			applied := must(d.Accept("policy.zip", zipOf(map[string]string{"compute/x.yaml": "a: '!'"}), AcceptOptions{})).Applied
			staged := func() string {
				must(d.WriteAll(applied))
				text, err := os.ReadFile(filepath.Join(dir, TreePath, name))
				return fmt.Sprint(string(text), err)
			}
			before := staged()

			must(disk.EnsureFile(filepath.Join(dir, conf, name), []byte("{{{"), disk.Attrs{Mode: 0o644}))
			if got := staged(); got != before || !strings.Contains(fmt.Sprint(warnings), "until it can be read: "+name) {
				t.Errorf("the copy is %q, with the warnings %q", got, warnings)
			}
			must(disk.EnsureFile(filepath.Join(dir, conf, name), []byte("# fixed"), disk.Attrs{Mode: 0o644}))
			if got := staged(); !strings.HasPrefix(got, "# fixed") {
				t.Errorf("once it is fixed, the copy is %q", got)
			}
		})
	}
}

func TestNothingIsDroppedWhileTheSettingsAreNotKnown(t *testing.T) {
	// This fails only for Portcullis, whose stand-ins have no value for the condition.
	const unreadable = "import os\nif '__file__' in globals() and SOME_FLAG: pass\nPOLICY_FILES_PATH = '/srv'"
	dir, d := install(t, packaged(unreadable, map[string]string{"/srv/nova_policy.yaml": "b: role:site"}))
	var warnings []string
	d.Tracker.Warn = func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	edit := func(settings string) {
		must(disk.EnsureFile(dir+settingsFile, []byte(settings), disk.Attrs{Mode: 0o644}))
	}
	want := map[string]string{"compute a": "!", "compute b": "role:site"}

	apply(d, "compute/x.yaml")
	same(t, "never read", want, horizonLoads(t, python3, dir))
	if !strings.Contains(fmt.Sprint(warnings), "cannot read Horizon's settings") {
		t.Errorf("warned of %q", warnings)
	}

	edit("POLICY_FILES_PATH = '/srv'")
	apply(d, "compute/x.yaml")
	edit("(")
	if apply(d, "compute/x.yaml") {
		t.Error("apache is to be reloaded onto broken settings")
	}
	same(t, "no longer readable", want, weLoad(d))

	must(disk.EnsureFile(dir+"/new/nova_policy.yaml", []byte("c: role:new"), disk.Attrs{Mode: 0o644}))
	edit("POLICY_FILES_PATH = '/new'")
	same(t, "changed since the last sync", map[string]string{"compute a": "!", "compute c": "role:new"}, horizonLoads(t, python3, dir))
}

func TestTheSitesFilesInTheTreeOutlastTheSecondApply(t *testing.T) {
	const settings = `POLICY_FILES_PATH = "` + TreePath + `"`
	for name, site := range map[string]struct{ settings, folder string }{
		"the tree is a link":          {settings, path.Dir(TreePath) + "/linked"},
		"the settings cannot be read": {"if '__file__' in globals() and SOME_FLAG: pass\n" + settings, TreePath},
	} {
		dir, d := install(t, packaged(site.settings, map[string]string{
			site.folder + "/default_policies/nova.yaml": defaults, site.folder + "/nova_policy.yaml": "b: role:site", site.folder + "/nova_policy.d/s.yaml": "c: role:site",
		}))
		if site.folder != TreePath {
			must(0, os.Symlink("linked", dir+TreePath))
		}
		for _, entry := range []string{"compute/x.yaml", "compute/y.yaml"} {
			apply(d, entry)
			same(t, name, map[string]string{"compute a": "!", "compute b": "role:site", "compute c": "role:site"}, horizonLoads(t, python3, dir))
		}
		if _, err := d.Accept("p.zip", zipOf(map[string]string{"compute/s.yaml": "a: '!'"}), AcceptOptions{}); err == nil {
			t.Errorf("%s: an override may replace the site's file", name)
		}
	}
}

func TestSettingsThatDefeatTheOverridesAreNamed(t *testing.T) {
	for settings, want := range map[string]string{
		`POLICY_FILES_PATH = "/srv/misspelt"`:               "check POLICY_FILES_PATH, which is /srv/misspelt",
		"POLICY_CHECK_FUNCTION = None":                      "POLICY_CHECK_FUNCTION is empty",
		`POLICY_DIRS = {"compute": ["` + TreePath + `/d"]}`: "any edit there is undone",
	} {
		_, d := install(t, packaged(settings, map[string]string{TreePath + "/d/s": "b: role:site"}))
		var warnings strings.Builder
		d.Tracker.Warn = func(format string, args ...any) { fmt.Fprintf(&warnings, format, args...) }
		if apply(d, "compute/x.yaml"); !strings.Contains(warnings.String(), want) {
			t.Errorf("%s: warned of %q", settings, &warnings)
		}
	}
}

func TestTheDropInNeedsTheTree(t *testing.T) {
	dir, d := install(t, packaged("", nil))
	before := horizonLoads(t, python3, dir)
	apply(d, "compute/x.yaml")
	must(0, os.RemoveAll(dir+TreePath))
	same(t, "with no tree", before, horizonLoads(t, python3, dir))
}

// Debian 12 has no Python 2, so the drop-in is searched for syntax that came later.
// PORTCULLIS_TEST_PYTHON2 names an interpreter to run it on as well.
func TestTheDropInIsPython2(t *testing.T) {
	dir, d := install(t, packaged(`POLICY_FILES_PATH = u"/srv/\u00e9"`, nil))
	apply(d, "compute/x.yaml")
	const check = `
import ast, sys
tree = ast.parse(open(sys.argv[1], encoding="ascii").read(), feature_version=(3, 4))
newer = (ast.JoinedStr, ast.AnnAssign, ast.Nonlocal, ast.NamedExpr, ast.Starred, ast.YieldFrom, ast.AsyncFunctionDef)
for node in ast.walk(tree):
    unpacks = isinstance(node, ast.Dict) and None in node.keys
    if unpacks or isinstance(node, newer) or any(getattr(node, name, None) for name in ("annotation", "returns", "kwonlyargs", "cause")):
        sys.exit("line %d is not Python 2" % node.lineno)`
	if out, err := exec.CommandContext(t.Context(), python3, "-c", check, dir+dropInFile).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
	if python2 := os.Getenv("PORTCULLIS_TEST_PYTHON2"); python2 != "" {
		dir, d := install(t, packaged(`POLICY_DIRS = {"compute": ["nova_policy.d", "/srv"]}`, map[string]string{"/srv/s": "b: role:site"}))
		apply(d, "compute/x.yaml")
		same(t, "on Python 2", map[string]string{"compute a": "!", "compute b": "role:site"}, horizonLoads(t, python2, dir))
	}
}

func TestAnIdleConvergeRunsNoPython(t *testing.T) {
	dir, d := install(t, packaged(`import os; os.system("echo >> " + open("/where").read())`, nil))
	log := filepath.Join(t.TempDir(), "runs")
	must(0, os.WriteFile(dir+"/where", []byte(log), 0o644))
	applied := must(d.Accept("p.zip", zipOf(map[string]string{"compute/x.yaml": "a: '!'"}), AcceptOptions{})).Applied
	runs := func() int {
		must(0, os.WriteFile(log, nil, 0o644))
		must(d.WriteAll(applied))
		must(0, d.Tracker.Reload(t.Context(), stopped{}))
		return len(must(os.ReadFile(log)))
	}
	if first, second := runs(), runs(); first != 1 || second != 0 {
		t.Errorf("the settings ran %d times, and then %d", first, second)
	}
	must(disk.EnsureFile(dir+"/where", []byte(log+" "), disk.Attrs{Mode: 0o644}))
	if first, second := runs(), runs(); first != 1 || second != 0 {
		t.Errorf("once a file that they read had changed, they ran %d times, and then %d", first, second)
	}
}

func TestAServicesOverridesFollowItsPolicyDirs(t *testing.T) {
	dir, d := install(t, map[string]string{"/etc/nova/nova.conf": "", "/etc/nova/taken.d/x.yaml": "b: '@'"})
	d.Target = "nova"
	applied := must(d.Accept("p.zip", zipOf(map[string]string{"compute/x.yaml": "a: '!'"}), AcceptOptions{})).Applied
	for _, folder := range []string{"policy.d", "site.d", "taken.d"} {
		must(disk.EnsureFile(dir+"/etc/nova/nova.conf", []byte("[oslo_policy]\npolicy_dirs = "+folder), disk.Attrs{Mode: 0o644}))
		_, err := d.WriteAll(applied)
		want := map[string]string{"compute a": "!"}
		if folder == "taken.d" {
			if got := string(must(os.ReadFile(dir + "/etc/nova/taken.d/x.yaml"))); err == nil || got != "b: '@'" {
				t.Errorf("another's file now holds %q: %v", got, err)
			}
			continue
		}
		if staged := must(filepath.Glob(dir + "/etc/nova/[ps]*/x.yaml")); err != nil || fmt.Sprint(staged) != "["+dir+"/etc/nova/"+folder+"/x.yaml]" {
			t.Errorf("with %s, staged %v: %v", folder, staged, err)
		}
		same(t, folder, want, weLoad(d))
	}
}
