package manifest_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"portcullis/render/jinja"
	"portcullis/render/manifest"
	"portcullis/unitstate/diag"
)

// renderFirst returns the manifest's first file, "(unwanted)", or the error.
func renderFirst(t *testing.T, dir string, c manifest.Context) string {
	t.Helper()
	m := mustLoad(t, dir)
	content, wanted, err := m.Render(m.Files[0], c)
	switch {
	case err != nil:
		return err.Error()
	case !wanted:
		return "(unwanted)"
	}
	return string(content)
}

func TestTemplatesFallBackToOlderReleases(t *testing.T) {
	t.Parallel()
	dir := newCharm(t, files{
		"render.yaml":               "files: [{path: /etc/a}]\nrelease: '{{ origin }}'\nfallback-templates: helpers\n",
		"templates/a":               "base {% include 'part' %}",
		"templates/queens/a":        "queens {% include 'part' %}",
		"templates/antelope/a":      "antelope {% include 'part' %}",
		"templates/rocky/part":      "rocky",
		"templates/zed/part/folder": "",
		"helpers/part":              "helpers",
		"helpers/a":                 "hidden",
	})
	for origin, want := range map[string]string{
		"pike":                    "base helpers",
		"queens":                  "queens helpers",
		"2018.1":                  "queens helpers",
		"2018.2":                  "queens rocky",
		"Zed":                     "queens rocky",
		"cloud:jammy-zed/updates": "queens rocky",
		"2023.1":                  "antelope rocky",
		"":                        "antelope rocky",
		"distro":                  `render.yaml:2: "distro" is not an OpenStack release; write a code name such as caracal, or a number such as 2024.1`,
	} {
		if got := renderFirst(t, dir, manifest.Context{Values: map[string]jinja.Value{"origin": jinja.String(origin)}}); got != want {
			t.Errorf("%q: got %q, want %q", origin, got, want)
		}
	}
}

func TestVariables(t *testing.T) {
	t.Parallel()
	const declared = "files: [{path: /a, when: not off}]\nvariables:\n  peers: peers | fromjson\n  first-peer: peers[0]\n  absent: unset\n"
	for template, want := range map[string]string{
		`{{ http_port + 1 }} {{ config["http-port"] }} {{ config }}`:               `81 80 {'http-port': 80, 'name': 'option'}`,
		`{{ unit.name }} {{ unit.application }} {{ unit.number }} {{ unit_name }}`: "web/2 web 2 web/2",
		`{{ name }} {{ config.name }} {{ db_host }} {{ policy }}`:                  "stored option db True",
		`{{ peers | length }} {{ first_peer }} {{ absent is defined }}`:            "2 a False",
		"\ufeffa\r\nb\r\n\r\n": "a\nb\n",
		"\n{{ unset }}":        `templates/a:2: "unset" is undefined; give it a value, test it with "is defined", or add "| default(...)"`,
	} {
		dir := newCharm(t, files{"render.yaml": declared, "templates/a": template})
		c := manifest.Context{
			Unit:   "web/2",
			Config: map[string]jinja.Value{"http-port": jinja.Int(80), "name": jinja.String("option")},
			Values: map[string]jinja.Value{"name": jinja.String("stored"), "db-host": jinja.String("db"), "peers": jinja.String(`["a", "b"]`)},
			Extra:  map[string]jinja.Value{"policy": jinja.Bool(true)},
		}
		if got := renderFirst(t, dir, c); got != want {
			t.Errorf("%s\n got %q\nwant %q", template, got, want)
		}
		c.Values["off"] = jinja.String("yes")
		if got := renderFirst(t, dir, c); got != "(unwanted)" {
			t.Errorf("when off, got %q", got)
		}
		c.Values["peers"] = jinja.String("a, b")
		if got := renderFirst(t, dir, c); !strings.HasPrefix(got, "render.yaml:3: the value is not JSON") {
			t.Errorf("with bad JSON, got %q", got)
		}
	}
}

func TestHealthURLIsATemplate(t *testing.T) {
	t.Parallel()
	m := mustLoad(t, newCharm(t, files{"render.yaml": "services:\n  web:\n    url: '{{ base }}/ok'\n"}))
	services, err := m.ServicesFor(manifest.Context{Values: map[string]jinja.Value{"base": jinja.String("http://[::1]:81")}})
	if err != nil || services["web"].URL != "http://[::1]:81/ok" {
		t.Errorf("got %+v, %v", services, err)
	}
	_, err = m.ServicesFor(manifest.Context{Values: map[string]jinja.Value{"base": jinja.String("file://")}})
	if err == nil || !strings.HasPrefix(err.Error(), `render.yaml:3: "file:///ok" is not an HTTP URL`) {
		t.Errorf("got %v", err)
	}
}

