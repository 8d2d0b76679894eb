package route

import (
	"encoding/binary"
	"net"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"portcullis/render/firewall/kernel"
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
	link, err := net.InterfaceByName(name)
	if err != nil {
		return false
	}
	listing, _ := syscall.NetlinkRIB(unix.RTM_GETLINK, unix.AF_UNSPEC)
	messages, _ := syscall.ParseNetlinkMessage(listing)
	for _, m := range messages {
		const indexOffset = 4 // in struct ifinfomsg
		if m.Header.Type == unix.RTM_NEWLINK && int(binary.NativeEndian.Uint32(m.Data[indexOffset:])) == link.Index {
			return kernel.Attrs(m.Data[unix.SizeofIfInfomsg:]).Get(unix.IFLA_LINKINFO).Text(unix.IFLA_INFO_KIND) == "bridge"
		}
	}
	return false
}
