package operator

import (
	"errors"
	"fmt"

	"portcullis/overrides/archive"
	"portcullis/overrides/horizon"
	"portcullis/overrides/oslo"
	"portcullis/overrides/review"
	"portcullis/overrides/validate"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
)

// baselineFlags are the flags that overridesBaseline reads, followed by more.
func baselineFlags(more ...cmdline.Flag) []cmdline.Flag {
	return append([]cmdline.Flag{
		{Name: "defaults", Value: "DIR", Usage: "Use this copy of Horizon's conf folder, and nothing on this machine"},
		{Name: "allow-protected", Usage: "Accept overrides of admin_required and cloud_admin"},
		cmdline.FormatFlag(),
	}, more...)
}

// overridesBaseline returns the policies that the command line asks about.
func overridesBaseline(c *cmdline.Call) (baseline review.Baseline, err error) {
	target := overridesTarget(c)
	if c.IsSet("defaults") {
		var opts validate.Options
		if target != unitstate.Horizon {
			opts.Service = target
		}
		opts.Base, err = horizon.ReadFolder(c.String("defaults"))
		baseline = review.NewBaseline(opts, nil)
	} else {
		err = host.Use(host.OptionsOf(c), func(h *host.Host) (err error) {
			if baseline, err = h.Files.OverridesBaseline(target); errors.Is(err, horizon.ErrNotInstalled) {
				err = fmt.Errorf("%w, or name a copy of its conf folder with --defaults DIR", err)
			}
			return err
		})
	}
	baseline.AllowProtected = baseline.AllowProtected || c.Bool("allow-protected")
	return baseline, err
}

// validateSource checks the ZIP or folder at source, and prints the warnings.
func validateSource(c *cmdline.Call, source string, baseline review.Baseline) (validate.Result, error) {
	defer c.Progress("checking " + source)()
	data, err := archive.Load(source)
	if err != nil {
		return validate.Result{}, err
	}
	result, err := validate.Archive(source, data, baseline.Options)
	for _, warning := range result.Warnings {
		c.Warn("%v", warning)
	}
	return result, err
}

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
			targetFlag("Check this service's rules for its own /etc/SERVICE/policy.d"),
			cmdline.Flag{Name: "strict", Usage: "Exit 1 for warnings too"},
		),
		Run: func(c *cmdline.Call) error {
			baseline, err := overridesBaseline(c)
			if err != nil {
				return err
			}
			result, refusal := validateSource(c, c.Args[0], baseline)
			var problems diag.Problems
			problems.Add(refusal)
			if refusal == nil && c.Bool("strict") && len(result.Warnings) > 0 {
				refusal = fmt.Errorf("%q has warnings; fix them, or leave out --strict", c.Args[0])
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