func TestNoTemplateReadsOutsideItsCharm(t *testing.T) {
	t.Parallel()
	outside := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(outside, []byte("leaked"), 0o644); err != nil {
		t.Fatal(err)
	}
	const name, link = "is outside the templates folder", "a link that is absolute or leaves the charm"
	for template, want := range map[string]string{
		`{% include "../../secret" %}`:              name,
		`{% include "sub/../../../secret" %}`:       name,
		`{% include "` + outside + `" %}`:           name,
		`{% include "../" ~ up ignore missing %}`:   name,
		`{% extends "../../secret" %}`:              name,
		`{% import "../../secret" as s %}`:          name,
		`{% include "relative" %}`:                  link,
		`{% include "absolute" ignore missing %}`:   link,
		`{% include "folder/secret" %}`:             link,
		`{% include "pipe" %}`:                      "it is not a regular file",
		`{% include "inside" %} is part of a charm`: "shared is part of a charm",
	} {
		dir := newCharm(t, files{
			"render.yaml":        "files: [{path: /a}]",
			"templates/a":        template,
			"../secret":          "leaked",
			"lib/shared":         "shared",
			"templates/relative": "-> ../../secret",
			"templates/absolute": "-> " + outside,
			"templates/folder":   "-> ../..",
			"templates/inside":   "-> ../lib/shared",
		})
		if err := syscall.Mkfifo(filepath.Join(dir, "templates/pipe"), 0o644); err != nil {
			t.Fatal(err)
		}
		if got := renderFirst(t, dir, manifest.Context{Values: map[string]jinja.Value{"up": jinja.String("../secret")}}); !strings.Contains(got, want) {
			t.Errorf("%s\n got %q\nwant %q", template, got, want)
		}
	}
}

func BenchmarkExampleCharm(b *testing.B) {
	c := manifest.Context{Unit: "dashboard/0", Config: map[string]jinja.Value{
		"port": jinja.Int(80), "workers": jinja.Int(2), "keystone-url": jinja.String("http://127.0.0.1:5000/v3"),
	}}
	for b.Loop() {
		m := mustLoad(b, "../../docs/examples/dashboard")
		for _, f := range m.Files {
			if _, _, err := m.Render(f, c); err != nil {
				b.Fatal(err)
			}
		}
	}
}

func TestABadValueGivesOneProblem(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"variables: {a: [1], b: a}", "variables:\n  a: {{ x }}", "variables: {a: 1 +}",
		"files: [{path: /a, when: [x]}]", "files: [{path: [/a]}]", "files: [{path: /a, mode: [1], template: a}]", "files: [{path: /a, template: [a]}]",
	} {
		_, err := manifest.Load(newCharm(t, files{"render.yaml": text}))
		if problems, _ := errors.AsType[diag.Problems](err); len(problems) != 1 {
			t.Errorf("%s: got %v, want one problem", text, err)
		}
	}
}

func TestUndefinedInCondition(t *testing.T) {
	t.Parallel()
	const variables = "variables: {alias: tsl, equal: alias == 1, guarded: tsl | default(false)}\n"
	for when, want := range map[string]string{
		`tsl`: `"tsl"`, `tsl or tsl or sll == 1`: `"tsl" or "sll"`, `config.tsl`: `"tsl" of a dict`, `config["tsl"]`: `"tsl" of a dict`,
		`tls`: "", `tls and tsl`: "", `tsl is defined and tsl`: "", `tsl | default(false)`: "", `policy`: "",
		`alias`: `"tsl"`, `equal or tls`: `"tsl"`, `alias is defined`: "", `guarded`: "",
	} {
		m := mustLoad(t, newCharm(t, files{"render.yaml": variables + "files:\n- path: /a\n  when: " + when}))
		err := m.UndefinedInCondition(m.Files[0], manifest.Context{Config: map[string]jinja.Value{"tls": jinja.Bool(false)}})
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), "nothing defines "+want+";") {
			t.Errorf("%s: got %v, want a warning of %s", when, err, want)
		}
	}
}
