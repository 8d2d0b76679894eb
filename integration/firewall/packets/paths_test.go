//go:build integration

package packets_test

import (
	"errors"
	"fmt"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/backend"
)

// acceptEverything has the host's own firewall let all through, so that only ours decides.
func acceptEverything(h backend.Host) {
	h.Sh(map[lab.Firewall]string{
		lab.NFTables:  "true",
		lab.UFW:       "ufw default allow incoming; ufw default allow routed",
		lab.Firewalld: "firewall-cmd --set-default-zone=trusted",
	}[h.Kind])
}

// awaitPings waits until a machine's pings are answered, so that no later probe waits for a neighbour.
func awaitPings(t *testing.T, from *lab.Machine, addresses ...string) {
	t.Helper()
	for _, to := range addresses {
		lab.Eventually(t, func() error {
			if got := from.Probe("", to, "icmp"); got != lab.Open {
				return fmt.Errorf("%s pings %s: %s", from.Name, to, got)
			}
			return nil
		})
	}
}

// crossing is a probe from one machine to another, and what should come of it.
type crossing struct {
	from        *lab.Machine
	to, service string
	want        lab.Result
}

// expectCrossings sends all the probes at once.
func expectCrossings(t *testing.T, crossings ...[]crossing) {
	t.Helper()
	var all []crossing
	for _, some := range crossings {
		all = append(all, some...)
	}
	for i, got := range lab.All(all, func(c crossing) lab.Result { return c.from.Probe("", c.to, c.service) }) {
		if c := all[i]; got != c.want {
			t.Errorf("%s to %s %s: %s, want %s", c.from.Name, c.to, c.service, got, c.want)
		}
	}
}

func between(from, to *lab.Machine, service string, want lab.Result) []crossing {
	return []crossing{{from, to.IPv4, service, want}, {from, to.IPv6, service, want}}
}

func TestBridgedPacketsAreNotJudged(t *testing.T) {
	backend.OnEach(t, lab.Options{}, func(t *testing.T, h backend.Host) {
		acceptEverything(h)
		guest := h.Behind()
		h.AddBridge()
		if h.Kind == lab.Firewalld { // whose own check of the way back drops bridged IPv6
			h.Sh("sed -i 's/^IPv6_rpfilter=.*/IPv6_rpfilter=no/' /etc/firewalld/firewalld.conf; firewall-cmd --reload")
		}
		// One tenant has the host's own addresses. Another is on a second subnet, to which the host routes.
		a, twin := h.OnBridge("br0", "a", "10.0.0.7", "fd00::7"), h.OnBridge("br0", "twin", h.IPv4, h.IPv6)
		b, far := h.OnBridge("br0", "b", "10.8.0.2", "fd08::2"), h.OnBridge("br0", "far", "10.9.0.2", "fd09::2")
		h.Sh("for n in 8 9; do ip addr add 10.$n.0.1/24 dev br0; ip addr add fd0$n::1/64 dev br0 nodad; done")
		for n, m := range map[int]*lab.Machine{8: b, 9: far} {
			m.Sh(fmt.Sprintf(`ip route add default via 10.%d.0.1; ip route add default via fd0%[1]d::1
				sysctl -qw net.ipv{4,6}.conf.{all,eth0}.accept_redirects=0`, n))
		}
		for _, m := range []*lab.Machine{twin, far, guest} {
			m.Serve("80/tcp", "81/tcp", "82/tcp", "80/udp")
		}
		h.Serve("80/tcp")
		awaitPings(t, a, twin.IPv4, twin.IPv6)
		awaitPings(t, b, far.IPv4, far.IPv6, guest.IPv4, guest.IPv6)
		older := a.Connect("", twin.IPv4, 81)

		h.Hook("open-port 80")
		h.Load(`default: deny
rules:
- {action: deny, port: 81}
- {action: deny, direction: forward, ingress: any, egress: any, port: 81}
- {action: reject, direction: forward, ingress: any, egress: any, port: 82}
- {action: deny, direction: forward, ingress: any, egress: any, destination: "ff02::16"}
`)
		h.Run("portcullis", "firewall", "enable", "--force")
		expectCrossings(t,
			between(a, twin, "80/tcp", lab.Open), between(a, twin, "81/tcp", lab.Open), between(a, twin, "82/tcp", lab.Open),
			between(a, twin, "80/udp", lab.Open), between(a, twin, "icmp", lab.Open),
			// What the host takes from the bridge, or routes, is judged: back onto the same bridge too.
			between(b, h.Machine, "80/tcp", lab.Drop),
			between(b, guest, "80/tcp", lab.Open), between(b, guest, "81/tcp", lab.Drop), between(b, guest, "82/tcp", lab.Refused),
			between(b, far, "80/tcp", lab.Open), between(b, far, "81/tcp", lab.Drop), between(b, far, "82/tcp", lab.Drop))
		if !lab.Echoes(older) {
			t.Error("a connection between tenants was cut")
		}

		// A bridge with no link-local address reports its groups from "::", and that is not forwarding either.
		const sent = "grep Icmp6OutMLDv2Reports /proc/net/dev_snmp6/br0"
		before := h.Sh("ip -6 addr flush dev br0 scope link; " + sent + "; ip addr add ff05::77/128 dev br0 autojoin")
		lab.Eventually(t, func() error {
			if h.Sh(sent) == before {
				return errors.New("the host's own MLD report has not left")
			}
			return nil
		})
		h.ExpectInSync()
	})
}

func TestRedirectIsJudgedAsItArrivedAndAsDelivered(t *testing.T) {
	backend.OnEach(t, lab.Options{}, func(t *testing.T, h backend.Host) {
		// Each case is what the policy and the unit say of the two ports, and what comes of it.
		const deny, allow, closed, unmanaged = 0, 1, 2, 3
		var nat, rules, hook string
		want := map[string]lab.Result{}
		for arrived := range 4 {
			for delivered := range 4 {
				from, to := 8000+10*arrived+delivered, 9000+10*arrived+delivered
				nat += fmt.Sprintf("meta l4proto {tcp, udp} th dport %d redirect to %d; ", from, to)
				for port, verdict := range map[int]int{from: arrived, to: delivered} {
					if verdict == closed {
						hook += fmt.Sprintf("open-port %d; open-port %[1]d/udp; ", port)
					} else if verdict != unmanaged {
						rules += fmt.Sprintf("- {action: %s, port: %d}\n", []string{deny: "deny", allow: "allow"}[verdict], port)
					}
				}
				result := []lab.Result{deny: lab.Drop, allow: lab.Open, closed: lab.Drop, unmanaged: lab.Open}[min(arrived, delivered)]
				if min(arrived, delivered) == unmanaged && h.Kind == lab.UFW { // firewalld accepts whatever was translated
					result = lab.Drop
				}
				for _, protocol := range []string{"tcp", "udp"} {
					h.Serve(fmt.Sprint(to, "/", protocol))
					want[fmt.Sprint("10.1.1.1 ", from, "/", protocol)], want[fmt.Sprint("fd01::1 ", from, "/", protocol)] = result, result
				}
			}
		}
		h.Feed("table inet published { chain p { type nat hook prerouting priority dstnat; "+nat+"}; }", "nft", "-f", "-")
		h.Hook(hook)
		h.Load("rules:\n" + rules)
		h.Enable()
		h.Expect(want)

		live := h.Client.Connect("10.1.1.1", h.IPv4, 8011)
		h.Load("rules: [{action: deny, port: 9011}]\n")
		if lab.Echoes(live) {
			t.Error("a redirected connection outlived a deny of the port that it is delivered to")
		}
	})
}
