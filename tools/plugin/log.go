package plugin

import (
	"cmp"
	"fmt"
	"slices"

	"portcullis/render/firewall"
	"portcullis/tools/cmdline"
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
	entries, silent, _ := readLogs(j, m, action...)
	if err := cmdline.Print(j.call, entries, func(p *cmdline.Page) { printLog(p, entries) }); err != nil || len(silent) == 0 {
		return err
	}
	return fmt.Errorf("these machines did not answer: %s; see: juju portcullis status", list(silent))
}

// readLogs merges the logs. silent is the machines that should have given one and did not,
// and partial those that warned of theirs, as when it is full or their firewall is off.
func readLogs(j *client, m *model, action ...string) (entries []logEntry, silent, partial []string) {
	entries = []logEntry{}
	hosts := m.hosts()
	answers := ask[[]firewall.LogEntry](j, hosts, action...)
	for _, h := range hosts {
		a := answers[h]
		switch {
		case a.err != nil:
			a.warnings, silent = append(a.warnings, a.err.Error()), append(silent, h.id)
		case h.unit == "" && slices.ContainsFunc(h.principals, m.isRelated):
			silent = append(silent, h.id)
		case len(a.warnings) > 0:
			partial = append(partial, h.id)
		}
		for _, warning := range a.warnings {
			j.call.Warn("machine %s: %s", h.id, warning)
		}
		for _, entry := range a.value {
			entries = append(entries, logEntry{Machine: h.id, Applications: h.principals, Entry: entry})
		}
	}
	slices.SortStableFunc(entries, func(a, b logEntry) int { return cmp.Compare(b.Entry.Packets, a.Entry.Packets) })
	return entries, silent, partial
}

func printLog(p *cmdline.Page, entries []logEntry) {
	if len(entries) == 0 {
		p.Linef("Nothing is logged.")
		return
	}
	p.Table(append([]string{"Machine", "Applications"}, firewall.LogHeadings()...)...)
	for _, logged := range entries {
		row := []string{logged.Machine, list(logged.Applications)}
		for _, cell := range logged.Entry.Row() {
			row = append(row, oneLine(cell))
		}
		p.Row(row...)
		if logged.Entry.Enforced {
			p.Colour(6, cmdline.Red)
		} else {
			p.Colour(6, cmdline.Yellow)
		}
	}
}
