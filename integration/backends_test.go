//go:build integration

package integration_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"portcullis/hooks"
	"portcullis/integration/lab"
	"portcullis/render/firewall/kernel"
)

// backendHost is a lab host with one unit, u/0.
type backendHost struct {
	*lab.Machine
	t    *testing.T
	kind lab.Firewall
}

func newBackendHost(t *testing.T, options lab.Options) backendHost {
	t.Helper()
	h := backendHost{lab.NewHost(t, options), t, options.Firewall}
	h.WriteFile("/root/u/metadata.yaml", "name: u\nsummary: s\ndescription: d\nprovides: {web: {interface: http}, admin: {interface: http}}\n", 0o644)
	h.Run("portcullis", "deploy", "./u")
	return h
}

// onEachBackend runs a test on a host of each kind, with the firewall still off.
func onEachBackend(t *testing.T, options lab.Options, test func(*testing.T, backendHost)) {
	t.Parallel()
	for _, options.Firewall = range lab.Firewalls() {
		options := options
		t.Run(string(options.Firewall), func(t *testing.T) {
			t.Parallel()
			test(t, newBackendHost(t, options))
		})
	}
}

func (h backendHost) enable() {
	h.t.Helper()
	if out := h.Run("portcullis", "firewall", "enable"); !strings.Contains(out, "with the "+string(h.kind)+" backend") {
		h.t.Fatalf("enable on a host that runs %s: %s", h.kind, out)
	}
}

func (h backendHost) load(policy string) {
	h.t.Helper()
	h.WriteFile("/root/policy.yaml", policy, 0o644)
	h.Run("portcullis", "firewall", "load", "policy.yaml")
}

// hook runs a script as the unit.
func (h backendHost) hook(script string) {
	h.t.Helper()
	h.Run("portcullis", "run", "--unit", "u/0", "set -e; "+script)
}

// blocked is what the host's own firewall does with an inbound packet that it has no rule for.
func (h backendHost) blocked() lab.Result {
	return map[lab.Firewall]lab.Result{lab.NFTables: lab.Open, lab.UFW: lab.Drop, lab.Firewalld: lab.Reject}[h.kind]
}

// links returns what forward rules call the outer and the inner side. The host must have a guest.
func (h backendHost) links() (outer, inner string) {
	if h.kind != lab.Firewalld {
		return "eth0", "eth1"
	}
	h.Sh("firewall-cmd --zone=public --change-interface=eth0; firewall-cmd --zone=dmz --change-interface=eth1")
	return "public", "dmz"
}

func (h backendHost) status() hooks.FirewallStatus {
	h.t.Helper()
	var status hooks.FirewallStatus
	if err := json.Unmarshal([]byte(h.Run("portcullis", "firewall", "status", "--format", "json")), &status); err != nil {
		h.t.Fatal(err)
	}
	return status
}

func (h backendHost) expectInSync() {
	h.t.Helper()
	if status := h.status(); !status.InSync {
		h.t.Errorf("drift %v, problems %q", status.Drift, status.Problems)
	}
}

// generation counts the kernel's nftables transactions.
func (h backendHost) generation() (generation uint32) {
	h.t.Helper()
	if err := h.Net().Do(func() error {
		conn, err := kernel.Open()
		if err != nil {
			return err
		}
		defer conn.Close()
		generation, err = conn.Generation()
		return err
	}); err != nil {
		h.t.Fatal(err)
	}
	return generation
}

// refuses fails the test unless a script exits 1 with all these words.
func (h backendHost) refuses(script string, words ...string) {
	h.t.Helper()
	out := h.TrySh(script)
	for _, word := range words {
		if out.Code != 1 || !strings.Contains(out.Stderr, word) {
			h.t.Errorf("want exit 1 and %q: %s", word, out)
		}
	}
}

// backendList returns a list file of single addresses in 11.0.0.0/8, the first of which is 11.0.0.1.
func backendList(size int) string {
	var list strings.Builder
	for i := 1; i < 2*size; i += 2 {
		fmt.Fprintf(&list, "11.%d.%d.%d\n", i>>16, i>>8&0xff, i&0xff)
	}
	return list.String()
}

