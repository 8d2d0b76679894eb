//go:build integration

package reports_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/backend"
	"portcullis/render/firewall/trace"
)

// question is a probe, and any options that explain needs beside its addresses.
type question struct {
	sender                     *lab.Machine
	from, to, service, options string
}

func (q question) String() string {
	return fmt.Sprintf("--from %s --to %s %s %s", q.from, q.to, q.options, q.service)
}

// answer is what explain prints.
type answer struct {
	Verdict, Rule string
	TranslatedTo  string       `json:"translated-to"`
	ShutBy        *trace.Place `json:"shut-by"`
	Caveats       []string
}

func ask(h backend.Host, questions ...question) []answer {
	h.T.Helper()
	var script strings.Builder
	for _, q := range questions {
		fmt.Fprintln(&script, "portcullis firewall explain --format json", q)
	}
	printed, answers := json.NewDecoder(strings.NewReader(h.Sh(script.String()))), make([]answer, len(questions))
	for i := range answers {
		if err := printed.Decode(&answers[i]); err != nil {
			h.T.Fatal(err)
		}
	}
	return answers
}

func randomPolicy(random *rand.Rand, h backend.Host, guest *lab.Machine, outer, inner string) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	remote := func() string {
		return pick("10.1.1.1", "10.1.0.0/16", "172.17.0.0/16", "10.0.0.0/8", "0.0.0.0/0", "192.0.2.0/24", "fd01::/64", "fd01::/16", "fd17::/16", "2001:db8::7", "::/0")
	}
	text := fmt.Appendf(nil, "default: %s\ndefault-out: %s\ntrusted: [%q]\nrules:\n",
		pick("keep", "deny"), pick("keep", "deny"), pick("10.1.2.1", "192.0.2.0/24", "fd01:1::/32", "172.31.0.0/16"))
	for range 14 {
		direction, far, near, own := pick("in", "in", "out", "forward"), "source", "destination", h.Machine
		fields := []string{"action: " + pick("allow", "allow", "allow", "deny", "reject"), "direction: " + direction}
		switch direction {
		case "out":
			far, near = near, far
		case "forward":
			own = guest
			fields = append(fields, pick("ingress: "+outer+", egress: "+inner, "ingress: "+outer+", egress: "+inner, "ingress: "+inner+", egress: "+outer, "ingress: any, egress: any"))
		}
		fields = append(fields, fmt.Sprintf("%s: [%q, %q]", far, remote(), remote()))
		for _, field := range []string{
			pick("", "", "", `except: [10.1.1.0/24, "fd01::/64"]`),
			pick("", "", fmt.Sprintf("%s: [%q, %q]", near, own.IPv4, own.IPv6), near+`: [10.200.0.1, "fd99::1"]`),
			pick("", "protocol: icmp", "protocol: udp", "port: 80", "port: 85, protocol: tcp", "port: 80-84", "port: [70-80, 85], protocol: tcp",
				"port: [443, 8080]", "port: 8081-8085"),
		} {
			if field != "" {
				fields = append(fields, field)
			}
		}
		text = fmt.Appendf(text, "- {%s}\n", strings.Join(fields, ", "))
	}
	return string(text)
}

