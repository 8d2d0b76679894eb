package policy

import (
	"cmp"
	"net/netip"
	"slices"

	"go4.org/netipx"
)

// sshPort is never closed, whatever sshd is thought to listen on.
const sshPort = 22

// Units is what the machine's units ask of the firewall.
type Units struct {
	// Exposed lists the open ranges, each with the sources that may reach it.
	Exposed []UnitRange
	// Guarded lists the ranges that are closed to whoever is not allowed: those
	// open now, and those open earlier and not released. Sources is not read.
	Guarded []UnitRange
	// SSHPorts are the TCP ports that sshd listens on. Like port 22, they are never closed.
	SSHPorts []uint16
	// Spared lists the other connections that are never closed.
	Spared []Spared
}

// UnitRange is a TCP or UDP range of a unit's, or its ICMP, which means echo requests.
type UnitRange struct {
	Unit    string
	Service Service
	Sources []netip.Prefix // none means nobody
	// Relation names the relation that lets the sources in, if exposure does not.
	Relation string
}

// UnitSets is the units' half of what a firewall enforces: see [Sets]. But for its
// Groups it has a fixed shape, so that most changes to it change set elements alone.
// Every slice of ranges or boxes is sorted and disjoint. Ranges that only touch stay
// apart, so that opening a port adds elements and removes none.
type UnitSets struct {
	IPv4, IPv6             Exposed
	Groups                 []SourceGroup // in a repeatable order
	GuardedTCP, GuardedUDP []PortRange
	GuardedEcho            bool
	SSH                    []PortRange // single TCP ports, 22 among them
	Spared                 []Spared
}

// Exposed holds the sources of one family that may reach the units' ranges, other than those in groups.
type Exposed struct {
	TCP, UDP []Box
	Echo     []netipx.IPRange
}

// SourceGroup is the ports that are exposed to one set of sources, where either are many. As
// boxes they would take an element for each pair of a source and a port, and the time that the
// kernel takes to delete one box grows with their number: 10 ms among 1,000.
type SourceGroup struct {
	Family   Family
	Protocol Protocol // TCP or UDP
	Sources  *AddressSet
	Ports    []PortRange
}

// Boxes serve a machine with no more than mostBoxedPorts ranges, for
// those whose sources come to no more than mostBoxedSources ranges of addresses.
const mostBoxedPorts, mostBoxedSources = 128, 4

// CompileUnits returns the units' sets. Exposed ranges may overlap.
func CompileUnits(units Units) UnitSets {
	groups4, rest4 := groupBySources(IPv4, units.Exposed)
	groups6, rest6 := groupBySources(IPv6, units.Exposed)
	sets := UnitSets{
		IPv4:   exposedTo(IPv4, rest4),
		IPv6:   exposedTo(IPv6, rest6),
		Groups: append(groups4, groups6...),
		SSH:    sshRanges(units.SSHPorts),
		Spared: units.Spared,
	}
	for _, guarded := range units.Guarded {
		switch guarded.Service.Protocol {
		case TCP:
			sets.GuardedTCP = append(sets.GuardedTCP, guarded.Service.Ports)
		case UDP:
			sets.GuardedUDP = append(sets.GuardedUDP, guarded.Service.Ports)
		case ICMP:
			sets.GuardedEcho = true
		default: // no unit can open any other
		}
	}
	sets.GuardedTCP = cutAtOpen(mergePorts(sets.GuardedTCP), TCP, units.Exposed)
	sets.GuardedUDP = cutAtOpen(mergePorts(sets.GuardedUDP), UDP, units.Exposed)
	return sets
}

// cutAtOpen cuts sorted, disjoint ranges wherever an open range begins or ends.
// A port that is opened next to another then adds an element and replaces none,
// and the kernel makes whoever deletes one wait several milliseconds.
func cutAtOpen(guarded []PortRange, protocol Protocol, open []UnitRange) []PortRange {
	starts := make([]int, 0, 2*len(open))
	for _, r := range open {
		if r.Service.Protocol == protocol {
			starts = append(starts, int(r.Service.Ports.From), int(r.Service.Ports.To)+1)
		}
	}
	slices.Sort(starts)
	var pieces []PortRange
	for _, r := range guarded {
		for ; len(starts) > 0 && starts[0] <= int(r.To); starts = starts[1:] {
			if start := uint16(starts[0]); start > r.From {
				pieces, r.From = append(pieces, PortRange{r.From, start - 1}), start
			}
		}
		pieces = append(pieces, r)
	}
	return pieces
}

