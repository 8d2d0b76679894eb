package firewall

import (
	"slices"

	"portcullis/unitstate/policy"
)

// Question is a packet to explain.
type Question struct {
	policy.Packet
	// Directed is set if the operator gave the direction. If not, the policy, and
	// the host's addresses and routes, may correct it.
	Directed bool
	// OrProtocol is set if the port was given as a bare number, which is also that protocol's.
	OrProtocol policy.Protocol
}

// readBy settles what a question leaves open by what the policy's rules name, and warns of each guess.
func (q Question) readBy(p *policy.Policy, warn func(format string, args ...any)) Question {
	hasRule := func(test func(policy.Rule) bool) bool { return slices.ContainsFunc(p.Rules, test) }
	if other := q.OrProtocol; !other.HasPorts() && (slices.Contains(p.Ports, policy.Service{Protocol: other}) ||
		hasRule(func(r policy.Rule) bool { return r.Protocol == other })) {
		warn("%d is taken for protocol %s, which the policy names; for the port, write %[1]d/tcp", q.Port, other)
		q.Protocol, q.Port = other, 0
	}
	if q.Directed || q.Direction != policy.Forward || q.Ingress != "" && q.Egress != "" {
		return q
	}
	switch {
	case q.Ingress != "" && (!q.Local.IsValid() || isOwn(q.Local)) &&
		hasRule(func(r policy.Rule) bool { return r.Direction == policy.In && r.Ingress != "" }):
		q.Direction = policy.In
	case q.Egress != "" && q.Local.IsValid() && isOwn(q.Remote) &&
		hasRule(func(r policy.Rule) bool { return r.Direction == policy.Out && r.Egress != "" }):
		q.Direction, q.Remote, q.Local = policy.Out, q.Local, q.Remote
	default:
		warn("the packet is taken to be forwarded; for one to or from this host, add --direction in or out")
	}
	return q
}
