//go:build integration

package faults_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/unitstate"
	"portcullis/unitstate/store"
)

var (
	faultSeed = flag.Uint64("fault-seed", 1, "the seed of the fault tests")
	faultSoak = flag.Int("soak", 0, "how many kills to make, with the other fault tests sized to match; 0 is the short run")
)

const (
	faultStore  = "/var/lib/portcullis"
	faultState  = faultStore + "/state.json"
	faultSecret = "hunter2-s3cret"
	// faultNoRaceNap stops a build with the race detector from sleeping as it exits.
	faultNoRaceNap = "GORACE=atexit_sleep_ms=0"
)

// faultRandom returns one of the seed's streams.
func faultRandom(t *testing.T, stream int) *rand.Rand {
	t.Logf("seed %d", *faultSeed)
	return rand.New(rand.NewPCG(*faultSeed, uint64(stream)))
}

// faultFiles is a charm that uses every part of converging, a second one that
// comes and goes, and their services. Each service copies its files to
// /run/shop when it loads them, which shows a reload that was lost.
func faultFiles() map[string]string {
	const hook = "#!/bin/sh -e\nexport " + faultNoRaceNap + "\n"
	return map[string]string{
		"/root/shop/metadata.yaml": "name: shop\nprovides: {web: {interface: http}}\nresources: {zip: {type: file, filename: policy.zip}}",
		"/root/shop/config.yaml": `options:
  count: {type: int, default: 0}
  daemon: {type: int, default: 0}
  secret: {type: string, default: ""}
  overrides: {type: boolean, default: true}`,
		"/root/shop/render.yaml": `files:
  - {path: /etc/shop/shop.conf, template: shop, services: [shop-load]}
  - {path: /etc/shop/private/key.conf, template: key, mode: "0600", services: [shop-load]}
  - {path: /etc/shop/daemon.conf, template: daemon, services: [shopd]}
  - {path: /etc/openstack-dashboard/local_settings.d/zz_shop.py, template: settings, services: [shop-load]}
services:
  shop-load: {check: [test, -s, /etc/shop/shop.conf], on-change: restart}
  shopd: {}
overrides: {option: overrides, resource: zip, settings: /etc/openstack-dashboard/local_settings.d/zz_shop.py}`,
		"/root/shop/templates/shop":      "count {{ count }}\nnote {{ note | default('none') }}\n",
		"/root/shop/templates/key":       "{{ secret }} {{ count }}\n",
		"/root/shop/templates/daemon":    "{{ daemon }}\n",
		"/root/shop/templates/settings":  "{% if policy %}{{ policy.settings }}{% endif %}\n",
		"/root/shop/hooks/upgrade-charm": hook + `state-set zip="$(cksum <"$(resource-get zip)")"`,
		"/root/shop/hooks/config-changed": hook + `count=$(config-get count) last=$(state-get count)
[ -z "$last" ] || close-port $((10000 + last))
open-port $((10000 + count))
state-set count=$count
status-set active "count is $count"`,
		"/root/shop/hooks/web-relation-changed": hook + `relation-set heard="$(relation-get said)"; render-set note="$(relation-get said)"`,
		"/root/shop/hooks/web-relation-broken":  hook + "render-set note=",
		"/root/shop/actions.yaml":               "label: {params: {text: {type: string}}}",
		"/root/shop/actions/label":              hook + `state-set label=$(action-get text); render-set note=$(action-get text); action-set done=yes`,

		"/root/stall/metadata.yaml":    "name: stall",
		"/root/stall/render.yaml":      "files: [{path: /etc/stall/deep/stall.conf, template: x}, {path: /etc/issue, template: x}]",
		"/root/stall/templates/x":      "stall\n",
		"/root/stall/hooks/install":    hook + "open-port 7000; open-port 7001/udp",
		"/root/stall/hooks/stop":       hook + "close-port 7000; close-port 7001/udp",
		"/usr/local/bin/shop-copy":     hook + `to=$1; shift; mkdir -p /run/shop; cat "$@" >/run/.$to || true; mv /run/.$to /run/shop/$to`,
		faultUnit("shopd.service"):     "[Service]\nExecStartPre=shop-copy shopd /etc/shop/daemon.conf\nExecStart=sleep infinity\nExecReload=shop-copy shopd /etc/shop/daemon.conf\n",
		faultUnit("shop-load.service"): "[Service]\nType=oneshot\nUMask=077\nExecStart=shop-copy shop-load /etc/shop/shop.conf /etc/shop/private/key.conf /etc/openstack-dashboard/local_settings.d/zz_shop.py\n",
		// The timers would repair things behind a test's back.
		faultUnit("portcullis-update-status.service.d/idle.conf"): "[Service]\nExecCondition=false\n",
		faultUnit("portcullis-sync.service.d/idle.conf"):          "[Service]\nExecCondition=false\n",
	}
}

func faultUnit(name string) string { return "/etc/systemd/system/" + name }

// faultHost runs systemd and nftables, with the shop deployed and exposed.
type faultHost struct {
	*lab.Machine
	t *testing.T
	// pristine is /etc as it was before Portcullis ran.
	pristine map[string]faultEntry
}

// newFaultHost runs the script setUp before anything is deployed.
func newFaultHost(t *testing.T, setUp string) *faultHost {
	t.Helper()
	h := &faultHost{Machine: lab.NewHost(t, lab.Options{Systemd: true, Firewall: lab.NFTables}), t: t}
	h.put(faultFiles())
	h.putZIP(0)
	h.Sh(setUp + "\nsystemctl daemon-reload")
	h.pristine = h.scan()
	h.put(map[string]string{"/root/config.yaml": "shop: {secret: " + faultSecret + "}"})
	h.Sh(`portcullis firewall enable
portcullis deploy ./shop --resource zip=policy.zip
portcullis config shop --file config.yaml
portcullis expose shop --to-cidrs 10.1.0.0/16`)
	return h
}

