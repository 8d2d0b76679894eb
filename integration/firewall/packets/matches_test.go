//go:build integration

package packets_test

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"portcullis/integration/lab"
	"portcullis/integration/lab/backend"
)

// rawPacket is a packet from the client to the host, of a protocol that has no ports.
type rawPacket struct {
	to       string
	protocol int
	first    byte // of its payload: for ICMP the type, and for AH the protocol inside
}

// arrives sends a packet, and reports Open if a raw socket on the host hears it.
func arrives(h backend.Host, p rawPacket) lab.Result {
	network := fmt.Sprint("ip4:", p.protocol)
	if strings.Contains(p.to, ":") {
		network = fmt.Sprint("ip6:", p.protocol)
	}
	var listener net.PacketConn
	var sender net.Conn
	if err := h.Net().Do(func() (err error) { listener, err = net.ListenPacket(network, p.to); return err }); err != nil {
		return lab.Result(err.Error())
	}
	defer listener.Close()
	if err := h.Client.Net().Do(func() (err error) { sender, err = net.Dial(network, p.to); return err }); err != nil {
		return lab.Result(err.Error())
	}
	defer sender.Close()
	// The second word makes a valid ICMP checksum.
	if _, err := sender.Write(append([]byte{p.first, 0, ^p.first, 0xff}, make([]byte, 20)...)); err != nil {
		return lab.Result(err.Error())
	}
	for range 12 { // several short waits outlast a stall of this process
		payload := make([]byte, 128)
		_ = listener.SetReadDeadline(time.Now().Add(25 * time.Millisecond)) // the socket is open
		if n, _, _ := listener.ReadFrom(payload); n > 0 && payload[0] == p.first {
			return lab.Open
		}
	}
	return lab.Drop
}

func TestProtocolsAndInterfacesOnTheWire(t *testing.T) {
	backend.OnEach(t, lab.Options{}, func(t *testing.T, h backend.Host) {
		guest := h.Behind()
		for _, m := range []*lab.Machine{h.Machine, h.Client, guest} {
			m.Serve("53/tcp", "80/tcp", "81/tcp")
		}
		h.Enable()
		h.Load(`
default: deny
default-out: deny
ports: [0/99, 5004/dccp]
rules:
  - {action: allow, protocol: VRRP}
  - {action: allow, protocol: 47}
  - {action: allow, protocol: ah}
  - {action: allow, icmp-type: [echo-request, timestamp-request]}
  - {action: deny, protocol: icmpv4, icmp-type: 13}
  - {action: deny, protocol: icmpv6, icmp-type: echo-request}
  - {action: allow, ingress: "eth1*", port: 53}
  - {action: allow, ingress: "eth*", port: 80}
  - {action: deny, ingress: eth0, port: 80}
  - {action: allow, direction: out, egress: eth1, port: 53}
  - {action: allow, direction: out, port: 80}
  - {action: reject, direction: out, egress: "eth1*", port: 80}
`)
		want := map[rawPacket]lab.Result{{h.IPv4, 1, 8}: lab.Open, {h.IPv4, 1, 13}: lab.Drop, {h.IPv6, 58, 128}: lab.Drop}
		for _, to := range []string{h.IPv4, h.IPv6} {
			for protocol, result := range map[int]lab.Result{112: lab.Open, 47: lab.Open, 51: lab.Open, 99: lab.Open, 50: lab.Drop, 98: lab.Drop} {
				want[rawPacket{to, protocol, 253}] = result
			}
		}
		packets := slices.Collect(maps.Keys(want))
		for i, got := range lab.All(packets, func(p rawPacket) lab.Result { return arrives(h, p) }) {
			if got != want[packets[i]] {
				t.Errorf("%+v: %s, want %s", packets[i], got, want[packets[i]])
			}
		}

		type flow struct {
			from, to *lab.Machine
			service  string
			open     bool
		}
		expect := func(flows ...flow) {
			t.Helper()
			for _, family := range []string{h.IPv4, h.IPv6} {
				for i, got := range lab.All(flows, func(f flow) lab.Result { return f.from.Probe("", f.to.Address(family), f.service) }) {
					if f := flows[i]; f.open && got != lab.Open || !f.open && !got.Blocked() {
						t.Errorf("%s to %s %s: %s", f.from.Name, f.to.Address(family), f.service, got)
					}
				}
			}
		}
		expect(flow{guest, h.Machine, "53/tcp", true}, flow{h.Client, h.Machine, "53/tcp", false},
			flow{guest, h.Machine, "80/tcp", true}, flow{h.Client, h.Machine, "80/tcp", false},
			flow{h.Machine, guest, "53/tcp", true}, flow{h.Machine, h.Client, "53/tcp", false},
			flow{h.Machine, guest, "80/tcp", false}, flow{h.Machine, h.Client, "80/tcp", true})

		// nft makes the same rules of the boot file.
		h.Run("nft", "-f", "/etc/portcullis/firewall.nft")
		if status := h.Status(); !status.InSync || len(status.Overrides) > 0 {
			t.Errorf("%+v", status)
		}

		// With no default of ours, a front end must still shut the port on every other interface.
		h.Load(`rules: [{action: allow, ingress: "eth1*"}]`)
		expect(flow{guest, h.Machine, "81/tcp", true}, flow{h.Client, h.Machine, "81/tcp", h.Kind == lab.NFTables})
	})
}

func TestLoadAndExplainReadTheHostsNetwork(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{})
	guest := host.Behind()
	host.WriteFile("/etc/resolv.conf", "nameserver 127.0.0.53\nnameserver 192.0.2.53\n", 0o644)
	host.WriteFile("/root/bogons", "0.0.0.0/8\n10.0.0.0/8\n172.16.0.0/12\n192.0.2.0/24\nfc00::/7\n", 0o644)
	host.WriteFile("/root/policy.yaml", "{trusted: 198.51.100.1, rules: [{name: bogons, action: deny, source-file: bogons, ingress: eth0}]}", 0o644)
	lab.HasAll(t, "load's warnings", host.TrySh("portcullis firewall load policy.yaml").Stderr,
		`rule "bogons" covers this host's gateway 10.0.0.2, gateway fd00::2, resolver 192.0.2.53, subnet 10.0.0.0/24, subnet fd00::/64;`,
		`this host forwards packets, and "trusted" also allows 198.51.100.1`)
	for from, want := range map[string]string{"10.1.1.1": "deny", "fd01::1": "deny", guest.IPv4: "unmanaged", guest.IPv6: "unmanaged"} {
		if got := host.Run("portcullis", "firewall", "explain", "--from", from, "80"); !strings.HasPrefix(got, want) {
			t.Errorf("from %s: got %q, want %s", from, got, want)
		}
	}
}
