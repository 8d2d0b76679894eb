package operator

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"portcullis/hooks/lifecycle"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate"
)

func syncCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:    "sync",
		Summary: "Bring files, firewall and services into line with the state",
		Details: `It repairs drift, makes pending reloads, and clears up after a crash.
It runs no hook, is safe at any time, and writes nothing when all is in line.
With --format json, "changed" says whether it repaired anything.`,
		Examples: []string{"portcullis sync", "portcullis sync --dry-run"},
		Flags: []cmdline.Flag{
			{Name: "retry", Usage: "Try again with files that took a service down last time"},
			cmdline.DryRunFlag(), cmdline.FormatFlag(),
		},
		Run: host.RunReporting(func(c *cmdline.Call, h *host.Host) error {
			kind := unitstate.Sync
			if c.Bool("retry") {
				kind = unitstate.SyncRetry
			}
			var report struct {
				Changed bool `json:"changed" yaml:"changed"`
			}
			var err error
			if report.Changed, err = h.Upkeep.Sync(c.Context, kind); c.String("format") == cmdline.Tabular {
				return err
			}
			return errors.Join(err, cmdline.Print(c, report, nil))
		}),
	}
}

func versionCommand(build Build) *cmdline.Command {
	return &cmdline.Command{
		Name:     "version",
		Aliases:  []string{"--version"},
		Summary:  "Print the version and the commit that it was built from",
		Examples: []string{"portcullis version"},
		Flags:    []cmdline.Flag{cmdline.FormatFlag()},
		Run: func(c *cmdline.Call) error {
			return cmdline.Print(c, build, func(p *cmdline.Page) {
				p.Linef("portcullis %s (commit %s)", build.Version, cmp.Or(build.Commit, "unknown"))
			})
		},
	}
}

func installToolsCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "install-tools", Args: "DIR", MinArgs: 1, MaxArgs: 1, Missing: "no folder specified",
		Summary: "Link the hook tools, juju-exec and juju-run into a folder",
		Details: `Hooks that Portcullis runs need no such step. It never replaces another program,
and beside a real Juju it leaves out juju-exec and juju-run.`,
		Examples: []string{"portcullis install-tools /usr/local/bin"},
		Flags:    []cmdline.Flag{cmdline.DryRunFlag()},
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			links, err := h.Runner.Links.Install(c.Args[0])
			if err == nil && h.Store.DryRun() {
				for _, link := range links {
					fmt.Fprintln(c.Stdout, "+ link", link)
				}
			}
			return err
		}),
	}
}

func rollbackCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:    "rollback",
		Summary: "Undo the last change to exposure, spaces or the firewall policy",
		Details: `Run again, it undoes the change before, up to ten. It does not undo what hooks
did to ports, config or files.`,
		Examples: []string{"portcullis rollback --dry-run", "portcullis rollback"},
		Flags:    guardedFlags(),
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			reason, result, err := lifecycle.Rollback(c.Context, h.Committer)
			if err != nil {
				return err
			}
			if !h.Store.DryRun() {
				fmt.Fprintf(c.Stdout, "rolled back %q\n", reason)
				for _, change := range unitstate.Difference(result.Before, result.After) {
					fmt.Fprintln(c.Stdout, change)
				}
			}
			return result.Err()
		}),
	}
}

func restoreCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:    "restore",
		Summary: "Replace damaged state with the newest sound one in the history",
		Details: `The damaged files are kept in the state folder, under damaged/. Sound state is
never touched: to undo a change, see "portcullis rollback".`,
		Examples: []string{"portcullis restore"},
		Flags:    []cmdline.Flag{cmdline.DryRunFlag()},
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			done, err := h.Upkeep.Restore(c.Context)
			would := ""
			if h.Store.DryRun() {
				would = "would have "
			}
			if from := done.From; from != nil {
				fmt.Fprintf(c.Stdout, "%srestored commit %d of %s (%s)\n", would, from.Generation, from.Time.Format(time.RFC3339), from.Reason)
			}
			for _, path := range done.Records {
				fmt.Fprintf(c.Stdout, "%srestored %s\n", would, path)
			}
			for _, path := range done.Lost {
				fmt.Fprintf(c.Stdout, "%sstarted %s afresh, as its copy is damaged too\n", would, path)
			}
			for _, path := range done.SetAside {
				fmt.Fprintf(c.Stdout, "%skept the damaged file as %s\n", would, path)
			}
			if err == nil && !done.Any() {
				c.Note("nothing to restore: the state in %s is sound", h.Store.Dir())
			}
			return err
		}),
	}
}
