//go:build integration

package boot_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"portcullis/integration/lab"
	"portcullis/integration/lab/backend"
)

// bootWitness notes the ruleset at the moment when the network could first come up.
const bootWitness = `[Unit]
DefaultDependencies=no
Wants=network-pre.target
After=network-pre.target
[Service]
Type=oneshot
ExecStart=/bin/sh -c 'nft list ruleset >/root/early'
[Install]
WantedBy=multi-user.target
`

func TestFirewallStaysUp(t *testing.T) {
	backend.OnEach(t, lab.Options{Systemd: true}, func(t *testing.T, h backend.Host) {
		h.Serve("80/tcp", "81/tcp", "82/tcp")
		h.WriteFile("/etc/systemd/system/witness.service", bootWitness, 0o644)
		h.Sh("systemctl enable witness; cp -p /etc/nftables.conf /root/nftables.conf")
		h.Enable()
		h.Run("systemctl", "is-active", "portcullis-sync.timer")
		h.Load("ports: [{port: 82, protocol: tcp}]\nrules: [{action: deny, source: [10.1.2.0/24, \"fd01::2\"]}]\n")
		h.Run("portcullis", "expose", "u", "--to-cidrs", "10.1.0.0/16,fd01::/64")
		h.Hook("open-port 80; open-port 81")
		h.Hook("close-port 81")
		holds := func(after string) {
			t.Helper()
			h.Expect(map[string]lab.Result{
				"10.1.1.1 80/tcp": lab.Open, "fd01::1 80/tcp": lab.Open, "10.3.0.1 82/tcp": lab.Open,
				"10.1.2.1 80/tcp": lab.Drop, "fd01::2 82/tcp": lab.Drop, "10.3.0.1 80/tcp": lab.Drop, "10.1.1.1 81/tcp": lab.Drop,
			})
			if t.Failed() {
				t.Fatalf("after %s", after)
			}
		}

		// All of it holds with our program gone.
		h.Sh("mv /usr/local/bin/portcullis /root/portcullis")
		h.Reboot()
		holds("a reboot")
		if early := h.ReadFile("/root/early"); !strings.Contains(early, "10.1.2.0-10.1.2.255 goto in_denied") {
			t.Errorf("before the network was up, the ruleset was:\n%s", early)
		}
		for _, reload := range map[lab.Firewall][]string{
			lab.NFTables:  {"systemctl reload nftables", "systemctl restart nftables", "systemctl stop nftables; systemctl start nftables"},
			lab.UFW:       {"ufw reload", "systemctl restart ufw", "ufw default reject incoming"},
			lab.Firewalld: {"firewall-cmd --reload", "systemctl restart firewalld"},
		}[h.Kind] {
			if h.Sh(reload); h.Kind == lab.Firewalld {
				h.AwaitFirewalld()
			}
			holds(reload)
		}
		if failed := h.Run("systemctl", "--failed", "--no-legend"); failed != "" {
			t.Errorf("failed units:\n%s", failed)
		}
		h.Sh("mv /root/portcullis /usr/local/bin/")
		h.ExpectInSync()

		h.Sh(`systemd-analyze verify /etc/systemd/system/portcullis-*
			systemctl list-timers | grep portcullis-sync.service
			nft delete table inet portcullis; systemctl start portcullis-sync.service`)
		holds("the timer's sync")

		// The admin's ruleset loads whichever of our files is missing.
		h.Sh(`rm /etc/portcullis/policy-*; nft -c -f /etc/nftables.conf; rm -r /etc/portcullis; nft -c -f /etc/nftables.conf`)
		h.Sh(`portcullis firewall disable; cmp /etc/nftables.conf /root/nftables.conf; test -x /etc/nftables.conf
			! { systemctl list-units --all; systemctl list-unit-files; } | grep portcullis | grep -v update-status`) // that timer is the unit's
		h.Reboot()
		if ruleset := h.Sh("nft list ruleset"); strings.Contains(ruleset, "portcullis") {
			t.Errorf("after disable and a reboot:\n%s", ruleset)
		}
	})
}

func TestKilledEnableAndDisableAreFinishedBySync(t *testing.T) {
	t.Parallel()
	h := backend.NewHost(t, lab.Options{Firewall: lab.UFW})
	h.Load("rules: [{action: deny, source: [10.2.0.1, 10.2.0.3]}]\n")
	clean := backend.Footprint(h)
	// Each is killed just before its nth rename, which is how every file is put in place.
	for _, command := range []string{"enable", "disable"} {
		for n, killed := 1, true; killed; n++ {
			h.Sh("portcullis firewall " + map[string]string{"enable": "disable", "disable": "enable"}[command])
			killed = h.Try("strace", "-f", "-o", "/dev/null", "-e", "trace=renameat,renameat2,unlinkat", "-e",
				"inject=renameat,renameat2,unlinkat:signal=KILL:when="+strconv.Itoa(n), "portcullis", "firewall", command).Code != 0
			if n == 1 && !killed {
				t.Fatal("strace killed nothing")
			}
			h.Sh("nft -c -f /etc/nftables.conf; sh -n /etc/ufw/after.init; portcullis sync; test -z \"$(find /etc/portcullis /etc/systemd /etc/ufw -name '.*' 2>/dev/null)\"")
			if status := h.Status(); !status.InSync || !status.Enabled && backend.Footprint(h) != clean {
				t.Fatalf("%s killed at step %d, then sync: %+v\n%s", command, n, status, cmp.Diff(clean, backend.Footprint(h)))
			}
		}
	}
}

func TestRulesOutliveTheStateUntilDisable(t *testing.T) {
	t.Parallel()
	h := backend.NewHost(t, lab.Options{Firewall: lab.UFW})
	h.Serve("80/tcp")
	clean := backend.Footprint(h)
	h.Load("ports: [80/tcp]\n")
	h.Sh("portcullis --root /root/trial firewall enable --backend ufw; nft delete table inet portcullis")
	h.Enable()
	h.Sh("portcullis --root /root/trial firewall disable") // the rules in ufw are no longer that root's

	h.Sh("rm -r /var/lib/portcullis; portcullis deploy ./u; portcullis sync")
	h.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": lab.Open})
	if status := h.Status(); status.InSync || len(status.Problems) != 1 {
		t.Errorf("status %+v", status)
	}
	h.Sh("portcullis firewall disable; ! nft list table inet portcullis")
	if diff := cmp.Diff(clean, backend.Footprint(h)); diff != "" {
		t.Errorf("after disable (-before +after):\n%s", diff)
	}
}