func TestPortsFollowTheirUnit(t *testing.T) {
	onEachBackend(t, lab.Options{}, func(t *testing.T, h backendHost) {
		// ufw's after.rules would drop 445 before a rule that was appended to their chain.
		h.Serve("22/tcp", "80/tcp", "445/tcp", "53/udp", "81/tcp", "65535/tcp")
		h.enable()
		h.hook("open-port 80; open-port 53/udp; open-port icmp; open-port --endpoints admin 445; open-port 65000-65535; open-port 20-25")
		ssh := h.Inbound("10.1.1.1", "22/tcp")
		if (ssh == lab.Open) == (h.kind == lab.UFW) {
			t.Errorf("SSH, inside a range that is not exposed, is not left to the host's own firewall: %s", ssh)
		}
		h.Expect(map[string]lab.Result{
			"10.1.1.1 80/tcp": lab.Drop, "fd01::1 80/tcp": lab.Drop, "10.1.1.1 53/udp": lab.Drop, "10.1.1.1 65535/tcp": lab.Drop,
			"10.1.1.1 icmp": lab.Drop, "fd01::1 icmp": lab.Drop, "10.1.1.1 81/tcp": h.blocked(),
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
		h.hook("close-port 80")
		h.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": lab.Drop, "fd01::1 80/tcp": lab.Drop, "10.1.1.1 53/udp": lab.Open})
		if !lab.Echoes(live) {
			t.Error("closing a port cut a connection that was already made")
		}
		h.Run("portcullis", "firewall", "release", "80/tcp")
		h.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": h.blocked()})
		h.expectInSync()

		// Replies reach a source port inside a guarded range.
		h.Client.Serve("80/tcp", "80/udp")
		h.hook("open-port 1024-64999; open-port 1024-65535/udp")
		for _, service := range []string{"80/tcp", "80/udp"} {
			if got := h.Outbound("10.3.0.1", service); got != lab.Open {
				t.Errorf("outbound %s: %s", service, got)
			}
		}
	})
}

// backendFootprint is every rule and file that a firewall could have, less our table.
func backendFootprint(h backendHost) string {
	script := `nft -s list tables | sed '/portcullis\|firewalld/d' | sort | while read -r table; do nft -s list $table 2>/dev/null; done
		find /etc/nftables.conf /etc/systemd /etc/portcullis /etc/ufw /etc/firewalld ! -type d -printf '%p %m %u %s\n' -type f -exec cksum {} + 2>/dev/null | sed 's/^\([0-9]* [0-9]*\) \(.*\)/\2 \1/' | sort || true
		`
	if h.kind == lab.Firewalld {
		script += `firewall-cmd --list-all-zones; firewall-cmd --list-all-policies; firewall-cmd --get-ipsets
			firewall-cmd --ipset=theirs --get-entries; firewall-cmd --direct --get-all-rules; firewall-cmd --direct --get-all-chains`
	}
	return h.Sh(script)
}

// addOthersRules gives the host rules of every kind that are not ours. They open ports 80, 90 and 91.
func (h backendHost) addOthersRules() {
	h.t.Helper()
	h.Serve("80/tcp", "90/tcp", "91/tcp")
	h.Behind()
	h.Feed("table inet theirs { chain i { type filter hook input priority 5; ip saddr 10.7.0.1 drop; }; }", "nft", "-f", "-")
	h.Sh(map[lab.Firewall]string{
		lab.NFTables: `printf '# no newline at the end' >>/etc/nftables.conf`,
		lab.UFW: `ufw allow 80/tcp comment mine; ufw allow 90/tcp; iptables -I ufw-after-input -p tcp --dport 91 -j ACCEPT
			printf '#!/bin/bash\necho $1 >>/root/ran\nexit 0\n' >/etc/ufw/after.init; chmod 700 /etc/ufw/after.init`,
		lab.Firewalld: `firewall-cmd --permanent --new-ipset=theirs --type=hash:ip; firewall-cmd --permanent --zone=work --add-source=10.8.0.0/16
			firewall-cmd --reload; firewall-cmd --ipset=theirs --add-entry=10.6.0.1
			firewall-cmd --add-port=80/tcp --add-port=90-91/tcp; firewall-cmd --add-forward-port=port=99:proto=tcp:toport=90; firewall-cmd --remove-service=ssh
			firewall-cmd --zone=home --change-source=10.8.0.0/16; firewall-cmd --zone=dmz --add-interface=eth1; firewall-cmd --zone=dmz --add-masquerade
			firewall-cmd --add-rich-rule='rule family=ipv4 source address=10.7.0.2 drop'; firewall-cmd --policy=allow-host-ipv6 --add-port=92/tcp
			firewall-cmd --direct --add-chain ipv4 filter mine; firewall-cmd --direct --add-rule ipv4 filter mine 0 -j RETURN`,
	}[h.kind])
}

func TestOthersRulesAreLeftAsTheyWere(t *testing.T) {
	onEachBackend(t, lab.Options{}, func(t *testing.T, h backendHost) {
		h.addOthersRules()
		before := backendFootprint(h)
		theirs := map[string]lab.Result{"10.1.1.1 90/tcp": lab.Open, "10.1.1.1 91/tcp": lab.Open, "10.7.0.1 90/tcp": lab.Drop}

		h.enable()
		h.Run("portcullis", "expose", "u")
		h.hook("open-port 80")
		h.load("trusted: [10.9.0.0/16]\nports: [{port: 70-95, protocol: tcp}]\n")
		h.load("rules: [{action: deny, source: 10.5.0.0/16}]\n")
		h.hook("close-port 80")
		h.Expect(theirs)
		during := backendFootprint(h)
		for line := range strings.Lines(before) {
			if !strings.Contains(during, line) && !strings.HasPrefix(line, "/etc/nftables.conf") && !strings.HasPrefix(line, "/etc/ufw/after.init") &&
				line != "theirs\n" { // the one line that lists every ipset
				t.Errorf("lost while the firewall is on: %s", line)
			}
		}

		h.Run("portcullis", "firewall", "disable")
		if diff := cmp.Diff(before, backendFootprint(h)); diff != "" {
			t.Errorf("after disable (-before +after):\n%s", diff)
		}
		if ruleset := h.Sh("nft list ruleset"); strings.Contains(ruleset, "portcullis") || h.Exists("/etc/portcullis") {
			t.Errorf("disable left something behind:\n%s", ruleset)
		}
		theirs["10.1.1.1 80/tcp"] = lab.Open
		h.Expect(theirs)
	})
}

func TestSecondApplyChangesNothing(t *testing.T) {
	onEachBackend(t, lab.Options{}, func(t *testing.T, h backendHost) {
		h.WriteFile("/root/list", backendList(5000), 0o644)
		h.WriteFile("/root/friends", backendList(40), 0o644)
		h.load("default: deny\ntrusted: [10.9.0.0/16]\nrules: [{action: deny, source-file: list, port: 81}, {action: allow, source-file: friends, port: 82}]\n")
		h.hook("open-port 80; open-port icmp")
		h.Run("portcullis", "expose", "u")
		files := func() string {
			return h.Sh(`find /etc /var/lib/portcullis -type f ! -path '*/locks/*' -printf '%p %i %T@\n' | sort`)
		}
		unchanged := func(script string) {
			t.Helper()
			generation, before := h.generation(), files()
			h.Sh(script)
			if diff := cmp.Diff(before, files()); diff != "" || h.generation() != generation {
				t.Errorf("%s made %d transactions, and changed these files:\n%s", script, h.generation()-generation, diff)
			}
		}
		unchanged("portcullis firewall enable --dry-run | grep 'table inet portcullis: create'")
		h.enable()
		unchanged(`portcullis sync; portcullis firewall enable; portcullis firewall load policy.yaml; portcullis expose u
			portcullis firewall status; test -z "$(portcullis sync --dry-run)"`)
		unchanged("portcullis unexpose u --dry-run | grep 'delete {0.0.0.0/0 . 80} from set exposed_tcp4'")
		unchanged("portcullis firewall disable --dry-run | grep 'table inet portcullis: delete'")
	})
}

func TestChoiceOfBackend(t *testing.T) {
	t.Parallel()
	const hint = "--backend nftables"
	h := newBackendHost(t, lab.Options{Firewall: lab.UFW, Stopped: true})
	before := backendFootprint(h)
	h.refuses("portcullis firewall enable", "ufw is installed but not running", hint)
	h.refuses("portcullis firewall enable --backend ufw", "ufw is installed but not running")
	h.refuses("portcullis firewall enable --backend firewalld", "firewalld is not installed")
	if backendFootprint(h) != before || h.status().Enabled {
		t.Error("a refused enable changed the host")
	}

	// Moving between backends keeps the verdicts, and leaves nothing of the last.
	h.Serve("80/tcp")
	h.load("ports: [{port: 80, protocol: tcp}]\nrules: [{action: deny, source: 10.2.0.1}]\n")
	h.Sh("portcullis firewall enable --backend nftables; ufw --force enable")
	h.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": lab.Drop})
	for _, flags := range []string{"--backend ufw", "--mark 0x20"} {
		h.Sh("portcullis firewall enable " + flags)
		h.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": lab.Open, "fd01::1 80/tcp": lab.Open, "10.2.0.1 80/tcp": lab.Drop})
	}
	// Configuration management puts the stock after.init back, so ufw starts without our rules.
	h.Sh("install -m 640 /usr/share/ufw/after.init /etc/ufw/; ufw reload")
	lab.HasAll(t, "explain's warning", h.TrySh("portcullis firewall explain --from 10.1.1.1 80/tcp").Stderr, "differs from the state")
	h.hook("open-port 81")
	h.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": lab.Open, "fd01::1 80/tcp": lab.Open})
	if rules := h.Sh("iptables -S; ip6tables -S"); strings.Count(rules, "portcullis") != 6 || strings.Count(rules, "0x20/0x20") != 6 {
		t.Errorf("want six rules of ours, on the new mark:\n%s", rules)
	}
	if out := h.Try("portcullis", "firewall", "enable", "--backend", "nftables"); !strings.Contains(out.Stderr, "WARNING ufw is running") {
		t.Errorf("no warning: %s", out)
	}
	h.Sh("test ! -x /etc/ufw/after.init; nft list table inet portcullis; ! iptables -S | grep portcullis")

	h.Sh("portcullis firewall disable; ufw disable; rm /usr/sbin/ufw /etc/nftables.conf")
	h.refuses("portcullis firewall enable", "runs none of", hint)
}
