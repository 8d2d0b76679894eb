//go:build integration

package reports_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"portcullis/integration/lab"
	"portcullis/integration/lab/backend"
)

// sortedListing returns our table as nft prints it, with its sets and chains sorted.
func sortedListing(h backend.Host) []string {
	listing := h.Run("nft", "-s", "list", "table", "inet", "portcullis")
	blocks := strings.Split(strings.TrimSuffix(strings.TrimPrefix(listing, "table inet portcullis {\n"), "\n}\n"), "\n\n")
	for i, block := range blocks { // nft lists boxes in the order in which they were added
		if head, elements, ok := strings.Cut(block, "elements = {"); strings.Contains(head, "flags dynamic") {
			blocks[i] = strings.TrimRight(head, "\t\n}") // the kernel fills it
		} else if ok {
			items := strings.FieldsFunc(strings.Join(strings.Fields(elements), ""), func(r rune) bool { return r == ',' || r == '}' })
			slices.Sort(items)
			blocks[i] = head + strings.Join(items, " ")
		}
	}
	slices.Sort(blocks)
	return blocks
}

func TestBootFileEqualsTheTable(t *testing.T) {
	backend.OnEach(t, lab.Options{}, func(t *testing.T, h backend.Host) {
		guest := h.Behind()
		outer, inner := h.Links()
		h.Enable()
		h.WriteFile("/root/list", backend.List(300)+"0.0.0.0/8\n240.0.0.0/4\n::/16\nff00::/8\n", 0o644)
		h.Hook("open-port 0; open-port 1-21; open-port 22; open-port 65535; open-port 60000-65535/udp; open-port icmp")
		h.Run("portcullis", "expose", "u")
		for seed := range map[lab.Firewall]uint64{lab.NFTables: 10, lab.UFW: 2, lab.Firewalld: 2}[h.Kind] {
			h.Load(randomPolicy(rand.New(rand.NewPCG(seed, 1)), h, guest, outer, inner) + `- {action: deny, source-file: list}
- {action: deny, source: 10.4.1.1, destination: 10.0.0.1, protocol: sctp, port: [1, 5-65535]}
- {action: reject, source: [10.4.1.2, "fd04::/32"], port: 100}
- {action: reject, source: [10.4.1.3, "fd05::1"], port: 200-300}
- {name: "\"; flush ruleset; <a b='&'> # $x\\", action: allow, port: 443}
`)
			h.Hook(fmt.Sprintf("open-port %d; close-port %d", 100+seed, 99+seed))
			written := sortedListing(h)
			h.Sh("nft delete table inet portcullis; nft -f /etc/portcullis/firewall.nft")
			if diff := cmp.Diff(written, sortedListing(h)); diff != "" {
				t.Fatalf("seed %d (-netlink +text):\n%s", seed, diff)
			}
			h.ExpectInSync() // which compares the code that nft compiled with ours
		}
		if files := h.Sh("ls -A /etc/portcullis"); strings.Count(files, "policy-") != 1 {
			t.Errorf("earlier policies' files are left:\n%s", files)
		}
	})
}

