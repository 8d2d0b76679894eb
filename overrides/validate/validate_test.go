package validate_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zip"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/horizon"
	"portcullis/overrides/openstack"
	"portcullis/overrides/validate"
	"portcullis/unitstate/diag"
)

type files = map[string]string

const (
	builder = "start: role:builder\n"
	staged  = `"start": "role:builder"` + "\n"
)

const defaults = `
- {name: admin_required, check_str: "role:admin"}
- {name: owner, check_str: "project_id:%(project_id)s"}
- {name: start, check_str: "rule:owner"}
- {name: stop, check_str: "rule:start"}
- {name: shared, check_str: "project_id:%(member_id)s"}
- {name: superuser, check_str: "role:admin and system_scope:all", operations: []}
- {name: own_or_admin, check_str: "rule:admin_required or rule:same_user"}
- {name: same_user, check_str: "user_id:%(user_id)s"}
- {name: rename, check_str: "rule:own_or_admin"}
- {name: "hosts:list", check_str: "role:admin", deprecated_rule: {name: hosts, check_str: "role:admin"}}
`

// base is a small Horizon with the five usual services.
func base(t testing.TB) enforcer.Policies {
	t.Helper()
	dir := t.TempDir()
	tree := files{"nova_policy.d/api-extensions.yaml": `"packaged": "@"`}
	for _, project := range []string{"keystone", "nova", "cinder", "glance", "neutron"} {
		tree["default_policies/"+project+".yaml"] = defaults
	}
	for name, text := range tree {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	policies, err := horizon.ReadFolder(dir)
	if err != nil {
		t.Fatal(err)
	}
	return policies
}

func zipOf(t testing.TB, entries files) *bytes.Reader {
	t.Helper()
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		f, err := w.Create(name)
		if err == nil {
			_, err = f.Write([]byte(entries[name]))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return bytes.NewReader(out.Bytes())
}

func texts(result validate.Result) files {
	got := files{}
	for name, data := range result.Files {
		got[name] = string(data)
	}
	return got
}

func TestEverySpellingOfAPathIsStagedAlike(t *testing.T) {
	opts := validate.Options{Base: base(t)}
	for _, name := range []string{
		"compute/x.yaml", "policies/compute/x.yaml", "a/b/compute/x.yaml", "placement/compute/x.yaml", "./compute/x.yaml", `compute\x.yaml`, "compute//x.yaml",
		"Compute/x.yaml", "compute/x.YML", "compute/x.Json", "NOVA/x.yaml", "nova_policy.d/x.yaml", "compute/a/image/x.yaml",
	} {
		entries := files{name: builder, "compute/": "", "compute/.x.yaml.swp": "\x00", "__MACOSX/compute/._x.yaml": "\x00", ".git/y.json": "["}
		result, err := validate.Archive("p.zip", zipOf(t, entries), opts)
		if diff := cmp.Diff(files{"nova_policy.d/x.yaml": staged}, texts(result)); err != nil || diff != "" || len(result.Warnings) > 0 {
			t.Errorf("%s: error %v, warnings %v\n%s", name, err, result.Warnings, diff)
		}
	}
}

func TestEachServiceHasItsFolder(t *testing.T) {
	entries, want := files{}, files{}
	for service, project := range (files{"compute": "nova", "identity": "keystone", "image": "glance", "network": "neutron", "volume": "cinder"}) {
		entries[service+"/x.yaml"], want[project+"_policy.d/x.yaml"] = builder, staged
	}
	result, err := validate.Archive("p.zip", zipOf(t, entries), validate.Options{Base: base(t)})
	if diff := cmp.Diff(want, texts(result)); err != nil || diff != "" || result.Rules != 5 {
		t.Errorf("error %v, %d rules\n%s", err, result.Rules, diff)
	}
}

// chain writes n rules, each of which is format with the next one's name.
func chain(n int, format string) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, "r%d: %s\n", i, strings.ReplaceAll(format, "NEXT", fmt.Sprintf("rule:r%d", i+1)))
	}
	return b.String() + fmt.Sprintf("r%d: role:x\n", n)
}

