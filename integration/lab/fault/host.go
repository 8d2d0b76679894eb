package fault

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/unitstate"
	"portcullis/unitstate/store"
)

// shopFiles is a charm that uses every part of converging, a second one that
// comes and goes, and their services. Each service copies its files to
// /run/shop when it loads them, which shows a reload that was lost.
func shopFiles() map[string]string {
	const hook = "#!/bin/sh -e\nexport " + NoRaceNap + "\n"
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

		"/root/stall/metadata.yaml":              "name: stall\nrequires: {shop: {interface: http}}\npeers: {row: {interface: row}}",
		"/root/stall/render.yaml":                "files: [{path: /etc/stall/deep/stall.conf, template: x}, {path: /etc/issue, template: x}]",
		"/root/stall/templates/x":                "stall\n",
		"/root/stall/hooks/install":              hook + "open-port 7000; open-port 7001/udp",
		"/root/stall/hooks/shop-relation-joined": hook + "relation-set said=hello",
		"/root/stall/hooks/stop":                 hook + "close-port 7000; close-port 7001/udp",
		"/usr/local/bin/shop-copy":               hook + `to=$1; shift; mkdir -p /run/shop; cat "$@" >/run/.$to || true; mv /run/.$to /run/shop/$to`,
		unitFile("shopd.service"):                "[Service]\nExecStartPre=shop-copy shopd /etc/shop/daemon.conf\nExecStart=sleep infinity\nExecReload=shop-copy shopd /etc/shop/daemon.conf\n",
		unitFile("shop-load.service"):            "[Service]\nType=oneshot\nUMask=077\nExecStart=shop-copy shop-load /etc/shop/shop.conf /etc/shop/private/key.conf /etc/openstack-dashboard/local_settings.d/zz_shop.py\n",
		// The timers would repair things behind a test's back.
		unitFile("portcullis-update-status.service.d/idle.conf"): "[Service]\nExecCondition=false\n",
		unitFile("portcullis-sync.service.d/idle.conf"):          "[Service]\nExecCondition=false\n",
	}
}

func unitFile(name string) string { return "/etc/systemd/system/" + name }

// Host is a lab host whose every change can be seen.
type Host struct {
	*lab.Machine
	T *testing.T
	// pristine is /etc as it was before Portcullis ran.
	pristine map[string]entry
}

// Observe takes a host's files, as they are now, for those that it had before Portcullis came.
func Observe(t *testing.T, machine *lab.Machine) *Host {
	h := &Host{Machine: machine, T: t}
	h.pristine = h.scan()
	return h
}

// NewHost returns a host that runs systemd and nftables, with the shop deployed
// and exposed. It runs the script setUp before anything is deployed.
func NewHost(t *testing.T, setUp string) *Host {
	t.Helper()
	h := &Host{Machine: lab.NewHost(t, lab.Options{Systemd: true, Firewall: lab.NFTables}), T: t}
	h.PutFiles(shopFiles())
	h.putZIP(0)
	h.Sh(setUp + "\nsystemctl daemon-reload")
	h.pristine = h.scan()
	h.PutFiles(map[string]string{"/root/config.yaml": "shop: {secret: " + Secret + "}"})
	h.Sh(`portcullis firewall enable
portcullis deploy ./shop --resource zip=policy.zip
portcullis config shop --file config.yaml
portcullis expose shop --to-cidrs 10.1.0.0/16`)
	return h
}

// Real returns where the test finds one of the host's files.
func (h *Host) Real(path string) string { return fmt.Sprintf("/proc/%d/root%s", h.PID(), path) }

// Must ends the test unless err is nil.
func (h *Host) Must(err error) {
	h.T.Helper()
	if err != nil {
		h.T.Fatal(err)
	}
}

// PutFiles writes files, which are executable if they are scripts.
func (h *Host) PutFiles(files map[string]string) {
	h.T.Helper()
	for path, content := range files {
		mode := os.FileMode(0o644)
		if strings.HasPrefix(content, "#!") {
			mode = 0o755
		}
		h.Must(os.MkdirAll(filepath.Dir(h.Real(path)), 0o755))
		h.Must(os.WriteFile(h.Real(path), []byte(content), mode))
	}
}

// putZIP makes policy.zip, whose rules and file names depend on n.
func (h *Host) putZIP(n int) {
	h.WriteZIP("/root/policy.zip", map[string]string{
		fmt.Sprintf("compute/rules-%d.yaml", n%3): fmt.Sprintf(`"os_compute_api:servers:create": "role:r%d"`, n),
	})
}

// State returns what is committed.
func (h *Host) State() *unitstate.State {
	h.T.Helper()
	s, err := store.Open(h.Real(Store), store.Options{})
	h.Must(err)
	state, err := s.Load()
	h.Must(err)
	return state
}
