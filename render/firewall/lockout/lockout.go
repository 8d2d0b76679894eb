// Package lockout works out whom our firewall shuts out: the operator who makes a
// change, the peers that are connected, and those whom ufw or firewalld allows.
package lockout

import (
	"context"
	"fmt"

	"portcullis/render/firewall/sockets"
	"portcullis/unitstate/policy"
)

// FrontEnd is the host's own firewall, which has the last word on whatever ours leaves unmanaged.
type FrontEnd interface {
	// Name is the front end as its users know it.
	Name() string
	// Filter reads its own rules, to judge any number of peers by.
	Filter(ctx context.Context) Filter
	// Rules returns its own rules, as far as they can be read.
	Rules(ctx context.Context) []Rule
}

// Filter reports whether a front end's own rules are known to let a peer connect
// again by an interface. What cannot be worked out counts as no.
type Filter func(peer sockets.Peer, link string) bool

// Change is a change to the firewall, and who is connected as it is made.
type Change struct {
	// Before and After are nil while the firewall is off.
	Before, After *policy.Input
	// FrontEnd is the one that our allow rules reached through before the
	// change, or nil if there was none.
	FrontEnd FrontEnd
	// LeavesFrontEnd is set if they no longer reach through it afterwards.
	LeavesFrontEnd bool
	// InZones gives a forwarded packet its zones. It is nil if forward rules name interfaces.
	InZones func(policy.Packet) policy.Packet
	// Sessions are the caller's own SSH connections.
	Sessions []sockets.Connection
	// Peers are all the inbound connections.
	Peers []sockets.Peer
	// StartsEnforcing makes shutting out a peer a refusal, where it is otherwise a warning.
	StartsEnforcing bool
}

// Check returns an error that says who would be shut out, why, and what to do
// about it, or nil if nobody would. Whoever is shut out already does not count.
func (c Change) Check(ctx context.Context) error {
	for _, session := range c.Sessions {
		if err := c.checkSession(ctx, session); err != nil {
			return err
		}
	}
	return c.checkPeers()
}

func (c Change) checkSession(ctx context.Context, session sockets.Connection) error {
	const override = "or use --force, with --confirm-within 60s to have the change undone unless you can confirm it"
	// A redirect hides the port that the operator dialled from the session's socket.
	delivered := sockets.Peer{Protocol: string(policy.TCP), Connection: session}
	peer := delivered
	for _, p := range c.Peers {
		if p.Protocol == peer.Protocol && p.Remote == session.Remote && p.Delivered == session.Local {
			peer = p
		}
	}
	before, after := c.explainPeer(c.Before, peer), c.explainPeer(c.After, peer)
	from, port := session.Remote.Addr(), session.Local.Port()
	lead := fmt.Sprintf("this change would shut out your own SSH connection from %s to port %d", from, peer.Local.Port())
	switch {
	case !before.Verdict.Passes():
		return nil
	case after.Verdict == policy.Denied:
		return fmt.Errorf("%s, as %s; add %s to the rule's \"except\", %s", lead, cause(after), from, override)
	case after.Verdict == policy.Closed:
		return fmt.Errorf("%s, as %s; add %s to \"trusted\", %s", lead, cause(after), from, override)
	case c.leavesToFrontEnd(before, after) && !c.FrontEnd.Filter(ctx)(delivered, interfaceNames()[session.Local.Addr()]):
		return fmt.Errorf("%s, as Portcullis would no longer let it through %[2]s and no rule of %[2]s's own is known to; allow %[3]d/tcp in %[2]s first, %[4]s",
			lead, c.FrontEnd.Name(), port, override)
	}
	return nil
}

// leavesToFrontEnd reports whether our allow took a connection through the front end
// before the change, and the front end's own rules decide on it afterwards.
func (c Change) leavesToFrontEnd(before, after policy.Explanation) bool {
	return c.FrontEnd != nil && before.Verdict == policy.Allowed &&
		(after.Verdict == policy.Unmanaged || after.Verdict == policy.Allowed && c.LeavesFrontEnd)
}

func cause(e policy.Explanation) string {
	switch {
	case e.Verdict != policy.Denied:
		return e.Reason
	case e.Origin == policy.Origin{}:
		return fmt.Sprintf("rule %q denies it", e.Rule)
	}
	return fmt.Sprintf("rule %q (%s) denies it", e.Rule, e.Origin)
}
