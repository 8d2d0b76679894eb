package firewall

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"strings"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/firewalld"
	"portcullis/render/firewall/route"
	"portcullis/render/firewall/trace"
	"portcullis/unitstate"
	"portcullis/unitstate/policy"
)

// Explanation is our verdict on a packet, and what else the host does with it.
type Explanation struct {
	policy.Explanation
	// Packet is what the question was taken to mean.
	Packet policy.Packet
	Mode   Mode
	// Translation is where DNAT sends the packet, if it does.
	Translation *trace.Translation
	// ShutBy is somebody else's rule that stops a packet which our verdict passes.
	ShutBy *trace.Place
	// Caveats say why a real packet may fare otherwise.
	Caveats []string
}

// Explain returns the stored state's verdict on a packet, and warns if that is not what is
// enforced. While the firewall is on, it follows the packet through the host's routes and other tables.
func (e *Enforcer) Explain(ctx context.Context, q Question) (Explanation, error) {
	state, err := e.Store.Load()
	if err != nil {
		return Explanation{}, err
	}
	in, err := e.Input(state)
	if err != nil {
		return Explanation{}, err
	}
	if enforcement := e.Enforcement(ctx, state); !enforcement.Enforced {
		e.Console.Warn("%s", enforcement.Problem)
	}
	q = q.readBy(in.Policy, e.Console.Warn)
	x := explainer{in: in, mark: markOf(state), inZones: e.zoning(ctx, state), Explanation: Explanation{Packet: q.Packet, Mode: modeOf(state)}}
	if state.Firewall.Enabled() && !q.Remote.IsLoopback() {
		if x.others, err = trace.Read(); err == nil {
			defer x.others.Close()
			x.follow(q)
			return x.Explanation, nil
		}
		x.caveat("NAT and the host's other rules are left out: %v", err)
	}
	x.Explanation.Explanation = in.Explain(route.WithInterface(q.Packet))
	return x.Explanation, nil
}

// zoning returns what gives a forwarded packet its zones, or nil if forward rules name interfaces.
func (e *Enforcer) zoning(ctx context.Context, state *unitstate.State) func(policy.Packet) policy.Packet {
	if state.Firewall.Backend != backend.Firewalld {
		return nil
	}
	return firewalld.Backend{Root: e.Root}.Zoning(ctx)
}

// explainer works out one Explanation on a host whose firewall is on.
type explainer struct {
	Explanation
	in     policy.Input
	others *trace.Ruleset
	mark   uint32
	// inZones is nil unless forward rules name zones.
	inZones func(policy.Packet) policy.Packet
}

func (x *explainer) caveat(format string, args ...any) {
	x.Caveats = append(x.Caveats, fmt.Sprintf(format, args...))
}

// towards returns the route to an address, or the zero route if there is none.
func towards(addr netip.Addr) route.Route {
	if !addr.IsValid() {
		return route.Route{}
	}
	way, _ := route.To(addr, netip.Addr{})
	// The host takes these even if it has no route to send them by.
	way.Delivered = way.Delivered || addr.IsMulticast() || addr == netip.AddrFrom4([4]byte{255, 255, 255, 255})
	return way
}

// isOwn reports whether the host has an address.
func isOwn(addr netip.Addr) bool {
	way := towards(addr)
	return way.Delivered && way.Interface == "lo" && !addr.IsUnspecified()
}

func (x *explainer) follow(q Question) {
	q.Remote, q.Local = q.Remote.WithZone(""), q.Local.WithZone("")
	if !q.Directed && q.Direction == policy.In && q.Local.IsValid() && isOwn(q.Remote) {
		q.Direction, q.Remote, q.Local = policy.Out, q.Local, q.Remote
	}
	switch {
	case q.Direction != policy.Out:
		x.arriving(q)
	case isOwn(q.Remote):
		x.Explanation.Explanation = policy.Loopback()
	default:
		p := route.WithInterface(q.Packet)
		x.conclude(x.in.Explain(p), p)
	}
}

