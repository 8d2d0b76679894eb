package plugin

import (
	"encoding/json"
	"fmt"
	"slices"

	"portcullis/render/firewall"
	"portcullis/tools/cmdline"
	"portcullis/unitstate/diag"
)

func explainCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "explain", Args: "UNIT PORT[/PROTOCOL]", MinArgs: 2, MaxArgs: 2,
		Summary:  "Give the verdict of a unit's machine on one packet",
		Details:  `It is "portcullis firewall explain" on that machine, whose ID may be given in place of the unit.`,
		Examples: []string{"juju portcullis explain openstack-dashboard/0 443 --from 10.1.1.7"},
		Flags: []cmdline.Flag{
			{Name: "from", Value: "ADDRESS", Usage: "The packet's source"},
			{Name: "to", Value: "ADDRESS", Usage: "The packet's destination"},
			{Name: "direction", Value: "DIRECTION", Usage: "The packet's direction, where the addresses do not tell", Choices: []string{"in", "out", "forward"}},
		},
		Run: onModel(explain),
	}
}

func explain(j *client, m *model) error {
	c := j.call
	h, err := m.find(c.Args[0])
	if err != nil {
		return err
	}
	// Without --string-args the client reads each value as YAML, where an IPv6 address may not be a string.
	action := []string{"explain", "--string-args", "port=" + c.Args[1]}
	for _, name := range []string{"from", "to", "direction"} {
		if c.IsSet(name) {
			action = append(action, name+"="+c.String(name))
		}
	}
	a := ask[json.RawMessage](j, []*host{h}, action...)[h]
	var verdict struct {
		Verdict string        `json:"verdict"`
		Rule    string        `json:"rule"`
		Mode    firewall.Mode `json:"mode"`
	}
	if a.err == nil {
		a.err = json.Unmarshal(a.value, &verdict)
	}
	if a.err != nil {
		return fmt.Errorf("machine %s: %w", h.id, a.err)
	}
	diag.WarnAll(c, a.warnings)
	return cmdline.Print(c, a.value, func(p *cmdline.Page) {
		line := verdict.Verdict + " on machine " + h.id
		if verdict.Rule != "" {
			line += ", by " + verdict.Rule
		}
		if verdict.Mode == firewall.Audit {
			line += "; it is in audit mode, and drops nothing"
		}
		p.Linef("%s", oneLine(line))
	})
}

// find returns the host that has that unit or ID, and a unit of ours.
func (m *model) find(name string) (*host, error) {
	var known []string
	for _, h := range m.hosts() {
		switch known = append(known, h.units...); {
		case h.id != name && !slices.Contains(h.units, name):
		case h.unit == "":
			return nil, fmt.Errorf("machine %s is not covered, so Portcullis shuts nothing there; see: juju portcullis status", h.id)
		default:
			return h, nil
		}
	}
	return nil, notFound("unit", name, known)
}

func notFound(kind, name string, known []string) error {
	return fmt.Errorf("the model has no %s %q; %s", kind, name, diag.SuggestOr(name, known, "see: juju status"))
}
