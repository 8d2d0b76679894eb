package ufw

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"portcullis/render/firewall/lockout"
	"portcullis/render/firewall/sockets"
	"portcullis/unitstate/policy"
)

// ufwWith has one rule.
type ufwWith struct {
	Backend
	tuple string
}

func (u ufwWith) Rules(context.Context) []lockout.Rule {
	rule, _ := parseRule("### tuple ### " + u.tuple)
	return []lockout.Rule{rule}
}

func hosts(cidr string) policy.Hosts {
	return policy.Hosts{Prefixes: []netip.Prefix{netip.MustParsePrefix(cidr)}}
}

func TestOverruled(t *testing.T) {
	tcp := func(port uint16) policy.Service {
		return policy.Service{Protocol: policy.TCP, Ports: policy.PortRange{From: port, To: port}}
	}
	in := policy.Input{
		Policy: &policy.Policy{DenyOut: true, Rules: []policy.Rule{
			{Name: "bogons", Action: policy.Deny, Direction: policy.In, Source: hosts("198.51.100.0/24")},
			{Name: "guests", Action: policy.Deny, Direction: policy.In, Source: hosts("10.9.0.0/16")},
			{Name: "no-db", Action: policy.Deny, Direction: policy.In, Source: hosts("fd09::/64"), Ports: []policy.PortRange{tcp(5432).Ports}},
		}},
		Units: policy.Units{
			Guarded: []policy.UnitRange{{Unit: "u/0", Service: tcp(80)}, {Unit: "u/0", Service: tcp(22)}},
			Exposed: []policy.UnitRange{{Unit: "u/0", Service: tcp(80), Sources: hosts("10.1.0.0/24").Prefixes}},
		},
	}
	const anywhere = " 0.0.0.0/0 any 0.0.0.0/0 "
	for tuple, want := range map[string]string{
		"allow tcp 80" + anywhere + "in":                        "[{ufw allow 80/tcp 80/tcp from 198.51.100.77 closed u/0}]",
		"limit_log any 70:90" + anywhere + "My%20App - in_eth0": "[{ufw limit in on eth0 70:90 (My App) 80/tcp from 198.51.100.77 closed u/0}]",
		"allow tcp 80 0.0.0.0/0 any 10.1.0.0/16 in":             "[{ufw allow 80/tcp from 10.1.0.0/16 80/tcp from 10.1.255.255 closed u/0}]",
		"allow tcp 443 0.0.0.0/0 any 10.0.0.0/8 in":             "[{ufw allow 443/tcp from 10.0.0.0/8 443/tcp from 10.9.0.1 deny guests}]",
		"allow tcp 5432 ::/0 any ::/0 in":                       "[{ufw allow 5432/tcp 5432/tcp from fd09::1 deny no-db}]",
		"allow udp 53" + anywhere + "out":                       "[{ufw allow out 53/udp 53/udp to 198.51.100.77 closed default-out}]",
		"allow tcp 80 0.0.0.0/0 any 10.1.0.0/25 in":             "[]",
		"allow tcp 443" + anywhere + "in":                       "[]",
		"allow tcp 22" + anywhere + "in":                        "[]",
		"allow udp 80" + anywhere + "in":                        "[]",
		"deny tcp 80" + anywhere + "in":                         "[]",
		"route:allow tcp 80" + anywhere + "in_eth0!out_eth1":    "[]",
	} {
		if got := fmt.Sprint(lockout.FindOverruled(t.Context(), ufwWith{tuple: tuple}, in)); got != want {
			t.Errorf("%s:\ngot  %s\nwant %s", tuple, got, want)
		}
	}
}

func TestFirstMatchDecides(t *testing.T) {
	ssh := sockets.Connection{Remote: netip.MustParseAddrPort("10.9.0.5:50000"), Local: netip.MustParseAddrPort("10.0.0.1:22")}
	const anywhere = " 0.0.0.0/0 any 0.0.0.0/0 "
	for tuples, want := range map[string]string{
		"allow tcp 22" + anywhere + "in":                                           "admitted",
		"limit_log any 20:30,80" + anywhere + "in comment=6869":                    "admitted",
		"allow tcp 22" + anywhere + "OpenSSH - in_eth0":                            "admitted",
		"allow any any 0.0.0.0/0 any 10.9.0.5 in":                                  "admitted",
		"deny any any 0.0.0.0/0 any 10.0.0.0/8 in|allow tcp 22" + anywhere + "in":  "refused",
		"deny any any 0.0.0.0/0 any 10.1.0.0/16 in|allow tcp 22" + anywhere + "in": "admitted",
		"allow udp 22" + anywhere + "in":                                           "",
		"allow tcp 2222" + anywhere + "in":                                         "",
		"allow tcp 22" + anywhere + "out":                                          "",
		"allow tcp 22" + anywhere + "in_eth1":                                      "",
		"route:allow tcp 22" + anywhere + "in":                                     "",
	} {
		var admitted, decided bool
		for tuple := range strings.SplitSeq(tuples, "|") {
			if rule, ok := parseRule("### tuple ### " + tuple + "\n"); ok && !decided && rule.Matches(sockets.Peer{Protocol: "tcp", Connection: ssh}, "eth0") {
				admitted, decided = rule.Allows, true
			}
		}
		if admitted != (want == "admitted") || decided != (want != "") {
			t.Errorf("%s: admitted = %t, decided = %t, want %q", tuples, admitted, decided, want)
		}
	}
}
