//go:build integration

package reports_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/backend"
)

// The checks share one host of each kind, which is slow to make.
func TestOperatorIsToldWhoIsShutOut(t *testing.T) {
	backend.OnEach(t, lab.Options{}, func(t *testing.T, h backend.Host) {
		guest := h.Behind()
		guest.Serve("80/tcp")
		h.Serve("80/tcp", "53/udp", "5432/tcp")
		h.Feed(fmt.Sprintf(`table inet published { chain pre { type nat hook prerouting priority -100;
			tcp dport 8080 dnat ip to %s:80; tcp dport 8080 dnat ip6 to [%s]:80; }; }`, guest.IPv4, guest.IPv6), "nft", "-f", "-")
		if h.Kind == lab.UFW {
			h.Sh("ufw default allow routed")
		}
		for _, want := range []string{"true", "false"} {
			h.Sh("echo 'rules: [{action: allow, port: 5432}]' >policy.yaml")
			lab.HasAll(t, "enable", h.Sh("portcullis firewall enable --format json"), `{"changed":`+want+`,"backend":"`+string(h.Kind))
			lab.HasAll(t, "load", h.Sh("portcullis firewall load policy.yaml --format json"), `{"added":`, `"changed":`+want)
		}
		lab.HasAll(t, "load", h.Sh("portcullis firewall show >shown.yaml; portcullis firewall load shown.yaml --format json"), `"changed":false`)
		if got := h.Sh(`nft flush chain inet portcullis input; for flag in --dry-run "" ""; do portcullis sync $flag --format json; done`); got !=
			`{"changed":true}`+"\n"+`{"changed":true}`+"\n"+`{"changed":false}`+"\n" {
			t.Errorf("a dry run and two syncs after drift:\n%s", got)
		}

		namesConnectedPeers(h)
		listsOverruledAllows(h)

		h.Sh("echo 5 >/root/max; mount --bind /root/max /proc/sys/net/netfilter/nf_conntrack_max") // the real limit is the whole machine's
		lab.HasAll(t, "status", h.Warned("portcullis firewall status"), "WARNING the connection-tracking table is nearly full", "of 5 entries")
		lab.HasAll(t, "doctor", h.Try("portcullis", "doctor").Stdout, "connection-tracking table is nearly full", "sysctl -w net.netfilter.nf_conntrack_max=")
	})
}

func namesConnectedPeers(h backend.Host) {
	h.Hook("open-port 80; open-port 53/udp; open-port 8080")
	h.Sh("portcullis expose u")
	for _, from := range []string{"10.1.1.1", "fd01::1", "10.2.0.1"} {
		for _, port := range []uint16{80, 8080, 5432} {
			h.Client.Connect(from, h.Address(from), port)
		}
		h.Expect(map[string]lab.Result{from + " 53/udp": lab.Open})
	}
	h.Expect(map[string]lab.Result{"10.3.0.1 80/tcp": lab.Open}) // and then it hangs up

	said := h.Warned("portcullis expose u --to-cidrs 10.2.0.0/16")
	for _, from := range []string{"10.1.1.1", "fd01::1"} {
		lab.HasAll(h.T, "expose", said, "WARNING", from+" to 80/tcp: unit u/0", from+" to 53/udp: ", from+" to 8080/tcp (sent on to ")
	}
	if strings.Contains(said, "10.2.0.1") || strings.Contains(said, "10.3.0.1") || strings.Contains(said, "5432") {
		h.T.Errorf("expose names a peer that it does not shut out:\n%s", said)
	}
	way := "eth*"
	if h.Kind == lab.Firewalld {
		way = "public"
	}
	said = h.Warned(fmt.Sprintf(`echo 'rules: [{name: inner, action: deny, direction: forward, ingress: "%s", egress: any}]' >forward.yaml
		portcullis firewall load policy.yaml forward.yaml --dry-run`, way))
	lab.HasAll(h.T, "load", said, "10.2.0.1 to 8080/tcp (sent on to ", `rule "inner"`)
	for _, flag := range []string{"--dry-run", "--force"} {
		if said := h.Warned("portcullis unexpose u " + flag); !strings.Contains(said, "10.2.0.1 to 53/udp") || strings.Contains(said, "10.1.1.1") {
			h.T.Errorf("unexpose %s:\n%s", flag, said)
		}
	}
	// With our allow gone the front end decides, and it has a rule for only one of them.
	h.Sh(map[lab.Firewall]string{
		lab.NFTables: "true", lab.UFW: "ufw allow from 10.2.0.1 to any port 5432",
		lab.Firewalld: "firewall-cmd --add-rich-rule='rule family=ipv4 source address=10.2.0.1 port port=5432 protocol=tcp accept'",
	}[h.Kind])
	said = h.Warned("echo 'rules: []' >policy.yaml; portcullis firewall load policy.yaml --dry-run")
	for from, named := range map[string]bool{"10.1.1.1": h.Kind != lab.NFTables, "fd01::1": h.Kind != lab.NFTables, "10.2.0.1": false} {
		if strings.Contains(said, from+" to 5432/tcp") != named {
			h.T.Errorf("%s should be named: %v, in:\n%s", from, named, said)
		}
	}
	lab.HasAll(h.T, "load", h.Warned("echo 'default: deny' >policy.yaml; portcullis firewall load policy.yaml"),
		"10.1.1.1 to 5432/tcp: nothing allows it", "fd01::1 to 5432/tcp")
}

