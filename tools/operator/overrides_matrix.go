package operator

import (
	"portcullis/overrides/review"
	"portcullis/tools/cmdline"
)

func overridesMatrixCommand() *cmdline.Command {
	const csvFormat, htmlFormat = "csv", "html"
	return &cmdline.Command{
		Name:    "matrix",
		Summary: "Print who may do what, as roles by rules",
		Details: `A cell says on whose objects the role passes the rule: all, own (only its own
project's), other, none, or unknown. The HTML is one page with a filter, which
needs nothing else to open.`,
		Examples: []string{
			"portcullis overrides matrix --changed",
			"portcullis overrides matrix --with ./policy --implied --format html -o policy.html",
		},
		Flags: baselineFlags(userFlags(
			withFlag(),
			cmdline.Flag{Name: "changed", Usage: "Show only the rules that overrides change; with --with, those that would change"},
			cmdline.Flag{Name: "rule", Value: "PATTERN", Usage: "Show only the rules that match, such as 'volume:*'; may be repeated"},
			cmdline.Flag{Name: "roles", Value: "ROLE,...", Usage: "Show these roles, not all that the rules name; a+b is one user with both"},
			cmdline.FormatFlagOf(cmdline.Tabular, cmdline.JSON, cmdline.YAML, csvFormat, htmlFormat),
			cmdline.OutputFlag(),
		)...),
		Run: func(c *cmdline.Call) error {
			opts := review.MatrixOptions{User: policyUser(c), Patterns: c.Strings("rule"), OnlyChanged: c.Bool("changed")}
			for _, user := range c.Lists("roles") {
				if roles := review.ParseRoles(user); len(roles) > 0 {
					opts.Roles = append(opts.Roles, roles)
				}
			}
			if c.IsSet("roles") && len(opts.Roles) == 0 {
				return cmdline.Usagef("--roles names no role; name one, such as member")
			}
			policies, before, err := policiesToAsk(c)
			if err != nil {
				return err
			}
			matrix, err := review.NewMatrix(before, policies, opts)
			switch {
			case err != nil:
				return err
			case c.String("format") == csvFormat:
				return c.Output(matrix.CSV())
			case c.String("format") == htmlFormat:
				return c.Output(matrix.HTML())
			}
			return cmdline.Print(c, matrix, func(p *cmdline.Page) { printMatrix(p, matrix) })
		},
	}
}

func printMatrix(p *cmdline.Page, matrix review.Matrix) {
	if len(matrix.Rules) == 0 {
		p.Linef("no rules to show")
		return
	}
	p.Table(append([]string{"Service", "Rule"}, matrix.Headings()...)...)
	for _, row := range matrix.Rules {
		cells := []string{row.Service, printable(row.Rule)}
		for _, access := range row.Access {
			if access == review.NoAccess {
				access = "-"
			}
			cells = append(cells, access)
		}
		p.Row(cells...)
	}
}
