//go:build integration

package frontends_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"portcullis/integration/lab"
	"portcullis/integration/lab/backend"
)

func TestPortsFollowTheirUnit(t *testing.T) {
	backend.OnEach(t, lab.Options{}, func(t *testing.T, h backend.Host) {
		// ufw's after.rules would drop 445 before a rule that was appended to their chain.
		h.Serve("22/tcp", "80/tcp", "445/tcp", "53/udp", "81/tcp", "65535/tcp")
		h.Enable()
		h.Hook("open-port 80; open-port 53/udp; open-port icmp; open-port --endpoints admin 445; open-port 65000-65535; open-port 20-25")
		ssh := h.Inbound("10.1.1.1", "22/tcp")
		if (ssh == lab.Open) == (h.Kind == lab.UFW) {
			t.Errorf("SSH, inside a range that is not exposed, is not left to the host's own firewall: %s", ssh)
		}
		h.Expect(map[string]lab.Result{
			"10.1.1.1 80/tcp": lab.Drop, "fd01::1 80/tcp": lab.Drop, "10.1.1.1 53/udp": lab.Drop, "10.1.1.1 65535/tcp": lab.Drop,
			"10.1.1.1 icmp": lab.Drop, "fd01::1 icmp": lab.Drop, "10.1.1.1 81/tcp": h.Blocked(),
		})
		if got := h.Probe("", h.IPv4, "80/tcp"); got != lab.Open {
			t.Errorf("a local client of a guarded port: %s", got)
		}

		h.Run("portcullis", "expose", "u", "--endpoints", "web", "--to-cidrs", "10.1.0.0/16,10.1.1.0/24,fd01::/64")
		h.Run("portcullis", "expose", "u", "--endpoints", "admin", "--to-cidrs", "10.2.0.0/16")
		h.Expect(map[string]lab.Result{
			"10.1.1.1 80/tcp": lab.Open, "fd01::1 80/tcp": lab.Open, "10.1.1.1 53/udp": lab.Open, "fd01::1 53/udp": lab.Open,
			"10.1.1.1 icmp": lab.Open, "fd01::1 icmp": lab.Open, "10.1.1.1 65535/tcp": lab.Open, "10.2.0.1 445/tcp": lab.Open,
			"10.1.1.1 445/tcp": lab.Drop, "10.3.0.1 80/tcp": lab.Drop, "fd03::1 80/tcp": lab.Drop, "10.3.0.1 icmp": lab.Drop,
		})

		live := h.Client.Connect("10.1.1.1", h.IPv4, 80)
		h.Hook("close-port 80")
		h.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": lab.Drop, "fd01::1 80/tcp": lab.Drop, "10.1.1.1 53/udp": lab.Open})
		if !lab.Echoes(live) {
			t.Error("closing a port cut a connection that was already made")
		}
		h.Run("portcullis", "firewall", "release", "80/tcp")
		h.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": h.Blocked()})
		h.ExpectInSync()

		// Replies reach a source port inside a guarded range.
		h.Client.Serve("80/tcp", "80/udp")
		h.Hook("open-port 1024-64999; open-port 1024-65535/udp")
		for _, service := range []string{"80/tcp", "80/udp"} {
			if got := h.Outbound("10.3.0.1", service); got != lab.Open {
				t.Errorf("outbound %s: %s", service, got)
			}
		}
	})
}

func TestOthersRulesAreLeftAsTheyWere(t *testing.T) {
	backend.OnEach(t, lab.Options{}, func(t *testing.T, h backend.Host) {
		h.AddOthersRules()
		before := backend.Footprint(h)
		theirs := map[string]lab.Result{"10.1.1.1 90/tcp": lab.Open, "10.1.1.1 91/tcp": lab.Open, "10.7.0.1 90/tcp": lab.Drop}

		h.Enable()
		h.Run("portcullis", "expose", "u")
		h.Hook("open-port 80")
		h.Load("trusted: [10.9.0.0/16]\nports: [{port: 70-95, protocol: tcp}]\n")
		h.Load("rules: [{action: deny, source: 10.5.0.0/16}]\n")
		h.Hook("close-port 80")
		h.Expect(theirs)
		during := backend.Footprint(h)
		for line := range strings.Lines(before) {
			if !strings.Contains(during, line) && !strings.HasPrefix(line, "/etc/nftables.conf") && !strings.HasPrefix(line, "/etc/ufw/after.init") &&
				line != "theirs\n" { // the one line that lists every ipset
				t.Errorf("lost while the firewall is on: %s", line)
			}
		}

		h.Run("portcullis", "firewall", "disable")
		if diff := cmp.Diff(before, backend.Footprint(h)); diff != "" {
			t.Errorf("after disable (-before +after):\n%s", diff)
		}
		if ruleset := h.Sh("nft list ruleset"); strings.Contains(ruleset, "portcullis") || h.Exists("/etc/portcullis") {
			t.Errorf("disable left something behind:\n%s", ruleset)
		}
		theirs["10.1.1.1 80/tcp"] = lab.Open
		h.Expect(theirs)
	})
}

