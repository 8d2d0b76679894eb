package overrides

import (
	"context"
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
	"portcullis/render"
	"portcullis/unitstate"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/store"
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
isdir, exists = os.path.isdir, os.path.exists
os.path.isdir, os.path.exists = lambda path: isdir(root + path), lambda path: exists(root + path)
s = {"POLICY_FILES_PATH": conf, "POLICY_FILES": {"compute": "nova_policy.yaml"}, "POLICY_DIRS": {"compute": ["nova_policy.d"]},
     "DEFAULT_POLICY_FILES": {"compute": "default_policies/nova.yaml"}}
for name in sys.argv[3:]:
    if exists(root + name):
        exec(open(root + name).read(), s)
rules = {}
for service, main in s["POLICY_FILES"].items():
    where = lambda name: root + os.path.normpath(os.path.join(s["POLICY_FILES_PATH"], name))
    files = [where(main)]
    for folder in filter(isdir, map(where, s["POLICY_DIRS"].get(service, []))):
        files += [os.path.join(folder, name) for name in sorted(next(os.walk(folder))[2])]
    if exists(where(s["DEFAULT_POLICY_FILES"].get(service, "none"))):
        rules[service + " a"] = "@"
    for name in filter(exists, files):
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
			fixed := "# fixed\n"
			if path.Dir(name) == "default_policies" {
				fixed += defaults
			}
			must(disk.EnsureFile(filepath.Join(dir, conf, name), []byte(fixed), disk.Attrs{Mode: 0o644}))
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

func TestAFileThatTheSettingsNewlyNameIsReadBeforeASync(t *testing.T) {
	dir, d := install(t, packaged("", nil))
	applied := accept(d, "a: '!'")
	converge(d, applied)
	for name, text := range map[string]string{
		settingsFile:        `POLICY_FILES["compute"] = "mine.yaml"; POLICY_DIRS["compute"].append("mine.d")`,
		conf + "/mine.yaml": "c: role:site", conf + "/mine.d/d": "d: role:site",
	} {
		must(disk.EnsureFile(dir+name, []byte(text), disk.Attrs{Mode: 0o644}))
	}
	want := map[string]string{"compute a": "!", "compute b": "role:packaged", "compute c": "role:site", "compute d": "role:site"}
	same(t, "before a sync", want, horizonLoads(t, python3, dir))

	must(disk.EnsureFile(dir+conf+"/mine.yaml", []byte("c: role:broken\n{{{"), disk.Attrs{Mode: 0o644}))
	converge(d, applied)
	delete(want, "compute c")
	same(t, "once a sync has held it back", want, horizonLoads(t, python3, dir))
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

// said returns all that the status of the target says besides "PO:".
func said(d Direct, applied unitstate.Applied) string {
	status := must(Statuses(d.Tracker, unitstate.Overrides{d.Target: applied}))[0]
	return strings.Join(append(status.Reasons, status.Warnings...), "\n")
}

func converge(d Direct, applied unitstate.Applied) (warnings string) {
	d.Tracker.Warn = func(format string, args ...any) { warnings += fmt.Sprintf(format+"\n", args...) }
	must(d.WriteAll(applied))
	d.Tracker.Warn = func(string, ...any) {} // that apache is not running
	must(0, d.Tracker.Reload(context.Background(), stopped{}))
	return warnings
}

func accept(d Direct, rules string) unitstate.Applied {
	return must(d.Accept("policy.zip", zipOf(map[string]string{"compute/x.yaml": rules}), AcceptOptions{})).Applied
}

func TestAnswersGoByTheCopyThatIsKept(t *testing.T) {
	for name, text := range map[string]string{"nova_policy.yaml": "{{{", "nova_policy.d/new.yaml": "{{{", "default_policies/nova.yaml": ""} {
		dir, d := install(t, packaged("", map[string]string{conf + "/nova_policy.yaml": "c: role:site"}))
		applied := accept(d, "b: '!'")
		converge(d, applied)
		want := weLoad(d)
		must(disk.EnsureFile(filepath.Join(dir, conf, name), []byte(text), disk.Attrs{Mode: 0o644}))
		converge(d, applied)
		same(t, name, want, weLoad(d))
		if got := said(d, applied); !strings.Contains(got, "until it can be read: "+name) {
			t.Errorf("%s: the status says %q", name, got)
		}
	}
}

func TestASitesFileThatOnlyWeCanReadIsRewritten(t *testing.T) {
	for text, warning := range map[string]string{
		"c: '!'\t\n": "a tab", "c: '!'\n---\n": "a second document", "c: true": "a rule that is not text",
		"\xff\xfec\x00:\x00 \x00'\x00!\x00'\x00": "this encoding", "# cr\xe9\nc: '!'": "this encoding", "# cr\u00e9\nc: '!'": "",
	} {
		dir, d := install(t, packaged("", map[string]string{conf + "/nova_policy.yaml": text}))
		applied := accept(d, "a: '!'")
		converge(d, applied)
		if got := string(must(os.ReadFile(dir + TreePath + "/nova_policy.yaml"))); got != `"c": "!"`+"\n" {
			t.Errorf("%q is copied as %q", text, got)
		}
		if got := said(d, applied); !strings.Contains(got, warning) || warning == "" && got != "" {
			t.Errorf("%q: the status says %q", text, got)
		}
	}
}

func TestAChangeThatUndoesAnOverrideIsNamed(t *testing.T) {
	for _, change := range []struct{ target, file, text, want string }{
		{unitstate.Horizon, conf + "/nova_policy.d/z.yaml", "a: '@'", "it has no effect, as nova_policy.d/z.yaml:1"},
		{unitstate.Horizon, conf + "/default_policies/nova.yaml", "- {name: renamed, check_str: '@'}", "has no rule of that name"},
		{unitstate.Horizon, settingsFile, "POLICY_CHECK_FUNCTION = None", "allows everything"},
		{unitstate.Horizon, "/srv/glance.yaml", "{{{", "Horizon may allow everything"},
		{"nova", "/etc/nova/policy.d/z.yaml", "a: '@'", "it has no effect"},
		{"nova", "/etc/nova/policy.yaml", "b:\t'@'", "nova cannot load its policy"},
		{"nova", "/etc/nova/nova.conf", "[oslo_policy]\npolicy_dirs =", "names no folder"},
	} {
		dir, d := install(t, packaged(`POLICY_FILES["image"] = "/srv/glance.yaml"`, map[string]string{"/etc/nova/nova.conf": ""}))
		d.Target = change.target
		applied := accept(d, "a: '!'")
		if got := converge(d, applied) + said(d, applied); got != "" {
			t.Fatalf("before any change: %s", got)
		}
		must(disk.EnsureFile(dir+change.file, []byte(change.text), disk.Attrs{Mode: 0o644}))
		if warned, status := converge(d, applied), said(d, applied); !strings.Contains(warned, change.want) || !strings.Contains(status, change.want) {
			t.Errorf("after a change to %s, sync says %q and the status %q", change.file, warned, status)
		}
	}
}

func TestAnotherUserIsNotToldOfAFileThatTheCopyLacks(t *testing.T) {
	dir, d := install(t, packaged("", nil))
	apply(d, "compute/x.yaml")
	must(disk.EnsureFile(dir+conf+"/nova_policy.d/new.yaml", []byte("c: '!'"), disk.Attrs{Mode: 0o644}))
	own := must(store.Open(t.TempDir(), store.Options{}))
	defer own.Close()
	d.Tracker = must(render.Open(own, render.Options{Root: d.Tracker.Root}))
	same(t, "before a sync", horizonLoads(t, python3, dir), weLoad(d))
}

func TestARunningServiceMayKeepAnOldNamesOverride(t *testing.T) {
	for main, want := range map[string]int{"/etc/nova/nova.conf": 2, "/etc/nova/policy.yaml": 0} {
		_, d := install(t, map[string]string{
			conf + "/default_policies/nova.yaml": "- {name: a, check_str: '!', deprecated_rule: {name: old, check_str: '!'}}", main: "# empty",
		})
		d.Target = "nova"
		var warnings strings.Builder
		for _, rules := range []string{"old: '@'", "a: '!'", "old: '@'", "old: role:x"} {
			warnings.WriteString(converge(d, accept(d, rules)))
		}
		d.Tracker.Warn = func(format string, args ...any) { fmt.Fprintf(&warnings, format, args...) }
		if must(d.Clear()); strings.Count(warnings.String(), "restart its API") != want {
			t.Errorf("with %s, warned of %q", main, &warnings)
		}
	}
}
