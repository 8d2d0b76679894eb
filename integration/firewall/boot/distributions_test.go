//go:build integration

package boot_test

import (
	"fmt"
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/backend"
)

// expectBootCheck requires doctor's findings on booting to have a level and some words.
func expectBootCheck(h backend.Host, level string, words ...string) {
	h.T.Helper()
	found := h.Sh(`{ portcullis doctor --format json || true; } |
		python3 -c 'import json, sys; [print(f["level"] + ":", f["text"]) for f in json.load(sys.stdin) if f["check"] == "boot"]'`)
	lab.HasAll(h.T, "doctor's boot check", found, append(words, level+":")...)
}

func TestLongPolicySurvivesARebootInAUserNamespace(t *testing.T) {
	backend.OnEach(t, lab.Options{Systemd: true, Unprivileged: true}, func(t *testing.T, h backend.Host) {
		h.Serve("80/tcp", "81/tcp", "1119/tcp")
		var list6, rules strings.Builder
		for i := range 5000 {
			fmt.Fprintf(&list6, "fd11::%x\n", 2*i+1)
		}
		for i := range 120 { // so that rules are split as well as sets
			fmt.Fprintf(&rules, "- {action: deny, source: [12.0.%d.1, 12.0.%[1]d.3], destination: [10.0.0.0/16, 10.9.%[1]d.1], port: %d}\n", i, 1000+i)
		}
		h.WriteFile("/root/list", backend.List(10_000)+list6.String(), 0o644)
		h.Sh("echo 'table inet theirs { chain mine { }; }' >>/etc/nftables.conf")
		h.Enable()
		h.Load("default: deny\nports: [80/tcp, 1119/tcp]\nrules:\n- {action: deny, source-file: list}\n" + rules.String())
		h.Run("portcullis", "expose", "u", "--to-cidrs", strings.Join(strings.Fields(strings.ReplaceAll(backend.List(10), "11.", "13.")), "/32,")+"/32")
		if h.Kind != lab.Firewalld { // which takes long over so many allows
			h.Hook("for port in $(seq 2000 2 2120); do open-port $port; done")
		}
		h.Hook("open-port 81")
		expectBootCheck(h, "ok")
		holds := func(after string) {
			t.Helper()
			h.Expect(map[string]lab.Result{
				"11.0.0.1 80/tcp": lab.Drop, "11.0.78.31 80/tcp": lab.Drop, "11.0.78.30 80/tcp": lab.Open,
				"fd11::1 80/tcp": lab.Drop, "fd11::270f 80/tcp": lab.Drop, "fd11::270e 80/tcp": lab.Open,
				"12.0.119.3 1119/tcp": lab.Drop, "12.0.119.2 1119/tcp": lab.Open, "13.0.0.19 81/tcp": lab.Open, "13.0.0.18 81/tcp": lab.Drop,
			})
			if out := h.Sh("/root/portcullis sync --dry-run; systemctl --failed --no-legend"); out != "" || t.Failed() {
				t.Fatalf("after %s:\n%s", after, out)
			}
		}

		h.Sh("mv /usr/local/bin/portcullis /root/portcullis; touch /usr/local/bin/portcullis") // sync cannot be what restores it
		h.Reboot()
		holds("a reboot")
		if h.Kind != lab.NFTables {
			return
		}
		h.Sh("nft list table inet theirs; systemctl reload nftables; nft list table inet theirs")
		holds("a reload")
		h.Sh("nft -f /etc/nftables.conf; /root/portcullis run --unit u/0 'open-port 82'")
		holds("a reload by hand, and a port call")

		// The admin's ruleset grows until it fits in a transaction only without ours.
		h.Sh("cp -p --remove-destination /root/portcullis /usr/local/bin/")
		h.Feed("table inet theirs { set big { type ipv4_addr; elements = { "+strings.ReplaceAll(backend.List(11_000), "\n", ",")+" }; }; }\n",
			"tee", "-a", "/etc/nftables.conf")
		h.Refuses("nft -c -f /etc/nftables.conf", "Message too long")
		h.Sh("portcullis sync; systemctl restart nftables; nft list set inet theirs big")
		holds("the admin's ruleset grew")
	})
}

