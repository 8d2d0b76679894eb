package firewall

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/nftables"
	"portcullis/unitstate"
	"portcullis/unitstate/jujumodel"
	"portcullis/unitstate/policy"
)

// LogEntry is some packets that were shut out or, if not Enforced, would have been.
type LogEntry struct {
	Direction   policy.Direction `json:"direction" yaml:"direction"`
	Source      netip.Addr       `json:"source" yaml:"source"`
	Destination netip.Addr       `json:"destination" yaml:"destination"`
	Protocol    policy.Protocol  `json:"protocol" yaml:"protocol"`
	Port        uint16           `json:"port" yaml:"port"` // 0 for a protocol with none
	Verdict     policy.Verdict   `json:"verdict" yaml:"verdict"`
	// Rule is what gives the verdict, as "firewall explain" names it. The kernel does
	// not log it, so it is looked up in the stored state, and is empty if that has lost it.
	Rule     string `json:"rule" yaml:"rule"`
	Enforced bool   `json:"enforced" yaml:"enforced"`
	Packets  uint64 `json:"packets" yaml:"packets"`
	// Machine is the followed model's machine at the remote address, if it has one there.
	Machine *jujumodel.Host `json:"machine,omitempty" yaml:"machine,omitempty"`
}

// LogHeadings names the columns of LogEntry.Row.
func LogHeadings() []string {
	return []string{"Direction", "Source", "Destination", "Port", "Verdict", "Packets", "Rule"}
}

// Row returns the entry for people to read in a table.
func (l LogEntry) Row() []string {
	service := policy.Service{Protocol: l.Protocol, Ports: policy.PortRange{From: l.Port, To: l.Port}}
	verdict, rule := string(l.Verdict), policy.Printable(cmp.Or(l.Rule, "-"))
	if !l.Enforced {
		verdict += " (audit)"
	}
	if l.Machine != nil {
		rule += ", for " + l.Machine.String()
	}
	return []string{string(l.Direction), l.Source.String(), l.Destination.String(), service.String(), verdict, strconv.FormatUint(l.Packets, 10), rule}
}

func (l LogEntry) packet() policy.Packet {
	p := policy.Packet{Direction: l.Direction, Remote: l.Source, Local: l.Destination, Protocol: l.Protocol, Port: l.Port}
	if l.Direction == policy.Out {
		p.Remote, p.Local = l.Destination, l.Source
	}
	return p
}

// compare puts the entry with more packets first. The rest only makes the order repeatable.
func (l LogEntry) compare(other LogEntry) int {
	if order := cmp.Or(cmp.Compare(other.Packets, l.Packets), cmp.Compare(l.Direction, other.Direction),
		l.Source.Compare(other.Source), l.Destination.Compare(other.Destination), cmp.Compare(l.Port, other.Port),
		cmp.Compare(l.Protocol, other.Protocol), cmp.Compare(l.Verdict, other.Verdict), cmp.Compare(l.Rule, other.Rule)); order != 0 || l.Enforced == other.Enforced {
		return order
	}
	if l.Enforced {
		return -1
	}
	return 1
}

// Log is the firewall's log, beside the policy that explains it.
type Log struct {
	Entries []LogEntry // never nil
	policy  *policy.Policy
}

// ReadLog reads the log from the kernel, and warns if it is full or the firewall is off.
func ReadLog(e *Enforcer) (Log, error) {
	log := Log{Entries: []LogEntry{}, policy: &policy.Policy{}}
	state, err := e.Store.Load()
	if err != nil {
		return log, err
	}
	if !state.Firewall.Enabled() {
		e.Console.Warn("the firewall is off in %s, so nothing is logged; to log without dropping, run as root: portcullis firewall enable --audit", e.Store.Dir())
		warnIfRoots(e)
		return log, nil
	}
	in, err := e.Input(state)
	if err != nil {
		return log, err
	}
	logged, full, err := e.backends().table.Log()
	for _, part := range full {
		e.Console.Warn(`the log is full for IPv%d packets with direction %q and verdict %q, so new ones are left out of it; `+
			`no verdict changes, and you can start afresh with: portcullis firewall log --clear`, part.Family, part.Direction, part.Verdict)
	}
	log = Log{entriesOf(logged, in, state), in.Policy}
	if in.Model != nil && err == nil { // its default is not the operator's to keep
		log.policy, err = storedPolicy(e.Store, state.Firewall.Policy.Digest)
	}
	return log, err
}

// entriesOf finds each rule, and joins what the kernel logged apart only for its interface.
func entriesOf(logged []nftables.Logged, in policy.Input, state *unitstate.State) []LogEntry {
	interfaces, _ := net.Interfaces() // an interface that is not known leaves its rules undecided
	names := map[int]string{}
	for _, i := range interfaces {
		names[i.Index] = i.Name
	}
	packets, machines := map[LogEntry]uint64{}, in.Model.ByAddress()
	for _, l := range logged {
		entry := LogEntry{
			Direction: l.Direction, Source: l.Source, Destination: l.Destination, Protocol: l.Protocol, Port: l.Port,
			Verdict: l.Verdict, Enforced: l.Enforced,
		}
		packet := entry.packet()
		if l.Direction == policy.Out {
			packet.Egress = names[l.Interface]
		} else if l.Direction == policy.In || state.Firewall.Backend != backend.Firewalld { // whose forward rules name zones
			packet.Ingress = names[l.Interface]
		}
		entry.Rule = in.Cause(packet, l.Verdict)
		packets[entry] += l.Packets
	}
	entries := make([]LogEntry, 0, len(packets))
	for entry, count := range packets {
		entry.Packets = count
		if host, inModel := machines[entry.packet().Remote]; inModel {
			entry.Machine = &host
		}
		entries = append(entries, entry)
	}
	slices.SortFunc(entries, LogEntry.compare)
	return entries
}

// Suggest returns a policy that allows what was logged, to be loaded beside the
// operator's own files. It keeps the stored defaults, so that loading it alone does not
// open the host. No allow beats a deny, so it leaves out what the returned rules still deny.
func (l Log) Suggest() (suggested *policy.Policy, denying []string) {
	var packets []policy.Packet
	for _, entry := range l.Entries {
		if entry.Verdict == policy.Denied && entry.Rule != "" {
			denying = append(denying, entry.Rule)
		} else if entry.Direction != policy.Forward { // only a deny shuts a forwarded packet out
			packets = append(packets, entry.packet())
		}
	}
	slices.Sort(denying)
	return &policy.Policy{DenyIn: l.policy.DenyIn, DenyOut: l.policy.DenyOut, Rules: policy.Suggest(packets)}, slices.Compact(denying)
}

// ClearLog empties the log, unless this is a dry run.
func ClearLog(e *Enforcer) error {
	state, err := e.Store.Load()
	if err != nil || !state.Firewall.Enabled() || e.Store.DryRun() {
		return err
	}
	return e.backends().table.ClearLog()
}