func listsOverruledAllows(h backend.Host) {
	h.Load("rules: [{name: guests, action: deny, source: \"fd09::/64\"}]\n")
	h.Sh(map[lab.Firewall]string{
		lab.NFTables: "true",
		lab.UFW:      "ufw allow 80/tcp; ufw allow 22/tcp; ufw allow 90/tcp; ufw allow from fd09::/64 to any port 5432",
		lab.Firewalld: `firewall-cmd --add-service=http; firewall-cmd --add-port=90/tcp
			firewall-cmd --zone=work --add-source=fd09::/64; firewall-cmd --zone=work --remove-service=ssh --remove-service=dhcpv6-client
			firewall-cmd --zone=work --add-rich-rule='rule port port=5432 protocol=tcp accept'`,
	}[h.Kind])
	var got []string
	for _, o := range h.Status().Overruled {
		got = append(got, fmt.Sprint(o.Allow, ": ", o.Verdict, " ", o.Rule))
	}
	if want := map[lab.Firewall]string{
		lab.UFW:       "allow 80/tcp: closed u/0|allow 5432 from fd09::/64: deny guests",
		lab.Firewalld: `zone public: service http: closed u/0|zone work: rule port port="5432" protocol="tcp" accept: deny guests`,
	}[h.Kind]; strings.Join(got, "|") != want {
		h.T.Errorf("overruled: %q, want %q", got, want)
	}
	h.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": lab.Drop, "fd09::1 5432/tcp": lab.Drop})

	// firewalld's stock allow of DHCPv6 is only for link-local addresses, and that is never closed.
	if h.Load("default: deny\n"); strings.Contains(fmt.Sprint(h.Status().Overruled), "dhcpv6") {
		h.T.Errorf("overruled: %v", h.Status().Overruled)
	}
}

func TestEnablePicksAFreeMark(t *testing.T) {
	t.Parallel()
	h := backend.NewHost(t, lab.Options{Firewall: lab.UFW})
	h.Serve("80/tcp")
	bit := func() string {
		return strings.TrimSpace(h.Sh(`iptables -S ufw-after-input | sed -n 's,.*--mark \(0x[0-9a-f]*\)/.*portcullis.*,\1,p'`))
	}
	h.Sh("nft add table inet theirs; nft add chain inet theirs c")
	// Each takes the bit that was picked before it.
	for i, tc := range []struct{ others, want string }{
		{"ip rule add not fwmark 0xca6c table 51820", "0x1000"},
		{"nft add rule inet theirs c meta mark set meta mark or 0x1000", "0x2000"},
		{"ip -6 rule add fwmark 0x2000/0x2000 table 7", "0x1"},
		{"ip xfrm policy add src 192.0.2.0/24 dst 192.0.2.0/24 dir out mark 0 mask 0x1", "0x2"},
		{"nft add rule inet theirs c ct mark and 0x2 != 0 accept", "0x10"},
		{"nft add rule inet theirs c meta mark { 0x10, 0x4 } accept", "0x80"},
		{"iptables-legacy -t mangle -A OUTPUT -p udp --dport 9 -j MARK --or-mark 0x80", "0x100"},
	} {
		h.Sh(fmt.Sprintf("%s; portcullis --root /root/%d firewall enable --backend ufw", tc.others, i))
		if got := bit(); got != tc.want {
			t.Errorf("after %q: bit %s, want %s", tc.others, got, tc.want)
		}
		h.Sh(fmt.Sprintf("portcullis --root /root/%d firewall disable", i))
	}

	h.Load("ports: [80/tcp]\nrules: [{action: allow, direction: out, port: 80}]\n")
	h.Enable()
	if said := h.Warned("portcullis firewall enable"); strings.Contains(said, "--mark") {
		t.Errorf("our own rules were taken for others': %s", said)
	}
	// Like wg-quick's, these rules compare the whole mark.
	h.Client.Serve("80/tcp")
	h.Feed(`table inet tunnel {
		chain out { type filter hook output priority -150; tcp dport 80 meta mark set 0xca6c; }
		chain post { type filter hook postrouting priority -150; tcp dport 80 meta mark != 0xca6c drop; }
	}`, "nft", "-f", "-")
	if got := h.Outbound("10.1.1.1", "80/tcp"); got != lab.Open {
		t.Errorf("an allowed connection with a mark of somebody else's: %s", got)
	}
	h.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": lab.Open, "fd01::1 80/tcp": lab.Open})
	said := h.Warned("ip rule add fwmark 0x100/0x100 table 7; portcullis firewall disable; portcullis firewall enable")
	if lab.HasAll(t, "enable", said, "use bit 0x100 ", "--mark"); bit() != "0x100" {
		t.Errorf("the stored bit became %s", bit())
	}
}

