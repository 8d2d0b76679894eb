package firewalld

import (
	"net/netip"
	"testing"

	"portcullis/render/firewall/lockout"
	"portcullis/render/firewall/sockets"
	"portcullis/unitstate/policy"
)

func TestRichRuleAction(t *testing.T) {
	ssh := sockets.Connection{Remote: netip.MustParseAddrPort("10.9.0.5:50000"), Local: netip.MustParseAddrPort("10.0.0.1:22")}
	for rule, want := range map[string]string{
		`rule family="ipv4" source address="10.9.0.0/16" service name="ssh" accept`:          "accept",
		`rule port port="20-30" protocol="tcp" log level="info" limit value="1/m" accept`:    "accept",
		`rule priority="-1" family="ipv4" source address="10.9.0.5" reject type="tcp-reset"`: "reject",
		`rule family="ipv4" source NOT address="10.9.0.0/16" accept`:                         "",
		`rule family="ipv4" destination address="10.0.0.9" accept`:                           "",
		`rule family="ipv6" service name="ssh" accept`:                                       "",
		`rule source ipset="admins" accept`:                                                  "",
		`rule service name="http" accept`:                                                    "",
		`rule port port="22" protocol="udp" accept`:                                          "",
	} {
		var got string
		for _, parsed := range parseRichRule(rule, func(name string) []lockout.Rule {
			port := map[string]uint16{"ssh": 22, "http": 80}[name]
			return []lockout.Rule{{Protocol: policy.TCP, Ports: []policy.PortRange{{From: port, To: port}}}}
		}) {
			if parsed.Matches(sockets.Peer{Protocol: "tcp", Connection: ssh}, "") {
				got = map[bool]string{true: "accept", false: "reject"}[parsed.Allows]
			}
		}
		if got != want {
			t.Errorf("%s: action = %q, want %q", rule, got, want)
		}
	}
}