// arriving explains a packet from elsewhere, which the host may translate, take, route or never see.
func (x *explainer) arriving(q Question) {
	onward, transit := towards(q.Local), q.Packet
	if x.inZones != nil && q.Direction == policy.Forward { // the operator has named zones
		transit.Ingress, transit.Egress = "", ""
	}
	transit.Direction = policy.Forward
	transit.Ingress, transit.Egress = cmp.Or(transit.Ingress, towards(q.Remote).Interface), cmp.Or(transit.Egress, onward.Interface)
	inbound := transit
	inbound.Direction, inbound.Egress = policy.In, ""

	forHost, seen := onward.Delivered || !q.Local.IsValid() && q.Direction == policy.In, transit
	if forHost {
		seen = inbound
	}
	if forHost || q.Local.IsValid() {
		x.Translation = x.others.Follow(seen, 0).Translation
	}
	sameLink := transit.Ingress == transit.Egress
	switch {
	case x.Translation != nil:
		x.conclude(x.in.ExplainTranslated(policy.Translated{Arrived: inbound, Delivered: x.translate(q, inbound), ForHost: forHost}), seen)
	case q.Directed && q.Direction == policy.In && !forHost:
		x.caveat("%s is not one of this host's addresses, so this is the verdict that it would get if it were", q.Local)
		x.Explanation.Explanation = x.in.Explain(inbound)
	case sameLink && route.IsBridge(transit.Ingress) && (!forHost || q.Direction == policy.Forward):
		x.bridged(q, transit)
	case forHost:
		x.conclude(x.in.Explain(inbound), inbound)
	case !q.Local.IsValid(): // too little is known to follow it
		x.Explanation.Explanation = x.in.Explain(q.Packet)
	case q.Direction == policy.Forward || isRoutable(transit) && !sameLink:
		x.conclude(x.in.Explain(x.asRulesName(q, transit)), transit)
	default:
		x.passesBy(q, transit, fmt.Sprintf("%s is neither one of this host's addresses nor routed through it, "+
			"so nothing of ours protects it; to ask as if it were the host's, add --direction in", q.Local))
	}
}

func isRoutable(p policy.Packet) bool {
	return p.Egress != "" && route.Forwards(policy.FamilyOf(p.Remote))
}

// passesBy explains a packet that our table does not judge, unless its sender routes it in a way that the host cannot know.
func (x *explainer) passesBy(q Question, p policy.Packet, reason string) {
	x.Explanation.Explanation = policy.Explanation{Verdict: policy.Unmanaged, Reason: reason}
	if routed := x.in.Explain(x.asRulesName(q, p)); isRoutable(p) && routed.Verdict == policy.Denied {
		x.caveat("if its sender uses this host as a router instead, rule %q denies it", routed.Rule)
	}
}

// bridged explains a packet that only crosses a bridge. Other tables may still see it, with our mark if a rule allows it.
func (x *explainer) bridged(q Question, p policy.Packet) {
	x.passesBy(q, p, fmt.Sprintf("it only crosses bridge %s, where nothing of ours protects it", p.Ingress))
	if q.Local.IsValid() && route.FiltersBridges(policy.FamilyOf(p.Remote)) {
		allows := x.in
		allows.Policy = backend.Allows(x.in.Policy)
		x.askOthers(p, allows.Explain(x.asRulesName(q, p)).Verdict == policy.Allowed)
	}
}

// conclude records our verdict on a packet, and what the other tables do with it.
func (x *explainer) conclude(verdict policy.Explanation, p policy.Packet) {
	x.Explanation.Explanation = verdict
	if verdict.Verdict != policy.Denied || x.Translation != nil { // nothing lifts a deny of the packet as it arrived
		x.askOthers(p, verdict.Verdict == policy.Allowed)
	}
}

// translate returns an inbound packet with its new destination.
func (x *explainer) translate(q Question, p policy.Packet) policy.Packet {
	if p.Local = x.Translation.To.Addr(); p.Protocol.HasPorts() {
		p.Port = x.Translation.To.Port()
	}
	if x.Translation.Delivered {
		return p
	}
	p.Direction, p.Egress = policy.Forward, x.Translation.Egress
	return x.asRulesName(q, p)
}

// asRulesName returns a forwarded packet with zones for its interfaces, if rules name those.
func (x *explainer) asRulesName(q Question, p policy.Packet) policy.Packet {
	if x.inZones == nil {
		return p
	}
	// A zone that cannot be found stays unknown, and its rules are reported as left out.
	p = x.inZones(p)
	if q.Direction == policy.Forward {
		p.Ingress, p.Egress = cmp.Or(q.Ingress, p.Ingress), cmp.Or(q.Egress, p.Egress)
	}
	return p
}

// askOthers adds what the other tables do with a packet.
func (x *explainer) askOthers(p policy.Packet, marked bool) {
	var mark uint32
	if marked {
		mark = x.mark
	}
	path := x.others.Follow(p, mark)
	if x.Translation = path.Translation; x.Verdict.Passes() {
		x.ShutBy = path.Stop
	}
	if path.Uncertain != nil && x.ShutBy == nil {
		x.caveat("%s cannot be worked out here, so the host may stop or divert the packet", path.Uncertain)
	}
	if tables := trace.LegacyTables(policy.FamilyOf(p.Remote)); len(tables) > 0 {
		x.caveat("iptables-legacy has tables that cannot be read here, and may stop or divert the packet: %s", strings.Join(tables, ", "))
	}
}
