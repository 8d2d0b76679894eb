package policy

import (
	"fmt"
	"net/netip"
	"slices"

	"portcullis/unitstate/jujumodel"
)

// The names of the rules that a Model adds.
const (
	modelName      = "model"
	containersName = "containers"
)

// Model is the machines of a Juju model that the host follows.
type Model struct {
	Name  string
	Hosts []jujumodel.Host
}

// AddTo returns p with what a cloud's firewall would add: the trusted machines
// reach everything, and whatever nothing allows is closed. It does not change p.
func (m *Model) AddTo(p *Policy) *Policy {
	var trusted []netip.Prefix
	for _, host := range m.Hosts {
		for _, addr := range host.Addresses {
			if host.Trusted {
				trusted = append(trusted, netip.PrefixFrom(addr, addr.BitLen()))
			}
		}
	}
	with := *p
	with.DenyIn, with.Rules = true, slices.Clip(p.Rules)
	if len(trusted) > 0 { // a rule with no source would let everyone in
		with.Rules = append(with.Rules, Rule{Name: modelName, Action: Allow, Direction: In, Source: Hosts{Prefixes: SortPrefixes(trusted)}})
	}
	// A new container gets its address and its DNS from the host, before the model has heard of it.
	const dns, dhcp4, dhcp6 = 53, 67, 547
	for _, bridge := range []string{"lxdbr0", "fan-*"} {
		with.Rules = append(with.Rules,
			Rule{Name: containersName, Action: Allow, Direction: In, Ingress: bridge, Protocol: UDP, Ports: []PortRange{{dns, dns}, {dhcp4, dhcp4}, {dhcp6, dhcp6}}},
			Rule{Name: containersName, Action: Allow, Direction: In, Ingress: bridge, Protocol: TCP, Ports: []PortRange{{dns, dns}}})
	}
	return &with
}

// FromModel reports whether a Model added the rule. Those of the operator have an origin.
func (r *Rule) FromModel() bool {
	return r.Origin == Origin{} && (r.Name == modelName || r.Name == containersName)
}

// ByAddress returns the machine at each address: a trusted one, if several share it. m may be nil.
func (m *Model) ByAddress() map[netip.Addr]jujumodel.Host {
	if m == nil {
		return nil
	}
	at := make(map[netip.Addr]jujumodel.Host, len(m.Hosts))
	for _, host := range m.Hosts {
		for _, addr := range host.Addresses {
			if other, shared := at[addr]; !shared || host.Trusted && !other.Trusted {
				at[addr] = host
			}
		}
	}
	return at
}

// describe puts the explanation of an inbound packet in the model's terms. m may be nil.
func (m *Model) describe(packet Packet, e Explanation) Explanation {
	if m == nil || packet.Direction != In {
		return e
	}
	host, inModel := m.ByAddress()[packet.Remote.Unmap().WithZone("")]
	if e.Verdict == Closed && e.Rule == defaultName {
		e.Reason = fmt.Sprintf("no unit of model %q has this port open here, and no rule allows it", m.Name)
	}
	switch {
	case !inModel:
	case e.Verdict == Allowed && e.Rule == modelName && e.Origin == Origin{}:
		e.Rule, e.Reason = "machine "+host.ID, fmt.Sprintf("the source is %s of model %q, which is trusted", host, m.Name)
	case e.Verdict == Closed:
		e.Reason += fmt.Sprintf("; the source is %s, which has no unit related to one here", host)
	default:
		e.Reason += fmt.Sprintf("; the source is %s", host)
	}
	return e
}
