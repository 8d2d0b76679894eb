package policycheck_test

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"portcullis/render/firewall/policycheck"
	"portcullis/render/firewall/policyfile"
)

func on(link string, prefixes ...string) (neighbours []policycheck.Neighbour) {
	for _, prefix := range prefixes {
		neighbours = append(neighbours, policycheck.Neighbour{Prefix: netip.MustParsePrefix(prefix), Interface: link})
	}
	return neighbours
}

func TestWarnings(t *testing.T) {
	t.Parallel()
	host := policycheck.Host{
		Gateways: on("eth0", "10.0.0.2/32", "fe80::1/128"), Resolvers: on("eth0", "192.0.2.53/32"),
		Subnets: append(on("eth0", "10.0.0.0/24", "fd00::/64"), on("lxdbr0", "10.9.0.0/24")...), Forwards: true,
		Interfaces: []string{"eth0", "lxdbr0"},
	}
	deny := func(fields string) string { return "rules: [{name: r, action: deny, " + fields + "}]" }
	const covers, dhcp = `p.yaml:1: rule "r" covers this host's `, "DHCP clients (which send from 0.0.0.0)"
	for text, want := range map[string]string{
		deny("source-file: bogons"):                                                          covers + "gateway 10.0.0.2, subnet 10.0.0.0/24, subnet 10.9.0.0/24, " + dhcp + ";",
		deny("source-file: bogons, ingress: eth0"):                                           covers + "gateway 10.0.0.2, subnet 10.0.0.0/24;",
		deny("source-file: bogons, ingress: 'lxd*'"):                                         covers + "subnet 10.9.0.0/24, " + dhcp + ";",
		deny("source-file: bogons, except: [10.0.0.0/12, 0.0.0.0]"):                          "",
		deny("source-file: bogons, port: 23"):                                                "",
		deny("source: [10.0.0.66, 10.0.0.128/25]"):                                           "",
		deny("source: ['fc00::/7', 'fe80::/10']"):                                            covers + "gateway fe80::1, subnet fd00::/64, DHCPv6 clients (which send from fe80::/64);",
		deny("port: 547, protocol: udp"):                                                     covers + "DHCPv6 clients",
		deny("port: 23, ingress: etho"):                                                      `p.yaml:1: this host has no interface "etho", so rule "r" matches nothing until it does; did you mean "eth0"?`,
		deny("port: 23, ingress: 'wg*'"):                                                     "",
		deny("direction: out, destination: 0.0.0.0/8"):                                       "",
		deny("direction: out, destination: 192.0.2.0/24"):                                    covers + "resolver 192.0.2.53;",
		deny("direction: out, port: 53"):                                                     covers + "resolver 192.0.2.53;",
		deny("direction: out, port: 25"):                                                     "",
		deny("port: 53"):                                                                     "",
		deny("protocol: icmp"):                                                               "",
		deny("direction: forward, ingress: any, egress: any"):                                "",
		"rules: [{action: allow, source-file: bogons}]":                                      "",
		"trusted: 10.1.0.0/16":                                                               `this host forwards packets, and "trusted" also allows 10.1.0.0/16 to be forwarded`,
		"{default-out: deny, rules: [{action: allow, direction: out, destination: a.test}]}": "the policy denies outbound traffic by default and allows no DNS",
	} {
		dir := t.TempDir()
		for name, content := range map[string]string{"p.yaml": text, "bogons": "0.0.0.0/8\n10.0.0.0/8\n"} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		p, _, err := policyfile.Read([]string{filepath.Join(dir, "p.yaml")}, policyfile.Options{})
		if err != nil {
			t.Fatal(err)
		}
		got := strings.TrimPrefix(strings.Join(policycheck.Warnings(p, host), "\n"), dir+"/")
		if !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("%s\n got: %s\nwant: %s", text, got, want)
		}
		if got := policycheck.Warnings(p, policycheck.Host{}); !p.Trusted.IsZero() && len(got) > 0 {
			t.Errorf("on a host that does not forward: %q", got)
		}
	}
}
