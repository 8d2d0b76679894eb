package operator

import (
	"cmp"
	"slices"
	"strings"

	"portcullis/hooks"
	"portcullis/tools/cmdline"
	"portcullis/unitstate"
)

func portsCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:    "ports",
		Summary: "Show who holds each port, who can reach it, and why not",
		Details: `The table also lists closed ranges that stay shut, and the policy's rules that
bear on each range. JSON and YAML list the open ranges, with the sources that
exposure lets in. For the verdict on one packet, see "portcullis firewall explain".`,
		Examples: []string{"portcullis ports", "portcullis ports --format json"},
		Flags:    []cmdline.Flag{cmdline.FormatFlag(), cmdline.OutputFlag()},
		Run: viewing(func(c *cmdline.Call, m *hooks.Machine, state *unitstate.State) error {
			all, err := m.Ports(state)
			if err != nil {
				return err
			}
			firewall, err := m.Enforcement(c.Context)
			if err != nil {
				return err
			}
			err = cmdline.Print(c, openOnly(all), func(p *cmdline.Page) { printPorts(p, all, firewall) })
			if len(all) == 0 {
				noteEmpty(c, m, "open ports")
			} else if !firewall.Enforced && (firewall.Enabled || c.String("format") == cmdline.Tabular) {
				c.Warn("%s", firewall.Doubt)
			}
			return err
		}),
	}
}

func openOnly(all []hooks.Port) []hooks.Port {
	return slices.DeleteFunc(slices.Clone(all), func(port hooks.Port) bool { return port.Closed })
}

func printPorts(p *cmdline.Page, all []hooks.Port, firewall hooks.Enforcement) {
	heading := "Exposed to"
	if !firewall.Enforced {
		heading += " (not enforced)"
	}
	if len(all) > 0 {
		p.Table("Range", "Unit", "Endpoints", heading, "Notes")
	}
	for _, port := range all {
		p.Row(port.Range.String(), port.Unit, cmp.Or(strings.Join(port.Endpoints, ","), "-"),
			cmp.Or(strings.Join(port.Sources, ","), "nobody"), strings.Join(port.Notes, "; "))
	}
}