func TestSyncRepairsDrift(t *testing.T) {
	t.Parallel()
	h := backend.NewHost(t, lab.Options{Firewall: lab.NFTables})
	h.WriteFile("/root/list", backend.List(5000)+"240.0.0.0/4\n", 0o644)
	h.Load("rules: [{action: deny, source-file: list}, {action: deny, source: [10.2.0.1, 10.2.0.5], port: 81}]\n")
	h.Hook("open-port 80")
	h.Run("portcullis", "expose", "u", "--to-cidrs", "10.1.0.0/16")
	h.Enable()
	want := sortedListing(h)
	const table, big = " inet portcullis ", `$(grep -B4 -m1 11.0.0.1, /etc/portcullis/policy-* | grep -o 'addresses_[0-9a-f]*')`
	for _, damage := range []string{
		"nft flush ruleset",
		"nft flush table" + table,
		"nft add table" + table + "'{ flags dormant; }'",
		"nft add chain" + table + "input '{ type filter hook input priority -10; policy drop; }'",
		"nft insert rule" + table + "in_deny ip saddr '{1.1.1.1, 1.1.1.3}' accept",
		"nft add chain" + table + "extra; nft add set" + table + "more '{ type ipv4_addr; }'; nft add rule" + table + "extra ip saddr @more drop",
		"nft add element" + table + "exposed_tcp4 '{ 10.0.0.0/8 . 79, 10.2.0.0/16 . 80 }'",
		"nft delete element" + table + "guarded_tcp '{ 80 }'; nft add element" + table + "guarded_tcp '{ 70-90 }'",
		"nft flush set" + table + big,
		"nft delete element" + table + big + " '{ 11.0.0.1 }'",
		"sed 's/dport 81/dport 82/' /etc/portcullis/policy-* | { echo flush table" + table + "; cat; } | nft -f -",
		"rm /etc/portcullis/policy-*",
		"echo junk >/etc/portcullis/firewall.nft",
		"sed -i /portcullis/d /etc/nftables.conf",
		"rm -r /etc/systemd/system/sysinit.target.wants",
	} {
		h.Sh(damage)
		if status := h.Status(); status.InSync || len(status.Drift) == 0 {
			t.Errorf("status misses: %s", damage)
		}
		h.Run("portcullis", "sync")
		if diff := cmp.Diff(want, sortedListing(h)); diff != "" {
			t.Errorf("after %s (-want +got):\n%.2000s", damage, diff)
		}
		h.ExpectInSync()
	}

	h.Sh("nft flush ruleset")
	h.Hook("open-port 90") // a port call, too, brings the whole table back
	h.ExpectInSync()
}

func TestARuleComesWithItsCounter(t *testing.T) {
	t.Parallel()
	h := backend.NewHost(t, lab.Options{Firewall: lab.NFTables})
	h.Enable()
	before := h.Generation()
	h.Load("rules: [{name: echo, action: deny, protocol: tcp, port: 7}]\n")
	if made := h.Generation() - before; made != 1 {
		t.Errorf("a rule that needs no set took %d transactions", made)
	}
	h.ExpectInSync()
}

func TestPortCallLeavesTheLargeHalfAlone(t *testing.T) {
	t.Parallel()
	h := backend.NewHost(t, lab.Options{Firewall: lab.UFW})
	h.Serve("80/tcp", "1198/tcp")
	h.WriteFile("/root/list", backend.List(100_000), 0o644)
	h.Enable()
	h.Load("rules: [{action: deny, source-file: list}]\n")
	h.Run("portcullis", "expose", "u")

	h.Sh("portcullis install-tools /root/bin; JUJU_UNIT_NAME=u/0 strace -f -o /root/trace -e trace=openat,execve bin/open-port 80")
	if trace := h.ReadFile("/root/trace"); strings.Contains(trace, "blobs") || strings.Contains(trace, "policy-") || strings.Count(trace, "execve(") != 1 {
		t.Errorf("open-port read the policy, or ran a program:\n%s", trace)
	}
	before := h.Generation()
	h.Hook("for port in $(seq 1000 2 1198); do open-port $port; done")
	if made := h.Generation() - before; made != 1 {
		t.Errorf("a hook that opens 100 ports made %d transactions", made)
	}
	if calls := h.Sh("JUJU_UNIT_NAME=u/0 strace -f -e trace=sendmsg bin/open-port 81 2>&1"); strings.Contains(calls, "NFT_MSG_DEL") ||
		!strings.Contains(calls, "NFT_MSG_NEWSETELEM") {
		t.Errorf("opening the port next to an open one must only add:\n%.3000s", calls)
	}
	// One message holds only some 1,500 ranges.
	h.Expect(map[string]lab.Result{
		"11.0.0.1 80/tcp": lab.Drop, "11.1.0.1 80/tcp": lab.Drop, "11.3.13.63 80/tcp": lab.Drop,
		"11.3.13.62 80/tcp": lab.Open, "11.3.13.65 80/tcp": lab.Open, "10.1.1.1 1198/tcp": lab.Open,
	})
	h.ExpectInSync()
}

