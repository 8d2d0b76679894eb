// Package backend gives tests a lab host with one unit, on each of the firewall backends.
package backend

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/render/firewall"
	"portcullis/render/firewall/kernel"
)

// Host is a lab host with one unit, u/0.
type Host struct {
	*lab.Machine
	T    *testing.T
	Kind lab.Firewall
}

// NewHost returns a host whose unit is deployed, and whose firewall is still off.
func NewHost(t *testing.T, options lab.Options) Host {
	t.Helper()
	h := Host{lab.NewHost(t, options), t, options.Firewall}
	h.WriteFile("/root/u/metadata.yaml", "name: u\nsummary: s\ndescription: d\nprovides: {web: {interface: http}, admin: {interface: http}}\n", 0o644)
	h.Run("portcullis", "deploy", "./u")
	return h
}

// OnEach runs a test on a host of each kind, with the firewall still off.
func OnEach(t *testing.T, options lab.Options, test func(*testing.T, Host)) {
	t.Parallel()
	for _, options.Firewall = range lab.Firewalls() {
		options := options
		t.Run(string(options.Firewall), func(t *testing.T) {
			t.Parallel()
			test(t, NewHost(t, options))
		})
	}
}

// Enable turns the firewall on, and requires the backend that fits the host.
func (h Host) Enable() {
	h.T.Helper()
	if out := h.Run("portcullis", "firewall", "enable"); !strings.Contains(out, "with the "+string(h.Kind)+" backend") {
		h.T.Fatalf("enable on a host that runs %s: %s", h.Kind, out)
	}
}

// Load loads a policy from its text.
func (h Host) Load(policy string) {
	h.T.Helper()
	h.WriteFile("/root/policy.yaml", policy, 0o644)
	h.Run("portcullis", "firewall", "load", "policy.yaml")
}

// Hook runs a script as the unit.
func (h Host) Hook(script string) {
	h.T.Helper()
	h.Run("portcullis", "run", "--unit", "u/0", "set -e; "+script)
}

// Blocked is what the host's own firewall does with an inbound packet that it has no rule for.
func (h Host) Blocked() lab.Result {
	return map[lab.Firewall]lab.Result{lab.NFTables: lab.Open, lab.UFW: lab.Drop, lab.Firewalld: lab.Reject}[h.Kind]
}

// Links returns what forward rules call the outer and the inner side. The host must have a guest.
func (h Host) Links() (outer, inner string) {
	if h.Kind != lab.Firewalld {
		return "eth0", "eth1"
	}
	h.Sh("firewall-cmd --zone=public --change-interface=eth0; firewall-cmd --zone=dmz --change-interface=eth1")
	return "public", "dmz"
}

// Status returns what "firewall status" reports.
func (h Host) Status() firewall.Status {
	h.T.Helper()
	var status firewall.Status
	if err := json.Unmarshal([]byte(h.Run("portcullis", "firewall", "status", "--format", "json")), &status); err != nil {
		h.T.Fatal(err)
	}
	return status
}

// ExpectInSync fails the test if the firewall differs from the state.
func (h Host) ExpectInSync() {
	h.T.Helper()
	if status := h.Status(); !status.InSync {
		h.T.Errorf("drift %v, problems %q", status.Drift, status.Problems)
	}
}

// Generation counts the kernel's nftables transactions.
func (h Host) Generation() (generation uint32) {
	h.T.Helper()
	if err := h.Net().Do(func() error {
		conn, err := kernel.Open()
		if err != nil {
			return err
		}
		defer conn.Close()
		generation, err = conn.Generation()
		return err
	}); err != nil {
		h.T.Fatal(err)
	}
	return generation
}

// Refuses fails the test unless a script exits 1 with all these words.
func (h Host) Refuses(script string, words ...string) {
	h.T.Helper()
	out := h.TrySh(script)
	for _, word := range words {
		if out.Code != 1 || !strings.Contains(out.Stderr, word) {
			h.T.Errorf("want exit 1 and %q: %s", word, out)
		}
	}
}

// Warned runs a script that must succeed, and returns its standard error.
func (h Host) Warned(script string) string {
	h.T.Helper()
	out := h.TrySh(script)
	if out.Code != 0 {
		h.T.Fatal(out)
	}
	return out.Stderr
}

// AddBridge gives the host a bridge, br0, whose packets pass its firewall, as Docker and Neutron arrange.
func (h Host) AddBridge() {
	h.Sh(`ip link add br0 type bridge mcast_snooping 0; ip link set br0 up
		sysctl -qw net.bridge.bridge-nf-call-ip{,6}tables=1 net.ipv4.conf.br0.arp_ignore=1 net.ipv4.conf.{all,br0}.send_redirects=0`)
}

// List returns a list file of single addresses in 11.0.0.0/8, the first of which is 11.0.0.1.
func List(size int) string {
	var list strings.Builder
	for i := 1; i < 2*size; i += 2 {
		fmt.Fprintf(&list, "11.%d.%d.%d\n", i>>16, i>>8&0xff, i&0xff)
	}
	return list.String()
}

// Footprint is every rule and file that a firewall could have, less our table.
func Footprint(h Host) string {
	script := `nft -s list tables | sed '/portcullis\|firewalld/d' | sort | while read -r table; do nft -s list $table 2>/dev/null; done
		find /etc/nftables.conf /etc/systemd /etc/portcullis /etc/ufw /etc/firewalld ! -type d -printf '%p %m %u %s\n' -type f -exec cksum {} + 2>/dev/null | sed 's/^\([0-9]* [0-9]*\) \(.*\)/\2 \1/' | sort || true
		`
	if h.Kind == lab.Firewalld {
		script += `firewall-cmd --list-all-zones; firewall-cmd --list-all-policies; firewall-cmd --get-ipsets
			firewall-cmd --ipset=theirs --get-entries; firewall-cmd --direct --get-all-rules; firewall-cmd --direct --get-all-chains`
	}
	return h.Sh(script)
}

// AddOthersRules gives the host rules of every kind that are not ours. They open ports 80, 90 and 91.
func (h Host) AddOthersRules() {
	h.T.Helper()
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
	}[h.Kind])
}
