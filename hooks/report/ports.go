package report

import (
	"fmt"
	"slices"
	"strings"

	"portcullis/unitstate"
	"portcullis/unitstate/policy"
	"portcullis/unitstate/ports"
)

// Port is an open range, and who can reach it.
type Port struct {
	Unit      string      `json:"unit" yaml:"unit"`
	Range     ports.Range `json:"range" yaml:"range"`
	Endpoints []string    `json:"endpoints" yaml:"endpoints"`
	// Sources is what exposure lets in, sorted as text. It is never nil.
	Sources []string `json:"sources" yaml:"sources"`
	// SSH is the ports in the range that are never guarded, since sshd uses them.
	SSH []uint16 `json:"ssh,omitempty" yaml:"ssh,omitempty"`
	// Notes say why nobody can reach it, and what else decides who can.
	Notes []string `json:"-" yaml:"-"`
	// Closed marks a range that is only guarded. Ports lists these last.
	Closed bool `json:"-" yaml:"-"`
}

// Ports returns every open range, then every closed one that is still guarded.
func (r Reporter) Ports(state *unitstate.State) ([]Port, error) {
	in, err := r.Firewall.Input(state)
	if err != nil {
		return nil, err
	}
	all := []Port{}
	var open ports.Set
	for _, rule := range state.Ingress() {
		port := Port{Unit: rule.Unit, Range: rule.Range, Endpoints: rule.Endpoints, Sources: append([]string{}, rule.Sources...)}
		if len(rule.Sources) == 0 {
			port.Notes = []string{unitstate.WhyUnreachable(state, rule)}
		}
		all, open = append(all, port), append(open, rule.Range)
	}
	for _, name := range state.UnitNames() {
		shut := state.Units[name].Guarded
		for _, taken := range open {
			if shut.Overlaps(taken) {
				shut = shut.Without(taken)
			}
		}
		for _, closed := range shut {
			all = append(all, Port{Unit: name, Range: closed, Closed: true, Notes: []string{"closed"}})
		}
	}
	for i := range all {
		all[i].annotate(in)
	}
	return all, nil
}

func (p *Port) annotate(in policy.Input) {
	for _, port := range in.Units.SSHPorts {
		if p.Range.Contains(ports.TCP, port) {
			p.SSH = append(p.SSH, port)
			p.Notes = append(p.Notes, fmt.Sprintf("%d is for SSH, and never guarded", port))
		}
	}
	touches := func(protocol policy.Protocol, spans ...policy.PortRange) bool {
		if protocol != policy.AnyProtocol && string(protocol) != string(p.Range.Protocol) {
			return false
		}
		return len(spans) == 0 || p.Range.Protocol != ports.ICMP && slices.ContainsFunc(spans, func(s policy.PortRange) bool {
			return s.From <= p.Range.To && p.Range.From <= s.To
		})
	}
	var allow, deny []string
	if !in.Policy.Trusted.IsZero() {
		allow = append(allow, "trusted sources")
	}
	if slices.ContainsFunc(in.Policy.Ports, func(s policy.Service) bool { return touches(s.Protocol, s.Ports) }) {
		allow = append(allow, "everyone, as a host port")
	}
	for i := range in.Policy.Rules {
		if rule := &in.Policy.Rules[i]; rule.Direction != policy.In || !touches(rule.Protocol, rule.Ports...) {
			continue
		} else if rule.Action == policy.Allow {
			allow = append(allow, fmt.Sprintf("by %q", rule.Label()))
		} else {
			deny = append(deny, fmt.Sprintf("by %q", rule.Label()))
		}
	}
	p.noteFew("policy allows", allow)
	p.noteFew("policy denies", deny)
}

func (p *Port) noteFew(lead string, items []string) {
	const few = 2
	if len(items) > few {
		items = append(items[:few], fmt.Sprintf("%d more", len(items)-few))
	}
	if len(items) > 0 {
		p.Notes = append(p.Notes, lead+" "+strings.Join(items, ", "))
	}
}

// OpenOnly returns the ports less the closed ones.
func OpenOnly(all []Port) []Port {
	return slices.DeleteFunc(slices.Clone(all), func(port Port) bool { return port.Closed })
}
