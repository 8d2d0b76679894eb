package wire

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"
)

// Connect lays a cable from a new interface in ns to a new one in peer.
func (ns *Namespace) Connect(name string, peer *Namespace, peerName string) error {
	err := ns.Do(func() error {
		cable := netlink.NewVeth(netlink.NewLinkAttrs())
		cable.Name, cable.PeerName, cable.PeerNamespace = name, peerName, netlink.NsFd(peer.file.Fd())
		if err := netlink.LinkAdd(cable); err != nil {
			return fmt.Errorf("cannot add interface %q: %w", name, err)
		}
		return linkUp(name)
	})
	if err != nil {
		return err
	}
	return peer.Do(func() error { return linkUp(peerName) })
}

// Disconnect removes an interface, and with it the other end of its cable.
func (ns *Namespace) Disconnect(name string) error {
	return ns.onLink(name, netlink.LinkDel)
}

// AddBridge adds an interface that is also a switch for the cables that Join it.
func (ns *Namespace) AddBridge(name string) error {
	return ns.Do(func() error {
		bridge := &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs(), MulticastSnooping: new(bool)}
		// Without an address of its own, a bridge's changes as cables come and go.
		bridge.Name, bridge.HardwareAddr = name, net.HardwareAddr{2, 0, 0, 0, 0, 1}
		if err := netlink.LinkAdd(bridge); err != nil {
			return fmt.Errorf("cannot add bridge %q: %w", name, err)
		}
		return linkUp(name)
	})
}

// Join plugs an interface into a bridge.
func (ns *Namespace) Join(name, bridge string) error {
	return ns.onLink(name, func(link netlink.Link) error {
		master, err := netlink.LinkByName(bridge)
		if err != nil {
			return err
		}
		return netlink.LinkSetMaster(link, master)
	})
}

// AddAddress gives an interface an address, and returns once it can be used.
// Adding it again changes nothing.
func (ns *Namespace) AddAddress(name string, address netip.Prefix) error {
	return ns.onLink(name, func(link netlink.Link) error {
		ipNet := netipx.PrefixIPNet(address)
		err := netlink.AddrAdd(link, &netlink.Addr{IPNet: ipNet, Flags: unix.IFA_F_NODAD})
		if err != nil && !errors.Is(err, unix.EEXIST) {
			return fmt.Errorf("cannot add %s: %w", address, err)
		}
		// The kernel routes a new IPv6 address to itself a moment later.
		for start := time.Now(); time.Since(start) < 30*time.Second; time.Sleep(time.Millisecond) {
			if routes, _ := netlink.RouteGet(ipNet.IP); len(routes) > 0 && routes[0].Type == unix.RTN_LOCAL {
				return nil
			}
		}
		return fmt.Errorf("%s never became usable", address)
	})
}

// AddRoute sends packets for a destination to a gateway.
func (ns *Namespace) AddRoute(destination netip.Prefix, gateway netip.Addr) error {
	return ns.Do(func() error {
		route := &netlink.Route{Dst: netipx.PrefixIPNet(destination), Gw: gateway.AsSlice()}
		if err := netlink.RouteReplace(route); err != nil {
			return fmt.Errorf("cannot route %s via %s: %w", destination, gateway, err)
		}
		return nil
	})
}

// AddGateway sends to a gateway every packet of its family that has no other route.
func (ns *Namespace) AddGateway(gateway netip.Addr) error {
	return ns.AddRoute(netip.PrefixFrom(gateway, 0).Masked(), gateway)
}

// ForgetNeighbours empties an interface's ARP and neighbour discovery caches.
func (ns *Namespace) ForgetNeighbours(name string) error {
	return ns.onLink(name, func(link netlink.Link) error {
		neighbours, err := netlink.NeighList(link.Attrs().Index, netlink.FAMILY_ALL)
		for i := range neighbours {
			_ = netlink.NeighDel(&neighbours[i]) // It may have expired since.
		}
		return err
	})
}

func (ns *Namespace) onLink(name string, f func(netlink.Link) error) error {
	return ns.Do(func() error { return onLink(name, f) })
}

func linkUp(name string) error { return onLink(name, netlink.LinkSetUp) }

func onLink(name string, f func(netlink.Link) error) error {
	link, err := netlink.LinkByName(name)
	if err == nil {
		err = f(link)
	}
	if err != nil {
		return fmt.Errorf("interface %q: %w", name, err)
	}
	return nil
}
