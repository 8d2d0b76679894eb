package lockout

import (
	"cmp"
	"context"
	"iter"
	"net/netip"
	"slices"

	"go4.org/netipx"

	"portcullis/render/firewall/trace"
	"portcullis/unitstate/policy"
)

// Overruled is an allow of the front end's that our table shuts, for some packets at least.
type Overruled struct {
	FrontEnd string `json:"front-end" yaml:"front-end"`
	// Allow is the front end's rule.
	Allow string `json:"allow" yaml:"allow"`
	// Packet is an example, such as "80/tcp from 10.1.1.1".
	Packet string `json:"packet" yaml:"packet"`
	// Verdict and Rule are ours, as "firewall explain" gives them.
	Verdict policy.Verdict `json:"verdict" yaml:"verdict"`
	Rule    string         `json:"rule" yaml:"rule"`
}

// mostSamples bounds the addresses, and the ports, at which one allow is tried.
const mostSamples = 32

// FindOverruled tries each of the front end's allows at the addresses and ports
// where our verdict may change.
func FindOverruled(ctx context.Context, frontEnd FrontEnd, in policy.Input) []Overruled {
	// A blocklist takes a little from every rule that is open to all, and is meant to.
	narrowed, unlisted := *in.Policy, in
	narrowed.Rules, unlisted.Policy = slices.DeleteFunc(slices.Clone(in.Policy.Rules), isBlocklist), &narrowed

	var found []Overruled
	for _, allow := range frontEnd.Rules(ctx) {
		ours := in
		if remote, _ := allow.sides(); remote.Bits() <= 0 {
			ours = unlisted
		}
		// One rule of the admin's may come several times, for each family or port.
		if !allow.Allows || slices.ContainsFunc(found, func(o Overruled) bool { return o.Allow == allow.Text }) {
			continue
		}
		for packet := range allow.samples(ours) {
			if e := ours.Explain(packet); !e.Verdict.Passes() {
				found = append(found, Overruled{frontEnd.Name(), allow.Text, trace.Describe(packet), e.Verdict, e.Rule})
				break
			}
		}
	}
	return found
}

// isBlocklist reports whether a rule shuts some hosts out of everything.
func isBlocklist(rule policy.Rule) bool {
	remote, _ := rule.Sides()
	everyone := remote.IsZero() || slices.ContainsFunc(remote.Prefixes, func(p netip.Prefix) bool { return p.Bits() == 0 })
	return rule.Action != policy.Allow && len(rule.Ports) == 0 && !everyone
}

func (r Rule) sides() (remote, local netip.Prefix) {
	if r.Direction == policy.Out {
		return r.Destination, r.Source
	}
	return r.Source, r.Destination
}

// samples yields packets that the rule matches.
func (r Rule) samples(in policy.Input) iter.Seq[policy.Packet] {
	protocols := []policy.Protocol{r.Protocol}
	if r.Protocol == policy.AnyProtocol {
		protocols = []policy.Protocol{policy.TCP, policy.UDP}
	}
	ports := []uint16{0}
	if r.Protocol.HasPorts() {
		ports = r.samplePorts(in)
	}
	_, local := r.sides()
	return func(yield func(policy.Packet) bool) {
		for _, address := range r.sampleAddresses(in) {
			packet := policy.Packet{Direction: r.Direction, Remote: address, Ingress: r.Ingress, Egress: r.Egress}
			if local.Bits() > 0 || r.Direction == policy.Forward {
				packet.Local = typical(cmp.Or(local, policy.FamilyOf(address).Everything()))
			}
			for _, packet.Protocol = range protocols {
				for _, packet.Port = range ports {
					if !yield(packet) {
						return
					}
				}
			}
		}
	}
}

// samplePorts returns the rule's ports at which a range of ours, or of its own, begins or has just ended.
func (r Rule) samplePorts(in policy.Input) []uint16 {
	var ranges []policy.PortRange
	for _, guarded := range in.Units.Guarded {
		ranges = append(ranges, guarded.Service.Ports)
	}
	for i := range in.Policy.Rules {
		ranges = append(ranges, in.Policy.Rules[i].Ports...)
	}
	for _, service := range in.Policy.Ports {
		ranges = append(ranges, service.Ports)
	}
	var ports []uint16
	for _, span := range slices.Concat(r.Ports, []policy.PortRange{{From: 1, To: 22}}, ranges) {
		for _, port := range []uint16{span.From, span.To + 1} {
			if port != 0 && len(ports) < mostSamples && holdsPort(r.Ports, port) && !slices.Contains(ports, port) {
				ports = append(ports, port)
			}
		}
	}
	return ports
}

// sampleAddresses returns remote addresses of the rule's: a typical one, the last
// of a network, and one from each deny of ours that reaches into it.
func (r Rule) sampleAddresses(in policy.Input) []netip.Addr {
	remote, local := r.sides()
	var addresses []netip.Addr
	for _, family := range []policy.Family{policy.IPv4, policy.IPv6} {
		network := cmp.Or(remote, family.Everything())
		if policy.FamilyOf(network.Addr()) != family || local.IsValid() && policy.FamilyOf(local.Addr()) != family {
			continue
		}
		if addresses = append(addresses, typical(network)); network.Bits() > 0 {
			addresses = append(addresses, netipx.PrefixLastIP(network))
		}
		add := func(denied []netip.Prefix) {
			inside := func(p netip.Prefix) bool { return p.Bits() > network.Bits() && network.Contains(p.Addr()) }
			if i := slices.IndexFunc(denied, inside); i >= 0 && len(addresses) < mostSamples {
				addresses = append(addresses, typical(denied[i]))
			}
		}
		for i := range in.Policy.Rules {
			rule := &in.Policy.Rules[i]
			if rule.Action == policy.Allow || rule.Direction != r.Direction || !overlap(rule.Ports, r.Ports) {
				continue
			}
			denied, _ := rule.Sides()
			add(denied.Prefixes)
			for _, list := range denied.Lists {
				add(list.Prefixes)
			}
			for _, space := range denied.Spaces {
				add(in.Bindings.Spaces[space])
			}
		}
	}
	return addresses
}

// overlap takes no ranges to mean every port.
func overlap(a, b []policy.PortRange) bool {
	startsIn := func(starts, others []policy.PortRange) bool {
		return slices.ContainsFunc(starts, func(r policy.PortRange) bool { return holdsPort(others, r.From) })
	}
	return len(a) == 0 || startsIn(a, b) || startsIn(b, a)
}

// typical returns an address in a network that a host could have.
func typical(network netip.Prefix) netip.Addr {
	first := network.Addr()
	for _, address := range []netip.Addr{trace.Stranger(policy.FamilyOf(first)), first.Next()} {
		if network.Contains(address) {
			return address
		}
	}
	return first
}
