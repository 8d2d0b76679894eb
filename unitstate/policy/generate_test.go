package policy_test

import (
	"flag"
	"fmt"
	"net/netip"
	"os"
	"testing"

	"pgregory.net/rapid"

	"portcullis/unitstate/policy"
)

// TestMain seeds the property tests. Flags on the command line still win.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func oneOf[T any](t *rapid.T, values ...T) T { return rapid.SampledFrom(values).Draw(t, "choice") }

func some[T any](t *rapid.T, most int, draw func(*rapid.T) T) []T {
	values := rapid.SliceOfN(rapid.Custom(draw), 0, most).Draw(t, "values")
	if len(values) == 0 {
		return nil
	}
	return values
}

// drawAddr draws from a few small blocks, so that rules cross often. They take in both ends of each family.
func drawAddr(t *rapid.T) netip.Addr {
	addr := netip.MustParseAddr(oneOf(t, "10.0.0.0", "10.0.0.0", "10.0.0.0", "fd00::", "0.0.0.0", "255.255.255.248",
		"ffff:ffff:ffff:ffff:ffff:ffff:ffff:fff8"))
	for range rapid.IntRange(0, 7).Draw(t, "offset") {
		addr = addr.Next()
	}
	return addr
}

func drawPrefix(t *rapid.T) netip.Prefix {
	addr := drawAddr(t)
	return netip.PrefixFrom(addr, addr.BitLen()-oneOf(t, 0, 0, 1, 2, 3, addr.BitLen())).Masked()
}

func drawPort(t *rapid.T) uint16 {
	return oneOf[uint16](t, 1, 21, 22, 23, 24, 25, 26, 67, 68, 546, 547, 2222, 65534, 65535)
}

func drawPorts(t *rapid.T) policy.PortRange {
	from := drawPort(t)
	to := oneOf(t, from, drawPort(t))
	return policy.PortRange{From: min(from, to), To: max(from, to)}
}

func drawService(protocols ...policy.Protocol) func(*rapid.T) policy.Service {
	return func(t *rapid.T) policy.Service {
		service := policy.Service{Protocol: oneOf(t, protocols...)}
		if service.Protocol.HasPorts() {
			service.Ports = drawPorts(t)
		}
		return service
	}
}

// scattered returns addresses that cannot be merged, from the given offset in 11.0.0.0/8.
func scattered(offset, count int) []netip.Prefix {
	prefixes := make([]netip.Prefix, count)
	for i := range prefixes {
		n := 2 * (offset + i)
		prefixes[i] = netip.PrefixFrom(netip.AddrFrom4([4]byte{11, byte(n >> 16), byte(n >> 8), byte(n)}), 32)
	}
	return prefixes
}

// drawList draws a list that may be too large to be cut into boxes, alone or with another.
func drawList(t *rapid.T) *policy.List {
	n := rapid.IntRange(0, 99).Draw(t, "list")
	prefixes := append(some(t, 3, drawPrefix), drawPrefix(t))
	return &policy.List{File: fmt.Sprint("list", n), Prefixes: policy.SortPrefixes(append(prefixes, scattered(n*300, oneOf(t, 0, 150, 300))...))}
}