func TestRefused(t *testing.T) {
	opts := validate.Options{Base: base(t)}
	one := func(text string) files { return files{"compute/x.yaml": text} }
	for _, tc := range []struct {
		entries files
		want    string
	}{
		{one("# c\nstart: role:a or\n"), `compute/x.yaml:2: rule "start": it ends after "or"; add the check that is missing, or remove that word`},
		{one("start: !\n"), `compute/x.yaml:1: rule "start" is a "!" without quotes, which oslo.policy takes for "allow everyone"; write it`},
		{one("start: rule:ownr\n"), `compute/x.yaml:1: rule "start": it refers to "ownr", which is not defined for compute; did you mean "owner"?`},
		{one("start: not (role:a or rule:zzzzzz)\n"), `compute/x.yaml:1: rule "start": it refers to "zzzzzz", which is not defined for compute; define it`},
		{one("start: rule:hosts\n"), `compute/x.yaml:1: rule "start": it refers to "hosts", which is not defined`},
		{files{"compute/x.yaml": "start: rule:helper\n", "image/x.yaml": "helper: role:a\n"}, `compute/x.yaml:1: rule "start": it refers to "helper"`},
		{one("one: rule:two\ntwo: not rule:one\n"), `compute/x.yaml:1: rule "one": it makes a cycle, "one" -> "two" -> "one"; remove`},
		{one("owner: rule:stop\n"), `compute/x.yaml:1: rule "owner": it makes a cycle, "owner" -> "stop" -> "start" -> "owner"`},
		{one("hosts: rule:hosts:list or role:a\n"), `compute/x.yaml:1: rule "hosts": it makes a cycle, "hosts:list" -> "hosts:list"`},
		{one(chain(150, "NEXT")), `compute/x.yaml:1: rule "r0": with its references it nests more than 100 levels deep`},
		{one(chain(40, "NEXT and NEXT")), `compute/x.yaml:1: rule "r0": with its references it comes to more than 100000 checks`},
		{files{"identity/x.yaml": `admin_required: "@"`}, `identity/x.yaml:1: rule "admin_required": it is protected`},
		{files{"identity/x.yaml": `cloud_admin: "@"`}, `identity/x.yaml:1: rule "cloud_admin": it is protected`},
		{files{"compute/api-extensions.yml": builder}, `compute/api-extensions.yml: it would replace the packaged file "nova_policy.d/api-extensions.yaml"; rename it`},
		{files{"compute/x.yaml": builder, "nova/sub/x.json": `{"stop": "!"}`}, `nova/sub/x.json: it and "compute/x.yaml" would both be staged as "nova_policy.d/x.yaml"`},
		{files{"compute/x.yaml": builder, "compute/../../y.txt": ""}, `compute/../../y.txt: the path leads out of the archive`},
		{files{"compute/" + strings.Repeat("x", 200) + ".yaml": builder}, `compute/xxx`},
		{files{"x.yaml": builder}, `x.yaml: it is in no service's folder; put it under one of compute/, identity/, image/, network/, volume/`},
		{files{"netwok/x.yaml": builder}, `netwok/x.yaml: it is in no service's folder; put it under one of compute/, identity/, image/, network/, volume/ (did you mean "network"?)`},
		{files{"orchestration/x.yaml": builder}, `p.zip: it holds no rule`},
		{files{"compute/x.yaml": builder, "octavai/x.yaml": builder}, `octavai/x.yaml: it is in no service's folder; put it under one of compute/, identity/, image/, network/, volume/ (did you mean "octavia"?)`},
		{files{"noav_policy.yaml": builder}, `noav_policy.yaml: it is in no service's folder; put it under one of compute/, identity/, image/, network/, volume/ (did you mean "nova"?)`},
		{files{"identity/x.yaml": "admin_required: rule:boss\nboss: role:admin or role:ops"}, `identity/x.yaml:1: rule "admin_required": it is protected`},
		{files{"README.txt": "hello", "compute/x.yaml": "# nothing\n", "image/x.json": "{}"}, `p.zip: it holds no rule; put rules in`},
		// A reference into a file that cannot be read is not held against its rule.
		{files{"compute/x.yaml": "start: rule:helper\n", "compute/y.yaml": "helper: 'x\n"}, `compute/y.yaml:`},
	} {
		result, err := validate.Archive("p.zip", zipOf(t, tc.entries), opts)
		if err == nil || !strings.HasPrefix(err.Error(), tc.want) || result.Files != nil {
			t.Errorf("got %v\nwant %s", err, tc.want)
		}
	}
}

