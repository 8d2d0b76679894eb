package operator

import (
	"errors"
	"fmt"

	"portcullis/overrides"
	"portcullis/overrides/archive"
	"portcullis/overrides/review"
	"portcullis/overrides/validate"
	"portcullis/tools/cmdline"
	"portcullis/unitstate/diag"
)

// upgradeReport is the output of "overrides upgrade".
type upgradeReport struct {
	OK bool `json:"ok" yaml:"ok"`
	// Problems are why the overrides would be refused on the new release.
	Problems []finding        `json:"problems" yaml:"problems"`
	Findings []review.Finding `json:"findings" yaml:"findings"`
	Changes  []review.Change  `json:"changes" yaml:"changes"`
}

func overridesUpgradeCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "upgrade", Args: "ZIP|DIR", MinArgs: 1, MaxArgs: 1,
		Summary: "Say what a new OpenStack release does to policy overrides",
		Details: `It lists the overrides whose rules are renamed, removed or newly deprecated,
those that now equal the default, and who gains or loses a rule that an override
has a part in. It exits 1 if the new release would refuse the overrides. It
changes nothing, and needs neither root nor Horizon.`,
		Examples: []string{"portcullis overrides upgrade ./policy --from ./conf-zed --to ./conf-caracal"},
		Flags: userFlags(
			cmdline.Flag{Name: "from", Value: "DIR", Usage: "A copy of Horizon's conf folder in the release that runs now"},
			cmdline.Flag{Name: "to", Value: "DIR", Usage: "A copy of that folder in the new release"},
			cmdline.Flag{Name: "strict", Usage: "Exit 1 if there is anything to report"},
			allowProtectedFlag(),
			targetFlag("Take only this service's rules, as its API enforces them"),
			cmdline.FormatFlag(),
		),
		Run: func(c *cmdline.Call) error {
			if c.String("from") == "" || c.String("to") == "" {
				return cmdline.Usagef("both --from and --to are needed; name a copy of Horizon's conf folder in each release")
			}
			report, refusal, err := reviewUpgrade(c)
			if err != nil {
				return err
			}
			if refusal != nil {
				refusal = fmt.Errorf("%w\nthe new release would refuse %s", refusal, c.Args[0])
			} else if c.Bool("strict") && len(report.Findings)+len(report.Changes) > 0 {
				refusal = fmt.Errorf("the new release bears on %q; go through the report, or leave out --strict", c.Args[0])
			}
			report.OK = refusal == nil
			return errors.Join(refusal, cmdline.Print(c, report, func(p *cmdline.Page) { printUpgrade(p, report) }))
		},
	}
}

// reviewUpgrade returns the report, and why the new release would refuse the overrides, if it would.
func reviewUpgrade(c *cmdline.Call) (report upgradeReport, refusal, err error) {
	from, fromErr := overrides.BaselineOf(c.String("from"), overridesTarget(c))
	to, toErr := overrides.BaselineOf(c.String("to"), overridesTarget(c))
	data, loadErr := archive.Load(c.Args[0])
	if loadErr == nil {
		defer data.Close()
	}
	if err := errors.Join(fromErr, toErr, loadErr); err != nil {
		return report, nil, err
	}
	from.AllowProtected, to.AllowProtected = c.Bool("allow-protected"), c.Bool("allow-protected")
	now, err := validate.Archive(c.Args[0], data, from.Options)
	if err != nil {
		return report, nil, fmt.Errorf("%w\n%s does not pass against --from, so fix that first", err, c.Args[0])
	}
	for _, warning := range now.Warnings {
		c.Warn("%v", warning)
	}
	_, refusal = validate.Archive(c.Args[0], data, to.Options)
	var problems diag.Problems
	problems.Add(refusal)
	report.Problems = findingsOf(problems)
	report.Findings, report.Changes, err = review.Upgrade(from.Base, to.Base, now.Sources, policyUser(c))
	return report, refusal, err
}

func printUpgrade(p *cmdline.Page, report upgradeReport) {
	for _, f := range report.Findings {
		p.Gap()
		p.Linef("%s %s", p.Paint(cmdline.Yellow, string(f.Kind)+":"), printable(fmt.Sprintf("%s %s  [%s:%d]", f.Service, f.Rule, f.File, f.Line)))
		p.Linef("  %s", printable(f.Detail))
	}
	for _, change := range report.Changes {
		printChange(p, change)
	}
	p.Gap()
	p.Linef("%s about the overrides; someone gains or loses %s", diag.Count(len(report.Findings), "finding"), diag.Count(len(report.Changes), "rule"))
}
