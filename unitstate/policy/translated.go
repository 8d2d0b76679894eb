package policy

// Translated is an inbound packet whose destination DNAT changes.
type Translated struct {
	// Arrived is inbound. Delivered is inbound too if the host itself takes the packet, and otherwise forwarded.
	Arrived, Delivered Packet
	// ForHost is set if it arrived for one of the host's own addresses. If not, it is never closed as it arrived.
	ForHost bool
}

// ExplainTranslated returns the verdict on a packet that is judged twice. A deny
// on either wins, then an allow on either, then closed on either; but a forward
// rule cannot open what is closed as it arrived.
func (in Input) ExplainTranslated(t Translated) Explanation {
	arrived, delivered := in.Explain(t.Arrived), in.Explain(t.Delivered)
	arrived.Reason, delivered.Reason = "as it arrived, "+arrived.Reason, "as translated, "+delivered.Reason
	forwarded := t.Delivered.Direction == Forward
	chosen, other := delivered, arrived
	switch {
	case arrived.Verdict == Denied:
		return arrived
	case delivered.Verdict == Denied:
		return delivered
	case arrived.Verdict == Allowed && (t.ForHost || !forwarded),
		arrived.Verdict == Closed && t.ForHost && (forwarded || delivered.Verdict != Allowed):
		chosen, other = arrived, delivered
	}
	chosen.Undecided = append(chosen.Undecided, other.Undecided...)
	return chosen
}