func TestRulesOutlastALostStateUntilDisable(t *testing.T) {
	backend.OnEach(t, lab.Options{}, func(t *testing.T, h backend.Host) {
		h.AddOthersRules()
		before := backend.Footprint(h)
		h.Enable()
		h.Hook("open-port 80")
		h.Sh("rm -r /var/lib/portcullis; portcullis sync")
		lab.HasAll(t, "status", h.Run("portcullis", "firewall", "status"), "rules from a state that is gone")
		lab.HasAll(t, "a dry run", h.Run("portcullis", "firewall", "disable", "--dry-run"), "table inet portcullis: delete")
		lab.HasAll(t, "an unconfirmed change", h.Try("portcullis", "firewall", "disable", "--confirm-within", "1m").String(), "exit 1", "cannot be undone")
		h.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": lab.Drop})

		lab.HasAll(t, "disable", h.Run("portcullis", "firewall", "disable"), "The firewall is off.")
		if diff := cmp.Diff(before, backend.Footprint(h)); diff != "" {
			t.Errorf("after disable (-before +after):\n%s", diff)
		}
		h.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": lab.Open})
		h.Enable()
	})
}

func TestSecondApplyChangesNothing(t *testing.T) {
	backend.OnEach(t, lab.Options{}, func(t *testing.T, h backend.Host) {
		h.WriteFile("/root/list", backend.List(5000), 0o644)
		h.WriteFile("/root/friends", backend.List(40), 0o644)
		h.Load("default: deny\ntrusted: [10.9.0.0/16]\nrules: [{action: deny, source-file: list, port: 81}, {action: allow, source-file: friends, port: 82}]\n")
		h.Hook("open-port 80; open-port icmp")
		h.Run("portcullis", "expose", "u")
		files := func() string {
			return h.Sh(`find /etc /var/lib/portcullis -type f ! -path '*/locks/*' -printf '%p %i %T@\n' | sort`)
		}
		unchanged := func(script string) {
			t.Helper()
			generation, before := h.Generation(), files()
			h.Sh(script)
			if diff := cmp.Diff(before, files()); diff != "" || h.Generation() != generation {
				t.Errorf("%s made %d transactions, and changed these files:\n%s", script, h.Generation()-generation, diff)
			}
		}
		unchanged("portcullis firewall enable --dry-run | grep 'table inet portcullis: create'")
		h.Enable()
		unchanged(`portcullis sync; portcullis firewall enable; portcullis firewall load policy.yaml; portcullis expose u
			portcullis firewall status; test -z "$(portcullis sync --dry-run)"`)
		unchanged("portcullis unexpose u --dry-run | grep 'delete {0.0.0.0/0 . 80} from set exposed_tcp4'")
		unchanged("portcullis firewall disable --dry-run | grep 'table inet portcullis: delete'")
	})
}

func TestChoiceOfBackend(t *testing.T) {
	t.Parallel()
	const hint = "--backend nftables"
	h := backend.NewHost(t, lab.Options{Firewall: lab.UFW, Stopped: true})
	before := backend.Footprint(h)
	h.Refuses("portcullis firewall enable", "ufw is installed but not running", hint)
	h.Refuses("portcullis firewall enable --backend ufw", "ufw is installed but not running")
	h.Refuses("portcullis firewall enable --backend firewalld", "firewalld is not installed")
	if backend.Footprint(h) != before || h.Status().Enabled {
		t.Error("a refused enable changed the host")
	}

	// Moving between backends keeps the verdicts, and leaves nothing of the last.
	h.Serve("80/tcp")
	h.Load("ports: [{port: 80, protocol: tcp}]\nrules: [{action: deny, source: 10.2.0.1}]\n")
	h.Sh("portcullis firewall enable --backend nftables; ufw --force enable")
	h.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": lab.Drop})
	for _, flags := range []string{"--backend ufw", "--mark 0x20"} {
		h.Sh("portcullis firewall enable " + flags)
		h.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": lab.Open, "fd01::1 80/tcp": lab.Open, "10.2.0.1 80/tcp": lab.Drop})
	}
	// Configuration management puts the stock after.init back, so ufw starts without our rules.
	h.Sh("install -m 640 /usr/share/ufw/after.init /etc/ufw/; ufw reload")
	lab.HasAll(t, "explain's warning", h.TrySh("portcullis firewall explain --from 10.1.1.1 80/tcp").Stderr, "differs from the state")
	h.Hook("open-port 81")
	h.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": lab.Open, "fd01::1 80/tcp": lab.Open})
	if rules := h.Sh("iptables -S; ip6tables -S"); strings.Count(rules, "portcullis") != 6 || strings.Count(rules, "0x20/0x20") != 6 {
		t.Errorf("want six rules of ours, on the new mark:\n%s", rules)
	}
	if out := h.Try("portcullis", "firewall", "enable", "--backend", "nftables"); !strings.Contains(out.Stderr, "WARNING ufw is running") {
		t.Errorf("no warning: %s", out)
	}
	h.Sh("test ! -x /etc/ufw/after.init; nft list table inet portcullis; ! iptables -S | grep portcullis")

	h.Sh("portcullis firewall disable; ufw disable; rm /usr/sbin/ufw /etc/nftables.conf")
	h.Refuses("portcullis firewall enable", "runs none of", hint)
}
