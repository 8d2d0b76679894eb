package trace

import (
	"cmp"
	"net/netip"

	"golang.org/x/sys/unix"

	"portcullis/render/firewall/kernel"
	"portcullis/render/firewall/route"
	"portcullis/unitstate/policy"
)

// Path is what the other tables do with the first packet of a connection.
type Path struct {
	// Translation is nil unless DNAT changes the packet's destination.
	Translation *Translation
	// Stop is the rule that drops or rejects it, if one does.
	Stop *Place
	// Uncertain is the first rule that its fate depends on, but that could not be evaluated or followed.
	Uncertain *Place
}

// Translation is a packet's new destination.
type Translation struct {
	To netip.AddrPort
	By Place
	// Delivered is set if the host itself takes the packet. If not, it leaves by Egress.
	Delivered bool
	Egress    string
}

// Stop returns what would drop or reject the first packet of a connection, or nil.
func (r *Ruleset) Stop(p policy.Packet, mark uint32) *Place { return r.send(r.build(p), mark).Stop }

// Follow takes the first packet of a connection through the other tables. Its
// Ingress and Egress are interfaces, never zones. mark is what our table gives it.
func (r *Ruleset) Follow(p policy.Packet, mark uint32) Path {
	packet := r.build(p)
	path := r.send(packet, mark)
	if packet.guess == nil || path.Uncertain != nil {
		return path
	}
	// The guess matters only if the packet would fare otherwise without it.
	unguessed := r.build(p)
	unguessed.skipsGuesses = true
	if other := r.send(unguessed, mark); other.Stop != nil || other.Uncertain != nil || (other.Translation == nil) != (path.Translation == nil) {
		path.Uncertain = packet.guess
	}
	return path
}

// send takes a packet through each hook on its way.
func (r *Ruleset) send(packet *packet, mark uint32) Path {
	leaves := false
	switch {
	case packet.fromHost:
		leaves = r.traverse(packet, unix.NF_INET_LOCAL_OUT, mark)
	case !r.traverse(packet, unix.NF_INET_PRE_ROUTING, 0):
	case packet.toHost:
		r.traverse(packet, unix.NF_INET_LOCAL_IN, mark)
	default:
		leaves = r.traverse(packet, unix.NF_INET_FORWARD, mark)
	}
	if leaves {
		packet.mark &^= mark // as our table does first
		r.traverse(packet, unix.NF_INET_POST_ROUTING, 0)
	}
	return packet.path
}

// traverse takes a packet through the chains at a hook, and reports whether it can be followed further.
func (r *Ruleset) traverse(packet *packet, hook, mark uint32) bool {
	for _, base := range r.bases {
		switch {
		case base.Hook.Number != hook, base.Table.Family != kernel.Inet && base.Table.Family != packet.family:
			continue
		case base.Hook.Type == "nat" && packet.path.Translation != nil: // the first translation is final
			continue
		case isOurs(base.Table):
			packet.mark |= mark
			continue
		}
		switch verdict, place := r.run(packet, name{base.Table, base.Name}); {
		case verdict == dropped:
			packet.path.Stop = place
			return false
		case verdict == diverted:
			packet.path.Uncertain = cmp.Or(packet.path.Uncertain, place)
			return false
		case verdict == translated:
			r.translate(packet, *place)
		case verdict == returned && base.Hook.Drops:
			packet.path.Stop = &Place{Table: base.Table.String(), Chain: base.Name}
			return false
		}
	}
	return true
}

// translate gives a packet the destination that a rule has chosen, and routes it again.
func (r *Ruleset) translate(packet *packet, by Place) {
	t := &Translation{To: packet.target.to, By: by, Delivered: packet.target.redirect}
	if !t.Delivered {
		way, _ := route.To(t.To.Addr(), netip.Addr{}) // with no route, it leaves by no interface
		t.Delivered, t.Egress = way.Delivered, way.Interface
	}
	switch packet.egress = r.named(t.Egress); {
	case t.Delivered && packet.fromHost:
		packet.egress = link{name: "lo", index: 1}
	case t.Delivered:
		packet.egress, t.Egress = link{}, ""
	}
	packet.setDestination(t.To)
	packet.toHost, packet.path.Translation = t.Delivered, t
}

// outcome is what a rule or a chain does with a packet.
type outcome int

const (
	continued outcome = iota
	returned
	accepted
	dropped
	translated // to the packet's target
	diverted   // to where it cannot be followed, such as a queue
	jumped
	wentTo
)

// run takes a packet through a chain. The kernel refuses loops, so it ends.
func (r *Ruleset) run(packet *packet, chain name) (outcome, *Place) {
	for _, rule := range r.rules[chain] {
		e := evaluation{Ruleset: r, table: chain.table, packet: packet}
		verdict := e.run(rule)
		place := &Place{chain.table.String(), chain.name, rule.Handle, cmp.Or(rule.Comment, e.comment)}
		if verdict == jumped || verdict == wentTo {
			inner, innerPlace := r.run(packet, name{chain.table, e.target})
			if inner == returned && (verdict == jumped || e.unsure) {
				continue
			}
			// A chain that only drops says less than the rule that chose it.
			if verdict = inner; innerPlace != nil && (!e.selective || len(r.rules[name{chain.table, e.target}]) > 2) {
				place = innerPlace
			}
		}
		switch {
		case verdict == continued:
		case !e.unsure:
			return verdict, place
		case verdict == dropped, verdict == translated, verdict == diverted:
			packet.path.Uncertain = cmp.Or(packet.path.Uncertain, place)
		case !packet.skipsGuesses:
			packet.guess = cmp.Or(packet.guess, place)
			return verdict, place
		}
	}
	return returned, nil
}
