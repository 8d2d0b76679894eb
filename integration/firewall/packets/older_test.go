//go:build integration

package packets_test

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"testing"
	"time"

	"portcullis/integration/lab"
	"portcullis/integration/lab/backend"
	"portcullis/integration/wire"
)

// flow is both ends of a connection, neither of which answers by itself.
type flow struct {
	name           string
	client, server net.Conn
	serverFirst    bool // to speak once the firewall is on
	want           lab.Result
}

func connect(t *testing.T, protocol string, client *lab.Machine, from string, server *lab.Machine, to netip.AddrPort) (f flow) {
	t.Helper()
	f.name = fmt.Sprintf("%s from %s to %s", protocol, from, to)
	var err error
	if protocol == "udp" {
		err = errors.Join(client.Net().Do(func() (err error) {
			f.client, err = net.DialUDP("udp", &net.UDPAddr{IP: net.ParseIP(from)}, net.UDPAddrFromAddrPort(to))
			return err
		}), server.Net().Do(func() (err error) {
			f.server, err = net.DialUDP("udp", net.UDPAddrFromAddrPort(to), f.client.LocalAddr().(*net.UDPAddr))
			return err
		}))
	} else if listener, listenErr := server.Net().Listen(to.String()); listenErr != nil {
		err = listenErr
	} else {
		defer listener.Close()
		f.client = client.Connect(from, to.Addr().String(), to.Port())
		f.server, err = listener.Accept()
	}
	if err != nil {
		t.Fatal(f.name, err)
	}
	t.Cleanup(func() { _, _ = f.client.Close(), f.server.Close() })
	return f
}

// carries reports whether a byte gets from one end to the other.
func carries(from, to net.Conn) bool {
	_, _ = from.Write([]byte{0}) // the sender's own firewall may fail it
	for range 12 {               // several short waits outlast a stall of this process
		_ = to.SetReadDeadline(time.Now().Add(50 * time.Millisecond))
		if n, _ := to.Read(make([]byte, 8)); n > 0 {
			return true
		}
	}
	return false
}

// resume reports Drop if the server no longer hears the client, and Open if both hear each other.
func (f flow) resume() lab.Result {
	if f.serverFirst {
		carries(f.server, f.client)
	}
	switch {
	case !carries(f.client, f.server):
		return lab.Drop
	case !carries(f.server, f.client):
		return "no reply"
	}
	return lab.Open
}

// connectFixed returns a UDP flow between two fixed ports, whose server takes datagrams from anyone.
func connectFixed(t *testing.T, client *lab.Machine, from netip.AddrPort, server *lab.Machine, to netip.AddrPort) (f flow) {
	t.Helper()
	f.name = fmt.Sprintf("udp from %s to %s", from, to)
	if err := errors.Join(client.Net().Do(func() (err error) {
		f.client, err = net.DialUDP("udp", net.UDPAddrFromAddrPort(from), net.UDPAddrFromAddrPort(to))
		return err
	}), server.Net().Do(func() error {
		listener, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(to))
		f.server = answering{listener, from}
		return err
	})); err != nil {
		t.Fatal(f.name, err)
	}
	t.Cleanup(func() { _, _ = f.client.Close(), f.server.Close() })
	return f
}

// answering is a UDP listener that writes to one client.
type answering struct {
	*net.UDPConn
	client netip.AddrPort
}

func (a answering) Write(data []byte) (int, error) { return a.WriteToUDPAddrPort(data, a.client) }

