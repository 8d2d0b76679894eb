// Package lockout decides whether a change to the firewall would shut out the
// operator who makes it, or the peers of a host whose firewall is being turned on.
package lockout

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"portcullis/render/firewall/route"
	"portcullis/render/firewall/sockets"
	"portcullis/unitstate/policy"
)

// listedPeers is how many peers a refusal names before it counts the rest.
const listedPeers = 20

// FrontEnd is the host's own firewall, which has the last word on whatever ours leaves unmanaged.
type FrontEnd interface {
	// Name is the front end as its users know it.
	Name() string
	// Admits reports whether its own rules are known to let a connection like c
	// be made again. What cannot be worked out counts as no.
	Admits(ctx context.Context, c sockets.Connection) bool
}

// Change is a change to the firewall, and who is connected as it is made.
type Change struct {
	// Before and After are nil while the firewall is off.
	Before, After *policy.Input
	// FrontEnd is the one that our allow rules reached through before the
	// change, or nil if there was none.
	FrontEnd FrontEnd
	// LeavesFrontEnd is set if they no longer reach through it afterwards.
	LeavesFrontEnd bool
	// Sessions are the caller's own SSH connections.
	Sessions []sockets.Connection
	// Peers are inbound connections that must not be shut out either.
	Peers []sockets.Connection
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
	before, after := explain(c.Before, session), explain(c.After, session)
	from, port := session.Remote.Addr(), session.Local.Port()
	lead := fmt.Sprintf("this change would shut out your own SSH connection from %s to port %d", from, port)
	switch {
	case !before.Verdict.Passes():
		return nil
	case after.Verdict == policy.Denied:
		return fmt.Errorf("%s, as %s; add %s to the rule's \"except\", %s", lead, cause(after), from, override)
	case after.Verdict == policy.Closed:
		return fmt.Errorf("%s, as %s; add %s to \"trusted\", %s", lead, cause(after), from, override)
	case before.Verdict != policy.Allowed, after.Verdict == policy.Allowed && !c.LeavesFrontEnd:
		return nil
	case c.FrontEnd != nil && !c.FrontEnd.Admits(ctx, session):
		return fmt.Errorf("%s, as Portcullis would no longer let it through %[2]s and no rule of %[2]s's own is known to; allow %[3]d/tcp in %[2]s first, %[4]s",
			lead, c.FrontEnd.Name(), port, override)
	}
	return nil
}

func (c Change) checkPeers() error {
	var (
		lines     []string
		trustable []string // a deny rule beats "trusted", so only closed peers belong there
		seen      = map[[2]netip.AddrPort]bool{}
	)
	for _, peer := range c.Peers {
		from := peer.Remote.Addr()
		key := [2]netip.AddrPort{netip.AddrPortFrom(from, 0), peer.Local}
		if seen[key] {
			continue
		}
		seen[key] = true
		after := explain(c.After, peer)
		if after.Verdict.Passes() || !explain(c.Before, peer).Verdict.Passes() {
			continue
		}
		lines = append(lines, fmt.Sprintf("  %s to %d/tcp: %s", from, peer.Local.Port(), cause(after)))
		if after.Verdict == policy.Closed && len(lines) <= listedPeers && !slices.Contains(trustable, from.String()) {
			trustable = append(trustable, from.String())
		}
	}
	if len(lines) == 0 {
		return nil
	}
	if more := len(lines) - listedPeers; more > 0 {
		lines = append(lines[:listedPeers], fmt.Sprintf("  and %d more", more))
	}
	fix := `change the rules that deny them, which "trusted" does not override`
	if len(trustable) > 0 {
		fix = fmt.Sprintf(`load a policy with "trusted: [%s]", or expose the ports to them`, strings.Join(trustable, ", "))
	}
	return fmt.Errorf("this change would shut out peers that are connected now:\n%s\nto keep them, %s; to shut them out, use --force",
		strings.Join(lines, "\n"), fix)
}

// explain gives the verdict on making c again.
func explain(in *policy.Input, c sockets.Connection) policy.Explanation {
	if in == nil {
		return policy.Explanation{Verdict: policy.Unmanaged}
	}
	packet := policy.Packet{
		Direction: policy.In, Protocol: policy.TCP,
		Remote: c.Remote.Addr(), Local: c.Local.Addr(), Port: c.Local.Port(),
	}
	explanation := in.Explain(packet)
	if len(explanation.Undecided) == 0 {
		return explanation
	}
	return in.Explain(route.WithInterface(packet)) // some rule names an interface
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
