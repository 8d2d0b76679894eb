package operator

import (
	"fmt"
	"strings"

	"portcullis/overrides"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
)

func overridesApplyCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "apply", Args: "ZIP|DIR", MinArgs: 1, MaxArgs: 1,
		Summary: "Put policy overrides in force on a Horizon that has no charm",
		Details: `The archive replaces the one applied before. It is taken whole or not at all:
after a bad one, the last good overrides stay in force.

Horizon's policy only decides what the dashboard offers. To have an API refuse
the same things, apply the same archive with --service on that service's hosts.`,
		Examples: []string{"portcullis overrides apply policy.zip", "portcullis overrides apply policy.zip --service nova"},
		Flags: []cmdline.Flag{
			targetFlag("Stage this service's rules in its own /etc/SERVICE/policy.d instead"),
			allowProtectedFlag(),
			{Name: "strict", Usage: "Refuse overrides that there is a warning about"},
			{Name: "defaults", Value: "DIR", Usage: "Check them against this copy of Horizon's conf folder too"},
			cmdline.DryRunFlag(),
		},
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			target := overridesTarget(c)
			opts := overrides.AcceptOptions{AllowProtected: c.Bool("allow-protected"), Strict: c.Bool("strict"), Defaults: c.String("defaults")}
			applied, err := h.Files.ApplyOverrides(c.Context, h.Committer, target, c.Args[0], opts)
			if err != nil || h.Store.DryRun() {
				return err
			}
			fmt.Fprintf(c.Stdout, "PO: %s from %s, staged in %s\n", countRules(applied.Rules, applied.Files), c.Args[0], applied.Folder)
			if target == unitstate.Horizon {
				fmt.Fprintln(c.Stdout, "Horizon's policy only decides what the dashboard offers; each API enforces its own.")
				fmt.Fprintln(c.Stdout, "To stage the same rules for an API, add --service nova (or keystone, ...) on its hosts.")
			}
			return nil
		}),
	}
}

func countRules(rules, files int) string {
	return diag.Count(rules, "rule") + " in " + diag.Count(files, "file")
}

func overridesClearCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:     "clear",
		Summary:  "Take away the overrides that apply staged",
		Details:  `It restores Horizon's settings, reloads apache, and then removes the staged tree.`,
		Examples: []string{"portcullis overrides clear", "portcullis overrides clear --service nova"},
		Flags:    []cmdline.Flag{targetFlag("Clear this service's overrides instead of Horizon's"), cmdline.DryRunFlag()},
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			target := overridesTarget(c)
			cleared, err := h.Files.ClearOverrides(c.Context, h.Committer, target)
			switch {
			case err != nil:
			case !cleared:
				c.Note("nothing to clear: %s has no overrides in %s", target, h.Store.Dir())
			case !h.Store.DryRun():
				fmt.Fprintf(c.Stdout, "cleared the overrides of %s\n", target)
			}
			return err
		}),
	}
}

func overridesStatusCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:    "status",
		Summary: "Show which overrides are in force, and whether their copy is stale",
		Details: `The copy is stale when Horizon's package, settings or policy files have changed
since it was made, when someone has changed it, or when a reload is pending.
"portcullis sync" repairs each.`,
		Examples: []string{"portcullis overrides status", "portcullis overrides status --format json"},
		Flags:    []cmdline.Flag{targetFlag("Show only this service, or horizon"), cmdline.FormatFlag()},
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			all, err := h.Files.OverridesStatus()
			if err != nil {
				return err
			}
			statuses := []overrides.Status{}
			for _, s := range all {
				if !c.IsSet("service") || s.Target == overridesTarget(c) {
					statuses = append(statuses, s)
				}
			}
			return cmdline.Print(c, statuses, func(p *cmdline.Page) {
				if len(statuses) == 0 {
					p.Linef("no overrides are in force (state is in %s)", h.Store.Dir())
				}
				for _, s := range statuses {
					printOverrides(p, s)
				}
			})
		}),
	}
}

func printOverrides(p *cmdline.Page, s overrides.Status) {
	p.Table("Target", s.Target)
	if len(s.Units) > 0 {
		p.Row("Units", strings.Join(s.Units, ", "))
	}
	p.Row("Status", s.Status)
	if !s.InForce {
		p.Row("In force", "nothing")
		return
	}
	p.Row("In force", fmt.Sprintf("%s, from %s (sha256 %s)", countRules(s.Rules, len(s.Files)), s.Source, s.SHA256.Short()))
	p.Row("Folder", s.Folder)
	rows := func(heading string, texts []string) {
		for _, text := range texts {
			p.Row(heading, text)
			heading = ""
		}
	}
	const shown = 20
	rows("Files", s.Files[:min(len(s.Files), shown)])
	if len(s.Files) > shown {
		p.Row("", fmt.Sprintf("and %d more", len(s.Files)-shown))
	}
	switch {
	case s.ByCharm:
		p.Row("Staged by", "the charm's own code, without our checks; make them with: portcullis overrides check FILE")
	case s.Stale:
		rows("Copy", append(append([]string{"stale"}, s.Reasons...), "repair it with: portcullis sync"))
	default:
		p.Row("Copy", "up to date")
	}
	rows("Warnings", s.Warnings)
}
