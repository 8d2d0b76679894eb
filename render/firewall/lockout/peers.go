package lockout

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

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

// distinctPeers yields one connection for each peer and service.
func (c Change) distinctPeers(yield func(sockets.Peer) bool) {
	seen := map[sockets.Peer]bool{}
	for _, peer := range c.Peers {
		key := peer
		if key.Remote = netip.AddrPortFrom(peer.Remote.Addr(), 0); !seen[key] && !yield(peer) {
			return
		}
		seen[key] = true
	}
}

// peersShutOut returns the peers that our own verdict shuts out.
func (c Change) peersShutOut() []shutOut {
	var found []shutOut
	for peer := range c.distinctPeers {
		if after := c.explainPeer(c.After, peer); !after.Verdict.Passes() && c.explainPeer(c.Before, peer).Verdict.Passes() {
			found = append(found, shutOut{peer, after})
		}
	}
	return found
}

// peersLeftToFrontEnd describes the peers that only our allow was known to let through the
// front end. Translated ones are left out, since whoever publishes a port usually admits it too.
func (c Change) peersLeftToFrontEnd(ctx context.Context) (lines []string) {
	if c.FrontEnd == nil {
		return nil
	}
	filter := sync.OnceValue(func() Filter { return c.FrontEnd.Filter(ctx) })
	links := sync.OnceValue(interfaceNames)
	for peer := range c.distinctPeers {
		if !peer.Delivered.IsValid() && c.leavesToFrontEnd(c.explainPeer(c.Before, peer), c.explainPeer(c.After, peer)) &&
			!filter()(peer, links()[peer.Local.Addr()]) {
			lines = append(lines, describePeer(peer))
		}
	}
	return lines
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
func (c Change) Warnings(ctx context.Context) []string {
	var warnings []string
	if peers := c.peersShutOut(); len(peers) > 0 {
		warnings = append(warnings, "this change shuts out peers that are connected now:\n"+describePeers(peers))
	}
	if lines := c.peersLeftToFrontEnd(ctx); len(lines) > 0 {
		warnings = append(warnings, fmt.Sprintf("this change shuts out peers that are connected now, as no rule of %s's own is known to let them in:\n"+
			"%sto keep them, allow them in %[1]s", c.FrontEnd.Name(), listPeers(lines)))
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
	var lines, trustable []string // a deny rule beats "trusted", so only closed peers belong there
	for i, peer := range peers {
		lines = append(lines, describePeer(peer.Peer)+": "+cause(peer.Explanation))
		if from := peer.Remote.Addr().String(); i < listedPeers && peer.Verdict == policy.Closed && !slices.Contains(trustable, from) {
			trustable = append(trustable, from)
		}
	}
	if len(trustable) == 0 {
		return listPeers(lines) + `to keep them, change the rules that deny them, which "trusted" does not override`
	}
	return listPeers(lines) + fmt.Sprintf(`to keep them, load a policy with "trusted: [%s]", or expose the ports to them`, strings.Join(trustable, ", "))
}

func describePeer(peer sockets.Peer) string {
	text := fmt.Sprintf("%s to %d/%s", peer.Remote.Addr(), peer.Local.Port(), peer.Protocol)
	if peer.Delivered.IsValid() {
		text += fmt.Sprintf(" (sent on to %s)", peer.Delivered)
	}
	return text
}

// listPeers indents the first lines, and counts the rest.
func listPeers(lines []string) string {
	if more := len(lines) - listedPeers; more > 0 {
		lines = append(lines[:listedPeers:listedPeers], fmt.Sprintf("and %d more", more))
	}
	return "  " + strings.Join(lines, "\n  ") + "\n"
}

// explainPeer gives the verdict on making a peer's connection again.
func (c Change) explainPeer(in *policy.Input, peer sockets.Peer) policy.Explanation {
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
		if c.InZones != nil {
			delivered = c.InZones(delivered)
		}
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