// real returns where the test finds one of the host's files.
func (h *faultHost) real(path string) string { return fmt.Sprintf("/proc/%d/root%s", h.PID(), path) }

func (h *faultHost) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// put writes files, which are executable if they are scripts.
func (h *faultHost) put(files map[string]string) {
	h.t.Helper()
	for path, content := range files {
		mode := os.FileMode(0o644)
		if strings.HasPrefix(content, "#!") {
			mode = 0o755
		}
		h.must(os.MkdirAll(filepath.Dir(h.real(path)), 0o755))
		h.must(os.WriteFile(h.real(path), []byte(content), mode))
	}
}

// putZIP makes policy.zip, whose rules and file names depend on n.
func (h *faultHost) putZIP(n int) {
	h.WriteZIP("/root/policy.zip", map[string]string{
		fmt.Sprintf("compute/rules-%d.yaml", n%3): fmt.Sprintf(`"os_compute_api:servers:create": "role:r%d"`, n),
	})
}

// state returns what is committed.
func (h *faultHost) state() *unitstate.State {
	h.t.Helper()
	s, err := store.Open(h.real(faultStore), store.Options{})
	h.must(err)
	state, err := s.Load()
	h.must(err)
	return state
}

// A faultJob is one command. The numbers that it is given make each run a new change.
type faultJob struct {
	name string
	// script has N for the number.
	script string
	// finish takes over once it has made some of its commits; empty to run it again.
	finish string
	// prepare writes its input.
	prepare func(h *faultHost, n int)
}

// faultJobs returns every kind of command, in groups that leave the host fit for any other.
func faultJobs() [][]faultJob {
	remote := func(h *faultHost, n int) {
		h.put(map[string]string{"/root/remote.yaml": fmt.Sprintf("related-units: {proxy/0: {data: {said: s%d, private-address: 10.5.%d.%d}}}", n, n/256, n%256)})
	}
	return append(faultCoreJobs(), [][]faultJob{
		{
			{name: "integrate", script: "portcullis integrate shop:web --remote remote.yaml", prepare: remote},
			{name: "remove-relation", script: "portcullis remove-relation shop proxy"},
		},
		{{name: "run-action", script: "portcullis run-action shop/0 label text=tN"}},
		{
			{name: "add-secret", script: "portcullis add-secret login key=firstN"},
			{name: "update-secret", script: "portcullis update-secret login key=secondN --auto-prune"},
			{name: "remove-secret", script: "portcullis remove-secret login"},
		},
		{{name: "audit mode", script: "portcullis firewall enable --audit"}, {name: "enforcing mode", script: "portcullis firewall enable --enforce"}},
	}...)
}

// faultJobsForRun returns the jobs of a test that runs every one, and so takes longer with each.
func faultJobsForRun() [][]faultJob {
	if *faultSoak > 0 {
		return faultJobs()
	}
	return faultCoreJobs()
}

// faultCoreJobs returns those that between them use every part of converging.
func faultCoreJobs() [][]faultJob {
	const direct, resolve = "env JUJU_UNIT_NAME=shop/0 portcullis ", "portcullis resolved shop/0"
	policy := func(h *faultHost, n int) {
		h.put(map[string]string{"/root/policy.yaml": fmt.Sprintf("rules: [{action: deny, source: [10.9.0.1, 10.8.%d.%d]}]", n/256, n%256)})
	}
	version := func(h *faultHost, n int) { h.put(map[string]string{"/root/shop/version": fmt.Sprint(n)}) }
	return [][]faultJob{
		{{name: "open-port", script: direct + "open-port $((20000 + N))"}, {name: "close-port", script: direct + "close-port $((20000 + N))"}},
		{{name: "run", script: `portcullis run --unit shop/0 "close-port $((N % 2 + 81)); open-port $((82 - N % 2)); render-set note=N; state-set note=N; portcullis expose shop --endpoints web --to-cidrs 10.2.$((N % 256)).0/24"`}},
		{{name: "expose", script: "portcullis expose shop --to-cidrs 10.1.0.0/16,10.3.$((N % 256)).0/24"}, {name: "rollback", script: "portcullis rollback"}},
		{{name: "config", script: "portcullis config shop count=N", finish: resolve}},
		{{name: "config of a daemon", script: "portcullis config shop daemon=N", finish: resolve}},
		{{name: "attach-resource", script: "portcullis attach-resource shop zip=policy.zip", finish: resolve, prepare: (*faultHost).putZIP}},
		{
			{name: "overrides off", script: "portcullis config shop overrides=false", finish: resolve},
			{name: "overrides on", script: "portcullis config shop overrides=true", finish: resolve},
		},
		{{name: "refresh", script: "portcullis refresh shop --path ./shop", finish: resolve, prepare: version}},
		{{name: "firewall load", script: "portcullis firewall load policy.yaml", prepare: policy}},
		{{name: "firewall disable", script: "portcullis firewall disable"}, {name: "firewall enable", script: "portcullis firewall enable"}},
		{
			{name: "deploy", script: "portcullis deploy ./stall", finish: "portcullis resolved stall/0"},
			{name: "remove-application", script: "portcullis remove-application stall"},
		},
	}
}

// args returns the command line of the job's nth run.
func (j faultJob) args(n int) []string {
	script := strings.NewReplacer("UNIT_NAME", "UNIT_NAME", "N", fmt.Sprint(n)).Replace(j.script)
	return []string{"sh", "-c", "exec " + script}
}

// faultTally lists counts by name.
func faultTally(counts map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(name, " ", counts[name]))
	}
	return strings.Join(parts, ", ")
}