func TestDenyCutsConnectionsOlderThanEnable(t *testing.T) {
	backend.OnEach(t, lab.Options{}, func(t *testing.T, h backend.Host) {
		acceptEverything(h)
		guest, host, peer := h.Behind(), h.Machine, h.Client
		var flows, tracked []flow // tracking meets the latter before the table is there
		port := uint16(7000)
		for _, addresses := range [][2]string{{"10.2.0.1", "10.3.0.1"}, {"fd02::1", "fd03::1"}} {
			unwelcome, forbidden := addresses[0], addresses[1] // denied as a client, and as a server
			peer.AddAddress(unwelcome, forbidden)
			own, behind := host.Address(unwelcome), guest.Address(unwelcome)
			for _, c := range []struct {
				client, server *lab.Machine
				from, to       string
				want           lab.Result
			}{
				{peer, host, unwelcome, own, lab.Drop}, {host, peer, own, unwelcome, lab.Open},
				{peer, guest, unwelcome, behind, lab.Drop}, {guest, peer, behind, unwelcome, lab.Open},
				{host, peer, own, forbidden, lab.Drop}, {peer, host, forbidden, own, lab.Open},
				{guest, peer, behind, forbidden, lab.Drop}, {peer, guest, forbidden, behind, lab.Open},
			} {
				for _, protocol := range []string{"tcp", "udp"} {
					for _, serverFirst := range []bool{false, true} {
						port++
						f := connect(t, protocol, c.client, c.from, c.server, netip.AddrPortFrom(netip.MustParseAddr(c.to), port))
						f.serverFirst, f.want = serverFirst, c.want
						flows = append(flows, f)
						if c.want == lab.Drop || !serverFirst {
							port++
							f = connect(t, protocol, c.client, c.from, c.server, netip.AddrPortFrom(netip.MustParseAddr(c.to), port))
							f.name, f.serverFirst, f.want = "tracked "+f.name, serverFirst, c.want
							tracked = append(tracked, f)
						}
					}
				}
			}
			// With fixed ports at both ends, the side that was listening is the server.
			here, there := netip.MustParseAddr(own), netip.MustParseAddr(unwelcome)
			served := connectFixed(t, peer, netip.AddrPortFrom(there, 6001), host, netip.AddrPortFrom(here, 6000))
			asked := connectFixed(t, host, netip.AddrPortFrom(here, 6003), peer, netip.AddrPortFrom(there, 6002))
			served.serverFirst, served.want, asked.want = true, lab.Drop, lab.Open
			flows = append(flows, served, asked)
		}
		// With high ports at both ends, a deny of either wins in TCP, and a unit's range tells in UDP.
		for _, protocol := range []string{"tcp", "udp"} {
			f := connect(t, protocol, peer, "10.2.0.1", host, netip.AddrPortFrom(netip.MustParseAddr(h.IPv4), 61000))
			f.serverFirst, f.want = true, lab.Drop
			flows = append(flows, f)
		}
		h.Hook("open-port 61000/udp")
		h.Load(`rules:
- {action: deny, source: [10.2.0.1, "fd02::1"]}
- {action: deny, direction: forward, ingress: any, egress: any, source: [10.2.0.1, "fd02::1"]}
- {action: deny, direction: out, destination: [10.3.0.1, "fd03::1"]}
- {action: deny, direction: forward, ingress: any, egress: any, destination: [10.3.0.1, "fd03::1"]}
`)
		// Another table turns tracking on, and a front end forgets how the connections began.
		h.Sh(`nft 'add table inet other; add chain inet other input { type filter hook input priority 0; }; add rule inet other input ct state new'
conntrack --flush`)
		for i, got := range lab.All(tracked, flow.resume) {
			if got != lab.Open {
				t.Fatalf("%s, with the firewall off: %s", tracked[i].name, got)
			}
		}
		h.Sh("portcullis firewall enable --force")

		flows = append(flows, tracked...)
		for i, got := range lab.All(flows, flow.resume) {
			if f := flows[i]; got != f.want {
				t.Errorf("%s, server first %v: %s, want %s", f.name, f.serverFirst, got, f.want)
			}
		}

		// The host's new connections get their replies, from a fixed port too, as NTP has it.
		peer.Serve("123/udp", "124/tcp")
		for _, to := range []string{"10.2.0.1", "fd02::1"} {
			for _, service := range []wire.Service{{Protocol: wire.UDP, Port: 123}, {Protocol: wire.TCP, Port: 124}} {
				if got := h.Net().Probe(wire.Probe{FromPort: 123, To: netip.MustParseAddr(to), Service: service}); got != lab.Open {
					t.Errorf("from port 123 to %s %v: %s", to, service, got)
				}
			}
		}
	})
}
