package operator

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"portcullis/overrides/expect"
	"portcullis/tools/cmdline"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/textfile"
)

const junitFormat = "junit"

// testReport is the output of "overrides test".
type testReport struct {
	OK       bool          `json:"ok" yaml:"ok"`
	Passed   int           `json:"passed" yaml:"passed"`
	Failed   int           `json:"failed" yaml:"failed"`
	Skipped  int           `json:"skipped" yaml:"skipped"`
	Failures []expect.Case `json:"failures" yaml:"failures"`
}

func overridesTestCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "test", Args: "TESTS", MinArgs: 1, MaxArgs: 1,
		Summary: "Check that a policy allows and denies what a file of tests expects",
		Details: `TESTS is a YAML list of entries such as

  - {service: compute, rule: "os_compute_api:servers:*", deny: [reader]}

It exits 1, with the reason for each expectation that fails. It needs no root,
and with --defaults no Horizon, so it can run in CI.`,
		Examples: []string{
			"portcullis overrides test tests.yaml",
			"portcullis overrides test tests.yaml --with ./policy --defaults ./horizon-conf --junit report.xml",
		},
		Flags: baselineFlags(userFlags(
			withFlag(),
			cmdline.FormatFlagOf(cmdline.Tabular, cmdline.JSON, cmdline.YAML, junitFormat),
			cmdline.Flag{Name: "junit", Value: "FILE", Usage: "Write the results to FILE as JUnit XML too"},
			cmdline.OutputFlag(),
		)...),
		Run: func(c *cmdline.Call) error {
			text, err := textfile.ReadFile(c.Args[0], expect.MaxFileBytes)
			if err != nil {
				return err
			}
			entries, err := expect.Read(c.Args[0], text, policyUser(c))
			if err != nil {
				return err
			}
			policies, _, err := policiesToAsk(c)
			if err != nil {
				return err
			}
			cases, err := expect.Run(policies, entries)
			if err != nil {
				return err
			}
			return reportTests(c, cases)
		},
	}
}

func reportTests(c *cmdline.Call, cases []expect.Case) error {
	report := testReport{
		Passed: expect.Count(cases, expect.Passed), Failed: expect.Count(cases, expect.Failed), Skipped: expect.Count(cases, expect.Skipped),
		Failures: slices.DeleteFunc(slices.Clone(cases), func(test expect.Case) bool { return test.Status != expect.Failed }),
	}
	var outcome error
	if report.Failed > 0 {
		outcome = fmt.Errorf("%s of %d failed", diag.Count(report.Failed, "expectation"), report.Failed+report.Passed)
	} else if report.Passed == 0 {
		outcome = fmt.Errorf("%s has no test for %s; add one, or name another --service", c.Args[0], overridesTarget(c))
	}
	report.OK = outcome == nil
	if c.IsSet("junit") || c.String("format") == junitFormat {
		xml, err := expect.JUnit(c.Args[0], cases)
		if err == nil && c.IsSet("junit") {
			err = os.WriteFile(c.String("junit"), xml, 0o666) // The user's umask decides, as with ">".
		}
		if err != nil {
			outcome = errors.Join(outcome, fmt.Errorf("cannot write the JUnit report: %w%s", err, disk.Fix(err)))
		}
		if c.String("format") == junitFormat {
			return errors.Join(outcome, c.Output(xml))
		}
	}
	return errors.Join(outcome, cmdline.Print(c, report, func(p *cmdline.Page) { printTests(p, report) }))
}

func printTests(p *cmdline.Page, report testReport) {
	for _, test := range report.Failures {
		what := test.Service + " " + test.Rule
		if test.Name != "" {
			what = test.Name + ": " + what
		}
		p.Gap()
		p.Linef("%s %s", p.Paint(cmdline.Red, "FAIL"), printable(fmt.Sprintf("%s:%d: %s: %s", test.File, test.Line, what, test.Reason)))
		if test.Why != nil {
			printSteps(p, "  ", *test.Why)
		}
	}
	summary := fmt.Sprintf("%d passed, %d failed", report.Passed, report.Failed)
	if report.Skipped > 0 {
		summary += fmt.Sprintf(", %d skipped as they are for other services", report.Skipped)
	}
	p.Gap()
	p.Linef("%s", summary)
}