// busyHost gives a host a routed container, a bridge with two machines, published ports in
// nftables and as Docker writes them, redirects, service addresses and somebody else's drop.
// It returns probes of them all.
func busyHost(h backend.Host, guest *lab.Machine, outer, inner string) (questions []question) {
	h.AddBridge()
	a, b := h.OnBridge("br0", "a", "10.1.8.2", "fd01:8::2"), h.OnBridge("br0", "b", "10.1.8.3", "fd01:8::3")
	h.Sh("ip addr add 10.1.8.1/24 dev br0; ip addr add fd01:8::1/64 dev br0 nodad")
	// A front end would drop the tenants' neighbour discovery.
	for m, other := range map[*lab.Machine]*lab.Machine{a: b, b: a} {
		mac := strings.Fields(other.Run("ip", "-brief", "link", "show", "eth0"))[2]
		m.Sh(fmt.Sprintf("for address in %s %s; do ip neigh replace $address lladdr %s dev eth0; done", other.IPv4, other.IPv6, mac))
	}
	lab.Eventually(h.T, func() error { return h.TrySh("test $(bridge link | grep -c 'state forwarding') = 2").Err() })
	for _, m := range []*lab.Machine{h.Machine, h.Client, guest, b} {
		m.Serve("80/tcp", "85/tcp", "80/udp")
	}
	h.Feed(fmt.Sprintf(`table inet others {
		chain published { type nat hook prerouting priority dstnat;
			ip daddr 10.43.0.1 tcp dport 443 dnat ip to %s:85; ip6 daddr fd43::1 tcp dport 443 dnat ip6 to [%s]:85
			ip daddr 10.43.0.2 tcp dport 443 dnat ip to %s:80; ip6 daddr fd43::2 tcp dport 443 dnat ip6 to [%s]:80
			fib daddr type local tcp dport 8080 dnat ip to %s:80; fib daddr type local tcp dport 8080 dnat ip6 to [%s]:80
			tcp dport 8085 redirect to 85; }
		chain strict { type filter hook input priority 5; ip saddr 10.1.1.1 udp dport 80 drop; ip6 saddr fd01::1 udp dport 80 drop; }
	}`, h.IPv4, h.IPv6, h.Client.IPv4, h.Client.IPv6, guest.IPv4, guest.IPv6), "nft", "-f", "-")
	for program, target := range map[string]string{"iptables": guest.IPv4, "ip6tables": "[" + guest.IPv6 + "]"} {
		h.Sh(fmt.Sprintf(`%s -t nat -N DOCKER; %[1]s -t nat -A PREROUTING -m addrtype --dst-type LOCAL -j DOCKER
			%[1]s -t nat -A DOCKER ! -i eth1 -p tcp --dport 8081 -j DNAT --to-destination %[2]s:85
			%[1]s -t nat -A PREROUTING -p udp --dport 8082 -j REDIRECT --to-ports 80`, program, target))
	}

	for i, remote := range []string{"10.1.1.1", "fd01::1", "192.0.2.7", "2001:db8::7"} {
		h.Client.AddAddress(remote)
		own, behind, zones := h.Address(remote), guest.Address(remote), ""
		if i >= 2 { // the others leave them to the routes
			zones = "--ingress " + outer + " --egress " + inner
		}
		for _, service := range []string{"80/tcp", "85/tcp", "80/udp", "icmp"} {
			questions = append(questions, question{h.Client, remote, own, service, ""},
				question{h.Machine, own, remote, service, "--direction out"}, question{h.Client, remote, behind, service, zones})
		}
		for _, service := range []string{"8080/tcp", "8081/tcp", "8082/udp", "8085/tcp"} {
			questions = append(questions, question{h.Client, remote, own, service, ""})
		}
	}
	for _, service := range []string{"10.43.0.1", "10.43.0.2", "fd43::1", "fd43::2"} {
		questions = append(questions, question{guest, guest.Address(service), service, "443/tcp", ""})
	}
	for _, service := range []string{"80/tcp", "icmp"} {
		questions = append(questions, question{a, a.IPv4, b.IPv4, service, ""}, question{a, a.IPv6, b.IPv6, service, ""})
	}
	return questions
}

