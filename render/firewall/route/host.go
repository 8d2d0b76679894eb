package route

import (
	"net"
	"net/netip"
	"os"
	"strings"

	"github.com/vishvananda/netlink"

	"portcullis/unitstate/policy"
)

// Forwards reports whether the host routes others' packets of a family.
func Forwards(family policy.Family) bool {
	setting := "ipv4/ip_forward"
	if family == policy.IPv6 {
		setting = "ipv6/conf/all/forwarding"
	}
	return isOn(setting)
}

// FiltersBridges reports whether br_netfilter shows a family's bridged packets to the firewall.
func FiltersBridges(family policy.Family) bool {
	if family == policy.IPv6 {
		return isOn("bridge/bridge-nf-call-ip6tables")
	}
	return isOn("bridge/bridge-nf-call-iptables")
}

func isOn(setting string) bool {
	value, _ := os.ReadFile("/proc/sys/net/" + setting) // it is missing if its module is not loaded
	return strings.HasPrefix(string(value), "1")
}

// IsBridge reports whether an interface is known to be a bridge. It does not look
// in /sys, which may show another network namespace.
func IsBridge(name string) bool {
	link, err := netlink.LinkByName(name)
	return err == nil && link.Type() == "bridge"
}

// Addresses returns an interface's addresses, each with the length of its subnet. It returns none if they cannot be read.
func Addresses(link net.Interface) []netip.Prefix {
	assigned, _ := link.Addrs()
	var prefixes []netip.Prefix
	for _, address := range assigned {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}
