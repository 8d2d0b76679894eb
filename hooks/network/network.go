// Package network says which address this machine has, in the form of Juju's
// network-get. It reads the kernel's tables, and sends nothing.
package network

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"slices"

	"portcullis/render/firewall/route"
)

// Info is the answer of network-get.
type Info struct {
	BindAddresses    []Interface `json:"bind-addresses" yaml:"bind-addresses"`
	EgressSubnets    []string    `json:"egress-subnets" yaml:"egress-subnets"`
	IngressAddresses []string    `json:"ingress-addresses" yaml:"ingress-addresses"`
}

// Interface is a network interface with its addresses.
type Interface struct {
	MAC       string    `json:"mac-address" yaml:"mac-address"`
	Name      string    `json:"interface-name" yaml:"interface-name"`
	Addresses []Address `json:"addresses" yaml:"addresses"`
	// Juju also gives both under the names of its older releases, which charms read.
	OldMAC  string `json:"macaddress" yaml:"macaddress"`
	OldName string `json:"interfacename" yaml:"interfacename"`
}

// Address is one address of an interface, with its network.
type Address struct {
	Hostname string `json:"hostname" yaml:"hostname"`
	Value    string `json:"value" yaml:"value"`
	CIDR     string `json:"cidr" yaml:"cidr"`
	OldValue string `json:"address" yaml:"address"`
}

// Address returns the address that others should use.
func (i Info) Address() string { return i.IngressAddresses[0] }

// Primary describes the interface that has the default route; failing that the
// first that has an address, and loopback last of all. IPv4 comes first.
func Primary() (Info, error) {
	all, err := net.Interfaces()
	if err != nil {
		return Info{}, err
	}
	routed := route.DefaultInterface()
	rank := func(i net.Interface) int {
		switch {
		case i.Name == routed:
			return 0
		case i.Flags&net.FlagLoopback == 0:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(all, func(a, b net.Interface) int { return rank(a) - rank(b) })
	for _, candidate := range all {
		if addresses := usable(candidate); len(addresses) > 0 {
			return describe(candidate, addresses), nil
		}
	}
	return Info{}, errors.New("this machine has no address; bring a network interface up")
}

// PrimaryAddress returns the Address of Primary, or "" if the machine has none.
func PrimaryAddress() string {
	info, err := Primary()
	if err != nil {
		return ""
	}
	return info.Address()
}

func usable(i net.Interface) []netip.Prefix {
	if i.Flags&net.FlagUp == 0 {
		return nil
	}
	found := slices.DeleteFunc(route.Addresses(i), func(p netip.Prefix) bool { return p.Addr().IsLinkLocalUnicast() })
	slices.SortStableFunc(found, func(a, b netip.Prefix) int { return cmp.Compare(a.Addr().BitLen(), b.Addr().BitLen()) })
	return found
}

func describe(i net.Interface, addresses []netip.Prefix) Info {
	mac, first := i.HardwareAddr.String(), addresses[0].Addr()
	bound := Interface{MAC: mac, OldMAC: mac, Name: i.Name, OldName: i.Name}
	info := Info{EgressSubnets: []string{netip.PrefixFrom(first, first.BitLen()).String()}}
	for _, p := range addresses {
		value := p.Addr().String()
		bound.Addresses = append(bound.Addresses, Address{Value: value, OldValue: value, CIDR: p.Masked().String()})
		info.IngressAddresses = append(info.IngressAddresses, value)
	}
	info.BindAddresses = []Interface{bound}
	return info
}
