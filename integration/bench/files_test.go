//go:build integration

package bench_test

import (
	"fmt"
	"strings"

	"portcullis/integration/lab"
)

const rulesPerFile = 200

// pyYAML does to each file what the dashboard charm does, or the same through libyaml.
const pyYAML = `
import functools, os, sys, zipfile, yaml
load, dump = yaml.safe_load, yaml.dump
if sys.argv[1] == "c":
    load = functools.partial(yaml.load, Loader=yaml.CSafeLoader)
    dump = functools.partial(yaml.dump, Dumper=yaml.CDumper)
os.mkdir("staged")
with zipfile.ZipFile("policy.zip") as archive:
    for name in archive.namelist():
        with open("staged/" + os.path.basename(name), "w") as file:
            dump(load(archive.read(name)), file)
`

// policyFiles returns overrides for three services. No file is the same in two rounds.
func policyFiles(files, round int) map[string]string {
	services := []string{"compute", "identity", "volume"}
	texts := []string{"role:admin or role:team%d", "role:team%d and project_id:%%(project_id)s", "not role:team%d", "role:admin or (role:team%d and role:reader)"}
	all := make(map[string]string, files)
	for f := range files {
		var text strings.Builder
		for r := range rulesPerFile {
			fmt.Fprintf(&text, "\"round%d:file%d:action%d\": \"%s\"\n", round, f, r, fmt.Sprintf(texts[r%len(texts)], r))
		}
		all[fmt.Sprintf("%s/file%d.yaml", services[f%len(services)], f)] = text.String()
	}
	return all
}

// stageZIP times staging a ZIP that the host has never seen, where it has none.
func stageZIP(b *bench) {
	stage := func(name string, files int, command, folder, undo string) *side {
		h := b.host(lab.Options{})
		h.WriteFile("/root/stage.py", pyYAML, 0o644)
		return &side{name: name, round: func(n int, timed timer) {
			h.WriteZIP("/root/policy.zip", policyFiles(files, n))
			h.Run("sync", "--file-system", "/root")
			timed(h.stopwatch, command)
			got := h.Sh(fmt.Sprintf(`grep -rh '^"\?round%d:.*role:team' %s | wc -l`, n, folder))
			if want := fmt.Sprintln(files * rulesPerFile); got != want {
				b.Fatalf("%s left %q rules, want %q", command, got, want)
			}
			h.Sh(undo + "; sync --file-system /root")
		}}
	}
	// With --root, no service is reloaded: the peer reloads none either.
	apply := func(files int) *side {
		return stage(fmt.Sprintf("overrides apply of %d files of %d rules", files, rulesPerFile), files,
			"portcullis overrides apply --root / policy.zip", "/etc/openstack-dashboard/policy.d", "portcullis overrides clear --root /")
	}
	files := size(500, 3)
	ours, tenTimes := apply(files), apply(10*files)
	python := stage("PyYAML's safe_load and dump", files, "python3 stage.py python", "staged", "rm -r staged")
	libyaml := stage("the same through libyaml", files, "python3 stage.py c", "staged", "rm -r staged")
	race(size(3, 0), ours, python, libyaml, tenTimes)
	b.compare(ours, python, faster(10))
	b.compare(ours, libyaml, faster(0))
	b.compare(tenTimes, ours, tenfold(files*rulesPerFile)...)
}

// idleSync times sync after the README's main job, under systemd and beside apache.
func idleSync(b *bench) {
	h := b.host(lab.Options{Horizon: true})
	h.Put(lab.Checkout(b, "docs/examples"), "/root/examples")
	h.Sh(`(cd examples/policy && python3 -m zipfile --create /root/policy.zip *)
		portcullis firewall enable
		portcullis deploy examples/dashboard --config use-policyd-override=true --resource policyd-override=policy.zip
		portcullis expose dashboard
		portcullis sync`)
	b.expect(h, true, 80)

	everything := func() string {
		return fmt.Sprintln("nftables generation", b.generation(h)) + h.Run("find", "/etc", "/var/lib/portcullis", "-printf", `%p %i %C@\n`)
	}
	before := everything()
	ours := &side{name: "sync of the example dashboard, with nothing to do", round: func(_ int, timed timer) { timed(h.stopwatch, "portcullis sync") }}
	files := h.Sh(`echo /etc/portcullis /etc/nftables.conf /etc/systemd/system/portcullis-* /etc/ssh/sshd_config* /etc/apache2/sites-enabled \
		/etc/openstack-dashboard/{local_settings*,policy,policy.d}`)
	floor := &side{name: "asking the kernel and systemd the same, by a bare program", round: func(_ int, timed timer) { timed(h.stopwatch, "syncfloor "+files) }}
	start := &side{name: "portcullis version", round: func(_ int, timed timer) { timed(h.stopwatch, "portcullis version") }}
	empty := emptyProgram(h.stopwatch)
	race(size(301, 1), ours, empty, floor, start)
	for line := range strings.Lines(everything()) {
		if !strings.Contains(before, line) {
			b.Errorf("sync wrote %s", line)
		}
	}
	b.compare(ours, empty, atMost(4))
	b.compare(ours, floor, atMost(0))
	b.compare(floor, empty, atMost(0))
	b.compare(start, empty, atMost(0))
}
