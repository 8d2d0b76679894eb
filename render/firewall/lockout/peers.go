package lockout

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"portcullis/render/firewall/route"
	"portcullis/render/firewall/sockets"
	"portcullis/render/firewall/trace"
	"portcullis/unitstate/policy"
)

// listedPeers is how many peers a message names before it counts the rest.
const listedPeers = 20

// shutOut is a peer that could connect before a change, and cannot after it.
type shutOut struct {
	sockets.Peer
	policy.Explanation
}

// refusable reports whether shutting the peer out may stop a change. Only a TCP
// connection that ends on this host may: the rest are warnings.
func (s shutOut) refusable() bool { return s.Protocol == string(policy.TCP) && !s.Forwarded }

// peersShutOut returns one connection for each peer and service.
func (c Change) peersShutOut() []shutOut {
	var found []shutOut
	seen := map[sockets.Peer]bool{}
	for _, peer := range c.Peers {
		peer.Remote = netip.AddrPortFrom(peer.Remote.Addr(), 0)
		if seen[peer] {
			continue
		}
		seen[peer] = true
		if after := explainPeer(c.After, peer); !after.Verdict.Passes() && explainPeer(c.Before, peer).Verdict.Passes() {
			found = append(found, shutOut{peer, after})
		}
	}
	return found
}

func (c Change) checkPeers() error {
	if !c.StartsEnforcing {
		return nil
	}
	peers := c.peersShutOut()
	if !slices.ContainsFunc(peers, shutOut.refusable) {
		return nil
	}
	return fmt.Errorf("this change would shut out peers that are connected now:\n%s; to shut them out, use --force", describePeers(peers))
}

// Warnings names the connected peers that the change shuts out, and the
// connections of Juju's that it denies. They are for a change that goes ahead.
func (c Change) Warnings() []string {
	var warnings []string
	if peers := c.peersShutOut(); len(peers) > 0 {
		warnings = append(warnings, "this change shuts out peers that are connected now:\n"+describePeers(peers))
	}
	if c.After == nil {
		return warnings
	}
	for _, need := range c.After.Units.Spared {
		packet := policy.Packet{Direction: need.Direction, Protocol: policy.TCP, Remote: need.Remote, Port: need.Port}
		if !need.Remote.IsValid() {
			continue
		}
		if after := explain(c.After, packet); !after.Verdict.Passes() && explain(c.Before, packet).Verdict.Passes() {
			warnings = append(warnings, fmt.Sprintf(`this change cuts off %s (%s), as %s; add %s to the rule's "except"`,
				need.What, trace.Describe(packet), cause(after), need.Remote))
		}
	}
	return warnings
}

// describePeers returns a line for each peer, and then one that says how to keep them.
func describePeers(peers []shutOut) string {
	var text strings.Builder
	var trustable []string // a deny rule beats "trusted", so only closed peers belong there
	for _, peer := range peers[:min(len(peers), listedPeers)] {
		from, via := peer.Remote.Addr().String(), ""
		if peer.Delivered.IsValid() {
			via = fmt.Sprintf(" (sent on to %s)", peer.Delivered)
		}
		fmt.Fprintf(&text, "  %s to %d/%s%s: %s\n", from, peer.Local.Port(), peer.Protocol, via, cause(peer.Explanation))
		if peer.Verdict == policy.Closed && !slices.Contains(trustable, from) {
			trustable = append(trustable, from)
		}
	}
	if more := len(peers) - listedPeers; more > 0 {
		fmt.Fprintf(&text, "  and %d more\n", more)
	}
	if len(trustable) == 0 {
		return text.String() + `to keep them, change the rules that deny them, which "trusted" does not override`
	}
	return text.String() + fmt.Sprintf(`to keep them, load a policy with "trusted: [%s]", or expose the ports to them`, strings.Join(trustable, ", "))
}

// explainPeer gives the verdict on making a peer's connection again.
func explainPeer(in *policy.Input, peer sockets.Peer) policy.Explanation {
	arrived := policy.Packet{
		Direction: policy.In, Protocol: policy.Protocol(peer.Protocol),
		Remote: peer.Remote.Addr(), Local: peer.Local.Addr(), Port: peer.Local.Port(),
	}
	if in == nil || !peer.Delivered.IsValid() {
		return explain(in, arrived)
	}
	arrived = route.WithInterface(arrived)
	delivered := arrived
	if delivered.Local, delivered.Port = peer.Delivered.Addr(), peer.Delivered.Port(); peer.Forwarded {
		onward, _ := route.To(delivered.Local, netip.Addr{}) // with no route, rules that name an interface are left out
		delivered.Direction, delivered.Egress = policy.Forward, onward.Interface
	}
	return in.ExplainTranslated(policy.Translated{Arrived: arrived, Delivered: delivered, ForHost: true})
}

func explain(in *policy.Input, packet policy.Packet) policy.Explanation {
	if in == nil {
		return policy.Explanation{Verdict: policy.Unmanaged}
	}
	explanation := in.Explain(packet)
	if len(explanation.Undecided) == 0 {
		return explanation
	}
	return in.Explain(route.WithInterface(packet)) // some rule names an interface
}
