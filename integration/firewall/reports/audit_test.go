//go:build integration

package reports_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"portcullis/integration/lab"
	"portcullis/integration/lab/backend"
	"portcullis/integration/lab/docpage"
	"portcullis/render/firewall"
	"portcullis/render/firewall/nftables"
	"portcullis/unitstate/policy"
)

func readLog(h backend.Host) (entries []firewall.LogEntry) {
	h.T.Helper()
	if err := json.Unmarshal([]byte(h.Run("portcullis", "firewall", "log", "--format", "json")), &entries); err != nil {
		h.T.Fatal(err)
	}
	return entries
}

// expectLog compares the entries of one mode, but for their counts.
func expectLog(h backend.Host, enforced bool, want []string) {
	h.T.Helper()
	var got []string
	for _, e := range readLog(h) {
		if e.Enforced == enforced && e.Packets > 0 {
			got = append(got, fmt.Sprintf("%s %s>%s %d/%s %s %s", e.Direction, e.Source, e.Destination, e.Port, e.Protocol, e.Verdict, e.Rule))
		}
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		h.T.Errorf("the log, enforced %v (-want +got):\n%s", enforced, diff)
	}
}

func TestAuditDropsNothingOpensNothingAndLogs(t *testing.T) {
	backend.OnEach(t, lab.Options{}, func(t *testing.T, h backend.Host) {
		guest := h.Behind()
		for _, m := range []*lab.Machine{h.Machine, h.Client, guest} {
			m.Serve("80/tcp", "81/tcp", "82/tcp", "83/tcp", "53/udp")
		}
		h.Sh(map[lab.Firewall]string{
			lab.NFTables:  "true",
			lab.UFW:       "ufw allow 80/tcp; ufw allow 82/tcp; ufw default allow routed",
			lab.Firewalld: "firewall-cmd --permanent --add-port=80/tcp --add-port=82/tcp; firewall-cmd --reload",
		}[h.Kind])
		h.Feed("table inet published { chain p { type nat hook prerouting priority dstnat; tcp dport 8083 redirect to 83; }; }", "nft", "-f", "-")
		h.Hook("open-port 80-81; open-port icmp")
		h.Run("portcullis", "expose", "u", "--to-cidrs", "10.1.0.0/16,fd01::/16")
		h.Load(`default-out: deny
rules:
- {name: no-guests, action: deny, source: [10.2.0.1, "fd02::1"], port: 82, ingress: eth0}
- {name: elsewhere, action: deny, source: [10.2.0.1, "fd02::1"], port: 82, ingress: eth1}
- {name: "no \"redirect\"\\", action: reject, port: 8083}
- {name: no-dns, action: deny, direction: out, port: 53}
- {name: no-transit, action: deny, direction: forward, ingress: any, egress: any, port: 82}
- {name: open, action: allow, port: 53}
- {name: open, action: allow, port: 50-59, ingress: eth0}
`)
		type probe struct {
			send     func() lab.Result
			enforced lab.Result
		}
		var probes []probe
		var logged []string
		for _, addresses := range [][2]string{{"10.1.1.1", "10.2.0.1"}, {"fd01::1", "fd02::1"}} {
			friend, other := addresses[0], addresses[1]
			own := h.Address(friend)
			inbound := func(from, service string, enforced lab.Result) probe {
				return probe{func() lab.Result { return h.Inbound(from, service) }, enforced}
			}
			probes = append(probes, inbound(friend, "81/tcp", lab.Open), inbound(other, "53/udp", lab.Open),
				inbound(other, "80/tcp", lab.Drop), inbound(other, "82/tcp", lab.Drop), inbound(other, "icmp", lab.Drop), inbound(other, "8083/tcp", lab.Refused),
				probe{func() lab.Result { return h.Outbound(other, "53/udp") }, lab.Drop},
				probe{func() lab.Result { return h.Outbound(other, "80/tcp") }, lab.Drop},
				probe{func() lab.Result { return guest.Inbound(other, "82/tcp") }, lab.Drop})
			in, out := "in "+other+">"+own, "out "+own+">"+other
			logged = append(logged, in+" 80/tcp closed u/0", in+" 82/tcp deny no-guests", in+" 0/icmp closed u/0", in+` 8083/tcp deny no "redirect"\`,
				out+" 53/udp deny no-dns", out+" 80/tcp closed default-out", "forward "+other+">"+guest.Address(other)+" 82/tcp deny no-transit")
		}
		send := func() []lab.Result { return lab.All(probes, func(p probe) lab.Result { return p.send() }) }
		off := send()
		expectAudit := func() {
			t.Helper()
			if diff := cmp.Diff(off, send()); diff != "" {
				t.Errorf("(-off +audit):\n%s", diff)
			}
			expectLog(h, false, logged)
			if status := h.Status(); !status.InSync || status.Mode != firewall.Audit || len(status.Overrides) > 0 {
				t.Errorf("status %+v", status)
			}
		}

		h.Sh("portcullis firewall enable --audit; portcullis firewall enable")
		h.Hook("open-port 90") // a port call keeps the mode too
		expectAudit()
		for _, command := range []string{"status", "ports", "doctor", "firewall status", "firewall explain --from 10.2.0.1 82"} {
			lab.HasAll(t, command, h.TrySh("portcullis "+command+" 2>&1").Stdout, "audit mode")
		}

		h.Run("portcullis", "firewall", "enable", "--enforce")
		for i, got := range send() {
			if got != probes[i].enforced {
				t.Errorf("probe %d, enforced: %s, want %s", i, got, probes[i].enforced)
			}
		}
		expectLog(h, false, logged)
		expectLog(h, true, logged)
		lab.HasAll(t, "the metrics", h.Run("portcullis", "firewall", "status", "--format", "prometheus"),
			`portcullis_firewall_mode{mode="enforce"} 1`+"\n", `portcullis_firewall_mode{mode="audit"} 0`+"\n",
			"portcullis_firewall_in_sync 1\n", "portcullis_firewall_drift 0\n",
			`portcullis_firewall_packets_total{direction="in",verdict="closed"} 4`+"\n",
			`portcullis_firewall_packets_total{direction="in",verdict="reject"} 2`+"\n",
			`portcullis_firewall_rule_packets_total{direction="out",rule="no-dns",verdict="deny"} 4`+"\n",
			`portcullis_firewall_rule_packets_total{direction="in",rule="open",verdict="allow"} 4`+"\n",
			`portcullis_firewall_rule_packets_total{direction="in",rule="elsewhere",verdict="deny"} 0`+"\n",
			`portcullis_firewall_rule_packets_total{direction="in",rule="no \"redirect\"\\",verdict="reject"} `)

		// The suggestion lets in what was closed, and nothing more.
		h.Sh("portcullis firewall log --suggest >seen.yaml; portcullis firewall load policy.yaml seen.yaml")
		h.Expect(map[string]lab.Result{
			"10.2.0.1 80/tcp": lab.Open, "fd02::1 icmp": lab.Open, "10.2.0.1 82/tcp": lab.Drop, "10.2.0.1 81/tcp": lab.Drop, "fd02::2 80/tcp": lab.Drop,
		})
		if got := h.Outbound("fd02::1", "80/tcp"); got != lab.Open {
			t.Errorf("outbound, with the suggestion: %s", got)
		}

		h.Sh("portcullis firewall enable --audit --force; portcullis firewall load policy.yaml; portcullis firewall log --clear")
		expectLog(h, true, nil)
		expectAudit()
		h.Sh("portcullis firewall disable; portcullis firewall enable --force")
		if mode := h.Status().Mode; mode != firewall.Enforce {
			t.Errorf("a first enable is in mode %q", mode)
		}
	})
}

func TestAFloodFillsOnlyItsPartOfTheLog(t *testing.T) {
	t.Parallel()
	h := backend.NewHost(t, lab.Options{Firewall: lab.NFTables})
	h.Serve("80/tcp", "81/tcp")
	h.Load("{default: deny, ports: [80/tcp], rules: [{action: deny, source: 10.2.0.1}]}")
	h.Enable()
	h.Flood(81, 2*nftables.LogSize)
	h.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": lab.Open, "10.1.1.1 81/tcp": lab.Drop, "10.2.0.1 80/tcp": lab.Drop, "fd01::1 81/tcp": lab.Drop})
	if entries := len(readLog(h)); entries != nftables.LogSize+2 {
		t.Errorf("the log has %d entries", entries)
	}
	lab.HasAll(t, "the warning", h.Sh("portcullis firewall log 2>&1 >/dev/null"), `the log is full for IPv4 packets with direction "in" and verdict "closed"`)
	h.ExpectInSync()

	// What an admin saves of the ruleset loads again, log and all.
	h.Sh("nft list table inet portcullis >saved.nft; nft delete table inet portcullis; nft -f saved.nft")
	if said := h.Sh("portcullis firewall log --clear; portcullis firewall log 2>&1"); said != "The log is empty.\nThe log is empty.\n" {
		t.Errorf("after --clear: %.200s", said)
	}
}

// There a transaction is small, and the kernel writes no log of its own.
func TestCountersAndLogWorkInAUserNamespace(t *testing.T) {
	t.Parallel()
	h := backend.NewHost(t, lab.Options{Firewall: lab.NFTables})
	text := []byte("rules:\n")
	for i := range policy.MostCounted + 3 {
		text = fmt.Appendf(text, "- {name: rule%03d, action: deny, port: %d}\n", i, 1000+i)
	}
	h.WriteFile("/root/policy.yaml", string(text), 0o644)
	out := h.Run("unshare", "--user", "--map-root-user", "--net", "bash", "-ec", `export PORTCULLIS_ROOT=$(mktemp -d)
		portcullis firewall enable --backend nftables; portcullis firewall load policy.yaml
		ip link add eth0 type veth; ip addr add 10.0.0.1/24 dev eth0; ip link set eth0 up; ip link set veth0 up
		echo 'rules: [{name: no-dns, action: deny, direction: out, port: 53}]' >more.yaml; portcullis firewall load policy.yaml more.yaml
		echo >/dev/udp/10.0.0.2/53 || true
		portcullis firewall status --format prometheus; portcullis firewall log --format json`)
	lab.HasAll(t, "the output", out, "portcullis_firewall_in_sync 1\n", "portcullis_firewall_uncounted_rules 4\n",
		`{direction="out",rule="no-dns",verdict="deny"} 1`, `{direction="in",rule="rule254",verdict="deny"} 0`,
		`[{"direction":"out","source":"10.0.0.1","destination":"10.0.0.2","protocol":"udp","port":53,"verdict":"deny","rule":"no-dns","enforced":true,"packets":1}]`)
}

func TestTheAuditHowToHolds(t *testing.T) {
	t.Parallel()
	h := backend.NewHost(t, lab.Options{Firewall: lab.NFTables, Systemd: true})
	h.Serve("9100/tcp", "3306/tcp", "53/udp")
	files, steps := docpage.Blocks(t, "how-to/audit.md", "yaml"), docpage.Console(t, "how-to/audit.md", 8)
	h.WriteFile("/root/host.yaml", files[0], 0o644)
	steps[:2].Run(t, h.Machine)
	h.Reboot() // which the mode survives
	h.Expect(map[string]lab.Result{"10.1.1.6 9100/tcp": lab.Open, "10.1.1.7 9100/tcp": lab.Open, "203.0.113.9 3306/tcp": lab.Open, "10.9.0.4 53/udp": lab.Open})
	steps[2:4].Run(t, h.Machine)
	if diff := cmp.Diff(files[1], h.ReadFile("/root/seen.yaml")); diff != "" {
		t.Fatalf("the suggestion (-page +got):\n%s", diff)
	}
	rules := strings.Split(files[1], "- action")
	h.WriteFile("/root/seen.yaml", rules[0]+"- action"+rules[2], 0o644)
	steps[4:].Run(t, h.Machine)
	h.Expect(map[string]lab.Result{"10.1.1.7 9100/tcp": lab.Open, "10.1.1.8 9100/tcp": lab.Drop, "203.0.113.9 3306/tcp": lab.Drop, "10.9.0.4 53/udp": lab.Drop})
}
