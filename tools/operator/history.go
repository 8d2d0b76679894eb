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