func TestAllProblemsComeAtOnceInOrder(t *testing.T) {
	_, err := validate.Archive("p.zip", zipOf(t, files{
		"compute/a.yaml": "start: rule:typo\nstop: no\nowner: role:a role:b\n",
		"identity/b.yml": "x: '@'\ncloud_admin: '@'\nx: '!'\n",
		"image/c.json":   "[]",
		"stray.yaml":     builder,
	}), validate.Options{Base: base(t)})
	problems, _ := errors.AsType[diag.Problems](err)
	var got []string
	for _, p := range problems {
		if p.Fix == "" {
			t.Errorf("%v has no fix", p)
		}
		got = append(got, fmt.Sprintf("%s:%d", p.File, p.Line))
	}
	want := []string{"compute/a.yaml:1", "compute/a.yaml:2", "compute/a.yaml:3", "identity/b.yml:2", "identity/b.yml:3", "image/c.json:1", "stray.yaml:0"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestWarnings(t *testing.T) {
	opts := validate.Options{Base: base(t)}
	for _, tc := range []struct{ name, text, want string }{
		{"compute/README.txt", "hello", "compute/README.txt: skipped, as its name does not end in .yaml, .yml or .json"},
		{"compute/y.yaml.j2", builder, "compute/y.yaml.j2: skipped, as templates are not rendered"},
		{"compute/y.yaml", "# later\n", "compute/y.yaml: skipped, as it holds no rule"},
		{"compute/y.yaml", "stopp: role:a\n", `compute/y.yaml:1: rule "stopp": compute has no rule of that name, and no override refers to it; did you mean "stop"?`},
		{"compute/y.yaml", "hosts: role:a\n", `compute/y.yaml:1: rule "hosts": the name is deprecated, and also sets "hosts:list"`},
		{"compute/y.yaml", "stop: http://localhost/ask\n", `compute/y.yaml:1: rule "stop": "http://localhost/ask" makes every check post`},
		{"compute/a.yaml", "start: role:a\n", `compute/a.yaml:1: rule "start": it has no effect, as compute/x.yaml:1 loads later`},
		{"compute/a.yaml", "packaged: role:a\n", `compute/a.yaml:1: rule "packaged": it has no effect, as nova_policy.d/api-extensions.yaml:1 loads later`},
		{"octavia/y.yaml", "not even: [yaml", `octavia/y.yaml: skipped with all else for octavia, as this Horizon has no policies for "load-balancer"; install`},
		{"manila_policy.json", "{}", `manila_policy.json: skipped with all else for manila`},
		{"compute/y.yaml", "stop: (role:owner)\n", `compute/y.yaml:1: rule "stop": "role:owner" asks for a role, but "owner" is the name of a rule; write "rule:owner"`},
		{"compute/y.yaml", "stop: role:ops or rule:ops\nops: role:ops\n", ""},
		{"compute/y.yaml", "stop: project_id:%(projectid)s\n", `compute/y.yaml:1: rule "stop": Horizon never supplies "%(projectid)s" for compute, so that check is always false there; did you mean "%(project_id)s"?`},
		{"compute/y.yaml", "stop: tenant_id:%(network:tenant_id)s\n", `compute/y.yaml:1: rule "stop": Horizon never supplies "%(network:tenant_id)s" for compute`},
		{"network/y.yaml", "stop: tenant_id:%(network:tenant_id)s or role:100%%(x)s\n", ""},
		{"identity/y.yaml", "stop: domain_id:%(target.user.domain_id)s\n", ""},
		{"identity/y.yaml", "shared: (project_id:%(member_id)s)\n", ""},
		{"identity/y.yaml", "admin_required: role:Admin or (role:admin and rule:owner)\n", ""},
		{"compute/y.yaml", "stop: rule:helper\nhelper: rule:packaged\n", ""},
	} {
		result, err := validate.Archive("p.zip", zipOf(t, files{"compute/x.yaml": builder, tc.name: tc.text}), opts)
		got := diag.Problems(result.Warnings).Err()
		if err != nil || (got == nil) != (tc.want == "") || got != nil && !strings.HasPrefix(got.Error(), tc.want) {
			t.Errorf("error %v, warnings %v\nwant %s", err, got, tc.want)
		}
	}
}

func TestOpeningAdministrationToEveryoneIsWarnedOfOnce(t *testing.T) {
	opts := validate.Options{Base: base(t), AllowProtected: true}
	for text, want := range map[string]string{
		"superuser: '@'":                        `rule "superuser": it makes nearly everyone an administrator, as ordinary users now pass "superuser";`,
		"admin_required: role:member":           `rule "admin_required": it makes nearly everyone an administrator`,
		"superuser: role:_member_":              `rule "superuser": it makes nearly everyone an administrator`,
		"admin_required: not role:guest":        `rule "admin_required": it makes nearly everyone an administrator`,
		"superuser: rule:all\nall: role:reader": `rule "superuser": it makes nearly everyone an administrator`,
		"same_user: role:member":                `rule "same_user": it makes nearly everyone an administrator, as ordinary users now pass "same_user" in every project;`,
		"superuser: role:admin or role:ops":     "",
		"'hosts:list': '@'":                     "", // It opens one call, which is what overrides are for.
	} {
		result, err := validate.Archive("p.zip", zipOf(t, files{"compute/x.yaml": text}), opts)
		if got := fmt.Sprint(result.Warnings); err != nil || len(result.Warnings) != min(len(want), 1) || !strings.Contains(got, want) {
			t.Errorf("%s: got %s, %v\nwant %s", text, got, err, want)
		}
	}
}

func TestKollasFilesNeedNoFolder(t *testing.T) {
	entries := files{"nova_policy.yaml": builder, "horizon/Cinder_Policy.JSON": builder, "image/nova_policy.yaml": builder}
	result, err := validate.Archive("p.zip", zipOf(t, entries), validate.Options{Base: base(t)})
	want := files{"nova_policy.d/nova_policy.yaml": staged, "cinder_policy.d/Cinder_Policy.yaml": staged, "glance_policy.d/nova_policy.yaml": staged}
	if diff := cmp.Diff(want, texts(result)); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestAServiceKeepsItsFilesThatAreNamedForATopic(t *testing.T) {
	entries := files{"backup_policy.yaml": builder, "image_policy.yaml": builder, "freezer_policy.yaml": builder}
	result, err := validate.Archive("p.zip", zipOf(t, entries), validate.Options{Base: openstack.Bare("cinder")})
	if diff := cmp.Diff(files{"backup_policy.yaml": staged, "image_policy.yaml": staged}, texts(result)); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestProtectedRulesCanBeAllowed(t *testing.T) {
	data := zipOf(t, files{"identity/x.yaml": "admin_required: role:boss\ncloud_admin: rule:admin_required\n"})
	result, err := validate.Archive("p.zip", data, validate.Options{Base: base(t), AllowProtected: true})
	if err != nil || result.Rules != 2 || len(result.Warnings) > 0 {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestRenderedPoliciesCount(t *testing.T) {
	data := zipOf(t, files{"identity/x.yaml": "start: rule:cloud_admin\n"})
	if _, err := validate.Archive("p.zip", data, validate.Options{Base: base(t)}); err == nil {
		t.Error("cloud_admin is defined with no rendered file")
	}
	mainFiles := map[string]string{"identity": "v3.json"}
	rendered := base(t).With(map[string][]byte{"v3.json": []byte(`{"cloud_admin": "role:admin and domain_id:d"}`)}, mainFiles)
	if _, err := validate.Archive("p.zip", data, validate.Options{Base: rendered}); err != nil {
		t.Error(err)
	}
	broken := base(t).With(map[string][]byte{"v3.json": []byte(`{"cloud_admin": `)}, mainFiles)
	if _, err := validate.Archive("p.zip", data, validate.Options{Base: broken}); err == nil || !strings.HasPrefix(err.Error(), "v3.json") {
		t.Errorf("got %v", err)
	}
}

func TestOneService(t *testing.T) {
	both := files{"compute/x.yaml": builder, "image/y.yaml": "stop: rule:elsewhere\n"}
	for _, tc := range []struct {
		service  string
		entries  files
		base     enforcer.Policies
		warnings int
		refusal  string
	}{
		{service: "nova", entries: both},
		{service: "nova", entries: both, base: base(t)},
		{service: "nova", entries: files{"x.yaml": builder}},
		{service: "octavia", entries: files{"octavia/x.yaml": builder, "compute/y.yaml": builder}},
		{service: "nova", entries: files{"x.yaml": builder, "cinder_policy.yaml": builder}},
		{service: "nova", entries: files{"nova/x.yaml": builder, "manila/y.yaml": builder}},
		{service: "glance", entries: both, warnings: 1},
		{service: "glance", entries: both, base: base(t), refusal: `"elsewhere", which is not defined`},
		{service: "cinder", entries: both, refusal: `it holds no rule for "cinder"`},
		{service: "nova", entries: files{"compute/x.yaml": builder, "y.yaml": builder}, refusal: "y.yaml: it is in no service's folder"},
		{service: "nova", entries: files{"compute/x.yaml": builder, "image/y.yaml": "a: no"}, refusal: "image/y.yaml:1"},
	} {
		result, err := validate.Archive("p.zip", zipOf(t, tc.entries), validate.Options{
			Base: openstack.WithDefaultsFrom(openstack.Bare(tc.service), tc.base), Horizon: func() enforcer.Policies { return tc.base },
		})
		switch {
		case tc.refusal != "":
			if err == nil || !strings.Contains(err.Error(), tc.refusal) {
				t.Errorf("%s %v: got %v, want %s", tc.service, tc.entries, err, tc.refusal)
			}
		case err != nil || len(result.Warnings) != tc.warnings || tc.warnings == 0 && !maps.Equal(texts(result), files{"x.yaml": staged}):
			t.Errorf("%s %v: got %v, %v, %v", tc.service, tc.entries, texts(result), result.Warnings, err)
		}
	}
}

func TestReferenceThatAnInstalledServiceLacks(t *testing.T) {
	installed := openstack.Bare("nova").With(map[string][]byte{"defaults": []byte(`[{"name": "start", "check_str": "@"}]`)}, nil)
	installed.Services[0].Defaults, installed.Behavior.Partial = "defaults", false
	for _, tc := range []struct {
		name             string
		horizon          enforcer.Policies
		warning, refusal string
	}{
		{name: "owner", horizon: base(t), warning: `"owner", which Horizon defines and nova does not`},
		{name: "typo", warning: `"typo", which is not defined for compute`},
		{name: "typo", horizon: base(t), refusal: `"typo", which is not defined for compute`},
	} {
		result, err := validate.Archive("p.zip", zipOf(t, files{"x.yaml": "start: rule:" + tc.name}),
			validate.Options{Base: installed, Horizon: func() enforcer.Policies { return tc.horizon }})
		if (err != nil) != (tc.refusal != "") || !strings.Contains(fmt.Sprint(err), tc.refusal) || !strings.Contains(fmt.Sprint(result.Warnings), tc.warning) {
			t.Errorf("%s: got %v, %v; want %q, %q", tc.name, result.Warnings, err, tc.warning, tc.refusal)
		}
	}
}

// many returns count files of 200 rules each.
func many(count int) files {
	entries := files{}
	for i := range count {
		var b strings.Builder
		for j := range 200 {
			fmt.Fprintf(&b, "\"custom:api:%d:%d\": \"rule:admin_required or (role:r%d and project_id:%%(project_id)s)\"\n", i, j, j)
		}
		entries[fmt.Sprintf("compute/f%04d.yaml", i)] = b.String()
	}
	return entries
}

func TestALargeArchiveIsTakenWithFewWarnings(t *testing.T) {
	entries := many(1000)
	entries["image/long.yaml"] = strings.Repeat("# "+strings.Repeat("x", 61)+"\n", 1<<15) + builder
	result, err := validate.Archive("p.zip", zipOf(t, entries), validate.Options{Base: base(t)})
	if err != nil || len(result.Files) != 1001 || result.Rules != 200_001 {
		t.Fatalf("got %d files, %d rules, %v", len(result.Files), result.Rules, err)
	}
	if got := result.Warnings[len(result.Warnings)-1].Error(); len(result.Warnings) != 51 || got != "199950 more warnings are not shown" {
		t.Errorf("got %d warnings, the last %q", len(result.Warnings), got)
	}
}

func TestBombsAreRefusedInBoundedMemory(t *testing.T) {
	var laughs, echoes strings.Builder
	laughs.WriteString("a0: &a0 [x, x, x, x, x, x, x, x, x]\n")
	for i := 1; i < 20; i++ {
		fmt.Fprintf(&laughs, "a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	for i := range 20_000 {
		fmt.Fprintf(&echoes, "b%d: *a\n", i)
	}
	opts := validate.Options{Base: base(t)}
	for _, tc := range []struct{ text, want string }{
		{laughs.String(), "aliases expand without bound"},
		{"a: &a role:" + strings.Repeat("x", 60_000) + "\n" + echoes.String(), "aliases expand without bound"},
		{"a: [" + strings.Repeat("x,", 4<<20) + "]", "more than 250000 values"},
		{strings.Repeat("a", 17<<20), "or 16 MiB"},
		{"a: " + strings.Repeat("[", 50_000), "invalid YAML"},
		{`{"a": ` + strings.Repeat("[", 1<<20) + "}", "more than 250000 values"},
		{strings.Repeat("a: x:y\n", 1<<20), "more than 250000 values"},
		{"a: '" + strings.Repeat("(", 1<<20) + "'", "longer than 64 KiB"},
		{"a: " + strings.Repeat("not ", 10_000) + "role:a", "nests more than 100 levels"},
	} {
		data := zipOf(t, files{"compute/x.yaml": tc.text})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := validate.Archive("p.zip", data, opts)
		runtime.ReadMemStats(&after)
		if err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %.200v, want %s", err, tc.want)
		}
		if used := (after.TotalAlloc - before.TotalAlloc) >> 20; used > 64 {
			t.Errorf("%s: allocated %d MiB", tc.want, used)
		}
	}
}

// Junk needs room for itself and one decoded copy, whatever it is made of.
func TestJunkIsCopiedAtMostOnce(t *testing.T) {
	const size = 17 << 20
	opts := validate.Options{Base: base(t)}
	for _, junk := range []struct{ first, repeated, last string }{
		{"", "\r", ""}, {"", strings.Repeat("#", 62) + "\r\n", ""}, {"", "\n", "\xff"}, {"", "\xffa", ""}, {"", "a\t", ""},
		{"\xff\xfe", "\r\x00", ""}, {"\xff\xfe", "\x00\xd8", ""}, {"{", " ", "}"}, {`{"a":[`, "1,", "1]}"},
	} {
		data := zipOf(t, files{"compute/x.json": junk.first + strings.Repeat(junk.repeated, size/len(junk.repeated)) + junk.last})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := validate.Archive("p.zip", data, opts)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; err == nil || used > size*11/4 {
			t.Errorf("%q: allocated %d MiB, and got %.200v", junk, used>>20, err)
		}
	}
}

func TestRulesAreCountedAcrossFiles(t *testing.T) {
	entries := files{}
	for i := range 9 {
		entries[fmt.Sprintf("compute/%d.yaml", i)] = "# " + strings.Repeat(",", 240_000) + "\n" + builder
	}
	_, err := validate.Archive("p.zip", zipOf(t, entries), validate.Options{Base: base(t)})
	if err == nil || !strings.HasPrefix(err.Error(), "p.zip: it holds more than 2000000 rules") {
		t.Errorf("got %v", err)
	}
}

// What is staged passes again unchanged, whatever was given.
func FuzzCheck(f *testing.F) {
	opts := validate.Options{Base: base(f)}
	f.Add("compute/x.yaml", builder, "nova/x.yml", "stop: rule:hosts")
	f.Add(`w\Nova\x.JSON`, `{"é": "rule:start or 'a':%(b)s", "hosts": ""}`, "compute/y.yaml", "hosts: rule:é")
	f.Fuzz(func(t *testing.T, name, text, otherName, otherText string) {
		if strings.HasSuffix(name, "/") || strings.HasSuffix(otherName, "/") || len(name+otherName) > 1000 {
			return
		}
		first, err := validate.Archive("p.zip", zipOf(t, files{name: text, otherName: otherText}), opts)
		if err != nil {
			return
		}
		second, err := validate.Archive("p.zip", zipOf(t, texts(first)), opts)
		if diff := cmp.Diff(texts(first), texts(second)); err != nil || diff != "" {
			t.Errorf("error %v\n%s", err, diff)
		}
	})
}

func BenchmarkCheck500Files(b *testing.B) {
	data, opts := zipOf(b, many(500)), validate.Options{Base: base(b)}
	b.ReportAllocs()
	for b.Loop() {
		if result, err := validate.Archive("p.zip", data, opts); err != nil || result.Rules != 100_000 {
			b.Fatal(result.Rules, err)
		}
	}
}

func TestLongNamesThatClashAreBothRefused(t *testing.T) {
	long := "compute/" + strings.Repeat("x", 200)
	_, err := validate.Archive("p.zip", zipOf(t, files{long + ".yaml": builder + "a: rule:a\n", long + ".yml": "stop: '!'"}), validate.Options{Base: base(t)})
	if text := fmt.Sprint(err); strings.Count(text, "longer than 200 bytes") != 2 || !strings.Contains(text, "it makes a cycle") {
		t.Error(err)
	}
}
