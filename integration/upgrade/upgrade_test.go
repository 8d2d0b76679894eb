//go:build integration

// Package upgrade_test moves a working host from the last release to this one, and back.
package upgrade_test

import (
	"path/filepath"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/docpage"
	"portcullis/integration/lab/fault"
)

const (
	stateDir = fault.Store
	// setUp leaves the last release with a unit that has stored much, an exposed
	// port, a closed one and a deny.
	setUp = `mkdir web; printf 'name: web\nprovides: {site: http}\n' >web/metadata.yaml
		portcullis deploy ./web
		portcullis run --unit web/0 'open-port 80; open-port 80/udp; open-port 81; close-port 81; state-set k=$(printf "%5000s" | tr " " v)'
		portcullis expose web --to-cidrs 10.1.0.0/16,fd00:1::/64
		echo 'rules: [{action: deny, source: 10.1.9.0/24}]' >policy.yaml
		portcullis firewall load policy.yaml
		portcullis firewall enable`
	openAnother = "JUJU_UNIT_NAME=web/0 portcullis open-port 82"
)

func verdicts() map[string]lab.Result {
	return map[string]lab.Result{
		"10.1.0.1 80/tcp": lab.Open, "10.2.0.1 80/tcp": lab.Drop, "10.1.9.1 80/tcp": lab.Drop, "10.1.0.1 81/tcp": lab.Drop,
		"fd00:1::1 80/tcp": lab.Open, "fd00:2::1 80/tcp": lab.Drop,
	}
}

// oldHost returns a host that runs the last release, with both programs in /root for install.
func oldHost(t *testing.T, release string, options lab.Options) *lab.Machine {
	t.Helper()
	options.Bare = true
	h := lab.NewHost(t, options)
	h.Put(filepath.Join(release, "bin/portcullis"), "/root/old")
	h.Put(lab.Binary(t), "/root/new")
	install(h, "old")
	lab.NoPeriodicSync(h)
	protect(h)
	return h
}

func protect(h *lab.Machine) {
	h.Serve("80/tcp", "81/tcp", "82/tcp")
	h.Sh(setUp)
}

func install(h *lab.Machine, which string) {
	h.Run("install", "/root/"+which, "/usr/local/bin/portcullis")
}

func TestUpgrade(t *testing.T) {
	lab.NeedRoot(t)
	release := lab.LastRelease(t)
	for name, test := range map[string]func(*testing.T, string){
		"killed at each step": killedAtEachStep, "on a bad disk": onABadDisk, "reverted": reverted, "with a change unconfirmed": withAChangeUnconfirmed,
		"with peers": withPeers, "by deb": byDeb, "by snap": bySnap,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, release)
		})
	}
}

// The last release refuses the new state, but the firewall stays, and the copy takes it back.
func reverted(t *testing.T, release string) {
	h := oldHost(t, release, lab.Options{Systemd: true})
	install(h, "new")
	h.Sh("portcullis sync; ./old status; portcullis update-status; " + openAnother)
	h.Expect(verdicts())

	h.Sh(docpage.Block(t, "how-to/upgrade.md", "model-config"))
	install(h, "old")
	lab.HasAll(t, "the last release's sync", h.Try("portcullis", "sync").String(), "exit 1", "has format 2")
	h.Expect(verdicts())
	h.Reboot()
	h.Expect(verdicts())

	h.Sh(docpage.Block(t, "how-to/upgrade.md", "state.format-1.json"))
	h.Sh("portcullis doctor; test ! -e /etc/systemd/system/portcullis-update-status.timer; test ! -L /usr/bin/juju-exec")
	h.Expect(verdicts())

	// Nothing that the new release left behind brings its rules back.
	h.Sh("portcullis unexpose web; systemctl reload nftables")
	h.Expect(map[string]lab.Result{"10.1.0.1 80/tcp": lab.Drop})
}

// The last release's timer cannot read the new state, so the commit that converts it starts another.
func withAChangeUnconfirmed(t *testing.T, release string) {
	h := oldHost(t, release, lab.Options{})
	h.Sh("portcullis unexpose web --confirm-within 5s; install new /usr/local/bin/portcullis; " + openAnother)
	lab.Eventually(t, func() error {
		return h.TrySh("portcullis show-application web | grep 'exposed: true'; portcullis doctor").Err()
	})
	h.Expect(verdicts())
}

// Units have their peer relation at once, and run its hooks at the next update-status.
func withPeers(t *testing.T, release string) {
	h := oldHost(t, release, lab.Options{})
	h.WriteFile("/root/p/metadata.yaml", "name: p\npeers: {cluster: p}\n", 0o644)
	h.WriteFile("/root/p/dispatch", "#!/bin/sh\n[ $JUJU_UNIT_NAME = p/1 ] || echo $JUJU_HOOK_NAME $JUJU_REMOTE_UNIT >>/root/log\n", 0o755)
	h.Sh("portcullis deploy ./p -n 2; rm log")
	install(h, "new")
	h.Sh(`portcullis run --unit p/0 'relation-get -r $(relation-ids cluster) private-address p/0' | grep .
		portcullis run --unit web/0 'state-set a=b'; test ! -e log; portcullis update-status`)
	const want = "cluster-relation-created\ncluster-relation-joined p/1\ncluster-relation-changed p/1\nupdate-status\n"
	if got := h.ReadFile("/root/log"); got != want {
		t.Errorf("p/0 ran:\n%swant:\n%s", got, want)
	}
}
