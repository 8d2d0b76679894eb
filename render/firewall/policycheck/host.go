package policycheck

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"portcullis/render/firewall/route"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/policy"
)

// Host is what the warnings need to know of the machine's network.
type Host struct {
	Gateways, Resolvers, Subnets []Neighbour
	// Interfaces is nil if they could not be listed.
	Interfaces []string
	// Forwards is set if the kernel routes packets between interfaces, in either family.
	Forwards bool
}

// Neighbour is some addresses, and the interface that leads to them.
type Neighbour struct {
	Prefix    netip.Prefix
	Interface string
}

// ReadHost describes the caller's network namespace, and the resolvers that are set under
// root. It serves only for warnings, so it leaves out whatever it cannot read.
func ReadHost(root disk.Root) Host {
	links, _ := net.Interfaces()
	host := Host{Subnets: subnets(links)}
	for _, link := range links {
		host.Interfaces = append(host.Interfaces, link.Name)
	}
	// These are set aside for documentation, so only a default route leads to them.
	for _, far := range []string{"203.0.113.254", "2001:db8:ffff::fe"} {
		if way, _ := route.To(netip.MustParseAddr(far), netip.Addr{}); way.Gateway.IsValid() {
			host.Gateways = append(host.Gateways, Neighbour{single(way.Gateway), way.Interface})
		}
	}
	for _, resolver := range resolvers(root) {
		way, _ := route.To(resolver, netip.Addr{})
		host.Resolvers = append(host.Resolvers, Neighbour{single(resolver), way.Interface})
	}
	host.Forwards = route.Forwards(policy.IPv4) || route.Forwards(policy.IPv6)
	return host
}

func single(addr netip.Addr) netip.Prefix { return netip.PrefixFrom(addr, addr.BitLen()) }

func subnets(links []net.Interface) []Neighbour {
	var found []Neighbour
	for _, link := range links {
		for _, prefix := range route.Addresses(link) {
			if subnet := (Neighbour{prefix.Masked(), link.Name}); link.Flags&net.FlagUp != 0 &&
				prefix.Addr().IsGlobalUnicast() && !prefix.IsSingleIP() && !slices.Contains(found, subnet) {
				found = append(found, subnet)
			}
		}
	}
	return found
}

// resolvers returns the name servers on other machines, including those behind systemd-resolved's stub.
func resolvers(root disk.Root) []netip.Addr {
	var found []netip.Addr
	for _, path := range []string{"/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"} {
		text, _ := root.ReadFile(path)
		for line := range strings.Lines(string(text)) {
			words := append(strings.Fields(line), "", "")
			addr, err := netip.ParseAddr(words[1])
			if addr = addr.WithZone(""); words[0] == "nameserver" && err == nil && !addr.IsLoopback() && !slices.Contains(found, addr) {
				found = append(found, addr)
			}
		}
	}
	return found
}
