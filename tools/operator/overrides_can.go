package operator

import (
	"errors"
	"strings"

	"portcullis/overrides/oslo"
	"portcullis/overrides/review"
	"portcullis/tools/cmdline"
	"portcullis/unitstate/diag"
)

func overridesCanCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "can", Args: "ROLE SERVICE RULE", MinArgs: 3, MaxArgs: 3,
		Summary: "Say whether a role passes a rule, and why",
		Details: `The user has just the role given, or several joined by commas, and acts on
their own project. The answer is allow, deny, or unknown where it rests on an
http: check, which is never called. The exit code is 0 for each of them.`,
		Examples: []string{
			"portcullis overrides can member compute os_compute_api:servers:create",
			"portcullis overrides can member,builder compute os_compute_api:servers:create --with policy.zip",
			"portcullis overrides can reader identity identity:list_users --service keystone --scope system",
		},
		Flags: baselineFlags(userFlags(
			withFlag(),
			cmdline.FormatFlag(),
			cmdline.Flag{Name: "other-project", Usage: "Ask about an object of another project and user"},
			cmdline.Flag{Name: "target", Value: "KEY=VALUE", Usage: "Set a field of the object, for %(KEY)s; may be repeated", Check: func(field string) error {
				if !strings.Contains(field, "=") {
					return errors.New("it has no \"=\"; write KEY=VALUE")
				}
				return nil
			}},
		)...),
		Run: func(c *cmdline.Call) error {
			question, err := questionOf(c)
			if err != nil {
				return err
			}
			policies, _, err := policiesToAsk(c)
			if err != nil {
				return err
			}
			answer, err := review.Ask(policies, question)
			if err != nil {
				return err
			}
			diag.WarnAll(c, answer.Warnings)
			return cmdline.Print(c, answer, func(p *cmdline.Page) { printAnswer(p, answer) })
		},
	}
}

func questionOf(c *cmdline.Call) (review.Question, error) {
	q := review.Question{User: policyUser(c), Service: c.Args[1], Rule: c.Args[2]}
	q.User.Roles, q.User.OtherProject, q.User.Target = review.ParseRoles(c.Args[0]), c.Bool("other-project"), map[string]string{}
	if len(q.User.Roles) == 0 {
		return q, cmdline.Usagef("no role is given; name one, such as member")
	}
	for _, field := range c.Strings("target") {
		key, value, _ := strings.Cut(field, "=")
		q.User.Target[key] = value
	}
	return q, nil
}

func verdictColour(verdict oslo.Verdict) cmdline.Colour {
	return [...]cmdline.Colour{oslo.Deny: cmdline.Red, oslo.Unknown: cmdline.Yellow, oslo.Allow: cmdline.Green}[verdict]
}

func printAnswer(p *cmdline.Page, answer review.Answer) {
	p.Linef("%s: %s on %s %s", p.Paint(verdictColour(answer.Verdict), answer.Verdict.String()), strings.Join(answer.Roles, ","), answer.Service, answer.Rule)
	p.Gap()
	printSteps(p, "", answer.Why)
}

func printSteps(p *cmdline.Page, margin string, why oslo.Step) {
	for depth, step := range why.All() {
		p.Linef("%s%s  %s%s", margin, p.Paint(verdictColour(step.Verdict), step.Truth()), strings.Repeat("  ", depth), printable(step.Summary()))
	}
}
