package report

import (
	"fmt"
	"slices"
	"strings"

	"portcullis/unitstate"
	"portcullis/unitstate/jujumodel"
	"portcullis/unitstate/policy"
	"portcullis/unitstate/ports"
)

// Port is an open range, and who can reach it.
type Port struct {
	Unit      string      `json:"unit" yaml:"unit"`
	Range     ports.Range `json:"range" yaml:"range"`
	Endpoints []string    `json:"endpoints" yaml:"endpoints"`
	// Sources is what exposure and relations let in, sorted as text. It is never nil.
	Sources []string `json:"sources" yaml:"sources"`
	// Relations are the causes of those sources that are remote units.
	Relations []unitstate.RemoteAccess `json:"relations,omitempty" yaml:"relations,omitempty"`
	// SSH is the ports in the range that are never guarded, since sshd uses them.
	SSH []uint16 `json:"ssh,omitempty" yaml:"ssh,omitempty"`
	// Juju is the ports in the range that Juju needs, and that are never guarded from those who use them.
	Juju []uint16 `json:"juju,omitempty" yaml:"juju,omitempty"`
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
		port := Port{Unit: rule.Unit, Range: rule.Range, Endpoints: rule.Endpoints, Sources: rule.AllSources(), Relations: rule.Remote}
		for _, access := range rule.Remote {
			port.Notes = append(port.Notes, fmt.Sprintf("relation %q lets in %s", access.Relation, strings.Join(access.Sources, ",")))
		}
		if len(port.Sources) == 0 {
			port.Notes = []string{unitstate.WhyUnreachable(state, rule)}
		}
		all, open = append(all, port), append(open, rule.Range)
	}
	for _, followed := range state.Firewall.Model.Ports() {
		all, open = withFollowed(all, followed), append(open, followed.Range)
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

// withFollowed adds a range of the followed model's to all, or to its row there if the unit is also adopted.
func withFollowed(all []Port, followed jujumodel.Port) []Port {
	i := slices.IndexFunc(all, func(p Port) bool { return p.Unit == followed.Unit && p.Range == followed.Range })
	if i < 0 {
		i, all = len(all), append(all, Port{Unit: followed.Unit, Range: followed.Range, Endpoints: append([]string{}, followed.Endpoints...), Sources: []string{}})
	}
	port := &all[i]
	port.Sources, port.Notes = append(port.Sources, followed.Sources...), nil
	slices.Sort(port.Sources)
	switch port.Sources = slices.Compact(port.Sources); {
	case len(followed.Endpoints) == 0:
		port.Notes = []string{"its endpoints are not known yet"}
	case len(port.Sources) > 0:
	case followed.Exposed:
		port.Notes = []string{"Juju exposes it to nobody on these endpoints"}
	default:
		port.Notes = []string{"not exposed in Juju"}
	}
	return all
}

func (p *Port) annotate(in policy.Input) {
	for _, port := range in.Units.SSHPorts {
		if p.Range.Contains(ports.TCP, port) {
			p.SSH = append(p.SSH, port)
			p.Notes = append(p.Notes, fmt.Sprintf("%d is for SSH, and never guarded", port))
		}
	}
	for _, need := range in.Units.Spared {
		if need.Direction == policy.In && p.Range.Contains(ports.TCP, need.Port) && !slices.Contains(p.Juju, need.Port) {
			note := fmt.Sprintf("%d is for %s, and never guarded", need.Port, need.What)
			if need.Remote.IsValid() {
				note += " from the controllers"
			}
			p.Juju, p.Notes = append(p.Juju, need.Port), append(p.Notes, note)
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
	if in.Model != nil {
		p.Notes = append(p.Notes, "open to "+trustedMachines(in.Model))
	}
	var allow, deny []string
	if !in.Policy.Trusted.IsZero() {
		allow = append(allow, "trusted sources")
	}
	if slices.ContainsFunc(in.Policy.Ports, func(s policy.Service) bool { return touches(s.Protocol, s.Ports) }) {
		allow = append(allow, "everyone, as a host port")
	}
	for i := range in.Policy.Rules {
		if rule := &in.Policy.Rules[i]; rule.Direction != policy.In || rule.FromModel() || !touches(rule.Protocol, rule.Ports...) {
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

// trustedMachines says which of a model's machines reach every port.
func trustedMachines(model *policy.Model) string {
	const few = 4
	var ids []string
	for _, host := range model.Hosts {
		if host.Trusted {
			ids = append(ids, host.ID)
		}
	}
	if len(ids) > few {
		return fmt.Sprintf("%d machines of model %s", len(ids), model.Name)
	}
	return fmt.Sprintf("model %s's machines %s", model.Name, strings.Join(ids, ", "))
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
