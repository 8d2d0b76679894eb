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
	"portcullis/unitstate/policy"
)

// Question is a packet to explain.
type Question struct {
	policy.Packet
	// Directed is set if the operator gave the direction. If not, the host's addresses and routes may correct it.
	Directed bool
}

// Explanation is our verdict on a packet, and what else the host does with it.
type Explanation struct {
	policy.Explanation
	Mode Mode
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
	x := explainer{in: in, mark: markOf(state), Explanation: Explanation{Mode: modeOf(state)}}
	if state.Firewall.Backend == backend.Firewalld {
		x.zoneOf = func(link string, far netip.Addr) (string, error) {
			return firewalld.Backend{Root: e.Root}.ZoneOf(ctx, link, far)
		}
	}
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

// explainer works out one Explanation on a host whose firewall is on.
type explainer struct {
	Explanation
	in     policy.Input
	others *trace.Ruleset
	mark   uint32
	marked bool // the packet gets the mark although its verdict is not allow
	// zoneOf is nil unless forward rules name zones.
	zoneOf func(link string, far netip.Addr) (string, error)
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
	return way
}

func (x *explainer) follow(q Question) {
	q.Remote, q.Local = q.Remote.WithZone(""), q.Local.WithZone("")
	isOwn := func(addr netip.Addr) bool {
		return towards(addr).Interface == "lo" && towards(addr).Delivered && !addr.IsUnspecified()
	}
	if !q.Directed && q.Direction == policy.In && q.Local.IsValid() && isOwn(q.Remote) {
		q.Direction, q.Remote, q.Local = policy.Out, q.Local, q.Remote
	}
	var verdict policy.Explanation
	var onWire *policy.Packet
	switch {
	case q.Direction != policy.Out:
		verdict, onWire = x.arriving(q)
	case isOwn(q.Remote):
		verdict = policy.Loopback()
	default:
		onWire = new(route.WithInterface(q.Packet))
		verdict = x.in.Explain(*onWire)
	}
	if x.Explanation.Explanation = verdict; onWire != nil {
		x.askOthers(*onWire)
	}
}

// arriving gives the verdict on a packet from elsewhere. It also returns the packet as
// other tables see it, or nil if they do not.
func (x *explainer) arriving(q Question) (policy.Explanation, *policy.Packet) {
	onward := towards(q.Local)
	forHost := onward.Delivered || !q.Local.IsValid() && q.Direction == policy.In
	p := q.Packet
	if x.zoneOf != nil && q.Direction == policy.Forward { // it names zones
		p.Ingress, p.Egress = "", ""
	}
	p.Ingress = cmp.Or(p.Ingress, towards(p.Remote).Interface)
	inbound := p
	inbound.Direction, inbound.Egress = policy.In, ""
	if q.Direction == policy.Forward && !q.Local.IsValid() && (p.Ingress != p.Egress || !route.IsBridge(p.Ingress)) {
		return x.in.Explain(q.Packet), nil // too little is known to follow it
	}
	p.Direction, p.Egress = policy.Forward, cmp.Or(p.Egress, onward.Interface)
	seen := p
	if forHost {
		seen = inbound
	}
	if x.Translation = x.others.Follow(seen, 0).Translation; x.Translation != nil {
		return x.in.ExplainTranslated(policy.Translated{Arrived: inbound, Delivered: x.translate(q, inbound), ForHost: forHost}), &seen
	}

	sameLink, routes := p.Ingress == p.Egress, route.Forwards(policy.FamilyOf(p.Remote)) && p.Egress != ""
	var reason string
	var onWire *policy.Packet
	switch {
	case q.Directed && q.Direction == policy.In && !forHost:
		x.caveat("%s is not one of this host's addresses, so this is the verdict that it would get if it were", q.Local)
		return x.in.Explain(inbound), nil
	case sameLink && route.IsBridge(p.Ingress) && (!forHost || q.Direction == policy.Forward):
		reason = fmt.Sprintf("it only crosses bridge %s, where nothing of ours protects it", p.Ingress)
		if route.FiltersBridges(policy.FamilyOf(p.Remote)) {
			allows := x.in
			allows.Policy = backend.Allows(x.in.Policy)
			onWire, x.marked = &p, allows.Explain(x.asRulesName(q, p)).Verdict == policy.Allowed
		}
	case forHost:
		return x.in.Explain(inbound), &inbound
	case q.Direction == policy.Forward || routes && !sameLink:
		return x.in.Explain(x.asRulesName(q, p)), &p
	default:
		reason = fmt.Sprintf("%s is neither one of this host's addresses nor routed through it, so nothing of ours protects it; "+
			"to ask as if it were the host's, add --direction in", q.Local)
	}
	if routed := x.in.Explain(x.asRulesName(q, p)); routes && !forHost && routed.Verdict == policy.Denied {
		x.caveat("if its sender uses this host as a router instead, rule %q denies it", routed.Rule)
	}
	return policy.Explanation{Verdict: policy.Unmanaged, Reason: reason}, onWire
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
	if x.zoneOf == nil {
		return p
	}
	// A zone that cannot be found stays unknown, and its rules are reported as left out.
	p.Ingress, _ = x.zoneOf(p.Ingress, p.Remote)
	p.Egress, _ = x.zoneOf(p.Egress, p.Local)
	if q.Direction == policy.Forward {
		p.Ingress, p.Egress = cmp.Or(q.Ingress, p.Ingress), cmp.Or(q.Egress, p.Egress)
	}
	return p
}

// askOthers adds what the other tables do with a packet.
func (x *explainer) askOthers(p policy.Packet) {
	var mark uint32
	if x.Verdict == policy.Allowed || x.marked {
		mark = x.mark
	}
	if x.Verdict == policy.Denied && x.Translation == nil {
		return // nothing lifts a deny of the packet as it arrived
	}
	path := x.others.Follow(p, mark)
	if x.Translation = path.Translation; x.Verdict.Passes() {
		x.ShutBy = path.Stop
	}
	if path.Uncertain != nil && x.ShutBy == nil {
		x.caveat("%s may stop or divert the packet, by a condition that cannot be worked out here", path.Uncertain)
	}
	if tables := trace.LegacyTables(policy.FamilyOf(p.Remote)); len(tables) > 0 {
		x.caveat("iptables-legacy has tables that cannot be read here, and may stop or divert the packet: %s", strings.Join(tables, ", "))
	}
}
