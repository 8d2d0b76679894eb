package nftables

import "portcullis/unitstate/policy"

// view is one way of judging a packet: by the rules of a direction, applied to
// some of the packet's fields. Each view has its own chains, whose names begin with the view's.
type view struct {
	name                string
	direction           policy.Direction
	source, destination func(policy.Family) field
	port                func(policy.Protocol) field
}

const (
	in       = string(policy.In)
	out      = string(policy.Out)
	forward  = string(policy.Forward)
	original = "in_original"
)

func inbound() view { return view{in, policy.In, source, destination, destinationPort} }

// beforeDNAT sees a translated packet as it arrived.
func beforeDNAT() view { return view{original, policy.In, source, originalDestination, originalPort} }

func outbound() view  { return view{out, policy.Out, source, destination, destinationPort} }
func forwarded() view { return view{forward, policy.Forward, source, destination, destinationPort} }

func views() []view { return []view{inbound(), beforeDNAT(), outbound(), forwarded()} }

// sides returns the fields that hold the remote and the local address.
func (v view) sides(family policy.Family) (remote, local field) {
	if v.direction == policy.Out {
		return v.destination(family), v.source(family)
	}
	return v.source(family), v.destination(family)
}

// facing returns the interface that leads to the remote address.
func (v view) facing() side {
	if v.direction == policy.Out {
		return egress()
	}
	return ingress()
}

// The endings of the names of a view's chains.
const (
	// The policy half fills these.
	denyRules    = "_deny"
	allowRules   = "_allow"
	defaultRules = "_default"
	logDenied    = "_log_denied"
	logClosed    = "_log_closed"
	counting     = "_count_" // by named rule
	countDenied  = counting + "denied"
	countAllowed = counting + "allowed"

	// These hold the units' rules, and what is never closed.
	admitRules = "_admit"
	closeRules = "_close"

	// These count a verdict and give it.
	denied   = "_denied"
	rejected = "_rejected"
	allowed  = "_allowed"
	closed   = "_closed"
)

// verdictChain is the chain that gives a verdict, and that verdict's name in reports.
type verdictChain struct{ ending, verdict string }

func (v view) verdictChains() []verdictChain {
	chains := []verdictChain{{denied, "deny"}, {rejected, "reject"}, {allowed, "allow"}}
	if v.direction == policy.Forward {
		return chains
	}
	return append(chains, verdictChain{closed, "closed"})
}

func families() []policy.Family { return []policy.Family{policy.IPv4, policy.IPv6} }
