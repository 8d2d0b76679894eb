package operator

import (
	"fmt"
	"strconv"
	"time"

	"portcullis/hooks"
	"portcullis/tools/cmdline"
	"portcullis/unitstate"
)

// historyLines is how many of a commit's changes the table shows.
const historyLines = 8

type historyEntry struct {
	unitstate.Commit `yaml:",inline"`
	// Changes is empty for the oldest that is kept, whose predecessor is gone.
	Changes []string `json:"changes" yaml:"changes"`
}

func historyCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:     "history",
		Summary:  "List the recent commits and what each changed",
		Details:  "The last 50 are kept. Config and stored values are named but never shown.",
		Examples: []string{"portcullis history"},
		Flags:    []cmdline.Flag{cmdline.FormatFlag()},
		Run: cmdline.OnMachine(func(c *cmdline.Call, m *hooks.Machine) error {
			entries, before := []historyEntry{}, unitstate.New()
			for _, state := range m.Store.History() {
				entry := historyEntry{Commit: state.Commit, Changes: []string{}}
				if state.Commit.Generation == before.Commit.Generation+1 {
					entry.Changes = append(entry.Changes, unitstate.Difference(before, state)...)
				}
				entries, before = append(entries, entry), state
			}
			// The history is listed even when the state is damaged, which is when it matters most.
			_, stateErr := m.Store.Load()
			if len(entries) == 0 && stateErr == nil {
				noteEmpty(c, m, "commits")
			}
			if err := cmdline.Print(c, entries, func(p *cmdline.Page) { printHistory(p, entries) }); err != nil {
				return err
			}
			return stateErr
		}),
	}
}

func printHistory(p *cmdline.Page, entries []historyEntry) {
	if len(entries) > 0 {
		p.Table("Commit", "Time", "Reason", "Changes")
	}
	for _, entry := range entries {
		lines := entry.Changes
		if len(lines) > historyLines {
			lines = append(lines[:historyLines-1:historyLines-1], fmt.Sprintf("and %d more (see --format yaml)", len(lines)-historyLines+1))
		}
		lead := []string{strconv.FormatUint(entry.Generation, 10), entry.Time.Format(time.RFC3339), entry.Reason}
		if len(lines) == 0 {
			p.Row(lead...)
		}
		for _, line := range lines {
			p.Row(append(lead, line)...)
			lead = make([]string, len(lead))
		}
	}
}

// noteEmpty names the state folder, since an empty report often means the wrong user or root.
func noteEmpty(c *cmdline.Call, m *hooks.Machine, what string) {
	if c.String("format") == cmdline.Tabular {
		c.Note("no %s in %s", what, m.Store.Dir())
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
		Run: cmdline.OnMachine(func(c *cmdline.Call, m *hooks.Machine) error {
			reason, changes, err := m.Rollback(c.Context)
			if reason != "" && !m.DryRun {
				fmt.Fprintf(c.Stdout, "rolled back %q\n", reason)
				for _, change := range changes {
					fmt.Fprintln(c.Stdout, change)
				}
			}
			return err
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
		Run: cmdline.OnMachine(func(c *cmdline.Call, m *hooks.Machine) error {
			done, err := m.Restore(c.Context)
			mood := ""
			if m.DryRun {
				mood = "would have "
			}
			if from := done.From; from != nil {
				fmt.Fprintf(c.Stdout, "%srestored commit %d of %s (%s)\n", mood, from.Generation, from.Time.Format(time.RFC3339), from.Reason)
			}
			for _, path := range done.Records {
				fmt.Fprintf(c.Stdout, "%srestored %s\n", mood, path)
			}
			for _, path := range done.Lost {
				fmt.Fprintf(c.Stdout, "%sstarted %s afresh, as its copy is damaged too\n", mood, path)
			}
			for _, path := range done.SetAside {
				fmt.Fprintf(c.Stdout, "%skept the damaged file as %s\n", mood, path)
			}
			if err == nil && !done.Any() {
				c.Note("nothing to restore: the state in %s is sound", m.Store.Dir())
			}
			return err
		}),
	}
}
