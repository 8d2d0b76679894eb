package operator

import (
	"bytes"

	"portcullis/render/firewall"
	"portcullis/render/firewall/policyfile"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
)

func firewallLogCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:    "log",
		Summary: "List who was shut out, or would have been",
		Details: `The kernel keeps the log, in either mode, with one entry for each source,
destination, port and verdict. It forgets an entry after three days with no
packet, and all of them at a reboot. A warning says if it is full.`,
		Examples: []string{"portcullis firewall log", "portcullis firewall log --suggest > seen.yaml", "portcullis firewall log --clear"},
		Flags: []cmdline.Flag{
			{Name: "suggest", Usage: "Print the smallest policy that would allow the logged traffic"},
			{Name: "clear", Usage: "Empty the log instead of listing it"},
			cmdline.DryRunFlag(), cmdline.FormatFlag(),
		},
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			if c.Bool("clear") {
				return clearLog(c, h)
			}
			log, err := firewall.ReadLog(h.Enforcer)
			switch {
			case err != nil:
				return err
			case c.Bool("suggest"):
				return printSuggestion(c, log)
			}
			return cmdline.Print(c, log.Entries, func(p *cmdline.Page) { printLog(p, log.Entries) })
		}),
	}
}

func clearLog(c *cmdline.Call, h *host.Host) error {
	if c.Bool("suggest") {
		return cmdline.Usagef("--clear would lose what --suggest reads; run them one after the other")
	}
	if err := firewall.ClearLog(h.Enforcer); err != nil {
		return err
	}
	return cmdline.Print(c, []firewall.LogEntry{}, func(p *cmdline.Page) {
		if h.Store.DryRun() {
			p.Linef("would empty the log")
		} else {
			p.Linef("The log is empty.")
		}
	})
}

func printLog(p *cmdline.Page, entries []firewall.LogEntry) {
	if len(entries) == 0 {
		p.Linef("The log is empty.")
		return
	}
	p.Table(firewall.LogHeadings()...)
	for _, entry := range entries {
		p.Row(entry.Row()...)
		if entry.Enforced {
			p.Colour(4, cmdline.Red)
		} else {
			p.Colour(4, cmdline.Yellow)
		}
	}
}

func printSuggestion(c *cmdline.Call, log firewall.Log) error {
	suggested, denying := log.Suggest()
	for _, rule := range denying {
		c.Warn(`what rule %q denies is left out, since no allow beats a deny; to let it in, narrow that rule with "except"`, rule)
	}
	document := policyfile.NewDocument(suggested)
	if c.String("format") == cmdline.JSON {
		return cmdline.Print(c, document, nil)
	}
	text := bytes.NewBufferString("# This allows whoever was logged, scanners too, so edit it first.\n" +
		"# A load replaces the whole policy: name your other files beside this one.\n")
	if err := cmdline.WriteYAML(text, document); err != nil {
		return err
	}
	return c.Output(text.Bytes())
}