func TestExplainAgreesWithTheWire(t *testing.T) {
	backend.OnEach(t, lab.Options{}, func(t *testing.T, h backend.Host) {
		guest := h.Behind()
		outer, inner := h.Links()
		h.Enable() // first, since a reload of firewalld flushes the rules of iptables
		questions := busyHost(h, guest, outer, inner)
		if h.Kind == lab.UFW {
			h.Sh("ufw default deny outgoing; ufw default deny routed; sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1")
		}
		h.Hook("open-port --endpoints web 85; open-port icmp")
		seen := map[string]bool{}
		for seed := range uint64(3) {
			text := randomPolicy(rand.New(rand.NewPCG(seed, uint64(len(h.Kind)))), h, guest, outer, inner)
			h.Load(text)
			h.Run("portcullis", "expose", "u", "--to-cidrs", []string{"10.1.1.0/24,fd01::/16", "192.0.2.7/32", "::/0"}[seed%3])
			answers := ask(h, questions...)
			for i, got := range lab.All(questions, func(q question) lab.Result { return q.sender.Probe(q.from, q.to, q.service) }) {
				a := answers[i]
				seen[a.Verdict] = true
				passes := (a.Verdict == "allow" || a.Verdict == "unmanaged") && a.ShutBy == nil
				if passes && got != lab.Open || !passes && !got.Blocked() || len(a.Caveats) > 0 && !strings.Contains(a.Caveats[0], "as a router") {
					t.Errorf("seed %d, %s: explain says %+v and the wire %s", seed, questions[i], a, got)
				}
			}
			status := h.Status()
			if !status.InSync || slices.ContainsFunc(status.Overrides, func(o trace.Override) bool { return o.By.Chain != "strict" }) {
				t.Errorf("seed %d: %+v", seed, status)
			}
			if t.Failed() {
				t.Fatalf("the policy:\n%s", text)
			}
		}
		if len(seen) != 4 {
			t.Errorf("the policies gave only these verdicts: %v", seen)
		}
	})
}

func TestExplainSaysWhatItCannotTell(t *testing.T) {
	t.Parallel()
	h := backend.NewHost(t, lab.Options{Firewall: lab.NFTables})
	h.AddBridge()
	h.Load("{default: deny, ports: [80-84/tcp], rules: [{action: deny, direction: forward, ingress: any, egress: any, port: 90}]}")
	h.Enable()
	h.Feed(`table ip others {
		chain spread { type nat hook prerouting priority dstnat; tcp dport 81 dnat to numgen random mod 2 map { 0 : 10.5.0.1, 1 : 10.5.0.2 }
			tcp dport 8080 dnat to tcp dport map { 8080 : 10.0.0.11 }:80; }
		chain strict { type filter hook input priority 5; tcp dport 82 limit rate over 1/second drop; tcp dport 83 drop
			tcp dport 84 meta day "Monday" accept; tcp dport 84 drop; }
		chain late { type filter hook postrouting priority 5; tcp dport 85 drop; }
	}`, "nft", "-f", "-")
	for arguments, want := range map[string]string{
		"--from 10.1.1.1 81":                                           "WARNING table ip others, chain spread, handle",
		"--from 10.1.1.1 82":                                           "may stop or divert the packet",
		"--from 10.1.1.1 83":                                           "shut by table ip others, chain strict, handle",
		"--from 10.1.1.1 84":                                           "WARNING table ip others, chain strict, handle",
		"--to 10.1.1.1 85":                                             "shut by table ip others, chain late",
		"--from 10.1.1.1 8080":                                         "allow: as translated, matches ports",
		"--from 10.1.1.1 --to 10.7.0.1 90":                             "unmanaged: 10.7.0.1 is neither one of this host's addresses",
		"--from 10.1.1.1 --to 10.7.0.1 --direction in 90":              "closed: nothing allows it",
		"--from 10.1.1.1 --to 10.0.0.255 90/udp":                       "closed: nothing allows it",
		"--from 10.1.1.1 --to 10.0.0.11 --ingress br0 --egress br0 90": "unmanaged: it only crosses bridge br0",
		"--from 10.0.0.11 --to 10.0.0.11 90":                           "allow: loopback",
	} {
		lab.HasAll(t, arguments, h.Sh("portcullis firewall explain "+arguments+" 2>&1"), want)
	}
	h.Sh("ip route del default")
	for _, arguments := range []string{"224.0.0.18 vrrp", "255.255.255.255 67/udp"} {
		lab.HasAll(t, arguments, h.Sh("portcullis firewall explain --from 10.0.0.2 --to "+arguments), "closed: nothing allows it")
	}
	h.Run("iptables-legacy", "-A", "INPUT", "-p", "tcp", "--dport", "80", "-j", "DROP")
	lab.HasAll(t, "beside iptables-legacy", h.Sh("portcullis firewall explain --from 10.1.1.1 80 2>&1"), "WARNING iptables-legacy")
}
