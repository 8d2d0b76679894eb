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

func (frontEnd) Name() string                 { return "ufw" }
func (frontEnd) Rules(context.Context) []Rule { return nil }
func (f frontEnd) Filter(context.Context) Filter {
	return func(sockets.Peer, string) bool { return bool(f) }
}

func peer(remote, local string) sockets.Peer {
	return sockets.Peer{Protocol: "tcp", Connection: connection(remote, local)}
}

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
	err := Change{After: after, StartsEnforcing: true, Peers: []sockets.Peer{
		peer("10.1.0.1:1", "10.0.0.1:80"),
		peer("10.9.0.5:1", "10.0.0.1:80"),
		peer("192.0.2.7:1", "10.0.0.1:80"),
		peer("192.0.2.7:2", "10.0.0.1:80"),
		peer("192.0.2.7:3", "10.0.0.1:22"),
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
	change := Change{After: denying("10.9.0.0/16"), StartsEnforcing: true}
	for i := range listedPeers + 5 {
		change.Peers = append(change.Peers, peer(fmt.Sprintf("10.9.0.%d:1", i), "10.0.0.1:80"))
	}
	if got := fmt.Sprint(change.Check(t.Context())); !strings.Contains(got, "\n  and 5 more\nto keep them, change the rules") {
		t.Errorf("got:\n%s", got)
	}
}

func TestOnlyTCPPeersOfTheHostRefuseAndOnlyAtFirst(t *testing.T) {
	direct := peer("10.9.0.5:1", "10.0.0.1:80")
	udp, published := direct, direct
	udp.Protocol, published.Delivered, published.Forwarded = "udp", netip.MustParseAddrPort("172.17.0.2:8080"), true
	for want, tc := range map[string]struct {
		peer           sockets.Peer
		starts, refuse bool
	}{
		"10.9.0.5 to 80/tcp: rule":                         {direct, false, false},
		"10.9.0.5 to 80/tcp: ":                             {direct, true, true},
		"10.9.0.5 to 80/udp: ":                             {udp, true, false},
		"10.9.0.5 to 80/tcp (sent on to 172.17.0.2:8080):": {published, true, false},
	} {
		change := Change{After: denying("10.9.0.0/16"), StartsEnforcing: tc.starts, Peers: []sockets.Peer{tc.peer}}
		if err, warned := change.Check(t.Context()), fmt.Sprint(change.Warnings(t.Context())); (err != nil) != tc.refuse || !strings.Contains(warned, want) {
			t.Errorf("%s: error %v, warnings %s", want, err, warned)
		}
		if change.Before = change.After; len(change.Warnings(t.Context())) > 0 {
			t.Errorf("%s: a peer that was shut out already is named again", want)
		}
	}
}

func TestPeersThatOnlyWeLetThroughTheFrontEndAreNamed(t *testing.T) {
	const named = `[this change shuts out peers that are connected now, as no rule of ufw's own is known to let them in:
  10.9.0.5 to 80/tcp
to keep them, allow them in ufw]`
	trusted, empty := denying("192.0.2.0/24"), &policy.Input{}
	for name, tc := range map[string]struct {
		change Change
		want   string
	}{
		"allow removed":               {Change{Before: trusted, After: empty, FrontEnd: frontEnd(false)}, named},
		"disable, or audit":           {Change{Before: trusted, FrontEnd: frontEnd(false)}, named},
		"another backend":             {Change{Before: trusted, After: trusted, FrontEnd: frontEnd(false), LeavesFrontEnd: true}, named},
		"still allowed":               {Change{Before: trusted, After: trusted, FrontEnd: frontEnd(false)}, "[]"},
		"front end admits":            {Change{Before: trusted, After: empty, FrontEnd: frontEnd(true)}, "[]"},
		"front end decided all along": {Change{Before: empty, FrontEnd: frontEnd(false)}, "[]"},
		"no front end":                {Change{Before: trusted, After: empty}, "[]"},
	} {
		tc.change.StartsEnforcing, tc.change.Peers = true, []sockets.Peer{peer("10.9.0.5:1", "10.0.0.1:80"), peer("10.9.0.5:2", "10.0.0.1:80")}
		if err, got := tc.change.Check(t.Context()), fmt.Sprint(tc.change.Warnings(t.Context())); err != nil || got != tc.want {
			t.Errorf("%s: error %v, warnings %s", name, err, got)
		}
	}
}

func TestRedirectedPeerIsJudgedAtBothPorts(t *testing.T) {
	redirected := peer("10.9.0.5:1", "10.0.0.1:80")
	redirected.Delivered = netip.MustParseAddrPort("10.0.0.1:8080")
	delivered := policy.Service{Protocol: policy.TCP, Ports: policy.PortRange{From: 8080, To: 8080}}
	for want, in := range map[policy.Verdict]policy.Input{
		policy.Closed:  {Units: policy.Units{Guarded: []policy.UnitRange{{Service: delivered}}}},
		policy.Allowed: {Policy: &policy.Policy{DenyIn: true, Ports: []policy.Service{delivered}}},
	} {
		if got := (Change{}).explainPeer(&in, redirected).Verdict; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
