package operator

import (
	"cmp"
	"strings"

	"portcullis/hooks/report"
	"portcullis/render/firewall"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate"
)

func portsCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:    "ports",
		Summary: "Show who holds each port, who can reach it, and why not",
		Details: `The table also lists closed ranges that stay shut, and the policy's rules that
bear on each range. JSON and YAML list the open ranges, with the sources that
exposure and remote relations let in. For the verdict on one packet, see
"portcullis firewall explain".`,
		Examples: []string{"portcullis ports", "portcullis ports --format json"},
		Flags:    []cmdline.Flag{cmdline.FormatFlag(), cmdline.OutputFlag()},
		Run: viewing(func(c *cmdline.Call, h *host.Host, state *unitstate.State) error {
			all, err := h.Report.Ports(state)
			if err != nil {
				return err
			}
			enforcement, err := h.Report.Enforcement(c.Context)
			if err != nil {
				return err
			}
			err = cmdline.Print(c, report.OpenOnly(all), func(p *cmdline.Page) { printPorts(p, all, enforcement) })
			if len(all) == 0 {
				noteEmpty(c, h, "open ports")
			}
			if enforcement.Mode == firewall.Audit ||
				len(all) > 0 && !enforcement.Enforced && (enforcement.Enabled || c.String("format") == cmdline.Tabular) {
				c.Warn("%s", enforcement.Problem)
			}
			return err
		}),
	}
}

func printPorts(p *cmdline.Page, all []report.Port, enforcement firewall.Enforcement) {
	heading := "Exposed to"
	if !enforcement.Enforced {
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