func TestJujuIsNeverClosed(t *testing.T) {
	backend.OnEach(t, lab.Options{}, func(t *testing.T, h backend.Host) {
		h.Serve("17070/tcp", "37017/tcp", "17666/tcp")
		h.Client.Serve("17070/tcp", "37017/tcp")
		h.Sh(map[lab.Firewall]string{ // As with SSH, the host's own firewall decides.
			lab.NFTables: "true", lab.UFW: "ufw allow 17000:38000/tcp", lab.Firewalld: "firewall-cmd --add-port=17000-38000/tcp",
		}[h.Kind])
		const file, agent = "/var/lib/juju/agents/machine-0/agent.conf", "# format 2.0\napiaddresses:\n- 10.5.0.1:17070\n- '[fd05::1]:17070'\n"
		h.WriteFile(file, agent, 0o600)
		h.Enable()
		h.Load("default: deny\ndefault-out: deny\n")
		h.Hook("open-port 17000-38000")
		expect := func(want map[string]lab.Result) {
			t.Helper()
			keys := slices.Sorted(maps.Keys(want))
			for i, got := range lab.All(keys, func(key string) lab.Result {
				f := strings.Fields(key)
				if f[0] == "--to" {
					return h.Outbound(f[1], f[2])
				}
				return h.Inbound(f[1], f[2])
			}) {
				explained := h.Sh("portcullis firewall explain --format json " + keys[i])
				if open := want[keys[i]] == lab.Open; (got == lab.Open) != open || strings.Contains(explained, `"unmanaged"`) != open {
					t.Errorf("%s: %s, and explain says %s; want %s", keys[i], got, explained, want[keys[i]])
				}
			}
		}
		expect(map[string]lab.Result{
			"--to 10.5.0.1 17070/tcp": lab.Open, "--to fd05::1 17070/tcp": lab.Open, "--to 10.5.0.2 17070/tcp": lab.Drop,
			"--to 10.5.0.1 37017/tcp": lab.Drop, "--from 10.5.0.1 17070/tcp": lab.Drop,
		})

		h.WriteFile(file, agent+"apiport: 17070\nstateport: 37017\n", 0o600)
		h.Run("portcullis", "sync")
		expect(map[string]lab.Result{
			"--from 10.1.1.1 17070/tcp": lab.Open, "--from fd01::1 17070/tcp": lab.Open, "--to 10.5.0.1 37017/tcp": lab.Open,
			"--from 10.5.0.1 37017/tcp": lab.Open, "--from fd05::1 17666/tcp": lab.Open,
			"--from 10.1.1.1 37017/tcp": lab.Drop, "--from fd01::1 17666/tcp": lab.Drop,
		})
		lab.HasAll(t, "ports", h.Run("portcullis", "ports", "--format", "json"), `"juju":[17070,17666,37017]`)
		h.Sh("nft delete table inet portcullis; sh /etc/portcullis/restore")
		h.ExpectInSync()

		lab.HasAll(t, "load", h.Warned("echo 'rules: [{action: deny, direction: out, destination: 10.5.0.0/16}]' >policy.yaml; portcullis firewall load policy.yaml"),
			"cuts off Juju's API (17070/tcp to 10.5.0.1)")
		expect(map[string]lab.Result{"--to 10.5.0.1 17070/tcp": lab.Drop})
		h.WriteFile(file, "apiaddresses: [", 0o600)
		lab.HasAll(t, "status", h.Warned("portcullis sync; portcullis firewall status"), "WARNING a Juju agent's", file)
	})
}
