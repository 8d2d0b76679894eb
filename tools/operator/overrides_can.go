package operator

import (
	"errors"
	"strings"

	"portcullis/overrides/horizon"
	"portcullis/overrides/oslo"
	"portcullis/overrides/review"
	"portcullis/tools/cmdline"
)

func overridesCanCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "can", Args: "ROLE SERVICE RULE", MinArgs: 3, MaxArgs: 3,
		Summary: "Say whether Horizon lets a role pass a rule, and why",
		Details: `The user has just the role given, or several joined by commas, and acts on
their own project. The answer is allow, deny, or unknown where it rests on an
http: check, which is never called. The exit code is 0 for each of them.`,
		Examples: []string{
			"portcullis overrides can member compute os_compute_api:servers:create",
			"portcullis overrides can member,builder compute os_compute_api:servers:create --with policy.zip",
		},
		Flags: userFlags(
			cmdline.Flag{Name: "with", Value: "ZIP|DIR", Usage: "Answer as if these were the overrides in force"},
			cmdline.Flag{Name: "other-project", Usage: "Ask about an object of another project and user"},
			cmdline.Flag{Name: "target", Value: "KEY=VALUE", Usage: "Set a field of the object, for %(KEY)s; may be repeated", Check: func(field string) error {
				if !strings.Contains(field, "=") {
					return errors.New("it has no \"=\"; write KEY=VALUE")
				}
				return nil
			}},
		),
		Run: func(c *cmdline.Call) error {
			question, err := questionOf(c)
			if err != nil {
				return err
			}
			policies, err := policiesToAsk(c)
			if err != nil {
				return err
			}
			answer, err := review.Ask(policies, question)
			if err != nil {
				return err
			}
			for _, warning := range answer.Warnings {
				c.Warn("%s", warning)
			}
			return cmdline.Print(c, answer, func(p *cmdline.Page) { printAnswer(p, answer) })
		},
	}
}

func questionOf(c *cmdline.Call) (review.Question, error) {
	q := review.Question{Service: c.Args[1], Rule: c.Args[2], Target: map[string]string{}}
	q.User = horizon.User{Roles: cmdline.SplitList(strings.ReplaceAll(c.Args[0], "+", ",")), Domain: c.String("domain"), OtherProject: c.Bool("other-project")}
	if len(q.User.Roles) == 0 {
		return q, cmdline.Usagef("no role is given; name one, such as member")
	}
	if c.Bool("implied") {
		q.User.Roles = horizon.Implied(q.User.Roles)
	}
	for _, field := range c.Strings("target") {
		key, value, _ := strings.Cut(field, "=")
		q.Target[key] = value
	}
	return q, nil
}

func policiesToAsk(c *cmdline.Call) (horizon.Policies, error) {
	baseline, err := overridesBaseline(c)
	if err != nil || !c.IsSet("with") {
		return baseline.InForce, err
	}
	result, err := validateSource(c, c.String("with"), baseline)
	return baseline.With(result.Files), err
}

func printAnswer(p *cmdline.Page, answer review.Answer) {
	colour := [...]cmdline.Colour{oslo.Deny: cmdline.Red, oslo.Unknown: cmdline.Yellow, oslo.Allow: cmdline.Green}
	p.Linef("%s: %s on %s %s", p.Paint(colour[answer.Verdict], answer.Verdict.String()), strings.Join(answer.Roles, ","), answer.Service, answer.Rule)
	var show func(step oslo.Step, indent string)
	show = func(step oslo.Step, indent string) {
		holds := [...]string{oslo.Deny: "false", oslo.Unknown: "?    ", oslo.Allow: "true "}[step.Verdict]
		if step.Reason != "" {
			step.Check += "  [" + step.Reason + "]"
		}
		p.Linef("%s %s%s", p.Paint(colour[step.Verdict], holds), indent, printable(step.Check))
		for _, part := range step.Steps {
			show(part, indent+"  ")
		}
	}
	p.Gap()
	show(answer.Why, " ")
}
