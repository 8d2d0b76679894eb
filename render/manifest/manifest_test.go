package manifest_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"portcullis/render/manifest"
	"portcullis/unitstate/diag"
)

// files is a charm's content by path. "-> TARGET" makes a symbolic link.
type files map[string]string

func newCharm(t testing.TB, content files) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "charm")
	for name, text := range content {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			err = errors.Join(err, os.Symlink(target, path))
		} else {
			err = errors.Join(err, os.WriteFile(path, []byte(text), 0o644))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func mustLoad(t testing.TB, dir string) *manifest.Manifest {
	t.Helper()
	m, err := manifest.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

const everyKey = `files:
  - path: /etc//app/app.conf
    owner: www-data
    group: 33
    mode: 0640
    services: [apache2, memcached, apache2]
  - path: /etc/app/settings.py
    template: parts/settings
    mode: 600
    services: apache2
    when: enabled
services:
  apache2:
    check: [apache2ctl, -t]
    url: http://127.0.0.1/health
    timeout: 2m
  memcached:
    check: test -s /etc/memcached.conf
    on-change: restart
    timeout: 5
  idle:
overrides:
  option: use-policyd-override
  resource: policyd-override
  settings: /etc/app/settings.py
  allow-protected: yes
  policy-files: {identity: keystonev3_policy.json}
release: zed
fallback-templates: [lib/templates]
variables:
  enabled: port > 0
`

func TestLoadHoweverTheFileWasSaved(t *testing.T) {
	t.Parallel()
	want := &manifest.Manifest{
		Files: []manifest.File{
			{Template: "app.conf", Path: "/etc/app/app.conf", Owner: "www-data", Group: "33", Mode: 0o640, Services: []string{"apache2", "memcached"}},
			{Template: "parts/settings", Path: "/etc/app/settings.py", Mode: 0o600, Services: []string{"apache2"}},
		},
		Services: map[string]manifest.Service{
			"apache2":   {Check: []string{"apache2ctl", "-t"}, URL: "http://127.0.0.1/health", Timeout: 2 * time.Minute},
			"memcached": {Check: []string{"sh", "-c", "test -s /etc/memcached.conf"}, Restart: true, Timeout: 5 * time.Second},
			"idle":      {},
		},
		Overrides: &manifest.Overrides{
			Option: "use-policyd-override", Resource: "policyd-override", Settings: "/etc/app/settings.py",
			AllowProtected: true, PolicyFiles: map[string]string{"identity": "keystonev3_policy.json"},
		},
	}
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + everyKey)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"clean":   everyKey,
		"Windows": "\ufeff" + strings.ReplaceAll(everyKey, "\n", "\r\n"),
		"UTF-16":  string(wide),
		"spaced":  "---\n\n" + strings.ReplaceAll(everyKey, "\n", "  \n\n"),
		"shouted": strings.NewReplacer("files:", "FILES:", "restart", "Restart", "zed", "Zed", "2m", "2M", "identity", "Identity").Replace(everyKey),
	} {
		got := mustLoad(t, newCharm(t, files{"render.yaml": text}))
		ignore := cmpopts.IgnoreUnexported(manifest.Manifest{}, manifest.File{}, manifest.Service{}, manifest.Overrides{})
		if diff := cmp.Diff(want, got, ignore); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestNoManifestIsAnEmptyOne(t *testing.T) {
	t.Parallel()
	for _, content := range []files{{"metadata.yaml": "name: a"}, {"render.yaml": "# nothing yet\n"}} {
		dir := newCharm(t, content)
		if m := mustLoad(t, dir); len(m.Files) > 0 || m.Overrides != nil {
			t.Errorf("got %+v", m)
		}
		if err := manifest.Check(dir, manifest.Charm{}); err != nil {
			t.Error(err)
		}
	}
}

// An empty manifest would have every rendered file removed.
func TestALostCharmOrManifestIsNotAnEmptyOne(t *testing.T) {
	t.Parallel()
	for _, dir := range []string{
		filepath.Join(t.TempDir(), "gone"),
		newCharm(t, files{"render.yaml/inner": ""}),
		newCharm(t, files{"render.yaml": "-> gone.yaml"}),
	} {
		if _, err := manifest.Load(dir); err == nil {
			t.Errorf("%s was loaded", dir)
		}
	}
}

func problemsOf(t *testing.T, err error) []string {
	t.Helper()
	var problems diag.Problems
	if !errors.As(err, &problems) {
		t.Fatalf("got %v, not a list of problems", err)
	}
	var lines []string
	for _, problem := range problems {
		lines = append(lines, problem.Error())
	}
	return lines
}

const faulty = `files:
  - path: etc/a
    mode: 0999
    owner: root:root
  - path: /etc/a
    template: ../config.yaml
    servics: [apache2]
  - path: /etc/a/b
    services: [apache, nginx]
    when: a ==
  - template: good
  - path: /etc/missing
    mode: 4755
  - path: /etc/{{ name }}
  - /etc/bare
  - {path: /etc/broken, when: "{{ a }}"}
services:
  apache2:
    on-change: bounce
    url: localhost:80
    timeout: soon
  "a b":
    url: http://localhost:{{ port
overrides:
  option: port
  resource: policyd-overide
  settings: /etc/c
  policy-files: {identity: /etc/x}
release: carcal
fallback-templates: /usr/share
variables:
  unit: 1
`

func TestCheckReportsEverythingAtOnce(t *testing.T) {
	t.Parallel()
	dir := newCharm(t, files{
		"render.yaml":           faulty,
		"templates/good":        "",
		"templates/broken":      "{% include 'part' %}",
		"templates/part":        "\n{{ a | nope }}",
		"templates/yoga/broken": "{% if a %}",
	})
	err := manifest.Check(dir, manifest.Charm{Options: map[string]string{"port": "int"}, Resources: []string{"policyd-override"}})
	want := []string{
		`render.yaml:2: the path "etc/a" is not absolute; start it with "/"`,
		`render.yaml:3: the mode "0999" is not three octal digits; write it like 0640`,
		`render.yaml:4: "root:root" is not a user or group; write one name or number; owner and group are separate keys`,
		`render.yaml:6: "../config.yaml" is not inside the templates folder; write a relative path with no ".."`,
		`render.yaml:7: unknown key "servics"; did you mean "services"?`,
		`render.yaml:8: the path "/etc/a/b" clashes with the earlier "/etc/a"; give each file a path of its own`,
		`render.yaml:9: the service "apache" is not under services; did you mean "apache2"?`,
		`render.yaml:9: the service "nginx" is not under services; add it there`,
		`render.yaml:10: in the expression "a ==": the tag or expression ends too soon; expected a value`,
		`render.yaml:11: the file has no path; add one, such as path: /etc/example.conf`,
		`render.yaml:12: there is no template "missing" in templates, templates/yoga; add it there`,
		`render.yaml:13: the mode "4755" is not three octal digits; write it like 0640`,
		`render.yaml:14: the path "/etc/{{ name }}" cannot hold template tags; write a fixed path`,
		`render.yaml:15: an entry of files is not a mapping; write it as - path: /etc/example.conf`,
		`render.yaml:16: an expression is written without braces; remove "{{" and "}}", and quote it if it starts with a bracket`,
		`render.yaml:19: on-change cannot be "bounce"; write reload or restart`,
		`render.yaml:20: "localhost:80" is not an HTTP URL; write it like http://127.0.0.1:80/health`,
		`render.yaml:21: the timeout "soon" is not a duration of up to an hour; write it like 30s or 2m`,
		`render.yaml:22: "a b" is not the name of a systemd service; write it as systemctl takes it, such as apache2`,
		`render.yaml:23: the template ends inside a tag; expected "}}"`,
		`render.yaml:25: the option "port" is of type int; make it a boolean`,
		`render.yaml:26: the resource "policyd-overide" is not in the charm's metadata; did you mean "policyd-override"?`,
		`render.yaml:27: "/etc/c" is not a path under files; did you mean "/etc/a"?`,
		`render.yaml:28: "/etc/x" is not inside the staged policy folder; write a relative path with no ".."`,
		`render.yaml:29: "carcal" is not an OpenStack release; did you mean "caracal"?`,
		`render.yaml:30: "/usr/share" is not inside the charm; write a relative path with no ".."`,
		`render.yaml:32: the template variable "unit" is built in; choose another name`,
		`templates/part:2: the filter "nope" is not supported; write it another way, or compute the value in a hook and pass it with render-set`,
		`templates/yoga/broken:1: "if" is never closed; end it with {% endif %}`,
	}
	if diff := cmp.Diff(want, problemsOf(t, err)); diff != "" {
		t.Error(diff)
	}
}

func TestCheckLooksOnlyAtReleasesThatCanBeChosen(t *testing.T) {
	t.Parallel()
	for release, broken := range map[string]bool{"zed": false, "": false, "yoga": true, "'{{ release }}'": true} {
		dir := newCharm(t, files{
			"render.yaml":      "files: [{path: /a}, {path: /b}]\nrelease: " + release,
			"templates/yoga/a": "{% if %}",
			"templates/zed/a":  "",
			"templates/xena/b": "",
		})
		err := manifest.Check(dir, manifest.Charm{})
		if (err != nil) != broken || broken && !strings.HasPrefix(err.Error(), "templates/yoga/a:1: ") {
			t.Errorf("release %s: got %v", release, err)
		}
	}
}

func TestValidKey(t *testing.T) {
	t.Parallel()
	for key, valid := range map[string]bool{
		"db-host": true, "_A1": true, "": false, "1a": false, "-a": false, "a.b": false, "é": false, "unit-name": false, "policy": false,
	} {
		if err := manifest.ValidKey(key); (err == nil) != valid {
			t.Errorf("%q: got %v", key, err)
		}
	}
}

// FuzzLoad looks for a panic, or a manifest that breaks the promises of its types.
func FuzzLoad(f *testing.F) {
	f.Add(everyKey)
	f.Add(faulty)
	f.Fuzz(func(t *testing.T, text string) {
		dir := newCharm(t, files{"render.yaml": text, "templates/app.conf": "{{ unit.name }}"})
		checkErr := manifest.Check(dir, manifest.Charm{})
		m, err := manifest.Load(dir)
		if err != nil {
			if checkErr == nil {
				t.Errorf("Check missed %v", err)
			}
			return
		}
		for _, file := range m.Files {
			if !filepath.IsAbs(file.Path) || file.Path != filepath.Clean(file.Path) || !filepath.IsLocal(file.Template) || file.Mode > 0o777 {
				t.Errorf("accepted %+v", file)
			}
			_, _, _ = m.Render(file, manifest.Context{})
		}
	})
}
