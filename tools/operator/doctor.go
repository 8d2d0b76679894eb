package operator

import (
	"errors"
	"slices"
	"strings"

	"portcullis/hooks/report"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
)

func doctorCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:    "doctor",
		Summary: "Check this host, and give the command that fixes each finding",
		Details: `It checks the state, failed hooks, rendered files and pending reloads, Horizon's
policy files and the overrides, the firewall and whether it survives a reboot,
and public listeners that the firewall leaves alone. It changes nothing. It
exits with 1 if it finds a problem, and with 0 if it has only warnings.`,
		Examples: []string{"portcullis doctor", "portcullis doctor --format json"},
		Flags:    []cmdline.Flag{cmdline.FormatFlag()},
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			findings := h.Report.Doctor(c.Context)
			err := cmdline.Print(c, findings, func(p *cmdline.Page) { printFindings(p, findings) })
			if slices.ContainsFunc(findings, func(f report.Finding) bool { return f.Level == report.LevelProblem }) {
				err = errors.Join(err, errors.New("this host has problems; run the command given for each, then run doctor again"))
			}
			return err
		}),
	}
}

func printFindings(p *cmdline.Page, findings []report.Finding) {
	colours := map[report.Level]cmdline.Colour{report.LevelOK: cmdline.Green, report.LevelWarning: cmdline.Yellow, report.LevelProblem: cmdline.Red}
	p.Table("Check", "Result", "Finding")
	for _, finding := range findings {
		lines := strings.Split(finding.Text, "\n")
		p.Row(finding.Check, string(finding.Level), lines[0])
		p.Colour(1, colours[finding.Level])
		for _, line := range lines[1:] {
			p.Row("", "", line)
		}
		if finding.Fix != "" {
			p.Row("", "", "fix: "+finding.Fix)
			p.Colour(2, cmdline.Bold)
		}
	}
}