// Stored, such a policy would fail every later change, and so keep a port from closing.
func TestAPolicyTooLargeForAUserNamespaceIsRefused(t *testing.T) {
	t.Parallel()
	h := backend.NewHost(t, lab.Options{Firewall: lab.NFTables})
	setting, err := os.ReadFile("/proc/sys/net/core/wmem_max")
	if err != nil {
		t.Fatal(err)
	}
	const leastPerRule = 600 // bytes of netlink messages
	room, _ := strconv.Atoi(strings.TrimSpace(string(setting)))
	text := []byte("rules:\n")
	for i := range 2 * room / leastPerRule {
		text = fmt.Appendf(text, "- {action: deny, source: 'fd00:%[1]x:%[2]x::1', destination: 'fd01:%[1]x:%[2]x::1', protocol: tcp, port: 80}\n", i/256, i%256)
	}
	h.WriteFile("/root/policy.yaml", string(text), 0o644)
	out := h.Run("unshare", "--user", "--map-root-user", "--net", "bash", "-ec", `export PORTCULLIS_ROOT=$(mktemp -d)
		portcullis firewall enable --backend nftables; portcullis firewall load policy.yaml 2>&1 || echo "load: $?"
		portcullis sync; portcullis firewall status
		portcullis firewall disable; portcullis firewall load policy.yaml; portcullis firewall enable --backend nftables 2>&1 || echo "enable: $?"
		portcullis sync`)
	lab.HasAll(t, "the output", out, "host\nload: 1\n", ", and in force", "host\nenable: 1\n", "set net.core.wmem_max to ")
}

func TestScratchRootWithoutPrivilege(t *testing.T) {
	t.Parallel()
	h := backend.NewHost(t, lab.Options{Firewall: lab.Firewalld})
	h.WriteFile("/tmp/list", backend.List(50_000), 0o644)
	h.WriteFile("/tmp/policy.yaml", "rules: [{action: deny, source-file: list}]\n", 0o644)
	h.WriteFile("/tmp/trial", `set -e
		p() { env -i PATH=/none /usr/local/bin/portcullis "$@"; }
		refused() { words=$1; shift; if p "$@" 2>err; then exit 9; fi; grep "$words" err; }
		cd "$(mktemp -d)"
		refused 'runs none of' --root 'a b' firewall enable
		p --root 'a b' firewall enable --backend nftables
		nft -f 'a b/etc/portcullis/firewall.nft'
		p --root 'a b' firewall status | grep ', and in force'
		p --root 'a b' firewall load /tmp/policy.yaml
		p --root 'a b' firewall status | grep ', and in force'
		refused 'follows the state in ".*/a?b/var/lib/portcullis"' --root other firewall enable --backend nftables
		p --root other firewall disable
		nft list chain inet portcullis in_deny | grep addresses_
		p --root 'a b' firewall disable
		test -z "$(nft list tables)"`, 0o644)
	before := footprintWithoutFirewalld(h)
	h.Run("unshare", "--user", "--map-root-user", "--net", "bash", "/tmp/trial")
	if diff := cmp.Diff(before, footprintWithoutFirewalld(h)); diff != "" {
		t.Errorf("a trial in another network namespace changed the host:\n%s", diff)
	}

	// With the firewall off, nothing so much as opens a netlink socket.
	if trace := h.Sh(`strace -f -e trace=socket portcullis sync 2>&1`); strings.Contains(trace, "NETLINK") {
		t.Errorf("sync with the firewall off:\n%s", trace)
	}
	h.Refuses("setpriv --reuid=65534 --regid=65534 --clear-groups portcullis --root /tmp/nobody firewall enable --backend nftables", "run as root")
}

func footprintWithoutFirewalld(h backend.Host) string {
	h.Kind = lab.NFTables
	return backend.Footprint(h)
}