func TestBootUnitIsInNoOrderingCycle(t *testing.T) {
	t.Parallel()
	h := backend.NewHost(t, lab.Options{Firewall: lab.NFTables, Systemd: true})
	lab.NoPeriodicSync(h.Machine)
	h.Serve("80/tcp")
	h.WriteFile("/etc/systemd/system/witness.service", bootWitness, 0o644)
	h.Sh("systemctl enable witness; mkdir /etc/sysconfig")
	h.Enable()
	h.Load("rules: [{action: deny, source: [10.1.2.1, \"fd01::2\"]}]\n")
	for system, ordering := range map[string]string{
		"Fedora and RHEL":   "Wants=network-pre.target\nBefore=network-pre.target",
		"before sysinit":    "DefaultDependencies=no\nWants=network-pre.target\nBefore=network-pre.target sysinit.target",
		"after the network": "Wants=network.target\nAfter=network.target",
	} {
		// The file is new, and so lacks our include line.
		h.WriteFile("/etc/sysconfig/nftables.conf", "flush ruleset\ntable inet theirs { }\n", 0o600)
		h.WriteFile("/etc/systemd/system/nftables.service", "[Unit]\n"+ordering+`
[Service]
Type=oneshot
RemainAfterExit=yes
ProtectSystem=full
ExecStart=/sbin/nft -f /etc/sysconfig/nftables.conf
ExecReload=/sbin/nft 'flush ruleset; include "/etc/sysconfig/nftables.conf";'
[Install]
WantedBy=multi-user.target
`, 0o644)
		h.Sh("systemctl reenable nftables; rm -f /root/early")
		h.Reboot()
		if journal := h.Run("journalctl", "--boot"); strings.Contains(journal, "ordering cycle") {
			t.Fatalf("%s:\n%s", system, journal)
		}
		lab.HasAll(t, system+": the ruleset before the network", h.ReadFile("/root/early"), "10.1.2.1")
		h.Sh("systemctl is-active nftables; nft list table inet theirs; nft list table inet portcullis; systemctl reload nftables")
		h.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": lab.Open, "10.1.2.1 80/tcp": lab.Drop, "fd01::2 80/tcp": lab.Drop})
	}

	h.Sh("echo junk >>/etc/portcullis/firewall.nft; systemctl restart portcullis-firewall || true")
	expectBootCheck(h, "warning", "cannot load the boot file")
	h.Run("portcullis", "sync")
	expectBootCheck(h, "warning", "portcullis-firewall.service failed")
	h.Run("systemctl", "restart", "portcullis-firewall")
	expectBootCheck(h, "ok")
}

func TestOldNFTIsNamed(t *testing.T) {
	t.Parallel()
	h := backend.NewHost(t, lab.Options{Firewall: lab.NFTables})
	// Debian 12 has no nft this old.
	h.Sh(`cp /etc/nftables.conf /root/; mv /usr/sbin/nft /root/`)
	h.WriteFile("/usr/sbin/nft", "#!/bin/sh\n[ \"$1\" = --version ] && echo 'nftables v0.9.3 (Topsy)'\n", 0o755)
	out := h.Try("portcullis", "firewall", "enable")
	if lab.HasAll(t, "enable", out.Stderr, "WARNING nft 0.9.3 is too old", "or later"); out.Code != 0 {
		t.Error(out)
	}
	expectBootCheck(h, "warning", "nft 0.9.3")
	h.Sh("portcullis sync; cmp /etc/nftables.conf /root/nftables.conf")
	h.Sh("mv /root/nft /usr/sbin/; portcullis sync; grep portcullis /etc/nftables.conf")
	expectBootCheck(h, "ok")
}
