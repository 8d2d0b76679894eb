//go:build integration

package upgrade_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/docpage"
	"portcullis/tools/manual"
	"portcullis/tools/operator"
)

func byDeb(t *testing.T, release string) {
	old, current := lab.Package(t, release, "deb"), lab.Package(t, lab.Checkout(t), "deb")
	for _, firewall := range lab.Firewalls() {
		t.Run(string(firewall), func(t *testing.T) {
			h := lab.NewHost(t, lab.Options{Firewall: firewall, Systemd: true, Bare: true})
			h.Put(old, "/root/old.deb")
			h.Run("dpkg", "--install", "old.deb")
			h.Put(current, "/root/dist/portcullis_new.deb")
			upgradeUnderTraffic(t, h, built(docpage.Block(t, "how-to/install.md", "apt-get install")))
			requireTools(h, "/usr/bin/")

			h.Sh(strings.NewReplacer("APP", "web", "apt-get", "apt-get -y").Replace(built(docpage.Block(t, "how-to/install.md", "apt-get purge"))))
			if left := h.TrySh("nft list ruleset | grep -i portcullis; find /etc /usr/bin /var/lib /var/cache -iname '*portcullis*' -o -lname '*portcullis*'").Stdout; left != "" {
				t.Errorf("the steps for removal left:\n%s", left)
			}
		})
	}
}

func bySnap(t *testing.T, release string) {
	h := lab.NewHost(t, lab.Options{Snapd: true, Bare: true})
	lab.InstallSnapBases(h)
	h.Put(lab.Package(t, release, "snap"), "/root/old.snap")
	h.Run("snap", "install", "--dangerous", "--classic", "old.snap")
	h.Put(lab.Package(t, lab.Checkout(t), "snap"), "/root/dist/portcullis_new.snap")
	upgradeUnderTraffic(t, h, built(docpage.Block(t, "how-to/install.md", "snap install")))
	requireTools(h, "/snap/bin/portcullis.")
	lab.HasAll(t, "the plugin's description", h.Run("juju-portcullis", "--description"), "juju expose")
}

// built returns a block of the install page, less the line that builds the package.
func built(block string) string { return regexp.MustCompile(`^make .*\n`).ReplaceAllString(block, "") }

func requireTools(h *lab.Machine, prefix string) {
	h.Sh("for tool in " + strings.Join(manual.Tools(operator.Root(operator.Build{})), " ") + "; do test -x " + prefix + "$tool; done")
}

// upgradeUnderTraffic protects a host that has the last release, and upgrades it
// while new connections arrive and an old one stays open.
func upgradeUnderTraffic(t *testing.T, h *lab.Machine, install string) {
	t.Helper()
	protect(h)
	h.Expect(verdicts())
	lasting := h.Client.Connect("10.1.0.2", h.IPv4, 80)

	const right = lab.Result("right")
	want := verdicts()
	probes := slices.Collect(maps.Keys(want))
	var sent atomic.Int64
	stop := h.Watch(func() lab.Result {
		probe := probes[int(sent.Add(1))%len(probes)]
		from, service, _ := strings.Cut(probe, " ")
		if got := h.Inbound(from, service); got != want[probe] {
			return lab.Result(fmt.Sprint(probe, ": ", got))
		}
		return right
	})
	// A gap too short for those probes shows in these.
	allowed, unexposed, denied := h.Stream("10.1.0.1", 80), h.Stream("fd00:2::1", 80), h.Stream("10.1.9.1", 53)
	h.Sh(install)
	// The timer's service, as the last release wrote it, replaces the rules. The port call converts the state.
	h.Sh("systemctl start portcullis-sync.service; " + openAnother)
	allowed(true)
	unexposed(false)
	denied(false)
	if results := stop(); len(results) != 1 || results[right] < len(probes) {
		t.Errorf("during the upgrade: %v", results)
	}
	if !lab.Echoes(lasting) {
		t.Error("the upgrade cut a connection")
	}

	lab.HasAll(t, "the state", h.ReadFile(stateDir+"/state.json"), `{"format":2`)
	lab.HasAll(t, "the firewall's status", h.Sh("portcullis firewall status --format json"), `"in-sync":true`)
	lab.HasAll(t, "the log", h.Sh("portcullis firewall log"), "10.2.0.1", "10.1.9.1")
	h.Reboot()
	want["10.1.0.1 82/tcp"], want["10.2.0.1 82/tcp"] = lab.Open, lab.Drop
	h.Expect(want)
}
