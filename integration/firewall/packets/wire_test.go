//go:build integration

package packets_test

import (
	"fmt"
	"io"
	"net"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/backend"
)

func TestNoPacketSlipsThroughAHundredChanges(t *testing.T) {
	backend.OnEach(t, lab.Options{}, func(_ *testing.T, h backend.Host) {
		// Every policy covers the watched packets, each time by other rules and sets.
		for i := range 50 {
			h.WriteFile(fmt.Sprint("/root/friends", i), backend.List(20+i), 0o644)
			h.WriteFile(fmt.Sprintf("/root/%d.yaml", i), fmt.Sprintf(`rules:
- {action: deny, source: [10.2.0.0/%d, 10.3.%d.1], port: %d-79}
- {action: deny, source: [10.2.0.1, 10.4.%[2]d.1], port: %[4]d}
- {action: deny, source: ["fd02::/%[1]d", "fd03:%[2]d::1"]}
- {action: allow, source-file: friends%[2]d, port: 90, protocol: udp}
`, 16+i%8, i, 70+i%9, 100+i), 0o644)
		}
		h.Sh("portcullis firewall load 0.yaml; portcullis expose u")
		h.Hook("open-port 79-80/udp")
		h.Enable()

		denied, denied6 := h.Stream("10.2.0.1", 79), h.Stream("fd02::1", 80)
		exposed, listed := h.Stream("10.1.1.1", 80), h.Stream("11.0.0.1", 90)
		for i := range 50 {
			h.Sh(fmt.Sprintf("portcullis firewall load %d.yaml; portcullis %s", (i+1)%50, []string{
				fmt.Sprintf(`run --unit u/0 "open-port 81/udp; open-port %d"`, 200+2*i),
				fmt.Sprintf("expose u --to-cidrs 10.0.0.0/%d,fd00::/8", 8+i%7),
				`run --unit u/0 "close-port 81/udp"`,
				"expose u",
			}[i%4]))
		}
		denied(false)
		denied6(false)
		exposed(true)
		listed(true)
		h.ExpectInSync()
	})
}

func TestDenyBeatsEverything(t *testing.T) {
	backend.OnEach(t, lab.Options{}, func(t *testing.T, h backend.Host) {
		h.Serve("80/tcp", "80/udp")
		h.Client.Serve("80/tcp")
		h.Sh(map[lab.Firewall]string{
			lab.NFTables:  "nft insert rule inet filter input accept",
			lab.UFW:       "ufw prepend allow from 10.2.0.0/16; ufw allow 80/tcp",
			lab.Firewalld: "firewall-cmd --permanent --zone=trusted --add-source=10.2.0.0/16; firewall-cmd --reload",
		}[h.Kind])
		h.Enable()
		h.Load("trusted: [10.2.0.0/16, \"fd02::/16\"]\nports: [{port: 80, protocol: tcp}]\n")
		live, live6 := h.Client.Connect("10.2.0.1", h.IPv4, 80), h.Client.Connect("fd02::1", h.IPv6, 80)
		// The last deny covers the gateway, whose neighbour discovery must go on.
		h.Load(`trusted: [10.2.0.0/16, "fd02::/16"]
ports: [{port: 80, protocol: tcp}]
rules: [{action: deny, source: [10.2.0.1, "fd02::1"]}, {action: reject, source: [10.2.0.2, "fd02::2"]}, {action: deny, source: ["fd00::/64", "fe80::/10"]}]
`)
		if lab.Echoes(live) || lab.Echoes(live6) {
			t.Error("a connection outlived its deny")
		}
		h.Sh("ip neigh flush all")
		h.Expect(map[string]lab.Result{
			"10.2.0.1 80/tcp": lab.Drop, "10.2.0.1 icmp": lab.Drop, "fd02::1 80/udp": lab.Drop, "fd02::1 icmp": lab.Drop,
			"10.2.0.2 80/tcp": lab.Refused, "fd02::2 80/tcp": lab.Refused, "10.2.0.2 80/udp": lab.Refused,
			"10.2.0.3 80/udp": lab.Open, "fd02::3 80/tcp": lab.Open,
		})
		if got := h.Outbound("10.2.0.1", "80/tcp"); got != lab.Open {
			t.Errorf("the host's own connection to a denied peer: %s", got)
		}

		if h.Kind != lab.NFTables {
			denied := h.Stream("10.2.0.1", 81)
			h.Sh(map[lab.Firewall]string{lab.UFW: "ufw reload; ufw disable; ufw --force enable", lab.Firewalld: "firewall-cmd --reload; firewall-cmd --complete-reload"}[h.Kind])
			denied(false)
			h.Expect(map[string]lab.Result{"fd02::3 80/udp": lab.Open})
			h.ExpectInSync()
		}
	})
}

