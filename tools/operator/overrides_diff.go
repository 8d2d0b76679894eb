package operator

import (
	"strconv"
	"strings"
	"unicode"

	"portcullis/overrides/review"
	"portcullis/tools/cmdline"
)

// userFlags describe the users that diff and can try, followed by more.
func userFlags(more ...cmdline.Flag) []cmdline.Flag {
	return baselineFlags(append([]cmdline.Flag{
		{Name: "domain", Value: "ID", Default: "default", Usage: "The ID of the user's domain"},
		{Name: "implied", Usage: "Add the roles that Keystone implies: admin, manager, member, reader, in that order"},
	}, more...)...)
}

func overridesDiffCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "diff", Args: "ZIP|DIR", MinArgs: 1, MaxArgs: 1,
		Summary: "Show what policy overrides would change, and for whom",
		Details: `It compares the rules in force with those that the overrides would leave. Each
rule is shown with its old and new text and the roles that gain or lose it.
Rules that change only through a "rule:" reference or a deprecated name are
included, as are those that go back to their defaults.`,
		Examples: []string{"portcullis overrides diff policy.zip", "portcullis overrides diff ./policy --implied --format json"},
		Flags:    userFlags(targetFlag("Compare this service's own /etc/SERVICE/policy.d instead")),
		Run: func(c *cmdline.Call) error {
			baseline, err := overridesBaseline(c)
			if err != nil {
				return err
			}
			result, err := validateSource(c, c.Args[0], baseline)
			if err != nil {
				return err
			}
			done := c.Progress("comparing the rules")
			changes, err := review.Diff(baseline.InForce, baseline.With(result.Files), baseline.Services(),
				review.Options{Domain: c.String("domain"), Implied: c.Bool("implied"), ForService: baseline.Service != ""})
			if done(); err != nil {
				return err
			}
			return cmdline.Print(c, changes, func(p *cmdline.Page) { printChanges(p, changes) })
		},
	}
}

// printChanges puts the rules that are rewritten before those that follow from them.
func printChanges(p *cmdline.Page, changes []review.Change) {
	if len(changes) == 0 {
		p.Linef("no rule changes")
		return
	}
	var indirect []review.Change
	for _, change := range changes {
		if change.Rewritten() {
			printChange(p, change)
		} else {
			indirect = append(indirect, change)
		}
	}
	for _, change := range indirect {
		printChange(p, change)
	}
	p.Gap()
	p.Linef("%d rewritten, %d changed through a reference", len(changes)-len(indirect), len(indirect))
}

func printChange(p *cmdline.Page, change review.Change) {
	line := func(colour cmdline.Colour, label, text string) {
		if text != "" {
			p.Linef("  %s%s %s", p.Paint(colour, label), strings.Repeat(" ", len("through")-len(label)), printable(text))
		}
	}
	p.Gap()
	p.Linef("%s", p.Paint(cmdline.Bold, change.Service+" "+printable(change.Rule)))
	if change.Rewritten() {
		line(cmdline.Plain, "old", ruleText(change.Old))
		line(cmdline.Plain, "new", ruleText(change.New))
	} else {
		line(cmdline.Plain, "text", ruleText(change.New))
	}
	if change.DeprecatedName != "" {
		line(cmdline.Plain, "set by", change.DeprecatedName+", its deprecated name")
	}
	line(cmdline.Plain, "through", strings.Join(change.Through, ", "))
	line(cmdline.Green, "gains", usersText(change.Gains))
	line(cmdline.Red, "loses", usersText(change.Loses))
	line(cmdline.Yellow, "unknown", usersText(change.Unknown))
	if len(change.Gains)+len(change.Loses)+len(change.Unknown) == 0 {
		line(cmdline.Plain, "same", "for every role that was tried")
	}
}

func ruleText(text *string) string {
	switch {
	case text == nil:
		return "(no such rule)"
	case *text == "":
		return `"" (everyone)`
	}
	return strings.Join(strings.Fields(*text), " ")
}

// usersText lists the users, grouped by the projects in which they are affected.
func usersText(affected []review.AffectedUser) string {
	var groups []string
	for _, group := range [][2]string{
		{review.AllProjects, ""}, {review.OwnProject, " (in their own project)"}, {review.OtherProjects, " (in other projects)"},
	} {
		var users []string
		for _, who := range affected {
			if user := strings.Join(who.Roles, "+"); who.Projects == group[0] && user == review.AnyOtherRole {
				users = append(users, "any other role")
			} else if who.Projects == group[0] {
				users = append(users, user)
			}
		}
		if len(users) > 0 {
			groups = append(groups, strings.Join(users, ", ")+group[1])
		}
	}
	return strings.Join(groups, "; ")
}

// printable quotes text that could drive a terminal or hide a character.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
