package operator

import (
	"cmp"
	"fmt"

	"portcullis/render/firewall"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
)

const prometheus = "prometheus"

func firewallStatusCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:    "status",
		Summary: "Show what the kernel enforces, and what stands in its way",
		Details: `It reads the kernel and shows packet counters, drift from the stored state,
other tables' rules that drop what Portcullis allows, what ufw or firewalld
allows but Portcullis drops, and public listeners that are left to the host's
own firewall. It changes nothing, and exits 0 whatever it finds.

The prometheus format suits node-exporter's textfile collector.`,
		Examples: []string{"portcullis firewall status", "portcullis firewall status --format json"},
		Flags:    []cmdline.Flag{cmdline.FormatFlagOf(cmdline.Tabular, cmdline.JSON, cmdline.YAML, prometheus)},
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			status, err := h.Enforcer.Status(c.Context)
			if err != nil {
				return err
			}
			for _, warning := range status.Warnings {
				c.Warn("%s; try: %s", warning.Cause, warning.Fix)
			}
			if c.String("format") == prometheus {
				return cmdline.Print(c, status, func(p *cmdline.Page) { status.WriteMetrics(p) })
			}
			return cmdline.Print(c, status, func(p *cmdline.Page) {
				printFirewallHealth(p, status, h.Store.Dir())
				printFirewallFindings(p, status)
			})
		}),
	}
}

func printFirewallHealth(p *cmdline.Page, status firewall.Status, stateDir string) {
	switch {
	case !status.Enabled:
		p.Linef("The firewall is off in %s; turn it on with: portcullis firewall enable", stateDir)
	case status.Mode == firewall.Audit:
		p.Linef("The firewall is on, with the %s backend, but %s", status.Backend, p.Paint(cmdline.Yellow, firewall.AuditAdvice))
	case status.InSync:
		p.Linef("The firewall is on, with the %s backend, and %s.", status.Backend, p.Paint(cmdline.Green, "in force"))
	default:
		p.Linef("The firewall is on, with the %s backend, but %s.", status.Backend, p.Paint(cmdline.Red, "not wholly in force"))
	}
	if status.Unconfirmed != "" {
		p.Linef("Waiting: %s.", status.Unconfirmed)
	}
	for _, problem := range status.Problems {
		p.Linef("Problem: %s", problem)
	}
	if gap := status.BootGap; gap != nil {
		p.Linef("At boot: %s; %s.", gap.Cause, gap.Fix)
	}
	if len(status.Drift) > 0 {
		p.Table("Drift in", `What "portcullis sync" would do`)
		for _, change := range status.Drift {
			p.Row(change.Object, change.Action)
		}
	}
}

func printFirewallFindings(p *cmdline.Page, status firewall.Status) {
	if len(status.Counters) > 0 {
		p.Table("Direction", "Verdict", "Packets", "Bytes")
		for _, counter := range status.Counters {
			p.Row(string(counter.Direction), counter.Verdict, fmt.Sprint(counter.Packets), fmt.Sprint(counter.Bytes))
		}
	}
	if len(status.Overrides) > 0 {
		p.Table("Our allow", "For example", "Is overridden by")
		for _, override := range status.Overrides {
			p.Row(override.Rule, override.Packet, override.By.String())
			p.Colour(2, cmdline.Yellow)
		}
	}
	if len(status.Overruled) > 0 {
		p.Table("Front end's allow", "For example", "Is overruled by")
		for _, o := range status.Overruled {
			p.Row(o.FrontEnd+": "+o.Allow, o.Packet, fmt.Sprintf("%s (%s)", o.Rule, o.Verdict))
			p.Colour(2, cmdline.Yellow)
		}
	}
	if len(status.Unmanaged) > 0 {
		p.Table("Unmanaged listener", "Address", "Process", "Host's firewall")
		for _, l := range status.Unmanaged {
			reach := "may let anyone in"
			if l.ShutBy != nil {
				reach = "shuts it: " + l.ShutBy.String()
			}
			p.Row(fmt.Sprintf("%d/%s", l.Port, l.Protocol), l.Address.String(), cmp.Or(l.Process, "-"), reach)
			if l.ShutBy == nil && !l.SSH {
				p.Colour(3, cmdline.Yellow)
			}
		}
	}
}
