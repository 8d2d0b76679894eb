package policy

import (
	"cmp"
	"net/netip"
)

// Spared is a kind of TCP connection that the host must not lose. As with SSH,
// it is never closed, though a deny rule still shuts it.
type Spared struct {
	Direction Direction  // In or Out
	Remote    netip.Addr // zero for any address
	Port      uint16     // the destination port
	What      string     // such as "Juju's API"
}

// Compare orders them by direction, port and address.
func (s Spared) Compare(other Spared) int {
	return cmp.Or(cmp.Compare(s.Direction, other.Direction), cmp.Compare(s.Port, other.Port), s.Remote.Compare(other.Remote))
}

func (s Spared) covers(packet Packet) bool {
	return packet.Direction == s.Direction && packet.Protocol == TCP && packet.Port == s.Port &&
		(!s.Remote.IsValid() || s.Remote == packet.Remote)
}

// SparedBoxes returns the remote addresses and the ports that are spared in one
// direction and family, sorted and disjoint.
func (u UnitSets) SparedBoxes(direction Direction, family Family) []Box {
	var ranges []UnitRange
	for _, s := range u.Spared {
		remote := family.Everything()
		if s.Remote.IsValid() {
			remote = netip.PrefixFrom(s.Remote, s.Remote.BitLen())
		}
		if s.Direction == direction {
			ranges = append(ranges, UnitRange{Service: Service{TCP, PortRange{s.Port, s.Port}}, Sources: []netip.Prefix{remote}})
		}
	}
	return exposedTo(family, ranges).TCP
}