func TestVerdictsSeeThroughNAT(t *testing.T) {
	backend.OnEach(t, lab.Options{}, func(t *testing.T, h backend.Host) {
		guest := h.Behind()
		guest.Serve("80/tcp")
		h.Serve("81/tcp")
		h.Feed(fmt.Sprintf(`table inet published { chain p { type nat hook prerouting priority dstnat;
			tcp dport {8080, 8082} dnat ip to %s:80; tcp dport 8080 dnat ip6 to [%s]:80; tcp dport 8081 redirect to 81; }; }`,
			guest.IPv4, guest.IPv6), "nft", "-f", "-")
		h.Enable()
		h.Load("ports: [{port: 8080, protocol: tcp}]\n")
		live := h.Client.Connect("10.2.0.1", h.IPv4, 8080)
		h.Hook("open-port 8081; open-port 8082")
		h.Run("portcullis", "expose", "u", "--to-cidrs", "10.1.0.0/16")
		h.Load(fmt.Sprintf(`ports: [{port: 8080, protocol: tcp}]
rules:
- {action: deny, source: [10.2.0.1, "fd02::1"], destination: [%s, %q, 10.99.0.1], port: 8080}
- {action: deny, port: 80}
`, h.IPv4, h.IPv6))
		h.Expect(map[string]lab.Result{
			"10.1.1.1 8080/tcp": lab.Open, "fd01::1 8080/tcp": lab.Open, "10.2.0.1 8080/tcp": lab.Drop, "fd02::1 8080/tcp": lab.Drop,
			"10.1.1.1 8081/tcp": lab.Open, "10.3.0.1 8081/tcp": lab.Drop,
			"10.1.1.1 8082/tcp": lab.Open, "10.3.0.1 8082/tcp": lab.Drop,
		})
		if lab.Echoes(live) {
			t.Error("a connection to a container outlived its deny")
		}

		if h.Kind == lab.NFTables { // an address that the host only answers for
			h.Client.Run("ip", "route", "add", "10.99.0.1", "via", h.IPv4)
			for from, want := range map[string]lab.Result{"10.1.1.1": lab.Open, "10.2.0.1": lab.Drop} {
				if got := h.Client.Probe(from, "10.99.0.1", "8080/tcp"); got != want {
					t.Errorf("from %s to a floating address: %s, want %s", from, got, want)
				}
			}
		}
	})
}

func TestWhatDefaultDenySpares(t *testing.T) {
	t.Parallel()
	h := backend.NewHost(t, lab.Options{Firewall: lab.NFTables})
	h.Serve("22/tcp", "80/tcp")
	// hostSide returns the host's end of a connection whose client echoes.
	hostSide := func(from string, port uint16) net.Conn {
		listener, err := h.Net().Listen(fmt.Sprint(":", port))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		client := h.Client.Connect(from, h.IPv4, port)
		go func() { _, _ = io.Copy(client, client) }() // it ends with the connection
		server, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = server.Close() })
		return server
	}
	// These are older than their tracking, which begins with our table.
	old, denied, ssh := h.Client.Connect("10.1.1.1", h.IPv4, 80), hostSide("10.2.0.1", 81), hostSide("10.3.0.1", 2222)
	h.WriteFile("/etc/ssh/sshd_config", "Port 2222\n", 0o644)
	h.Load(`default: deny
default-out: deny
rules:
- {action: deny, source: 10.2.0.1, port: 81}
- {action: deny, direction: out, destination: 10.3.0.1}
- {action: allow, port: 90}
`)
	h.Run("portcullis", "firewall", "enable", "--force")
	if !lab.Echoes(old) {
		t.Error("default: deny cut a connection that was already made")
	}
	if !lab.Echoes(ssh) {
		t.Error("an outbound deny stalled an SSH session in which the host spoke first")
	}
	if lab.Echoes(denied) {
		t.Error("a denied peer's connection came back to life when the host spoke first")
	}

	h.Sh("ip neigh flush all")
	h.Expect(map[string]lab.Result{"fd01::1 22/tcp": lab.Open, "10.1.1.1 22/tcp": lab.Open, "10.1.1.1 80/tcp": lab.Drop, "fd01::1 icmp": lab.Drop})
	for port, arrives := range map[uint16]bool{68: true, 90: true, 91: false} {
		h.StreamTo(h.Client.IPv4, "10.0.0.255", port)(arrives)
	}
	h.Stream("fd01::1", 546)(true)
	const igmp, gre, query = 2, 47, 0x11
	if query, other := arrives(h, rawPacket{h.IPv4, igmp, query}), arrives(h, rawPacket{h.IPv4, gre, 0}); query != lab.Open || other != lab.Drop {
		t.Errorf("an IGMP query: %s; GRE: %s", query, other)
	}
}