func TestFirewallStatus(t *testing.T) {
	backend.OnEach(t, lab.Options{}, func(t *testing.T, h backend.Host) {
		h.Serve("70/tcp", "80/tcp", "81/tcp", "8050/udp")
		h.Enable()
		h.Hook("open-port 80; open-port 81; open-port 8000-8099/udp")
		h.Run("portcullis", "expose", "u", "--to-cidrs", "10.0.0.0/8,fd00::/8")
		h.Load("rules: [{action: deny, source: 10.2.0.1}, {action: reject, source: 10.2.0.2}]\n")
		h.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": lab.Open, "10.2.0.1 80/tcp": lab.Drop, "10.2.0.2 80/tcp": lab.Refused, "192.0.2.7 80/tcp": lab.Drop})
		h.Load("rules: [{action: deny, source: 10.2.0.0/16}]\n") // counters outlast a change

		status := h.Status()
		for _, counter := range status.Counters {
			if (counter.Packets > 0) != (counter.Direction == "in") {
				t.Errorf("counter %+v", counter)
			}
		}
		if len(status.Counters) != 11 || len(status.Overrides) != 0 || !status.InSync {
			t.Errorf("status %+v", status)
		}
		if l := status.Unmanaged; len(l) == 0 || l[0].Port != 70 || l[len(l)-1].Port != 70 || (l[0].ShutBy == nil) != (h.Kind == lab.NFTables) {
			t.Errorf("unmanaged listeners: %+v", l)
		}

		// Each stops only a corner of what we allow. The last stops what we deny as well.
		h.Sh(map[lab.Firewall]string{
			lab.NFTables: `nft add rule inet filter input ip saddr '{10.7.0.0/16, 192.0.2.9}' tcp dport 81 drop
				nft add rule inet filter input ip6 saddr fd07::/16 udp dport 8050-8060 reject; nft add rule inet filter input ip saddr 10.2.0.0/16 drop`,
			lab.UFW: `ufw deny from 10.7.0.0/16 to any port 81 proto tcp; ufw reject from fd07::/16 to any port 8050:8060 proto udp; ufw deny from 10.2.0.0/16`,
			lab.Firewalld: `firewall-cmd --add-rich-rule='rule family=ipv4 source address=10.7.0.0/16 port port=81 protocol=tcp drop' \
				--add-rich-rule='rule family=ipv6 source address=fd07::/16 port port=8050-8060 protocol=udp reject' \
				--add-rich-rule='rule family=ipv4 source address=10.2.0.0/16 drop'`,
		}[h.Kind])
		var packets []string
		for _, override := range h.Status().Overrides {
			packets = append(packets, override.Rule+" "+override.Packet)
			if listing := h.Sh("nft -a list chain " + override.By.Table + " " + override.By.Chain); !strings.Contains(listing, fmt.Sprintln("# handle", override.By.Handle)) {
				t.Errorf("%v is not in:\n%s", override.By, listing)
			}
		}
		slices.Sort(packets)
		if diff := cmp.Diff([]string{"u/0 8050/udp from fd07::", "u/0 81/tcp from 10.7.0.0"}, packets); diff != "" {
			t.Errorf("overrides (-want +got):\n%s", diff)
		}
		if !h.Inbound("10.7.0.1", "81/tcp").Blocked() || !h.Inbound("fd07::1", "8050/udp").Blocked() {
			t.Error("the admin's own denies do not win")
		}

		h.Sh("nft add table ip strict; nft add chain ip strict i '{ type filter hook input priority 9; policy drop; }'; nft flush set inet portcullis guarded_tcp")
		text := h.Run("portcullis", "firewall", "status")
		for _, words := range []string{"not wholly in force", "add {80, 81} to set guarded_tcp", "table ip strict, chain i, policy drop", "70/tcp"} {
			if !strings.Contains(text, words) {
				t.Errorf("no %q in:\n%s", words, text)
			}
		}
	})
}
