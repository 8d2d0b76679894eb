package operator

import (
	"strconv"
	"strings"
	"unicode"

	"portcullis/overrides/enforcer"
	"portcullis/overrides/review"
	"portcullis/tools/cmdline"
)

func overridesDiffCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "diff", Args: "ZIP|DIR", MinArgs: 1, MaxArgs: 1,
		Summary: "Show what policy overrides would change, and for whom",
		Details: `It compares the rules in force with those that the overrides would leave. Each
rule is shown with its old and new text and the roles that gain or lose it.
Rules that change only through a "rule:" reference or a deprecated name are
included, as are those that go back to their defaults. Without --scope, it
tries each scope of token that a rule asks about.`,
		Examples: []string{"portcullis overrides diff policy.zip", "portcullis overrides diff ./policy --implied --format json"},
		Flags:    baselineFlags(userFlags(cmdline.FormatFlag())...),
		Run: func(c *cmdline.Call) error {
			baseline, err := overridesBaseline(c)
			if err != nil {
				return err
			}
			result, err := validateSource(c, c.Args[0], baseline.Options)
			if err != nil {
				return err
			}
			done := c.Progress("comparing the rules")
			changes, err := review.Diff(baseline.InForce, baseline.Base.WithOverrides(result.Files), policyUser(c))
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
	if change.Helper {
		line(cmdline.Plain, "helper", "it counts only through the rules that refer to it")
	} else if len(change.Gains)+len(change.Loses)+len(change.Unknown) == 0 {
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
	return review.OneLine(*text)
}

// usersText lists the users, grouped by their token's scope and by the projects in which they are affected.
func usersText(affected []review.AffectedUser) string {
	var groups []string
	for _, scope := range append([]enforcer.Scope{""}, enforcer.Scopes()...) {
		for _, projects := range []string{review.AllProjects, review.OwnProject, review.OtherProjects} {
			var users []string
			for _, who := range affected {
				if who.Scope != scope || who.Projects != projects {
					continue
				}
				if users = append(users, strings.Join(who.Roles, "+")); users[len(users)-1] == review.AnyOtherRole {
					users[len(users)-1] = "any other role"
				}
			}
			if len(users) > 0 {
				groups = append(groups, strings.Join(users, ", ")+circumstances(scope, projects))
			}
		}
	}
	return strings.Join(groups, "; ")
}

// circumstances says, in brackets, with which tokens and on whose objects something holds, unless it does for all.
func circumstances(scope enforcer.Scope, projects string) string {
	var parts []string
	owner := "project"
	if scope == enforcer.DomainScope {
		owner = "domain"
	}
	if scope != "" {
		parts = append(parts, "with a "+string(scope)+"-scoped token")
	}
	switch projects {
	case review.OwnProject:
		parts = append(parts, "in their own "+owner)
	case review.OtherProjects:
		parts = append(parts, "in other "+owner+"s")
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

// printable quotes text that could drive a terminal or hide a character.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