func sshRanges(ports []uint16) []PortRange {
	ranges := []PortRange{{sshPort, sshPort}}
	for _, port := range ports {
		ranges = append(ranges, PortRange{port, port})
	}
	return mergePorts(ranges)
}

// groupBySources gathers the ranges that boxes do not serve in a family, and returns the others as they are.
func groupBySources(family Family, exposed []UnitRange) (groups []SourceGroup, rest []UnitRange) {
	few := mostBoxedSources
	if len(exposed) > mostBoxedPorts {
		few = 0
	}
	hasMany := func(r UnitRange) bool { return len(r.Sources) > few && r.Service.Protocol != ICMP }
	if !slices.ContainsFunc(exposed, hasMany) {
		return nil, exposed
	}
	var last []netip.Prefix
	var sources *AddressSet // of last; nil if they come to few
	for _, r := range exposed {
		if hasMany(r) && !slices.Equal(r.Sources, last) {
			last, sources = r.Sources, nil
			if ranges := family.ranges(last); len(ranges) > few {
				sources = newAddressSet(ranges)
			}
		}
		if !hasMany(r) || sources == nil {
			rest = append(rest, r)
			continue
		}
		group := SourceGroup{Family: family, Protocol: r.Service.Protocol, Sources: sources}
		i, found := slices.BinarySearchFunc(groups, group, func(a, b SourceGroup) int {
			return cmp.Or(cmp.Compare(a.Sources.ID, b.Sources.ID), cmp.Compare(a.Protocol, b.Protocol))
		})
		if !found {
			groups = slices.Insert(groups, i, group)
		}
		groups[i].Ports = append(groups[i].Ports, r.Service.Ports)
	}
	for i := range groups {
		groups[i].Ports = mergePorts(groups[i].Ports)
	}
	return groups, rest
}

func exposedTo(family Family, exposed []UnitRange) Exposed {
	var echo []netip.Prefix
	for _, r := range exposed {
		if r.Service.Protocol == ICMP {
			echo = append(echo, r.Sources...)
		}
	}
	return Exposed{
		TCP:  sweep(family, TCP, exposed),
		UDP:  sweep(family, UDP, exposed),
		Echo: family.ranges(echo),
	}
}

// sweep walks up the ports, and makes boxes for each stretch over which the same ranges are open.
func sweep(family Family, protocol Protocol, exposed []UnitRange) []Box {
	var waiting, open []*UnitRange
	for i := range exposed {
		if exposed[i].Service.Protocol == protocol {
			waiting = append(waiting, &exposed[i])
		}
	}
	slices.SortFunc(waiting, func(a, b *UnitRange) int { return a.Service.Ports.Compare(b.Service.Ports) })

	boxes := slices.Grow([]Box(nil), len(waiting))
	var sources, last []netip.Prefix
	var ranges []netipx.IPRange // of last
	for stretch := (PortRange{}); len(waiting)+len(open) > 0; stretch.From = stretch.To + 1 {
		if len(open) == 0 {
			stretch.From = waiting[0].Service.Ports.From
		}
		for len(waiting) > 0 && waiting[0].Service.Ports.From == stretch.From {
			open, waiting = append(open, waiting[0]), waiting[1:]
		}
		stretch.To, sources = open[0].Service.Ports.To, sources[:0]
		for _, r := range open {
			stretch.To, sources = min(stretch.To, r.Service.Ports.To), append(sources, r.Sources...)
		}
		if len(waiting) > 0 {
			stretch.To = min(stretch.To, waiting[0].Service.Ports.From-1)
		}
		if !slices.Equal(sources, last) {
			last = append(last[:0], sources...)
			ranges = family.ranges(sources)
		}
		boxes = appendBoxes(boxes, ranges, stretch)
		open = slices.DeleteFunc(open, func(r *UnitRange) bool { return r.Service.Ports.To == stretch.To })
	}
	return boxes
}
