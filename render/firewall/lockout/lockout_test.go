package lockout

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"portcullis/render/firewall/sockets"
	"portcullis/unitstate/policy"
)

func connection(remote, local string) sockets.Connection {
	return sockets.Connection{Remote: netip.MustParseAddrPort(remote), Local: netip.MustParseAddrPort(local)}
}

func hosts(cidr string) policy.Hosts {
	return policy.Hosts{Prefixes: []netip.Prefix{netip.MustParsePrefix(cidr)}}
}

func denying(cidr string) *policy.Input {
	return &policy.Input{Policy: &policy.Policy{Trusted: hosts("10.0.0.0/8"), Rules: []policy.Rule{{
		Name: "no-guests", Origin: policy.Origin{File: "p.yaml", Line: 3},
		Action: policy.Deny, Direction: policy.In, Source: hosts(cidr),
	}}}}
}

// frontEnd admits everything or nothing.
type frontEnd bool

func (frontEnd) Name() string                                      { return "ufw" }
func (f frontEnd) Admits(context.Context, sockets.Connection) bool { return bool(f) }

func TestOwnSession(t *testing.T) {
	closed := &policy.Input{Policy: &policy.Policy{DenyIn: true}}
	closedWithSSH := &policy.Input{Policy: closed.Policy, Units: policy.Units{SSHPorts: []uint16{2222}}}
	trusted := denying("192.0.2.0/24")
	for name, tc := range map[string]struct {
		change Change
		want   string
	}{
		"denied, though trusted":      {Change{After: denying("10.9.0.0/16")}, `from 10.9.0.5 to port 2222, as rule "no-guests" (p.yaml:3) denies it; add 10.9.0.5 to the rule's "except", or use --force`},
		"another source denied":       {Change{After: trusted}, ""},
		"denied already":              {Change{Before: denying("10.9.0.0/16"), After: denying("10.0.0.0/8")}, ""},
		"default deny spares sshd":    {Change{After: closedWithSSH}, ""},
		"sshd has left the port":      {Change{After: closed}, `add 10.9.0.5 to "trusted"`},
		"disable on plain nftables":   {Change{Before: trusted}, ""},
		"disable, front end admits":   {Change{Before: trusted, FrontEnd: frontEnd(true)}, ""},
		"disable, only we admit":      {Change{Before: trusted, FrontEnd: frontEnd(false)}, "allow 2222/tcp in ufw first"},
		"trust removed, only we did":  {Change{Before: trusted, After: closedWithSSH, FrontEnd: frontEnd(false)}, "no rule of ufw's own"},
		"still trusted":               {Change{Before: trusted, After: trusted, FrontEnd: frontEnd(false)}, ""},
		"trusted, on another backend": {Change{Before: trusted, After: trusted, FrontEnd: frontEnd(false), LeavesFrontEnd: true}, "allow 2222/tcp in ufw first"},
		"front end decided all along": {Change{Before: closedWithSSH, FrontEnd: frontEnd(false)}, ""},
	} {
		tc.change.Sessions = []sockets.Connection{connection("10.9.0.5:50000", "10.0.0.1:2222")}
		err := tc.change.Check(t.Context())
		if (err == nil) != (tc.want == "") || !strings.Contains(fmt.Sprint(err), tc.want) {
			t.Errorf("%s: error = %v, want %q", name, err, tc.want)
		}
	}
}

func TestPeersAreListedOnce(t *testing.T) {
	after := denying("10.9.0.0/16")
	after.Policy.DenyIn = true
	err := Change{After: after, Peers: []sockets.Connection{
		connection("10.1.0.1:1", "10.0.0.1:80"),
		connection("10.9.0.5:1", "10.0.0.1:80"),
		connection("192.0.2.7:1", "10.0.0.1:80"),
		connection("192.0.2.7:2", "10.0.0.1:80"),
		connection("192.0.2.7:3", "10.0.0.1:22"),
	}}.Check(t.Context())
	want := `this change would shut out peers that are connected now:
  10.9.0.5 to 80/tcp: rule "no-guests" (p.yaml:3) denies it
  192.0.2.7 to 80/tcp: nothing allows it, and the policy has "default: deny"
to keep them, load a policy with "trusted: [192.0.2.7]", or expose the ports to them; to shut them out, use --force`
	if fmt.Sprint(err) != want {
		t.Errorf("got:\n%v\nwant:\n%s", err, want)
	}
}

func TestManyPeersAreCounted(t *testing.T) {
	change := Change{After: denying("10.9.0.0/16")}
	for i := range listedPeers + 5 {
		change.Peers = append(change.Peers, connection(fmt.Sprintf("10.9.0.%d:1", i), "10.0.0.1:80"))
	}
	if got := fmt.Sprint(change.Check(t.Context())); !strings.Contains(got, "\n  and 5 more\nto keep them, change the rules") {
		t.Errorf("got:\n%s", got)
	}
}

func TestFirstUFWMatch(t *testing.T) {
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
		rules := "### tuple ### " + strings.ReplaceAll(tuples, "|", "\n-A x\n### tuple ### ") + "\n"
		admitted, decided := firstUFWMatch(rules, connection("10.9.0.5:50000", "10.0.0.1:22"), "eth0")
		if admitted != (want == "admitted") || decided != (want != "") {
			t.Errorf("%s: admitted = %t, decided = %t, want %q", tuples, admitted, decided, want)
		}
	}
}

func TestRichRuleAction(t *testing.T) {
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
		got := richRuleAction(rule, connection("10.9.0.5:50000", "10.0.0.1:22"), func(name string) bool { return name == "ssh" })
		if got != want {
			t.Errorf("%s: action = %q, want %q", rule, got, want)
		}
	}
}
