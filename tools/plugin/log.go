package plugin

import (
	"cmp"
	"fmt"
	"slices"

	"portcullis/render/firewall"
	"portcullis/tools/cmdline"
	"portcullis/unitstate/policy"
)

func logCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "log", Summary: "List who was shut out, or would have been, on every machine",
		Details: `The busiest entries come first. If a machine does not answer, the others' entries
are still listed, and the command fails.`,
		Examples: []string{"juju portcullis log", "juju portcullis log --clear"},
		Flags:    []cmdline.Flag{{Name: "clear", Usage: "Empty the logs instead of listing them"}, dryRunFlag()},
		Run:      onModel(showLog),
	}
}

// logEntry is an entry of one machine's log.
type logEntry struct {
	Machine      string            `json:"machine"`
	Applications []string          `json:"applications"`
	Entry        firewall.LogEntry `json:"entry"`
}

func showLog(j *client, m *model) error {
	if err := m.checkEnabled(); err != nil {
		return err
	}
	action := []string{"log"}
	if j.call.Bool("clear") {
		if action = append(action, "clear=true"); j.dryRun {
			for _, units := range byApplication(m.hosts()) {
				_, _ = j.change("", j.actionLine(units, action)) // a dry run cannot fail
			}
			return j.finish(outcome{}, "", nil)
		}
	}
	entries, silent := readLogs(j, m, action...)
	if err := cmdline.Print(j.call, entries, func(p *cmdline.Page) { printLog(p, entries) }); err != nil || len(silent) == 0 {
		return err
	}
	return fmt.Errorf("these machines did not answer: %s; see: juju portcullis status", list(silent))
}

// readLogs merges the logs, and returns the machines that should have given one and did not.
func readLogs(j *client, m *model, action ...string) (entries []logEntry, silent []string) {
	entries = []logEntry{}
	hosts := m.hosts()
	answers := ask[[]firewall.LogEntry](j, hosts, action...)
	for _, h := range hosts {
		a := answers[h]
		if a.err != nil {
			a.warnings, silent = append(a.warnings, a.err.Error()), append(silent, h.id)
		} else if h.unit == "" && slices.ContainsFunc(h.principals, m.isRelated) {
			silent = append(silent, h.id)
		}
		for _, warning := range a.warnings {
			j.call.Warn("machine %s: %s", h.id, warning)
		}
		for _, entry := range a.value {
			entries = append(entries, logEntry{Machine: h.id, Applications: h.principals, Entry: entry})
		}
	}
	slices.SortStableFunc(entries, func(a, b logEntry) int { return cmp.Compare(b.Entry.Packets, a.Entry.Packets) })
	return entries, silent
}

func printLog(p *cmdline.Page, entries []logEntry) {
	if len(entries) == 0 {
		p.Linef("Nothing is logged.")
		return
	}
	p.Table("Machine", "Applications", "Direction", "Source", "Destination", "Port", "Verdict", "Packets", "Rule")
	for _, logged := range entries {
		entry, rule := logged.Entry, cmp.Or(logged.Entry.Rule, "-")
		if entry.Machine != "" {
			rule += ", for " + entry.Machine
		}
		verdict, colour := oneLine(string(entry.Verdict)), cmdline.Red
		if !entry.Enforced {
			verdict, colour = verdict+" (audit)", cmdline.Yellow
		}
		service := policy.Service{Protocol: entry.Protocol, Ports: policy.PortRange{From: entry.Port, To: entry.Port}}
		p.Row(logged.Machine, list(logged.Applications), oneLine(string(entry.Direction)), entry.Source.String(), entry.Destination.String(),
			service.String(), verdict, fmt.Sprint(entry.Packets), oneLine(rule))
		p.Colour(6, colour)
	}
}
