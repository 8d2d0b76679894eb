package operator

import (
	"errors"
	"fmt"

	"portcullis/overrides"
	"portcullis/overrides/oslo"
	"portcullis/overrides/validate"
	"portcullis/tools/cmdline"
	"portcullis/unitstate/diag"
)

// checkReport is the output of "overrides check".
type checkReport struct {
	OK       bool              `json:"ok" yaml:"ok"`
	Rules    int               `json:"rules" yaml:"rules"`
	Files    []validate.Source `json:"files" yaml:"files"`
	Problems []finding         `json:"problems" yaml:"problems"`
	Warnings []finding         `json:"warnings" yaml:"warnings"`
}

type finding struct {
	diag.Problem `yaml:",inline"`
	Rule         string `json:"rule,omitempty" yaml:"rule,omitempty"`
}

func findingsOf(problems []diag.Problem) []finding {
	findings := make([]finding, len(problems))
	for i, p := range problems {
		rule, _ := errors.AsType[oslo.RuleError](p)
		findings[i] = finding{Problem: p, Rule: string(rule)}
	}
	return findings
}

func overridesCheckCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "check", Args: "ZIP|DIR", MinArgs: 1, MaxArgs: 1,
		Summary: "Find every problem in policy overrides, changing nothing",
		Details: `It makes the checks that apply and a charm make, against the installed Horizon,
and exits 1 if they would refuse the overrides. It needs no root, and with
--defaults no Horizon, so it can run in CI.`,
		Examples: []string{"portcullis overrides check policy.zip", "portcullis overrides check ./policy --defaults ./horizon-conf --strict"},
		Flags: baselineFlags(
			cmdline.FormatFlag(),
			cmdline.Flag{Name: "strict", Usage: "Exit 1 for warnings too"},
		),
		Run: func(c *cmdline.Call) error {
			baseline, err := overridesBaseline(c)
			if err != nil {
				return err
			}
			result, refusal := validateSource(c, c.Args[0], baseline.Options)
			if refusal == nil {
				refusal = baseline.Clashes(result)
			}
			for _, warning := range baseline.Warnings {
				result.Warnings = append(result.Warnings, diag.Problem{Cause: warning})
			}
			var problems diag.Problems
			problems.Add(refusal)
			if refusal == nil && c.Bool("strict") && len(result.Warnings) > 0 {
				refusal = overrides.StrictError(c.Args[0])
			}
			report := checkReport{
				OK: refusal == nil, Rules: result.Rules, Files: append([]validate.Source{}, result.Sources...),
				Problems: findingsOf(problems), Warnings: findingsOf(result.Warnings),
			}
			return errors.Join(refusal, cmdline.Print(c, report, func(p *cmdline.Page) {
				if !report.OK {
					return
				}
				p.Table("File", "Service", "Rules", "Staged as")
				for _, file := range report.Files {
					p.Row(file.Entry, file.Service, fmt.Sprint(file.Rules), file.Staged)
				}
				p.Gap()
				p.Linef("%s %s", p.Paint(cmdline.Green, "ok:"), countRules(report.Rules, len(report.Files)))
			}))
		},
	}
}
