package main

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/google/nftables"

	"portcullis/integration/wire"
)

// Where the visitors come from.
const (
	officeV4, officeV6 = "10.1.1.0/24", "fd00:1::/64"

	insiderV4, outsiderV4 = "10.1.1.7", "203.0.113.9"
	insiderV6, outsiderV6 = "fd00:1::7", "2001:db8::9"
)

// A network is a host that listens on port 80, and a cable to the rest of the
// world. It lasts as long as the process.
type network struct{ host, world *wire.Namespace }

func hostAddress(like netip.Addr) netip.Addr {
	if like.Is4() {
		return netip.MustParseAddr("10.0.0.1")
	}
	return netip.MustParseAddr("fd00::1")
}

func web() wire.Service { return wire.Service{Protocol: wire.TCP, Port: 80} }

func newNetwork() (*network, error) {
	host, hostErr := wire.NewNamespace()
	world, worldErr := wire.NewNamespace()
	if err := errors.Join(hostErr, worldErr); err != nil {
		return nil, err
	}
	n := &network{host, world}
	err := host.Connect("eth0", world, "eth0")
	for gateway, bits := range map[string]int{"10.0.0.2": 24, "fd00::2": 64} {
		address := netip.MustParseAddr(gateway)
		err = errors.Join(err,
			world.AddAddress("eth0", netip.PrefixFrom(address, bits)),
			host.AddAddress("eth0", netip.PrefixFrom(hostAddress(address), bits)),
			host.AddGateway(address))
	}
	_, echoErr := host.Echo(web())
	firewallErr := host.Do(func() error {
		_, err := new(nftables.Conn).ListTables()
		return err
	})
	if err := errors.Join(err, echoErr, firewallErr); err != nil {
		return nil, err
	}
	for _, visitor := range []string{insiderV4, outsiderV4, insiderV6, outsiderV6} {
		if err := n.welcome(netip.MustParseAddr(visitor)); err != nil {
			return nil, err
		}
	}
	return n, nil
}

// welcome adds a visitor and waits until it can connect, so that only the
// firewall can be what stops it later.
func (n *network) welcome(visitor netip.Addr) error {
	if err := n.world.AddAddress("eth0", netip.PrefixFrom(visitor, visitor.BitLen())); err != nil {
		return err
	}
	for start := time.Now(); n.connect(visitor) != wire.Open; {
		if time.Since(start) > 10*time.Second {
			return fmt.Errorf("%s cannot connect even with no firewall", visitor)
		}
	}
	return nil
}

func (n *network) connect(from netip.Addr) wire.Result {
	return n.world.Probe(wire.Probe{From: from, To: hostAddress(from), Service: web()})
}