func drawRule(lists []*policy.List) func(*rapid.T) policy.Rule {
	hosts := func(t *rapid.T) policy.Hosts {
		hosts := policy.Hosts{Prefixes: some(t, 2, drawPrefix)}
		if len(lists) > 0 && oneOf(t, false, false, true) {
			hosts.Lists = some(t, 2, func(t *rapid.T) *policy.List { return oneOf(t, lists...) })
		}
		return hosts
	}
	return func(t *rapid.T) policy.Rule {
		rule := policy.Rule{
			Name:      oneOf(t, "", "a", "b", "c"),
			Action:    oneOf(t, policy.Allow, policy.Allow, policy.Deny, policy.Reject),
			Direction: oneOf(t, policy.In, policy.In, policy.In, policy.Out, policy.Forward),
			Protocol:  oneOf(t, policy.TCP, policy.TCP, policy.AnyProtocol, policy.UDP, policy.SCTP, policy.ICMP, policy.ICMPv6, "gre"),
			Except:    some(t, oneOf(t, 0, 0, 2), drawPrefix),
		}
		var local policy.Hosts
		if oneOf(t, false, false, false, true) {
			local = hosts(t)
		}
		rule.Source, rule.Destination = hosts(t), local
		switch rule.Direction {
		case policy.Out:
			rule.Source, rule.Destination = local, rule.Source
			rule.Destination.Names = oneOf(t, nil, []string{"known.test"}, []string{"unknown.test"})
			rule.Egress = oneOf(t, "", "", "eth0", "eth*")
		case policy.Forward:
			rule.Ingress, rule.Egress = oneOf(t, "", "eth0", "eth1"), oneOf(t, "", "eth0", "eth1")
		case policy.In:
			rule.Ingress = oneOf(t, "", "", "eth0", "eth*")
		}
		if rule.Protocol.HasPorts() {
			rule.Ports = some(t, 2, drawPorts)
		} else if rule.Protocol != "gre" {
			rule.ICMPTypes = oneOf(t, nil, []policy.ICMPType{policy.EchoRequest}, []policy.ICMPType{"packet-too-big"})
		}
		return rule
	}
}

func drawInput(t *rapid.T) policy.Input {
	unitRange := func(t *rapid.T) policy.UnitRange {
		sources := append(some(t, 2, drawPrefix), scattered(0, oneOf(t, 0, 0, 4, 9))...) // with enough, the range is in a group
		return policy.UnitRange{Unit: oneOf(t, "u/0", "u/1"), Service: drawService(policy.TCP, policy.UDP, policy.ICMP)(t), Sources: sources}
	}
	exposed := some(t, 4, unitRange)
	return policy.Input{
		Policy: &policy.Policy{
			DenyIn:  oneOf(t, false, true),
			DenyOut: oneOf(t, false, true),
			Trusted: policy.Hosts{Prefixes: some(t, 1, drawPrefix), Spaces: oneOf(t, nil, []string{"inner"}, []string{"empty"})},
			Ports:   some(t, 2, drawService(policy.TCP, policy.AnyProtocol, policy.SCTP, policy.ICMP)),
			Rules:   some(t, 30, drawRule(some(t, 3, drawList))),
		},
		Bindings: policy.Bindings{
			Spaces: map[string][]netip.Prefix{"inner": some(t, 2, drawPrefix)},
			Names:  map[string][]netip.Addr{"known.test": some(t, 2, drawAddr)},
		},
		Units: policy.Units{Exposed: exposed, Guarded: append(some(t, 2, unitRange), exposed...), SSHPorts: oneOf(t, nil, []uint16{2222})},
	}
}

func drawPacket(t *rapid.T) policy.Packet {
	packet := policy.Packet{
		Direction: oneOf(t, policy.In, policy.In, policy.Out, policy.Forward),
		Remote:    drawAddr(t),
		Local:     drawAddr(t),
		Protocol:  oneOf(t, policy.TCP, policy.TCP, policy.UDP, policy.SCTP, policy.ICMP, "gre"),
	}
	if packet.Local.Is4() != packet.Remote.Is4() {
		packet.Local = packet.Remote
	}
	if packet.Protocol.HasPorts() {
		packet.Port = drawPort(t)
	}
	if packet.Direction != policy.Out {
		packet.Ingress = oneOf(t, "eth0", "eth1", "br0")
	}
	if packet.Direction != policy.In {
		packet.Egress = oneOf(t, "eth0", "eth1", "br0")
	}
	return packet
}

// drawPackets draws many packets from one number, which keeps a failure's log short.
func drawPackets(t *rapid.T) []policy.Packet {
	return rapid.SliceOfN(rapid.Custom(drawPacket), 100, 100).Example(rapid.IntRange(0, 1000).Draw(t, "packets"))
}
